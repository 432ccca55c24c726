package online

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/census"
	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/newton"
)

// A solution is that of every row so far. Its forecasts are at its point.
type solution struct {
	exact.State
	forecasts []*forecast
	// gap is the forgotten rows' gradient there, less that of the quadratic model which the solver had.
	gap []float64
}

// solve returns the solution for the held rows, and the forgotten rows of s and of some other stages. It moves none of those.
func (s *Stream) solve(goal newton.Goal, others ...*Stage) (*solution, error) {
	out, table := &solution{State: exact.State{Census: new(census.Census)}}, exact.InMemory(s.held.Block)
	if s.stage == nil {
		if _, _, err := s.job.Begin(&out.State, table, goal); err != nil {
			return nil, err
		}
		return out, s.job.Solve(&out.State, table)
	}
	solver := &out.Solver
	*solver = s.stage.solver
	if solver.Restart(goal); len(solver.Point.Dropped) > 0 {
		solver.Widen(newton.WithIntercept(s.held.X, len(solver.Point.Theta)))
	}
	for _, stage := range others {
		solver.Include(&stage.solver)
	}
	for _, stage := range append([]*Stage{s.stage}, others...) {
		if !stage.close() {
			return nil, errOverflow
		}
		out.forecasts = append(out.forecasts, newForecast(stage))
	}
	return out, s.iterate(out, goal)
}

var errOverflow = fault.Because(fault.ErrDiverged, "the sums overflowed; rescale the data")

// forgotten adds up the forecasts at the solver's point.
func (o *solution) forgotten(at func(*forecast, *family.Point) *family.Totals) *family.Totals {
	sum := at(o.forecasts[0], &o.Solver.Point)
	for _, f := range o.forecasts[1:] {
		sum.Add(at(f, &o.Solver.Point))
	}
	return sum
}

// iterate is Newton's method for the forgotten rows. Each step solves their quadratic model together with the held rows.
func (s *Stream) iterate(o *solution, goal newton.Goal) error {
	const maxSteps = 40 // a far move of a link takes a step for each unit of u, but one or two are usual
	solver, prior := &o.Solver, o.forgotten((*forecast).startAt)
	for step := 1; ; step++ {
		from := solver.Point.Theta
		solver.Restart(goal)
		solver.Prior = prior
		s.job.Family.Resume(&solver.Point.Tuning, true)
		if err := s.job.Solve(&o.State, exact.InMemory(s.held.Block)); err != nil {
			return err
		}
		change, retuned := dense.Plus(solver.Point.Theta, -1, from), s.retune(o)
		prior = o.forgotten((*forecast).at)
		o.gap = dense.Plus(prior.Gradient, -1, solver.Prior.Gradient)
		if s.job.Family.Traits().Link && !goal.Lenient && prior.IsFinite() && !solver.Separation.Exists() {
			gap := prior.Clone()
			gap.AddDerivatives(-1, solver.Prior)
			if separated, err := solver.Separate(gap, change); separated {
				return err
			}
		}
		switch {
		case prior.IsFinite() && (o.isSettled(prior) || !retuned && o.isRounding(change) || step == maxSteps && goal.Lenient):
			return nil
		case step == maxSteps:
			return fault.Because(fault.ErrOrdered, "the estimate has moved too far along %s for the forgotten rows to follow; "+
				"shuffle the rows, or fit them as a table", solver.LeadingTerms(change))
		case !retuned:
			prior = o.shorten(from, change, prior)
		}
	}
}

