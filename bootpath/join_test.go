package bootpath_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

func joined(t testing.TB, results bootpath.Results) *bootpath.Result {
	t.Helper()
	res, err := results.Join()
	noError(t, err)
	return res
}

func halfWidth(t testing.TB, res *bootpath.Result, a ...float64) float64 {
	t.Helper()
	c, err := res.Interval(a, bootpath.Normal, 0.95)
	noError(t, err)
	return c.Upper - c.Estimate
}

// Least squares is linear in the outcome, so a difference of two metrics is the fit to the difference of their outcomes.
func TestAContrastOfMetricsIsTheFitToTheirDifference(t *testing.T) {
	metrics := []bootpath.Metric{{Name: "a", Model: models.Linear{}}, {Name: "b", Model: models.Linear{}, Column: 1}}
	eachBackend(t, bootpath.Config{Paths: 100}, func(t *testing.T, cfg bootpath.Config) {
		// Beyond 8192 rows, the covariance comes from random sums of them, whose standard error has a random error of 0.8%.
		for _, c := range []struct {
			rows, users int
			tolerance   float64
		}{{60, 0, 1e-6}, {5000, 0, 1e-6}, {30_000, 0, 0.03}, {3000, 12, 1e-6}, {30_000, 20_000, 1e-6}} {
			r, rows := rand.New(rand.NewPCG(5, 6)), shopRows(c.rows, c.users)
			// The rows of a rare level are heavy, and are kept outside the slots.
			rows.Y = make([]float64, c.rows)
			rows = withColumn(rows, func(i int, _ []float64) float64 { return float64(1 - min(1, i%(c.rows/20))) })
			for i := range rows.Y {
				rows.Y[i] = r.NormFloat64() / 100
				rows.Outcomes.(*mat.Dense).Set(i, 1, rows.Outcomes.At(i, 0)-rows.Y[i])
			}
			res, want := joined(t, fitMetrics(t, metrics, rows, cfg)), fit(t, models.Linear{}, rows, cfg)
			v := res.Covariance()
			for j, se := range want.SE {
				what, a := fmt.Sprint(c, want.Names[j]), make([]float64, 8)
				a[j], a[4+j] = 1, -1
				wantNear(t, what, []float64{math.Sqrt(v.At(j, j) + v.At(4+j, 4+j) - 2*v.At(j, 4+j))}, []float64{se}, c.tolerance*se)
				test, err := res.Wald(mat.NewDense(1, 8, a), nil)
				noError(t, err)
				ratio := math.Abs(want.Estimate[j] / se)
				wantNear(t, what, []float64{math.Sqrt(test.Statistic)}, []float64{ratio}, 2*c.tolerance*max(1, ratio))
				// The degrees of freedom are at most those of either metric.
				if half, own := halfWidth(t, res, a...), halfWidth(t, want, a[:4]...); half < (1-c.tolerance)*own*0.999 || half > 1.2*own {
					t.Errorf("%s: the half-width is %v, and the difference's own is %v", what, half, own)
				}
			}
		}
	})
}

// The covariance of two means is the sum over the units of the products of their residuals, over both counts.
func TestPairingSurvivesAbsentOutcomes(t *testing.T) {
	metrics := []bootpath.Metric{shopMetrics[0], shopMetrics[3]}
	eachBackend(t, bootpath.Config{Paths: 2000, Warmup: 2000}, func(t *testing.T, cfg bootpath.Config) {
		// With 10,000 users, those of the first metric are grouped and those of the second are not.
		for _, users := range []int{0, 3000, 10_000} {
			rows := shopRows(20_000, users)
			rows.X = nil
			units, means, counts := map[any]*[2]float64{}, [2]float64{}, [2]float64{}
			for k, m := range metrics {
				y := slices.DeleteFunc(mat.Col(nil, m.Column, rows.Outcomes), math.IsNaN)
				means[k], counts[k] = stat.Mean(y, nil), float64(len(y))
			}
			for i := range 20_000 {
				var unit any = i
				if users > 0 {
					unit = rows.Cluster[i]
				}
				if units[unit] == nil {
					units[unit] = new([2]float64)
				}
				for k, m := range metrics {
					if y := rows.Outcomes.At(i, m.Column); !math.IsNaN(y) {
						units[unit][k] += (y - means[k]) / counts[k]
					}
				}
			}
			var first, second, both float64
			for _, u := range units {
				first, second, both = first+u[0]*u[0], second+u[1]*u[1], both+u[0]*u[1]
			}
			want := []float64{both / math.Sqrt(first*second)}
			merged := metricStreamOf(t, metrics, span(rows, 0, 700), cfg)
			noError(t, merged.Merge(metricStreamOf(t, metrics, span(rows, 700, 12_345), cfg)))
			noError(t, merged.Update(span(rows, 12_345, 20_000)))
			for _, results := range []bootpath.Results{fitMetrics(t, metrics, rows, cfg), resultsOf(t, metricStreamOf(t, metrics, rows, cfg)), resultsOf(t, merged)} {
				res := joined(t, results)
				v, replicates := res.Covariance(), res.Replicates()
				// A correlation of 0.5 from n draws has a standard error of 0.75/sqrt(n). These allow three of them.
				wantNear(t, fmt.Sprint(users, " users"), []float64{v.At(0, 1) / res.SE[0] / res.SE[1]}, want, 0.025)
				wantNear(t, fmt.Sprint(users, " users' replicates"), []float64{stat.Correlation(mat.Col(nil, 0, replicates), mat.Col(nil, 1, replicates), nil)}, want, 0.056)
				wantNear(t, "the replicates' spread", []float64{stat.StdDev(mat.Col(nil, 1, replicates), nil)}, res.SE[1:], 0.05*res.SE[1])
			}
		}
	})
}

