package bootpath

import (
	"cmp"
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
)

// This file holds the intervals and p-values that hold at every look.

const (
	defaultHorizon = 100_000
	// ratioAtHorizon is the boundary's ratio after Horizon rows. A 95% interval is narrowest there.
	ratioAtHorizon = 8
	// farthestMatch is the normal quantile beyond which the widening t/z stops growing. Early boundaries lie
	// dozens of standard errors out, where a t quantile would be astronomical and no model of the tail is true.
	farthestMatch = 4
)

// A boundary is Robbins's (1970) normal mixture. At all looks at once, an estimate lies within
//
//	z = sqrt((1 + 1/ratio) * log((1 + ratio) / alpha²))
//
// standard errors of the truth, except with probability alpha. The standard error is itself
// estimated, so z gives way to the t quantile with the same tail. The usual t/z, which is
// that of the tail alpha, is too small this far out when the events are few.
type boundary struct {
	// ratio is the information so far over that of the mixing distribution.
	ratio float64
	df    float64
}

func (r *Result) horizon() int64 { return cmp.Or(r.plan.cfg.Horizon, defaultHorizon) }

// boundaryOf counts information in rows. Where it grows more slowly, as when users
// return, successive looks are more alike than the boundary allows for, which is safe.
func (r *Result) boundaryOf(s spread) boundary {
	return boundary{ratioAtHorizon * float64(s.rows) / float64(r.horizon()), s.DF}
}

// widening returns t/z for the tail beyond z.
func (b boundary) widening(z float64) float64 {
	z = min(z, farthestMatch)
	return critical(1-twoSided(z, math.Inf(1)), b.df) / z
}

// critical returns the number of standard errors on either side of an interval.
func (b boundary) critical(level float64) float64 {
	z := math.Sqrt((1 + 1/b.ratio) * (math.Log1p(b.ratio) - 2*math.Log1p(-level)))
	return z * b.widening(z)
}

// pValue returns the alpha at which an interval reaches exactly t standard errors.
func (b boundary) pValue(t float64) float64 {
	z := math.Abs(t) / b.widening(farthestMatch)
	if z < farthestMatch {
		z = -distuv.UnitNormal.Quantile(twoSided(t, b.df) / 2)
	}
	return min(1, math.Exp((math.Log1p(b.ratio)-z*z/(1+1/b.ratio))/2))
}

// lacksVariation reports whether the standard error is zero but for rounding. One who looks again
// and again is sure to see that before the first rare event, and must not take it for certainty.
func (s spread) lacksVariation(estimate float64) bool {
	const rounding = 1e-14
	return !s.dropped && (s.constant || s.SE <= rounding*math.Abs(estimate))
}

func (r *Result) sequentialPValue(estimate, null float64, s spread) float64 {
	if s.Undetermined || s.dropped || s.lacksVariation(estimate) {
		return 1
	}
	return r.boundaryOf(s).pValue((estimate - null) / s.SE)
}

// SequentialPValues returns a two-sided p-value against zero for each coefficient, which holds at every
// look: if the coefficient is zero, the chance that it ever falls under alpha is at most alpha.
// It is under alpha exactly when the [Sequential] interval at level 1 - alpha excludes zero.
func (r *Result) SequentialPValues() []float64 {
	p := make([]float64, len(r.terms))
	for j, s := range r.terms {
		p[j] = r.sequentialPValue(r.Estimate[j], 0, s)
	}
	return p
}

// SequentialPValue is as [Result.SequentialPValues], for the hypothesis that a'theta equals null.
func (r *Result) SequentialPValue(a []float64, null float64) (float64, error) {
	c, err := r.combineOne(a)
	if err = cmp.Or(err, checkNull(null)); err != nil {
		return 1, err
	}
	return r.sequentialPValue(c.estimates[0], null, c.spreads[0]), nil
}

func checkNull(null float64) error {
	if !dense.Finite(null) {
		return fault.Because(ErrNotFinite, "null is %v", null)
	}
	return nil
}

// SequentialIntervalOf returns a [Sequential] interval for a smooth function of the coefficients, such as a lift.
// It is the range of f over the coefficients that lie within the sequential boundary. So for exp(theta[j]) it
// is the transformed interval of that term, and for a ratio it is Fieller's. The limits are infinite while the
// denominator could be zero. It is an error if f depends on a dropped column or on a term with no
// interval. f must not keep its argument.
func (r *Result) SequentialIntervalOf(f func(theta []float64) float64, level float64) (Interval, error) {
	if err := r.checkLevel(Sequential, level); err != nil {
		return Interval{}, err
	}
	p, err := r.profileOf(f)
	if err != nil {
		return Interval{}, err
	}
	return p.within(r.boundaryOf(p.tangent).critical(level)), nil
}

// SequentialPValueOf is as [Result.SequentialPValues], for the hypothesis that f equals null.
// It agrees with [Result.SequentialIntervalOf].
func (r *Result) SequentialPValueOf(f func(theta []float64) float64, null float64) (float64, error) {
	p, err := r.profileOf(f)
	if err = cmp.Or(err, checkNull(null)); err != nil {
		return 1, err
	}
	return r.boundaryOf(p.tangent).pValue(p.distanceTo(null)), nil
}
