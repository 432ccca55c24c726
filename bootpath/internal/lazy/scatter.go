package lazy

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/kernel"
)

// This file holds each column's size, and the scattered starts, whose unit that is.

// measureYoungColumns takes the size of the columns with few rows from the whole block, and starts those from the given slot on.
func (p *Paths) measureYoungColumns(firstNew int) {
	b := &p.block
	p.young = p.young[:0]
	for entry, slot := range b.slots {
		if c := &p.columns[slot]; c.count < firstAnchor {
			if c.inBlock.count == 0 {
				p.young = append(p.young, int(slot))
			}
			c.inBlock.count, c.inBlock.squares = c.inBlock.count+1, c.inBlock.squares+b.x[entry]*b.x[entry]
		}
	}
	from := p.lanes.firstScattered()
	p.signs = resized(p.signs, p.lanes.count()-from)
	for _, slot := range p.young {
		c := &p.columns[slot]
		size := math.Sqrt(c.inBlock.squares / c.inBlock.count)
		c.inBlock.count, c.inBlock.squares = 0, 0
		// Steps that suited a much smaller x have left a coefficient far too large for this one.
		const muchLarger = 2
		if slot >= firstNew {
			if c.size = size; !(size > math.Sqrt(leastUnit)) {
				c.size = max(1, math.Abs(c.centre))
			}
			p.lanes.load(2*slot, from, p.scatterOf(c))
		} else if size > muchLarger*c.size {
			p.lanes.scale(slot, c.size/size)
			c.anchor, c.size = c.start+(c.anchor-c.start)*c.size/size, size
		}
	}
}

// scatterOf returns where a column's scattered lanes start. The next call overwrites that.
func (p *Paths) scatterOf(c *column) []float64 {
	var bits uint64
	for b := range p.signs {
		if b%kernel.Tile == 0 {
			bits = rows.Scramble(rows.Scramble(p.settings.Seed^uint64(b)<<32) + uint64(c.term))
		}
		p.signs[b] = float64(int(bits>>(b%kernel.Tile)&1)*2-1) * p.tuning.spread / c.size
	}
	return p.signs
}

// addScatter adds to the replicates what is left of the scatter, at the spread that the coefficients have.
func (p *Paths) addScatter(fit *Fit, left dense.Matrix) {
	factor := p.scatterFactor(fit, left)
	for slot := range p.columns {
		deviations, sign := fit.Deviations.Row(slot), factor
		for part := range slices.Chunk(deviations, left.Cols) {
			floats.AddScaled(part, sign, left.Row(slot)[:len(part)])
			sign = -sign
		}
	}
}

// scatterFactor estimates how many times as far from the start as the scattered lanes the true coefficients lie.
// The main path has made as much of its way to them as those lanes have made of theirs to it. So, with f for the factor,
//
//	E (estimate - start)² = f² E (scatter - what is left of it)² + the multipliers' variance
//
// for each column. Those that have moved most beside their noise count most.
func (p *Paths) scatterFactor(fit *Fit, left dense.Matrix) float64 {
	type evidence struct{ moved, learnt, noise float64 }
	var all []evidence
	p.signs = resized(p.signs, left.Cols)
	for slot := p.settings.firstFeature(); slot < len(p.columns); slot++ {
		c, deviations := &p.columns[slot], fit.Deviations.Row(slot)
		moved, learnt := fit.Estimate[c.term]-c.start, floats.Distance(p.scatterOf(c), left.Row(slot), 2)
		all = append(all, evidence{moved * moved, learnt * learnt / float64(left.Cols), floats.Dot(deviations, deviations) / float64(len(deviations))})
	}
	// The first guess is a usual size for an effect.
	const firstFactor, rounds = 3, 8
	squared, error2 := float64(firstFactor*firstFactor), 0.0
	for range rounds {
		var sum, information float64
		for _, e := range all {
			if variance := squared*e.learnt + e.noise; variance > 0 {
				share := e.learnt / variance
				sum, information = sum+share*(e.moved-e.noise)/variance, information+share*share
			}
		}
		if !(information > 0) {
			return firstFactor
		}
		squared, error2 = max(1, sum/information), 2/information
	}
	// With few columns the estimate is rough, and too little scatter costs more than too much.
	const margin = 2
	return math.Sqrt(squared + margin*math.Sqrt(error2))
}
