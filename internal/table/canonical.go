package table

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// notUTF8 continues a sentence about text that a checkpoint or a JSON result could not hold.
const notUTF8 = "is not UTF-8; save the file in that encoding"

// canonical returns text in Unicode's form NFC, in which canonically equal texts have equal bytes.
func (d *dialect) canonical(text []byte) []byte {
	for _, b := range text {
		if b >= utf8.RuneSelf && !d.verbatim {
			return norm.NFC.Bytes(text)
		}
	}
	return text
}

// canonicalize puts the spec's texts in the form that the file's will have. It leaves the caller's slices alone.
func (s *Spec) canonicalize(d *dialect) error {
	one := func(text string) string { return string(d.canonical([]byte(text))) }
	each := func(texts []string) []string {
		texts = slices.Clone(texts)
		for i, text := range texts {
			texts[i] = one(text)
		}
		return texts
	}
	s.Y, s.Cluster, s.Weights, s.Offset = one(s.Y), one(s.Cluster), one(s.Weights), one(s.Offset)
	s.X, s.Absorb, s.Factors, s.Missing = each(s.X), each(s.Absorb), each(s.Factors), each(s.Missing)
	declared := make(map[string][]string, len(s.Levels))
	for name, levels := range s.Levels {
		name, levels = one(name), each(levels)
		if declared[name] != nil || len(slices.Compact(slices.Sorted(slices.Values(levels)))) < len(levels) {
			return fmt.Errorf("--levels gives column %s, or one of its levels, twice in different Unicode forms", quote(name))
		}
		if i := slices.IndexFunc(levels, isNotUTF8); i >= 0 {
			return fmt.Errorf("--levels gives column %s the level %s, which is not UTF-8", quote(name), quote(levels[i]))
		}
		declared[name] = levels
	}
	s.Levels = declared
	return nil
}

func isNotUTF8(text string) bool { return !utf8.ValidString(text) }

// knownSpelling returns the declared or stored level that is canonically equal to name, or else name.
// It matters only to a design of version 0, whose levels may be in any form.
func (c *column) knownSpelling(name string) string {
	if _, known := c.codes[name]; !known {
		for _, l := range c.levels[:c.given] {
			if norm.NFC.String(l.name) == norm.NFC.String(name) {
				return l.name
			}
		}
	}
	return name
}
