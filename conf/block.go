package conf

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// A block is one pair of braces, or the whole file. Its getters report mistakes
// to the decoder and return zero values, so that one pass finds every mistake.
type block struct {
	*decoder
	body   *hclsyntax.Body
	header hcl.Range
	label  string
}

func (d *decoder) root() *block {
	return &block{decoder: d, body: d.file, header: d.file.MissingItemRange()}
}

func (b *block) has(name string) bool { return b.body.Attributes[name] != nil }

// fail reports a mistake at a setting, or at the block if the setting is absent.
func (b *block) fail(name, summary, detail string) {
	at := b.header
	if b.has(name) {
		at = b.body.Attributes[name].Expr.Range()
	}
	b.report(at, summary, detail)
}

// expect reports what the block should not hold, and what it lacks.
func (b *block) expect(s *schema) {
	given := map[string]bool{}
	unknown := func(kind, name string, at hcl.Range) {
		advice, meant := s.advise(name)
		given[meant] = true
		b.report(at, "Unknown "+kind, fmt.Sprintf("There is no %q %s. %s", name, s.place, advice))
	}
	for _, name := range slices.Sorted(maps.Keys(b.body.Attributes)) {
		given[name] = true
		switch at := b.body.Attributes[name].NameRange; {
		case slices.Contains(s.blocks, name):
			b.report(at, "A block, not a setting", fmt.Sprintf("Write %s { … }, with no equals sign.", name))
		case !slices.Contains(s.settings, name):
			unknown("setting", name, at)
		}
	}
	for _, inner := range b.body.Blocks {
		given[inner.Type] = true
		switch {
		case slices.Contains(s.settings, inner.Type):
			b.report(inner.TypeRange, "A setting, not a block", fmt.Sprintf("Write %s = …, with an equals sign.", inner.Type))
		case !slices.Contains(s.blocks, inner.Type):
			unknown("block", inner.Type, inner.TypeRange)
		}
	}
	for _, name := range s.required {
		if !given[name] {
			b.report(b.header, "Missing "+name, fmt.Sprintf("%q is required %s.", name, s.place))
		}
	}
}

// block returns the inner block of a kind that has no label and appears at most
// once, or nil.
func (b *block) block(kind string, s *schema) *block {
	var first *block
	for _, inner := range b.body.Blocks {
		switch {
		case inner.Type != kind:
		case first != nil:
			b.report(inner.TypeRange, "Duplicate "+kind+" block",
				fmt.Sprintf("There can be only one, and line %d has it.", first.header.Start.Line))
		default:
			if len(inner.Labels) > 0 {
				b.report(inner.LabelRanges[0], "Unexpected label", fmt.Sprintf("Write %s { … }, with no name.", kind))
			}
			first = b.enter(inner, s)
		}
	}
	return first
}

// labelled returns the inner blocks of a kind that has one label, which must differ among them.
func (b *block) labelled(kind string, s *schema) []*block {
	var blocks []*block
	lines := map[string]int{}
	for _, inner := range b.body.Blocks {
		if inner.Type != kind {
			continue
		}
		if len(inner.Labels) != 1 {
			b.report(inner.TypeRange, "One label is needed", fmt.Sprintf(`Write %s "name" { … }.`, kind))
			continue
		}
		next := b.enter(inner, s)
		next.label = unshield(inner.Labels[0])
		if line, seen := lines[next.label]; seen {
			b.report(next.header, "Duplicate "+kind+" block",
				fmt.Sprintf("Line %d has %q already. Merge the two, or rename one.", line, next.label))
		}
		lines[next.label] = next.header.Start.Line
		blocks = append(blocks, next)
	}
	return blocks
}

func (b *block) enter(inner *hclsyntax.Block, s *schema) *block {
	next := &block{decoder: b.decoder, body: inner.Body, header: inner.DefRange()}
	next.expect(s)
	return next
}
