package bootpath_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

func TestAddedColumnsMatchFit(t *testing.T) {
	const n = 6000
	for _, ref := range shortOr([]reference{logistic}, []reference{linear, logistic, quantile, huber, ridge}) {
		// The column comes before any row, in the warm-up, and after it.
		for i, arrives := range []int{0, 300, 3001} {
			t.Run(fmt.Sprint(ref.name, "/", arrives), func(t *testing.T) {
				rows := withColumn(ref.rows(n, extras{clusters: []int{0, 60, 0}[i]}), func(i int, _ []float64) float64 { return indicator(i >= arrives && i%2 == 0) })
				eachBackend(t, bootpath.Config{Paths: 63, Warmup: 600, Start: []float64{0.1, 0, 0, 0}}, func(t *testing.T, cfg bootpath.Config) {
					s := testkit.Must(bootpath.NewStream(ref.model, features, cfg))
					if arrives > 0 {
						noError(t, s.Update(withoutLast(span(rows, 0, arrives), 1)))
					}
					noError(t, s.AddColumns("arm"))
					cfg.Names, cfg.Start = []string{"x1", "x2", "x3", "arm"}, append(cfg.Start, 0)
					resumed := testkit.Must(bootpath.NewStream(ref.model, features+1, cfg))
					noError(t, resumed.UnmarshalBinary(checkpointOf(t, s)))
					for i := arrives; i < n; i++ {
						noError(t, s.Add(rowOf(rows, i)))
					}
					noError(t, resumed.Update(span(rows, arrives, n)))
					got, want, most := resultOf(t, s), fit(t, ref.model, rows, cfg), ref.gapsInParts()
					if wantSameBits(t, resultOf(t, resumed), got); !slices.Equal(got.Names, want.Names) {
						t.Errorf("the terms are %q", got.Names)
					}
					wantWithin(t, got, want, most)
				})
			})
		}
	}
}

func TestAnAddedColumnIsDroppedUntilItVaries(t *testing.T) {
	s := streamOf(t, logistic.model, logistic.rows(3000, extras{}), bootpath.Config{Paths: 20, Warmup: 600})
	before := resultOf(t, s)
	noError(t, s.AddColumns("a", "b"))
	after := resultOf(t, s)
	wantNear(t, "estimate", after.Estimate, append(before.Estimate, 0, 0), rounding)
	if wantNear(t, "SE", after.SE, append(before.SE, 0, 0), rounding); !slices.Equal(after.Dropped, []int{4, 5}) {
		t.Errorf("dropped %v", after.Dropped)
	}
}

// One replica has met the levels a and b of a factor, and the other b and c. Each took its first as the baseline.
func TestRecodingLetsOtherBaselinesMerge(t *testing.T) {
	const n = 8000
	for _, ref := range shortOr([]reference{logistic}, []reference{linear, logistic, quantile, huber}) {
		t.Run(ref.name, func(t *testing.T) {
			level, base := func(i int) int { return i%2 + i/(n/2) }, ref.rows(n, extras{clusters: 200})
			is := func(l int) func(int, []float64) float64 {
				return func(i int, _ []float64) float64 { return indicator(level(i) == l) }
			}
			eachBackend(t, bootpath.Config{Paths: 63, Warmup: 600}, func(t *testing.T, cfg bootpath.Config) {
				first := streamOf(t, ref.model, span(withColumn(base, is(1)), 0, n/2), cfg)
				second := streamOf(t, ref.model, span(withColumn(base, is(2)), n/2, n), cfg)
				noError(t, first.AddColumns("x5"))
				noError(t, second.Recode([]string{"x1", "x2", "x3", "x4", "x5"}, mat.NewDense(5, 5, []float64{
					0, 1, 0, 0, 0,
					0, 0, 1, 0, 0,
					0, 0, 0, 1, 0,
					1, 0, 0, 0, -1,
					0, 0, 0, 0, 1,
				})))
				// Alone, the second has the terms that a table of its rows has.
				all, most := withColumn(withColumn(base, is(1)), is(2)), ref.gapsInParts()
				wantWithin(t, resultOf(t, second), fit(t, ref.model, span(all, n/2, n), cfg), most)
				noError(t, second.Merge(first))
				wantWithin(t, resultOf(t, second), fit(t, ref.model, all, cfg), most)
			})
		})
	}
}

func TestRecodeRefusals(t *testing.T) {
	rows, cfg, names := linear.rows(2000, extras{}), bootpath.Config{Paths: 20, Warmup: 600}, []string{"a", "b", "c"}
	from := func(last ...float64) mat.Matrix {
		return mat.NewDense(3, 4, append([]float64{0, 1, 0, 0, 0, 0, 1, 0}, last...))
	}
	for name, c := range map[string]struct {
		model  bootpath.Model
		change func(*bootpath.Config)
		names  []string
		from   mat.Matrix
		kind   error
	}{
		"a lost column":  {linear.model, nil, names, from(1, 1, 1, 0), bootpath.ErrShape},
		"no matrix":      {linear.model, nil, names, nil, bootpath.ErrShape},
		"too few rows":   {linear.model, nil, append(names, "d"), from(0, 0, 0, 1), bootpath.ErrShape},
		"not a number":   {linear.model, nil, names, from(0, 0, 0, math.NaN()), bootpath.ErrNotFinite},
		"a name twice":   {linear.model, nil, []string{"a", "b", "a"}, from(0, 0, 0, 1), bootpath.ErrConfig},
		"a penalty":      {ridge.model, nil, names, from(0, 0, 0, 2), bootpath.ErrConfig},
		"no regression":  {models.PrincipalComponent{}, nil, names, from(0, 0, 0, 1), bootpath.ErrConfig},
		"no intercept":   {linear.model, func(c *bootpath.Config) { c.NoIntercept = true }, names, from(1, 0, 0, 1), bootpath.ErrShape},
		"the SGD engine": {linear.model, func(c *bootpath.Config) { *c = manualConfig(linear) }, names, from(0, 0, 0, 1), bootpath.ErrConfig},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := cfg
			if c.change != nil {
				c.change(&cfg)
			}
			s := streamOf(t, c.model, rows, cfg)
			before := checkpointOf(t, s)
			if wantError(t, s.Recode(c.names, c.from), c.kind); !bytes.Equal(checkpointOf(t, s), before) {
				t.Error("the stream has changed")
			}
		})
	}
	wantError(t, streamOf(t, linear.model, rows, cfg).AddColumns(make([]string, bootpath.MaxColumns)...), bootpath.ErrConfig, "limit")
}

// gapsInParts is streamGaps where a term rests on a part of the rows, and varies within clusters.
// Only a table knows a cluster's whole share then, or how few rows give a term's density.
func (ref reference) gapsInParts() gaps {
	most := ref.streamGaps()
	if ref.name == quantile.name {
		return gaps{most.estimate, 0.15, 0.03}
	}
	return gaps{most.estimate, 0.015, 4e-3}
}
