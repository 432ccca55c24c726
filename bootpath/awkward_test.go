package bootpath_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

// These tables have an answer, which the solver reaches only through one of its safeguards.

func TestAPerfectFitFindsNothingInRounding(t *testing.T) {
	rows := withOutcome(linear.rows(3000, extras{}), func(_ int, x []float64, _ float64) float64 { return 0.1 + 0.7*x[0] })
	cfg := bootpath.Config{Paths: 20, Warmup: 300}
	for _, ref := range []reference{linear, huber, byScore} {
		for _, got := range []*bootpath.Result{fit(t, ref.model, rows, cfg), resultOf(t, streamOf(t, ref.model, rows, cfg))} {
			wantNear(t, "estimate", got.Estimate, []float64{0.1, 0.7, 0, 0}, 1e-12)
			wantNear(t, "P", got.P[2:], []float64{1, 1}, 0)
		}
	}
}

// A group whose outcome is constant has no noise, which a stream must not take for a change in the noise.
func TestAStreamWithASilentGroup(t *testing.T) {
	rows := withColumn(linear.rows(6000, extras{}), func(i int, _ []float64) float64 { return indicator(i%2 == 0) })
	for i := 0; i < len(rows.Y); i += 2 {
		copy(rowOf(rows, i).X, []float64{0, 0, 0, 1})
		rows.Y[i] = 0
	}
	cfg := bootpath.Config{Paths: 20, Warmup: 600}
	wantWithin(t, resultOf(t, streamOf(t, linear.model, rows, cfg)), fit(t, linear.model, rows, cfg), linear.streamGaps())
}

func TestARowOfZerosChangesNoEstimate(t *testing.T) {
	rows, cfg := quantile.rows(200, extras{}), bootpath.Config{Paths: 20, NoIntercept: true}
	clear(rowOf(rows, 0).X)
	for _, ref := range []reference{linear, quantile} {
		got, want := fit(t, ref.model, rows, cfg), fit(t, ref.model, span(rows, 1, 200), cfg)
		wantWithin(t, got, want, gaps{0.01, 0.01, 1e-3}) // a quantile's widths follow the number of rows
	}
}

func TestAPenaltyKeepsAColumnOfZeros(t *testing.T) {
	rows := withColumn(quantile.rows(300, extras{}), func(int, []float64) float64 { return 0 })
	got := fit(t, models.Ridge{Model: quantile.model, Lambda: 0.01}, rows, bootpath.Config{Paths: 20})
	wantNear(t, "its estimate and error", []float64{got.Estimate[4], got.SE[4]}, []float64{0, 0}, 1e-12)
}

// Two copies of a column share its effect, and so pay half of its penalty.
func TestAPenaltyKeepsACopyOfAColumn(t *testing.T) {
	rows, model, cfg := quantile.rows(2000, extras{}), models.Ridge{Model: quantile.model, Lambda: 0.01}, bootpath.Config{Paths: 20, Warmup: 600}
	copied := withColumn(rows, func(_ int, x []float64) float64 { return x[0] })
	got := fit(t, model, copied, cfg)
	wantWithin(t, resultOf(t, streamOf(t, model, copied, cfg)), got, gaps{0.5, 0.15, 0.01})
	for i := range rows.Y {
		rowOf(rows, i).X[0] *= math.Sqrt2
	}
	want := fit(t, model, rows, cfg)
	wantNear(t, "estimates", []float64{got.Estimate[1], got.Estimate[4]}, slices.Repeat([]float64{want.Estimate[1] / math.Sqrt2}, 2), 0.01*got.SE[1])
	wantNear(t, "errors", []float64{got.SE[1], got.SE[4]}, slices.Repeat([]float64{want.SE[1] / math.Sqrt2}, 2), 0.03*got.SE[1])
}

func TestADroppedColumnForgetsItsStart(t *testing.T) {
	rows := linear.rows(100, extras{})
	got := fit(t, linear.model, withColumn(rows, func(_ int, x []float64) float64 { return x[0] }), bootpath.Config{Paths: 20, Start: []float64{0, 0, 0, 0, 5}})
	wantNear(t, "estimate", got.Estimate, append(linear.exact(t, rows).Estimate, 0), rounding)
}

// Only the intercept follows the units of a count. From a start of zero, the first step for large counts would overflow.
func TestCountsInAnyUnits(t *testing.T) {
	rows, cfg := poisson.rows(300, extras{}), bootpath.Config{Paths: 20}
	want := poisson.exact(t, rows)
	for _, scale := range []float64{1e-30, 1e12, 1e90} {
		got := fit(t, poisson.model, scaledBy(rows, 1, scale), cfg)
		got.Estimate[0] -= math.Log(scale)
		wantWithin(t, got, want, allOf(1e-7))
	}
}

