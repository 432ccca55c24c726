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

// uncentre restates the intercept for the user's columns.
func (p *Paths) uncentre(fit *Fit) {
	for slot, c := range p.columns[:p.everyRow] {
		if c.centre != 0 {
			fit.Estimate[0] -= c.centre * fit.Estimate[c.term]
			floats.AddScaled(fit.Deviations.Row(0), -c.centre, fit.Deviations.Row(slot))
		}
	}
}
