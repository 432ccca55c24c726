package table

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath"
)

// A use says how a field of the file is read. One field can have two roles.
type use uint8

const (
	unused   use = 0
	asNumber use = 1
	asText   use = 2
	// unparsed goes with asNumber while the decimal mark is not known.
	unparsed use = 4
)

// absent is the field of a role that no column has.
const absent = -1

// A parser turns chunks into blocks. It does not change once rows are read, so goroutines share it.
type parser struct {
	dialect
	names  []string
	fields []use
	// columns holds the outcomes, and then the features.
	columns, features                      []*column
	cluster, secondCluster, weight, offset int

	literals map[string][]string // as in [Design]
	codes    []float64           // numbers that stand for missing cells
	// endsBlank says that the header ends in a cell with no name, so it is not one cell short.
	endsBlank, hasRowNames bool

	// featureFields and factors spare each row a walk through columns.
	featureFields []int
	factors       []int // indices into columns
	// outcomeAt holds, for each field, the one of several outcomes that alone needs it, or absent.
	outcomeAt []int
}

func (p *parser) planFields() {
	p.fields, p.featureFields, p.factors = make([]use, len(p.names)), nil, nil
	p.codes, p.outcomeAt = missingCodes(p.missing, p.decimal), slices.Repeat([]int{absent}, len(p.names))
	for j, c := range p.columns {
		if c.field == absent {
			continue
		}
		if c.isFactor {
			p.fields[c.field] |= asText
			p.factors = append(p.factors, j)
		} else {
			p.fields[c.field] |= asNumber
		}
		if j >= p.outcomeCount() {
			p.featureFields = append(p.featureFields, c.field)
		} else if p.outcomeCount() > 1 {
			p.outcomeAt[c.field] = j
		}
	}
	for i, field := range []int{p.cluster, p.secondCluster, p.weight, p.offset} {
		if field != absent {
			p.fields[field] |= []use{asText, asText, asNumber, asNumber}[i]
			p.outcomeAt[field] = absent
		}
	}
}

func (p *parser) outcomeCount() int { return len(p.columns) - len(p.features) }

// A record is one row, by field.
type record struct {
	numbers    []float64
	texts      [][]byte
	line       int64
	breaks     int64 // line feeds inside its cells
	incomplete bool
	// ambiguous and quotedNA are fields with such a word, or absent. They matter only if the row is kept.
	ambiguous, quotedNA int
	// lacks says which of several outcomes have their own cell missing, and ambiguousOutcomes lists the fields where it may be.
	lacks             []bool
	ambiguousOutcomes []int
}

// reset empties a block but for its chunk, and keeps the storage of its values.
func (p *parser) reset(b *block) {
	n := p.outcomeCount()
	*b = block{chunk: b.chunk, shared: b.shared, outcomes: resize(b.outcomes, n), failures: make([]error, n),
		levels: make([]dictionary, len(p.factors)), missing: make([]int64, len(p.fields))}
	b.shared.reset()
	for k, y := range b.outcomes {
		b.outcomes[k] = y[:0]
	}
	if n > 1 {
		b.counts.ByOutcome = make([]Counts, n)
	}
}

func (p *parser) parse(b *block) {
	p.reset(b)
	r := record{numbers: make([]float64, len(p.fields)), texts: make([][]byte, len(p.fields)), lacks: make([]bool, len(b.outcomes)), line: b.line}
	for at := 0; at < len(b.text) && b.err == nil; r.line += 1 + r.breaks {
		start := at
		r.breaks, r.incomplete, r.ambiguous, r.quotedNA = 0, false, absent, absent
		r.ambiguousOutcomes = r.ambiguousOutcomes[:0]
		for k := range b.counts.ByOutcome {
			r.lacks[k] = false
		}
		if end := p.blankRow(b.text, at); end > 0 {
			at = end
			continue
		}
		at = p.readRecord(b, &r, at)
		isIncomplete, hasZeroWeight := r.incomplete || !slices.Contains(r.lacks, false), p.weight != absent && r.numbers[p.weight] == 0
		b.counts.add(isIncomplete, hasZeroWeight)
		for k := range b.counts.ByOutcome {
			b.counts.ByOutcome[k].add(isIncomplete || r.lacks[k], hasZeroWeight)
		}
		switch {
		case b.err != nil, isIncomplete, hasZeroWeight:
		case r.ambiguous != absent:
			b.err = p.ambiguous(&r, r.ambiguous)
		default:
			p.keep(b, &r)
			b.lastRow = b.text[start:]
		}
	}
}

// blankRow returns where the next row starts if this one has only delimiters, and zero otherwise.
func (p *parser) blankRow(text []byte, at int) int {
	for text[at] == p.delimiter || isPadding(text[at]) {
		at++
	}
	if text[at] == '\n' {
		return at + 1
	}
	return 0
}