// Each metric's 6000 clusters have their own slots, and together they are too many for that.
func TestMetricsOfOtherUsersAreUncorrelated(t *testing.T) {
	rows := shopRows(12_000, 0)
	y := rows.Outcomes.(*mat.Dense)
	y.SetCol(1, mat.Col(nil, 0, y))
	for i := range 12_000 {
		y.Set(i, i%2, math.NaN())
		rows.Cluster = append(rows.Cluster, bootpath.Key(i))
	}
	rows.X = nil
	metrics := []bootpath.Metric{{Name: "a", Model: models.Linear{}, Optional: true}, {Name: "b", Model: models.Linear{}, Column: 1, Optional: true}}
	eachBackend(t, bootpath.Config{}, func(t *testing.T, cfg bootpath.Config) {
		res := joined(t, fitMetrics(t, metrics, rows, cfg))
		want := 1.96 * math.Hypot(res.SE[0], res.SE[1])
		// Groups give a standard error a random error of 0.8%.
		wantNear(t, "the half-width", []float64{halfWidth(t, res, 1, -1)}, []float64{want}, 0.025*want)
	})
}

func TestAJoinedResultKeepsEachMetricsAnswers(t *testing.T) {
	eachBackend(t, bootpath.Config{Names: []string{"treated", "pre", "again", "lone"}, Horizon: 1000}, func(t *testing.T, cfg bootpath.Config) {
		rows := shopRows(2000, 0)
		rows.Y = make([]float64, 2000)
		rows = withColumn(rows, func(_ int, x []float64) float64 { return x[0] })
		rows = withColumn(rows, func(i int, _ []float64) float64 { return float64(1 - min(1, i)) })
		results := fitMetrics(t, shopMetrics, rows, cfg)
		res := joined(t, results)
		all, err := res.Intervals(bootpath.Sequential, 0.95)
		noError(t, err)
		for k, m := range results {
			own, err := m.Result.Intervals(bootpath.Sequential, 0.95)
			noError(t, err)
			from, to := 5*k, 5*k+5
			if !slices.Equal(all[from:to], own) || !slices.Equal(res.Why[from:to], m.Result.Why) || res.Names[from+1] != m.Name+":treated" ||
				!slices.Contains(res.Dropped, from+3) || !mat.Equal(res.Replicates().Slice(0, 1000, from, to), m.Result.Replicates()) {
				t.Errorf("joined:\n%v\nalone:\n%v", res, m.Result)
			}
			if !mat.EqualApprox(res.Covariance().SliceSym(from, from+3), m.Result.Covariance().SliceSym(0, 3), 1e-12) {
				t.Errorf("the covariance of %s has changed", m.Name)
			}
		}
		if !slices.Equal(res.Separated, []int{9}) {
			t.Errorf("separated: %v", res.Separated)
		}
		together, err := res.Intervals(bootpath.Simultaneous, 0.95)
		noError(t, err)
		// Twelve terms have intervals, so Bonferroni's 2.87 standard errors is an upper bound.
		if z := (together[1].Upper - together[1].Estimate) / res.SE[1]; z < 2.6 || z > 2.95 {
			t.Errorf("simultaneous intervals reach %v standard errors", z)
		}
		a := make([]float64, 20)
		wantNear(t, "the zero combination", []float64{halfWidth(t, res, a...)}, []float64{0}, 0)
		a[1], a[9] = 1, 1
		_, err = res.Interval(a, bootpath.Normal, 0.95)
		wantError(t, err, bootpath.ErrNoInterval, "converted:lone")
		_, err = res.Predict(rows, bootpath.Normal, 0.95)
		wantError(t, err, bootpath.ErrConfig, "joined")
	})
}

