package family

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/kernel"
)

// index is the family of the smooth losses that see a row through u = x'theta + offset.
type index struct{ base }

func newIndex(common base) *index {
	f := &index{common}
	t, shape := &f.traits, f.loss.Vector.Shape
	t.LinearPredictor, t.Mirrored, t.Exponential = true, f.loss.Vector.Length != nil, shape == kernel.Exp
	t.Convex = !f.loss.Nonconvex && f.loss.IsRegression() && (f.loss.Penalty.Rate == 0 || f.loss.Penalty.Shape == kernel.Identity)
	t.Quadratic = t.Convex && f.loss.Score == nil && shape == kernel.Identity
	t.Link = f.loss.IsRegression() && (f.loss.Outcome != rows.Real || shape == kernel.Sigmoid || shape == kernel.Exp)
	t.Counts = f.loss.Outcome == rows.NonNegative
	if f.loss.Outcome == rows.Binary {
		t.MinDispersion = 1 // separated rows have no noise, but say nothing of u either
	}
	if f.loss.Shrinks() {
		t.Shares = Even
	}
	return f
}

func (f *index) evaluate(e *Evaluator) {
	f.project(e)
	switch {
	case f.loss.Score != nil:
		f.differentiateCallback(e)
	case f.loss.Vector.Shape == kernel.Sigmoid:
		f.differentiateSigmoid(e)
	case f.loss.Vector.Shape == kernel.Exp:
		// exp(240) is above any outcome, and can still be squared.
		const maxExponent = 240
		f.ops.Min(e.Curvature, e.argument, e.repeated(maxExponent))
		f.ops.Exp(e.Curvature, e.Curvature)
		f.ops.Sub(e.Score, e.Curvature, f.target(e))
	default:
		f.differentiateIdentity(e)
	}
	f.weigh(e)
	f.setShares(e)
}

// project sets e's Z, its norms, its outcome and the argument of the score.
func (f *index) project(e *Evaluator) {
	c := e.at
	f.ops.Standardize(e.standard, e.argument, e.SquaredNorm, e.Rows.X, dense.WideVector(c.centre), dense.WideVector(c.scale), dense.WideVector(c.theta))
	e.whiten()
	e.setOutcome(f.loss.Outcome)
	if e.Rows.Offset != nil {
		f.ops.Add(e.argument, e.argument, e.Rows.Offset)
	}
	if f.loss.Vector.Residual {
		f.ops.Sub(e.argument, e.argument, e.outcome)
	}
}

// target returns what the score subtracts: a value for each row, or one for all.
func (f *index) target(e *Evaluator) []float64 {
	if f.loss.TargetIsOutcome() {
		return e.outcome
	}
	return e.repeated(f.loss.Vector.Target)
}

// weigh multiplies the Score and Curvature of rows of weight one by their weights.
func (f *index) weigh(e *Evaluator) {
	factor := e.Weight
	if gain := f.loss.Vector.Gain; gain != 1 {
		factor = e.a
		f.ops.Mul(factor, e.Weight, e.repeated(gain))
	}
	e.setProduct(&e.Score, e.Score, factor)
	e.setProduct(&e.Curvature, e.Curvature, factor)
}

// setShares sets the Noise, the Information and the Trace.
func (f *index) setShares(e *Evaluator) {
	f.ops.Mul(e.Noise, e.Score, e.Score)
	switch {
	case f.traits.Shares == Even:
		e.Trace = e.Weight
		return
	case f.loss.Score == nil && f.loss.Vector.Gain > 0:
		e.Information = e.Curvature // no shape has a negative slope
	default:
		f.ops.Max(e.Information, e.Curvature, e.repeated(0))
	}
	e.setProduct(&e.Trace, e.Information, e.SquaredNorm)
}

func (f *index) differentiateIdentity(e *Evaluator) {
	if f.loss.Vector.Gain == 1 {
		e.Curvature = e.ones[:len(e.Curvature)]
	} else {
		dense.Fill(e.Curvature, 1)
	}
	f.ops.Sub(e.Score, e.argument, f.target(e))
}

// differentiateSigmoid works out both tails, since the test for separation needs the digits of each.
func (f *index) differentiateSigmoid(e *Evaluator) {
	up, down := e.a, e.b
	f.ops.Mul(up, e.argument, e.repeated(e.at.K))
	f.ops.Mul(down, up, dense.MinusOne)
	f.ops.Sigmoid(up, up)
	f.ops.Sigmoid(down, down)
	f.ops.Mul(e.Curvature, up, down)
	f.ops.Mul(e.Curvature, e.Curvature, e.repeated(e.at.K))
	// The score is up (1 - target) - down target.
	target := f.target(e)
	f.ops.Mul(down, down, target)
	f.ops.Mul(e.c, up, target)
	f.ops.Sub(e.Score, up, e.c)
	f.ops.Sub(e.Score, e.Score, down)
}