func TestFarStartsReachTheSameFit(t *testing.T) {
	for _, ref := range []reference{logistic, poisson, huber, bumped} {
		rows := ref.rows(300, extras{})
		for _, start := range [][]float64{{8, -8, 8, 8}, {-30, 0, 0, 0}} {
			wantWithin(t, fit(t, ref.model, rows, bootpath.Config{Paths: 20, Start: start}), ref.exact(t, rows), allOf(1e-6))
		}
	}
}

// The step of the differences must follow the noise, and must not be lost in a large coefficient.
func TestAGradientInAnyUnits(t *testing.T) {
	rows := linear.rows(300, extras{})
	want := linear.exact(t, rows)
	for _, c := range []struct{ scale, shift float64 }{{1e9, 0}, {1, 1e9}} {
		moved := withOutcome(rows, func(_ int, _ []float64, y float64) float64 { return y*c.scale + c.shift })
		got := fit(t, linear.asGradient(rows), moved, bootpath.Config{Paths: 20, Start: []float64{c.shift, c.scale, 0, 0}})
		got.Estimate[0] -= c.shift
		floats.Scale(1/c.scale, got.Estimate)
		floats.Scale(1/c.scale, got.SE)
		// A shift of 1e9 leaves the outcome seven digits, of which a difference over a step of 1e-5 keeps two.
		wantWithin(t, got, want, allOf(1e-7+1e-11*c.shift))
	}
}

// Cauchy's loss has a negative curvature in its tails, where a row has no leverage.
func TestAScoreThatFalls(t *testing.T) {
	cauchy := bootpath.Loss{Nonconvex: true, Score: func(u []float64, y float64) {
		for i, r := range u {
			u[i] = (r - y) / (1 + (r-y)*(r-y))
		}
	}}
	rows := linear.rows(2000, extras{clusters: 200})
	general := linear
	general.gradient = func(g, theta []float64, s sample) {
		r := s.u(theta) - s.y
		floats.ScaleTo(g, r/(1+r*r), s.x)
	}
	cfg := bootpath.Config{Paths: 20, Start: linear.truth}
	// A gradient's shares keep their negative parts, which changes each leverage by a fraction of its 0.5%.
	wantWithin(t, fit(t, cauchy, rows, cfg), fit(t, general.asGradient(rows), rows, cfg), gaps{1e-6, 3e-3, 5e-3})
}

// Copies of the rows on the fit stay near the kink at any smoothing, and are no mass point.
func TestAQuantileOfRepeatedRows(t *testing.T) {
	rows, cfg := quantile.rows(301, extras{}), bootpath.Config{Paths: 20}
	got, want := fit(t, quantile.model, pick(rows, slices.Repeat(everyNth(301, 1), 6)), cfg), fit(t, quantile.model, rows, cfg)
	wantNear(t, "estimate", got.Estimate, want.Estimate, 0.01*want.SE[0])
}

// Differences over a step that ignored the noise would span the whole bend of this loss.
func TestACurvedGradientInSmallUnits(t *testing.T) {
	rows, cfg := linear.rows(300, extras{}), bootpath.Config{Paths: 20}
	inUnits := func(unit float64) *bootpath.Result {
		ref := linear
		ref.gradient = func(g, theta []float64, s sample) { g[0] = unit * math.Asinh((s.u(theta)-s.y)/unit) }
		res := fit(t, ref.asGradient(rows), scaledBy(rows, 1, unit), cfg)
		floats.Scale(1/unit, res.Estimate)
		floats.Scale(1/unit, res.SE)
		return res
	}
	wantWithin(t, inUnits(1e-6), inUnits(1), allOf(1e-6))
}

// Only the sum of the first two matters, and rounding gives their difference a curvature of either sign.
func TestAValleyIsRefusedWhateverItsRounding(t *testing.T) {
	model := bootpath.Loss{Params: []string{"a", "b", "c"}, Gradient: func(g, theta, x []float64, y float64) {
		r := 0.3*theta[0] + 0.7*theta[1] + theta[2]*x[0] - y
		g[0], g[1], g[2] = 0.3*r, 0.7*r, r*x[0]
	}}
	for seed := range uint64(20) {
		wantError(t, fitError(model, linear.rows(100, extras{seed: seed}), bootpath.Config{Paths: 20}), bootpath.ErrNoMinimum)
	}
}

