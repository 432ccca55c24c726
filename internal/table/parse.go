package table

import (
	"bytes"
	"cmp"
	"fmt"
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
	// columns holds the outcome, and then the features.
	columns                 []*column
	cluster, weight, offset int

	literals map[string][]string // as in [Design]
	codes    []float64           // numbers that stand for missing cells
	// endsBlank says that the header ends in a cell with no name, so it is not one cell short.
	endsBlank, hasRowNames bool

	// featureFields and factors spare each row a walk through columns.
	featureFields []int
	factors       []int // indices into columns
}

func (p *parser) planFields() {
	p.fields, p.featureFields, p.factors = make([]use, len(p.names)), nil, nil
	p.codes = missingCodes(p.missing, p.decimal)
	for j, c := range p.columns {
		if c.isFactor {
			p.fields[c.field] |= asText
			p.factors = append(p.factors, j)
		} else {
			p.fields[c.field] |= asNumber
		}
		if j > 0 {
			p.featureFields = append(p.featureFields, c.field)
		}
	}
	for i, field := range []int{p.cluster, p.weight, p.offset} {
		if field != absent {
			p.fields[field] |= []use{asText, asNumber, asNumber}[i]
		}
	}
}

// A block holds the complete rows of a chunk. A factor's cell holds its level's
// code: in the block's own dictionary at first, and in the column's once admitted.
type block struct {
	chunk
	x, y, weights, offsets []float64
	clusters               []bootpath.ClusterKey
	lines                  []int64

	levels  []dictionary // for each factor
	counts  Counts
	missing []int64 // cells, for each field
	lastRow []byte  // the text of the last complete row, and what follows it
	err     error
	// quotedNA describes the first NA that only its quotes made a value.
	quotedNA error
}

// cells returns the storage of columns[j], which has a value every stride elements.
func (b *block) cells(j, features int) (values []float64, stride int) {
	if j == 0 {
		return b.y, 1
	}
	return b.x[min(j-1, len(b.x)):], features
}

// A record is one row, by field.
type record struct {
	numbers    []float64
	texts      [][]byte
	line       int64
	breaks     int64 // line feeds inside its cells
	incomplete bool
	// ambiguous and quotedNA are fields with such a word, or absent. They matter only if the row is kept.
	ambiguous, quotedNA int
}

func (p *parser) parse(b *block) {
	*b = block{chunk: b.chunk, x: b.x[:0], y: b.y[:0], weights: b.weights[:0], offsets: b.offsets[:0], clusters: b.clusters[:0],
		lines: b.lines[:0], levels: make([]dictionary, len(p.factors)), missing: make([]int64, len(p.fields))}
	r := record{numbers: make([]float64, len(p.fields)), texts: make([][]byte, len(p.fields)), line: b.line}
	for at := 0; at < len(b.text) && b.err == nil; r.line += 1 + r.breaks {
		start := at
		r.breaks, r.incomplete, r.ambiguous, r.quotedNA = 0, false, absent, absent
		if end := p.blankRow(b.text, at); end > 0 {
			at = end
			continue
		}
		at = p.readRecord(b, &r, at)
		b.counts.Read++
		switch {
		case b.err != nil:
		case r.incomplete:
			b.counts.Missing++
		case p.weight != absent && r.numbers[p.weight] == 0:
			b.counts.ZeroWeight++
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
	use, isMissing := p.fields[field], false
	switch {
	case use == unused, use == asText && len(p.missing) == 0 && isOrdinary(cell):
	case p.isMissing(field, cell, startsQuoted(raw)):
		isMissing = true
	case use&unparsed != 0:
	case use&asNumber != 0:
		var ok bool
		if r.numbers[field], ok = parseNumber(cell, p.decimal); !ok && b.err == nil {
			b.err = notNumber(r.line, p.names[field], string(cell))
		}
		isMissing = ok && slices.Contains(p.codes, r.numbers[field])
	case isAmbiguous(cell) && !p.verbatim && !p.isLiteral(field, cell):
		r.ambiguous = field
	case isNA(cell) && !p.isLiteral(field, cell):
		r.quotedNA = field
	default:
		isMissing = p.isTextCode(cell)
	}
	if isMissing {
		r.incomplete = true
		b.missing[field]++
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
	if p.weight != absent {
		b.weights = append(b.weights, r.numbers[p.weight])
	}
	if p.offset != absent {
		b.offsets = append(b.offsets, r.numbers[p.offset])
	}
	if p.cluster != absent {
		b.clusters = append(b.clusters, clusterKey(p.canonical(r.texts[p.cluster])))
	}
	for i, j := range p.factors {
		field := p.columns[j].field
		r.numbers[field] = float64(b.levels[i].add(p.canonical(r.texts[field]), r.line, 1))
	}
	x := b.x
	for _, field := range p.featureFields {
		x = append(x, r.numbers[field])
	}
	b.x, b.y, b.lines = x, append(b.y, r.numbers[p.columns[0].field]), append(b.lines, r.line)
}

// clusterKey returns the key of a cluster's cell. pandas writes the id 7 as 7.0 in a file where some id is missing.
func clusterKey(cell []byte) bootpath.ClusterKey {
	if id := bytes.TrimSuffix(cell, []byte(".0")); len(id) > 0 {
		return bootpath.Key(string(id))
	}
	return bootpath.Key(0) // checkpoints hold this key for the cell ".0"
}
