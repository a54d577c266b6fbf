package downstream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"binlog-relay/internal/binlog"
	"binlog-relay/internal/table"
)

// question is a stop, or a wait, that resume can settle.
type question struct {
	// id and at name the group that --forward or --withhold decides.
	id string
	at binlog.Place
	// accept is set instead if a plain resume settles it.
	accept func(*record)
}

func (d *downstream) pose(q *question) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.question = q
}

// ask leaves the current group to the operator, and returns the reason.
func (s *stream) ask(id string, reason error) error {
	if !s.observer() {
		s.d.pose(&question{id: id, at: s.at})
	}
	return reason
}

func (d *downstream) decision(id string) (forwards, decided bool) {
	d.memory.read(func(r *record) {
		var made decision
		made, decided = r.Decisions[id]
		forwards = made.Forward
	})
	return forwards, decided
}

// mustPark reports whether a pause holds the stream here. A prepared branch would
// block DDL on the replica, so the stream goes on until there is none.
func (s *stream) mustPark() bool {
	switch c := s.control; {
	case c.hold == flowing:
		return false
	case c.hold == paused && c.replica != nil:
		return true
	default:
		return !s.mayHoldPartHere() && len(blockers(s.look().open, c)) == 0
	}
}

func blockers(open []binlog.Branch, c *control) []binlog.XID {
	var xids []binlog.XID
	for _, b := range open {
		if !c.gone[b.At] {
			xids = append(xids, b.XID)
		}
	}
	return xids
}

func (d *downstream) pause(ctx context.Context, timeout time.Duration) error {
	if d.control.Load().hold == paused {
		return nil
	}
	d.command(func(c *control) { c.hold = pausing })
	obstacle := d.reachPause(ctx, timeout)
	if obstacle == nil {
		d.memory.change(func(r *record) { r.Paused = true })
		if obstacle = d.memory.flush(); obstacle == nil {
			d.log.Info("paused")
			return nil
		}
		d.memory.change(func(r *record) { r.Paused = false })
	}
	d.command(func(c *control) { c.hold = flowing })
	return fmt.Errorf("%q is not paused, and its stream goes on: %w", d.name, obstacle)
}

func (d *downstream) reachPause(ctx context.Context, timeout time.Duration) error {
	deadline := time.Now().Add(timeout)
	for delay := 2 * time.Millisecond; ; delay = min(2*delay, 100*time.Millisecond) {
		attempt, cancel := context.WithTimeout(ctx, max(time.Until(deadline), 2*time.Second))
		obstacle := d.tryPause(attempt)
		cancel()
		switch {
		case obstacle == nil:
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("after %s, %w", timeout, obstacle)
		case !sleep(ctx, delay):
			return ctx.Err()
		}
	}
}

// streamViews returns the streams that a pause must wait for. The caller holds d.mu.
func (d *downstream) streamViews(c *control) map[*stream]view {
	views := map[*stream]view{}
	for s := range d.streams {
		if s.stock() || c.replica == nil {
			views[s] = s.look()
		}
	}
	return views
}

