package paths

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// Finish takes the last rows, which need not fill a block, and uses p up. It returns the main path's
// mean; with a row for each coefficient, how far from it the means of the paths in its basin are;
// and the coefficients in which the main path has not converged.
func (p *Paths) Finish(rest rows.Block) (estimate []float64, deviations dense.Matrix, unconverged []int, err error) {
	if err := p.Consume(rest); err != nil {
		return nil, deviations, nil, err
	}
	if p.averaged() == 0 {
		return nil, deviations, nil, fault.Because(fault.ErrTooFewRows, "%d steps so far, with a burn-in of %d", p.steps, p.settings.BurnIn)
	}
	s, paths := p.state, p.settings.Paths
	if err := p.checkDivergence(); err != nil {
		return nil, deviations, nil, err
	}
	estimate, deviations = make([]float64, len(p.anchor)), dense.New(len(p.anchor), paths)
	squares := make([]float64, paths) // of each last iterate's distance from the main path's
	for j := range estimate {
		p.lanes.save(j, s)
		last, sums := s.theta, s.total
		floats.Add(sums, s.recent)
		estimate[j] = p.anchor[j] + sums[0]/p.averaged()
		for b := range paths {
			deviations.Row(j)[b] = (sums[b+1] - sums[0]) / p.averaged()
		}
		floats.AddConst(-last[0], last)
		addSquares(squares, last[1:paths+1])
	}
	kept := within(squares, cmp.Or(p.settings.Radius, math.Inf(1)))
	if p.settings.Radius > 0 {
		deviations = columnsOf(deviations, kept)
	}
	return estimate, deviations, p.unconverged(estimate, kept), nil
}

// InBasin is the basin filter. It returns the columns of m whose column of offsets is no longer than radius.
func InBasin(m, offsets dense.Matrix, radius float64) dense.Matrix {
	squares := make([]float64, offsets.Cols)
	for j := range offsets.Rows {
		addSquares(squares, offsets.Row(j))
	}
	return columnsOf(m, within(squares, radius))
}

func addSquares(sums, values []float64) {
	for b, v := range values {
		sums[b] += v * v
	}
}

// within returns the paths whose squared distance is at most that of radius.
func within(squares []float64, radius float64) (kept []int) {
	for b, squared := range squares {
		if squared <= radius*radius {
			kept = append(kept, b)
		}
	}
	return kept
}

func columnsOf(m dense.Matrix, kept []int) dense.Matrix {
	out := dense.New(m.Rows, len(kept))
	for j := range m.Rows {
		for k, b := range kept {
			out.Row(j)[k] = m.Row(j)[b]
		}
	}
	return out
}

// A path has diverged if it predicts this many times more than anything in the data. It can blow up and
// come back without overflowing. The limit is wider for a Gradient, whose coefficients have no known unit.
const divergedFactor, divergedGradientFactor = 1e3, 1e8

// checkDivergence looks at the last iterates and the means. With a Radius, only the main path must pass.
func (p *Paths) checkDivergence() error {
	settings, s, scale := p.settings, p.state, 1+p.outcomeSize
	for j, size := range p.columnSizes {
		scale += math.Abs(settings.Start[j]) * size
		if settings.Loss.Outcome == rows.NoOutcome {
			scale += size * size
		}
	}
	checked := settings.Paths + 1
	if settings.Radius > 0 {
		checked = 1
	}
	for j, size := range p.columnSizes {
		limit := divergedFactor*scale/size + math.Abs(settings.Start[j])
		if settings.Loss.HasParams() {
			limit = divergedGradientFactor * (scale + math.Abs(settings.Start[j]))
		}
		p.lanes.save(j, s)
		for b := range checked {
			far := math.Abs(p.anchor[j] + s.theta[b])
			if p.averaged() > 0 {
				far = max(far, math.Abs(p.anchor[j]+(s.total[b]+s.recent[b])/p.averaged()))
			}
			if !(far <= min(limit, rows.Largest)) {
				return fault.Because(fault.ErrDiverged, "path %d reached %.3g in %s within %d steps; lower Manual.C, or use automatic mode",
					b, far, settings.Terms[j], p.steps)
			}
		}
	}
	return nil
}
