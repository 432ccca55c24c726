package bootpath_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
)

// everyWay fits the rows as a table, as a stream and in shards.
func everyWay(t *testing.T, model bootpath.Model, rows bootpath.Rows, cfg bootpath.Config) map[string]*bootpath.Result {
	t.Helper()
	cfg.Warmup = len(rows.Y) / 4
	return map[string]*bootpath.Result{
		"table":  fit(t, model, rows, cfg),
		"stream": resultOf(t, streamOf(t, model, rows, cfg)),
		"shards": fitShards(t, model, span(rows, 0, cfg.Warmup), cut(rows, 3, false), cfg),
	}
}

// forgetting is how far one pass may be from a table of a few thousand rows, whose first rows it measured at an early estimate.
var forgetting = gaps{estimate: 0.1, se: 0.03, critical: 0.01}

func firstTerms(res *bootpath.Result, count int) *bootpath.Result {
	return &bootpath.Result{Estimate: res.Estimate[:count], SE: res.SE[:count], TermDF: res.TermDF[:count]}
}

func outsideLevel(rows bootpath.Rows) bootpath.Rows {
	var others []int
	for i := range rows.Y {
		if i%40 != 3 {
			others = append(others, i)
		}
	}
	return pick(rows, others)
}

func TestASeparatedLevelLeavesTheFitOfTheOtherRows(t *testing.T) {
	for _, c := range []struct {
		ref     reference
		outcome float64
	}{{logistic, 1}, {logistic, 0}, {poisson, 0}} {
		all := c.ref.rows(shortOr(2000, 4000), extras{weights: true})
		want, rows := c.ref.exact(t, outsideLevel(all)), withLevel(all, c.outcome)
		t.Run(fmt.Sprint(c.ref.name, c.outcome), func(t *testing.T) {
			eachBackend(t, bootpath.Config{Paths: 40}, func(t *testing.T, cfg bootpath.Config) {
				for mode, res := range everyWay(t, c.ref.model, rows, cfg) {
					if !slices.Equal(res.Separated, []int{4}) || !strings.Contains(res.Why[4], "no finite estimate") || !math.IsInf(res.SE[4], 1) {
						t.Fatalf("%s: Separated %v, Why %q", mode, res.Separated, res.Why)
					}
					// The perfectly predicted rows still count as units, and light rows have a rough leverage.
					wantWithin(t, firstTerms(res, 4), want, map[bool]gaps{true: forgetting, false: {1e-6, 1e-4, 1e-4}}[mode == "stream"])
					wantError(t, second(res.Interval([]float64{0, 1, 0, 0, 0.01}, bootpath.Normal, 0.9)), bootpath.ErrNoInterval, "x4")
				}
			})
		})
	}
}

// Steps by a reused Hessian shrink on the way to infinity, as if they had converged.
func TestSeparationIsFoundInALargeWideTable(t *testing.T) {
	skipIfShort(t)
	rows := withNoiseColumns(withLevel(logistic.rows(largeTable, extras{}), 1), 14)
	if res := fit(t, logistic.model, rows, bootpath.Config{Paths: 20}); !slices.Equal(res.Separated, []int{4}) {
		t.Errorf("Separated is %v:\n%s", res.Separated, res)
	}
}

// With a separated baseline, neither the intercept nor the level has an estimate, but their sum has.
func TestACombinationOfSeparatedTermsMayHaveAnEstimate(t *testing.T) {
	all := logistic.rows(2000, extras{})
	want, rows := logistic.exact(t, outsideLevel(all)), withLevel(all, 0)
	x := rows.X.(*mat.Dense)
	for i := range rows.Y {
		x.Set(i, 3, 1-x.At(i, 3))
	}
	res := fit(t, logistic.model, rows, bootpath.Config{Paths: 20})
	if !slices.Equal(res.Separated, []int{0, 4}) {
		t.Fatalf("Separated is %v", res.Separated)
	}
	sum := testkit.Must(res.Interval([]float64{1, 0, 0, 0, 1}, bootpath.Normal, 0.95))
	reach := want.SE[0] * student(want.TermDF[0]).Quantile(0.975)
	wantNear(t, "estimate", []float64{sum.Estimate}, want.Estimate[:1], rounding)
	wantNear(t, "reach", []float64{(sum.Upper - sum.Estimate) / reach}, []float64{1}, 1e-4)

	rows.X = x.Slice(0, len(rows.Y), 3, 4)
	wantError(t, fitError(logistic.model, rows, bootpath.Config{Paths: 20}), bootpath.ErrSeparated, "baseline")
}

func TestAFarRowIsNotSeparation(t *testing.T) {
	rows := logistic.rows(2000, extras{})
	want := logistic.exact(t, span(rows, 1, 2000))
	for _, far := range []float64{1e3, 9999, 1e6, 1e9} {
		rows.X.(*mat.Dense).Set(0, 0, far)
		rows.Y[0] = indicator(want.Estimate[1] > 0)
		eachBackend(t, bootpath.Config{Paths: 20}, func(t *testing.T, cfg bootpath.Config) {
			for mode, res := range everyWay(t, logistic.model, rows, cfg) {
				wantWithin(t, res, want, map[bool]gaps{true: forgetting, false: {1e-6, 1e-4, 1e-4}}[mode == "stream"])
			}
		})
	}
}

func TestALognormalColumnIsNotSeparation(t *testing.T) {
	for seed := range uint64(shortOr(3, 20)) {
		rows := logistic.rows(400, extras{seed: seed})
		noise := linear.rows(400, extras{seed: 100 + seed})
		rows = withColumn(rows, func(i int, _ []float64) float64 { return math.Exp(3 * noise.X.At(i, 0)) })
		rows = withOutcome(rows, func(i int, x []float64, _ float64) float64 { return indicator(x[3]-1+2*noise.X.At(i, 1) > 0) })
		res := fit(t, logistic.model, rows, bootpath.Config{Paths: 20})
		if len(res.Separated) > 0 {
			t.Fatalf("seed %d: Separated is %v", seed, res.Separated)
		}
		wantNear(t, "gradient", logistic.totalGradient(res.Estimate, logistic.samples(rows)), make([]float64, 5), 1e-6)
	}
}
