package downstream

import (
	"bytes"
	"errors"
	"fmt"

	"binlog-relay/internal/batch"
	"binlog-relay/internal/binlog"
	"binlog-relay/internal/history"
	"binlog-relay/internal/shape"
	"binlog-relay/internal/table"
	"binlog-relay/schemacache"
	"binlog-relay/transform"
)

// errMustWait is a planner's answer, while it may not wait, to a question that it cannot answer at once.
var errMustWait = errors.New("the answer needs waiting for")

// maxPlans bounds the plans that a stream keeps when table names keep changing.
const maxPlans = 50_000

// planner gives a stream's shaper its plans. Work comes in units, each a batch or
// a group: begin starts one, and commit comes just before it is sent.
type planner struct {
	s      *stream
	rules  *rules
	target binlog.Version
	// plans is keyed by the table's name as its Table_map spells it.
	plans map[string]*plan
	// A plan holds while its era is the current one. After that it is checked before use.
	era                             uint64
	historyRevision, layoutRevision uint64
	// private has an observer's own copy of the replica's layouts.
	private *schemacache.Cache

	unit    uint64
	mayWait bool
	used    []*plan
	// statements has the unit's SQL, and created the table that its CREATE TABLE … SELECT makes.
	statements []judged
	created    table.Name
}

// plan is one stream's use of a compiled plan.
type plan struct {
	*compiled
	// tableMap is the bare event as last seen. It is replaced, never changed: batches refer to it.
	tableMap binlog.Event

	era, unit uint64
	// at is where the unit first used it.
	at binlog.Place
}

func (p *planner) init(s *stream) {
	p.s, p.plans, p.private = s, map[string]*plan{}, schemacache.NewCache()
}

func (p *planner) use(r *rules, target binlog.Version) {
	if p.rules == nil || p.rules.Hash != r.Hash || p.target != target {
		p.rules, p.target = r, target
		clear(p.plans)
	}
}

func (p *planner) invalidate() { p.era++ }

func (p *planner) passDDL() {
	p.invalidate()
	p.private.Clear()
}

func (p *planner) begin(mayWait bool) {
	history, layouts := p.s.d.set.options.History.Revision(), p.s.d.watch.revision.Load()
	if history != p.historyRevision || layouts != p.layoutRevision {
		p.historyRevision, p.layoutRevision = history, layouts
		p.passDDL()
	}
	if len(p.plans) > maxPlans {
		clear(p.plans)
	}
	p.unit++
	p.mayWait, p.used, p.statements, p.created = mayWait, p.used[:0], nil, table.Name{}
}

// commit notes which tables the replica is about to get rows for. It returns
// errAgain if one of its layouts has changed since the unit began.
func (p *planner) commit(end binlog.Place) error {
	if len(p.used) == 0 || p.s.control.replica == nil || p.s.observer() {
		return nil
	}
	return p.s.d.watch.sending(p.used, end, p.layoutRevision)
}

func (p *planner) uses() []batch.Use {
	uses := make([]batch.Use, len(p.used))
	for i, used := range p.used {
		uses[i] = batch.Use{At: used.at, TableMap: used.tableMap, Fingerprint: used.fingerprint}
	}
	return uses
}

// maker names all that decides the plans of a downstream with no replica block, but for its rules.
// It is zero for one with a block, whose plans depend on how far each stream has got.
func (p *planner) maker() batch.Maker {
	if p.rules.Introspects {
		return batch.Maker{}
	}
	return batch.Maker{Downstream: p.s.d.name, History: p.historyRevision}
}

func (p *planner) agrees(u batch.Use) bool {
	own, err := p.find(u.At, u.TableMap)
	return err == nil && own.fingerprint == u.Fingerprint
}

// Table implements shape.Planner.
func (p *planner) Table(at binlog.Place, bare binlog.Event) (*shape.Table, error) {
	found, err := p.find(at, bare)
	if err != nil {
		return nil, err
	}
	return &found.Table, nil
}

func (p *planner) find(at binlog.Place, bare binlog.Event) (*plan, error) {
	db, name, key, err := binlog.TableMapName(bare, p.s.shaper.Format.Version.Flavor)
	if err != nil {
		return nil, &shape.Error{At: at, Err: err}
	}
	found := p.plans[string(key)]
	// An ALTER gives a table a new id, so comparing that too catches one that was not logged.
	if found == nil || found.era != p.era || !bytes.Equal(found.tableMap.Body(), bare.Body()) {
		c, err := p.refresh(found, at, db, name, bare)
		if err != nil {
			return nil, err
		}
		found = &plan{compiled: c, tableMap: bytes.Clone(bare), era: p.era}
		p.plans[string(key)] = found
	}
	if found.unit != p.unit {
		found.unit, found.at = p.unit, at
		p.used = append(p.used, found)
	}
	return found, nil
}

// gather completes in, whose Map may be nil. unknown says why it has no source layout.
func (p *planner) gather(in *transform.Input, at binlog.Place, name table.Name) (unknown, err error) {
	in.Rules = p.rules.Policy.For(name)
	return p.gatherLayouts(in, at, name)
}

// gatherLayouts is gather for an input that has the config's rules already.
func (p *planner) gatherLayouts(in *transform.Input, at binlog.Place, name table.Name) (unknown, err error) {
	in.Source, in.Target, in.Created = p.s.shaper.Format.Version, p.target, name == p.created
	if in.Rules.Skip {
		return nil, nil
	}
	// The server's own tables differ between versions in ways that replicas expect.
	if p.rules.Introspects && !in.Created && (!name.System() || in.Rules.Reshapes()) {
		if in.ReplicaLayout, err = p.replicaLayout(at, name); err != nil {
			return nil, err
		}
		in.Zone = p.s.replica.zone
	}
	if in.ReplicaLayout == nil && !in.Rules.Reshapes() {
		return nil, nil
	}
	in.SourceLayout, err = p.sourceLayout(at, name, in.Map)
	if isUnknown(err) {
		unknown, err = err, nil
	} else if err == nil && in.SourceLayout == nil {
		unknown = fmt.Errorf("the schema history does not have this table. Run: binlog-relay schema settle %s", name)
	}
	p.s.d.addRenames(in, name, at)
	return unknown, err
}

func isUnknown(err error) bool {
	var unknown *history.UnknownError
	return errors.As(err, &unknown)
}

func (p *planner) sourceLayout(at binlog.Place, name table.Name, m *binlog.TableMap) (*table.Layout, error) {
	h := p.s.d.set.options.History
	for {
		changed := h.Changed()
		layout, err := h.Lookup(at, name, m)
		if !errors.Is(err, history.ErrPending) {
			return layout, err
		}
		if !p.mayWait {
			return nil, errMustWait
		}
		if err := p.s.waitForHistory(changed, name); err != nil {
			return nil, err
		}
	}
}

// replicaLayout returns nil for a table that the replica lacks.
func (p *planner) replicaLayout(at binlog.Place, name table.Name) (*table.Layout, error) {
	cache := p.s.d.watch.layouts
	if p.s.observer() {
		cache = p.private
	}
	if layout, known := cache.Get(name); known {
		return layout, nil
	}
	if !p.mayWait {
		return nil, errMustWait
	}
	layout, err := p.s.loadLayout(cache, name)
	if grant := new(schemacache.GrantError); errors.As(err, &grant) {
		err = &shape.Error{At: at, Table: name, Err: fmt.Errorf("on the replica, %w", err)}
	}
	return layout, err
}
