package online

import (
	"math"

	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/newton"
)

// A Stage is a solution, with all that forgotten rows have left.
type Stage struct {
	engine *exact.Engine
	solver newton.Solver
	// closed holds the complete totals of forgotten rows, in the solver's basis.
	// open holds those of the newest, which are still in the coordinates.
	closed, open *family.Totals
	// fold holds the scores of both, in the coordinates. survey is nil without clusters.
	fold   *fold.Fold
	survey *fold.Survey
	plan   fold.Plan
	// newRows and newImportance measure the rows since the last refresh.
	newRows, newImportance float64

	// These follow from the solver.
	coordinates *family.Coordinates
	watch       *newton.Watch
	limits      limits
}

func firstStage(e *exact.Engine, solution *exact.State, clustered bool) *Stage {
	s, rank := &Stage{engine: e}, solution.Solver.Point.Rank()
	s.setSolver(solution.Solver)
	s.closed, s.open, s.fold = s.newTotals(), s.newTotals(), fold.New(rank, clustered)
	if clustered {
		s.survey = new(fold.Survey)
		s.retrack(solution.Survey)
	}
	return s
}

func (s *Stage) setSolver(solver newton.Solver) {
	e := s.engine
	solver.Prior, solver.PriorChange = nil, dense.Matrix{}
	s.solver, s.coordinates = solver, family.NewLeverageCoordinates(e.Family, e.Ops(), solver.Point, solver.Counts.Weight, exact.TightSlack)
	s.watch = s.solver.NewWatch(s.coordinates)
	s.setLimits(1)
}

func (s *Stage) newTotals() *family.Totals {
	return s.engine.Family.NewTotals(s.solver.Point.Rank(), &s.solver.Point.Tuning)
}

// moveTo brings a closed stage to a solution that had its totals as prior.
func (s *Stage) moveTo(solution *exact.State) {
	g, old, next := s.engine.Ops(), s.coordinates, &solution.Solver
	toNextBasis := g.Product(old.ToBasis(), next.PriorChange)
	s.closed = next.Prior.Clone()
	s.setSolver(*next)
	s.open = s.newTotals()
	s.fold.Rebase(g, g.Product(toNextBasis, s.coordinates.FromBasis()))
	if s.fold.Clustered() {
		s.fold.Move(g, s.coordinates.MoveOf(g, dense.Plus(next.Point.Theta, -1, old.Theta)))
		s.fold.Centre(g, g.ApplyT(s.coordinates.FromBasis(), s.closed.Gradient))
		s.retrack(solution.Survey)
	}
}

// retrack chooses the clusters to track, given the survey of the held rows, which may be nil.
func (s *Stage) retrack(held *fold.Survey) {
	s.plan.Tracked = s.fold.Retrack(s.survey, held, s.engine.Family.Traits().Shares)
}

// stay keeps the solution for another stage, and lets the limits follow the rows that have come.
func (s *Stage) stay() {
	counts := &s.solver.Counts
	growth := 1 + s.newRows/counts.Rows
	counts.Rows, counts.Weight, counts.Noise = counts.Rows*growth, counts.Weight*growth, counts.Noise*growth
	s.solver.Point.Spread = dense.Scaled(1/math.Sqrt(growth), s.solver.Point.Spread)
	s.newRows, s.newImportance = 0, 0
	g, old := s.engine.Ops(), s.coordinates
	s.setSolver(s.solver)
	s.fold.Rebase(g, g.Product(old.ToBasis(), s.coordinates.FromBasis()))
}

// add adds a block that a meter has measured.
func (s *Stage) add(b *meter) {
	s.open.Add(b.totals)
	s.newImportance += b.importance
	b.folder.AddTo(s.fold)
	b.folder.Flush(s.fold)
	if s.survey != nil {
		s.survey.Add(b.evaluator)
	}
}

// hasGrown reports whether the rows, their importance, or their information along any axis call for a refresh.
func (s *Stage) hasGrown() bool {
	counts, information := &s.solver.Counts, s.engine.Family.Information(s.open)
	for j := range information.Rows {
		if information.Row(j)[j] > 2*refreshGrowth*counts.Weight {
			return true
		}
	}
	return max(s.newImportance, s.newRows/counts.Rows) >= refreshGrowth
}

// close moves the open totals to the closed ones, and reports whether those are finite.
func (s *Stage) close() bool {
	if s.open.Rows > 0 {
		s.engine.Family.Complete(s.open, s.coordinates)
		s.closed.Add(s.coordinates.InBasis(s.engine.Ops(), s.open))
	}
	s.open.Clear()
	return s.closed.IsFinite()
}

func (s *Stage) clone() *Stage {
	c := *s
	if c.closed, c.open, c.fold = s.closed.Clone(), s.open.Clone(), s.fold.Clone(); s.survey != nil {
		c.survey = new(*s.survey)
	}
	return &c
}
