package bootpath

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/plain"
)

// A Result is a fit with its bootstrap replicates. Its methods are safe for concurrent use.
type Result struct {
	Model string
	// Names, Estimate, SE and P have an element for each coefficient: the
	// intercept, if any, and then the columns of X. P is two-sided, against zero.
	Names           []string
	Estimate, SE, P []float64
	// Dropped holds the indices of the columns that earlier ones determine. They
	// keep their places above, with an Estimate and SE of 0 and a P of 1.
	Dropped []int

	// N counts the rows of positive weight.
	N int64
	// Clusters is zero if the rows have none. Above 65536 it is an estimate, good to about 1%.
	Clusters int64
	// DF is the degrees of freedom of the t quantiles. It is infinite in the paper's procedure.
	DF float64

	// Kept is the number of the Paths that stayed in the main path's basin. Only those count.
	Paths, Kept int
	Seed        uint64
	Backend     string
	Precision   int

	plan       *plan
	aliasing   aliasing
	deviations dense.Matrix // of each kept replicate from the estimate: a row for each coefficient
	// inflation multiplies the deviations, for a finite sample. dataDF is DF without the limit that the paths set.
	inflation, dataDF float64
}

// An outcome is what a mode knows at the end.
type outcome struct {
	estimate   []float64
	deviations dense.Matrix
	keep       []bool
	aliasing   aliasing
	precision  int
}

// minPaths is the least number of paths from which automatic mode gives intervals.
const minPaths = 10

// inBasin clears keep for each column of offsets that is longer than radius.
// A radius of zero stands for eight times the median length.
func inBasin(keep []bool, offsets dense.Matrix, radius float64) {
	lengths := make([]float64, len(keep))
	for j := range offsets.Rows {
		for b, v := range offsets.Row(j) {
			lengths[b] += v * v
		}
	}
	limit := radius * radius
	if radius == 0 {
		limit = 64 * slices.Sorted(slices.Values(lengths))[len(lengths)/2]
	}
	for b, squared := range lengths {
		keep[b] = keep[b] && squared <= limit
	}
}

func (p *plan) newResult(seen *intake, o outcome) (*Result, error) {
	if err := seen.checkClusters(); err != nil {
		return nil, err
	}
	terms := len(p.terms)
	r := &Result{Model: p.loss.Name, Names: slices.Clone(p.terms), Estimate: o.estimate[:terms:terms], SE: make([]float64, terms), P: make([]float64, terms),
		Dropped: slices.Clone(o.aliasing.dropped), N: seen.rows, Paths: p.Paths, Seed: p.Seed, Backend: p.backend.Name(), Precision: o.precision,
		plan: p, aliasing: o.aliasing, deviations: keptColumns(o.deviations, o.keep)}
	r.Kept = r.deviations.Cols
	switch {
	case p.Manual == nil && p.Paths < minPaths:
		return nil, because(ErrTooFewPaths, "automatic mode needs at least %d, and Paths is %d", minPaths, p.Paths)
	case r.Kept == 0 || p.Manual == nil && r.Kept < max(minPaths, p.Paths/2):
		return nil, because(ErrTooFewPaths, "only %d of %d stayed in the main path's basin", r.Kept, p.Paths)
	}
	r.setDegrees(seen)
	for j, estimate := range r.Estimate {
		if r.SE[j] = r.spread(r.deviations.Row(j)); !dense.Finite(estimate, r.SE[j]*r.SE[j]) {
			return nil, because(ErrDiverged, "the replicates of %s, or their squares, are not finite; rescale the data", plain.Text(r.Names[j]))
		}
		r.P[j] = 1
		if estimate != 0 {
			r.P[j] = twoSided(estimate/r.SE[j], r.DF)
		}
	}
	return r, nil
}

func keptColumns(m dense.Matrix, keep []bool) dense.Matrix {
	out := dense.New(m.Rows, len(keep))
	for j := range m.Rows {
		kept := out.Row(j)[:0]
		for b, v := range m.Row(j) {
			if keep[b] {
				kept = append(kept, v)
			}
		}
		if j == m.Rows-1 {
			out.Cols = len(kept)
		}
	}
	return out
}

func (r *Result) setDegrees(seen *intake) {
	r.inflation, r.dataDF, r.DF = 1, math.Inf(1), math.Inf(1)
	if r.plan.Manual == nil {
		n, rank := float64(r.N), float64(len(r.Names)-len(r.Dropped))
		r.dataDF, r.inflation = n-rank, math.Sqrt(n/(n-rank))
		if tau := r.plan.loss.vector().Target; r.plan.loss.isQuantile() {
			// The density rests on the few rows near the quantile, and is as noisy as a variance from this many.
			r.dataDF = min(r.dataDF, max(1, math.Sqrt(tau*(1-tau)*n*rank)))
		}
	}
	if seen.clustered {
		census := seen.clusters.Census()
		count := float64(census.Count)
		r.Clusters, r.inflation, r.dataDF = census.Count, math.Sqrt(count/(count-1)), min(r.dataDF, count-1, census.Effective)
	}
	if !math.IsInf(r.dataDF, 1) {
		r.DF = min(r.dataDF, float64(r.Kept))
	}
}

// spread returns the standard error that deviations give.
func (r *Result) spread(deviations []float64) float64 {
	return r.inflation * floats.Norm(deviations, 2) / math.Sqrt(float64(len(deviations)))
}

// Beyond this many degrees of freedom, t is the normal to six digits.
const normalDF = 1e7

func twoSided(t, df float64) float64 {
	if df > normalDF || math.Abs(t) > 1e100 {
		return 2 * distuv.UnitNormal.CDF(-math.Abs(t))
	}
	return 2 * distuv.StudentsT{Sigma: 1, Nu: df}.CDF(-math.Abs(t))
}

func critical(level, df float64) float64 {
	if df > normalDF {
		return -distuv.UnitNormal.Quantile((1 - level) / 2)
	}
	return -distuv.StudentsT{Sigma: 1, Nu: df}.Quantile((1 - level) / 2)
}

// Covariance returns the covariance of the estimates, whose diagonal is SE
// squared. It is the paper's Algorithm 2 over N, multiplied out from the paths' running sums.
func (r *Result) Covariance() *mat.SymDense { return r.covarianceOf(r.deviations) }

func (r *Result) covarianceOf(deviations dense.Matrix) *mat.SymDense {
	n := deviations.Rows
	cov := dense.Matrix{Data: make([]float64, n*n), Rows: n, Cols: n, Stride: n}
	r.plan.Covariance(cov, deviations, slices.Repeat([]bool{true}, r.Kept))
	floats.Scale(r.inflation*r.inflation/float64(r.Kept), cov.Data)
	return mat.NewSymDense(n, cov.Data)
}

// Replicates returns the estimates of the kept paths, one to a row, without
// the widening for a finite sample that SE has.
func (r *Result) Replicates() *mat.Dense {
	out := mat.DenseCopyOf(dense.Gonum(r.deviations).T())
	for b := range r.Kept {
		floats.Add(out.RawRowView(b), r.Estimate)
	}
	return out
}
