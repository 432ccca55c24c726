package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	usualDelimiters = ",;\t|"
	// headerRows is how far down the header may be, below titles and comments.
	headerRows = 100
	// headerBytes ends the search early among very long rows.
	headerBytes = 1 << 20
)

// A header is a row that may name the columns.
type header struct {
	delimiter       byte
	start, end      int
	matches, filled int
	// lacks is how many of the wanted names it does not have.
	lacks int
}

// bestHeader returns the row that has most of the names, in any letter case; among those, the widest and then the first.
// Without names to tell a title from a header, it is the first row that is not blank.
func (r *reader) bestHeader(text []byte, delimiters string, names []string) (best header) {
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[strings.ToLower(name)] = true
	}
	var cells [][]byte
	for _, delimiter := range []byte(delimiters) {
		d := dialect{delimiter: delimiter}
		for row, at := 0, 0; row < headerRows && at < min(len(text), headerBytes); row++ {
			h, found := header{delimiter: delimiter, start: at}, map[string]bool{}
			cells, at = d.split(cells[:0], text, at)
			for _, cell := range cells {
				if name := strings.ToLower(string(r.canonical(cell))); wanted[name] {
					found[name] = true
				}
			}
			h.end, h.filled, h.matches = at, filled(cells), len(found)
			if cmp.Or(h.matches-best.matches, h.filled-best.filled) > 0 {
				best = h
			}
			if len(wanted) == 0 && h.filled > 0 {
				break
			}
		}
	}
	best.lacks = len(wanted) - best.matches
	return best
}

// findHeader returns the best header, and settles by it whether each of the spec's Y and Cluster is a list or one name with commas.
func (r *reader) findHeader(text []byte, delimiters string) header {
	s := &r.spec
	s.outcomes, s.clusters = splitNames(s.Y), splitNames(s.Cluster)
	h := r.bestHeader(text, delimiters, s.named())
	settle := func(flag string, names *[]string) {
		if (*names)[0] == flag {
			return
		}
		// Under another delimiter, a header of nothing but the listed columns would pass for that one name.
		if whole := r.bestHeader(text, delimiters, []string{flag}); whole.lacks == 0 && (h.lacks > 0 || whole.filled >= h.filled) {
			*names = []string{flag}
			h = r.bestHeader(text, delimiters, s.named())
		}
	}
	settle(s.Y, &s.outcomes)
	settle(s.Cluster, &s.clusters)
	return h
}

// fitsNextRow reports whether the row below has a cell for each name, and perhaps one for its own.
func (h header) fitsNextRow(text []byte) bool {
	if h.end == len(text) {
		return false
	}
	cells, _ := (&dialect{delimiter: h.delimiter}).split(nil, text, h.end)
	return filled(cells) == h.filled || filled(cells) == h.filled+1
}

// readHeader sets the delimiter and the columns' names, and holds the rows that came with them.
func (r *reader) readHeader() error {
	if err := r.adoptRules(); err != nil {
		return err
	}
	var text []byte
	h := r.findHeader(nil, "")
	for (h.lacks > 0 || h.filled < 2) && r.chunks.lines < headerRows && len(text) < headerBytes {
		c, err := r.chunks.next(nil)
		if err != nil {
			break
		}
		text = append(text, c.text...)
		h = r.findHeader(text, r.chunks.delimiters)
	}
	isUnnamed := len(r.spec.named()) == 0
	if isUnnamed && h.filled < 2 && r.spec.Delimiter == 0 {
		if spaced := r.findHeader(text, " "); spaced.filled > 1 && spaced.fitsNextRow(text) {
			h = spaced
		}
	} else if !isUnnamed && h.matches == 0 && r.spec.Delimiter == 0 {
		if spaced := r.findHeader(text, " "); spaced.lacks == 0 && (h.filled < 2 || spaced.fitsNextRow(text)) {
			h = spaced
		}
	}
	switch {
	case h.matches == 0 && bytes.IndexByte(text, 0) >= 0:
		return errors.New("the input is not text; save it as CSV in UTF-8")
	case h.lacks > 0 && r.chunks.err != nil && !errors.Is(r.chunks.err, io.EOF):
		return r.chunks.err
	case h.filled == 0:
		return errors.New("the input is empty")
	}
	r.delimiter, r.chunks.delimiters = h.delimiter, string([]byte{h.delimiter})
	cells, _ := r.split(nil, text, h.start)
	if len(cells) > maxRowCells {
		return fmt.Errorf("the header has more cells than the limit of %d", maxRowCells)
	}
	if i := slices.IndexFunc(cells, meansNumber); i >= 0 && isUnnamed {
		return fmt.Errorf("line %d has the number %s, so it may be no header; add one, or name the columns in --x",
			countLines(text[:h.start])+1, quote(string(cells[i])))
	}
	for len(cells[len(cells)-1]) == 0 {
		cells, r.endsBlank = cells[:len(cells)-1], r.delimiter != ' '
	}
	for _, cell := range cells {
		r.names = append(r.names, string(r.canonical(cell)))
	}
	r.adoptSpellings()
	if len(bytes.TrimSpace(text[:h.start])) > 0 {
		r.spec.Notef("line %d is the header; the lines above it are skipped", countLines(text[:h.start])+1)
	}
	r.head = []chunk{{text[h.end:], countLines(text[:h.end]) + 1}}
	return nil
}