// Steps of the central differences of a user's score, relative to the size of u.
const (
	// linkStep balances rounding against truncation where u has a natural unit.
	linkStep = 1e-6
	// unitlessStep is shorter, since a kink such as an expectile's may lie anywhere.
	unitlessStep = 1e-8
)

func (f *index) differentiateCallback(e *Evaluator) {
	u := e.probe[:3]
	for i, t := range e.argument {
		y, h := e.outcome[i], linkStep*(1+math.Abs(t))
		if size := math.Abs(t) + math.Abs(y); !f.traits.Link && size > 0 {
			h = unitlessStep * size
		}
		u[0], u[1], u[2] = t-h, t, t+h
		span := u[2] - u[0]
		f.loss.Score(u, y)
		e.Score[i], e.Curvature[i] = u[1], (u[2]-u[0])/span
	}
}

func (f *index) addHessian(e *Evaluator, sum dense.Matrix, from, to int) {
	e.AddSquares(sum, e.Z.Slice(from, to), e.Curvature[from:to])
}

// addForTuning adds what Complete needs of a model that shrinks.
func (f *index) addForTuning(e *Evaluator, t *Totals) {
	if !f.loss.Shrinks() {
		return
	}
	t.shrinkage += floats.Sum(f.pullFactors(e))
	f.ops.Mul(e.a, e.Weight, e.argument)
	f.ops.AddRows(dense.WideVector(t.weightedU), e.a, dense.Wide(e.Z))
}

func (f *index) pullOnTheta(c *Coordinates) []float64 {
	if !f.loss.ActsOnTheta() {
		return nil
	}
	if v := &f.loss.Vector; v.Shape == kernel.Identity && v.Target == 0 {
		c.skew = v.ShrinkSquare / v.Gain
	}
	first, _ := f.thetaDerivatives(c.Theta)
	return f.ops.ApplyT(c.Axes, first)
}

// thetaDerivatives returns the gradient of the terms in theta, and the diagonal of their Hessian, for a factor of one.
func (f *index) thetaDerivatives(theta []float64) (first, second []float64) {
	first, second = dense.Vector(len(theta)), dense.Vector(len(theta))
	for j, t := range theta {
		if f.loss.Shrinks() {
			first[j], second[j] = t, 1
		} else if j > 0 || !f.traits.Intercept {
			first[j], second[j] = f.loss.Penalty.derivatives(t)
		}
	}
	return first, second
}

// pullFactors returns each row's multiple of pullOnTheta.
func (f *index) pullFactors(e *Evaluator) []float64 {
	if !f.loss.Shrinks() {
		return e.Weight
	}
	f.ops.Mul(e.a, e.argument, e.argument)
	f.ops.Mul(e.a, e.a, e.repeated(f.loss.Vector.ShrinkSquare))
	f.ops.Add(e.a, e.a, e.repeated(f.loss.Vector.Shrink))
	f.ops.Mul(e.a, e.a, e.Weight)
	return e.a
}

func (f *index) wholeScores(e *Evaluator) ([]float64, dense.Matrix) {
	if e.at.pull == nil {
		return e.Score, e.Z
	}
	if e.whole.Cols != e.Z.Cols {
		e.whole = dense.New(e.scratch.Rows, e.Z.Cols)
	}
	whole, pull := e.whole.Slice(0, e.Z.Rows), dense.WideVector(e.at.pull)
	f.ops.Scale(dense.Wide(whole), e.Score, dense.Wide(e.Z))
	f.ops.AXPY(dense.Wide(whole), f.pullFactors(e), dense.Matrix{Data: pull, Rows: whole.Rows, Cols: len(pull)})
	return e.ones[:whole.Rows], whole
}

func (f *index) Complete(t *Totals, c *Coordinates) {
	dense.Mirror(t.Hessian)
	dense.Mirror(t.ScoreSquares)
	if c.pull == nil {
		return
	}
	factor := t.Weight
	if f.loss.Shrinks() {
		factor = t.shrinkage
	}
	floats.AddScaled(t.Gradient, factor, c.pull)
	_, second := f.thetaDerivatives(c.Theta)
	floats.Scale(factor, second)
	scaled := dense.New(c.Axes.Rows, c.Axes.Cols)
	f.ops.Scale(scaled, second, c.Axes)
	f.ops.AddOuter(t.Hessian, c.Axes, scaled)
	if square := f.loss.Vector.ShrinkSquare; square != 0 {
		// The derivative of u² theta is symmetric only at a solution, so take its symmetric part.
		theta, weightedU := kernel.RowMatrix(dense.Plus(dense.Vector(c.Rank()), square, c.pull)), kernel.RowMatrix(t.weightedU)
		f.ops.AddOuter(t.Hessian, theta, weightedU)
		f.ops.AddOuter(t.Hessian, weightedU, theta)
	}
	t.shrinkage = 0
	clear(t.weightedU)
}
