package family

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// gradient is the family of the losses that a user gives by one row's gradient, and of
// estimating equations. Their Hessian comes from central differences along the axes.
type gradient struct{ base }

func newGradient(common base) *gradient {
	common.traits.Shares, common.traits.Unsymmetric = General, true
	return &gradient{common}
}

const (
	// firstStep is the step of the differences before the size of the noise is known.
	firstStep = 1e-6
	// stepPerNoise sets it afterwards, as a share of the distance that one row's noise stands for.
	stepPerNoise = 1e-5
	// leastRelativeStep keeps a step from being lost in the rounding of a large coefficient.
	leastRelativeStep = 1e-8
)

func (f *gradient) Start(p *Point, _ *rows.Block) error {
	p.K = firstStep
	return nil
}

// NewTotals keeps the ScoreSquares, since a Hessian that may be indefinite says nothing of the noise.
func (f *gradient) NewTotals(rank int, _ *Tuning) *Totals { return NewTotals(rank, true) }

// Resume keeps the mixture, if rows that were measured with it are gone.
func (f *gradient) Resume(t *Tuning, forgotten bool) { t.Settled, t.Rounds = forgotten, 0 }

func (f *gradient) Tune(t *Tuning, p *Progress) (Action, error) {
	if dispersion := p.Totals.Dispersion(p.Basis.Cols); dispersion > 0 {
		t.K = stepPerNoise * math.Sqrt(dispersion)
	}
	if f.needsMixing(t, p) {
		f.mix(t, p)
		return Remeasure, nil
	}
	if p.Converged {
		if valley := f.findValley(p); valley != nil {
			return Stop, fault.Because(fault.ErrNoMinimum, "the rows do not identify %s", p.LeadingTerms(valley))
		}
	}
	return f.base.Tune(t, p)
}

// findValley returns a direction along which no row has a gradient, and the
// differences show only their own rounding as curvature. It is nil if there is none.
// A term that fits its few rows exactly has no gradient either, but has a real curvature.
func (f *gradient) findValley(p *Progress) []float64 {
	const noCurvature = 1e-8 // the rounding of differences, as an eigenvalue of a correlation
	values, vectors, ok := dense.Eigen(p.Totals.ScoreSquares)
	if !ok || values[0] >= noNoise*p.Totals.Noise/float64(len(values)) {
		return nil
	}
	unitRows := dense.Clone(p.Basis)
	for j := range unitRows.Rows {
		floats.Scale(1/floats.Norm(unitRows.Row(j), 2), unitRows.Row(j))
	}
	if _, curved := f.ops.InverseRoot(dense.Shifted(f.ops.Gram(unitRows), -noCurvature)); curved {
		return nil
	}
	return f.ops.Apply(p.Basis, dense.Column(vectors, 0))
}

func (f *gradient) evaluate(e *Evaluator) {
	e.setOutcome(f.loss.Outcome)
	f.gradientsAt(e, e.standard, 0, e.at.Theta)
	e.whiten()
	e.Score = e.Weight
	f.ops.Mul(e.Noise, e.Weight, e.Weight)
	clear(e.Trace)
}

// addHessian also sets the Trace of the rows.
func (f *gradient) addHessian(e *Evaluator, sum dense.Matrix, from, to int) {
	theta, axes := e.at.Theta, e.at.Axes
	if e.whole.Cols != len(theta) {
		e.whole = dense.New(3, len(theta))
	}
	axis, change, column := e.whole.Row(0), e.whole.Row(1), e.whole.Row(2)[:axes.Cols]
	gradients, weights, trace := e.scratch.Slice(0, to-from), e.Weight[from:to], e.Trace[from:to]
	factors, along := e.a[from:to], e.b[from:to]
	clear(trace)
	for k := range axes.Cols {
		for j := range axis {
			axis[j] = axes.Row(j)[k]
		}
		h := differenceStep(e.at.K, theta, axis)
		clear(change)
		for _, step := range [...]float64{-h, h} {
			f.gradientsAt(e, gradients, from, floats.AddScaledTo(e.probe[:len(theta)], theta, step, axis))
			f.ops.Div(factors, weights, e.repeated(2*step))
			f.ops.AddRows(dense.WideVector(change), factors, dense.Wide(gradients))
			f.ops.MulVec(along, dense.Wide(gradients), dense.WideVector(axis))
			f.ops.Mul(along, along, factors)
			f.ops.Add(trace, trace, along)
		}
		clear(column)
		f.ops.AddRows(column, change, axes)
		for j, derivative := range column {
			sum.Row(j)[k] += derivative
		}
	}
}

// gradientsAt sets dst to the gradients at theta of e's rows from the given one on. A row that was left out gets zeros.
func (f *gradient) gradientsAt(e *Evaluator, dst dense.Matrix, from int, theta []float64) {
	own, mixing := dst, e.at.Mixing
	if mixing.Cols > 0 {
		own = e.scaled.Slice(0, dst.Rows)
	}
	for i := range dst.Rows {
		if e.Weight[from+i] == 0 {
			clear(own.Row(i))
		} else {
			f.loss.Gradient(own.Row(i), theta, e.Rows.X.Row(from+i), e.outcome[from+i])
		}
	}
	if mixing.Cols > 0 {
		f.ops.Project(dense.Wide(dst), own, dense.Wide(mixing))
	}
}

// differenceStep lengthens the usual step along an axis if rounding would swallow it.
func differenceStep(usual float64, theta, axis []float64) float64 {
	relative := 0.0
	for j, t := range theta {
		if t != 0 {
			relative = max(relative, math.Abs(axis[j]/t))
		}
	}
	if relative == 0 {
		return usual
	}
	return max(usual, leastRelativeStep/relative)
}

func (f *gradient) pullOnTheta(*Coordinates) []float64 { return nil }

func (f *gradient) wholeScores(e *Evaluator) ([]float64, dense.Matrix) { return e.Score, e.Z }

func (f *gradient) Complete(t *Totals, _ *Coordinates) { dense.Mirror(t.ScoreSquares) }
