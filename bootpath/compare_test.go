package bootpath_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
)

// gaps are the largest differences between two fits: of an estimate in standard
// errors, of a standard error as a share, and of a 95% t quantile as a share.
type gaps struct{ estimate, se, critical float64 }

// rounding is the gap that is allowed where the engine approximates nothing.
const rounding = 1e-8

func allOf(gap float64) gaps { return gaps{gap, gap, gap} }

// gapsBetween is NaN or infinite if only one of the fits gives a term an interval.
func gapsBetween(got, want *bootpath.Result) (worst gaps) {
	for j, se := range want.SE {
		shift := math.Abs(got.Estimate[j] - want.Estimate[j])
		if got.SE[j] == se && (se == 0 || math.IsInf(se, 1)) {
			worst.estimate = max(worst.estimate, shift)
			continue
		}
		worst = gaps{max(worst.estimate, shift/se), max(worst.se, math.Abs(got.SE[j]/se-1)), worst.critical}
		if got.TermDF[j] > 0 && want.TermDF[j] > 0 {
			worst.critical = max(worst.critical, math.Abs(student(got.TermDF[j]).Quantile(0.975)/student(want.TermDF[j]).Quantile(0.975)-1))
		}
	}
	return worst
}

func wantWithin(t testing.TB, got, want *bootpath.Result, most gaps) {
	t.Helper()
	g := gapsBetween(got, want)
	if t.Logf("gaps %.2g, allowed %.2g", g, most); !(g.estimate <= most.estimate && g.se <= most.se && g.critical <= most.critical) {
		last := max(0, len(want.SE)-6)
		t.Errorf("the last terms are %.6g ± %.6g with df %.4g\nwant %.6g ± %.6g with df %.4g",
			got.Estimate[last:], got.SE[last:], got.TermDF[last:], want.Estimate[last:], want.SE[last:], want.TermDF[last:])
	}
}

// differenceError bounds the error of a Hessian from central differences. A score's
// step is 1e-8 of u, which leaves half of the digits in each row, and the rows' errors average out.
func (ref reference) differenceError() float64 {
	if ref.name == byScore.name || ref.name == byGradient.name {
		return rounding
	}
	return 0
}

// wantScaled compares each value on its own scale. Infinite ones must be equal, and have no finite scale.
func wantScaled(t testing.TB, what string, got, want []float64, scale func(i int) float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d values, want %d", what, len(got), len(want))
	}
	for i := range want {
		size := scale(i)
		if math.IsInf(size, 0) {
			size = 1
		}
		if got[i] != want[i] && !testkit.Near(got[i], want[i], tolerance*size) {
			t.Errorf("%s[%d] is %v, want %v: off by %.2g of its scale, over %g", what, i, got[i], want[i], (got[i]-want[i])/size, tolerance)
			return
		}
	}
}

// An answerKey holds the oracle's answers to all that a result can be asked.
type answerKey struct {
	terms, combined        *bootpath.Result
	covariance, deviations *mat.Dense
	// hypotheses are random combinations of the terms that have an interval.
	hypotheses   *mat.Dense
	null         []float64
	statistic, p float64
}

func (o *sandwich) answers(t testing.TB, cfg bootpath.Config) *answerKey {
	t.Helper()
	const count = 2
	r, terms := rand.New(rand.NewPCG(3, 4)), len(o.theta)
	k := &answerKey{terms: o.result(), covariance: o.covariance(identity(terms)), deviations: o.deviations(cfg), hypotheses: mat.NewDense(count, terms, nil)}
	k.hypotheses.Apply(func(_, j int, _ float64) float64 { return r.NormFloat64() / k.terms.SE[j] }, k.hypotheses)
	k.combined = o.resultFor(k.hypotheses)
	k.null = floats.AddScaledTo(make([]float64, count), k.combined.Estimate, 1.5, k.combined.SE)
	k.statistic, k.p = o.wald(t, k.hypotheses, k.null)
	return k
}

// scale is that of a coefficient or a replicate, counted across rows: one, or ten standard errors if that is less.
func (k *answerKey) scale(i int) float64 { return min(1, 10*k.terms.SE[i%len(k.terms.SE)]) }

// checkAllButReplicates suits rows whose multipliers do not come from their numbers in one table.
func (k *answerKey) checkAllButReplicates(t testing.TB, got *bootpath.Result, tolerance float64) {
	t.Helper()
	se, terms, one := k.terms.SE, len(k.terms.SE), func(int) float64 { return 1 }
	wantScaled(t, "Estimate", got.Estimate, k.terms.Estimate, k.scale, tolerance)
	wantScaled(t, "SE", got.SE, se, func(j int) float64 { return se[j] }, tolerance)
	wantScaled(t, "TermDF", got.TermDF, k.terms.TermDF, func(j int) float64 { return k.terms.TermDF[j] }, tolerance)
	wantScaled(t, "Covariance", cells(got.Covariance()), cells(k.covariance), func(i int) float64 { return se[i/terms] * se[i%terms] }, tolerance)
	interval, err := got.Interval(k.hypotheses.RawRowView(0), bootpath.Normal, 0.9)
	noError(t, err)
	half := student(k.combined.TermDF[0]).Quantile(0.95) * k.combined.SE[0]
	wantScaled(t, "Interval", limits(interval), around(k.combined.Estimate[0], half), func(int) float64 { return half }, tolerance)
	test, err := got.Wald(k.hypotheses, k.null)
	noError(t, err)
	wantScaled(t, "Wald", []float64{math.Sqrt(test.Statistic), test.P}, []float64{math.Sqrt(k.statistic), k.p}, one, tolerance)
}

func (k *answerKey) check(t testing.TB, got *bootpath.Result, tolerance float64) {
	t.Helper()
	k.checkAllButReplicates(t, got, tolerance)
	wantScaled(t, "Replicates", cells(deviationsOf(got)), cells(k.deviations), k.scale, tolerance)
}

func deviationsOf(res *bootpath.Result) *mat.Dense {
	m := res.Replicates()
	m.Apply(func(_, j int, v float64) float64 { return v - res.Estimate[j] }, m)
	return m
}

// wantWithinItsWidening is wantWithin for a stream whose estimate has moved far. It may be further from
// the table's by what it admits that forgetting has left uncertain, and its errors wider by that.
func wantWithinItsWidening(t testing.TB, got, want *bootpath.Result, most gaps) {
	t.Helper()
	// A t with the witnesses' 7 degrees of freedom exceeds this once in 200 times.
	const deviations = 4
	for j, se := range want.SE {
		if se == 0 || math.IsInf(se, 1) {
			continue
		}
		forgetting := bootpath.Forgetting(got)[j]
		gap, rest := math.Abs(got.Estimate[j]-want.Estimate[j]), math.Sqrt(got.SE[j]*got.SE[j]-forgetting*forgetting)
		// Witnesses that leave the estimate uncertain leave its curvature and its noise so too.
		if !(gap <= most.estimate*se+deviations*forgetting && math.Abs(rest/se-1) <= most.se+forgetting/se) {
			t.Errorf("%s is %.2g standard errors from the table's, admits %.2g, and has %.3g times its error besides", got.Names[j], gap/se, forgetting/se, rest/se)
		}
	}
}
