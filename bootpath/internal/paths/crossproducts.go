package paths

import "github.com/sgdboot/sgdboot/kernel"

// crossProducts are all that least squares needs of a block's rows, if those of a step
// share a multiplier w. With the gain g and the residual r at the anchor, the step adds
//
//	w * (Σ g x x' theta + Σ g r x)
//
// to a lane's offset theta, and all the lanes share the two sums.
type crossProducts[T kernel.Float] struct {
	matrices kernel.Matrix[T] // the first sum of each step, one below another
	vectors  []kernel.Term[T] // the second, in the same order, as shifts

	gains, residuals []T
	scaled, vector   kernel.Matrix[T]
}

func newCrossProducts[T kernel.Float](steps, batch, terms int) crossProducts[T] {
	return crossProducts[T]{matrices: kernel.NewMatrix[T](steps*terms, terms), vectors: make([]kernel.Term[T], steps*terms),
		gains: make([]T, batch), residuals: make([]T, batch), scaled: kernel.NewMatrix[T](batch, terms), vector: kernel.NewMatrix[T](1, terms)}
}

// crossProductsPay compares the multiply-adds of a step, for each coefficient. Forming the
// products costs about as much as one more lane for each row.
func crossProductsPay(s *Settings, halfLive bool) bool {
	// Shorter steps are ruled by the cost of their calls.
	const minBatch = 8
	// Adding the product to theta is a pass of its own, which costs as much as a few more terms.
	const addingCost = 4
	moving, terms, batch := int64(laneCount(s.Paths)), int64(len(s.Terms)), int64(s.Batch)
	if halfLive {
		moving /= 2
	}
	return batch >= minBatch && (terms+addingCost)*(moving+batch) < 2*batch*moving
}

func (l *laneSet[T]) packCrossProducts(b *block[T]) {
	c, batch, cols := &b.crossProducts, l.settings.Batch, l.paddedTerms(b)
	clear(c.matrices.Data)
	for step := range b.tokens {
		x := b.x.Slice(step*batch, min((step+1)*batch, b.in.x.Rows))
		for i, term := range b.terms[step*batch:][:x.Rows] {
			c.gains[i], c.residuals[i] = term.Gain, term.Shift-term.Target
		}
		scaled := c.scaled.Slice(0, x.Rows).Columns(0, cols)
		l.ops.Scale(scaled, c.gains[:x.Rows], x.Columns(0, cols))
		l.ops.AddOuter(c.matrices.Slice(step*l.terms, (step+1)*l.terms).Columns(0, cols), x, scaled)
		l.ops.Project(c.vector.Columns(0, cols), kernel.RowMatrix(c.residuals[:x.Rows]), scaled)
		for j, sum := range c.vector.Row(0) {
			c.vectors[step*l.terms+j] = kernel.Term[T]{Shift: sum, Gain: 1}
		}
	}
}

// addByCrossProducts adds to theta the step that begins at row from. The first row of p.w has its multipliers.
func (p *panel[T]) addByCrossProducts(b *block[T], from int, theta kernel.Matrix[T]) {
	first := from / p.settings.Batch * theta.Rows
	c, u := &b.crossProducts, p.u.Columns(0, theta.Cols)
	p.ops.Project(u, c.matrices.Slice(first, first+theta.Rows), theta)
	theta, u = wholeTiles(theta), wholeTiles(u)
	p.ops.Shrink(theta, u, &kernel.Score[T]{Terms: c.vectors[first : first+theta.Rows], W: repeatedRow(p.w, u)})
}
