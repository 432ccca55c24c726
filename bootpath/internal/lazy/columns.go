package lazy

import (
	"math"
)

// A column is what is known of one coefficient that some row has touched. Its lanes are in the rows 2*slot and 2*slot+1.
type column struct {
	term int
	// anchor is the point from which the lanes hold their offsets, which keeps float32 exact enough.
	anchor float64
	// count is the number of rows that have touched it, and squares the sum of their x².
	count, squares float64
	// nextAnchor is the count at which the anchor moves to the main path again.
	nextAnchor float64

	// These are for self-tuned steps. information is the curvature summed along the main path.
	information float64
	// start is the first anchor, and size the root mean square x of the first rows, which is the unit of the scatter.
	start, size float64
	// centre is subtracted from x, and lastRow is the number of rows up to the last that touched it.
	centre, lastRow float64
	// inBlock is scratch space, and zero between blocks.
	inBlock struct{ count, squares float64 }
}

// An anchor moves when the count has doubled, and at least every anchorInterval rows.
const firstAnchor, anchorInterval = 16, 4096

func (c *column) planAnchor() { c.nextAnchor = c.count + min(c.count, anchorInterval) }

func (c *column) rootMeanSquare() float64 { return math.Sqrt(c.squares / max(1, c.count)) }

// A slotTable holds each term's slot plus one. Its pages exist only where terms were seen.
type slotTable []*[pageTerms]int32

const pageTerms = 1024

// find returns the slot of a term, or -1.
func (t slotTable) find(term int) int {
	if page := term / pageTerms; page < len(t) && t[page] != nil {
		return int(t[page][term%pageTerms]) - 1
	}
	return -1
}

func (t *slotTable) set(term, slot int) {
	page := term / pageTerms
	if page >= len(*t) {
		*t = append(*t, make(slotTable, page+1-len(*t))...)
	}
	if (*t)[page] == nil {
		(*t)[page] = new([pageTerms]int32)
	}
	(*t)[page][term%pageTerms] = int32(slot + 1)
}

// slotOf returns the slot of a term, which it adds if it is new.
func (p *Paths) slotOf(term int) int {
	slot := p.slots.find(term)
	if slot < 0 {
		slot = len(p.columns)
		p.slots.set(term, slot)
		start := p.settings.startOf(term)
		p.columns = append(p.columns, column{term: term, anchor: start, start: start, nextAnchor: firstAnchor})
	}
	return slot
}
