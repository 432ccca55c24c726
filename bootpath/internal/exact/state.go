package exact

import (
	"cmp"

	"github.com/sgdboot/sgdboot/bootpath/internal/census"
	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/newton"
)

// A State is how far the fit to a table has come.
type State struct {
	Solver newton.Solver
	// Census is that of the table, once its rows are checked.
	Census *census.Census
	// Survey is from the last pass over clustered rows.
	Survey *fold.Survey
	// reuses counts the passes since the last that measured the Hessian.
	reuses int
	// contraction is the factor by which the step after that pass should cut the squared error.
	// Newton's method about squares the error, which it measures against the noise of one row.
	contraction float64
}

// The most slack that coordinates may have. More calls for white ones, which cost as much as a Hessian.
const (
	// TightSlack keeps a cluster's leverage, which is summed from rough norms, within a small factor.
	TightSlack = 4
	// looseSlack costs the sums four digits. It suits rows, whose norms are made exact wherever they could matter.
	looseSlack = 1e4
	// fewRowsPerColumn is a height under which whitening the rows costs less than setting up other coordinates.
	fewRowsPerColumn = 20
)

// NextRequest returns the next pass for a solver over the given number of rows. With a plan, it is one that folds.
func (e *Engine) NextRequest(s *newton.Solver, tableRows int, clustered bool, plan *fold.Plan) *Request {
	slack := looseSlack
	if tableRows < fewRowsPerColumn*s.Point.Rank() {
		slack = 1
	} else if clustered {
		slack = TightSlack
	}
	r := &Request{Plan: plan, Survey: plan == nil, Stage: "solving"}
	if plan != nil {
		r.Coordinates, r.Stage = family.NewLeverageCoordinates(e.Family, e.Ops(), s.Point, s.Counts.Weight, slack), "bootstrap"
	} else {
		r.Coordinates = family.NewCoordinates(e.Family, e.Ops(), s.Point, slack)
	}
	if !s.Done {
		r.Watch = s.NewWatch(r.Coordinates)
	}
	return r
}

// NewPlan returns the plan for folding the rows that s has last accepted a point on.
func (e *Engine) NewPlan(s *newton.Solver, clusters int64, survey *fold.Survey) fold.Plan {
	size := fold.Size{Rows: s.Counts.Rows, Weight: s.Counts.Weight, Clusters: clusters, Rank: s.Point.Rank()}
	return fold.NewPlan(size, e.Family.Traits(), survey)
}

// step makes the next pass, and gives its totals to the solver unless that is done.
func (j *Job) step(s *State, t Table, clustered, folds, quiet bool) (*Request, *Sums, error) {
	var plan *fold.Plan
	if folds {
		plan = new(j.NewPlan(&s.Solver, s.Census.Clusters(), s.Survey))
	}
	r, solved := j.NextRequest(&s.Solver, t.Rows, clustered, plan), s.Solver.Done
	if r.Check = s.Census == nil; r.Check {
		r.Stage = "checking"
	}
	if quiet {
		r.Stage = ""
	}
	if r.SkipHessian = s.canReuseHessian(folds); r.SkipHessian {
		r.Survey = false
		s.reuses++
	}
	sums, err := j.Measure(t, r)
	switch {
	case err != nil:
		return nil, nil, err
	case r.SkipHessian:
		sums.Totals.Hessian = dense.Scaled(sums.Totals.Weight, j.Ops().Gram(r.Coordinates.FromBasis()))
		sums.Totals.HessianIsReused = true
	case r.Check:
		s.Census = sums.Census
		err = s.Census.CheckClusters()
	}
	if err == nil && !solved {
		s.Survey, err = cmp.Or(sums.Survey, s.Survey), s.Solver.Advance(r.Coordinates.InBasis(j.Ops(), sums.Totals))
	}
	if !r.SkipHessian {
		s.reuses, s.contraction = 0, s.Solver.SquaredError()/s.Solver.Counts.Weight
	}
	return r, sums, err
}

// staleSlowdown is the factor by which a reused Hessian leaves more of the squared error than it did when fresh.
const staleSlowdown = 2

func (s *State) isAlmostDone() bool {
	if s.reuses > 0 {
		return s.Solver.IsAlmostDone(staleSlowdown * s.contraction)
	}
	return s.Solver.IsAlmostDone(s.contraction)
}

// canReuseHessian reports whether the next pass can take the Hessian that the basis
// was made white for. A quadratic loss has it everywhere. For another, it can steer a few more
// steps of a steady descent, which spares wide rows most of a pass.
func (s *State) canReuseHessian(folds bool) bool {
	const (
		leastRank = 16 // under it, the Hessian is a small part of a pass
		// Further reuses pay only if each step cuts the squared error at least tenfold.
		fastContraction, mostReuses = 0.1, 3
	)
	solver, traits := &s.Solver, s.Solver.Problem.Objective.Traits()
	switch {
	case !solver.Goal.Polishing:
		return false
	case folds:
		return solver.Done && traits.Quadratic
	}
	isRecent := s.reuses == 0 || s.reuses < mostReuses && staleSlowdown*s.contraction < fastContraction
	return isRecent && solver.IsSteady() && traits.Convex && !traits.Quadratic && solver.Point.Rank() >= leastRank
}

// Solve runs the solver on rows in memory until it is done.
func (j *Job) Solve(s *State, t Table) (err error) {
	for !s.Solver.Done && err == nil {
		_, _, err = j.step(s, t, t.held.Clustered, false, true)
	}
	return err
}

// solveThenFold runs the solver, and folds at its solution. A pass that is
// likely to be the solver's last folds too, which usually saves one.
func (j *Job) solveThenFold(s *State, t Table, clustered bool) (*Estimate, error) {
	for {
		r, sums, err := j.step(s, t, clustered, s.Solver.Done || s.isAlmostDone(), false)
		if err != nil {
			return nil, err
		}
		if s.Solver.Done && r.Plan != nil {
			sums.Census = s.Census
			return j.Conclude(&s.Solver, r.Coordinates.Theta, r.Coordinates.Axes, sums, Remainder{})
		}
	}
}

// Fit fits a table. seen is the census of its rows if they are checked, and otherwise nil.
func (j *Job) Fit(t Table, seen *census.Census) (*Estimate, error) {
	s := &State{Census: seen}
	// Up to this size a pass takes milliseconds, and the solver runs until only rounding is left.
	const cheapRows = 1 << 16
	t, clustered, err := j.Begin(s, t, newton.Goal{Polishing: t.Rows > cheapRows})
	if err != nil {
		return nil, err
	}
	return j.solveThenFold(s, t, clustered)
}
