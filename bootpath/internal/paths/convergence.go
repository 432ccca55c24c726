package paths

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
)

// This file asks whether the main path has converged. All paths share their start, so their spread cannot
// show the bias that it leaves. Two comparisons within the main path can: its mean against the mean of its
// later iterates, which shows a slow start, and against its last iterate, which shows steps that are too small.

const (
	// falseAlarmRate is the chance that one comparison names any coefficient of a path that has converged.
	falseAlarmRate = 0.002
	// materialShift is the least bias from the start that is worth a warning, in
	// standard errors. It takes the coverage of a 95% interval down to 68%.
	materialShift = 1.5
)

// An earlyMean is the main path's mean as it was after some of its iterates.
type earlyMean struct {
	iterates float64
	mean     []float64
}

// recordEarlyMean keeps the main path's mean each time that the number of blocks has doubled.
func (p *Paths) recordEarlyMean() {
	if isPowerOfTwo := p.blocks&(p.blocks-1) == 0; !isPowerOfTwo || p.averaged() == 0 {
		return
	}
	early, s := earlyMean{p.averaged(), make([]float64, len(p.anchor))}, p.state
	for j, anchor := range p.anchor {
		p.lanes.save(j, s)
		early.mean[j] = anchor + (s.total[0]+s.recent[0])/early.iterates
	}
	p.earlyMeans = append(slices.Clip(p.earlyMeans), early) // Clones share the earlier ones.
}

// layoutEarlyMeans stores or loads them. Format 1 has none, so its streams are judged by those that come later.
func (p *Paths) layoutEarlyMeans(c *stored.Codec) {
	if c.Format() == 1 {
		return
	}
	stored.List(c, &p.earlyMeans, func(early *earlyMean) {
		if c.Float(&early.iterates); c.Reading() && c.OK() {
			early.mean = make([]float64, len(p.anchor))
		}
		c.Floats(early.mean)
		c.Check(early.iterates > 0 && early.iterates <= p.averaged(), "early mean")
	})
}

// unconverged returns the coefficients in which the main path has not settled. kept lists the paths in its basin.
func (p *Paths) unconverged(estimate []float64, kept []int) (terms []int) {
	if len(kept) == 0 {
		return nil
	}
	s, iterates, paths := p.state, p.averaged(), float64(len(kept))
	limit := -distuv.StudentsT{Sigma: 1, Nu: paths}.Quantile(falseAlarmRate / 2 / float64(len(estimate)))
	mean := func(lane int) float64 { return (s.total[lane] + s.recent[lane]) / iterates }
	for j := range estimate {
		p.lanes.save(j, s)
		// The other paths repeat the main one's drift, so their differences from it are the noise alone.
		drift := s.theta[0] - mean(0)
		var variance, driftVariance float64
		for _, b := range kept {
			deviation := mean(b+1) - mean(0)
			driftDeviation := s.theta[b+1] - s.theta[0] - deviation
			variance, driftVariance = variance+deviation*deviation/paths, driftVariance+driftDeviation*driftDeviation/paths
		}
		if math.Abs(drift) > limit*math.Sqrt(driftVariance) || p.remembersStart(j, estimate[j], math.Sqrt(variance), limit) {
			terms = append(terms, j)
		}
	}
	return terms
}

// remembersStart reports whether leaving out some first iterates would move an
// estimate materially, and by more than limit times what chance would move it.
func (p *Paths) remembersStart(term int, estimate, se, limit float64) bool {
	return slices.ContainsFunc(p.earlyMeans, func(early earlyMean) bool {
		later := p.averaged() - early.iterates
		if later == 0 {
			return false
		}
		odds := early.iterates / later
		shift, chance := odds*(estimate-early.mean[term]), se*math.Sqrt(odds)
		return math.Abs(shift) > max(materialShift*se, limit*chance)
	})
}
