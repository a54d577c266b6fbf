package ddl

import (
	"fmt"
	"strings"

	"binlog-relay/internal/charset"
	"binlog-relay/internal/table"
)

// column completes a column's definition from the table's defaults and the session.
func (b *builder) column(spec columnSpec) (table.Column, error) {
	c := spec.Column
	if hasCharset(c.Type) {
		collation, err := spec.charset.resolve(b.context, b.layout.Collation, b.layout.Collation)
		if err != nil {
			return c, err
		}
		if b.forced != "" && collation != charset.Binary {
			collation = b.forced
		}
		setCollation(&c, collation)
	}
	if spec.capacity > 0 {
		c.Type = blobHolding(int64(spec.capacity)*int64(charWidth(c)), c.Charset != "")
	}
	b.widenVarChar(&c)
	for _, member := range spec.members {
		label, ok := textIn(c.Charset, member)
		if !ok {
			return c, fmt.Errorf("a member of column %s has no certain UTF-8 spelling", table.Quote(c.Name))
		}
		if c.Charset != charset.Binary {
			label = strings.TrimRight(label, " ")
		}
		c.Members = append(c.Members, label)
	}
	c.Nullable = b.nullable(spec)
	if c.Generated == table.NotGenerated {
		c.Default = b.defaultOf(c, spec)
	}
	return c, nil
}

func (b *builder) nullable(spec columnSpec) bool {
	mariaDB := b.context.mariaDB()
	switch {
	case spec.rowTime, mariaDB && spec.AutoIncrement:
		return false
	case mariaDB && spec.Generated != table.NotGenerated:
		return true
	case spec.null != ServerDefault:
		return spec.null == On
	}
	return spec.Type != table.Timestamp || !b.context.legacyTimestamps()
}

// widenVarChar turns a VARCHAR that is too long into TEXT, as servers do outside strict mode.
func (b *builder) widenVarChar(c *table.Column) {
	longest := int64(65535)
	if b.context.mariaDB() {
		longest = 65532
	}
	size := int64(c.Length) * int64(charWidth(*c))
	if (c.Type == table.VarChar || c.Type == table.VarBinary) && size > longest {
		c.Type, c.Length = blobHolding(size, c.Type == table.VarChar), 0
	}
}

// convertColumn applies CONVERT TO to a column that the statement does not redefine.
// A TEXT type grows so as to hold as many characters as before.
func (b *builder) convertColumn(c *table.Column) {
	if b.forced == "" || c.Charset == "" || c.Charset == charset.Binary {
		return
	}
	characters := blobSize(c.Type) / int64(charWidth(*c))
	setCollation(c, b.forced)
	if characters > 0 {
		c.Type = blobHolding(characters*int64(charWidth(*c)), c.Charset != "")
	}
	b.widenVarChar(c)
	if c.Type == table.Binary && c.Default.Kind == table.LiteralDefault {
		c.Default.Text = padBinary(c.Default.Text, c.Length)
	}
}

// promoteFirstTimestamp applies explicit_defaults_for_timestamp=OFF: a table's
// first TIMESTAMP follows the clock unless told otherwise, and the others default to zero.
func (b *builder) promoteFirstTimestamp() {
	if !b.context.legacyTimestamps() {
		return
	}
	first := true
	for i := range b.columns {
		c := &b.columns[i].Column
		if c.Type != table.Timestamp {
			continue
		}
		switch {
		case c.Nullable, c.Default.Kind != table.NoDefault, c.Generated != table.NotGenerated:
		case first && !c.OnUpdateNow:
			c.Default, c.OnUpdateNow = table.Default{Kind: table.NowDefault}, true
		case b.columns[i].defined:
			c.Default = zeroTimestamp(c.Scale)
		}
		first = false
	}
}

// textIn returns a string value as a column of this charset holds it, in UTF-8.
func textIn(name string, v value) (string, bool) {
	switch {
	case name == "" || name == charset.Binary:
		return v.raw, true
	case v.undecoded:
		return "", false
	case v.kind == bytesValue:
		return decode(name, []byte(v.raw))
	}
	// These are the charsets whose every character is known, so that a missing one is certain to become '?'.
	if name != "latin1" && name != "ascii" && name != "utf8mb3" && name != "ucs2" {
		return v.text, true
	}
	return strings.Map(func(r rune) rune {
		if _, err := charset.FromUTF8(name, string(r)); err != nil {
			return '?'
		}
		return r
	}, v.text), true
}
