package downstream

import (
	"bytes"
	"errors"
	"maps"
	"sync"

	"binlog-relay/internal/binlog"
	"binlog-relay/internal/shape"
	"binlog-relay/internal/table"
	"binlog-relay/transform"
)

// compiled is a table's plan, with all that it was compiled from. It never changes, so streams share it.
type compiled struct {
	shape.Table
	fingerprint [32]byte
	input       transform.Input
	// content is that of the Table_map, and configured is what the rules of the given hash say of the table.
	content    []byte
	rules      string
	configured table.Rules
}

// compiledPlans has each table's latest plan, so that a downstream's clients need not each compile and keep their own.
type compiledPlans struct {
	mu     sync.RWMutex
	latest map[table.Name]*compiled
}

func (c *compiledPlans) get(name table.Name) *compiled {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.latest[name]
}

func (c *compiledPlans) put(plan *compiled) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest == nil || len(c.latest) > maxPlans {
		c.latest = map[table.Name]*compiled{}
	}
	c.latest[plan.Name] = plan
}

// candidate returns a plan that was compiled for the same Table_map under the same rules, or nil.
func (p *planner) candidate(own *plan, db, name, content []byte) *compiled {
	if own != nil && bytes.Equal(own.content, content) {
		return own.compiled
	}
	c := p.s.d.compiled.get(table.Name{DB: string(db), Table: string(name)})
	if c == nil || c.rules != p.rules.Hash || !bytes.Equal(c.content, content) {
		return nil
	}
	// Once a pinned table has had several forms, a plan that passed at one place may not at another.
	forms := 0
	if p.s.d.memory.read(func(r *record) { forms = len(r.Pins[c.Name.Quoted()].Forms) }); forms > 1 {
		return nil
	}
	return c
}

// refresh returns the plan for a Table_map. own is the stream's last one for the table, or nil.
func (p *planner) refresh(own *plan, at binlog.Place, db, name []byte, bare binlog.Event) (*compiled, error) {
	old := p.candidate(own, db, name, binlog.TableMapContent(bare))
	inUse := own != nil && own.compiled == old && own.unit == p.unit
	if inUse && p.mayWait { // the unit is one group, which has one plan for a table
		return old, nil
	}
	var fresh compiled
	if old != nil {
		fresh.Name, fresh.input.Map, fresh.configured = old.Name, old.input.Map, old.configured
	} else {
		fresh.Name = table.Name{DB: string(db), Table: string(name)}
		m, err := binlog.DecodeTableMap(bare, p.s.shaper.Format.Version.Flavor)
		if err != nil {
			return nil, &shape.Error{At: at, Table: fresh.Name, Err: err}
		}
		fresh.input.Map, fresh.configured = m, p.rules.Policy.For(fresh.Name)
	}
	fresh.input.Rules = fresh.configured
	unknown, err := p.gatherLayouts(&fresh.input, at, fresh.Name)
	switch {
	case err != nil:
		return nil, err
	case old != nil && sameInput(&old.input, &fresh.input):
		return old, nil
	case inUse:
		return nil, errMustWait // the batch ends before this group
	}
	fresh.content, fresh.rules = bytes.Clone(binlog.TableMapContent(bare)), p.rules.Hash
	return p.compile(fresh, at, unknown)
}

func sameInput(a, b *transform.Input) bool {
	return a.Source == b.Source && a.Target == b.Target && a.SourceLayout == b.SourceLayout && a.ReplicaLayout == b.ReplicaLayout &&
		a.Created == b.Created && a.Zone == b.Zone && maps.Equal(a.Rules.Rename, b.Rules.Rename)
}

// compile completes c. unknown says why its input has no source layout.
func (p *planner) compile(c compiled, at binlog.Place, unknown error) (_ *compiled, err error) {
	c.Plan, err = transform.Compile(c.input)
	if errors.Is(err, transform.ErrNeedsLayout) && unknown != nil {
		err = unknown
	}
	if err == nil {
		err = p.checkPin(at, c.Name, &c.input, c.Plan)
	}
	if err != nil {
		return nil, &shape.Error{At: at, Table: c.Name, Err: err}
	}
	c.fingerprint = c.Plan.Fingerprint()
	if !c.input.Created && !p.s.observer() {
		p.s.d.noteMapping(c.Name, c.Plan)
		if !p.s.replaying { // its pin was not checked
			p.s.d.compiled.put(&c)
		}
	}
	return &c, nil
}
