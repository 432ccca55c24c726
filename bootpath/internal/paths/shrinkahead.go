package paths

import "github.com/sgdboot/sgdboot/kernel"

// A mixture or a component shrinks all of a lane's coefficients by one factor. The inner products
// of the rows then tell what a step does to later projections, and several steps add up to one
// matrix product. That takes three operations for each coefficient and step, against five in one pass.

// shrinksAhead reports whether the model is of that kind, and has enough coefficients to pay for the corrections.
func shrinksAhead(s *Settings) bool {
	v, minTerms := &s.Loss.Vector, 24
	if kernel.For[float32](s.Backend).DescendsInPairs() {
		// Pairs win up to twice this on an idle machine, but lose there on a busy one.
		minTerms = 32
	}
	return s.Loss.Shrinks() && v.Disturbance == 0 && v.Shape <= kernel.Clip && len(s.Terms) >= minTerms
}

// shrinkAhead takes a step for each of the rows from to to-1.
func (p *panel[T]) shrinkAhead(b *block[T], from, to int) {
	x, s := p.rowsAndCentre.Slice(0, to-from+1), p.scoreOf(b, from, to)
	copy(x.Data, b.x.Data[from*x.Stride:to*x.Stride])
	copy(x.Row(to-from), p.set.centres)
	s.Gram = b.gramOf(from, to)
	p.ops.DescendAhead(p.theta, p.sum, x, s, b.pull.Rates[from:to], p.u.Slice(0, 2*x.Rows+2))
}
