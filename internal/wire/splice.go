package wire

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// splicer sends an Arena's pages through a pipe, which spares the socket a copy
// of them: two thirds of the cost of a write.
type splicer struct {
	// socket is nil where that cannot be done, as under TLS.
	socket syscall.RawConn
	// pipe is open from the first send to close, and empty between sends.
	pipe *[2]int
}

// send returns what is left for an ordinary write, where the system refuses to splice.
func (s *splicer) send(pages []byte) (rest []byte, err error) {
	for len(pages) > 0 && s.open() {
		lent := unix.Iovec{Base: &pages[0]}
		lent.SetLen(len(pages))
		n, err := unix.Vmsplice(s.pipe[1], []unix.Iovec{lent}, unix.SPLICE_F_NONBLOCK)
		if err != nil {
			s.socket = nil
			break
		}
		if err := s.drain(n); err != nil {
			return nil, err
		}
		pages = pages[n:]
	}
	return pages, nil
}

func (s *splicer) open() bool {
	if s.socket != nil && s.pipe == nil {
		var pipe [2]int
		if unix.Pipe2(pipe[:], unix.O_CLOEXEC) != nil {
			return false
		}
		_, _ = unix.FcntlInt(uintptr(pipe[1]), unix.F_SETPIPE_SZ, 2*bufferSize) // a smaller one takes more calls
		s.pipe = &pipe
	}
	return s.socket != nil
}

// drain moves n bytes from the pipe to the socket, within its write deadline.
func (s *splicer) drain(n int) error {
	var failed error
	err := s.socket.Write(func(socket uintptr) (done bool) {
		for n > 0 && failed == nil {
			moved, err := unix.Splice(s.pipe[0], nil, int(socket), nil, n, unix.SPLICE_F_NONBLOCK)
			switch {
			case err == nil:
				n -= int(moved)
			case errors.Is(err, unix.EAGAIN):
				return false
			case !errors.Is(err, unix.EINTR):
				failed = os.NewSyscallError("splice", err)
			}
		}
		return true
	})
	return errors.Join(err, failed)
}

func (s *splicer) close() {
	if s.pipe != nil {
		_, _ = unix.Close(s.pipe[0]), unix.Close(s.pipe[1])
		s.pipe = nil
	}
}
