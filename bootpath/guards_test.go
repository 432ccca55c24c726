package bootpath_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

func TestAliasedColumnsAreDroppedLaterFirst(t *testing.T) {
	aliases := map[string]func(int, []float64) float64{
		"copy":             func(_ int, x []float64) float64 { return x[1] },
		"huge multiple":    func(_ int, x []float64) float64 { return 3e14 * x[0] },
		"tiny combination": func(_ int, x []float64) float64 { return 1e-13 * (x[0] - 7*x[2] + 0.1) },
		"far from zero":    func(_ int, x []float64) float64 { return 1e6 + x[0] },
		"constant":         func(int, []float64) float64 { return 1e-20 },
		"zero":             func(int, []float64) float64 { return 0 },
	}
	for _, ref := range shortOr([]reference{logistic}, []reference{linear, logistic, quantile}) {
		rows := ref.rows(shortOr(200, 500), extras{})
		for name, alias := range aliases {
			t.Run(ref.name+"/"+name, func(t *testing.T) {
				eachBackend(t, bootpath.Config{Paths: 63}, func(t *testing.T, cfg bootpath.Config) {
					got := fit(t, ref.model, withColumn(rows, alias), cfg)
					if !slices.Equal(got.Dropped, []int{4}) || got.Estimate[4] != 0 || got.SE[4] != 0 || got.P[4] != 1 || !strings.Contains(got.String(), "determine them: x4") {
						t.Fatalf("x4 was not dropped:\n%v", got)
					}
					wantWithin(t, got, fit(t, ref.model, rows, cfg), allOf(rounding))
				})
			})
		}
	}
}

func TestTheLastLevelOfAFullFactorIsDropped(t *testing.T) {
	rows := linear.rows(300, extras{})
	for level := range 3 {
		rows = withColumn(rows, func(i int, _ []float64) float64 { return indicator(i%3 == level) })
	}
	// A column that is only nearly aliased stays.
	rows = withColumn(rows, func(i int, x []float64) float64 { return x[0] + 1e-5*math.Sin(float64(i)) })
	if got := fit(t, linear.model, rows, bootpath.Config{Paths: 63}).Dropped; !slices.Equal(got, []int{6}) {
		t.Errorf("dropped %v, want [6]", got)
	}
	if got := fit(t, linear.model, rows, bootpath.Config{Paths: 63, NoIntercept: true}).Dropped; len(got) > 0 {
		t.Errorf("dropped %v without an intercept", got)
	}
}

func withOutcome(rows bootpath.Rows, y func(i int, x []float64, y float64) float64) bootpath.Rows {
	rows.Y = slices.Clone(rows.Y)
	for i := range rows.Y {
		rows.Y[i] = y(i, rowOf(rows, i).X, rows.Y[i])
	}
	return rows
}

// withLevel adds a level x4 in which every outcome is the given one.
func withLevel(rows bootpath.Rows, outcome float64) bootpath.Rows {
	rows = withColumn(rows, func(i int, _ []float64) float64 { return indicator(i%40 == 3) })
	return withOutcome(rows, func(_ int, x []float64, y float64) float64 { return y + x[3]*(outcome-y) })
}

// valley has parameters of which only the sum matters.
var valley = bootpath.Loss{Params: []string{"a", "b"}, Gradient: func(g, theta, _ []float64, y float64) {
	g[0], g[1] = theta[0]+theta[1]-y, theta[0]+theta[1]-y
}}

type hopeless struct {
	name  string
	model bootpath.Model
	rows  bootpath.Rows
	kind  error
	word  string
}

func hopelessTables(n int) []hopeless {
	labels, plain := logistic.rows(n, extras{}), linear.rows(n, extras{})
	return []hopeless{
		{"complete separation", logistic.model, withOutcome(labels, func(_ int, x []float64, _ float64) float64 { return indicator(x[1] > 0.2) }), bootpath.ErrSeparated, "x2"},
		{"one label", logistic.model, withOutcome(labels, func(int, []float64, float64) float64 { return 0 }), bootpath.ErrSeparated, "Intercept"},
		{"one label under a penalty", models.Ridge{Model: models.Logistic{}, Lambda: 0.1}, withOutcome(labels, func(int, []float64, float64) float64 { return 1 }), bootpath.ErrSeparated, "Intercept"},
		{"an atom among whole amounts", models.Quantile{Tau: 0.3}, withOutcome(plain, func(i int, _ []float64, y float64) float64 { return indicator(i%5 > 2) * math.Round(40*math.Abs(y)) }), bootpath.ErrMassPoint, "quantile"},
		{"a quantile on a mass point", models.Quantile{Tau: 0.3}, withOutcome(plain, func(i int, _ []float64, y float64) float64 { return indicator(i%5 > 2) * math.Abs(y) }), bootpath.ErrMassPoint, "quantile"},
		{"no scale for Huber", models.Huber{}, withOutcome(plain, func(i int, _ []float64, y float64) float64 { return indicator(i%5 == 0) * y }), bootpath.ErrMassPoint, "huber"},
		{"one cluster", linear.model, linear.rows(n, extras{clusters: 1}), bootpath.ErrTooFewClusters, "cluster"},
		{"one component", models.Mixture{Variance: 4}, plain, bootpath.ErrNoMinimum, "coincide"},
		{"a valley", valley, plain, bootpath.ErrNoMinimum, ""},
	}
}