// adoptSpellings gives a column the spec's name for it, if they differ only in case and no other could be meant.
func (r *reader) adoptSpellings() {
	fields, spellings := map[string][]int{}, map[string]int{}
	for field, name := range r.names {
		fields[strings.ToLower(name)] = append(fields[strings.ToLower(name)], field)
	}
	named := r.spec.named()
	for _, name := range named {
		spellings[strings.ToLower(name)]++
	}
	for _, name := range named {
		if lower := strings.ToLower(name); len(fields[lower]) == 1 && spellings[lower] == 1 {
			r.names[fields[lower][0]] = name
		}
	}
}

// assignRoles finds the spec's columns in the header.
func (r *reader) assignRoles() error {
	s, fields := &r.spec, make(map[string]int, len(r.names))
	if err := s.checkClusters(); err != nil {
		return err
	}
	const repeated = -1
	for field, name := range r.names {
		if _, seen := fields[name]; seen {
			field = repeated
		}
		fields[name] = field
	}
	if s.X == nil {
		taken := slices.Concat([]string{"", s.Weights, s.Offset}, s.outcomes, s.clusters, s.Absorb)
		s.X = slices.DeleteFunc(slices.Clone(r.names), func(name string) bool { return slices.Contains(taken, name) })
		if field := slices.Index(r.names, ""); field >= 0 {
			s.Notef("column %d has no name, and is not used", field+1)
		}
	}
	// A name in another encoding does no harm in a column that is not used, but it may be the one that is sought.
	foreign := slices.IndexFunc(r.names, isNotUTF8)
	for _, name := range s.named() {
		field, ok := fields[name]
		switch {
		case !ok && foreign >= 0:
			return fmt.Errorf("there is no column %s, and the header's %s %s", quote(name), quote(r.names[foreign]), notUTF8)
		case !ok:
			return unknownColumn(name, r.names)
		case isNotUTF8(name):
			return fmt.Errorf("the header's %s %s", quote(name), notUTF8)
		case field == repeated:
			return fmt.Errorf("the header has more than one column called %s", quote(name))
		}
	}
	if err := s.checkTerms(len(s.X)); err != nil {
		return err
	}
	modelled := map[string]*column{}
	names, hasOutcome := slices.Concat(s.outcomes, s.X), s.Y != ""
	if !hasOutcome {
		names, r.columns = s.X, []*column{{field: absent, isSettled: true}}
	}
	for _, name := range names {
		if modelled[name] != nil || name == "" {
			return fmt.Errorf("--y and --x must name each column once, and %s is empty or repeated", quote(name))
		}
		modelled[name] = &column{name: name, field: fields[name], isSettled: !hasOutcome}
		r.columns = append(r.columns, modelled[name])
	}
	for _, name := range s.Absorb {
		if modelled[name] != nil || name == "" {
			return fmt.Errorf("--absorb must name each column once, and none that is in --y or --x; %s is empty or repeated", quote(name))
		}
		modelled[name] = &column{name: name, field: fields[name], isFactor: true, isSettled: true, isAbsorbed: true}
		r.columns = append(r.columns, modelled[name])
	}
	r.features = r.columns[len(s.outcomes):]
	for _, c := range r.columns[:len(s.outcomes)] {
		r.outcomes = append(r.outcomes, &outcome{column: c, firstLines: make([][]int64, len(r.features))})
	}
	fieldOf := func(name string) int {
		if name == "" {
			return absent
		}
		return fields[name]
	}
	first, second := s.clusterColumns()
	r.cluster, r.secondCluster, r.weight, r.offset = fieldOf(first), fieldOf(second), fieldOf(s.Weights), fieldOf(s.Offset)
	for _, name := range s.named() {
		levels, declared := s.Levels[name]
		if !declared && !slices.Contains(s.Factors, name) {
			continue
		}
		c := modelled[name]
		if c == nil && declared && slices.Contains(s.clusters, name) || c != nil && c.isAbsorbed {
			continue
		} else if c == nil {
			return fmt.Errorf("column %s is made a factor, but is in neither --x nor --y", quote(name))
		}
		if !hasOutcome {
			return fmt.Errorf("column %s is made a factor, but a model with no outcome takes only numbers", quote(name))
		}
		c.isFactor, c.isSettled, c.isInsisted = true, true, true
		if declared {
			c.declare(levels)
		}
	}
	return nil
}

func unknownColumn(name string, names []string) error {
	distance := func(other string) int {
		// Distances take quadratic time, and the start of a name is enough to recognise it.
		return levenshtein.ComputeDistance(strings.ToLower(quote(name)), strings.ToLower(quote(other)))
	}
	names = names[:min(len(names), 1<<16)]
	nearest, least := "", len(name)/2+2
	var shown []string
	for i, other := range names {
		if d := distance(other); d < least && other != "" {
			nearest, least = other, d
		}
		if i < 12 {
			shown = append(shown, quote(other))
		}
	}
	if len(shown) < len(names) {
		shown = append(shown, "...")
	}
	if nearest != "" {
		return fmt.Errorf("there is no column %s; did you mean %s?", quote(name), quote(nearest))
	}
	return fmt.Errorf("there is no column %s; there are %s", quote(name), strings.Join(shown, ", "))
}
