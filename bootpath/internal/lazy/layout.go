package lazy

import (
	"math"

	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// Layout stores or loads p.
func (p *Paths) Layout(c *stored.Codec) {
	stored.Int(c, &p.steps, stored.MaxCount)
	stored.Int(c, &p.rows, stored.MaxCount)
	c.Float(&p.weight, &p.outcomeSize, &p.tuning.k, &p.tuning.curvature, &p.tuning.spread)
	p.layoutPending(c)
	stored.List(c, &p.columns, func(col *column) {
		stored.Int(c, &col.term, p.settings.terms()-1)
		c.Float(&col.anchor, &col.count, &col.squares, &col.nextAnchor, &col.information, &col.start, &col.size, &col.centre, &col.lastRow)
	})
	stored.Int(c, &p.everyRow, len(p.columns))
	c.Check(p.rows > 0 && p.everyRow >= p.settings.firstFeature() || p.rows == 0 && len(p.columns) == 0, "count")
	if c.Reading() {
		c.Room(len(p.columns), p.lanes.count())
	}
	for slot := 0; c.Reading() && c.OK() && slot < len(p.columns); slot++ {
		c.Check(p.slots.find(p.columns[slot].term) < 0, "column")
		p.slots.set(p.columns[slot].term, slot)
	}
	if !c.OK() {
		return
	}
	if c.Reading() {
		p.lanes.grow(len(p.columns))
	}
	first, second := make([]float64, p.lanes.count()), make([]float64, p.lanes.count())
	for row := scaleRow; row < 2*len(p.columns); row += 2 {
		p.lanes.save(row, first)
		p.lanes.save(row+1, second)
		if p.layoutPair(c, first, second); c.Reading() {
			p.lanes.load(row, 0, first)
			p.lanes.load(row+1, 0, second)
		}
	}
}

// layoutPair puts two numbers of 32 bits in one word, since the lanes may take gigabytes.
func (p *Paths) layoutPair(c *stored.Codec, first, second []float64) {
	if p.settings.Precision == 64 {
		c.AnyFloats(first)
		c.AnyFloats(second)
		return
	}
	for b := range first {
		word := uint64(math.Float32bits(float32(first[b])))<<32 | uint64(math.Float32bits(float32(second[b])))
		c.Uint64(&word)
		first[b], second[b] = float64(math.Float32frombits(uint32(word>>32))), float64(math.Float32frombits(uint32(word)))
	}
}

func (p *Paths) layoutPending(c *stored.Codec) {
	x := &p.pendingX
	c.Buffer(&p.pending, 0, false, p.clustered)
	stored.List(c, &x.Starts, func(start *int) { stored.Int(c, start, math.MaxInt32) })
	stored.List(c, &x.Indices, func(index *int32) {
		feature := int(*index)
		stored.Int(c, &feature, math.MaxInt32)
		*index = int32(feature)
	})
	stored.List(c, &x.Values, func(value *float64) { c.Float(value) })
	if x.Columns = p.settings.Features; c.Reading() && c.OK() {
		c.Check(len(x.Starts) == p.pending.Len()+1 && x.Starts[0] == 0 && x.Starts[len(x.Starts)-1] == len(x.Indices), "row")
		c.Fail(rows.CheckShape(x, 0))
	}
}
