package exact

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/census"
	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/newton"
)

// An Estimate is a finished fit.
type Estimate struct {
	Theta      []float64
	Dropped    []int
	Aliasing   newton.Aliasing
	Separation newton.Separation
	Tuning     family.Tuning
	Census     *census.Census
	// MaxDF limits the degrees of freedom of every combination.
	MaxDF float64
	// Forgetting, if not nil, holds the part of each coefficient's variance that is due to a stream's forgotten rows.
	Forgetting []float64

	// Variance is nil if the clusters are known only by their paths, as in format 1.
	// Deviations then holds each path less the estimate, with a row for each coefficient.
	Variance   *fold.Variance
	Deviations dense.Matrix
}

// A Remainder is what a stream's estimate of its forgotten rows adds to its sums.
type Remainder struct {
	// Gradient is the part of the sums' gradient that the solver has not seen.
	Gradient []float64
	// Errors is that of a [fold.Solution].
	Errors dense.Matrix
}

// Conclude takes one more Newton step from theta, and finishes the fold, which it uses up.
// The sums are at theta, along the given axes. A table has no remainder.
func (e *Engine) Conclude(s *newton.Solver, theta []float64, axes dense.Matrix, sums *Sums, remainder Remainder) (*Estimate, error) {
	g, traits, totals, rank := e.Ops(), e.Family.Traits(), sums.Totals, axes.Cols
	if err := sums.Census.CheckClusters(); err != nil {
		return nil, err
	}
	if sums.Fold == nil || totals.Rows <= float64(rank) {
		return nil, fault.Because(fault.ErrTooFewRows, "%.0f rows for %d coefficients", totals.Rows, rank)
	}
	gradient, hessian := dense.Vector(rank), totals.Hessian
	if copy(gradient, remainder.Gradient); traits.Smooth {
		copy(gradient, totals.Gradient)
	}
	root, influence, ok := e.Invert(hessian, axes)
	if !ok {
		return nil, fault.Because(fault.ErrNoMinimum, "the Hessian at the estimate is not positive definite")
	}
	out := &Estimate{Theta: dense.Plus(theta, -1, g.Apply(influence, gradient)), Dropped: s.Point.Dropped, Aliasing: s.Aliasing,
		Separation: s.Separation, Tuning: s.Point.Tuning,
		Census: sums.Census, MaxDF: max(1, e.Family.MaxDF(totals.Rows, rank))}
	if !traits.KeepsAllColumns {
		zeroRounding(out.Theta, &s.Scales)
	}
	if remainder.Errors.Rows > 0 {
		out.Forgetting = g.Variances(influence, g.Gram(remainder.Errors))
	}
	if sums.Fold.IsMultiplied() {
		out.Deviations = sums.Fold.Deviations(e.Bootstrap, influence, remainder.Errors)
		return out, nil
	}
	floats.Scale(-1, gradient)
	solution := fold.Solution{ToWhite: root, Influence: g.Product(axes, root), GradientChange: gradient, Errors: remainder.Errors,
		Shares: traits.Shares, Rows: totals.Rows, MaxDF: out.MaxDF}
	if information := e.Family.Information(totals); traits.Unsymmetric || !slices.Equal(information.Data, hessian.Data) {
		information = dense.SymmetricPart(information)
		if !traits.Smooth && traits.KeepsAllColumns {
			information = dense.Shifted(information, family.PenalisedFloor*dense.Trace(information))
		}
		if solution.ToWhite, ok = g.InverseRoot(information); !ok {
			return nil, fault.Because(fault.ErrNoMinimum, "the information at the estimate is not positive definite")
		}
		solution.Influence = g.Product(influence, g.Product(information, solution.ToWhite))
		if !traits.Smooth && !traits.KeepsAllColumns {
			solution.Design = g.Product(axes, solution.ToWhite)
		}
	}
	var err error
	out.Variance, err = sums.Fold.Finish(e.Bootstrap, solution)
	return out, err
}

// Invert returns the change to coordinates in which a Hessian's symmetric part is the identity,
// and the influence: the axes times the Hessian's inverse. It reports whether that part is definite.
func (e *Engine) Invert(hessian, axes dense.Matrix) (root, influence dense.Matrix, ok bool) {
	g := e.Ops()
	if root, ok = g.InverseRoot(dense.SymmetricPart(hessian)); !ok {
		return root, influence, false
	}
	if influence = g.Product(axes, root); e.Family.Traits().Unsymmetric {
		influence = g.Product(influence, dense.Inverse(g.Congruent(hessian, root)))
	}
	return root, g.Product(influence, dense.Transposed(root)), true
}

// zeroRounding clears the coefficients that are only rounding, which a perfect fit would otherwise find significant.
func zeroRounding(theta []float64, scales *newton.Scales) {
	const rounding = 1e-14
	least := rounding * scales.Size(theta)
	for j, peak := range scales.Peak {
		if peak > 0 && math.Abs(theta[j])*peak < least {
			theta[j] = 0
		}
	}
}
