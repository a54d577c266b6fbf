package upstream

import (
	"crypto/tls"
	"net"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// fillPause is about how long a source takes to send one buffer's worth.
const fillPause = time.Millisecond

// socketOf returns the connection under any TLS. Closing that never blocks.
func socketOf(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return secure.NetConn()
	}
	return conn
}

func (d *dump) abort() { _ = socketOf(d.conn).Close() }

// letSocketFill waits for a moment, so that catching up takes a few large reads
// and not many small ones. Meanwhile arriving packets wake no thread.
func letSocketFill(conn net.Conn) {
	setWakeLevel(conn, 2*readSize)
	time.Sleep(fillPause)
	setWakeLevel(conn, 1)
}

// setWakeLevel only saves work, so it ignores a socket that does not support it.
func setWakeLevel(conn net.Conn, bytes int) {
	socket, ok := socketOf(conn).(syscall.Conn)
	if !ok {
		return
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVLOWAT, bytes) })
	}
}
