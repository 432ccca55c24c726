package newton

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/fault"
)

// A Problem is what a solver minimises. It does not change.
type Problem struct {
	Objective family.Objective
	Ops       dense.Algebra
	// Terms names the coefficients, for messages.
	Terms []string
}

// A Goal says how far a solver must go.
type Goal struct {
	// Polishing says that passes are costly, so that the last step may be as long as a standard error.
	Polishing bool
	// Lenient accepts a point on the way to infinity if the loss has stopped
	// falling, since rows that are still to come may give it a minimum.
	Lenient bool
}

// A Solver is the state of Newton's method. Its slices and matrices are
// replaced and never changed, so a copy is independent of the original.
type Solver struct {
	Problem *Problem
	// Point is where the rows must be measured next or, once Done, the solution.
	Point    family.Point
	Aliasing Aliasing
	Scales   Scales
	Goal     Goal
	Done     bool
	// Separation is set once Done, if some terms have no finite estimate.
	Separation Separation

	// Counts are those of the last accepted point, where the Hessian is Counts.Weight times the identity.
	Counts family.Counts
	// Drift is the largest factor by which the curvature along an axis changed on the way to that point.
	Drift float64
	Line  Line
	// LastStep is the change in the coefficients that led to Point.
	LastStep        []float64
	Passes, Escapes int

	// Prior, if not nil, is the quadratic model at Line.From of rows that are gone.
	Prior *family.Totals
}

const (
	// A step may be the last if its squared length, in standard errors, is under a tolerance.
	// The error that it leaves is of the order of that square, over the root of the number of rows.
	exactTolerance, polishTolerance = 1e-6, 0.05
	// linkTolerance is looser, because maxLastMove bounds the error for a link directly.
	linkTolerance = 1
	// maxLastMove is the most that a last step may change any row's u. The Hessian changes by at most that share.
	maxLastMove = 0.02
	// maxDrift is the most that the curvature may have changed on the way to the last point.
	maxDrift = 2

	// A step of this share of the coefficients changes no digit, and one of nearRounding changes only the last few.
	rounding, nearRounding = 1e-14, 1e-9

	// MaxPasses is far above the few dozen that the hardest real tables take.
	MaxPasses = 1000
	// MaxEscapes limits the saddles that a solver leaves.
	MaxEscapes = 8
)

// Restart readies s for other rows, from where it is.
func (s *Solver) Restart(goal Goal) {
	s.Done, s.Goal, s.Passes, s.Escapes, s.Separation = false, goal, 0, 0, Separation{}
	s.LastStep = dense.Vector(len(s.Point.Theta))
	s.Line = Line{From: s.Point.Theta, Step: dense.Vector(s.Point.Rank())}
}

// Advance takes the complete totals at s's point, in its basis, and may change them.
func (s *Solver) Advance(t *family.Totals) error {
	traits := s.Problem.Objective.Traits()
	if s.Passes++; s.Passes > MaxPasses {
		return fault.Because(fault.ErrNoMinimum, "the solver was still moving along %s after %d passes", s.LeadingTerms(s.LastStep), MaxPasses)
	}
	if s.Widen(t.Novel) {
		return nil
	}
	heldRows, prior := t.Rows, s.priorHere()
	if prior != nil {
		t.Add(prior)
	}
	if t.Rows <= float64(s.Point.Rank()) {
		return fault.Because(fault.ErrTooFewRows, "%.0f rows for %d coefficients", t.Rows, s.Point.Rank())
	}
	if s.Line.Length > 0 && !s.accepts(t) {
		return s.backtrack(t)
	}
	if !t.IsFinite() {
		return fault.Because(fault.ErrDiverged, "the gradient of %s is not finite at the start; rescale the data or give another Start", traits.Name)
	}
	if s.Line.Length == 0 && traits.Exponential && s.stepBackFromOverflow(t) {
		return nil
	}
	arrival := s.Line
	s.Line.From, s.Line.Length, s.Prior = s.Point.Theta, 0, prior
	shape, white, err := s.whiten(t)
	if err != nil {
		return err
	}
	shape.reused = t.HessianIsReused
	return s.decide(arrival, shape, white, heldRows)
}

