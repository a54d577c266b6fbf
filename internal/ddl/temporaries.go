package ddl

import "binlog-relay/internal/table"

// Temporaries follows the temporary tables of a source's sessions, whose DDL is
// logged when a session uses statement format. The zero value is ready for use.
//
// An ALTER or RENAME does not say whether its table is temporary. Without
// Temporaries, or for a table made before it started, Apply makes the table of
// that name unknown.
type Temporaries struct {
	tables map[sessionTable]bool
}

type sessionTable struct {
	server, thread uint32
	name           table.Name
}

// Resolve takes every statement in log order. If s concerns only temporary
// tables, it makes s Harmless and Temporary.
func (t *Temporaries) Resolve(s *Statement) {
	key := func(name table.Name) sessionTable {
		return sessionTable{server: s.context.ServerID, thread: s.context.ThreadID, name: name}
	}
	if t.tables == nil {
		t.tables = map[sessionTable]bool{}
	}
	for _, name := range s.temporaries {
		if s.temporaryKind == CreateTable {
			t.tables[key(name)] = true
		} else {
			delete(t.tables, key(name))
		}
	}
	shadowable := s.Kind == AlterTable || s.Kind == RenameTable || s.Kind == Truncate
	if !shadowable || !s.context.UsedTemporary || s.Problem != "" || !t.tables[key(s.Tables[0])] {
		return
	}
	onlyTemporary := true
	for _, rename := range s.TableRenames {
		if !t.tables[key(rename.From)] {
			onlyTemporary = false
			continue
		}
		delete(t.tables, key(rename.From))
		t.tables[key(rename.To)] = true
	}
	if onlyTemporary {
		s.makeTemporary()
	}
}

// Clear forgets every table, as a restart of the source does.
func (t *Temporaries) Clear() { t.tables = nil }
