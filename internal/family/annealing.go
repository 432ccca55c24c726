package family

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// This file holds the search for a quantile: its start, its narrower and narrower smoothing, and its bandwidth.

// PenalisedFloor, as a share of all information, is added to each direction of a penalised quantile, since the
// penalty identifies directions of which the rows hold none. Whitening then magnifies rounding to well under the floor.
const PenalisedFloor = 1e-7

func (f *quantile) Start(p *Point, sample *rows.Block) error {
	err := f.startAtMedian(p, sample)
	if sample.Y != nil {
		p.Grid, p.Tied = findGrid(slices.Clone(sample.Y), f.tau)
	}
	p.Sparsity = 4 * p.Scale // about right for the middle of a bell-shaped density
	f.restart(&p.Tuning, firstSmoothing*p.Sparsity)
	return err
}

func (f *quantile) restart(t *Tuning, smoothing float64) {
	t.Smoothing, t.Bandwidth, t.Spread, t.LastNearKink, t.Rounds = smoothing, 0, dense.Matrix{}, 0, 0
}

// Resume smooths a table's rows over a part of the sample's standard error, which is how far the solution will move.
func (f *quantile) Resume(t *Tuning, forgotten bool) {
	if forgotten {
		f.restart(t, streamSmoothing*t.Sparsity)
	} else {
		f.restart(t, t.Bandwidth/4)
	}
}

func (f *quantile) addForTuning(e *Evaluator, t *Totals) {
	f.index.addForTuning(e, t)
	reach := kinkWindow(&e.at.Tuning) / 2
	near := countWithin(e.argument, reach)
	if t.NearKink += near; e.at.Grid > 0 {
		t.NextStep += countWithin(e.argument, reach+e.at.Grid) - near
	}
}

// kinkWindow is the width of the range of residuals that count as near the kink.
func kinkWindow(t *Tuning) float64 { return t.Grid + 2*kinkReach*t.Smoothing }

func countWithin(residuals []float64, reach float64) float64 {
	count := 0
	for _, residual := range residuals {
		if math.Abs(residual) <= reach {
			count++
		}
	}
	return float64(count)
}

func (f *quantile) Tune(t *Tuning, p *Progress) (Action, error) {
	if t.Bandwidth > 0 {
		return f.refineBandwidth(t, p)
	}
	n, rank, near := p.Totals.Rows, float64(p.Basis.Cols), p.Totals.NearKink
	// The smoothed loss is solved when the step would move the rows near the kink by a small part of the smoothing.
	smoothed := near * (1 - t.Grid/kinkWindow(t)) // most rows on a ramp are far from its corners
	solved := p.Decrement <= t.Smoothing*(0.1+1e-3*smoothed)*p.Totals.Weight/n
	if !solved && !p.StepIsRounding {
		return Step, nil
	}
	if enoughForDensity := min(n/2, 3*math.Sqrt(rank*n)); p.HeldRows == n && near >= enoughForDensity {
		t.Sparsity = kinkWindow(t) * n / near
	}
	// Smoothing over half a percent of the rows moves an estimate by 0.03 standard
	// errors. A table in memory goes further, since its passes are cheap.
	narrow := t.Smoothing <= narrowSmoothing*t.Scale
	fewNearKink := near <= 1.5*rank+min(0.005*n, 10*math.Sqrt(rank*n))
	tiedAtKink := near > t.LastNearKink/2 && near < p.HeldRows/2
	found, onAtom := fewNearKink && (narrow || p.Polishing) || tiedAtKink && narrow, !fewNearKink
	if t.LastNearKink = near; t.Grid > 0 {
		found, onAtom = narrow, onAtom && near > atomRatio*p.Totals.NextStep
	}
	if !found && t.Smoothing > collapsed*t.Scale {
		t.Smoothing /= narrowing
		return Remeasure, nil
	}
	if onAtom && near > rank+hallSheather(f.tau, n)*n {
		return Stop, fault.Because(fault.ErrMassPoint,
			"%.0f of %.0f rows lie exactly on the fitted quantile %g, so it has no standard error; try another quantile", near, n, f.tau)
	}
	t.Bandwidth = math.Sqrt(f.tau*(1-f.tau)*rank/n) * t.Sparsity
	return Remeasure, nil
}

// hallSheather is Hall and Sheather's bandwidth for 95% intervals, as a probability.
func hallSheather(tau, n float64) float64 {
	z, q := distuv.UnitNormal.Quantile(0.975), distuv.UnitNormal.Quantile(tau)
	density := distuv.UnitNormal.Prob(q)
	return math.Cbrt(z * z * 1.5 * density * density / (2*q*q + 1) / n)
}

// refineBandwidth gives each row the standard error of its own fitted value as
// bandwidth, and repeats until that agrees with the curvature that it gives.
// One bandwidth for all would be too narrow for a small level with a thin tail.
func (f *quantile) refineBandwidth(t *Tuning, p *Progress) (Action, error) {
	settled := t.Rounds > 0 && p.Drift < settledDrift
	t.Rounds++
	growing := p.Growth >= settledDrift
	if t.Rounds >= maxBandwidthRounds && growing && t.Tied && t.Grid == 0 {
		return Stop, fault.Because(fault.ErrMassPoint, "along %s, too many rows lie exactly on the fitted quantile", p.LeadingTerms(p.Grown))
	}
	floor := noNoise
	if f.traits.KeepsAllColumns {
		floor = PenalisedFloor
	}
	squares := dense.Shifted(p.Totals.ScoreSquares, floor*p.Totals.Noise)
	root, ok := f.ops.InverseRoot(squares)
	if !ok || !p.Definite {
		return Stop, fault.Because(fault.ErrNoMinimum, "the density at the quantile cannot be estimated along %s", p.LeadingTerms(p.Grown))
	}
	t.Spread = dense.Scaled(1/p.Totals.Weight, f.ops.Product(p.Basis, f.ops.Product(squares, root)))
	// In a thin tail the density swings up and down. Ending on the lower one gives the wider interval.
	if settled || t.Rounds >= maxBandwidthRounds && !growing || t.Rounds >= maxBandwidthRounds+2 {
		return Stop, nil
	}
	return Remeasure, nil
}
