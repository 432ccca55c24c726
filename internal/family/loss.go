package family

import (
	"fmt"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/kernel"
)

// A Loss is what the engines need of a bootpath.Loss, which documents the fields.
type Loss struct {
	Name    string
	Outcome rows.Outcome
	// Vector has only a Gain of one if Score, Gradient or Lanes is set.
	Vector    VectorScore
	Score     func(u []float64, y float64)
	Gradient  func(g, theta, x []float64, y float64)
	Lanes     Lanes
	Mean      func(u float64) float64
	Nonconvex bool
	Penalty   Penalty
}

// A VectorScore is a bootpath.VectorScore.
type VectorScore struct {
	Shape                kernel.Shape
	K, Gain, Target      float64
	Residual             bool
	Shrink, ShrinkSquare float64
	Disturbance          float64
	Length               func(eigenvalue float64) float64
}

// A Penalty is a bootpath.Penalty.
type Penalty struct {
	Shape kernel.Shape
	Rate  float64
}

// derivatives returns the penalty's first two derivatives at t.
func (p Penalty) derivatives(t float64) (first, second float64) {
	if p.Shape == kernel.Identity {
		return p.Rate * t, p.Rate
	}
	q := 1 / (1 + t*t)
	return p.Rate * t * q * q, p.Rate * (1 - 3*t*t) * q * q * q
}

// Check refuses a loss whose numbers are out of range, or whose parts do not go together.
func (l *Loss) Check() error {
	refuse := func(format string, args ...any) error { return fault.Because(fault.ErrConfig, format, args...) }
	switch v, p := &l.Vector, l.Penalty; {
	case l.Outcome < rows.Real || l.Outcome > rows.NoOutcome:
		return refuse("unknown Outcome %d", l.Outcome)
	case v.Shape < kernel.Identity || v.Shape > kernel.Clip || v.Gain == 0 || v.K < 0 || v.Disturbance < 0 ||
		!dense.Finite(v.K, v.Gain, v.Target, v.Shrink, v.ShrinkSquare, v.Disturbance):
		return refuse("the VectorScore of %s has a shape or a number out of range", l.Name)
	case v.Shape == kernel.Positive && (!v.Residual || v.Gain < 0 || v.Target <= 0 || v.Target >= 1):
		return refuse("the shape Positive needs Residual, a positive Gain and a Target between 0 and 1")
	case l.Outcome != rows.NoOutcome && (l.Shrinks() || v.Disturbance != 0 || v.Length != nil):
		return refuse("Shrink, Disturbance and Length are for models with NoOutcome")
	case !dense.Finite(p.Rate) || p.Rate < 0 || p.Shape != kernel.Identity && p.Shape != kernel.Bump:
		return refuse("a penalty needs a finite strength that is not negative, and the shape Identity or Bump")
	case p.Rate != 0 && !l.IsRegression():
		return refuse("a penalty needs a regression model, and %s is not one", l.Name)
	}
	return nil
}

// HasParams reports whether the model gives whole gradients in parameters of its own, and so has no linear predictor.
func (l *Loss) HasParams() bool { return l.Gradient != nil || l.Lanes != nil }

// IsRegression reports whether the loss has an outcome and a linear predictor, and so takes an intercept and offsets.
func (l *Loss) IsRegression() bool { return !l.HasParams() && l.Outcome != rows.NoOutcome }

// Shrinks reports whether the gradient holds a multiple of theta that is no penalty.
func (l *Loss) Shrinks() bool { return l.Vector.Shrink != 0 || l.Vector.ShrinkSquare != 0 }

// ActsOnTheta reports whether the gradient has a part that is not along the row.
func (l *Loss) ActsOnTheta() bool { return l.Shrinks() || l.Penalty.Rate != 0 || l.HasParams() }

// TargetIsOutcome reports whether the score subtracts y from f(t). Otherwise it subtracts Vector.Target.
func (l *Loss) TargetIsOutcome() bool { return !l.Vector.Residual && l.Outcome != rows.NoOutcome }

// Identity tells losses apart in stored state. Its wording is part of the format.
func (l *Loss) Identity() string {
	v := &l.Vector
	return fmt.Sprintf("%s (%d %d %g %g %g %t %g %g %g %d %g)", l.Name, l.Outcome, v.Shape, v.K, v.Gain, v.Target,
		v.Residual, v.Shrink, v.ShrinkSquare, v.Disturbance, l.Penalty.Shape, l.Penalty.Rate)
}
