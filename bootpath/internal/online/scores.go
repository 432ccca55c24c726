package online

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
)

// This file makes the folded scores and shares follow a stage to another point.

// moveFold gives them the values that they have at the last point. toNext leads from the stage's basis to their new coordinates.
func (f *forecast) moveFold(toNext dense.Matrix) {
	s, g := f.stage, f.stage.engine.Ops()
	var recolouring dense.Matrix
	if f.calibrated != nil {
		recolouring = f.moveSmoothScores()
	} else {
		recolouring = s.recolouring(f.binned.scoreSquares())
		if f.moveClusters(); s.fold.HasRegressors() {
			s.regress(f.binned.scoreChanges())
		}
	}
	s.transformFold(recolouring, s.engine.Family.Information(s.closed), s.engine.Family.Information(f.totals), toNext)
	if s.fold.Clustered() {
		s.fold.Centre(g, g.ApplyT(toNext, f.totals.Gradient))
	}
}

// moveSmoothScores moves those of clusters, and returns the recolouring that does the rest.
func (f *forecast) moveSmoothScores() dense.Matrix {
	s, g, standsFor := f.stage, f.stage.engine.Ops(), f.stage.witnesses.standsFor()
	if f.binned != nil {
		f.calibrated.remainderTo(f.point, f.offset)
	}
	then, now := f.calibrated.then.scores, f.calibrated.now.scores
	before, after := squaresOf(g, then, standsFor), squaresOf(g, now, standsFor)
	recolouring := s.recolouring(before, after)
	if dense.Trace(before) > 0 {
		f.totals.Noise *= dense.Trace(after) / dense.Trace(before)
	}
	if f.totals.HasScoreSquares() {
		f.totals.ScoreSquares = g.Congruent(f.totals.ScoreSquares, recolouring)
	}
	if !f.moveClusters() || s.engine.Family.Traits().Shares == family.Even {
		return recolouring
	}
	hasLarge := f.calibrated.correctClusters()
	if !s.fold.HasRegressors() && f.binned == nil {
		return dense.Identity(now.Cols) // the clusters' moments have followed the step more closely than one matrix could
	}
	changes := dense.Clone(now)
	floats.Sub(changes.Data, then.Data[:len(changes.Data)])
	moved := s.regress(changes)
	if hasLarge {
		return dense.Identity(now.Cols)
	}
	floats.Add(moved.Data, then.Data[:len(moved.Data)])
	// What the regression leaves of the changes differs from row to row, so only the rows' own squares feel it.
	before = squaresOf(g, moved, standsFor)
	clusters := g.Congruent(s.fold.ClusterSquares(g), s.coordinates.ToBasis())
	wanted := g.Congruent(before, s.recolouring(before, after))
	floats.Sub(wanted.Data, before.Data)
	floats.Add(wanted.Data, clusters.Data)
	return s.recolouring(clusters, wanted)
}

// moveClusters gives each known share of the information its part of the change in the gradient. It reports whether there are clusters to move.
func (f *forecast) moveClusters() bool {
	s, g, step := f.stage, f.stage.engine.Ops(), f.offset
	if !s.fold.Clustered() || s.fold.IsMultiplied() {
		return false
	}
	information := s.engine.Family.Information(s.closed)
	if _, inverse, ok := s.engine.Invert(dense.Shifted(information, noCurvature*dense.Trace(information)), dense.Identity(len(step))); ok {
		step = g.Apply(inverse, dense.Plus(f.totals.Gradient, -1, s.closed.Gradient))
	}
	s.fold.Move(g, g.Apply(s.coordinates.ToBasis(), step))
	return true
}

// regress predicts the witnesses' changes of score from their regressors. If the fold adds those up, it moves its slots likewise.
func (s *Stage) regress(changes dense.Matrix) (predicted dense.Matrix) {
	g, kind, e := s.engine.Ops(), s.engine.Family.Traits().Shares, s.newEvaluator(s.coordinates)
	var regressors dense.Matrix
	var factors []float64
	scratch := dense.New(witnessBlockRows, 1+s.engine.Features)
	for _, group := range s.witnesses.groups {
		eachBlock(e, group.rows.Block, func(int) {
			factor, m := fold.Regressors(e, kind, scratch)
			if factors == nil {
				regressors = dense.New(s.witnesses.count(), m.Cols).Slice(0, 0)
			}
			regressors, factors = dense.WithRows(regressors, m), append(factors, factor...)
		})
	}
	if factors == nil {
		return changes
	}
	floats.Mul(factors, s.witnesses.standsFor())
	inverse, _ := regularInverse(g, weightedGram(g, regressors, factors))
	coefficients := g.Product(inverse, g.ProductT(regressors, changes))
	if s.fold.HasRegressors() {
		s.fold.MoveByRegression(g, g.Product(coefficients, s.coordinates.FromBasis()))
	}
	predicted = g.Product(regressors, coefficients)
	g.Scale(dense.Wide(predicted), factors, dense.Wide(predicted))
	return predicted
}

// squaresOf returns the squared scores of all forgotten rows, from witnesses' scores that are multiplied by what they stand for.
func squaresOf(g dense.Algebra, scores dense.Matrix, standsFor []float64) dense.Matrix {
	factors := make([]float64, len(standsFor))
	for i, count := range standsFor {
		factors[i] = 1 / count
	}
	return weightedGram(g, scores, factors)
}

// transformFold multiplies the folded scores by a matrix, and makes their shares follow the information from
// one value to another. Those are in the stage's basis, from which toNext leads to the fold's new coordinates.
func (s *Stage) transformFold(scores, before, after, toNext dense.Matrix) {
	g, shares, growth := s.engine.Ops(), dense.Identity(scores.Rows), 1.0
	if s.fold.Clustered() {
		shares = congruence(g, dense.SymmetricPart(before), dense.SymmetricPart(after), noCurvature)
		growth = math.Pow(floats.Norm(shares.Data, 2), 2) / float64(shares.Rows)
	}
	toBasis := s.coordinates.ToBasis()
	s.fold.Transform(g, g.Product(g.Product(toBasis, scores), toNext), g.Product(g.Product(toBasis, shares), toNext), growth)
}

// recolouring returns the congruence between two of the witnesses' sums of squares.
// It leaves alone the axes that have only rounding, and those that few witnesses have.
func (s *Stage) recolouring(then, now dense.Matrix) dense.Matrix {
	const noiseFloor = 1e-6 // of the mean variance
	_, sparseness := s.witnesses.uncertainty(then.Rows)
	return congruence(s.engine.Ops(), then, now, max(noiseFloor, sparseness))
}
