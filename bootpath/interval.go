package bootpath

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/mathext"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/plain"
)

// An Interval is an estimate with its confidence limits.
type Interval struct{ Estimate, Lower, Upper float64 }

// A Method is a way to make intervals.
type Method string

// The methods.
const (
	// Normal is the paper's Algorithm 2: a multiple of the standard error on either side.
	Normal Method = "normal"
	// Quantile is the paper's Algorithm 3: the quantiles of the replicates, reflected about the estimate.
	Quantile Method = "quantile"
	// Simultaneous intervals all hold at once, with the given confidence.
	Simultaneous Method = "simultaneous"
)

// Intervals returns an interval for each coefficient, at a level such as 0.95.
func (r *Result) Intervals(method Method, level float64) ([]Interval, error) {
	return r.intervals(method, level, r.Estimate, r.deviations)
}

// Interval returns an interval for a'theta.
func (r *Result) Interval(a []float64, method Method, level float64) (Interval, error) {
	if len(a) == 0 {
		return Interval{}, because(ErrShape, "a is empty")
	}
	estimates, deviations, err := r.combine(mat.NewDense(1, len(a), a))
	if err != nil {
		return Interval{}, err
	}
	return only(r.intervals(method, level, estimates, deviations))
}

func only(intervals []Interval, err error) (Interval, error) {
	if err != nil {
		return Interval{}, err
	}
	return intervals[0], nil
}

// IntervalOf returns an interval for any smooth function of the coefficients,
// such as a ratio, from its quantiles over the reflected replicates. For a
// linear function it is the [Quantile] interval. f must not keep its argument.
func (r *Result) IntervalOf(f func(theta []float64) float64, level float64) (Interval, error) {
	if err := r.checkLevel(Quantile, level); err != nil {
		return Interval{}, err
	}
	theta, values, widen := slices.Clone(r.Estimate), make([]float64, r.Kept), r.widening(level)
	estimate := f(theta)
	for b := range values {
		for j, t := range r.Estimate {
			theta[j] = t - widen*r.deviations.Row(j)[b]
		}
		values[b] = f(theta)
	}
	if !dense.Finite(estimate) || !dense.Finite(values...) {
		return Interval{}, because(ErrNotFinite, "the function's value at the estimate or at a replicate")
	}
	slices.Sort(values)
	return Interval{estimate, quantile(values, (1-level)/2), quantile(values, (1+level)/2)}, nil
}

// Predict returns an interval for the mean outcome of each row of X, or for the
// quantile in a quantile model. It reads only rows.X and rows.Offset. It is
// not an interval for a single new outcome.
func (r *Result) Predict(rows Rows, method Method, level float64) ([]Interval, error) {
	p := *r.plan
	if !p.loss.isRegression() {
		return nil, because(ErrConfig, "%s has no mean to predict; use IntervalOf", r.Model)
	}
	n, _ := rows.Dims()
	p.loss.Outcome = Real
	in, err := p.view(&Rows{X: rows.X, Y: make([]float64, n), Offset: rows.Offset})
	if err == nil {
		err = new(intake).check(&p, &in, 0)
	}
	if err != nil {
		return nil, err
	}
	x := newBatch(p.width, n)
	x.take(&p, &in, 0, n, new(uint64))
	for i := 0; i < n && len(r.Dropped) > 0; i++ {
		if r.aliasing.isNovel(p.ApplyT(r.aliasing.aliases, x.x.Row(i))) {
			return nil, because(ErrShape, "row %d varies a dropped column in a way that the data never did", i)
		}
	}
	u := make([]float64, n)
	p.shifts(u, &x, p.vectorOf(r.Estimate))
	intervals, err := r.intervals(method, level, u, p.Product(x.x, r.deviations))
	for i := 0; p.loss.Mean != nil && i < len(intervals); i++ {
		c := intervals[i]
		a, b := p.loss.Mean(c.Lower), p.loss.Mean(c.Upper)
		if intervals[i] = (Interval{p.loss.Mean(c.Estimate), min(a, b), max(a, b)}); !dense.Finite(a, b) {
			return nil, because(ErrNotFinite, "the prediction for row %d", i)
		}
	}
	return intervals, err
}

// A Test is the outcome of a joint Wald test, with DF hypotheses.
type Test struct {
	Statistic float64
	DF        int
	P         float64
}

