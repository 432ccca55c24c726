package online

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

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
	// closed holds the complete totals of forgotten rows, at the solver's point and in its basis, as errors are.
	// open holds those of the newest, which are still in the coordinates.
	closed, open *family.Totals
	errors       sampleErrors
	witnesses    witnesses
	// bins is in the coordinates, and nil unless the family HasRamp. It knows rows of format 1, which have unbinnedWeight, only by their witnesses.
	bins           *bins
	unbinnedWeight float64
	// fold holds the scores of both, in the coordinates. traces is nil without clusters.
	fold   *fold.Fold
	traces *fold.Traces
	plan   fold.Plan
	// newRows and newImportance measure the rows since the last refresh.
	newRows, newImportance float64

	// These follow from the solver. forNewRows has the axes of coordinates.
	coordinates, forNewRows *family.Coordinates
	watch                   *newton.Watch
	limits                  limits
}

// newStage returns a stage of no rows, which has no fold yet.
func newStage(e *exact.Engine, solver newton.Solver) *Stage {
	s, rank := &Stage{engine: e, plan: fold.Plan{Packed: true}}, solver.Point.Rank()
	s.setSolver(solver)
	s.closed, s.open, s.errors.gradients = s.newTotals(), s.newTotals(), dense.New(witnessGroups, rank)
	if e.Family.Traits().HasRamp {
		s.bins = newBins(s.ramp(), rank)
	}
	return s
}

// startFold gives the first stage its fold.
func (s *Stage) startFold(clustered bool) {
	if s.fold = fold.New(s.solver.Point.Rank(), clustered); clustered {
		s.traces = new(fold.Traces)
		s.fold.KeepRegressors(s.engine.Family.Traits().Shares, s.engine.Features)
	}
}

// takeFold adds that of another stage, which must be in s's coordinates already.
func (s *Stage) takeFold(other *Stage) {
	if s.fold == nil {
		s.fold, s.traces, s.plan.Multiplied = other.fold, other.traces, other.plan.Multiplied
		return
	}
	if s.plan.Multiplied { // their slots might not fit together
		s.fold.Multiply(s.engine.Bootstrap)
		other.fold.Multiply(s.engine.Bootstrap)
	}
	if s.fold.Merge(s.engine.Ops(), other.fold); s.traces != nil {
		s.traces.Merge(other.traces)
	}
}

func (s *Stage) ramp() family.Ramp {
	return s.engine.Family.Ramp(&s.solver.Point.Tuning, &s.solver.Counts, s.solver.Point.Rank())
}

func (s *Stage) penaltyAt(p family.Point) *family.Totals {
	return family.PenaltyTotals(s.engine.Family, s.engine.Ops(), p, s.closed.Weight)
}

func (s *Stage) setSolver(solver newton.Solver) {
	e := s.engine
	solver.Prior, solver.Point.Settled = nil, true
	s.solver, s.coordinates = solver, family.NewLeverageCoordinates(e.Family, e.Ops(), solver.Point, solver.Counts.Weight, exact.TightSlack)
	// A bandwidth shrinks as the root of the rows. At half of each stage's own, all stages
	// together have as many rows within it as a table has, and about its bias.
	s.forNewRows = s.coordinates.WithBandwidth(0.5)
	s.watch = s.solver.NewWatch(s.coordinates)
	s.setLimits(1)
}

func (s *Stage) newTotals() *family.Totals {
	return s.engine.Family.NewTotals(s.solver.Point.Rank(), &s.solver.Point.Tuning)
}

// retrack chooses the clusters to track, given the survey of the held rows, which may be nil.
func (s *Stage) retrack(held *fold.Survey) {
	if s.traces != nil {
		s.plan.Tracked = s.fold.Retrack(s.traces, held, s.engine.Family.Traits().Shares)
	}
}

// stay keeps the solution for another stage, and lets the limits follow the rows that have come.
func (s *Stage) stay() {
	counts := &s.solver.Counts
	growth := 1 + s.newRows/counts.Rows
	counts.Rows, counts.Weight, counts.Noise = counts.Rows*growth, counts.Weight*growth, counts.Noise*growth
	s.solver.Point.Spread = dense.Scaled(1/math.Sqrt(growth), s.solver.Point.Spread)
	s.newRows, s.newImportance = 0, 0
	s.restate(s.solver)
	s.thinWitnesses()
	s.retrack(nil)
}

// isSteady closes the stage, and reports whether a new solution would be too near to be worth its cost.
func (s *Stage) isSteady() bool {
	const (
		// Without drift, the squared step in standard errors is the rank times the growth of the rows less one.
		maxGrowth = 6
		// With fewer rows, a step of some standard errors is far from quadratic. A new solution is cheap then.
		leastRows, leastPerTerm = 1 << 14, 200
		// The same holds for fewer clusters, whose own scores move with the solution.
		leastClusters = 1000
		// maxChange is the share by which the mean curvature along an axis may have changed.
		maxChange = 0.25
	)
	t, rank := s.closed, s.solver.Point.Rank()
	if !s.close() || s.solver.Counts.Rows < float64(max(leastRows, leastPerTerm*rank)) || s.newImportance > 2*s.newRows/s.solver.Counts.Rows {
		return false
	}
	if clusters := len(s.fold.ClusterKeys()); clusters > 0 && clusters < leastClusters {
		return false
	}
	for j := range rank {
		if math.Abs(t.Hessian.Row(j)[j]/t.Weight-1) > maxChange {
			return false
		}
	}
	return floats.Dot(t.Gradient, t.Gradient) < maxGrowth*t.Noise
}

// restate gives a closed stage another solver for the same solution, whose basis starts with the same axes.
func (s *Stage) restate(solver newton.Solver) {
	g, old, rank := s.engine.Ops(), s.coordinates, solver.Point.Rank()
	s.setSolver(solver)
	embedding := dense.Resized(dense.Identity(old.Rank()), old.Rank(), rank)
	if rank > old.Rank() {
		s.closed, s.errors = s.closed.Rebased(g, embedding), s.errors.transformed(g, embedding, embedding)
	}
	s.open = s.newTotals()
	if rank > old.Rank() || !slices.Equal(old.ToBasis().Data, s.coordinates.ToBasis().Data) {
		change := g.Product(g.Product(old.ToBasis(), embedding), s.coordinates.FromBasis())
		if s.fold.Rebase(g, change); s.bins != nil {
			s.bins = s.bins.rebased(g, change)
		}
	}
}

// add adds a block that a meter has measured.
func (s *Stage) add(b *meter) {
	s.open.Add(b.totals)
	s.newImportance += b.importance
	b.folder.AddTo(s.fold)
	b.folder.Flush(s.fold)
	if s.traces != nil {
		s.traces.Add(b.evaluator)
	}
	if s.bins != nil {
		s.bins.add(b.ops, &b.placed, b.evaluator.Weight, b.features)
	}
	s.witnesses.offer(b, witnessCount(s.engine))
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
	if c.closed, c.open, c.fold = s.closed.Clone(), s.open.Clone(), s.fold.Clone(); s.traces != nil {
		c.traces = new(*s.traces)
	}
	if c.errors, c.witnesses = s.errors.clone(), s.witnesses.snapshot(); s.bins != nil {
		c.bins = s.bins.with(dense.Clone(s.bins.sums))
	}
	return &c
}
