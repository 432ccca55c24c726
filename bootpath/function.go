package bootpath

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/plain"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// This file holds the intervals for functions of the coefficients.

// IntervalOf returns an interval for any smooth function of the coefficients,
// such as a ratio, from its quantiles over the reflected replicates. For a
// linear function it is the [Quantile] interval. As for [Result.Interval], it is an error if
// f depends on a dropped column or on what has no interval. f must not keep its argument.
func (r *Result) IntervalOf(f func(theta []float64) float64, level float64) (Interval, error) {
	if err := r.checkLevel(Quantile, level); err != nil {
		return Interval{}, err
	}
	estimate, tangent, err := r.tangentOf(f)
	if err != nil {
		return Interval{}, err
	}
	theta, deviations, values := make([]float64, len(r.Estimate)), r.replicates(), make([]float64, r.Kept)
	factor := tangent.spreads[0].widening(deviations.combined(r.plan.ops, tangent.a).Row(0), level)
	for b := range values {
		for j, t := range r.Estimate {
			if theta[j] = t; deviations.of(j) != nil {
				theta[j] -= factor * deviations.of(j)[b]
			}
		}
		values[b] = f(theta)
	}
	if !dense.Finite(values...) {
		return Interval{}, fault.Because(ErrNotFinite, "the function's value at a replicate")
	}
	slices.Sort(values)
	return Interval{estimate, quantile(values, (1-level)/2), quantile(values, (1+level)/2)}, nil
}

// tangentOf returns f's value at the estimate, and the combination that f is near there.
func (r *Result) tangentOf(f func([]float64) float64) (estimate float64, tangent combinations, err error) {
	estimate, slopes := f(slices.Clone(r.Estimate)), r.slopesOf(f)
	if !dense.Finite(estimate) || !dense.Finite(slopes...) {
		return 0, tangent, fault.Because(ErrNotFinite, "the function's value at or near the estimate")
	}
	if tangent, err = r.combine(mat.NewDense(1, len(slopes), slopes), "the function"); err != nil {
		return 0, tangent, err
	}
	if s := &tangent.spreads[0]; s.SE == 0 {
		s.DF, s.rowsDF = cmp.Or(r.DF, 1), cmp.Or(r.DF, 1) // a function that is flat at the estimate has no degrees of its own
	}
	return estimate, tangent, nil
}

// slopesOf returns the gradient of f at the estimate, by central differences.
func (r *Result) slopesOf(f func([]float64) float64) []float64 {
	// A step is small beside the error, but keeps most digits of the difference.
	const perError, perEstimate = 1.0 / 256, 1e-6
	slopes, theta := make([]float64, len(r.Estimate)), make([]float64, len(r.Estimate))
	at := func(j int, t float64) float64 {
		copy(theta, r.Estimate)
		theta[j] = t
		return f(theta)
	}
	for j, t := range r.Estimate {
		h := max(perError*r.terms[j].SE, perEstimate*math.Abs(t))
		if h == 0 {
			h = perEstimate
		}
		up, down := at(j, t+h), at(j, t-h)
		if slopes[j] = (up - down) / (2 * h); r.isDropped(j) && (up != at(j, t) || down != up) {
			slopes[j] = 1 // any dependence counts, even that of a square, which has no slope at zero
		}
	}
	return slopes
}

// Predict returns an interval for the mean outcome of each row of X, or for the
// quantile in a quantile model. It reads only rows.X and rows.Offset. It is
// not an interval for a single new outcome.
func (r *Result) Predict(rows Rows, method Method, level float64) ([]Interval, error) {
	p := r.plan
	if _, joined := r.variance.(*joinedVariance); joined || r.isCombined {
		return nil, fault.Because(ErrConfig, "joined metrics and combinations have no single mean to predict; use the Result of one fit, or IntervalOf")
	}
	if !p.loss.IsRegression() {
		return nil, fault.Because(ErrConfig, "%s has no mean to predict; use IntervalOf", r.Model)
	}
	intervals, err := r.predictorIntervals(rows, method, level)
	for i := 0; p.loss.Mean != nil && i < len(intervals); i++ {
		u := intervals[i]
		a, b := p.loss.Mean(u.Lower), p.loss.Mean(u.Upper)
		intervals[i] = Interval{p.loss.Mean(u.Estimate), min(a, b), max(a, b)}
		// At an early look, a sequential limit may rightly be infinite.
		mayBeInfinite := method == Sequential && dense.Finite(intervals[i].Estimate) && !math.IsNaN(intervals[i].Lower)
		if !dense.Finite(a, b) && !mayBeInfinite {
			return nil, fault.Because(ErrNotFinite, "the prediction for row %d", i)
		}
	}
	return intervals, err
}