func TestTablesWithoutAnAnswerAreRefused(t *testing.T) {
	for _, c := range hopelessTables(shortOr(200, 1000)) {
		t.Run(c.name, func(t *testing.T) {
			eachBackend(t, bootpath.Config{Paths: 20}, func(t *testing.T, cfg bootpath.Config) {
				wantError(t, fitError(c.model, c.rows, cfg), c.kind, c.word)
			})
		})
	}
}

func TestLargeTablesWithoutAnAnswerAreRefused(t *testing.T) {
	skipIfShort(t)
	for _, c := range hopelessTables(largeTable) {
		t.Run(c.name, func(t *testing.T) {
			wantError(t, fitError(c.model, c.rows, bootpath.Config{Paths: 20}), c.kind, c.word)
		})
	}
}

func TestStreamsWithoutAnAnswerAreRefused(t *testing.T) {
	skipIfShort(t)
	for _, c := range hopelessTables(5000) {
		t.Run(c.name, func(t *testing.T) {
			_, width := c.rows.Dims()
			s := testkit.Must(bootpath.NewStream(c.model, width, bootpath.Config{Paths: 20, Warmup: 600}))
			updateErr := s.Update(c.rows)
			_, err := s.Result()
			wantError(t, errors.Join(updateErr, err), c.kind, c.word)
		})
	}
}

func TestAPenaltyResolvesSeparation(t *testing.T) {
	rows := hopelessTables(400)[0].rows
	ref := logistic.penalised("ridge", models.Ridge{Model: models.Logistic{}, Lambda: 0.1},
		func(t float64) float64 { return 0.05 * t * t }, func(t float64) float64 { return 0.1 * t }, func(float64) float64 { return 0.1 })
	ref.truth = make([]float64, features+1)
	wantWithin(t, fit(t, ref.model, rows, bootpath.Config{}), ref.exact(t, rows), allOf(rounding))
}

func TestTooFewRowsOrPaths(t *testing.T) {
	rows := linear.rows(100, extras{})
	wantError(t, fitError(linear.model, bootpath.Rows{}, bootpath.Config{}), bootpath.ErrTooFewRows)
	wantError(t, fitError(linear.model, span(rows, 0, 4), bootpath.Config{}), bootpath.ErrTooFewRows, "4 rows for 4 coefficients")
	wantError(t, fitError(linear.model, rows, bootpath.Config{Paths: 3}), bootpath.ErrTooFewPaths, "Paths is 3")
	narrow := manualConfig(linear)
	narrow.Manual.Radius = 1e-9
	wantError(t, fitError(linear.model, rows, narrow), bootpath.ErrTooFewPaths, "basin")
	rows.Weight = make([]float64, len(rows.Y))
	wantError(t, fitError(linear.model, rows, bootpath.Config{}), bootpath.ErrTooFewRows)
	wantError(t, fitError(linear.model, rows, manualConfig(linear)), bootpath.ErrTooFewRows)
}

func TestFitNeverReportsASaddle(t *testing.T) {
	model := bootpath.Loss{Params: []string{"up", "down"}, Gradient: func(g, theta, x []float64, y float64) {
		g[0], g[1] = theta[0]-y, x[1]-theta[1]
	}}
	rows := linear.rows(100, extras{})
	saddle := []float64{stat.Mean(rows.Y, nil), stat.Mean(mat.Col(nil, 1, rows.X), nil)}
	eachBackend(t, bootpath.Config{Paths: 20}, func(t *testing.T, cfg bootpath.Config) {
		for _, cfg.Start = range [][]float64{nil, saddle} {
			wantError(t, fitError(model, rows, cfg), bootpath.ErrNoMinimum, "down")
		}
	})
}

// The mixture by its gradient has no Length to start from, so the solver itself must leave the saddle at zero.
func TestFitLeavesASaddle(t *testing.T) {
	model := bootpath.Loss{Outcome: bootpath.NoOutcome, Params: []string{"a", "b", "c"},
		Gradient: func(g, theta, x []float64, _ float64) { mixture.gradient(g, theta, sample{x: x}) }}
	rows := mixture.rows(500, extras{})
	general := mixture
	general.evenShares = false
	got, want := fit(t, model, rows, bootpath.Config{Paths: 127}), general.exact(t, rows)
	estimate := mat.NewVecDense(features, got.Estimate)
	estimate.ScaleVec(math.Copysign(1, got.Estimate[0]), estimate)
	wantWithin(t, got, want, allOf(rounding))
}

// Rows that repeat leave a wide table some degrees of freedom, so its shape alone must not refuse it.
func TestAWideTableIsRefusedOnlyIfItsRowsAreFittedExactly(t *testing.T) {
	rows := withNoiseColumns(linear.rows(6, extras{}), 20)
	wantError(t, fitError(linear.model, rows, bootpath.Config{}), bootpath.ErrTooFewRows, "6 rows for 24")
	twice := withOutcome(pick(rows, []int{0, 1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 5}), func(i int, _ []float64, _ float64) float64 { return float64(i) })
	if res := fit(t, linear.model, twice, bootpath.Config{Paths: 20}); len(res.Dropped) != 18 {
		t.Errorf("%d columns were dropped, want 18", len(res.Dropped))
	}
}
