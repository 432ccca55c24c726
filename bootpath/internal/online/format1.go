package online

import (
	"math"

	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// A format1Stage holds the witnesses of the rows that format 1 measured at theta. It kept the sum of their quadratic models as it was.
type format1Stage struct {
	theta []float64
	witnessGroup
}

// migrate reads the witnesses and the paths of format 1, and goes on from what they left.
func (s *Stage) migrate(c *stored.Codec, clustered bool, layoutRows func(*rows.Buffer)) {
	e, g := s.engine, s.engine.Ops()
	var stages []format1Stage
	c.String(new(string)) // a message on separation
	c.Float(new(float64)) // the gap to the next witness
	stored.Int(c, &s.witnesses.draws, stored.MaxCount)
	stored.List(c, &stages, func(old *format1Stage) {
		if c.OK() {
			c.Vector(&old.theta, len(e.Problem.Terms))
			old.layout(c, layoutRows)
		}
	})
	c.Check(len(stages) > 0, "sample")
	sums := c.Format1Sweep(e.Family, &s.solver, e.Bootstrap.Paths)
	if c.Check(e.Family.Information(s.open).Cols > 0, "sum"); !c.OK() {
		return
	}
	s.fold = fold.FromMultiplied(g, sums, clustered)
	if s.closed.Add(sums.Totals); s.closed.HasScoreSquares() && !sums.Totals.HasScoreSquares() {
		s.closed.ScoreSquares = g.Gram(dense.Scaled(1/math.Sqrt(float64(sums.Multiplied.Cols)), dense.Transposed(sums.Multiplied)))
	}
	s.fold.Rebase(g, g.Product(s.catchUp(stages), s.coordinates.FromBasis()))
	if clustered {
		s.traces, s.plan.Multiplied = new(fold.Traces), true
	}
	if s.bins != nil {
		b := newBinned(s)
		s.bins, s.unbinnedWeight = b.all.with(b.sampled.smoothed(g, b.smoothing())).rebased(g, s.coordinates.FromBasis()), s.closed.Weight
	}
}

// catchUp adds the remainders of the earlier stages to the totals, as format 1
// did at each result, and pools their witnesses. It returns the recolouring of their scores.
func (s *Stage) catchUp(stages []format1Stage) dense.Matrix {
	g, now := s.engine.Ops(), s.solver.Point
	if !s.engine.Family.Traits().Smooth {
		s.engine.Family.Resume(&now.Tuning, true) // a sample needs a wide smoothing
	}
	projection, then := s.solver.Projection(), now
	scoresThen, scoresNow := dense.New(0, now.Rank()), dense.New(0, now.Rank())
	c, standsFor := calibrated{stage: s, evaluator: s.newEvaluator(s.coordinates)}, []float64(nil)
	for _, old := range stages {
		then.Theta, standsFor = old.theta, append(standsFor, old.standsFor...)
		before := c.measureGroup(s.whiteCoordinates(then), &old.witnessGroup, &scoresThen)
		after := c.measureGroup(s.whiteCoordinates(now), &old.witnessGroup, &scoresNow)
		if !s.engine.Family.Traits().Quadratic {
			s.closed.AddDerivatives(1, remainderOf(g, before, after, g.Apply(projection, dense.Plus(now.Theta, -1, old.theta))))
		}
		for i, count := range old.standsFor {
			s.witnesses.add(&old.rows.Block, i, count)
		}
	}
	if !s.engine.Family.Traits().Smooth {
		return dense.Identity(now.Rank())
	}
	return s.recolouring(squaresOf(g, scoresThen, standsFor), squaresOf(g, scoresNow, standsFor))
}
