package table

import (
	"math"
	"slices"
)

// rowNameRows is how many rows are asked whether they start with names. So many
// measurements are seldom all different and in increasing order by chance.
const rowNameRows = 100

// A leadingCell is the first cell of a row that has one cell more than the header.
type leadingCell struct {
	text string
	// isMarked says that it is quoted in a row that has a bare cell, so its writer took it for text.
	isMarked bool
}

// findRowNames adds a nameless first column if the header has no cell for the rows' names,
// as in the default output of R's write.table. It looks at no more than the given number of rows.
func (r *reader) findRowNames(rows int) {
	if r.endsBlank {
		return
	}
	// One row alone cannot show that its first cell differs from the others.
	leading, seen := r.leadingCells(max(2, min(rows, rowNameRows)))
	// A few odd rows are left for the parser, which names their lines.
	if 2*len(leading) <= seen || !areRowNames(leading) {
		return
	}
	r.hasRowNames = true
	r.names, r.gaps = slices.Insert(r.names, 0, ""), append(r.gaps, 0)
	for _, c := range r.columns {
		if c.field != absent {
			c.field++
		}
	}
	for _, field := range []*int{&r.cluster, &r.secondCluster, &r.weight, &r.offset} {
		if *field != absent {
			*field++
		}
	}
	r.spec.Notef("the header is one cell short, so each row's first cell is taken for its name, as R writes it, and is not used")
}

// leadingCells reads ahead, and returns how many rows it saw. It stops at once if the first row fits the header.
func (r *reader) leadingCells(rows int) (leading []leadingCell, seen int) {
	var cells [][]byte
	for i, held := 0, 0; seen < rows && held < headBytes && r.holdChunk(i); i++ {
		text := r.head[i].text
		for at := 0; at < len(text) && seen < rows; {
			start := at
			if cells, at = r.split(cells[:0], text, at); filled(cells) == 0 {
				continue
			}
			if seen++; seen == 1 && len(cells) <= len(r.names) {
				return nil, seen
			}
			if len(cells) > len(r.names) && filled(cells[len(r.names):]) == 1 && len(cells[len(r.names)]) > 0 {
				leading = append(leading, leadingCell{string(cells[0]), startsQuoted(text[start:at]) && r.hasBareCell(text, start)})
			}
		}
		held += len(text)
	}
	return leading, seen
}

// areRowNames tells names from the first column of a file whose header has lost its last cell.
// Names are all different, and those that are bare numbers count upwards.
func areRowNames(leading []leadingCell) bool {
	seen, last := map[string]bool{}, 0.0
	for _, cell := range leading {
		if cell.text == "" || seen[cell.text] {
			return false
		}
		seen[cell.text] = true
		if !cell.isMarked && meansNumber([]byte(cell.text)) {
			v, ok := parseNumber([]byte(cell.text), '.')
			if !ok || v != math.Trunc(v) || v <= last {
				return false
			}
			last = v
		}
	}
	return len(leading) > 1 || leading[0].isMarked
}
