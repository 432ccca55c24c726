package table

import (
	"maps"
	"slices"

	"golang.org/x/text/unicode/norm"
)

// designVersion is that of a new design. In version 0, text is compared byte for byte,
// NA is missing even if it is quoted or declared, and no word is ambiguous. Such a stream
// cannot change its rules, since it knows its clusters only by hashes of their bytes.
const designVersion = 1

// adoptRules settles how text is compared, and which words are real values, by the spec and any stream that it resumes.
func (r *reader) adoptRules() error {
	s := &r.spec
	r.literals = map[string][]string{}
	if s.resumed != nil {
		d := s.resumed[0] // The outcomes of a stream share their rules.
		maps.Copy(r.literals, d.Literals)
		r.verbatim = d.Version == 0
		if r.verbatim && d.hasText() {
			s.Notef("the checkpoint is from an earlier release, whose rules for text still hold: NA is always missing, " +
				"words such as NULL are real values, and Unicode forms are not merged")
		}
	}
	if err := s.canonicalize(&r.dialect); err != nil {
		return err
	}
	r.missing = s.Missing
	for name, levels := range s.Levels {
		for _, level := range levels {
			if word := []byte(level); (isNA(word) || isAmbiguous(word)) && !slices.Contains(r.literals[name], level) {
				r.literals[name] = append(slices.Clip(r.literals[name]), level)
			}
		}
	}
	return nil
}

// version returns that of the design which the reader makes.
func (r *reader) version() int {
	if r.verbatim {
		return 0
	}
	return designVersion
}

// dependsOnRules reports whether another version could have read the design's text otherwise. Its clusters are not known, so they always may.
func (d *Design) dependsOnRules() bool {
	differs := func(level string) bool { return isNA([]byte(level)) || !norm.NFC.IsNormalString(level) }
	return d.Cluster != "" || slices.ContainsFunc(append([]Column{d.Y}, d.X...), func(c Column) bool { return slices.ContainsFunc(c.Levels, differs) })
}

func (d *Design) hasText() bool {
	return d.Cluster != "" || d.Y.Levels != nil || slices.ContainsFunc(d.X, func(c Column) bool { return c.Levels != nil })
}
