package family

import "math"

// A Ramp is a score that rises evenly from Middle - Height to Middle + Height while the
// residual goes from -HalfWidth to HalfWidth, and is constant beyond. Without a width it is a step.
type Ramp struct {
	HalfWidth, Height, Middle float64
	// Resolution is a distance over which the residuals' density changes by about a tenth, near the kinks.
	Resolution float64
	// Mass is the share of the rows in a range of that length at a step.
	Mass float64
}

// Mean returns the mean score of residuals that lie evenly within reach of r.
func (p Ramp) Mean(r, reach float64) float64 {
	if math.Abs(r) >= p.HalfWidth+reach {
		return p.Middle + math.Copysign(p.Height, r)
	}
	if math.Abs(r) <= p.HalfWidth-reach {
		return p.Middle + p.Height*r/p.HalfWidth
	}
	return p.Middle + (p.integral(r+reach)-p.integral(r-reach))/(2*reach)
}

// Slope returns the derivative of Mean, smoothed over the same reach again.
func (p Ramp) Slope(r, reach float64) float64 {
	if reach > 0 {
		return (p.Mean(r+reach, reach) - p.Mean(r-reach, reach)) / (2 * reach)
	}
	if math.Abs(r) < p.HalfWidth {
		return p.Height / p.HalfWidth
	}
	return 0
}

// integral is that of the score less Middle, from zero to r.
func (p Ramp) integral(r float64) float64 {
	if r = math.Abs(r); r < p.HalfWidth {
		return p.Height * r * r / (2 * p.HalfWidth)
	}
	return p.Height * (r - p.HalfWidth/2)
}

// resolutionShare is the Resolution as a share of the distance over which the density changes severalfold.
const resolutionShare = 0.1

// Ramp takes that distance to be the sparsity times the mass of the nearer tail, which is exact for an exponential tail.
func (f *quantile) Ramp(t *Tuning, solution *Counts, rank int) Ramp {
	gain := f.loss.Vector.Gain
	sparsity := solution.Dispersion(rank) * solution.Rows / solution.Weight / (gain * f.tau * (1 - f.tau))
	mass := resolutionShare * min(f.tau, 1-f.tau)
	return Ramp{t.Grid / 2, gain / 2, gain * (0.5 - f.tau), mass * sparsity, mass}
}

func (f *huber) Ramp(t *Tuning, _ *Counts, _ int) Ramp {
	return Ramp{HalfWidth: t.K, Height: f.loss.Vector.Gain * t.K, Resolution: resolutionShare * max(t.K, t.Scale)}
}

// Retune finds the median size of the residuals by Newton's method on its logarithm.
func (f *huber) Retune(t *Tuning, shareWithin func(size float64) float64) bool {
	// A step is at most a factor of two. The slope is taken over a twentieth of the size, and is about 0.4 for a bell.
	const mostSteps, longest, across, leastSlope = 20, math.Ln2, 0.05, 0.01
	if f.loss.Vector.K > 0 {
		return false
	}
	median := t.K / thresholdPerMedian
	for range mostSteps {
		share := shareWithin(median)
		slope := max(leastSlope, (shareWithin(median*(1+across))-share)/across)
		step := max(-longest, min(longest, (0.5-share)/slope))
		if math.IsNaN(step) {
			return false
		}
		if median *= math.Exp(step); math.Abs(step) < settledChange {
			break
		}
	}
	before := t.K
	t.K = max(thresholdPerMedian*median, collapsed*t.Scale)
	return math.Abs(t.K/before-1) > settledChange
}
