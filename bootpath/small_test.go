package bootpath_test

import (
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath"
)

// In a small table the engine approximates no unit, so every answer must be the oracle's.

func eachSmoothReference(t *testing.T, test func(*testing.T, reference)) {
	eachReference(t, func(t *testing.T, ref reference) {
		if ref.name != quantile.name {
			test(t, ref)
		}
	})
}

func TestSmallTablesMatchTheOracle(t *testing.T) {
	eachSmoothReference(t, func(t *testing.T, ref reference) {
		// Clusters of 3 rows have fewer rows than terms, and those of 43 have more than a share buffers.
		for _, e := range []extras{{}, {weights: true, offsets: true, clusters: 7}, {weights: true}, {offsets: true}, {clusters: 100}}[:shortOr(2, 5)] {
			t.Run(fmt.Sprintf("%+v", e), func(t *testing.T) {
				rows, cfg := ref.rows(300, e), bootpath.Config{Paths: 70, Seed: 9, Start: ref.start}
				want := ref.sandwich(t, rows).answers(t, cfg)
				eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) {
					got := fit(t, ref.model, rows, cfg)
					want.check(t, got, rounding)
					if got.N != 300 || got.Clusters != int64(e.clusters) || got.Kept != cfg.Paths {
						t.Errorf("got %d rows, %d clusters and %d kept paths", got.N, got.Clusters, got.Kept)
					}
					wantSameBits(t, resultOf(t, streamOf(t, ref.model, rows, cfg)), got) // all rows are within the warm-up
				})
			})
		}
	})
}

func TestReplicatesMatchTheOracleWithEveryMultiplier(t *testing.T) {
	rows := logistic.rows(shortOr(100, 400), extras{})
	oracle := logistic.sandwich(t, rows)
	for _, law := range laws {
		cfg := bootpath.Config{Paths: shortOr(70, 500), Multiplier: law}
		want := oracle.answers(t, cfg)
		eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) {
			want.check(t, fit(t, logistic.model, rows, cfg), rounding)
			cfg.Precision = 32
			got := fit(t, logistic.model, rows, cfg)
			want.checkAllButReplicates(t, got, rounding)
			want.check(t, got, 1e-5) // a few hundred roundings of float32
		})
	}
}

func smallDesigns() []design {
	levels := func(ref reference) func() bootpath.Rows {
		return func() bootpath.Rows {
			return withPositiveCounts(withSmallLevel(withSmallLevel(withSmallLevel(ref.rows(200, extras{weights: true}), 3), 2), 1))
		}
	}
	clustered := func(n, clusters int) bootpath.Rows { return linear.rows(n, extras{clusters: clusters}) }
	dummies := func() bootpath.Rows { return withClusterDummies(clustered(240, 8), 8) }
	return []design{
		{name: "levels of 3, 2 and 1 rows", ref: poisson, rows: levels(poisson)},
		{name: "2 treated clusters", ref: linear, rows: func() bootpath.Rows { return withTreated(clustered(300, 30), 4, 6) }},
		{name: "1 treated cluster", ref: linear, rows: func() bootpath.Rows { return withTreated(clustered(300, 30), 4, 5) }},
		{name: "cluster dummies", ref: linear, rows: dummies},
		{name: "small levels by gradient", ref: linear, rows: levels(linear), byGradient: true},
		{name: "cluster dummies by gradient", ref: linear, rows: dummies, byGradient: true},
		{name: "small levels under a penalty", ref: ridge, rows: levels(ridge)},
		{name: "few more rows than terms", ref: linear, rows: func() bootpath.Rows { return linear.rows(7, extras{}) }},
		{name: "three clusters", ref: linear, rows: func() bootpath.Rows { return clustered(90, 3) }},
		{name: "six events", ref: logistic, rows: func() bootpath.Rows {
			return withOutcome(logistic.rows(600, extras{}), func(i int, _ []float64, _ float64) float64 { return indicator(i%100 == 0) })
		}},
		{name: "one giant cluster", ref: logistic, rows: func() bootpath.Rows {
			rows := logistic.rows(400, extras{clusters: 400})
			for i := 40; i < len(rows.Y); i++ {
				rows.Cluster[i] = rows.Cluster[0]
			}
			return rows
		}},
		{name: "wide clusters", ref: linear, rows: func() bootpath.Rows { return withNoiseColumns(clustered(600, 10), 36) }},
	}
}

func TestFewRowsBehindATermMatchTheOracle(t *testing.T) {
	eachDesign(t, smallDesigns(), 2, func(t *testing.T, d design, model bootpath.Model, rows bootpath.Rows) {
		cfg := bootpath.Config{Paths: 20}
		want := d.ref.sandwich(t, rows).answers(t, cfg)
		eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) { want.check(t, fit(t, model, rows, cfg), rounding) })
	})
}

// A combination that is mostly of other terms keeps its interval, and the rest stands in for the row.
func TestTheShareThatOneRowMayDetermine(t *testing.T) {
	rows := withSmallLevel(linear.rows(200, extras{}), 1)
	oracle, res := linear.sandwich(t, rows), fit(t, linear.model, rows, bootpath.Config{Paths: 20})
	refused := 0
	for _, part := range floats.Span(make([]float64, 12), 0.005, 0.06) {
		a := []float64{0, 1, 0, 0, part}
		got, err := res.Interval(a, bootpath.Normal, 0.95)
		if se, df := oracle.spread(a); math.IsInf(se, 1) {
			wantError(t, err, bootpath.ErrNoInterval, "x4")
			refused++
		} else {
			noError(t, err)
			wantNear(t, "interval", limits(got), around(floats.Dot(a, oracle.theta), student(df).Quantile(0.975)*se), rounding*se)
			test, err := res.Wald(vector(a).T(), nil)
			noError(t, err)
			wantNear(t, "Wald's ratio", []float64{math.Sqrt(test.Statistic)}, []float64{math.Abs(floats.Dot(a, oracle.theta)) / se}, rounding)
		}
	}
	if refused < 3 || refused > 9 {
		t.Errorf("%d of 12 combinations have no interval, so they do not straddle the limit", refused)
	}
}
