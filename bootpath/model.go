package bootpath

import (
	"cmp"
	"fmt"

	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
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
// of Vector, Score, Gradient and LaneGradient. With the first two the gradient
// is score(u, y) * x, where u = x'theta + offset.
//
// Its functions are called from several goroutines at once, and must not keep
// their arguments. A Loss is itself a Model.
type Loss struct {
	// Name labels the result. Stored state loads only into a loss of the same
	// name, so include any parameter that its functions depend on.
	Name    string
	Outcome Outcome

	// Vector is a score that the kernels compute.
	Vector *VectorScore

	// Score replaces each element of u by the loss's derivative at that u.
	// Automatic mode differentiates it, so it must be continuous there.
	Score func(u []float64, y float64)

	// Gradient sets every element of g to the row's gradient at theta.
	// Automatic mode differentiates it, so it must be smooth there. Such a model
	// has no intercept and takes no offset. It may also give estimating equations,
	// as for instruments, whose Jacobian is not symmetric.
	Gradient func(g, theta, x []float64, y float64)
	// LaneGradient is Gradient for many paths and a step's rows at once, at the
	// speed of the kernels. It is a [LaneFunc], and needs [Config.Manual].
	LaneGradient LaneGradient
	// Params names the elements of theta for Gradient and LaneGradient.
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
// is Target. For Sigmoid, a K of zero stands for 1. For Clip, it asks automatic
// mode to choose Huber's.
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

// lossOf returns a model's checked loss as the engines take it, and the names of a Gradient's parameters.
func lossOf(model Model) (loss family.Loss, params []string, err error) {
	if model == nil {
		return loss, nil, fault.Because(ErrConfig, "the model is nil")
	}
	l, err := model.Loss()
	if err != nil {
		return loss, nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	loss = family.Loss{Name: cmp.Or(l.Name, "custom"), Outcome: rows.Outcome(l.Outcome), Vector: family.VectorScore{Gain: 1},
		Score: l.Score, Gradient: l.Gradient, Mean: l.Mean, Nonconvex: l.Nonconvex, Penalty: family.Penalty(l.Penalty)}
	if l.LaneGradient != nil {
		loss.Lanes = l.LaneGradient.forEngine()
	}
	forms := 0
	for _, set := range []bool{l.Vector != nil, l.Score != nil, l.Gradient != nil, loss.Lanes != nil} {
		if set {
			forms++
		}
	}
	switch {
	case forms != 1:
		return loss, nil, fault.Because(ErrConfig, "a Loss needs exactly one of Vector, Score, Gradient and LaneGradient")
	case loss.HasParams() != (len(l.Params) > 0):
		return loss, nil, fault.Because(ErrConfig, "a Loss needs Params if and only if it has a Gradient or a LaneGradient")
	}
	if l.Vector != nil {
		loss.Vector = family.VectorScore(*l.Vector)
	}
	// Stored state names the K that is in effect, so both spellings of the plain sigmoid load it.
	if v := &loss.Vector; v.Shape == kernel.Sigmoid && v.K == 0 {
		v.K = 1
	}
	return loss, l.Params, loss.Check()
}
