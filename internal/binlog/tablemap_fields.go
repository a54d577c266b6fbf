package binlog

import (
	"math"
	"slices"
)

// mapField is the type code of a field of a Table_map's optional metadata.
type mapField byte

const (
	fieldSignedness mapField = iota + 1
	fieldDefaultCharset
	fieldColumnCharset
	fieldNames
	fieldSetMembers
	fieldEnumMembers
	fieldGeometry
	fieldKey
	fieldKeyWithPrefix
	fieldMemberDefaultCharset
	fieldMemberColumnCharset
	fieldVisibility
	fieldDimensions
)

// IsEnum reports whether the column is an ENUM.
func (c Column) IsEnum() bool { return c.Type == ColumnString && c.Meta[0] == byte(ColumnEnum) }

// IsSet reports whether the column is a SET.
func (c Column) IsSet() bool { return c.Type == ColumnString && c.Meta[0] == byte(ColumnSet) }

// HasMembers reports whether the column is an ENUM or a SET.
func (c Column) HasMembers() bool { return c.IsEnum() || c.IsSet() }

// IsNumber reports whether the column is of a type that can be UNSIGNED.
func (c Column) IsNumber() bool {
	switch c.Type {
	case ColumnTiny, ColumnShort, ColumnInt24, ColumnLong, ColumnLongLong, ColumnFloat, ColumnDouble, ColumnNewDecimal:
		return true
	default:
		return false
	}
}

// IsString reports whether MinimalMetadata gives the column a collation, which may be "binary".
func (c Column) IsString(f Flavor) bool {
	switch c.Type {
	case ColumnVarChar, ColumnVarCharCompressed, ColumnBlob, ColumnBlobCompressed, ColumnVector:
		return true
	case ColumnString:
		return !c.HasMembers()
	case ColumnGeometry:
		return f == MariaDB
	default:
		return false
	}
}

// covered returns the columns that a field has an entry for, in order.
func (m *TableMap) covered(field mapField) []*MapColumn {
	var columns []*MapColumn
	for i := range m.Columns {
		if field.covers(m.Columns[i].Column, m.Flavor) {
			columns = append(columns, &m.Columns[i])
		}
	}
	return columns
}

func (field mapField) covers(c Column, f Flavor) bool {
	switch field {
	case fieldSignedness:
		return c.IsNumber() || c.Type == ColumnYear
	case fieldDefaultCharset, fieldColumnCharset:
		return c.IsString(f)
	case fieldMemberDefaultCharset, fieldMemberColumnCharset:
		return c.HasMembers()
	case fieldSetMembers:
		return c.IsSet()
	case fieldEnumMembers:
		return c.IsEnum()
	case fieldGeometry:
		return c.Type == ColumnGeometry
	case fieldDimensions:
		return c.Type == ColumnVector
	default:
		return true
	}
}

// decodeField reads one field, and skips one that it does not know.
func (m *TableMap) decodeField(field mapField, c *Cursor) {
	m.Metadata = max(m.Metadata, MinimalMetadata)
	switch field {
	case fieldNames:
		m.Metadata = FullMetadata
		for i := range m.Columns {
			m.Columns[i].Name = string(c.PackedBytes())
		}
	case fieldKey, fieldKeyWithPrefix:
		m.decodeKey(c, field == fieldKeyWithPrefix)
	case fieldVisibility:
		m.HasVisibility = true
		bits := c.Bytes(BitmapSize(len(m.Columns)))
		for i := range m.Columns {
			m.Columns[i].Invisible = !highBit(bits, i)
		}
	default:
		if m.Opaque() {
			c.Rest() // there is no telling which columns the field counts
			return
		}
		m.decodeTypedField(field, c)
	}
}

// decodeTypedField reads a field that covers only the columns of some types.
func (m *TableMap) decodeTypedField(field mapField, c *Cursor) {
	columns := m.covered(field)
	switch field {
	case fieldSignedness:
		m.decodeSignedness(c, columns)
	case fieldDefaultCharset, fieldMemberDefaultCharset:
		decodeUsualCollation(c, columns)
	case fieldColumnCharset, fieldMemberColumnCharset:
		for _, column := range columns {
			column.Collation = uint16(packedUpTo(c, math.MaxUint16))
		}
	case fieldSetMembers, fieldEnumMembers:
		for _, column := range columns {
			column.Members = make([]string, packedUpTo(c, c.Len()))
			for i := range column.Members {
				column.Members[i] = string(c.PackedBytes())
			}
		}
	case fieldGeometry:
		for _, column := range columns {
			column.Geometry = uint8(packedUpTo(c, math.MaxUint8))
		}
	case fieldDimensions:
		for _, column := range columns {
			column.Dimensions = uint32(packedUpTo(c, math.MaxInt32))
		}
	default:
		c.Rest()
	}
}

// decodeSignedness reads the bits both with and without one for each YEAR. A
// server that counts YEAR calls it unsigned, so a 0 there rules that reading out.
func (m *TableMap) decodeSignedness(c *Cursor, columns []*MapColumn) {
	bits := c.Rest()
	numbers, countsYear := 0, len(bits) == BitmapSize(len(columns))
	for i, column := range columns {
		column.Unsigned = highBit(bits, i)
		if column.Type == ColumnYear {
			countsYear = countsYear && column.Unsigned
			continue
		}
		column.MaybeUnsigned = highBit(bits, numbers)
		numbers++
	}
	omitsYear := len(bits) == BitmapSize(numbers) && (m.Flavor == MySQL || !countsYear)
	if !countsYear && !omitsYear {
		c.Fail()
	}
	for _, column := range columns {
		switch {
		case column.Type == ColumnYear:
			column.Unsigned, column.MaybeUnsigned = true, true
		case !countsYear:
			column.Unsigned = column.MaybeUnsigned
		case !omitsYear:
			column.MaybeUnsigned = column.Unsigned
		}
	}
}

