package rewrite

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"binlog-relay/internal/binlog"
)

var le = binary.LittleEndian

// row is the row image being rewritten: a NULL bitmap, and then the other values.
type row struct {
	// bytes starts with the image, and runs to the end of the event.
	bytes []byte
	// at[i] is where the value at place i starts, and where the one before it ends.
	at []int
	// diffs is a partial update's bitmap of JSON columns, or nil.
	diffs binlog.Bitmap
}

// read finds the values of the image that b starts with. It returns the image's
// length, or -1 if b is too short.
func (r *row) read(b []byte, sizes []binlog.ValueSize) int {
	end := binlog.BitmapSize(len(sizes))
	if end > len(b) {
		return -1
	}
	at := r.at[:len(sizes)]
	var nulls byte
	for i, size := range sizes {
		if nulls >>= 1; i&7 == 0 {
			nulls = b[i>>3]
		}
		at[i] = end
		if size.Prefix == 0 {
			end += int(size.Fixed & (nulls&1 - 1)) // no branch: NULLs are hard to predict
			continue
		}
		if nulls&1 != 0 {
			continue
		}
		width := int(size.Prefix)
		var length uint32
		switch {
		case end+4 <= len(b):
			length = le.Uint32(b[end:]) & uint32(uint64(1)<<(8*width&63)-1)
		case end+width <= len(b):
			length = uint32(shortWord(b[end : end+width]))
		default:
			return -1
		}
		if uint64(length) > uint64(len(b)) {
			return -1
		}
		end += width + int(length)
	}
	if end > len(b) {
		return -1
	}
	r.bytes, r.at[len(sizes)] = b, end
	return end
}

// shortWord reads an integer of fewer than eight bytes.
func shortWord(b []byte) (word uint64) {
	for i, part := range b {
		word |= uint64(part) << (8 * i)
	}
	return word
}

// nulls returns the NULL bits of count columns, at most maxRun, from a place.
func (r *row) nulls(from, count int) uint64 {
	var word uint64
	if b := r.bytes[from>>3:]; len(b) >= 8 {
		word = le.Uint64(b)
	} else {
		word = shortWord(b)
	}
	return word >> (from & 7) & (1<<(count&63) - 1)
}

// values returns the bytes of count columns from a place.
func (r *row) values(from, count int) []byte { return r.bytes[r.at[from]:r.at[from+count]] }

// appendImage appends what im makes of the row that in has read.
func (r *Rewriter) appendImage(dst []byte, im *image, in *row, unix int64) (_ []byte, err error) {
	start := len(dst)
	dst = append(dst, im.nulls...)
	for i := range im.steps {
		s := &im.steps[i]
		if s.action > expandOne {
			if dst, err = appendMade(dst, s, unix); err != nil {
				return dst, err
			}
			continue
		}
		nulls := in.nulls(s.from, s.count)
		if nulls&s.refused != 0 {
			return dst, nullError(im.targets[s.to+bits.TrailingZeros64(nulls&s.refused)])
		}
		for at, word := start+s.to>>3, nulls<<(s.to&7); word != 0; at, word = at+1, word>>8 {
			dst[at] |= byte(word)
		}
		switch value := in.values(s.from, s.count); {
		case s.action == copyRun:
			dst = append(dst, value...)
		case nulls != 0:
		case s.action == expandOne && in.isDiff(s.jsonBit):
			dst, err = r.appendExpanded(dst, s, value)
		default:
			dst, err = appendConverted(dst, s.target, value)
		}
		if err != nil {
			return dst, err
		}
	}
	return dst, nil
}

// appendMade appends a value that does not come from the row.
func appendMade(dst []byte, s *step, unix int64) ([]byte, error) {
	if s.action == putConstant {
		return append(dst, s.target.Constant...), nil
	}
	out, err := s.target.Stamp(dst, unix)
	if err != nil {
		return dst, fmt.Errorf("the event's time cannot be stored in %q: %w. Give it a value with set", s.target.Name, err)
	}
	return out, nil
}

func appendConverted(dst []byte, t *Target, value []byte) ([]byte, error) {
	if t.Convert == nil {
		return append(dst, value...), nil
	}
	out, err := t.Convert(dst, value)
	if err != nil {
		return dst, fmt.Errorf("column %q: %w. Change the replica's column so that it can hold the value", t.Name, err)
	}
	return out, nil
}

func nullError(t *Target) error {
	return fmt.Errorf("a row has NULL in %q, which is NOT NULL on the replica. Allow NULL there, or give it a value with set", t.Name)
}
