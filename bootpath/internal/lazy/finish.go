package lazy

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/paths"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// A Fit is the main path's mean, with the replicates of the coefficients that some row has touched.
type Fit struct {
	Estimate []float64
	// Deviations holds each kept replicate less the estimate. RowOf gives each term's row of it, or -1.
	Deviations dense.Matrix
	RowOf      []int32
	// K is the score's parameter.
	K float64
}

// Finish takes the pending rows, and uses p up.
func (p *Paths) Finish() (*Fit, error) {
	s := p.settings
	if p.pending.Len() > 0 {
		if err := p.takePending(); err != nil {
			return nil, err
		}
	}
	if p.steps <= int64(s.BurnIn) {
		return nil, fault.Because(fault.ErrTooFewRows, "%d steps so far, with a burn-in of %d", p.steps, s.BurnIn)
	}
	fit := &Fit{make([]float64, s.terms()), dense.New(len(p.columns), s.Paths), slices.Repeat([]int32{-1}, s.terms()), p.block.k}
	if copy(fit.Estimate, s.Start); s.isTuned() {
		fit.K = p.tuning.k
	}
	r, lastOffsets := p.newReader(), dense.New(0, s.Paths)
	left := dense.New(len(p.columns), p.lanes.count()-p.lanes.firstScattered())
	for slot := range p.columns {
		c := &p.columns[slot]
		if err := r.read(slot); err != nil {
			return nil, err
		}
		fit.Estimate[c.term], fit.RowOf[c.term] = r.mean[0], int32(slot)
		floats.AddConst(-r.mean[0], r.mean)
		copy(fit.Deviations.Row(slot), r.mean[1:])
		copy(left.Row(slot), r.mean[p.lanes.firstScattered():])
		if s.Radius > 0 {
			floats.AddConst(-r.last[0], r.last)
			lastOffsets = dense.WithRow(lastOffsets, r.last[1:s.Paths+1])
		}
	}
	switch {
	case s.Radius > 0:
		fit.Deviations = paths.InBasin(fit.Deviations, lastOffsets, s.Radius)
	case s.isTuned():
		p.addScatter(fit, left)
		if p.uncentre(fit); s.Loss.Vector.Length != nil {
			// A replicate that is further from the estimate than zero is may belong to the other minimum.
			fit.Deviations = paths.InBasin(fit.Deviations, fit.Deviations, floats.Norm(fit.Estimate, 2))
		}
	}
	return fit, nil
}

// A reader works out one coefficient's last iterate and mean in every lane.
type reader struct {
	*Paths
	last, mean, scale, scaleSum []float64
}

func (p *Paths) newReader() *reader {
	m := dense.New(4, p.lanes.count())
	r := &reader{p, m.Row(0), m.Row(1), m.Row(2), m.Row(3)}
	p.lanes.save(scaleRow, r.scale)
	p.lanes.save(scaleSumRow, r.scaleSum)
	return r
}

func (r *reader) read(slot int) error {
	s, c, averaged := r.settings, &r.columns[slot], float64(r.steps-int64(r.settings.BurnIn))
	r.lanes.save(2*slot, r.last)
	r.lanes.save(2*slot+1, r.mean)
	if s.isTuned() {
		averaged = max(1, c.count*(c.count+1)/2)
	}
	// A ridge has gone on shrinking a self-tuned column since the last row that touched it.
	shrinkage := 1.0
	if s.isTuned() && s.Loss.Penalty.Rate > 0 && c.information > 0 && c.lastRow < float64(r.rows) {
		shrinkage = c.information / (c.information + s.Loss.Penalty.Rate*(float64(r.rows)-c.lastRow))
	}
	for b, held := range r.last {
		if s.scalesLanes() && slot >= s.firstFeature() {
			r.last[b], r.mean[b] = r.scale[b]*held, (r.scaleSum[b]*held-r.mean[b])/averaged
		} else {
			r.last[b], r.mean[b] = c.anchor+held, shrinkage*(c.anchor+held-r.mean[b]/averaged)
		}
	}
	checked := r.last[:s.Paths+1]
	if s.Radius > 0 {
		checked = checked[:1]
	}
	for b, last := range checked {
		if far := max(math.Abs(last), math.Abs(r.mean[b])); !(far <= rows.Largest) || !r.isBounded(c, far) {
			return r.diverged(b, c, far)
		}
	}
	return nil
}

// addScatter adds to the replicates what is left of the scatter, at the spread that the coefficients have.
func (p *Paths) addScatter(fit *Fit, left dense.Matrix) {
	factor := p.scatterFactor(fit, left)
	for slot := range p.columns {
		deviations, sign := fit.Deviations.Row(slot), factor
		for part := range slices.Chunk(deviations, left.Cols) {
			floats.AddScaled(part, sign, left.Row(slot)[:len(part)])
			sign = -sign
		}
	}
}

// scatterFactor estimates how many times as far from the start as the scattered lanes the true coefficients lie.
// The main path has made as much of its way to them as those lanes have made of theirs to it. So, with f for the factor,
//
//	E (estimate - start)² = f² E (scatter - what is left of it)² + the multipliers' variance
//
// for each column. Those that have moved most beside their noise count most.
func (p *Paths) scatterFactor(fit *Fit, left dense.Matrix) float64 {
	type evidence struct{ moved, learnt, noise float64 }
	var all []evidence
	p.signs = resized(p.signs, left.Cols)
	for slot := p.settings.firstFeature(); slot < len(p.columns); slot++ {
		c, deviations := &p.columns[slot], fit.Deviations.Row(slot)
		moved, learnt := fit.Estimate[c.term]-c.start, floats.Distance(p.scatterOf(c), left.Row(slot), 2)
		all = append(all, evidence{moved * moved, learnt * learnt / float64(left.Cols), floats.Dot(deviations, deviations) / float64(len(deviations))})
	}
	// The first guess is a usual size for an effect.
	const firstFactor, rounds = 3, 8
	squared, error2 := float64(firstFactor*firstFactor), 0.0
	for range rounds {
		var sum, information float64
		for _, e := range all {
			if variance := squared*e.learnt + e.noise; variance > 0 {
				share := e.learnt / variance
				sum, information = sum+share*(e.moved-e.noise)/variance, information+share*share
			}
		}
		if !(information > 0) {
			return firstFactor
		}
		squared, error2 = max(1, sum/information), 2/information
	}
	// With few columns the estimate is rough, and too little scatter costs more than too much.
	const margin = 2
	return math.Sqrt(squared + margin*math.Sqrt(error2))
}

// uncentre restates the intercept for the user's columns.
func (p *Paths) uncentre(fit *Fit) {
	for slot, c := range p.columns[:p.everyRow] {
		if c.centre != 0 {
			fit.Estimate[0] -= c.centre * fit.Estimate[c.term]
			floats.AddScaled(fit.Deviations.Row(0), -c.centre, fit.Deviations.Row(slot))
		}
	}
}
