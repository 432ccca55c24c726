package bootpath_test

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
)

// An oracle runs the paper's Algorithms 1 to 3 as they are written, in float64.
// It shares only the multipliers with the engine.
type oracle struct {
	reference
	bootpath.Config
	multipliers *kernel.Multipliers

	// Path 0 is the main path. sigma holds each path's d by d matrix of Algorithm 2.
	theta, mean, sigma [][]float64
	steps, rows        int
	weight             float64
	waiting            []keyedSample
	// disturbance is added to each gradient of the next step.
	disturbance []float64
}

type keyedSample struct {
	sample
	key uint64
}

func newOracle(ref reference, cfg bootpath.Config) *oracle {
	o := &oracle{reference: ref, Config: cfg, multipliers: kernel.NewMultipliers(cfg.Multiplier, cfg.Seed, cfg.Paths+1)}
	d := len(cfg.Start)
	for range cfg.Paths + 1 {
		o.theta, o.mean, o.sigma = append(o.theta, slices.Clone(cfg.Start)), append(o.mean, make([]float64, d)), append(o.sigma, make([]float64, d*d))
	}
	o.Batch, o.disturbance = max(1, cfg.Batch), make([]float64, d)
	return o
}

func (o *oracle) add(s sample) {
	key := uint64(o.steps)
	if s.cluster != (bootpath.ClusterKey{}) {
		key = s.cluster.Hash()
	} else if o.Manual.PerRow {
		key = uint64(o.rows)
	}
	// A sample weight counts against the mean of those so far.
	o.rows, o.weight = o.rows+1, o.weight+s.weight
	s.weight *= float64(o.rows) / o.weight
	if o.waiting = append(o.waiting, keyedSample{s, key}); len(o.waiting) == o.Batch {
		o.step()
	}
}

func (o *oracle) gamma(step int) float64 {
	return o.Manual.C * math.Pow(float64(step), -o.Manual.Alpha)
}

// direction returns the mean over the waiting rows of path b's multiplied gradient.
func (o *oracle) direction(b int) []float64 {
	sum, g := make([]float64, len(o.Start)), make([]float64, len(o.Start))
	for _, s := range o.waiting {
		o.gradient(g, o.theta[b], s.sample)
		floats.Add(g, o.disturbance)
		w := 1.0
		if b > 0 {
			w = o.multipliers.At(s.key, b)
		}
		floats.AddScaled(sum, w*s.weight/float64(len(o.waiting)), g)
	}
	return sum
}

func (o *oracle) step() {
	o.steps++
	for b := range o.theta {
		floats.AddScaled(o.theta[b], -o.gamma(o.steps), o.direction(b))
	}
	o.waiting = nil
	n, d := float64(o.steps-o.Manual.BurnIn), len(o.Start)
	if n < 1 {
		return
	}
	// sigma is (1/n) S S', where S sums a path's gaps from the main path. Expand S = (n-1) before + gap.
	before, gap := make([]float64, d), make([]float64, d)
	for b, sigma := range o.sigma {
		floats.SubTo(before, o.mean[b], o.mean[0])
		floats.SubTo(gap, o.theta[b], o.theta[0])
		for j := range d {
			for l := range d {
				sigma[j*d+l] = (n-1)/n*(sigma[j*d+l]+before[j]*gap[l]+gap[j]*before[l]) + gap[j]*gap[l]/n
			}
		}
	}
	for b, mean := range o.mean {
		for j, t := range o.theta[b] {
			mean[j] = ((n-1)*mean[j] + t) / n
		}
	}
}

// A verdict is the oracle's output after some rows. Intervals are at verdictLevel, for the sum of the coefficients.
type verdict struct {
	estimate, se, covariance []float64
	replicates               []float64 // of the kept paths, one after another
	normal, quantile         []float64 // the two limits
	kept                     int
}

const verdictLevel = 0.8

// verdict lets the waiting rows make a short step, on a copy. It is nil during the burn-in.
func (o oracle) verdict() *verdict {
	if len(o.waiting) > 0 {
		for _, m := range []*[][]float64{&o.theta, &o.mean, &o.sigma} {
			*m = slices.Clone(*m)
			for b, row := range *m {
				(*m)[b] = slices.Clone(row)
			}
		}
		o.step()
	}
	n, d := float64(o.steps-o.Manual.BurnIn), len(o.Start)
	if n < 1 {
		return nil
	}
	v := &verdict{estimate: slices.Clone(o.mean[0]), covariance: make([]float64, d*d)}
	centre := floats.Sum(v.estimate)
	var gaps []float64
	for b := 1; b <= o.Paths; b++ {
		if o.Manual.Radius == 0 || floats.Distance(o.theta[b], o.theta[0], 2) <= o.Manual.Radius {
			floats.Add(v.covariance, o.sigma[b])
			v.replicates, gaps = append(v.replicates, o.mean[b]...), append(gaps, floats.Sum(o.mean[b])-centre)
		}
	}
	v.kept = len(gaps)
	floats.Scale(1/float64(v.kept)/n, v.covariance)
	for j := range d {
		v.se = append(v.se, math.Sqrt(v.covariance[j*d+j]))
	}
	p := (1 - verdictLevel) / 2
	half := distuv.UnitNormal.Quantile(1-p) * math.Sqrt(floats.Sum(v.covariance))
	v.normal = []float64{centre - half, centre + half}
	if slices.Sort(gaps); p*float64(v.kept+1) > 1 {
		v.quantile = []float64{centre - atRank(gaps, 1-p), centre - atRank(gaps, p)}
	}
	return v
}

// atRank interpolates at rank p (n + 1), counting from one.
func atRank(sorted []float64, p float64) float64 {
	whole, part := math.Modf(p * float64(len(sorted)+1))
	return (1-part)*sorted[int(whole)-1] + part*sorted[min(int(whole), len(sorted)-1)]
}
