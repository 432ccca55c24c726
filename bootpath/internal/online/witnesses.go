package online

import (
	"math"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// witnesses are a small sample of the forgotten rows, drawn by importance.
type witnesses struct {
	stages []witnessStage
	// rate is the number of witnesses for each unit of importance.
	rate float64
	// untilNext is the importance that must pass before the next row is taken, and draws counts such gaps.
	untilNext float64
	draws     int64
}

// A witnessStage holds the witnesses of the rows that were measured at theta.
type witnessStage struct {
	theta []float64
	rows  rows.Buffer
	// standsFor is the number of rows that each stands for.
	standsFor []float64
}

// witnessesPerStage is enough to give a remainder to a few percent, within a few megabytes.
func witnessesPerStage(e *exact.Engine) int {
	const usual, perTerm, maxBytes = 512, 2, 4 << 20
	return min(max(usual, perTerm*len(e.Problem.Terms)), maxBytes/rows.BytesPerRow(e.Features))
}

func (w *witnesses) beginStage(e *exact.Engine, theta []float64) {
	// Room for a quarter more than expected keeps the steady state from allocating.
	room := witnessesPerStage(e) * 5 / 4
	stage := witnessStage{theta: theta, standsFor: make([]float64, 0, room)}
	stage.rows.Reserve(room, e.Features)
	w.stages, w.rate = append(w.stages, stage), float64(witnessesPerStage(e))/refreshGrowth
	w.drawGap()
}

// drawGap makes the gaps exponential, so that no period in the rows can hide from the sample.
func (w *witnesses) drawGap() {
	w.draws++
	w.untilNext = -math.Log1p(-rows.Uniform(0, uint64(w.draws))) / w.rate
}

// offer takes the witnesses of a block that was just forgotten.
func (w *witnesses) offer(b *meter) {
	if b.limits.none || b.importance < w.untilNext {
		w.untilNext -= b.importance
		return
	}
	stage, block := &w.stages[len(w.stages)-1], &b.evaluator.Rows
	for i := range block.Len() {
		importance := b.importanceOf(i)
		if w.untilNext -= importance; w.untilNext <= 0 && importance > 0 {
			stage.rows.AppendRow(block, i)
			stage.standsFor = append(stage.standsFor, -1/math.Expm1(-importance*w.rate))
			w.drawGap()
		}
	}
}

func (w *witnesses) clone() witnesses {
	c := *w
	c.stages = slices.Clone(w.stages)
	for i := range c.stages {
		stage := &c.stages[i]
		stage.rows, stage.standsFor = stage.rows.Snapshot(), slices.Clip(stage.standsFor)
	}
	return c
}

// weighted returns the witnesses with their weights times standsFor to the given power.
func (s *witnessStage) weighted(power float64) rows.Block {
	b := s.rows.Block
	b.Weight = slices.Clone(b.Weight)
	for i, count := range s.standsFor {
		b.Weight[i] *= math.Pow(count, power)
	}
	return b
}