// tryPause completes a pause, or says what stands in its way.
func (d *downstream) tryPause(ctx context.Context) error {
	d.mu.Lock()
	c := d.control.Load()
	views := d.streamViews(c)
	d.mu.Unlock()

	var sent binlog.Place
	for _, v := range views {
		if xids := blockers(v.open, c); len(xids) > 0 {
			d.dismissGone(ctx, c, v.open)
			return preparedError(xids)
		}
		if v.parked != c {
			return errors.New("the stream has not reached the end of a transaction")
		}
		sent = v.sent
	}
	if c.replica != nil {
		if err := d.replicaAtRest(ctx, c.replica, sent); err != nil {
			return err
		}
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.control.Load() != c || !maps.EqualFunc(views, d.streamViews(c), func(a, b view) bool { return a.sent == b.sent }) {
		return errors.New("the replica keeps reconnecting")
	}
	d.commandLocked(func(c *control) { c.hold = paused })
	return nil
}

func preparedError(xids []binlog.XID) error {
	const most = 20
	var names []string
	for _, xid := range xids[:min(len(xids), most)] {
		names = append(names, xid.Describe())
	}
	return fmt.Errorf("prepared XA transactions would still block DDL: %s. Commit or roll them back on the source", strings.Join(names, "; "))
}

// dismissGone stops waiting for branches that were completed on the replica by hand.
// The log never completes one whose XA COMMIT was not logged.
func (d *downstream) dismissGone(ctx context.Context, c *control, open []binlog.Branch) {
	if c.replica == nil {
		return
	}
	p, err := d.progress(ctx, c.replica)
	if err != nil {
		return
	}
	prepared, err := c.replica.preparedXA(ctx)
	gone := map[binlog.Place]bool{}
	for _, b := range open {
		if err == nil && b.At.Before(p.applied) && !slices.Contains(prepared, b.XID) {
			gone[b.At] = true
		}
	}
	if !maps.Equal(gone, c.gone) {
		d.command(func(c *control) { c.gone = gone })
	}
}

// replicaAtRest checks that the replica has applied all that it holds. sent is zero if it is not connected.
func (d *downstream) replicaAtRest(ctx context.Context, r *replica, sent binlog.Place) error {
	if err := d.watch.poll(ctx, r); err != nil {
		return errors.New(unanswered(err))
	}
	p := r.lastProgress()
	if sent.File != 0 && p.applied.Before(sent) {
		return fmt.Errorf("the replica has not applied up to %s%s", d.describe(sent), p.trouble())
	}
	if sent.File == 0 && !d.drained(p) {
		return fmt.Errorf("the replica is not connected, and has not applied all of its relay log%s. Start it", p.trouble())
	}
	prepared, err := r.preparedXA(ctx)
	if err != nil && sent.File == 0 { // without the grant for XA RECOVER, go by the log
		state, _, _ := d.store.StateAt(p.applied)
		prepared = blockers(slices.DeleteFunc(state.Open, d.emptied.has), d.control.Load())
	}
	if len(prepared) > 0 {
		return preparedError(prepared)
	}
	return nil
}

// drained reports whether a replica has applied all that it has received.
func (d *downstream) drained(p *progress) bool {
	st := p.status
	if st == nil {
		return true
	}
	if st.UsesGTID && len(st.Retrieved.Position()) == 0 {
		return st.Applied.Covers(st.Retrieved)
	}
	if st.UsesGTID && !st.IORunning && !st.SQLRunning {
		return true // MariaDB drops its relay log when both threads start again
	}
	if st.UsesGTID && !st.Applied.Covers(st.Retrieved) {
		return false
	}
	return st.ReadFile == st.ExecFile && st.ReadOffset == st.ExecOffset || d.hasAllSent(p)
}

// hasAllSent reports whether a replica has applied all that this process has sent it.
func (d *downstream) hasAllSent(p *progress) bool {
	sent := d.lastSent.Load()
	return sent != nil && !p.applied.Before(*sent)
}

// settleWindow notes the true place of a replica that was stopped inside a window and
// has applied all of it. It can then resume there, whatever has changed meanwhile.
func (d *downstream) settleWindow(p *progress) {
	st := p.status
	if st == nil || st.IORunning || !d.hasAllSent(p) {
		return
	}
	if _, inWindow := parseWindow(st.ReadFile); inWindow {
		settled := settledWindow{Name: st.ReadFile, Offset: st.ReadOffset, Place: *d.lastSent.Load()}
		d.memory.changeIf(func(r *record) bool {
			known := r.Settled != nil && *r.Settled == settled
			r.Settled = &settled
			return !known
		})
	}
}

func (d *downstream) resume(choice table.AlterPolicy) error {
	d.mu.Lock()
	q, c := d.question, d.control.Load()
	waiting := slices.ContainsFunc(slices.Collect(maps.Values(d.streamViews(c))), func(v view) bool { return v.parked != nil })
	d.mu.Unlock()
	decidable, altering := q != nil && q.id != "", false
	d.memory.read(func(r *record) { altering = r.Altering != nil })
	switch {
	case altering:
		return fmt.Errorf("an alter of %q may still be running on the replica. The stream goes on by itself once that is known to have ended", d.name)
	case choice != "" && !decidable:
		return fmt.Errorf("%q is not waiting at a statement, so there is nothing to %s", d.name, choice)
	case choice == "" && decidable && waiting && c.hold == flowing:
		return fmt.Errorf("%q waits before an ALTER at %s: add --forward or --withhold", d.name, d.describe(q.at))
	}
	d.memory.change(func(r *record) {
		if choice != "" {
			r.Decisions[q.id] = decision{Forward: choice == table.Forward, At: q.at}
		} else if q != nil && q.accept != nil {
			q.accept(r)
		}
	})
	if choice != "" || !decidable {
		d.pose(nil)
	}
	return d.release()
}

// release ends a pause, if there is one, and has the layouts read again.
func (d *downstream) release() error {
	c := d.control.Load()
	if c.hold == paused && c.replica != nil {
		if err := c.replica.exclusively(d.ctx, func() error { d.watch.forget(); return nil }); err != nil {
			return err
		}
	}
	d.memory.change(func(r *record) {
		if r.Paused {
			r.Generation++
		}
		r.Paused = false
	})
	if err := d.memory.flush(); err != nil {
		d.memory.change(func(r *record) { r.Paused = c.hold == paused })
		return err
	}
	d.watch.suspectAll()
	d.command(func(c *control) { c.hold = flowing })
	d.log.Info("resumed")
	return nil
}
