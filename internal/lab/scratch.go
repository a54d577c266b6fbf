package lab

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// TempDir returns a new folder that is removed at cleanup. It is in
// $RELAY_TEST_DIR, or else in memory if /dev/shm has room. Its path is short
// enough for a Unix socket, which that of testing.T.TempDir may not be.
func TempDir(t T) string {
	t.Helper()
	dir := newDir(t)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

const scratchName = "relay-lab-%d-"

func newDir(t T) string {
	t.Helper()
	base := scratchBase()
	sweep(base)
	dir, err := os.MkdirTemp(base, fmt.Sprintf(scratchName, os.Getpid()))
	Must(t, err)
	return dir
}

func scratchBase() string {
	if dir := os.Getenv("RELAY_TEST_DIR"); dir != "" {
		return dir
	}
	const room = 6 << 30
	var shm unix.Statfs_t
	if unix.Statfs("/dev/shm", &shm) == nil && shm.Bavail*uint64(shm.Bsize) >= room && shm.Flags&unix.ST_NOEXEC == 0 {
		return "/dev/shm"
	}
	return os.TempDir()
}

// sweep removes the folders of lab processes that were killed before they could clean up.
func sweep(base string) {
	entries, _ := os.ReadDir(base)
	for _, entry := range entries {
		var pid int
		if _, err := fmt.Sscanf(entry.Name(), scratchName, &pid); err == nil && unix.Kill(pid, 0) == unix.ESRCH {
			_ = os.RemoveAll(filepath.Join(base, entry.Name()))
		}
	}
}

var portsTaken atomic.Int64

// FreePort returns a loopback port that stays this process's own, even while
// nothing listens on it: it lies below the range that the kernel hands out,
// and other lab processes see a claim on it.
func FreePort(t T) int {
	t.Helper()
	const first, count = 12000, 20000
	for range count {
		port := first + int((int64(os.Getpid())*97+portsTaken.Add(1))%count)
		if claim(port) {
			return port
		}
	}
	t.Fatalf("no free port from %d to %d", first, first+count)
	return 0
}

// claim binds an abstract socket named after the port, which the kernel releases when the process ends.
func claim(port int) bool {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	if unix.Bind(fd, &unix.SockaddrUnix{Name: fmt.Sprintf("@relay-lab-port-%d", port)}) == nil {
		if listener, err := net.Listen("tcp", Loopback(port)); err == nil {
			return listener.Close() == nil
		}
	}
	_ = unix.Close(fd)
	return false
}

// Loopback returns the address of a local port.
func Loopback(port int) string {
	return fmt.Sprintf("127.0.0.1:%d", port)
}
