// Package batch lets streams that would send the same bytes share the work of making them.
package batch

import (
	"slices"
	"sync"

	"binlog-relay/internal/binlog"
	"binlog-relay/internal/shape"
	"binlog-relay/internal/wire"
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
	// Maker, unless it is zero, spares a stream with the same one that comparison.
	Maker Maker
}

// Maker is a downstream, at a revision of the schema history.
type Maker struct {
	Downstream string
	History    uint64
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
	maxBytes   = 32 << 20
	maxBatches = 4096
)

// Cache holds the most recent batches. The zero value is ready for concurrent use.
type Cache struct {
	arena wire.Arena

	mu sync.Mutex
	// ready has the batches for each key, and order their keys; both oldest first.
	ready    map[Key][]*Batch
	order    []Key
	bytes    int
	building map[Key]*sync.WaitGroup
}

// Get returns a batch for key that suits the caller, who releases its Frames after use.
// Failing that it keeps, and returns, a copy of what build makes, unless that is nil.
// Others wait for build, so it must not wait for anything but the disk.
func (c *Cache) Get(key Key, suits func(*Batch) bool, build func() *Batch) *Batch {
	found, claim := c.find(key)
	if claim != nil {
		defer c.unclaim(key, claim)
	}
	if i := slices.IndexFunc(found, suits); i >= 0 && c.hold(key, found[i]) {
		return found[i]
	}
	made := build()
	if made == nil {
		return nil
	}
	kept := *made
	kept.Frames = c.arena.Keep(&made.Frames)
	kept.Frames.Hold()
	c.add(key, &kept)
	return &kept
}

// find waits for a batch that is being built. If there is none at all, the caller gets the claim to build it.
func (c *Cache) find(key Key) (found []*Batch, claim *sync.WaitGroup) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if builder := c.building[key]; builder != nil {
		c.mu.Unlock()
		builder.Wait()
		c.mu.Lock()
		return c.ready[key], nil
	}
	if found = c.ready[key]; len(found) > 0 {
		return found, nil
	}
	if c.building == nil {
		c.building, c.ready = map[Key]*sync.WaitGroup{}, map[Key][]*Batch{}
	}
	claim = new(sync.WaitGroup)
	claim.Add(1)
	c.building[key] = claim
	return nil, claim
}

func (c *Cache) unclaim(key Key, claim *sync.WaitGroup) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.building, key)
	claim.Done()
}

// hold fails for a batch that has made room for others since it was found.
func (c *Cache) hold(key Key, b *Batch) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	kept := slices.Contains(c.ready[key], b)
	if kept {
		b.Frames.Hold()
	}
	return kept
}

func (c *Cache) add(key Key, b *Batch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ready[key], c.order = append(c.ready[key], b), append(c.order, key)
	for c.bytes += b.Frames.Size(); c.bytes > maxBytes || len(c.order) > maxBatches; {
		c.dropOldest()
	}
}

func (c *Cache) dropOldest() {
	key := c.order[0]
	batches := c.ready[key]
	c.order, c.bytes = c.order[1:], c.bytes-batches[0].Frames.Size()
	batches[0].Frames.Release()
	if len(batches) == 1 {
		delete(c.ready, key)
	} else {
		c.ready[key] = slices.Clone(batches[1:]) // callers of Get still read the old slice
	}
}

// Clear gives back the memory of every batch that nobody is sending.
func (c *Cache) Clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.order) > 0 {
		c.dropOldest()
	}
	c.arena.Close()
}
