package bootpath

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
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
	// Sequential intervals hold at every look at a growing stream, so one may stop at any of them.
	// See [Config.Horizon]. The limits are infinite while the rows behind an estimate have not varied,
	// as before the first conversion, even though [Result.Why] is then empty.
	Sequential Method = "sequential"
)

// combinations are linear functions of the coefficients, one to a row of a.
type combinations struct {
	a         dense.Matrix
	estimates []float64
	spreads   []spread
}

// Intervals returns an interval for each coefficient, at a level such as 0.95.
// The limits are infinite for one that has none; [Result.Why] gives the reason.
func (r *Result) Intervals(method Method, level float64) ([]Interval, error) {
	return r.intervals(method, level, combinations{allTerms(len(r.Estimate)), r.Estimate, r.terms})
}

// Interval returns an interval for a'theta, with its own degrees of freedom. The
// error matches [ErrNoInterval] if the rows cannot show the error of that combination.
func (r *Result) Interval(a []float64, method Method, level float64) (Interval, error) {
	c, err := r.combineOne(a)
	if err != nil {
		return Interval{}, err
	}
	intervals, err := r.intervals(method, level, c)
	if err != nil {
		return Interval{}, err
	}
	return intervals[0], nil
}

func (r *Result) combineOne(a []float64) (combinations, error) {
	if len(a) == 0 {
		return combinations{}, fault.Because(ErrShape, "a is empty")
	}
	return r.combine(mat.NewDense(1, len(a), a), "a")
}

// combine returns the combinations in the rows of a, if each has an interval. subject names a in errors.
func (r *Result) combine(a mat.Matrix, subject string) (c combinations, err error) {
	if a == nil {
		return c, fault.Because(ErrShape, "a is nil")
	}
	count, cols := a.Dims()
	if cols != len(r.Estimate) || count == 0 {
		return c, fault.Because(ErrShape, "a has %d columns for %d coefficients", cols, len(r.Estimate))
	}
	c.a = dense.New(count, cols)
	if dense.Gonum(c.a).Copy(a); !dense.Finite(c.a.Data...) {
		return c, fault.Because(ErrNotFinite, "an element of %s", subject)
	}
	for _, j := range r.Dropped {
		if involves(c.a, j) {
			return c, fault.Because(ErrShape, "%s involves %s, which was dropped", subject, plain.Text(r.Names[j]))
		}
	}
	c.estimates, c.spreads = r.plan.ops.Apply(c.a, r.Estimate), r.spreadsOf(c.a)
	if i := c.firstUndetermined(); i >= 0 {
		return c, r.noInterval(subject, &c, i)
	}
	return c, nil
}

func involves(a dense.Matrix, j int) bool {
	for i := range a.Rows {
		if a.Row(i)[j] != 0 {
			return true
		}
	}
	return false
}

func (c *combinations) firstUndetermined() int {
	return slices.IndexFunc(c.spreads, func(s spread) bool { return s.Undetermined })
}

// noInterval explains why combination i has none, by a term of it if one has none for the same reason.
func (r *Result) noInterval(subject string, c *combinations, i int) error {
	why := r.why(c.spreads[i])
	for j, factor := range c.a.Row(i) {
		if factor != 0 && r.Why[j] == why {
			return fault.Because(ErrNoInterval, "%s involves %s, and %s", subject, plain.Text(r.Names[j]), why)
		}
	}
	return fault.Because(ErrNoInterval, "for %s, %s", subject, why)
}

func (r *Result) checkLevel(method Method, level float64) error {
	const rounding = 1e-9
	tail := (1 - level) / 2
	switch {
	case !(level > 0 && level < 1):
		return fault.Because(ErrConfig, "the level is %v, and must lie between 0 and 1", level)
	case method == Normal || method == Sequential:
		return nil
	case method == Simultaneous:
		tail *= 2
	case method != Quantile:
		return fault.Because(ErrConfig, "unknown method %q", method)
	}
	if tail*float64(r.Kept+1) < 1-rounding {
		return fault.Because(ErrTooFewPaths, "%s intervals at level %v need %.0f, and there are %d", method, level, math.Ceil(1/tail-1-rounding), r.Kept)
	}
	return nil
}

// widening is the factor that gives a combination's deviations its standard error,
// and stretches their quantiles as much as its degrees of freedom stretch a normal interval.
func (s spread) widening(deviations []float64, level float64) float64 {
	if s.inflation > 0 {
		return s.inflation * critical(level, s.rowsDF) / critical(level, math.Inf(1))
	}
	factor := critical(level, s.rowsDF) / critical(level, math.Inf(1))
	if own := rootMeanSquare(deviations); own > 0 {
		factor *= s.SE / own
	}
	return factor
}

func (r *Result) intervals(method Method, level float64, c combinations) ([]Interval, error) {
	if err := r.checkLevel(method, level); err != nil || len(c.estimates) == 0 {
		return nil, err
	}
	var deviations replicates
	if method == Quantile || method == Simultaneous {
		deviations = r.replicates().combined(r.plan.ops, c.a)
	}
	if method == Simultaneous {
		level = levelForAll(deviations, c.spreads, level)
	}
	out, sorted := make([]Interval, len(c.estimates)), make([]float64, r.Kept)
	for j, estimate := range c.estimates {
		var below, above float64
		switch s := c.spreads[j]; {
		case s.Undetermined || method == Sequential && s.lacksVariation(estimate):
			out[j] = Interval{estimate, math.Inf(-1), math.Inf(1)}
			continue
		case method == Quantile:
			clear(sorted[copy(sorted, deviations.of(j)):])
			slices.Sort(sorted)
			factor := s.widening(sorted, level)
			below, above = factor*quantile(sorted, (1+level)/2), -factor*quantile(sorted, (1-level)/2)
		case method == Sequential:
			below = r.boundaryOf(s).critical(level) * s.SE
			above = below
		default:
			below = critical(level, s.DF) * s.SE
			above = below
		}
		if out[j] = (Interval{estimate, estimate - below, estimate + above}); !dense.Finite(out[j].Lower, out[j].Upper) {
			return nil, fault.Because(ErrNotFinite, "a limit of interval %d", j)
		}
	}
	return out, nil
}

// levelForAll returns the level of single intervals at which they all hold together with the given
// confidence. It reads the largest standardised deviation of a replicate as a normal quantile.
func levelForAll(deviations replicates, spreads []spread, level float64) float64 {
	const leastTail = 1e-15 // keeps the level under 1
	largest := make([]float64, deviations.Cols)
	for j, s := range spreads {
		own := rootMeanSquare(deviations.of(j))
		if s.inflation > 0 {
			own = s.SE / s.inflation // the same, rounded as the standard error was
		}
		if own > 0 && !s.Undetermined {
			for b, v := range deviations.of(j) {
				largest[b] = max(largest[b], math.Abs(v)/own)
			}
		}
	}
	slices.Sort(largest)
	// The replicates of very few units are bounded, but no interval may be narrower than it is alone.
	return max(level, 1-max(leastTail, twoSided(quantile(largest, level), math.Inf(1))))
}

// quantile interpolates at rank p (n + 1). The more common p (n - 1) + 1 covers too little with few paths.
func quantile(sorted []float64, p float64) float64 {
	rank := min(max(p*float64(len(sorted)+1)-1, 0), float64(len(sorted)-1))
	below := int(rank)
	return sorted[below] + (rank-float64(below))*(sorted[min(below+1, len(sorted)-1)]-sorted[below])
}