func TestADifferenceRestsOnTheRowsWhereMetricsDisagree(t *testing.T) {
	rows := shopRows(2000, 0)
	y := rows.Outcomes.(*mat.Dense)
	y.SetCol(1, mat.Col(nil, 0, y))
	rows.X = nil
	metrics := []bootpath.Metric{{Name: "a", Model: models.Linear{}}, {Name: "b", Model: models.Linear{}, Column: 1}}
	same, err := joined(t, fitMetrics(t, metrics, rows, bootpath.Config{})).Interval([]float64{1, -1}, bootpath.Sequential, 0.95)
	noError(t, err)
	wantUnbounded(t, "a difference that has not varied", same)

	for i := range 3 {
		y.Set(i, 1, y.At(i, 0)+1)
	}
	// Three events have six degrees of freedom, whose t quantile is 2.447.
	want := 2.447 * math.Sqrt(3) / 2000
	wantNear(t, "the half-width", []float64{halfWidth(t, joined(t, fitMetrics(t, metrics, rows, bootpath.Config{})), 1, -1)}, []float64{want}, 0.005*want)
}

func TestAcrossMetricsEachKeepsItsOwnUncertainty(t *testing.T) {
	rows := withFarRow(normalArms(400, 1, 1))
	y := mat.NewDense(400, 3, nil)
	y.SetCol(0, rows.Y)
	y.SetCol(1, append(rows.Y[:300:300], slices.Repeat([]float64{math.NaN()}, 100)...))
	// Both metrics have all the clusters, on whose number the degrees of freedom depend.
	for i := range 400 {
		rows.Cluster = append(rows.Cluster, bootpath.Key(i%100))
	}
	rows.Outcomes = y
	metrics := []bootpath.Metric{{Name: "all", Model: models.Linear{}}, {Name: "some", Model: models.Linear{}, Column: 1, Optional: true},
		{Name: "zero", Model: models.Linear{}, Column: 2}}
	eachBackend(t, bootpath.Config{}, func(t *testing.T, cfg bootpath.Config) {
		res := joined(t, fitMetrics(t, metrics, rows, cfg))
		sequential := func(all, some, zero float64) bootpath.Interval {
			c, err := res.Interval([]float64{0, all, 0, 0, some, 0, 0, zero, 0}, bootpath.Sequential, 0.95)
			noError(t, err)
			return c
		}
		// A trace of another metric changes neither the count of rows nor the allowance for the far row.
		wantNear(t, "limits", limits(sequential(1e-9, 1, 0)), limits(sequential(0, 1, 0)), 1e-6)
		wantUnbounded(t, "a contrast with a metric that has had no events", sequential(1, 0, -1))
	})
}

func TestOnlyPairedResultsJoin(t *testing.T) {
	rows := shopRows(200, 0)
	first := fitMetrics(t, shopMetrics[:1], rows, bootpath.Config{})
	for _, cfg := range []bootpath.Config{{Seed: 1}, {Paths: 99}, {Multiplier: bootpath.Poisson}, {Horizon: 7}} {
		_, err := append(first, fitMetrics(t, shopMetrics[1:2], rows, cfg)...).Join()
		wantError(t, err, bootpath.ErrMismatch, "metric converted")
	}
	_, err := append(first, fitMetrics(t, shopMetrics[1:2], shopRows(200, 20), bootpath.Config{})...).Join()
	wantError(t, err, bootpath.ErrMismatch)
	for _, bad := range []bootpath.Results{nil, {{Name: "empty"}}} {
		_, err = bad.Join()
		wantError(t, err, bootpath.ErrShape)
	}
	for _, bad := range []bootpath.Results{{{Result: joined(t, first)}}, slices.Repeat(first, bootpath.MaxColumns)} {
		_, err = bad.Join()
		wantError(t, err, bootpath.ErrConfig)
	}
}
