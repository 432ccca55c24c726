package bootpath

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/internal/dense"
)

// annealing is the state of a quantile's solver. It minimises the loss at
// narrower and narrower smoothing, and then estimates the curvature.
type annealing struct {
	scale      float64 // of the residuals at the start
	sparsity   float64 // one over their density at the quantile
	lastInBand float64
	rounds     int // of estimating the curvature
}

const (
	// bandReach is how many widths of smoothing from zero a residual counts as in the band.
	bandReach = 6
	cooling   = 5
	maxRounds = 10
)

func (a *annealing) layout(c *codec.Codec) {
	c.Float(&a.scale, &a.sparsity, &a.lastInBand)
	codec.Int(c, &a.rounds, maxRounds)
}

// reheat starts the annealing again, at a smoothing that is the given share of the sparsity.
func (v *solver) reheat(share float64) {
	v.smoothing, v.band, v.spread = share*v.sparsity, 0, dense.New(len(v.theta), 0)
	v.lastInBand, v.rounds = 0, 0
}

// anneal acts on an accepted point. fresh is the number of rows outside the prior.
func (p *plan) anneal(v *solver, shape curvature, fresh float64) error {
	if v.band > 0 {
		return p.refineBandwidth(v, shape)
	}
	n, rank, inBand := v.seen.rows, float64(v.rank()), v.seen.inBand
	if v.decrement > v.smoothing*(0.1+1e-3*inBand)*v.seen.weight/n && !v.isUnder(1e-14, p.Apply(v.basis, v.step)) {
		p.try(v, 1)
		return nil
	}
	if v.prior == nil && inBand >= min(n/2, 3*math.Sqrt(rank*n)) {
		v.sparsity = 2 * bandReach * v.smoothing * n / inBand
	}
	// Smoothing over half a percent of the rows moves an estimate by 0.03 standard
	// errors. A table in memory goes further, since its passes are cheap.
	narrow := v.smoothing <= 1e-4*v.scale
	few := inBand <= 1.5*rank+min(0.005*n, 10*math.Sqrt(rank*n))
	tied := inBand > v.lastInBand/2 && inBand < fresh/2
	if v.lastInBand = inBand; !(few && (narrow || v.tolerance == polishTolerance) || tied && narrow) && v.smoothing > 1e-10*v.scale {
		v.smoothing /= cooling
		return nil
	}
	tau := p.loss.Vector.Target
	if !few && inBand > rank+hallSheather(tau, n)*n {
		return because(ErrMassPoint, "%.0f of %.0f rows lie exactly on the fitted quantile %g, so it has no standard error; try another quantile", inBand, n, tau)
	}
	v.band = math.Sqrt(tau*(1-tau)*rank/n) * v.sparsity
	return nil
}

// hallSheather is their bandwidth for 95% intervals, as a probability.
func hallSheather(tau, n float64) float64 {
	z, q := distuv.UnitNormal.Quantile(0.975), distuv.UnitNormal.Quantile(tau)
	density := distuv.UnitNormal.Prob(q)
	return math.Cbrt(z * z * 1.5 * density * density / (2*q*q + 1) / n)
}

// refineBandwidth gives each row the standard error of its own fitted value as
// bandwidth, and repeats until that agrees with the curvature that it gives.
// One bandwidth for all would be too narrow for a small level with a thin tail.
func (p *plan) refineBandwidth(v *solver, shape curvature) error {
	// Ties make each round's density larger than the last. A few are not worth following.
	const settledDrift = 1.3
	settled := v.rounds > 0 && shape.drift < settledDrift
	if v.rounds++; v.rounds == maxRounds && shape.growth >= settledDrift {
		return because(ErrMassPoint, "along %s, too many rows lie exactly on the fitted quantile or too few beyond it", p.leadingTerms(v, shape.grown))
	}
	meat := dense.Shifted(shape.meat, 1e-12*v.seen.noise) // a penalty identifies directions that have no noise
	root, ok := p.InverseRoot(meat)
	if !ok || !shape.definite {
		return because(ErrNoMinimum, "the density at the quantile cannot be estimated along %s", p.leadingTerms(v, shape.grown))
	}
	v.spread = dense.Scaled(1/v.seen.weight, p.Product(v.basis, p.Product(meat, root)))
	v.done = settled || v.rounds == maxRounds
	return nil
}
