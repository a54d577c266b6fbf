// Package batch lets streams that would send the same bytes share the work of making them.
package batch

import (
	"sync"

	"binlog-relay/internal/binlog"
	"binlog-relay/internal/shape"
)

// Batch is a run of ordinary transactions, ready to send. It does not change once it is in a Cache.
type Batch struct {
	shape.Run
	// End is the place after its last group.
	End   binlog.Place
	GTIDs binlog.GTIDSet
	// Changed means that some group in it differs from the source's.
	Changed bool
	// Uses has each distinct Table_map in it. Another stream may send the batch
	// if its own plans for these have the same fingerprints.
	Uses []Use
}

// Use is a Table_map and the plan that was applied to it.
type Use struct {
	At          binlog.Place
	TableMap    binlog.Event
	Fingerprint [32]byte
}

// Key is where a batch starts, and what but its plans decides its bytes.
type Key struct {
	Start   binlog.Place
	Rules   string
	Options shape.Options
}

// Span is the most log that a batch covers, give or take a group. A batch ends
// with the group that crosses a multiple of it, so that streams which start
// anywhere soon ask for the same batches.
const Span = 256 << 10

const (
	maxBytes   = 24 << 20
	maxBatches = 4096
)

// Cache holds the most recent batches. The zero value is ready for concurrent use.
type Cache struct {
	mu sync.Mutex
	// ready has the batches for each key, and order their keys; both oldest first.
	ready    map[Key][]*Batch
	order    []Key
	bytes    int
	building map[Key]*sync.WaitGroup
}

// Find returns the batches for key, after waiting for one that is being built.
// If there is none, the caller has claimed the key: it must build without
// waiting for anything but the disk, and then call Finish.
func (c *Cache) Find(key Key) (found []*Batch, claimed bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if builder := c.building[key]; builder != nil {
		c.mu.Unlock()
		builder.Wait()
		c.mu.Lock()
		return c.ready[key], false
	}
	if found = c.ready[key]; len(found) > 0 {
		return found, false
	}
	if c.building == nil {
		c.building, c.ready = map[Key]*sync.WaitGroup{}, map[Key][]*Batch{}
	}
	c.building[key] = new(sync.WaitGroup)
	c.building[key].Add(1)
	return nil, true
}

// Finish follows a Find that gave nothing usable. It adds b, unless that is nil.
func (c *Cache) Finish(key Key, claimed bool, b *Batch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if claimed {
		c.building[key].Done()
		delete(c.building, key)
	}
	if b == nil {
		return
	}
	c.ready[key], c.order = append(c.ready[key], b), append(c.order, key)
	for c.bytes += b.Frames.Size(); c.bytes > maxBytes || len(c.order) > maxBatches; c.order = c.order[1:] {
		oldest := c.order[0]
		batches := c.ready[oldest]
		c.bytes -= batches[0].Frames.Size()
		if len(batches) == 1 {
			delete(c.ready, oldest)
		} else {
			c.ready[oldest] = append([]*Batch(nil), batches[1:]...) // callers of Find still read the old slice
		}
	}
}
