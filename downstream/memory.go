package downstream

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"

	"binlog-relay/internal/binlog"
	"binlog-relay/internal/durable"
	"binlog-relay/internal/report"
	"binlog-relay/internal/table"
)

// record is what a downstream remembers across restarts. Its JSON form is part of the data_dir format.
type record struct {
	Paused bool `json:"paused,omitempty"`
	// Altering is set from just before an alter's DDL until its outcome is known.
	Altering *alteration `json:"altering,omitempty"`

	// Generation grows whenever the replica's layouts may have changed other than by forwarded DDL.
	Generation uint32 `json:"generation,omitempty"`
	// Settled translates the window position of a replica that had applied all it held.
	Settled *settledWindow `json:"settled,omitempty"`
	// Checked is a place that the replica had applied while its layouts were as the watch has them.
	Checked binlog.Place `json:"checked,omitzero"`
	// AtRisk describes an ALTER made without a pause, until the replica has been told.
	AtRisk string `json:"at_risk,omitempty"`

	// Clients is keyed by server id. Clients other than stock replicas share the key 0.
	Clients map[uint32]clientRecord `json:"clients,omitempty"`
	// Rules has the latest rule sets, oldest first, for replaying what was sent under them.
	Rules []*rules `json:"rules,omitempty"`

	// Decisions are the operator's, and those that a later group depends on, by groupID or alterID.
	Decisions map[string]decision `json:"decisions,omitempty"`
	Withheld  []withheld          `json:"withheld,omitempty"`
	// Triggers were created on the source and withheld.
	Triggers []table.Name `json:"triggers,omitempty"`
	// Renames, Pins and Shortened are keyed by the table's quoted name.
	Renames map[string]renameLog `json:"renames,omitempty"`
	Pins    map[string]pinLog    `json:"pins,omitempty"`
	// Shortened has where a drop of a table's last columns was first withheld from replicas of unknown layout.
	Shortened map[string]binlog.Place `json:"shortened,omitempty"`
}

type clientRecord struct {
	Sent binlog.Place `json:"sent"`
	// Epoch is the source whose coordinates the client last got.
	Epoch uint32 `json:"epoch"`
	// Eras says which rules its last connection sent each stretch under. It is
	// kept for MariaDB replicas that use GTIDs.
	Eras []era `json:"eras,omitempty"`
}

type era struct {
	From  binlog.Place `json:"from"`
	Rules string       `json:"rules"`
}

type decision struct {
	Forward bool         `json:"forward"`
	At      binlog.Place `json:"at"`
}

type withheld struct {
	ID string `json:"id"`
	report.Withheld
}

const (
	maxRuleSets = 16
	maxWithheld = 1000
)

func (r *record) keepRules(current *rules) {
	r.Rules = append(slices.DeleteFunc(r.Rules, func(old *rules) bool { return old.Hash == current.Hash }), current)
	r.Rules = r.Rules[max(0, len(r.Rules)-maxRuleSets):]
}

func (r *record) findRules(hash string) *rules {
	if i := slices.IndexFunc(r.Rules, func(old *rules) bool { return old.Hash == hash }); i >= 0 {
		return r.Rules[i]
	}
	return nil
}

func (r *record) wasWithheld(id string) bool {
	return slices.ContainsFunc(r.Withheld, func(w withheld) bool { return w.ID == id })
}

// memory guards a record and its file.
type memory struct {
	path string
	// writing is held through flush, so that readers never wait for the disk.
	writing sync.Mutex

	mu     sync.Mutex
	record record
	dirty  bool
}

func openMemory(path string) (*memory, error) {
	var r record
	if text, err := os.ReadFile(path); err == nil {
		records, _, err := durable.Decode[record](path, text)
		if err != nil || len(records) != 1 {
			return nil, fmt.Errorf("%s is damaged. Restore it, or remove it to forget this downstream's pause, renames and positions", path)
		}
		r = records[0]
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	r.Clients, r.Decisions = orEmpty(r.Clients), orEmpty(r.Decisions)
	r.Renames, r.Pins, r.Shortened = orEmpty(r.Renames), orEmpty(r.Pins), orEmpty(r.Shortened)
	return &memory{path: path, record: r}, nil
}

func orEmpty[K comparable, V any](m map[K]V) map[K]V {
	if m == nil {
		return map[K]V{}
	}
	return m
}

// read calls look, which must keep no map or slice of the record that anyone changes in place.
func (m *memory) read(look func(*record)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	look(&m.record)
}

// change edits the record. The edit is durable after the next flush that succeeds.
func (m *memory) change(edit func(*record)) {
	m.changeIf(func(r *record) bool { edit(r); return true })
}

// changeIf is change for an edit that reports whether it did anything.
func (m *memory) changeIf(edit func(*record) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.dirty = edit(&m.record) || m.dirty
}

func (m *memory) flush() error {
	m.writing.Lock()
	defer m.writing.Unlock()
	m.mu.Lock()
	if !m.dirty {
		m.mu.Unlock()
		return nil
	}
	text, err := durable.Encode(m.record)
	m.dirty = false
	m.mu.Unlock()
	if err == nil {
		err = durable.WriteFile(m.path, text)
	}
	if err != nil {
		m.change(func(*record) {})
	}
	return err
}

// trim drops the decisions about groups that the store no longer has.
func (m *memory) trim(oldest binlog.Place) {
	m.changeIf(func(r *record) bool {
		before := len(r.Decisions)
		maps.DeleteFunc(r.Decisions, func(_ string, d decision) bool { return d.At.Before(oldest) })
		return len(r.Decisions) != before
	})
}
