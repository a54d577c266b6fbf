package rig

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"binlog-relay/internal/lab"
)

// Writer is a background load on the source.
type Writer struct {
	t       lab.T
	done    atomic.Int64
	stop    func()
	stopped chan struct{}
	err     error // set before stopped closes
}

// Write runs statement(1000), statement(1001) and so on in a session of its
// own, about 200 a second, until Stop or cleanup. An error fails the test.
func (r *Rig) Write(statement func(n int) string) *Writer {
	r.t.Helper()
	conn, quit := r.Source.Connect(), make(chan struct{})
	w := &Writer{t: r.t, stopped: make(chan struct{})}
	w.stop = sync.OnceFunc(func() {
		close(quit)
		<-w.stopped
		conn.Close()
		if w.err != nil {
			w.t.Errorf("the background writer failed: %v", w.err)
		}
	})
	go func() {
		defer close(w.stopped)
		pace := time.NewTicker(5 * time.Millisecond)
		defer pace.Stop()
		for n := 1000; ; n++ {
			if w.err = conn.TryExec(statement(n)); w.err != nil {
				return
			}
			w.done.Add(1)
			select {
			case <-quit:
				return
			case <-pace.C:
			}
		}
	}()
	r.t.Cleanup(w.stop)
	return w
}

// Advance waits until n more statements have run.
func (w *Writer) Advance(n int) {
	w.t.Helper()
	goal := w.done.Load() + int64(n)
	lab.Eventually(w.t, fmt.Sprint(n, " more writes"), func() bool {
		select {
		case <-w.stopped:
			w.t.Fatalf("the background writer has ended: %v", w.err)
		default:
		}
		return w.done.Load() >= goal
	})
}

// Stop ends the load after the current statement, and returns how many have run.
func (w *Writer) Stop() int {
	w.stop()
	return int(w.done.Load())
}
