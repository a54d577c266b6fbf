package server

import (
	"errors"
	"net"
	"slices"
	"sync"
	"time"
)

// The limits on a client that has not logged in yet.
const (
	loginTimeout     = 10 * time.Second
	maxPendingLogins = 1024
	maxLoginPacket   = 8 << 10
	// maxLoginBytes includes the TLS handshake, with the client's certificates.
	maxLoginBytes = 32 << 10
)

// A lobby holds the connections that have not logged in yet. When it is full, a
// newcomer takes the place of the longest waiter from the host that has the most
// there. Refusing the newcomer would let idle sockets lock every replica out.
type lobby struct {
	capacity int

	mu      sync.Mutex
	waiting []waiter // oldest first
	perHost map[string]int
}

type waiter struct {
	socket net.Conn
	host   string
}

func peerHost(socket net.Conn) string {
	host, _, _ := net.SplitHostPort(socket.RemoteAddr().String())
	return host
}

func (l *lobby) enter(socket net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) >= l.capacity {
		l.evict()
	}
	if l.perHost == nil {
		l.perHost = map[string]int{}
	}
	w := waiter{socket, peerHost(socket)}
	l.waiting = append(l.waiting, w)
	l.perHost[w.host]++
}

// leave does nothing for a socket that has left already.
func (l *lobby) leave(socket net.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.IndexFunc(l.waiting, func(w waiter) bool { return w.socket == socket }); i >= 0 {
		l.remove(i)
	}
}

// makeRoom closes one waiting connection, if there is any.
func (l *lobby) makeRoom() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) > 0 {
		l.evict()
	}
}

func (l *lobby) evict() {
	chosen, most := 0, 0
	for i, w := range l.waiting {
		if n := l.perHost[w.host]; n > most {
			chosen, most = i, n
		}
	}
	_ = l.waiting[chosen].socket.Close()
	l.remove(chosen)
}

func (l *lobby) remove(i int) {
	host := l.waiting[i].host
	if l.perHost[host]--; l.perHost[host] == 0 {
		delete(l.perHost, host)
	}
	l.waiting = slices.Delete(l.waiting, i, i+1)
}

var errLoginBytes = errors.New("the client sent too much before login")

// A meteredConn limits the bytes that a client can send before login. It lies under TLS.
type meteredConn struct {
	net.Conn
	left   int
	lifted bool
}

func (m *meteredConn) Read(p []byte) (int, error) {
	if m.lifted {
		return m.Conn.Read(p)
	}
	if m.left == 0 {
		return 0, errLoginBytes
	}
	n, err := m.Conn.Read(p[:min(len(p), m.left)])
	m.left -= n
	return n, err
}
