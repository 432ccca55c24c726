package lazy

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/rows"
)

// A block is some rows as the lanes need them, in float64.
type block struct {
	// Row i has the entries from starts[i] to starts[i+1]-1.
	starts []int
	// These have an element for each entry. A row moves its lanes by step * x times the weighted score, and their lags by earlier times that.
	slots            []uint32
	x, step, earlier []float64
	// If a penalty or shrinkage moves the entries too, pull is its rate, and anchors their anchors.
	pull, anchors []float64

	// These have an element for each row. shift is the score's argument at the anchors, and rate multiplies the score.
	y, shift, rate []float64
	keys           []uint64
	// limit, for a score that has no bound of its own, is the largest size of a row's weighted score.
	limit []float64

	// firstStep is the number of steps that came before, and k is the score's parameter.
	firstStep int64
	k         float64
}

func resized(v []float64, n int) []float64 { return slices.Grow(v[:0], n)[:n] }

// gather fills in the block's entries and rows, with each row's weight as its rate, and starts the lanes of new columns.
func (p *Paths) gather() {
	b, s, in, x := &p.block, p.settings, &p.pending, &p.pendingX
	b.starts, b.slots, b.x = append(b.starts[:0], 0), b.slots[:0], b.x[:0]
	for i := range in.Len() {
		first := len(b.x)
		for slot := range p.everyRow {
			b.slots, b.x = append(b.slots, uint32(slot)), append(b.x, -p.columns[slot].centre)
		}
		if s.Intercept {
			b.x[first] = 1
		}
		for k := x.Starts[i]; k < x.Starts[i+1]; k++ {
			if slot := p.slotOf(int(x.Indices[k]) + s.firstFeature()); slot < p.everyRow {
				b.x[first+slot] += x.Values[k]
			} else {
				b.slots, b.x = append(b.slots, uint32(slot)), append(b.x, x.Values[k])
			}
		}
		b.starts = append(b.starts, len(b.x))
	}
	p.startLanes()

	b.y, b.shift, b.rate = append(b.y[:0], in.Y...), append(b.shift[:0], in.Offset...), append(b.rate[:0], in.Weight...)
	b.step, b.earlier, b.keys, b.firstStep = resized(b.step, len(b.x)), resized(b.earlier, len(b.x)), in.Keys, p.steps
	for i := range b.y {
		if s.Loss.Outcome == rows.Binary {
			b.y[i] = max(0, b.y[i])
		}
		p.outcomeSize, p.weight = max(p.outcomeSize, math.Abs(b.y[i]-in.Offset[i])), p.weight+b.rate[i]
		b.rate[i] *= float64(p.rows+int64(i)+1) / p.weight // so that the scale of the weights does not matter
		if s.Loss.Vector.Residual {
			b.shift[i] -= b.y[i]
		}
	}
}

// touch counts an entry of row i, and returns its column.
func (p *Paths) touch(i, entry int) *column {
	b := &p.block
	c, x := &p.columns[b.slots[entry]], b.x[entry]
	c.count, c.squares, b.shift[i] = c.count+1, c.squares+x*x, b.shift[i]+x*c.anchor
	if c.count == c.nextAnchor {
		p.due = append(p.due, int(b.slots[entry]))
	}
	return c
}

// startLanes gives lanes to the columns that have none yet.
func (p *Paths) startLanes() {
	first := p.lanes.slots()
	if p.lanes.grow(len(p.columns)); p.settings.isTuned() {
		p.measureYoungColumns(first)
	}
	if !p.settings.scalesLanes() || first == len(p.columns) {
		return
	}
	// A ridge shrinks the whole coefficient, so it has no anchor.
	lanes := make([]float64, p.lanes.count())
	for slot := first; slot < len(p.columns); slot++ {
		c := &p.columns[slot]
		if c.nextAnchor = 0; c.anchor != 0 {
			for b := range lanes {
				lanes[b] = c.anchor
			}
			p.lanes.load(2*slot, 0, lanes)
		}
		c.anchor = 0
	}
}

// setGivenSteps gives each row its weight times its step's size, over the rows in that step.
func (p *Paths) setGivenSteps() {
	b, s := &p.block, p.settings
	b.k, b.pull = s.Loss.Vector.K, resized(b.pull, (len(b.y)+s.Batch-1)/s.Batch)
	sizes := b.pull
	for i := range sizes {
		sizes[i] = float64(p.steps + int64(i) + 1)
	}
	p.power(sizes, -s.Alpha)
	for step, from := 0, 0; from < len(b.y); step, from = step+1, from+s.Batch {
		to, averaged := min(from+s.Batch, len(b.y)), float64(max(0, p.steps+int64(step)-int64(s.BurnIn)))
		for i := from; i < to; i++ {
			b.rate[i] *= s.C * sizes[step] / float64(to-from)
			for entry := b.starts[i]; entry < b.starts[i+1]; entry++ {
				p.touch(i, entry)
				b.step[entry], b.earlier[entry] = 1, averaged
			}
		}
	}
	b.pull = b.pull[:0]
}

// power raises positive values to an exponent.
func (p *Paths) power(values []float64, exponent float64) {
	p.ops.Log(values, values)
	floats.Scale(exponent, values)
	p.ops.Exp(values, values)
}
