package table

import (
	"bytes"
	"slices"
)

const (
	// headRows is how many complete rows decide the columns' types and the decimal mark.
	headRows = 1000
	// headBytes bounds the text that is held meanwhile.
	headBytes = 16 << 20
	// headCells bounds the work on a wide table.
	headCells = 1 << 19
)

// evidence is what the first complete rows say about the columns.
type evidence struct {
	// rows are complete. Doubtful ones are too, or not, depending on a column's type or on the decimal mark.
	rows, doubtful int
	numbers, words []int  // for each column, the cells that mean a number, and those that do not
	hasQuotedNA    []bool // for each column
	// hasBareCell says that the file does not quote every cell.
	hasBareCell bool
	// commas and points count the numbers in which that mark can only be the decimal one.
	commas, points int
	doubt          error // about the first number in which it could be either

	// wanted is the number of rows to examine. While an outcome is unseen, that grows up to limit.
	wanted, limit int64
	unseen        map[int]bool // by field
}

func (e *evidence) isEnough() bool {
	return int64(e.rows) >= e.limit || int64(e.rows) >= e.wanted && len(e.unseen) == 0
}

// infer settles the columns' types and the decimal mark, from at most the given number of complete rows.
func (r *reader) infer(limit int64) error {
	rows := min(limit, headRows, int64(max(20, headCells/len(r.columns))))
	r.findRowNames(int(rows))
	e := evidence{numbers: make([]int, len(r.columns)), words: make([]int, len(r.columns)), hasQuotedNA: make([]bool, len(r.columns))}
	e.wanted, e.limit, e.unseen = rows, limit, map[int]bool{}
	r.planFields()
	for _, o := range r.outcomes {
		if !o.isSettled && r.outcomeAt[o.field] != absent {
			e.unseen[o.field] = true
		}
	}
	for i, held := 0, 0; !e.isEnough() && held <= headBytes && r.holdChunk(i); {
		r.examine(r.head[i], &e)
		if e.rows+e.doubtful > 0 {
			i, held = i+1, held+len(r.head[i].text)
		} else if err := r.skipChunk(); err != nil {
			return err
		}
	}
	r.quotesNumbers = !e.hasBareCell
	for j, c := range r.columns {
		if !c.isSettled {
			// A column of nothing but quoted NA is text, if the file's numbers are bare.
			c.isFactor = e.words[j] > e.numbers[j] || e.numbers[j] == 0 && e.hasQuotedNA[j] && e.hasBareCell
		}
	}
	if r.spec.Decimal == 0 {
		if e.commas == 0 && e.points == 0 && e.doubt != nil {
			return e.doubt
		}
		if e.commas > e.points {
			r.decimal = ','
		}
	}
	r.planFields()
	return nil
}

// holdChunk reads the chunk r.head[i] unless it is held already, and reports whether there is one.
func (r *reader) holdChunk(i int) bool {
	if i < len(r.head) {
		return true
	}
	c, err := r.chunks.next(nil)
	if err != nil {
		return false // the error comes again after the rows that are held
	}
	c.text = bytes.Clone(c.text) // so that its length counts all the memory
	r.head = append(r.head, c)
	return true
}

// skipChunk counts the rows of the first chunk that is held. None is complete, so that needs no types.
func (r *reader) skipChunk() error {
	p := r.parser
	p.fields = slices.Clone(p.fields)
	for field, use := range p.fields {
		if use&asNumber != 0 {
			p.fields[field] |= unparsed
		}
	}
	b := block{chunk: r.head[0]}
	p.parse(&b)
	r.head = slices.Delete(r.head, 0, 1)
	return r.admit(&b)
}

func (r *reader) examine(c chunk, e *evidence) {
	var cells [][]byte
	var quoted []bool
	for at, line := 0, c.line; at < len(c.text) && !e.isEnough(); {
		start := at
		for cells, quoted = cells[:0], quoted[:0]; at == start || c.text[at-1] != '\n'; {
			cell, end := r.cut(c.text, at)
			if len(cells) < len(r.fields) {
				cells, quoted = append(cells, cell), append(quoted, startsQuoted(c.text[at:end]))
			}
			at = end + 1
		}
		if r.mayBeComplete(cells, quoted) {
			e.hasBareCell = e.hasBareCell || r.hasBareCell(c.text, start)
			r.weighTypes(e, cells, quoted)
			for field, use := range r.fields {
				if use&asNumber != 0 && r.delimiter != ',' && !r.isSurelyMissing(field, cells[field], quoted[field]) {
					r.weighMark(e, cells[field], line, r.names[field])
				}
			}
		}
		line += countLines(c.text[start:at])
	}
}

// mayBeComplete is false only for a row that is left out whatever the columns' types are.
func (r *reader) mayBeComplete(cells [][]byte, quoted []bool) bool {
	if len(cells) < len(r.fields) {
		return false
	}
	lacking := 0
	for field, use := range r.fields {
		if use == unused || !r.isSurelyMissing(field, cells[field], quoted[field]) {
			continue
		}
		if lacking++; r.outcomeAt[field] == absent {
			return false
		}
	}
	return lacking < len(r.outcomes)
}

func (r *reader) isSurelyMissing(field int, cell []byte, isQuoted bool) bool {
	if !r.isMissing(field, cell, isQuoted) {
		return false
	}
	// An unsettled column is read as numbers meanwhile, but its quoted NA may yet be a level.
	mayBeLevel := isQuoted && !r.verbatim && !r.isListed(cell) &&
		slices.ContainsFunc(r.columns, func(c *column) bool { return c.field == field && !c.isSettled })
	return !mayBeLevel
}

// weighTypes counts a row. A quoted NA or a missing code fits either type, so it speaks for neither.
func (r *reader) weighTypes(e *evidence, cells [][]byte, quoted []bool) {
	isDoubtful := false
	for j, c := range r.columns {
		if c.isSettled {
			continue
		}
		switch cell := cells[c.field]; {
		case r.isSurelyMissing(c.field, cell, quoted[c.field]):
		case isNA(cell):
			isDoubtful, e.hasQuotedNA[j] = true, true
		case isCode(cell, '.', r.codes) || isCode(cell, ',', r.codes):
			isDoubtful = true
		case meansNumber(cell):
			e.numbers[j]++
		default:
			e.words[j]++
		}
		if e.numbers[j]+e.words[j] > 0 {
			delete(e.unseen, c.field)
		}
	}
	if isDoubtful {
		e.doubtful++
	} else {
		e.rows++
	}
}

func (r *reader) weighMark(e *evidence, cell []byte, line int64, column string) {
	_, withPoint := parseNumber(cell, '.')
	_, withComma := parseNumber(cell, ',')
	switch {
	case withPoint == withComma:
	case grouped.Match(cell):
		// Points group thousands where semicolons part the cells.
		if e.doubt == nil && (withComma || r.delimiter == ';') {
			e.doubt = cellError(line, column, string(cell),
				"may have a decimal mark or a thousands separator; give --decimal, or save it without separators")
		}
	case withComma:
		e.commas++
	default:
		e.points++
	}
}
