package family

import (
	"slices"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// A Point is where rows are measured, with the axes around it: an offset e
// stands for the coefficients Theta + Basis e. Copies share storage, so its
// slices and matrices are replaced and never changed.
type Point struct {
	Theta []float64
	// Basis has a row for each coefficient, and a column for each direction that
	// the rows identify. The solver keeps the mean Hessian near the identity along these.
	Basis dense.Matrix
	// Dropped lists the coefficients that are held at zero. Their rows of Basis are zero.
	Dropped []int
	// WeightScale multiplies every weight, so that their squares stay in range.
	WeightScale float64
	Tuning
}

// Tuning holds the settings that a family chooses from the rows.
type Tuning struct {
	// K is the score's parameter, such as Huber's threshold. For a gradient it is the step of the differences.
	K float64
	// Scale is the median size of the residuals at the start.
	Scale float64
	// Rounds counts the updates of a threshold, a bandwidth or a mixture. Settled says that there will be no more.
	Rounds  int
	Settled bool

	// Mixing, if it has columns, multiplies each row of a user's gradients, so that they are nearly those of a loss.
	Mixing dense.Matrix

	// Grid is the step to which a quantile's outcome is rounded, or zero.
	Grid float64
	// Tied says that some value of that outcome is too common to be chance.
	Tied bool
	// Smoothing is the width over which a quantile's step function is smoothed.
	Smoothing float64
	// Bandwidth is zero while the quantile is sought, and the curvature is then
	// the slope of the smoothed score. Afterwards the curvature is a kernel estimate,
	// whose bandwidth is |Spread' x| if Spread has columns, and Bandwidth if not.
	Bandwidth float64
	Spread    dense.Matrix
	// Sparsity is one over the density of the residuals at the quantile.
	Sparsity float64
	// LastNearKink is Counts.NearKink at the previous Smoothing.
	LastNearKink float64
}

// Rank returns the number of directions that the rows identify.
func (p *Point) Rank() int { return p.Basis.Cols }

// Offsets returns e such that Basis e is the given changes of the coefficients, one to a column.
func (p *Point) Offsets(g dense.Algebra, changes dense.Matrix) dense.Matrix {
	square, offsets, kept := dense.New(p.Rank(), p.Rank()), dense.New(p.Rank(), changes.Cols), 0
	for j := range p.Theta {
		if !slices.Contains(p.Dropped, j) && kept < p.Rank() {
			copy(square.Row(kept), p.Basis.Row(j))
			copy(offsets.Row(kept), changes.Row(j))
			kept++
		}
	}
	if dense.IsUpper(square) {
		return g.Product(g.InverseUpper(square), offsets)
	}
	// The basis is triangular but for the order of its rows, so this is accurate at any condition number.
	return dense.Solve(square, offsets)
}