// decide chooses what follows an accepted point. arrival is the step that led to it.
func (s *Solver) decide(arrival Line, shape curvature, white *family.Totals, heldRows float64) error {
	traits, step := s.Problem.Objective.Traits(), s.Problem.Ops.Apply(s.Point.Basis, s.Line.Step)
	converged := s.isNear(arrival, step, shape.reused)
	if traits.Link {
		if s.Goal.Lenient && shape.definite && s.flatness() < lenientFlatness {
			s.Done = true
			return nil
		}
		if !shape.reused && s.mayBeSeparated(arrival) {
			if err := s.findSeparation(shape); err != nil || s.Separation.Exists() {
				s.Done = err == nil
				return err
			}
			converged = true // only far rows moved
		}
	}
	if converged && traits.Smooth && !shape.definite {
		return s.leaveSaddle(shape)
	}
	action, err := s.Problem.Objective.Tune(&s.Point.Tuning, &family.Progress{
		Totals: white, Basis: s.Point.Basis, HeldRows: heldRows, Polishing: s.Goal.Polishing,
		Decrement: s.Line.Decrement, StepIsRounding: s.isUnder(rounding, step), Converged: converged && s.Drift < maxDrift,
		Definite: shape.definite, Drift: s.Drift, Growth: shape.growth, Grown: shape.grown, LeadingTerms: s.LeadingTerms,
	})
	switch {
	case err != nil:
		return err
	case action == family.Step:
		s.try(1)
	case action == family.Stop && traits.Smooth:
		s.jump()
	}
	s.Done = action == family.Stop
	return nil
}

// isNear reports whether the next step, given as a change of the coefficients, is short enough to be the last.
func (s *Solver) isNear(arrival Line, step []float64, reusedHessian bool) bool {
	traits, decrement := s.Problem.Objective.Traits(), s.Line.Decrement
	if decrement == 0 {
		return true
	}
	// A whole step that does not quarter the decrement shows that only rounding is left.
	stalled := arrival.Length == 1 && decrement > arrival.Decrement/4 && s.isUnder(nearRounding, step)
	inErrors := s.SquaredError()
	near := stalled || inErrors <= exactTolerance
	switch {
	case traits.Quadratic:
		// One step solves it. The step must only be short enough for the noise to have been measured well.
		return near || s.Drift < maxDrift && inErrors <= s.Counts.Weight/4
	case traits.Link:
		if s.Goal.Polishing && inErrors <= linkTolerance && s.moveBound() <= maxLastMove {
			return true
		}
		// Steps by a reused Hessian shrink even on the way to infinity.
		return near && !reusedHessian && arrival.Length > 0 && s.Counts.MaxMove < settledMove
	}
	return near || s.Goal.Polishing && inErrors <= polishTolerance
}

// moveBound bounds the change in any row's u from the next step.
func (s *Solver) moveBound() float64 {
	return math.Sqrt(s.Counts.MaxSquaredNorm*s.Drift) * floats.Norm(s.Line.Step, 2)
}

// IsSteady reports whether a whole step of a smooth loss is on trial, from a point where the Hessian had changed little.
func (s *Solver) IsSteady() bool {
	return s.Line.Length == 1 && s.Drift < maxDrift && s.Problem.Objective.Traits().Smooth
}

// SquaredError returns the squared length of the next step, in standard errors.
func (s *Solver) SquaredError() float64 {
	return s.Line.Decrement / s.Counts.Dispersion(s.Point.Rank())
}

// IsAlmostDone reports whether the totals at s's point are likely to be the last
// that it needs, if the step on trial cuts the squared error by the given factor.
func (s *Solver) IsAlmostDone(contraction float64) bool {
	if s.Problem.Objective.Traits().Link && s.moveBound()*math.Sqrt(contraction) > maxLastMove {
		return false
	}
	return s.Goal.Polishing && s.IsSteady() && s.SquaredError()*contraction <= linkTolerance
}

// leaveSaddle moves along a direction of negative curvature.
func (s *Solver) leaveSaddle(shape curvature) error {
	if s.Escapes++; !shape.saddle || s.Escapes > MaxEscapes {
		return fault.Because(fault.ErrNoMinimum, "the loss is flat, or has a saddle, along %s", s.LeadingTerms(shape.weakest))
	}
	if s.Prior != nil {
		return fault.Because(fault.ErrOrdered, "later rows turned the minimum into a saddle along %s", s.LeadingTerms(shape.weakest))
	}
	// The size of one row's noise is the loss's own unit of distance, if there is any noise.
	const share, noNoise = 0.3, 1e-8
	length := math.Sqrt(s.Counts.Dispersion(s.Point.Rank()))
	if length < noNoise {
		length = 1
	}
	s.Point.Theta = dense.Plus(s.Line.From, share*length, shape.weakest)
	s.Line.From = s.Point.Theta
	return nil
}

func (s *Solver) rebasePrior(change dense.Matrix) {
	if s.Prior != nil {
		s.Prior = s.Prior.Rebased(s.Problem.Ops, change)
	}
}

// priorHere returns the prior at s's point.
func (s *Solver) priorHere() *family.Totals {
	if s.Prior == nil {
		return nil
	}
	here := *s.Prior
	here.Gradient = dense.Plus(here.Gradient, s.Line.Length, s.Problem.Ops.Apply(here.Hessian, s.Line.Step))
	return &here
}
