package exact

import (
	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// A Round is one pass of a fit whose table is in shards. It does not change.
// Its sums are in the solver's basis, which every machine agrees on.
type Round struct {
	engine *Engine
	solver newton.Solver
	// plan is that of the last round, which folds.
	plan fold.Plan
}

// NewRound returns a round for Layout to load.
func (e *Engine) NewRound() *Round {
	return &Round{engine: e, solver: newton.Solver{Problem: e.Problem}}
}

// FirstRound solves a sample of the table.
func (j *Job) FirstRound(sample rows.Block) (*Round, error) {
	solver, err := j.WarmStart(sample, newton.Goal{Polishing: true}, true)
	return &Round{engine: j.Engine, solver: solver}, err
}

// Folds reports whether this is the last round.
func (r *Round) Folds() bool { return r.solver.Done }

// Measure checks and sums one shard.
func (r *Round) Measure(j *Job, shard Table) (*Sums, error) {
	var plan *fold.Plan
	if r.Folds() {
		plan = &r.plan
	}
	// A round is costly, so take coordinates that suit clusters and bound a step's effect closely.
	request := r.engine.NextRequest(&r.solver, shard.Rows, true, plan)
	request.Check = true
	sums, err := j.Measure(shard, request)
	if err != nil {
		return nil, err
	}
	if sums.Totals = request.Coordinates.InBasis(j.Ops(), sums.Totals); sums.Fold != nil {
		sums.Fold.Rebase(j.Ops(), request.Coordinates.ToBasis())
	}
	return sums, nil
}

// Check refuses sums that cannot be those of all shards in this round.
func (r *Round) Check(all *Sums) error {
	e, s, totals := r.engine, &r.solver, all.Totals
	expected, paths := e.Family.NewTotals(1, &s.Point.Tuning), 0
	if r.plan.Multiplied && all.Census.Conventions.Clustered {
		paths = e.Bootstrap.Paths
	}
	switch {
	case totals.Rank() != s.Point.Rank() || e.Family.Information(totals).Cols < e.Family.Information(expected).Cols ||
		!r.Folds() && totals.HasScoreSquares() != expected.HasScoreSquares() ||
		all.Fold != nil && (!r.Folds() || all.Fold.Paths() != paths) ||
		totals.Novel.Rows > 0 && totals.Novel.Cols != len(e.Problem.Terms):
		return fault.Because(fault.ErrMismatch, "the summary comes from another model, seed or warm start")
	case s.Passes > 0 && s.Counts.Rows != float64(all.Census.Rows):
		return fault.Because(fault.ErrMismatch, "the summary has %d rows and the last round had %.0f: a shard is missing or extra",
			all.Census.Rows, s.Counts.Rows)
	}
	return nil
}

// Next returns the round that follows from checked sums.
func (r *Round) Next(all *Sums) (*Round, error) {
	next, totals := &Round{engine: r.engine, solver: r.solver}, all.Totals.Clone()
	next.solver.Counts.Rows = totals.Rows // for Check, even if the point is not accepted
	if err := next.solver.Advance(totals); err != nil {
		return nil, err
	}
	if next.Folds() {
		next.plan = r.engine.NewPlan(&next.solver, all.Census.Clusters(), all.Survey)
	}
	return next, nil
}

// Conclude returns the fit from the checked sums of the last round, and leaves them as they are.
func (r *Round) Conclude(all *Sums) (*Estimate, error) {
	return r.engine.Conclude(&r.solver, r.solver.Point.Theta, r.solver.Point.Basis, all.Clone(), Remainder{})
}

// Layout stores or loads r.
func (r *Round) Layout(c *stored.Codec) {
	c.Solver(&r.solver)
	// A quantile has no information to fold with until it has a bandwidth.
	f := r.engine.Family
	c.Check(!r.Folds() || f.Information(f.NewTotals(1, &r.solver.Point.Tuning)).Cols > 0, "bandwidth")
	if c.Format() > 1 {
		r.plan.Layout(c)
		return
	}
	// Some shards may have been summed for the paths already, and their clusters may span the others.
	if c.Format1Precision(); c.OK() && r.Folds() {
		r.plan = r.engine.NewPlan(&r.solver, 0, nil)
		r.plan.Multiplied = true
	}
}
