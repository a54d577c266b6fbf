package lab

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
)

// Script is the T of a program that is not a test.
type Script struct {
	// Context ends at Ctrl-C.
	Context context.Context

	failed   atomic.Bool
	cleaning atomic.Bool
	mu       sync.Mutex
	cleanups []func()
}

// RunScript runs body, cleans up and exits, with status 1 after a failure.
// After Ctrl-C, body ends at its next call into the lab.
func RunScript(body func(*Script)) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	s := &Script{Context: ctx}
	s.run(func() { body(s) })
	Shutdown()
	stop()
	if s.Failed() {
		os.Exit(1)
	}
}

// Part runs body with a Script of its own, and cleans that up before it returns.
func (s *Script) Part(body func(*Script)) {
	part := &Script{Context: s.Context}
	part.run(func() { body(part) })
	if part.Failed() {
		s.failed.Store(true)
		runtime.Goexit()
	}
}

func (s *Script) run(body func()) {
	inGoroutine(body)
	// Ctrl-C must not cut a cleanup short.
	s.cleaning.Store(true)
	for cleanup := s.lastCleanup(); cleanup != nil; cleanup = s.lastCleanup() {
		inGoroutine(cleanup)
	}
}

// inGoroutine lets f end itself with runtime.Goexit.
func inGoroutine(f func()) {
	var running sync.WaitGroup
	running.Go(f)
	running.Wait()
}

func (s *Script) lastCleanup() func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.cleanups) == 0 {
		return nil
	}
	last := s.cleanups[len(s.cleanups)-1]
	s.cleanups = s.cleanups[:len(s.cleanups)-1]
	return last
}

// Helper is where an interrupted script ends, since every lab function calls it.
func (s *Script) Helper() {
	if s.Context.Err() != nil && !s.cleaning.Load() {
		s.Fatalf("interrupted")
	}
}

// Logf prints a line to standard error.
func (s *Script) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

// Errorf prints a failure, and lets the script go on.
func (s *Script) Errorf(format string, args ...any) {
	s.failed.Store(true)
	s.Logf(format, args...)
}

// Fatalf prints a failure and ends the script.
func (s *Script) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	runtime.Goexit()
}

// Failed reports whether there has been a failure.
func (s *Script) Failed() bool { return s.failed.Load() }

// Cleanup registers a function to run at the end, the latest first.
func (s *Script) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}
