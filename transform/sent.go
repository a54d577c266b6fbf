package transform

import (
	"errors"
	"fmt"
	"slices"

	"binlog-relay/internal/rewrite"
	"binlog-relay/internal/table"
)

// chooseSent picks the columns of the replica's Table_map. Those at the end that
// get nothing are left out; those in the middle stay, as placeholders.
func (d *draft) chooseSent() error {
	d.matchHashes()
	columns := d.columns
	end := len(columns)
	for end > 0 && columns[end-1].fate == rewrite.Absent {
		end--
	}
	if !slices.ContainsFunc(columns, func(c *column) bool { return c.from >= 0 }) {
		return errors.New("no column of the source's table would reach the replica. Correct its rules, or skip the table, then reload")
	}
	if d.seen && columns[0].Role == table.GeneratedKey {
		if !d.flagsGeneratedKey() {
			end = len(columns) // the replica tells from the count alone whether its first column is sent
		}
		if columns[0].fate == rewrite.Absent {
			columns, end = columns[1:], end-1 // the replica skips it by itself
		}
	}
	if end <= 0 {
		return errors.New("the replica computes every column that the source has, so no row can be sent. Skip the table, then reload")
	}
	d.sent = columns[:end]
	for _, c := range d.sent {
		if err := d.checkPlaceholder(c); err != nil {
			return err
		}
	}
	return nil
}

// flagsGeneratedKey reports whether replicas trust the source's Table_maps to flag a generated key.
func (d *draft) flagsGeneratedKey() bool { return d.Source.AtLeast(8, 0, 30) }

func (d *draft) checkPlaceholder(c *column) error {
	var what string
	switch {
	case c.fate != rewrite.Absent || c.from >= 0:
		return nil
	case c.AutoIncrement:
		what = "numbers an AUTO_INCREMENT"
	case c.Generated != table.NotGenerated && d.mariaDB():
		what = "computes a generated"
	default:
		return nil
	}
	return fmt.Errorf("only the replica has %q, and a replica %s column only after all those that the relay sends. "+
		"Make it the last column, or give it a value with set and reload", c.Name, what)
}

// matchHashes sends MariaDB's hashes of long unique keys if nothing else changes
// and the keys are the same. Otherwise the replica computes its own.
func (d *draft) matchHashes() {
	isHash := func(c table.Column) bool { return c.Role == table.UniqueHash }
	first := slices.IndexFunc(d.source.Columns, isHash)
	if first < 0 || len(d.columns) != len(d.source.Columns) || !copiesInOrder(d.columns[:first], first) || !d.sameHashKeys() {
		return
	}
	for i := first; i < len(d.columns); i++ {
		if !isHash(d.source.Columns[i]) || !isHash(d.columns[i].Column) {
			return
		}
	}
	for i := first; i < len(d.columns); i++ {
		d.columns[i].from, d.columns[i].fate = i, rewrite.Copied
	}
}

func (d *draft) sameHashKeys() bool {
	if !d.seen {
		return true
	}
	parts := func(l *table.Layout) (all []int) {
		for _, key := range l.Keys {
			for _, part := range key.Parts {
				if key.Hash {
					all = append(all, l.Index(part.Column), part.Prefix)
				}
			}
			if key.Hash {
				all = append(all, -1)
			}
		}
		return all
	}
	return slices.Equal(parts(d.source.Layout), parts(d.replica))
}
