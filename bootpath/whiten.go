package bootpath

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// A curvature describes the Hessian that the solver has just whitened.
type curvature struct {
	definite, saddle bool
	// weakest is the direction of least curvature, as coefficients, if the Hessian is not definite.
	weakest []float64
	// drift is the largest factor, up or down, by which the curvature along the
	// last basis has changed. growth is the largest factor up, which is along grown.
	drift, growth float64
	grown         []float64
	meat          dense.Matrix // in the new basis
}

// whiten makes the mean Hessian the identity, with each negative or vanishing
// eigenvalue replaced, and works out Newton's step.
func (p *plan) whiten(v *solver, s *sums) (curvature, error) {
	mean := dense.Scaled(1/s.weight, s.hessian)
	var shape curvature
	grown := 0
	for j := range mean.Rows {
		h := math.Abs(mean.Row(j)[j])
		if shape.drift = max(shape.drift, h, 1/h); h > shape.growth {
			shape.growth, grown = h, j
		}
	}
	shape.grown = dense.Column(v.basis, grown)

	t, ok := p.InverseRoot(mean)
	if shape.definite = ok; !ok {
		values, vectors, factorised := dense.Eigen(mean)
		if factorised {
			t, ok = p.InverseRoot(p.positivePart(values, vectors))
		}
		if !ok {
			return shape, because(ErrNoMinimum, "the Hessian cannot be factorised")
		}
		shape.saddle = values[0] < -1e-6*floats.Norm(values, math.Inf(1))
		shape.weakest = p.Apply(v.basis, dense.Column(vectors, 0))
		if shape.saddle {
			floats.Scale(1/math.Sqrt(-values[0]), shape.weakest)
		}
	}
	white := p.rebased(s, t)
	v.basis, v.seen, shape.meat = p.Product(v.basis, t), white.totals, white.meat
	if !dense.Finite(v.basis.Data...) || !white.isFinite() {
		return shape, because(ErrNoMinimum, "the loss has no curvature along %s", p.leadingTerms(v, v.lastStep))
	}
	p.rebasePrior(v, t)
	v.step = dense.Vector(v.rank())
	floats.ScaleTo(v.step, -1/s.weight, white.gradient)
	v.decrement, v.curve = -floats.Dot(white.gradient, v.step), floats.Dot(p.Apply(white.hessian, v.step), v.step)
	if dispersion := v.seen.dispersion(v.rank()); p.loss.Gradient != nil && dispersion > 0 {
		v.k = 1e-5 * math.Sqrt(dispersion)
	}
	return shape, nil
}

// positivePart rebuilds a matrix from the magnitudes of its eigenvalues, none too near zero.
func (p *plan) positivePart(values []float64, vectors dense.Matrix) dense.Matrix {
	least := 1e-8 * floats.Norm(values, math.Inf(1))
	if least == 0 {
		least = 1
	}
	sizes := make([]float64, len(values))
	for j, value := range values {
		sizes[j] = max(math.Abs(value), least)
	}
	rows := dense.Transposed(vectors)
	scaled := dense.New(rows.Rows, rows.Cols)
	p.Scale(scaled, sizes, rows)
	return p.ProductT(rows, scaled)
}
