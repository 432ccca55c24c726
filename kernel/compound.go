package kernel

import "github.com/sgdboot/sgdboot/kernel/internal/abi"

// DescendAhead takes the steps of [Ops.Descend] for a pull with the shape Identity,
// one centre and no free coefficient. Such a pull scales a whole lane, so a few rows
// can be projected together and their steps added as one matrix product.
//
// x has a row for each of s.Terms, and then the centre. Each Shift must be its row's inner
// product with the centre, and s.Gram is required. The overlaps in rates are not used.
// scratch is as wide as theta, has twice as many rows as x plus two, and is overwritten.
func (o Ops[T]) DescendAhead(theta, sum, x Matrix[T], s *Score[T], rates []PullRate[T], scratch Matrix[T]) {
	rows, cols := len(s.Terms), theta.Cols
	mustFit(s.Shape >= 0 && s.Shape <= Clip, "DescendAhead: the Score must have a Shape from Identity to Clip")
	if rows == 0 || !theta.is(x.Cols, cols) || !sumFits(&theta, &sum) || !x.is(rows+1, theta.Rows) || !scratch.is(2*rows+4, cols) || scratch.Stride < cols ||
		!s.multipliersFit(rows, cols) || !s.Gram.is(rows, rows) || len(rates) != rows {
		panic(misfit("DescendAhead", "theta and sum d×b with one stride and b a multiple of 64, x (n+1)×d for n Terms and rates, Gram n×n, W or Masks n×b, and scratch (2n+4)×b",
			theta.named("theta"), sum.named("sum"), x.named("x"), sized("Terms", s.Terms), sized("rates", rates), s.Gram.named("Gram"),
			s.W.named("W"), sized("Masks", s.Masks), scratch.named("scratch")))
	}
	// Each has a factor for every row of x, and below them one for theta.
	forTheta, forSum := scratch.Slice(0, rows+1), scratch.Slice(rows+2, 2*rows+3)
	o.Project(forTheta.Slice(0, rows), x.Slice(0, rows), theta)
	for j, width := 0, max(Tile, maxElements/rows&^(Tile-1)); j < cols; j += width {
		w, masks, ldw, ldm := s.multipliersAt(0, j)
		o.vector.Compound(forTheta.at(0, j), forSum.at(0, j), &s.Terms[0].Shift, &rates[0].Plain, &s.Gram.Data[0], w, masks,
			rows, min(width, cols-j), scratch.Stride, s.Gram.Stride, ldw, ldm, int(s.Shape), s.parameter())
	}
	o.multiply(abi.Scaled, &sum, &theta, x.Data, 1, x.Stride, &forSum)
	o.multiply(abi.Scaled, &theta, &theta, x.Data, 1, x.Stride, &forTheta)
}
