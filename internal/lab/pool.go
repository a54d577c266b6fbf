package lab

import (
	"os"
	"sync"
	"testing"
)

var pool = struct {
	sync.Mutex
	idle map[Kind][]*instance
	dirs []string
}{idle: map[Kind][]*instance{}}

// Main is a TestMain: it runs the tests, stops the pooled servers and exits.
func Main(m *testing.M) {
	code := m.Run()
	Shutdown()
	os.Exit(code)
}

// Shutdown removes the pooled servers that are not in use, and every ProcessDir.
func Shutdown() {
	pool.Lock()
	defer pool.Unlock()
	for _, idle := range pool.idle {
		for _, in := range idle {
			in.destroy()
		}
	}
	clear(pool.idle)
	for _, dir := range pool.dirs {
		_ = os.RemoveAll(dir)
	}
	pool.dirs = nil
}

// ProcessDir is TempDir for what several tests share. It lasts until Shutdown.
func ProcessDir(t T) string {
	t.Helper()
	dir := newDir(t)
	pool.Lock()
	defer pool.Unlock()
	pool.dirs = append(pool.dirs, dir)
	return dir
}

// Take returns a server with an empty log and an empty database shop. Cleanup
// undoes what the test did and gives the server back, or removes it if it cannot.
func Take(t T, k Kind) *Server {
	t.Helper()
	if in := takeIdle(k); in != nil {
		s := lend(t, in)
		t.Cleanup(s.giveBack)
		Must(t, s.open(s.session))
		return s
	}
	s := create(t, k, nil)
	t.Cleanup(s.giveBack)
	s.boot()
	var err error
	s.clean, err = s.observe()
	Must(t, err)
	return s
}

func takeIdle(k Kind) *instance {
	pool.Lock()
	defer pool.Unlock()
	idle := pool.idle[k]
	if len(idle) == 0 {
		return nil
	}
	pool.idle[k] = idle[:len(idle)-1]
	return idle[len(idle)-1]
}

func (s *Server) giveBack() {
	// The reset has a session of its own: a test that failed may have left the main one blocked.
	defer s.Close()
	if s.clean.variables == nil || !s.process.Running() {
		s.destroy()
		return
	}
	if err := lend(s.t, s.instance).reset(); err != nil {
		s.t.Logf("%s is not reused: %v", s.Kind, err)
		s.destroy()
		return
	}
	pool.Lock()
	defer pool.Unlock()
	pool.idle[s.Kind] = append(pool.idle[s.Kind], s.instance)
}
