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
	rows    int
	numbers []int // for each column, the cells that mean a number
	// commas and points count the numbers in which that mark can only be the decimal one.
	commas, points int
	doubt          error // about the first number in which it could be either
}

// infer settles the columns' types and the decimal mark, from at most the given number of complete rows.
func (r *reader) infer(rows int) error {
	rows = min(rows, max(20, headCells/len(r.columns)))
	e, held := evidence{numbers: make([]int, len(r.columns))}, 0
	r.planFields()
	for c := r.head[0]; ; r.head = append(r.head, c) {
		r.examine(c, &e, rows)
		if held += len(c.text); e.rows == 0 {
			// No row is complete yet, so counting them needs no types.
			if err := r.skipHead(); err != nil {
				return err
			}
			held = 0
		}
		if e.rows == rows || held > headBytes {
			break
		}
		var err error
		if c, err = r.chunks.next(nil); err != nil {
			break // it comes again after the rows that are held
		}
		c.text = bytes.Clone(c.text) // so that held counts all the memory
	}
	for j, c := range r.columns {
		if !c.isSettled {
			c.isFactor = 2*e.numbers[j] < e.rows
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

func (r *reader) skipHead() error {
	p := r.parser
	p.fields = slices.Clone(p.fields)
	for field, use := range p.fields {
		if use != unused {
			p.fields[field] = asText
		}
	}
	b := block{chunk: r.head[0]}
	p.parse(&b)
	r.head = nil
	return r.admit(&b)
}

func (r *reader) examine(c chunk, e *evidence, rows int) {
	var cells [][]byte
	for at, line := 0, c.line; at < len(c.text) && e.rows < rows; {
		start := at
		cells, at = r.split(cells[:0], c.text, at)
		if r.isComplete(cells) {
			e.rows++
			for j, col := range r.columns {
				if !col.isSettled && meansNumber(cells[col.field]) {
					e.numbers[j]++
				}
			}
			for field, use := range r.fields {
				if use&asNumber != 0 && r.delimiter != ',' {
					r.weighMark(e, cells[field], line, r.names[field])
				}
			}
		}
		line += countLines(c.text[start:at])
	}
}

func (r *reader) isComplete(cells [][]byte) bool {
	for field, use := range r.fields {
		if field >= len(cells) || use != unused && r.isMissing(cells[field]) {
			return false
		}
	}
	return true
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
