package online

import (
	"math"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// congruence returns t such that t' before t is after, or the identity unless both are definite.
// Both first get a floor, which is the given share of the mean diagonal of the smaller.
func congruence(g dense.Algebra, before, after dense.Matrix, share float64) dense.Matrix {
	floor := share * min(dense.Trace(before), dense.Trace(after)) / float64(before.Rows)
	before, after = dense.Shifted(before, floor), dense.Shifted(after, floor)
	rootBefore, okBefore := g.InverseRoot(before)
	rootAfter, okAfter := g.InverseRoot(after)
	if !okBefore || !okAfter {
		return dense.Identity(before.Rows)
	}
	// Triangular roots turn a nearly singular matrix further than it needs. Symmetric ones
	// do not, but cost too much for wide rows, whose few witnesses give them a high floor anyway.
	const maxSymmetric = 24
	if before.Rows <= maxSymmetric {
		return g.Product(g.Power(before, -0.5), g.Power(after, 0.5))
	}
	return g.Product(rootBefore, g.InverseUpper(rootAfter))
}

// weightedGram returns the sum over the rows z of m of weight z z'.
func weightedGram(g dense.Algebra, m dense.Matrix, weights []float64) dense.Matrix {
	sum, scratch := dense.New(m.Cols, m.Cols), dense.New(min(witnessBlockRows, m.Rows), m.Cols)
	for from := 0; from < m.Rows; from += witnessBlockRows {
		to := min(from+witnessBlockRows, m.Rows)
		g.AddSymmetric(sum, m.Slice(from, to), weights[from:to], scratch)
	}
	dense.Mirror(sum)
	return sum
}

// regularInverse inverts a Gram matrix where it can, and also returns the projection on the rest.
func regularInverse(g dense.Algebra, gram dense.Matrix) (inverse, rest dense.Matrix) {
	// Columns that repeat others, as the square of a dummy does, leave rounding well under ridge times their own size.
	const ridge, empty = 1e-9, 1e-20
	shifted, floors := dense.Clone(gram), make([]float64, gram.Rows)
	least := max(empty*dense.Trace(gram), math.Sqrt(math.SmallestNonzeroFloat64))
	for j := range floors {
		floors[j] = ridge*gram.Row(j)[j] + least
		shifted.Row(j)[j] += floors[j]
	}
	root, ok := g.InverseRoot(shifted)
	if !ok {
		return dense.New(gram.Rows, gram.Rows), dense.Identity(gram.Rows)
	}
	inverse, rest = g.Product(root, dense.Transposed(root)), dense.New(gram.Rows, gram.Rows)
	g.Scale(dense.Wide(rest), floors, dense.Wide(inverse))
	return inverse, dense.Transposed(rest)
}