func TestAColumnWithinTheToleranceOfAnotherIsDropped(t *testing.T) {
	rows := withColumn(linear.rows(200, extras{}), func(i int, x []float64) float64 { return x[0] + 1e-9*math.Sin(float64(i)) })
	if got := fit(t, linear.model, rows, bootpath.Config{Paths: 20}).Dropped; !slices.Equal(got, []int{4}) {
		t.Errorf("dropped %v, want [4]", got)
	}
}

// At this size, a step that followed the noise alone would not change the coefficient.
func TestAGradientWithAHugeCoefficient(t *testing.T) {
	const shift = 1e12
	rows := linear.rows(300, extras{})
	moved := withOutcome(rows, func(_ int, _ []float64, y float64) float64 { return y + shift })
	model := bootpath.Loss{Params: []string{"mean"}, Gradient: func(g, theta, _ []float64, y float64) { g[0] = theta[0] - y }}
	got := fit(t, model, moved, bootpath.Config{Paths: 20, Start: []float64{shift}})
	got.Estimate[0] -= shift
	wantWithin(t, got, fit(t, model, rows, bootpath.Config{Paths: 20}), gaps{2e-3, 1e-4, 1e-4}) // the shift leaves four decimals
}

func TestShardsGoOnFromASampleWithNoAnswer(t *testing.T) {
	rows, cfg := linear.rows(1000, extras{}), bootpath.Config{Paths: 20}
	sample := withOutcome(span(rows, 0, 200), func(i int, _ []float64, y float64) float64 { return indicator(i%5 == 0) * y })
	wantWithin(t, fitShards(t, models.Huber{}, sample, cut(rows, 2, false), cfg), fit(t, models.Huber{}, rows, cfg), gaps{0.05, 0.01, 1e-3})
}

// Every row of a separated stream is unusual, so the limit on held rows is all that bounds its memory.
func TestASeparatedStreamStaysBounded(t *testing.T) {
	skipIfShort(t)
	rows := withColumn(logistic.rows(20000, extras{}), func(i int, _ []float64) float64 { return indicator(i%10 > 0) })
	rows = withOutcome(rows, func(_ int, x []float64, y float64) float64 { return max(x[3], y) })
	s := streamOf(t, logistic.model, rows, bootpath.Config{Paths: 20, Warmup: 600})
	for range 16 {
		noError(t, s.Update(rows))
	}
	const mostRows, rowBytes = 1 << 18, 48
	if size := len(testkit.Must(s.MarshalBinary())); size > mostRows*rowBytes {
		t.Errorf("the state has %d bytes", size)
	}
	// The rows were forgotten for want of room, and the other terms are still those of the remaining rows.
	got, want := resultOf(t, s), fit(t, logistic.model, pick(rows, slices.Repeat(everyNth(20000, 1), 17)), bootpath.Config{Paths: 20})
	if !slices.Equal(got.Separated, []int{4}) {
		t.Fatalf("the separated terms are %v", got.Separated)
	}
	got.Estimate[4] = want.Estimate[4] // only where each search stopped
	wantWithin(t, got, want, logistic.streamGaps())
}

// A fickleSource gives clusters only from some row on.
type fickleSource struct {
	bootpath.Rows
	first int
}

func (s fickleSource) ReadRows(dst *bootpath.Rows, from, to int) error {
	err := s.Rows.ReadRows(dst, from, to)
	if from < s.first {
		dst.Cluster = nil
	}
	return err
}

func TestASourceMustKeepItsClusters(t *testing.T) {
	skipIfShort(t)
	source := fickleSource{linear.rows(largeTable, extras{clusters: 50}), largeTable / 2}
	wantError(t, fitError(linear.model, source, bootpath.Config{Paths: 20}), bootpath.ErrShape, "clusters")
}

func TestALargeTableDropsRowsOfWeightZero(t *testing.T) {
	skipIfShort(t)
	rows, cfg := poisson.rows(largeTable, extras{weights: true}), bootpath.Config{Paths: 20}
	rows.Weight[40001] = 0
	setX(40001, 0, 1e90)(&rows)
	got := fit(t, poisson.model, rows, cfg)
	if got.N != largeTable-1 {
		t.Errorf("got %d rows", got.N)
	}
	wantWithin(t, got, fit(t, poisson.model, pick(rows, slices.Delete(everyNth(largeTable, 1), 40001, 40002)), cfg), gaps{1e-4, 1e-3, 5e-4})
}
