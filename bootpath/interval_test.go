package bootpath_test

import (
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

func limits(c bootpath.Interval) []float64 { return []float64{c.Estimate, c.Lower, c.Upper} }

func around(centre, half float64) []float64 { return []float64{centre, centre - half, centre + half} }

func student(df float64) distuv.StudentsT { return distuv.StudentsT{Sigma: 1, Nu: df} }

// pathNoise is the standard deviation of the p-quantile of that many standard normal replicates.
func pathNoise(p float64, paths int) float64 {
	return math.Sqrt(p*(1-p)/float64(paths)) / distuv.UnitNormal.Prob(distuv.UnitNormal.Quantile(p))
}

func TestNormalIntervalsAndPValuesUseT(t *testing.T) {
	for _, c := range []struct{ rows, clusters int }{{30, 0}, {400, 0}, {400, 8}} {
		eachBackend(t, bootpath.Config{Paths: 100}, func(t *testing.T, cfg bootpath.Config) {
			res := fit(t, linear.model, linear.rows(c.rows, extras{clusters: c.clusters}), cfg)
			wantNear(t, "the least degrees of freedom", []float64{res.DF}, []float64{floats.Min(res.TermDF)}, 0)
			for j, got := range testkit.Must(res.Intervals(bootpath.Normal, 0.9)) {
				estimate, se, dist := res.Estimate[j], res.SE[j], student(res.TermDF[j])
				wantNear(t, "interval", limits(got), around(estimate, dist.Quantile(0.95)*se), 1e-9)
				wantNear(t, "P and variance", []float64{res.P[j], res.Covariance().At(j, j)}, []float64{2 * dist.Survival(math.Abs(estimate/se)), se * se}, 1e-12)
			}
		})
	}
}

func TestUnequalClustersHaveFewerDegreesOfFreedomInManualMode(t *testing.T) {
	// One cluster of 20 rows and 40 of 5.
	rows := linear.rows(220, extras{})
	for i := range rows.Y {
		rows.Cluster = append(rows.Cluster, bootpath.Key(max(i/5, 3)))
	}
	res := fit(t, linear.model, rows, manualConfig(linear))
	wantNear(t, "clusters and degrees of freedom", []float64{float64(res.Clusters), res.DF}, []float64{41, (400 + 40*25) * (400 + 40*25) / (160000 + 40*625.0)}, 1e-9)
}

func TestIntervalOf(t *testing.T) {
	rows := quantile.rows(shortOr(300, 1500), extras{})
	eachBackend(t, bootpath.Config{Paths: shortOr(1999, 19999)}, func(t *testing.T, cfg bootpath.Config) {
		res := fit(t, linear.model, rows, cfg)
		a := []float64{1, -2, 0.5, 0}
		want := testkit.Must(res.Interval(a, bootpath.Quantile, 0.95))
		got := testkit.Must(res.IntervalOf(func(theta []float64) float64 { return floats.Dot(a, theta) }, 0.95))
		wantNear(t, "a linear function", limits(got), limits(want), 1e-12)
		// The limits fall on replicates, so a monotone function carries them over.
		got = testkit.Must(res.IntervalOf(func(theta []float64) float64 { return math.Exp(floats.Dot(a, theta)) }, 0.95))
		wantNear(t, "a monotone function", limits(got), []float64{math.Exp(want.Estimate), math.Exp(want.Lower), math.Exp(want.Upper)}, 1e-9)

		// Fieller's limits of a ratio r solve (top - r bottom)² = z² var(top - r bottom).
		top, bottom, v, z := res.Estimate[0], res.Estimate[1], res.Covariance(), distuv.UnitNormal.Quantile(0.975)
		qa, qb, qc := bottom*bottom-z*z*v.At(1, 1), top*bottom-z*z*v.At(0, 1), top*top-z*z*v.At(0, 0)
		half := math.Sqrt(qb*qb-qa*qc) / qa
		got = testkit.Must(res.IntervalOf(func(theta []float64) float64 { return theta[0] / theta[1] }, 0.95))
		wantNear(t, "a ratio", limits(got), []float64{top / bottom, qb/qa - half, qb/qa + half}, 3*pathNoise(0.975, cfg.Paths)/z*half)
	})
}

func TestPredict(t *testing.T) {
	x, offsets := mat.NewDense(2, features, []float64{0, 0, 0, 1, -2, 0.5}), []float64{0, 0.7}
	for _, c := range []struct {
		reference
		mean func(float64) float64
	}{{linear, func(u float64) float64 { return u }}, {quantile, func(u float64) float64 { return u }}, {logistic, sigmoid}, {poisson, math.Exp}} {
		eachBackend(t, bootpath.Config{Paths: 63}, func(t *testing.T, cfg bootpath.Config) {
			res := fit(t, c.model, c.rows(300, extras{}), cfg)
			for i, got := range testkit.Must(res.Predict(bootpath.Rows{X: x, Offset: offsets}, bootpath.Normal, 0.95)) {
				a := append([]float64{1}, x.RawRowView(i)...)
				u := limits(testkit.Must(res.Interval(a, bootpath.Normal, 0.95)))
				floats.AddConst(offsets[i], u)
				wantNear(t, c.name, limits(got), []float64{c.mean(u[0]), c.mean(u[1]), c.mean(u[2])}, 1e-9)
			}
		})
	}
}

// The means of separate groups are independent, so Šidák's correction is exact. Copies of one estimate need none.
func TestSimultaneousIntervals(t *testing.T) {
	const groups = 6
	rows := bootpath.Rows{X: mat.NewDense(600, groups, nil), Y: quantile.rows(600, extras{}).Y}
	for i := range rows.Y {
		setX(i, i%groups, 1)(&rows)
	}
	eachBackend(t, bootpath.Config{Paths: shortOr(2000, 20000), NoIntercept: true}, func(t *testing.T, cfg bootpath.Config) {
		res := fit(t, linear.model, rows, cfg)
		for j, got := range testkit.Must(res.Intervals(bootpath.Simultaneous, 0.9)) {
			want := student(res.TermDF[j]).Quantile((1 + math.Pow(0.9, 1.0/groups)) / 2)
			wantNear(t, "independent", limits(got), around(res.Estimate[j], want*res.SE[j]), 3*pathNoise(0.95, cfg.Paths)*res.SE[j])
		}
		want := student(res.TermDF[0]).Quantile(0.95) * res.SE[0]
		for _, got := range testkit.Must(res.Predict(pick(rows, []int{0, 0, 0, 0}), bootpath.Simultaneous, 0.9)) {
			wantNear(t, "copies", limits(got), around(res.Estimate[0], want), 3*pathNoise(0.95, cfg.Paths)*res.SE[0])
		}
	})
}

func TestWald(t *testing.T) {
	eachBackend(t, bootpath.Config{Paths: 200}, func(t *testing.T, cfg bootpath.Config) {
		res := fit(t, logistic.model, logistic.rows(500, extras{}), cfg)
		one := testkit.Must(res.Wald(mat.NewDense(1, 4, []float64{0, 0, 0, 1}), nil))
		wantNear(t, "one hypothesis", []float64{math.Sqrt(one.Statistic), one.P}, []float64{math.Abs(res.Estimate[3] / res.SE[3]), res.P[3]}, 1e-9)

		a, null := mat.NewDense(2, 4, []float64{0, 1, 1, 0, 1, 0, 0, -1}), []float64{0.1, 0.2}
		var gap, solved mat.VecDense
		var cov mat.Dense
		gap.MulVec(a, mat.NewVecDense(4, res.Estimate))
		gap.SubVec(&gap, mat.NewVecDense(2, null))
		cov.Product(a, res.Covariance(), a.T())
		noError(t, solved.SolveVec(&cov, &gap))
		statistic, got := mat.Dot(&gap, &solved), testkit.Must(res.Wald(a, null))
		// With two hypotheses, Hotelling's tail has a closed form.
		wantNear(t, "two hypotheses", []float64{got.Statistic, float64(got.DF)}, []float64{statistic, 2}, 1e-9)

		// The paper's procedure has the paths' number as degrees of freedom.
		cfg.Manual, cfg.Start = manualConfig(logistic).Manual, logistic.start
		res = fit(t, logistic.model, logistic.rows(500, extras{}), cfg)
		got, df := testkit.Must(res.Wald(a, null)), float64(res.Kept)
		wantNear(t, "P", []float64{got.P}, []float64{math.Pow(1+got.Statistic/df, -(df-1)/2)}, 1e-9)

		far := testkit.Must(res.Wald(a, []float64{3, 3}))
		wantNear(t, "the logarithm of a tiny P", []float64{math.Log(far.P)}, []float64{-(df - 1) / 2 * math.Log1p(far.Statistic/df)}, 1e-6)
		wantError(t, second(res.Wald(a, []float64{1e300, 0})), bootpath.ErrNotFinite, "null")
	})
}

func second[V any](_ V, err error) error { return err }

func TestResultRefusesBadQuestions(t *testing.T) {
	rows := withColumn(linear.rows(100, extras{}), func(_ int, x []float64) float64 { return 2 * x[0] })
	res, slope := fit(t, linear.model, rows, bootpath.Config{Paths: 30}), []float64{0, 1, 0, 0, 0}
	for _, level := range []float64{0, 1, 95, math.NaN()} {
		wantError(t, second(res.Intervals(bootpath.Normal, level)), bootpath.ErrConfig, "level")
	}
	wantError(t, second(res.Intervals("bca", 0.9)), bootpath.ErrConfig, "bca")
	wantError(t, second(res.Intervals(bootpath.Quantile, 0.95)), bootpath.ErrTooFewPaths, "need 39")
	wantError(t, second(res.Intervals(bootpath.Simultaneous, 0.99)), bootpath.ErrTooFewPaths, "need 99")
	wantError(t, second(res.Interval(nil, bootpath.Normal, 0.9)), bootpath.ErrShape)
	wantError(t, second(res.Interval(slope[:4], bootpath.Normal, 0.9)), bootpath.ErrShape, "4 columns")
	wantError(t, second(res.Interval([]float64{0, 0, 0, 0, 1}, bootpath.Normal, 0.9)), bootpath.ErrShape, "x4", "dropped")
	wantError(t, second(res.Interval([]float64{math.NaN(), 0, 0, 0, 0}, bootpath.Normal, 0.9)), bootpath.ErrNotFinite)
	wantError(t, second(res.IntervalOf(func(theta []float64) float64 { return math.Sqrt(theta[0] - res.Estimate[0]) }, 0.9)), bootpath.ErrNotFinite)
	wantError(t, second(res.Wald(nil, nil)), bootpath.ErrShape)
	wantError(t, second(res.Wald(mat.NewDense(1, 5, slope), []float64{1, 2})), bootpath.ErrShape, "null")
	wantError(t, second(res.Wald(mat.NewDense(2, 5, append(slope, slope...)), nil)), bootpath.ErrShape, "repeat")

	predict := func(x ...float64) error {
		return second(res.Predict(bootpath.Rows{X: mat.NewDense(1, len(x), x)}, bootpath.Normal, 0.9))
	}
	noError(t, predict(1, 0, 0, 2))
	wantError(t, predict(1, 0, 0, 3), bootpath.ErrShape, "dropped column")
	wantError(t, predict(1, 0, 0), bootpath.ErrShape, "3 columns")
	wantError(t, predict(1, math.Inf(1), 0, 2), bootpath.ErrNotFinite, "x2")
	if none, err := res.Predict(bootpath.Rows{}, bootpath.Normal, 0.9); len(none) != 0 || err != nil {
		t.Errorf("no rows gave %v, %v", none, err)
	}
	axis := fit(t, models.PrincipalComponent{}, component.rows(100, extras{}), bootpath.Config{Paths: 30})
	wantError(t, second(axis.Predict(rows, bootpath.Normal, 0.9)), bootpath.ErrConfig, "IntervalOf")
}

func TestTableKeepsNamesAsText(t *testing.T) {
	names := []string{"\x1b[2Jred", "tab\tand\nline", "größe"}
	table := fit(t, linear.model, linear.rows(100, extras{clusters: 20}), bootpath.Config{Paths: 30, Names: names}).String()
	for _, want := range []string{`"\x1b[2Jred"`, `"tab\tand\nline"`, "größe", "100 rows in 20 clusters", " df ", "30 paths"} {
		if !strings.Contains(table, want) || strings.ContainsAny(table, "\x1b\t") {
			t.Errorf("the table lacks %s, or has a control character:\n%q", want, table)
		}
	}
}
