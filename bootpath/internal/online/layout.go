package online

import (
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
			stage.solver = newton.Solver{Problem: e.Problem}
		}
		if c.Solver(&stage.solver); c.Format() == 1 {
			c.Format1Precision()
		}
		if c.Check(stage.solver.Counts.Rows > 0 && stage.solver.Counts.Weight > 0, "total"); !c.OK() {
			return
		}
		if c.Reading() {
			*stage = *newStage(e, stage.solver)
		}
		c.Float(&stage.newRows, &stage.newImportance)
		if c.Format() == 1 {
			stage.migrate(c, clustered, layoutRows)
		} else {
			stage.witnesses.layout(c, layoutRows)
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
	stored.Optional(c, &s.traces, func(traces *fold.Traces) { traces.Layout(c) })
	if clustered && !s.plan.Multiplied && c.OK() {
		if c.Reading() {
			s.fold.KeepRegressors(s.engine.Family.Traits().Shares, s.engine.Features)
		}
		s.fold.LayoutRegressors(c)
	}
	c.Matrix(&s.errors.gradients, witnessGroups, rank)
	stored.List(c, &s.errors.hessians, func(h *dense.Matrix) { c.Matrix(h, rank, rank) })
	if len(s.errors.hessians) == 0 && c.Reading() {
		s.errors.hessians = nil
	}
	c.Check(s.errors.hessians == nil || len(s.errors.hessians) == witnessGroups, "count")
	if s.bins != nil {
		c.Float(&s.bins.unit, &s.unbinnedWeight)
		c.Matrix(&s.bins.sums, nodeCount, featureCount(rank))
		c.Check(s.bins.unit > 0, "bandwidth")
	}
	if c.Reading() && c.OK() {
		squares, paths := s.newTotals().HasScoreSquares(), 0
		if s.plan.Multiplied {
			paths = s.engine.Bootstrap.Paths
		}
		c.Check(s.closed.HasScoreSquares() == squares && s.open.HasScoreSquares() == squares && s.engine.Family.Information(s.open).Cols > 0 &&
			(s.traces != nil) == clustered && s.fold.Paths() == paths && s.plan.Weight == 0, "sum")
	}
}

func (w *witnesses) layout(c *stored.Codec, layoutRows func(*rows.Buffer)) {
	c.Float(&w.untilNext)
	c.Check(w.untilNext >= 0, "sample")
	stored.Int(c, &w.draws, stored.MaxCount)
	stored.Int(c, &w.taken, stored.MaxCount)
	for k := range w.groups {
		w.groups[k].layout(c, layoutRows)
	}
}

func (g *witnessGroup) layout(c *stored.Codec, layoutRows func(*rows.Buffer)) {
	layoutRows(&g.rows)
	stored.List(c, &g.standsFor, func(count *float64) {
		c.Float(count)
		c.Check(*count > 0, "sample")
	})
	c.Check(len(g.standsFor) == g.rows.Len(), "sample")
}