// decodeUsualCollation reads one collation for all columns, and then the exceptions.
func decodeUsualCollation(c *Cursor, columns []*MapColumn) {
	usual := uint16(packedUpTo(c, math.MaxUint16))
	for _, column := range columns {
		column.Collation = usual
	}
	for c.Len() > 0 {
		i, collation := packedUpTo(c, len(columns)-1), packedUpTo(c, math.MaxUint16)
		if c.Err() == nil {
			columns[i].Collation = uint16(collation)
		}
	}
}

func (m *TableMap) decodeKey(c *Cursor, prefixes bool) {
	m.Key = nil
	for c.Len() > 0 && len(m.Key) < maxColumns {
		part := MapKeyPart{Column: packedUpTo(c, len(m.Columns)-1)}
		if prefixes {
			part.Prefix = packedUpTo(c, math.MaxUint16)
		}
		m.Key = append(m.Key, part)
	}
}

// packedUpTo reads a packed integer, and fails if it is greater than most.
func packedUpTo(c *Cursor, most int) int {
	v := c.Packed()
	if most < 0 || v > uint64(most) {
		c.Fail()
		return 0
	}
	return int(v)
}

// highBit reads a bitmap that runs from each byte's high bit. Past its end all are clear.
func highBit(bits []byte, i int) bool { return i/8 < len(bits) && bits[i/8]&(0x80>>(i%8)) != 0 }

// appendFields appends the optional metadata, in the servers' order and with their choice of encodings.
func (m *TableMap) appendFields(dst []byte) []byte {
	if m.Metadata == NoMetadata {
		return dst
	}
	dst = m.appendBits(dst, fieldSignedness, func(c *MapColumn) bool { return c.Unsigned })
	dst = m.appendCollations(dst, fieldDefaultCharset, fieldColumnCharset)
	dst = m.appendEach(dst, fieldGeometry, func(b []byte, c *MapColumn) []byte { return AppendPacked(b, uint64(c.Geometry)) })
	dst = m.appendEach(dst, fieldDimensions, func(b []byte, c *MapColumn) []byte { return AppendPacked(b, uint64(c.Dimensions)) })
	if m.Metadata == MinimalMetadata {
		return dst
	}
	dst = m.appendEach(dst, fieldNames, func(b []byte, c *MapColumn) []byte { return appendPackedBytes(b, c.Name) })
	dst = m.appendCollations(dst, fieldMemberDefaultCharset, fieldMemberColumnCharset)
	dst = m.appendEach(dst, fieldSetMembers, appendMembers)
	dst = m.appendEach(dst, fieldEnumMembers, appendMembers)
	dst = m.appendKey(dst)
	if m.HasVisibility {
		dst = m.appendBits(dst, fieldVisibility, func(c *MapColumn) bool { return !c.Invisible })
	}
	return dst
}

// appendField leaves out a field that has nothing to say.
func appendField(dst []byte, field mapField, value []byte) []byte {
	if len(value) == 0 {
		return dst
	}
	return appendPackedBytes(append(dst, byte(field)), value)
}

func (m *TableMap) appendEach(dst []byte, field mapField, entry func([]byte, *MapColumn) []byte) []byte {
	var value []byte
	for _, column := range m.covered(field) {
		value = entry(value, column)
	}
	return appendField(dst, field, value)
}

func (m *TableMap) appendBits(dst []byte, field mapField, bit func(*MapColumn) bool) []byte {
	columns := m.covered(field)
	bits := make([]byte, BitmapSize(len(columns)))
	for i, column := range columns {
		if bit(column) {
			bits[i/8] |= 0x80 >> (i % 8)
		}
	}
	return appendField(dst, field, bits)
}

// appendCollations writes a list, or the most used collation and the exceptions if those are no more numbers.
func (m *TableMap) appendCollations(dst []byte, usualField, listField mapField) []byte {
	columns := m.covered(listField)
	uses := map[uint16]int{}
	var usual uint16
	for _, column := range columns {
		id := column.Collation
		if uses[id]++; uses[id] > uses[usual] || uses[id] == uses[usual] && id < usual {
			usual = id
		}
	}
	if len(columns) < 1+2*(len(columns)-uses[usual]) {
		return m.appendEach(dst, listField, func(b []byte, c *MapColumn) []byte { return AppendPacked(b, uint64(c.Collation)) })
	}
	value := AppendPacked(nil, uint64(usual))
	for i, column := range columns {
		if column.Collation != usual {
			value = AppendPacked(AppendPacked(value, uint64(i)), uint64(column.Collation))
		}
	}
	return appendField(dst, usualField, value)
}

func appendMembers(dst []byte, c *MapColumn) []byte {
	dst = AppendPacked(dst, uint64(len(c.Members)))
	for _, label := range c.Members {
		dst = appendPackedBytes(dst, label)
	}
	return dst
}

func (m *TableMap) appendKey(dst []byte) []byte {
	field := fieldKey
	if slices.ContainsFunc(m.Key, func(p MapKeyPart) bool { return p.Prefix != 0 }) {
		field = fieldKeyWithPrefix
	}
	var value []byte
	for _, part := range m.Key {
		value = AppendPacked(value, uint64(part.Column))
		if field == fieldKeyWithPrefix {
			value = AppendPacked(value, uint64(part.Prefix))
		}
	}
	return appendField(dst, field, value)
}
