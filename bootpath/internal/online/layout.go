package online

import (
	"math"

	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// Layout stores or loads s.
func (s *Stream) Layout(c *stored.Codec, clustered bool) {
	e := s.settings.Engine
	layoutRows := func(b *rows.Buffer) { c.Buffer(b, e.Features, e.Family.Traits().Intercept, clustered) }
	layoutRows(&s.held)
	stored.Int(c, &s.refreshAt, s.settings.MaxHeld)
	stored.Optional(c, &s.stage, func(stage *Stage) {
		if c.Reading() {
			stage.engine, stage.solver = e, newton.Solver{Problem: e.Problem}
		}
		if c.Solver(&stage.solver); c.Format() == 1 {
			c.Format1Precision()
		}
		c.Float(&stage.newRows, &stage.newImportance)
		c.String(&s.separation)
		s.witnesses.layout(c, e, layoutRows)
		if c.Check(stage.solver.Counts.Rows > 0 && stage.solver.Counts.Weight > 0, "total"); !c.OK() {
			return
		}
		if c.Reading() {
			stage.setSolver(stage.solver)
		}
		if c.Format() == 1 {
			stage.migrate(c, clustered)
		} else {
			stage.layoutSums(c, clustered)
		}
	})
}

// IsMultiplied reports whether the stream's clusters go straight to the paths, as in format 1.
func (s *Stream) IsMultiplied() bool { return s.stage != nil && s.stage.plan.Multiplied }

func (s *Stage) layoutSums(c *stored.Codec, clustered bool) {
	rank := s.solver.Point.Rank()
	c.Totals(&s.closed, rank)
	c.Totals(&s.open, rank)
	fold.Layout(c, &s.fold, rank, clustered)
	s.plan.Layout(c)
	stored.Optional(c, &s.survey, func(survey *fold.Survey) { survey.Layout(c) })
	if c.Reading() && c.OK() {
		squares, paths := s.newTotals().HasScoreSquares(), 0
		if s.plan.Multiplied {
			paths = s.engine.Bootstrap.Paths
		}
		c.Check(s.closed.HasScoreSquares() == squares && s.open.HasScoreSquares() == squares && s.engine.Family.Information(s.open).Cols > 0 &&
			(s.survey != nil) == clustered && s.fold.Paths() == paths && s.plan.Weight == 0, "sum")
	}
}

// migrate reads the paths of format 1, and goes on from what they left.
func (s *Stage) migrate(c *stored.Codec, clustered bool) {
	e := s.engine
	sums := c.Format1Sweep(e.Family, &s.solver, e.Bootstrap.Paths)
	if !c.OK() {
		return
	}
	s.closed, s.open, s.fold = s.newTotals(), s.newTotals(), fold.FromMultiplied(e.Ops(), sums, clustered)
	if s.closed.Add(sums.Totals); s.closed.HasScoreSquares() && !sums.Totals.HasScoreSquares() {
		s.closed.ScoreSquares = e.Ops().Gram(dense.Scaled(1/math.Sqrt(float64(sums.Multiplied.Cols)), dense.Transposed(sums.Multiplied)))
	}
	c.Check(e.Family.Information(s.open).Cols > 0, "sum")
	if s.fold.Rebase(e.Ops(), s.coordinates.FromBasis()); clustered {
		s.survey, s.plan.Multiplied = new(fold.Survey), true
	}
}

func (w *witnesses) layout(c *stored.Codec, e *exact.Engine, layoutRows func(*rows.Buffer)) {
	w.rate = float64(witnessesPerStage(e)) / refreshGrowth
	c.Float(&w.untilNext)
	stored.Int(c, &w.draws, stored.MaxCount)
	stored.List(c, &w.stages, func(s *witnessStage) {
		if !c.OK() {
			return
		}
		c.Vector(&s.theta, len(e.Problem.Terms))
		layoutRows(&s.rows)
		stored.List(c, &s.standsFor, func(count *float64) { c.Float(count) })
		c.Check(len(s.standsFor) == s.rows.Len(), "sample")
	})
	c.Check(len(w.stages) > 0, "sample")
}
