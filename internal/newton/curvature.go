package newton

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/fault"
)

// A curvature describes the Hessian that the solver has just whitened.
type curvature struct {
	// mean is the symmetric part of the mean Hessian in lastBasis, where it was the identity at the last point.
	mean, lastBasis dense.Matrix
	// reused says that it was not measured, and is that of the last point.
	definite, saddle, reused bool
	// weakest is the direction of least curvature, as coefficients, if the Hessian is not definite.
	weakest []float64
	// growth is the largest factor by which the curvature along an axis of the last basis has grown. grown is that axis.
	growth float64
	grown  []float64
}

// Eigenvalues, as shares of the largest.
const (
	// saddleEigenvalue is more negative than the error of a Hessian from differences.
	saddleEigenvalue = -1e-6
	// leastEigenvalue keeps a step finite along a flat direction.
	leastEigenvalue = 1e-8
)

// whiten changes the basis so that the mean Hessian is the identity, with each
// negative or vanishing eigenvalue replaced, and works out Newton's step. It
// returns the totals in the new basis.
func (s *Solver) whiten(t *family.Totals) (shape curvature, white *family.Totals, err error) {
	g, mean, grown := s.Problem.Ops, dense.Scaled(1/t.Weight, t.Hessian), 0
	unsymmetric := s.Problem.Objective.Traits().Unsymmetric
	if unsymmetric {
		mean = dense.SymmetricPart(mean)
	}
	s.Drift, shape.mean, shape.lastBasis = 0, mean, s.Point.Basis
	for j := range mean.Rows {
		h := math.Abs(mean.Row(j)[j])
		if s.Drift = max(s.Drift, h, 1/h); h > shape.growth {
			shape.growth, grown = h, j
		}
	}
	shape.grown = dense.Column(s.Point.Basis, grown)

	change, ok := g.InverseRoot(mean)
	if shape.definite = ok; !ok {
		values, vectors, factorised := dense.Eigen(mean)
		if factorised {
			change, ok = g.InverseRoot(positivePart(g, values, vectors))
		}
		if !ok {
			return shape, nil, fault.Because(fault.ErrNoMinimum, "the Hessian cannot be factorised")
		}
		shape.saddle = values[0] < saddleEigenvalue*floats.Norm(values, math.Inf(1))
		shape.weakest = g.Apply(s.Point.Basis, dense.Column(vectors, 0))
		if shape.saddle {
			floats.Scale(1/math.Sqrt(-values[0]), shape.weakest)
		}
	}
	white = t.Rebased(g, change)
	s.Point.Basis, s.Counts = g.Product(s.Point.Basis, change), white.Counts
	if !dense.Finite(s.Point.Basis.Data...) || !white.IsFinite() {
		return shape, nil, fault.Because(fault.ErrNoMinimum, "the loss has no curvature along %s", s.LeadingTerms(s.LastStep))
	}
	s.rebasePrior(change)
	step := floats.ScaleTo(dense.Vector(s.Point.Rank()), -1/t.Weight, white.Gradient)
	if s.Goal.Lenient && s.Prior != nil && s.Problem.Objective.Traits().Link {
		s.restOnFlatAxes(step)
	}
	if unsymmetric && shape.definite {
		step = g.Apply(dense.Inverse(dense.Scaled(1/t.Weight, white.Hessian)), step)
	}
	s.Line.Step, s.Line.Decrement, s.Line.Curvature = step, -floats.Dot(white.Gradient, step), floats.Dot(g.Apply(white.Hessian, step), step)
	return shape, white, nil
}

// positivePart rebuilds a matrix from the magnitudes of its eigenvalues, none too near zero.
func positivePart(g dense.Algebra, values []float64, vectors dense.Matrix) dense.Matrix {
	least := leastEigenvalue * floats.Norm(values, math.Inf(1))
	if least == 0 {
		least = 1
	}
	scaled := dense.Transposed(vectors)
	for j, value := range values {
		floats.Scale(math.Sqrt(max(math.Abs(value), least)), scaled.Row(j))
	}
	return g.Gram(scaled)
}
