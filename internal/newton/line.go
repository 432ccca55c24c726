package newton

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/fault"
)

// A Line is the search along one Newton step. The solver's point is at From + Length * Basis * Step.
type Line struct {
	From, Step []float64
	// Length is zero if no step is on trial.
	Length float64
	// Decrement is minus the loss's slope along Step at From, and Curvature is its second derivative there.
	Decrement, Curvature float64
}

// try moves the point to the given length along the line.
func (s *Solver) try(length float64) {
	s.Line.Length, s.LastStep = length, s.Problem.Ops.Apply(s.Point.Basis, s.Line.Step)
	floats.Scale(length, s.LastStep)
	s.Point.Theta = dense.Plus(s.Line.From, 1, s.LastStep)
}

// jump takes the whole step without a trial.
func (s *Solver) jump() {
	s.try(1)
	s.Line.From, s.Prior, s.Line.Length = s.Point.Theta, s.priorHere(), 0
}

// accepts judges a step by the slopes and curvatures at its ends. It passes if
// a convex loss is still falling, or if the loss is near a cubic and has not risen again by much.
func (s *Solver) accepts(t *family.Totals) bool {
	const (
		// harmlessMove is a change in u that cannot have overflowed a link.
		harmlessMove = 5
		// maxSurprise is the share of the first slope by which the last may differ from a cubic's.
		maxSurprise = 0.3
	)
	if !t.IsFinite() {
		return false
	}
	line, traits := &s.Line, s.Problem.Objective.Traits()
	slope := floats.Dot(t.Gradient, line.Step)
	tiny := s.isUnder(nearRounding, s.LastStep) || line.Decrement <= exactTolerance*s.Counts.Dispersion(s.Point.Rank())
	slopesAreRounding := s.isUnder(rounding, s.LastStep) || traits.Smooth && t.MaxMove < harmlessMove && tiny
	if slopesAreRounding || traits.Convex && slope <= 0 {
		return true
	}
	curvature := floats.Dot(s.Problem.Ops.Apply(t.Hessian, line.Step), line.Step)
	surprise := slope + line.Decrement - line.Length*(line.Curvature+curvature)/2
	return slope <= line.Decrement/2 && math.Abs(surprise) <= maxSurprise*line.Decrement
}

// backtrack shortens the step to where the slope would be zero if it were linear.
func (s *Solver) backtrack(t *family.Totals) error {
	const (
		leastFactor, mostFactor = 0.1, 0.5
		// A step that moves u by more than this many times its size is cut to that at once.
		farMove = 100
		// shortest is near the smallest number whose products are still normal.
		shortest = 1e-290
	)
	factor, line := leastFactor, &s.Line
	if slope := floats.Dot(t.Gradient, line.Step); t.IsFinite() {
		factor = min(mostFactor, max(leastFactor, line.Decrement/(line.Decrement+max(0, slope))))
	}
	if limit := farMove * max(1, s.Scales.Size(line.From)); t.MaxMove > limit && dense.Finite(t.MaxMove) {
		factor = min(factor, limit/t.MaxMove)
	}
	if !(line.Length*factor > shortest) {
		return fault.Because(fault.ErrNoMinimum, "no step along %s lowers the loss", s.LeadingTerms(s.Problem.Ops.Apply(s.Point.Basis, line.Step)))
	}
	s.try(line.Length * factor)
	return nil
}

// stepBackFromOverflow moves a warm start away from a new row whose exp(u) swamps
// all the others, since whitening by that row's Hessian would destroy the basis.
func (s *Solver) stepBackFromOverflow(t *family.Totals) bool {
	// A curvature of swamping times the usual is cut to bearable times it.
	const swamping, bearable = 1e6, 1e3
	size := floats.Norm(t.Gradient, 2)
	if s.Counts.Rows == 0 || size == 0 {
		return false
	}
	along := floats.ScaleTo(dense.Vector(s.Point.Rank()), 1/size, t.Gradient)
	curvature := floats.Dot(s.Problem.Ops.Apply(t.Hessian, along), along)
	if !(curvature > swamping*t.Weight) {
		return false
	}
	// That row's |z| is curvature / size, and its u must fall by the logarithm of the excess.
	s.Line.Step = floats.ScaleTo(along, -math.Log(curvature/t.Weight/bearable)*size/curvature, along)
	s.jump()
	return true
}