// shorten halves a step until the loss is still falling at its end, or the gradient there is near the model's, and returns the totals there.
func (o *solution) shorten(from, change []float64, totals *family.Totals) *family.Totals {
	// maxMiss is a share of the change that the model predicts.
	const maxMiss, shortest = 0.5, 1e-9
	solver, g := &o.Solver, o.Solver.Problem.Ops
	offset := dense.Column(solver.Point.Offsets(g, dense.AsColumn(change)), 0)
	length, gap := floats.Norm(offset, 2), o.gap
	isShortEnough := func(share float64) bool {
		predicted := solver.Counts.Weight * length
		return totals.IsFinite() && (floats.Dot(gap, offset) <= (1-share)*predicted*length || floats.Norm(gap, 2) <= maxMiss*share*predicted)
	}
	for share := 1.0; !isShortEnough(share) && share > shortest; {
		share /= 2
		solver.Point.Theta = dense.Plus(from, share, change)
		totals = o.forgotten((*forecast).at)
		gap = dense.Plus(dense.Plus(totals.Gradient, -1, solver.Prior.Gradient), 1-share, g.Apply(solver.Prior.Hessian, offset))
	}
	return totals
}

// isRounding ends the search for a perfect fit, whose standard errors are only rounding too.
func (o *solution) isRounding(change []float64) bool {
	const rounding = 1e-12
	return o.Solver.Scales.Size(change) <= rounding*o.Solver.Scales.Size(o.Solver.Point.Theta)
}

// isSettled reports whether one more Newton step can close the gap between the forgotten rows' totals and their model.
func (o *solution) isSettled(totals *family.Totals) bool {
	// maxGap is in standard errors, and maxBend is a share of the curvature along any axis.
	const maxGap, maxBend = 0.5, 0.1
	solver, traits := &o.Solver, o.Solver.Problem.Objective.Traits()
	weight, dispersion := solver.Counts.Weight, solver.Counts.Dispersion(solver.Point.Rank())
	if traits.Quadratic {
		return true
	}
	if traits.Link && solver.Goal.Lenient {
		dispersion = max(dispersion, 1) // rows on the way to infinity have no noise, and need not be followed
	} else if traits.Link && !solver.Separation.Exists() {
		// On that way the gap is small beside the noise of other rows, but the curvature keeps falling.
		for j := range totals.Gradient {
			if math.Abs(totals.Hessian.Row(j)[j]-solver.Prior.Hessian.Row(j)[j]) > maxBend*weight {
				return false
			}
		}
	}
	return floats.Norm(o.gap, 2) <= maxGap*math.Sqrt(weight*dispersion)
}

// retune lets the family choose its settings from the residuals of all rows, at the solver's point. It reports whether they changed.
func (s *Stream) retune(o *solution) bool {
	p, weight := &o.Solver.Point, o.Solver.Counts.Weight
	var parts []func(float64) float64
	return s.job.Family.Retune(&p.Tuning, func(size float64) (share float64) {
		if parts == nil {
			parts = append(parts, s.heldWeightWithin(*p))
			for _, f := range o.forecasts {
				parts = append(parts, f.binned.weightWithin(f.offsetTo(p)))
			}
		}
		for _, weightWithin := range parts {
			share += weightWithin(size) / weight
		}
		return share
	})
}

func (s *Stream) heldWeightWithin(p family.Point) func(size float64) float64 {
	var residuals []float64
	e := s.stage.newEvaluator(s.stage.whiteCoordinates(p))
	eachBlock(e, s.held.Block, func(int) { residuals = append(residuals, e.Residuals()...) })
	return func(size float64) (weight float64) {
		for i, r := range residuals {
			if math.Abs(r) < size {
				weight += s.held.Weight[i]
			}
		}
		return weight * p.WeightScale
	}
}

// solveLeniently stops on the way to infinity, since later rows may give the loss a minimum. One very
// far row makes the way to an ordinary minimum look the same, so the warm-up is followed to the end.
func (s *Stream) solveLeniently() (*solution, error) {
	lenient, err := s.solve(newton.Goal{Polishing: s.stage == nil, Lenient: true})
	if err == nil && s.stage == nil && lenient.Solver.IsStillMoving() {
		if strict, err := s.solve(newton.Goal{}); err == nil && !strict.Solver.Separation.Exists() {
			return strict, nil
		}
	}
	return lenient, err
}
