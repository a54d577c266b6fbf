package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
)

// Server is a running server with a row-format binary log, GTIDs, utf8mb4, UTC
// and a database shop. Its Conn is the main session, which uses shop.
type Server struct {
	*Conn
	*instance
}

// instance is the part of a Server that outlives a test.
type instance struct {
	Kind Kind
	// Addr is "127.0.0.1:port".
	Addr string
	Port int
	// ID is the server_id.
	ID uint32
	// Dir holds the data, the binary logs (binlog.000001) and the relay logs (relay.000001).
	Dir string

	home     string
	flags    []string
	process  *Process
	settings []string // SetGlobal's statements, to repeat after a restart
	clean    snapshot
}

var serversStarted atomic.Uint32

// Start starts a private server, which is removed at cleanup. The flags
// override the lab's own, as --gtid-mode=OFF or --performance-schema=ON do.
func Start(t T, k Kind, flags ...string) *Server {
	t.Helper()
	s := create(t, k, flags)
	t.Cleanup(s.destroy)
	s.boot()
	return s
}

func create(t T, k Kind, flags []string) *Server {
	t.Helper()
	home, port := newDir(t), FreePort(t)
	return lend(t, &instance{
		Kind: k, Addr: Loopback(port), Port: port, ID: 100 + serversStarted.Add(1),
		Dir: filepath.Join(home, "data"), home: home, flags: flags,
	})
}

func lend(t T, in *instance) *Server {
	return &Server{Conn: &Conn{t: t, session: &session{}}, instance: in}
}

func (s *Server) boot() {
	s.t.Helper()
	Must(s.t, os.Mkdir(filepath.Join(s.home, "tmp"), 0o700))
	// MySQL fixes lower_case_table_names when it makes the data folder.
	fixed := func(flag string) bool {
		return strings.HasPrefix(strings.ReplaceAll(flag, "_", "-"), "--lower-case-table-names")
	}
	if i := slices.IndexFunc(s.flags, fixed); i >= 0 {
		initialize(s.t, s.Kind, s.Dir, s.flags[i])
	} else {
		Must(s.t, os.CopyFS(s.Dir, os.DirFS(template(s.t, s.Kind))))
	}
	s.launch()
	s.Unlogged(fmt.Sprintf("CREATE USER %[1]s IDENTIFIED BY '%[2]s'; GRANT ALL ON *.* TO %[1]s WITH GRANT OPTION; CREATE DATABASE shop",
		User+"@'%'", Password))
	s.Exec("USE shop")
}

func (s *Server) launch() {
	s.t.Helper()
	s.process = Spawn(s.t, exec.Command(s.Program("mysqld"), s.commandLine()...), s.logPath())
	Must(s.t, Poll(2*Patience, func() error {
		if !s.process.Running() {
			s.t.Fatalf("%s exited while starting:\n%s", s.Kind, Tail(s.Log(), 20))
		}
		return s.open(s.session)
	}))
}

func (s *Server) open(session *session) error {
	conn, err := dial(s.socket())
	if err != nil {
		return fmt.Errorf("connect to %s: %w", s.Kind, err)
	}
	// A test may have dropped the database.
	_ = conn.UseDB("shop")
	session.replace(conn)
	return nil
}

// For returns the same server and main session, with failures going to t. A
// subtest needs it to use its parent's server.
func (s *Server) For(t T) *Server {
	return &Server{Conn: &Conn{t: t, session: s.session}, instance: s.instance}
}

// Connect opens a further session.
func (s *Server) Connect() *Conn {
	s.t.Helper()
	c, err := s.TryConnect()
	Must(s.t, err)
	s.t.Cleanup(c.Close)
	return c
}

// TryConnect is Connect for any goroutine. The caller closes the session.
func (s *Server) TryConnect() (*Conn, error) {
	c := &Conn{t: s.t, session: &session{}}
	return c, s.open(c.session)
}

var unquoted = regexp.MustCompile(`^(-?[0-9.]+|'.*'|DEFAULT)$`)

func assignment(name, value string) string {
	if !unquoted.MatchString(value) {
		value = "'" + value + "'"
	}
	return fmt.Sprintf("SET GLOBAL %s=%s", name, value)
}

// SetGlobal sets a global variable for the rest of the test, across restarts.
// It quotes a value that is not a number, and reopens the main session so
// that the value holds there too.
func (s *Server) SetGlobal(name, value string) {
	s.t.Helper()
	statement := assignment(name, value)
	s.Exec(statement)
	s.settings = append(s.settings, statement)
	Must(s.t, s.open(s.session))
}

// Stop shuts the server down cleanly.
func (s *Server) Stop() { s.process.End(syscall.SIGTERM) }

// Kill ends the server as a crash would.
func (s *Server) Kill() { s.process.End(syscall.SIGKILL) }

// Restart stops the server cleanly if it runs, and starts it on the same port.
// It reopens the main session, and leaves replication stopped.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	s.launch()
	for _, statement := range s.settings {
		s.Exec(statement)
	}
	Must(s.t, s.open(s.session))
}

// PID returns the server's process id.
func (s *Server) PID() int { return s.process.PID() }

// Program returns the path of one of the server's programs, such as "mysql" or "mysqlbinlog".
func (s *Server) Program(name string) string {
	s.t.Helper()
	return Program(s.t, s.Kind, name)
}

// Log returns the server's error log.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.logPath())
	return string(text)
}

func (in *instance) logPath() string { return filepath.Join(in.home, "error.log") }
func (in *instance) socket() string  { return filepath.Join(in.home, "socket") }

func (in *instance) destroy() {
	if in.process != nil {
		in.process.End(syscall.SIGKILL)
	}
	_ = os.RemoveAll(in.home)
}
