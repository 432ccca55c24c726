package bootpath_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
)

// Each test here has a table on which one correction of the intervals decides the answer.

func TestQuantileIntervalsAreWidenedAsNormalOnesAre(t *testing.T) {
	res := fit(t, linear.model, linear.rows(200, extras{clusters: 8}), bootpath.Config{Paths: 99})
	for j, got := range testkit.Must(res.Intervals(bootpath.Quantile, 0.9)) {
		sorted := slices.Sorted(slices.Values(mat.Col(nil, j, deviationsOf(res))))
		factor := student(res.TermDF[j]).Quantile(0.95) / distuv.UnitNormal.Quantile(0.95) * res.SE[j] / (floats.Norm(sorted, 2) / math.Sqrt(99))
		wantNear(t, "interval", limits(got), []float64{res.Estimate[j], res.Estimate[j] - factor*sorted[94], res.Estimate[j] - factor*sorted[4]}, rounding)
	}
}

func TestManualQuantileIntervalsAreWidenedForFewClusters(t *testing.T) {
	cfg := manualConfig(linear)
	cfg.Paths = 99
	res := fit(t, linear.model, linear.rows(200, extras{clusters: 8}), cfg)
	sorted := slices.Sorted(slices.Values(mat.Col(nil, 0, deviationsOf(res))))
	factor := math.Sqrt(8.0/7) * student(7).Quantile(0.95) / distuv.UnitNormal.Quantile(0.95)
	got := testkit.Must(res.Intervals(bootpath.Quantile, 0.9))[0]
	wantNear(t, "interval", limits(got), []float64{res.Estimate[0], res.Estimate[0] - factor*sorted[94], res.Estimate[0] - factor*sorted[4]}, rounding)
}

// The replicates of two clusters never reach two standard errors.
func TestSimultaneousIntervalsAreNeverNarrower(t *testing.T) {
	res := fit(t, linear.model, linear.rows(100, extras{clusters: 2}), bootpath.Config{Paths: 99})
	single := testkit.Must(res.Intervals(bootpath.Normal, 0.95))
	for j, got := range testkit.Must(res.Intervals(bootpath.Simultaneous, 0.95)) {
		wantNear(t, "interval", limits(got), limits(single[j]), rounding)
	}
}

func TestWaldNeedsMoreClustersThanHypotheses(t *testing.T) {
	res := fit(t, linear.model, linear.rows(30, extras{clusters: 3}), bootpath.Config{Paths: 20})
	wantError(t, second(res.Wald(identity(4).Slice(0, 3, 0, 4), nil)), bootpath.ErrShape, "outnumber")
}

func TestTooFewReplicatesInTheBasinAreRefused(t *testing.T) {
	rows, refused := weakMixture().rows(60, extras{}), 0
	for seed := range uint64(40) {
		if err := fitError(mixture.model, rows, bootpath.Config{Paths: 14, Seed: seed}); errors.Is(err, bootpath.ErrTooFewPaths) {
			refused++
		}
	}
	if refused == 0 || refused == 40 {
		t.Errorf("%d of 40 seeds kept under ten of their paths", refused)
	}
}

func scaledBy(rows bootpath.Rows, xScale, yScale float64) bootpath.Rows {
	var x mat.Dense
	x.Scale(xScale, rows.X)
	rows.X, rows.Y = &x, floats.ScaleTo(make([]float64, len(rows.Y)), yScale, rows.Y)
	return rows
}

// The fourth powers of such scores are out of range.
func TestFitFollowsTheUnitsOfItsOutcome(t *testing.T) {
	rows, cfg := linear.rows(200, extras{}), bootpath.Config{Paths: 20}
	for _, ref := range []reference{linear, byScore} {
		want := fit(t, ref.model, rows, cfg)
		for _, scale := range []float64{1e-90, 1e90} {
			got := fit(t, ref.model, scaledBy(rows, 1, scale), cfg)
			floats.Scale(1/scale, got.Estimate)
			floats.Scale(1/scale, got.SE)
			wantWithin(t, got, want, allOf(rounding))
		}
	}
	wantError(t, fitError(linear.model, scaledBy(rows, 1e-90, 1e90), cfg), bootpath.ErrDiverged, "rescale")
}

// Half of the clusters have nearly all the rows, but none has enough to be tracked.
func TestUnequalLightClustersHaveFewerDegreesOfFreedom(t *testing.T) {
	skipIfShort(t)
	rows := withNoiseColumns(quantile.rows(60000, extras{clusters: 30}), 14)
	for i := range 30 {
		rows.Cluster[i] = bootpath.Key(30 + i)
	}
	oracle, res := linear.sandwich(t, rows), fit(t, linear.model, rows, bootpath.Config{Paths: 20})
	for j := 1; j < len(res.SE); j++ {
		// The intercept is known by the clusters' means, and a slope is not.
		for _, intercept := range []float64{0, 1} {
			a := make([]float64, len(res.SE))
			a[0], a[j] = intercept, 1
			_, df := oracle.spread(a)
			wide, narrow := testkit.Must(res.Interval(a, bootpath.Normal, 0.999)), testkit.Must(res.Interval(a, bootpath.Normal, 0.5))
			// The ratio of two widths depends on the degrees of freedom alone. Twice as many would change it by 5%.
			ratio := (wide.Upper - wide.Lower) / (narrow.Upper - narrow.Lower) / (student(df).Quantile(0.9995) / student(df).Quantile(0.75))
			wantNear(t, "the ratio of two widths", []float64{ratio}, []float64{1}, 0.005)
		}
	}
}

// With so many clusters and columns, the sum over pairs has room for only some clusters, and must choose the treated ones.
func TestDegreesOfFreedomIgnoreTheOrderOfClusters(t *testing.T) {
	skipIfShort(t)
	rows := withTreated(withNoiseColumns(linear.rows(3*manyClusters, extras{clusters: manyClusters}), 36), 0, 2)
	backward := everyNth(len(rows.Y), 1)
	slices.Reverse(backward)
	cfg := bootpath.Config{Paths: 20}
	wantWithin(t, fit(t, linear.model, pick(rows, backward), cfg), fit(t, linear.model, rows, cfg), gaps{rounding, rounding, 1e-4})
}

// In float32, the rounding of the other terms would swamp a group that has almost no noise.
func TestPrecisionIsHalvedOnlyWhereItIsHarmless(t *testing.T) {
	skipIfShort(t)
	const groups = 20
	for noise, want := range map[float64]int{1: 32, 1e-7: 64} {
		rows := bootpath.Rows{X: mat.NewDense(manyRows, groups, nil), Y: linear.rows(manyRows, extras{}).Y}
		for i := range rows.Y {
			if setX(i, i%groups, 1)(&rows); i%groups == 0 {
				rows.Y[i] *= noise
			}
		}
		if got := fit(t, linear.model, rows, bootpath.Config{NoIntercept: true}).Precision; got != want {
			t.Errorf("with a group of noise %g the precision is %d, want %d", noise, got, want)
		}
	}
}