// readRecord returns where the next row starts.
func (p *parser) readRecord(b *block, r *record, at int) int {
	text, start, delimiter := b.text, at, p.delimiter
	// The quick way knows neither numbers that stand for missing cells, nor a mark that is also the delimiter.
	quick := len(p.missing) == 0 && p.decimal != delimiter
	for field, use := range p.fields {
		if at > start && text[at-1] == '\n' {
			b.err = cmp.Or(b.err, p.wrongWidth(r.line, field))
			return at
		}
		if use == asNumber && quick {
			if v, end, ok := shortDecimal(text, at, p.decimal); ok && (text[end] == delimiter || text[end] == '\n') {
				r.numbers[field], at = v, end+1
				continue
			}
		}
		at = p.readCell(b, r, field, at) + 1
	}
	if text[at-1] != '\n' {
		var extra [][]byte
		if extra, at = p.split(nil, text, at); filled(extra) > 0 || len(extra) > maxRowCells {
			b.err = cmp.Or(b.err, p.wrongWidth(r.line, len(p.fields)+len(extra)))
		}
	}
	return at
}

func (p *parser) readCell(b *block, r *record, field, at int) (end int) {
	cell, end := p.cut(b.text, at)
	raw := b.text[at:end]
	if len(raw) > len(cell)+1 || len(cell) > 0 && cell[0] == '"' {
		breaks := countLines(raw)
		if breaks > 0 && len(cell) == len(bytes.TrimSpace(raw)) && b.err == nil {
			// Two stray quotes would swallow the rows between them.
			b.err = cellError(r.line, p.names[field], string(cell), "opens a quote that a later line closes in the middle of a cell")
		}
		r.breaks += breaks
	}
	r.texts[field] = cell
	use, outcome, isMissing := p.fields[field], p.outcomeAt[field], false
	switch {
	case use == unused, use == asText && len(p.missing) == 0 && isOrdinary(cell):
	case p.isMissing(field, cell, startsQuoted(raw)):
		isMissing = true
	case use&unparsed != 0:
	case use&asNumber != 0:
		var ok bool
		if r.numbers[field], ok = parseNumber(cell, p.decimal); !ok && *b.errorOf(outcome) == nil {
			*b.errorOf(outcome) = notNumber(r.line, p.names[field], string(cell))
		}
		isMissing = ok && slices.Contains(p.codes, r.numbers[field])
	case isAmbiguous(cell) && !p.verbatim && !p.isLiteral(field, cell):
		if outcome == absent {
			r.ambiguous = field
		} else {
			r.ambiguousOutcomes = append(r.ambiguousOutcomes, field)
		}
	case isNA(cell) && !p.isLiteral(field, cell):
		r.quotedNA = field
	default:
		isMissing = p.isTextCode(cell)
	}
	if isMissing {
		if b.missing[field]++; outcome == absent {
			r.incomplete = true
		} else {
			r.lacks[outcome], r.numbers[field] = true, math.NaN()
		}
	}
	return end
}

func (p *parser) wrongWidth(line int64, cells int) error {
	if p.hasRowNames {
		return fmt.Errorf("line %d has %d cells, and the rows around it have a name and the header's %d (cells are parted by %q)",
			line, cells, len(p.fields)-1, p.delimiter)
	}
	return fmt.Errorf("line %d has %d cells, and the header has %d (cells are parted by %q)", line, cells, len(p.fields), p.delimiter)
}

func (p *parser) keep(b *block, r *record) {
	if r.quotedNA != absent && b.quotedNA == nil {
		b.quotedNA = cellError(r.line, p.names[r.quotedNA], string(r.texts[r.quotedNA]),
			"is quoted, so it is a real value; this file quotes every cell, so name it with --missing if it is not")
	}
	for _, field := range r.ambiguousOutcomes {
		if err := b.errorOf(p.outcomeAt[field]); *err == nil {
			*err = p.ambiguous(r, field)
		}
	}
	v := &b.shared
	if p.weight != absent {
		v.weights = append(v.weights, r.numbers[p.weight])
	}
	if p.offset != absent {
		v.offsets = append(v.offsets, r.numbers[p.offset])
	}
	if p.cluster != absent {
		v.clusters = append(v.clusters, clusterKey(p.canonical(r.texts[p.cluster])))
	}
	if p.secondCluster != absent {
		v.secondClusters = append(v.secondClusters, clusterKey(p.canonical(r.texts[p.secondCluster])))
	}
	for i, j := range p.factors {
		if field := p.columns[j].field; p.columns[j].isAbsorbed {
			r.numbers[field] = float64(b.levels[i].list(p.canonical(r.texts[field]), r.line))
		} else if j >= len(r.lacks) || !r.lacks[j] {
			r.numbers[field] = float64(b.levels[i].add(p.canonical(r.texts[field]), r.line, 1))
		}
	}
	x := v.x
	for _, field := range p.featureFields {
		x = append(x, r.numbers[field])
	}
	v.x, v.lines = x, append(v.lines, r.line)
	for k, y := range b.outcomes {
		cell := 0.0
		if field := p.columns[k].field; field != absent {
			cell = r.numbers[field]
		}
		b.outcomes[k] = append(y, cell)
	}
}

// clusterKey returns the key of a cluster's cell. pandas writes the id 7 as 7.0 in a file where some id is missing.
func clusterKey(cell []byte) bootpath.ClusterKey {
	if id := bytes.TrimSuffix(cell, []byte(".0")); len(id) > 0 {
		return bootpath.Key(string(id))
	}
	return bootpath.Key(0) // checkpoints hold this key for the cell ".0"
}