// predictorIntervals returns those of the rows' linear predictors.
func (r *Result) predictorIntervals(in Rows, method Method, level float64) ([]Interval, error) {
	p := r.plan
	count, _ := in.Dims()
	b, err := p.blockOf(&Rows{X: in.X, Y: make([]float64, count), Offset: in.Offset}, rows.NoOutcome)
	if err == nil {
		err = (&rows.Checker{Rules: p.rules, Ops: p.ops.Ops}).Check(&b, 0, new(rows.Conventions))
	}
	if err != nil || count == 0 {
		return nil, cmp.Or(err, r.checkLevel(method, level))
	}
	if r.Engine == SGDEngine && b.IsSparse() {
		return r.sparsePredictorIntervals(b, method, level)
	}
	if b.IsSparse() {
		b = b.Densified(new([]float64))
	}
	c, err := r.predictors(b)
	if err != nil {
		return nil, err
	}
	return r.intervals(method, level, c)
}

// sparsePredictorIntervals takes a time that follows the entries of the rows, however many coefficients there are.
func (r *Result) sparsePredictorIntervals(b rows.Block, method Method, level float64) ([]Interval, error) {
	first, a := len(r.Estimate)-b.Sparse.Columns, Sparse{Columns: len(r.Estimate), Starts: []int{0}}
	for i := range b.Len() {
		if first > 0 {
			a.Indices, a.Values = append(a.Indices, 0), append(a.Values, 1)
		}
		for k := b.Sparse.Starts[i]; k < b.Sparse.Starts[i+1]; k++ {
			a.Indices, a.Values = append(a.Indices, b.Sparse.Indices[k]+int32(first)), append(a.Values, rows.Value(&b.Sparse, k))
		}
		a.Starts = append(a.Starts, len(a.Indices))
	}
	predictors, err := r.Combine(make([]string, b.Len()), &a)
	if err != nil {
		return nil, err
	}
	if len(predictors.Dropped) > 0 {
		i := predictors.Dropped[0]
		row := a.Indices[a.Starts[i]:a.Starts[i+1]]
		j := row[slices.IndexFunc(row, func(j int32) bool { return r.isDropped(int(j)) })]
		return nil, fault.Because(ErrShape, "row %d has %s, which was dropped", i, plain.Text(r.Names[j]))
	}
	for i := range predictors.Estimate {
		predictors.Estimate[i] += b.OffsetOf(i)
	}
	return predictors.Intervals(method, level)
}

// predictors returns the linear predictor of each of some checked, dense rows.
func (r *Result) predictors(b rows.Block) (c combinations, err error) {
	p, count := r.plan, b.Len()
	c.a = newton.WithIntercept(b.X, len(r.Estimate))
	for i := 0; i < count && len(r.Dropped) > 0; i++ {
		if r.variesDropped(c.a.Row(i)) {
			return c, fault.Because(ErrShape, "row %d varies a dropped column in a way that the data never did", i)
		}
	}
	theta := dense.Vector(len(r.Estimate))
	copy(theta, r.Estimate)
	c.estimates, c.spreads = make([]float64, count), r.spreadsOf(c.a)
	p.ops.MulVec(c.estimates, dense.Wide(c.a), dense.WideVector(theta))
	for i := range c.estimates {
		c.estimates[i] += b.OffsetOf(i)
	}
	if i := c.firstUndetermined(); i >= 0 {
		return c, r.noInterval(fmt.Sprint("row ", i), &c, i)
	}
	return c, nil
}

func (r *Result) variesDropped(row []float64) bool {
	if r.Engine == SGDEngine { // it drops only the columns that were zero
		return slices.ContainsFunc(r.Dropped, func(j int) bool { return row[j] != 0 })
	}
	return r.aliasing.FirstBroken(r.plan.ops.ApplyT(r.aliasing.Aliases, row)) >= 0
}
