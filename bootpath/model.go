package bootpath

import (
	"fmt"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/kernel"
)

// A Model is anything that can state its loss. It returns an error if its own
// parameters are out of range.
type Model interface {
	Loss() (Loss, error)
}

// An Outcome is the set of values that Y may take.
type Outcome int

// The kinds of outcome.
const (
	Real        Outcome = iota
	Binary              // 0 and 1, or -1 and 1; the loss always sees 0 and 1
	NonNegative         // counts and rates
	NoOutcome           // Y is ignored, and there is no intercept
)

// A Loss describes a model by the gradient of one row's loss. Set exactly one
// of Vector, Score and Gradient. With the first two the gradient is
// score(u, y) * x, where u = x'theta + offset.
//
// Its functions are called from several goroutines at once, and must not keep
// their arguments. A Loss is itself a Model.
type Loss struct {
	// Name labels the result. Stored state loads only into a loss of the same
	// name, so include any parameter that Score or Gradient depends on.
	Name    string
	Outcome Outcome

	// Vector is a score that the kernels compute.
	Vector *VectorScore

	// Score replaces each element of u by the loss's derivative at that u.
	// Automatic mode differentiates it, so it must be continuous there.
	Score func(u []float64, y float64)

	// Gradient sets every element of g to the row's gradient at theta.
	// Automatic mode differentiates it, so it must be smooth there. Such a model
	// has no intercept and takes no offset.
	Gradient func(g, theta, x []float64, y float64)
	// Params names the elements of theta for Gradient.
	Params []string

	// Mean maps u to the mean outcome, for [Result.Predict]. It is monotone; nil is the identity.
	Mean func(u float64) float64

	// Nonconvex says that the loss may have saddles or several minima. It is
	// implied by Gradient, by a Bump penalty and by Length.
	Nonconvex bool

	// Penalty is added to the mean loss of a model with a score and an outcome.
	Penalty Penalty
}

// Loss returns l.
func (l Loss) Loss() (Loss, error) { return l, nil }

// A VectorScore gives the gradient
//
//	Gain * (f(t) - target) * x + (Shrink + ShrinkSquare * u²) * theta
//
// where f is Shape with parameter K. If Residual, t is u - y; otherwise it is u.
// The target is y if the model has an outcome and is not Residual; otherwise it
// is Target. For Clip, a K of zero asks automatic mode to choose Huber's.
type VectorScore struct {
	Shape           kernel.Shape
	K, Gain, Target float64
	Residual        bool

	// The remaining fields are for models with NoOutcome.

	Shrink, ShrinkSquare float64
	// Disturbance is the variance of a normal vector that manual mode adds to
	// each row's gradient. All paths share it, and multiply it by their multipliers.
	Disturbance float64
	// Length says that the minima are a mirrored pair near the leading
	// eigenvector of the rows' second moment, and gives their length from its eigenvalue.
	Length func(eigenvalue float64) float64
}

// A Penalty adds Rate * f(theta[j]) to the gradient of every coefficient but
// the intercept. f is [kernel.Identity] or [kernel.Bump].
type Penalty struct {
	Shape kernel.Shape
	Rate  float64
}

// slopes returns the penalty's first two derivatives at t.
func (p Penalty) slopes(t float64) (first, second float64) {
	if p.Shape == kernel.Identity {
		return p.Rate * t, p.Rate
	}
	q := 1 / (1 + t*t)
	return p.Rate * t * q * q, p.Rate * (1 - 3*t*t) * q * q * q
}

func (l *Loss) check() error {
	forms := 0
	for _, set := range []bool{l.Vector != nil, l.Score != nil, l.Gradient != nil} {
		if set {
			forms++
		}
	}
	v, p := l.vector(), l.Penalty
	switch {
	case forms != 1:
		return because(ErrConfig, "a Loss needs exactly one of Vector, Score and Gradient")
	case (l.Gradient != nil) != (len(l.Params) > 0):
		return because(ErrConfig, "a Loss needs Params if and only if it has a Gradient")
	case l.Outcome < Real || l.Outcome > NoOutcome:
		return because(ErrConfig, "unknown Outcome %d", l.Outcome)
	case v.Shape < kernel.Identity || v.Shape > kernel.Clip || v.Gain == 0 || v.K < 0 || v.Disturbance < 0 ||
		!dense.Finite(v.K, v.Gain, v.Target, v.Shrink, v.ShrinkSquare, v.Disturbance):
		return because(ErrConfig, "the VectorScore of %s has a shape or a number out of range", l.Name)
	case v.Shape == kernel.Positive && (!v.Residual || v.Gain < 0 || v.Target <= 0 || v.Target >= 1):
		return because(ErrConfig, "the shape Positive needs Residual, a positive Gain and a Target between 0 and 1")
	case l.Outcome != NoOutcome && (l.shrinks() || v.Disturbance != 0 || v.Length != nil):
		return because(ErrConfig, "Shrink, Disturbance and Length are for models with NoOutcome")
	case !dense.Finite(p.Rate) || p.Rate < 0 || p.Shape != kernel.Identity && p.Shape != kernel.Bump:
		return because(ErrConfig, "a penalty needs a finite strength that is not negative, and the shape Identity or Bump")
	case p.Rate != 0 && !l.isRegression():
		return because(ErrConfig, "a penalty needs a regression model, and %s is not one", l.Name)
	}
	return nil
}

// callbackScore stands in for the VectorScore of a loss that has none.
var callbackScore = VectorScore{Gain: 1}

func (l *Loss) vector() *VectorScore {
	if l.Vector == nil {
		return &callbackScore
	}
	return l.Vector
}

func (l *Loss) hasShape(s kernel.Shape) bool { return l.Vector != nil && l.Vector.Shape == s }
func (l *Loss) isRegression() bool           { return l.Gradient == nil && l.Outcome != NoOutcome }
func (l *Loss) isQuantile() bool             { return l.hasShape(kernel.Positive) }
func (l *Loss) shrinks() bool                { return l.vector().Shrink != 0 || l.vector().ShrinkSquare != 0 }

// actsOnTheta reports whether the gradient has a part that is not along the row.
func (l *Loss) actsOnTheta() bool { return l.shrinks() || l.Penalty.Rate != 0 || l.Gradient != nil }

func (l *Loss) isConvex() bool {
	return !l.Nonconvex && l.isRegression() && (l.Penalty.Rate == 0 || l.Penalty.Shape == kernel.Identity)
}

func (l *Loss) isLeastSquares() bool { return l.hasShape(kernel.Identity) && l.isConvex() }

// hasLink reports whether u has a natural unit, over which the curvature
// changes severalfold. Only such losses can be separated.
func (l *Loss) hasLink() bool {
	return l.isRegression() && (l.Outcome != Real || l.hasShape(kernel.Sigmoid) || l.hasShape(kernel.Exp))
}

// target returns what is subtracted from f(t) for a row with outcome y.
func (l *Loss) target(y float64) float64 {
	if v := l.vector(); v.Residual || l.Outcome == NoOutcome {
		return v.Target
	}
	return y
}

// identity tells losses apart in stored state.
func (l *Loss) identity() string {
	v := l.vector()
	return fmt.Sprintf("%s (%d %d %g %g %g %t %g %g %g %d %g)", l.Name, l.Outcome, v.Shape, v.K, v.Gain, v.Target,
		v.Residual, v.Shrink, v.ShrinkSquare, v.Disturbance, l.Penalty.Shape, l.Penalty.Rate)
}