// Wald tests that a theta equals null, or zero if null is nil. Each row of a is
// one hypothesis. P comes from Hotelling's F, since the covariance is itself estimated.
func (r *Result) Wald(a mat.Matrix, null []float64) (Test, error) {
	gaps, deviations, err := r.combine(a)
	if err != nil {
		return Test{}, err
	}
	if null != nil {
		if len(null) != len(gaps) || !dense.Finite(null...) {
			return Test{}, because(ErrShape, "null needs %d finite numbers", len(gaps))
		}
		floats.Sub(gaps, null)
	}
	q, df := float64(len(gaps)), min(r.DF, float64(r.Kept))
	cov := dense.New(len(gaps), len(gaps))
	dense.Gonum(cov).Copy(r.covarianceOf(deviations))
	root, ok := r.plan.InverseRoot(cov)
	if !ok || df < q {
		return Test{}, because(ErrShape, "the %d hypotheses repeat one another, or outnumber the %.0f degrees of freedom", len(gaps), df)
	}
	white := r.plan.ApplyT(root, gaps)
	statistic := floats.Dot(white, white)
	if !dense.Finite(statistic) {
		return Test{}, because(ErrNotFinite, "the statistic, since null is so far away")
	}
	// gonum's Survival is 1 - CDF, which rounds a small P to zero. This is the lower tail of 1/F.
	return Test{statistic, len(gaps), mathext.RegIncBeta((df-q+1)/2, q/2, df/(df+statistic))}, nil
}

// combine returns the estimate and the deviations of a theta.
func (r *Result) combine(a mat.Matrix) ([]float64, dense.Matrix, error) {
	if a == nil {
		return nil, dense.Matrix{}, because(ErrShape, "a is nil")
	}
	rows, cols := a.Dims()
	if cols != len(r.Estimate) || rows == 0 {
		return nil, dense.Matrix{}, because(ErrShape, "a has %d columns for %d coefficients", cols, len(r.Estimate))
	}
	m := dense.New(rows, cols)
	if dense.Gonum(m).Copy(a); !dense.Finite(m.Data...) {
		return nil, m, because(ErrNotFinite, "an element of a")
	}
	for _, j := range r.Dropped {
		if floats.Norm(dense.Column(m, j), 1) != 0 {
			return nil, m, because(ErrShape, "a involves %s, which was dropped", plain.Text(r.Names[j]))
		}
	}
	return r.plan.Apply(m, r.Estimate), r.plan.Product(m, r.deviations), nil
}

func (r *Result) checkLevel(method Method, level float64) error {
	tail := (1 - level) / 2
	switch {
	case !(level > 0 && level < 1):
		return because(ErrConfig, "the level is %v, and must lie between 0 and 1", level)
	case method == Normal:
		return nil
	case method == Simultaneous:
		tail *= 2
	case method != Quantile:
		return because(ErrConfig, "unknown method %q", method)
	}
	if tail*float64(r.Kept+1) < 1-1e-9 {
		return because(ErrTooFewPaths, "%s intervals at level %v need %.0f, and there are %d", method, level, math.Ceil(1/tail-1-1e-9), r.Kept)
	}
	return nil
}

// widening stretches quantiles of the replicates as much as a finite sample stretches a normal interval.
func (r *Result) widening(level float64) float64 {
	return r.inflation * critical(level, r.dataDF) / critical(level, math.Inf(1))
}

func (r *Result) intervals(method Method, level float64, estimates []float64, deviations dense.Matrix) ([]Interval, error) {
	if err := r.checkLevel(method, level); err != nil {
		return nil, err
	}
	var multiple float64
	switch method {
	case Normal:
		multiple = critical(level, r.DF)
	case Quantile:
		multiple = r.widening(level)
	case Simultaneous:
		multiple = r.largestRatio(deviations, level)
	}
	out, sorted := make([]Interval, len(estimates)), make([]float64, r.Kept)
	for j, estimate := range estimates {
		var below, above float64
		if method == Quantile {
			copy(sorted, deviations.Row(j))
			slices.Sort(sorted)
			below, above = quantile(sorted, (1+level)/2), -quantile(sorted, (1-level)/2)
		} else {
			below = r.spread(deviations.Row(j))
			above = below
		}
		if out[j] = (Interval{estimate, estimate - multiple*below, estimate + multiple*above}); !dense.Finite(out[j].Lower, out[j].Upper) {
			return nil, because(ErrNotFinite, "a limit of interval %d", j)
		}
	}
	return out, nil
}

// largestRatio returns the number of standard errors within which all the estimates lie at once.
func (r *Result) largestRatio(deviations dense.Matrix, level float64) float64 {
	ratios := make([]float64, r.Kept)
	for j := range deviations.Rows {
		if spread := r.spread(deviations.Row(j)) / r.inflation; spread > 0 {
			for b, v := range deviations.Row(j) {
				ratios[b] = max(ratios[b], math.Abs(v)/spread)
			}
		}
	}
	slices.Sort(ratios)
	// Give the ratio the t distribution's tail, as a single interval has.
	return critical(1-max(1e-15, twoSided(quantile(ratios, level), math.Inf(1))), r.DF)
}

// quantile interpolates at rank p (n + 1). The more common p (n - 1) + 1 covers too little with few paths.
func quantile(sorted []float64, p float64) float64 {
	rank := min(max(p*float64(len(sorted)+1)-1, 0), float64(len(sorted)-1))
	below := int(rank)
	return sorted[below] + (rank-float64(below))*(sorted[min(below+1, len(sorted)-1)]-sorted[below])
}
