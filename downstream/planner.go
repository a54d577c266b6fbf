package downstream

import (
	"bytes"
	"errors"
	"fmt"
	"maps"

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

// plan is a compiled plan, with all that it was compiled from.
type plan struct {
	shape.Table
	fingerprint [32]byte
	// tableMap is the bare event as last seen. It is replaced, never changed: batches refer to it.
	tableMap binlog.Event
	input    transform.Input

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
		if found, err = p.refresh(found, at, table.Name{DB: string(db), Table: string(name)}, bare); err != nil {
			return nil, err
		}
		p.plans[string(key)] = found
	}
	if found.unit != p.unit {
		found.unit, found.at = p.unit, at
		p.used = append(p.used, found)
	}
	return found, nil
}

// refresh returns a plan for a Table_map. It compiles one unless old, which may be nil, was made from the same.
func (p *planner) refresh(old *plan, at binlog.Place, name table.Name, bare binlog.Event) (*plan, error) {
	fail := func(err error) (*plan, error) { return nil, &shape.Error{At: at, Table: name, Err: err} }
	fresh := &plan{Table: shape.Table{Name: name}, tableMap: bytes.Clone(bare), era: p.era}
	in := &fresh.input
	if old != nil && bytes.Equal(binlog.TableMapContent(old.tableMap), binlog.TableMapContent(bare)) {
		in.Map = old.input.Map
	} else {
		var err error
		if in.Map, err = binlog.DecodeTableMap(bare, p.s.shaper.Format.Version.Flavor); err != nil {
			return fail(err)
		}
		old = nil
	}
	inUse := old != nil && old.unit == p.unit
	if inUse && p.mayWait { // the unit is one group, which has one plan for a table
		fresh.input, fresh.Plan, fresh.fingerprint = old.input, old.Plan, old.fingerprint
		return fresh, nil
	}
	unknown, err := p.gather(in, at, name)
	if err != nil {
		return nil, err
	}
	if old != nil && sameInput(&old.input, in) {
		fresh.Plan, fresh.fingerprint = old.Plan, old.fingerprint
		return fresh, nil
	}
	if inUse {
		return nil, errMustWait // the batch ends before this group
	}
	fresh.Plan, err = transform.Compile(*in)
	if errors.Is(err, transform.ErrNeedsLayout) && unknown != nil {
		err = unknown
	}
	if err == nil {
		err = p.checkPin(at, name, in, fresh.Plan)
	}
	if err != nil {
		return fail(err)
	}
	fresh.fingerprint = fresh.Plan.Fingerprint()
	if !in.Created && !p.s.observer() {
		p.s.d.noteMapping(name, fresh.Plan)
	}
	return fresh, nil
}

func sameInput(a, b *transform.Input) bool {
	return a.Source == b.Source && a.SourceLayout == b.SourceLayout && a.ReplicaLayout == b.ReplicaLayout &&
		a.Created == b.Created && a.Zone == b.Zone && maps.Equal(a.Rules.Rename, b.Rules.Rename)
}

// gather completes in, whose Map may be nil. unknown says why it has no source layout.
func (p *planner) gather(in *transform.Input, at binlog.Place, name table.Name) (unknown, err error) {
	in.Source, in.Target = p.s.shaper.Format.Version, p.target
	in.Rules, in.Created = p.rules.Policy.For(name), name == p.created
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
