package bootpath_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

// alternatingArms puts the odd rows in the treated arm.
func alternatingArms(count int, outcome func(i int, treated float64) float64) bootpath.Rows {
	x, y := mat.NewDense(count, 1, nil), make([]float64, count)
	for i := range y {
		x.Set(i, 0, float64(i%2))
		y[i] = outcome(i, float64(i%2))
	}
	return bootpath.Rows{X: x, Y: y}
}

func normalArms(count int, control, effect float64) bootpath.Rows {
	r := rand.New(rand.NewPCG(3, 4))
	return alternatingArms(count, func(_ int, treated float64) float64 { return control + effect*treated + r.NormFloat64() })
}

// robbins solves for the z at which the normal mixture's likelihood ratio is 1/alpha, and widens it to t.
func robbins(rows, horizon, alpha, df float64) float64 {
	ratio, low, high := 8*rows/horizon, 0.0, 1e4
	for range 100 {
		if z := (low + high) / 2; math.Exp(z*z*ratio/(2*(1+ratio)))/math.Sqrt(1+ratio) < 1/alpha {
			low = z
		} else {
			high = z
		}
	}
	matched := min(low, 4)
	return low / matched * -student(df).Quantile(distuv.UnitNormal.CDF(-matched))
}

func squared(v float64) float64 { return v * v }

func bothLimits(c bootpath.Interval) []float64 { return []float64{c.Lower, c.Upper} }

func sequentialOf(t *testing.T, res *bootpath.Result, f func([]float64) float64, level float64) bootpath.Interval {
	t.Helper()
	c, err := res.SequentialIntervalOf(f, level)
	noError(t, err)
	return c
}

func wantUnbounded(t *testing.T, what string, c bootpath.Interval) {
	t.Helper()
	if !math.IsInf(c.Lower, -1) || !math.IsInf(c.Upper, 1) {
		t.Errorf("%s is %v, want infinite limits", what, c)
	}
}

func TestSequentialIntervalsAreRobbinss(t *testing.T) {
	eachBackend(t, bootpath.Config{}, func(t *testing.T, cfg bootpath.Config) {
		for _, c := range []struct{ rows, horizon, meant int64 }{{12, 12, 12}, {12, 0, 100_000}, {500, 20, 20}, {500, 1000, 1000}, {3000, 0, 100_000}} {
			cfg.Horizon = c.horizon
			res := fit(t, models.Linear{}, normalArms(int(c.rows), 1, 0.5), cfg)
			for _, level := range []float64{0.5, 0.95, 0.999} {
				got, err := res.Intervals(bootpath.Sequential, level)
				noError(t, err)
				for j, estimate := range res.Estimate {
					half := res.SE[j] * robbins(float64(c.rows), float64(c.meant), 1-level, res.TermDF[j])
					// gonum's t quantile has about eight digits in these tails.
					wantNear(t, "limits", bothLimits(got[j]), []float64{estimate - half, estimate + half}, 1e-6*half)
				}
			}
		}
	})
}

func TestSequentialPValuesAreDualToTheIntervals(t *testing.T) {
	eachBackend(t, bootpath.Config{Horizon: 300}, func(t *testing.T, cfg bootpath.Config) {
		lift := func(theta []float64) float64 { return theta[1] / theta[0] }
		for _, count := range []int{14, 40, 2000} {
			res := fit(t, models.Linear{}, normalArms(count, 30, 0.2), cfg)
			for _, alpha := range []float64{0.5, 0.05, 1e-3} {
				combination, err := res.Interval([]float64{1, 1}, bootpath.Sequential, 1-alpha)
				noError(t, err)
				for side := range 2 {
					p, err := res.SequentialPValue([]float64{1, 1}, bothLimits(combination)[side])
					noError(t, err)
					ofLift, err := res.SequentialPValueOf(lift, bothLimits(sequentialOf(t, res, lift, 1-alpha))[side])
					noError(t, err)
					wantNear(t, "p at a limit", []float64{p, ofLift}, []float64{alpha, alpha}, 1e-5*alpha)
				}
			}
			p, err := res.SequentialPValue([]float64{0, 1}, 0)
			noError(t, err)
			wantNear(t, "the term's p", res.SequentialPValues()[1:], []float64{p}, 1e-12)
		}
	})
}

func TestSequentialIntervalsOfFunctions(t *testing.T) {
	eachBackend(t, bootpath.Config{Horizon: 400}, func(t *testing.T, cfg bootpath.Config) {
		res := fit(t, models.Linear{}, normalArms(400, 0.5, 0.1), cfg)
		terms, err := res.Intervals(bootpath.Sequential, 0.95)
		noError(t, err)
		effect := terms[1]
		for name, g := range map[string]func(float64) float64{
			"linear": func(v float64) float64 { return 3*v + 1 }, "exp": math.Exp, "steep": func(v float64) float64 { return math.Exp(40 * v) },
		} {
			got := sequentialOf(t, res, func(theta []float64) float64 { return g(theta[1]) }, 0.95)
			wantNear(t, name, bothLimits(got), []float64{g(effect.Lower), g(effect.Upper)}, 1e-3*g(effect.Upper))
		}
		square := sequentialOf(t, res, func(theta []float64) float64 { return squared(theta[1] - effect.Estimate) }, 0.95)
		// It has no tangent to give it degrees of freedom, and takes the least of any term's.
		wantNear(t, "a function that is flat", bothLimits(square), []float64{0, squared(res.SE[1] * robbins(400, 400, 0.05, res.DF))}, 1e-6)
		wantNear(t, "a constant", bothLimits(sequentialOf(t, res, func([]float64) float64 { return 2 }, 0.95)), []float64{2, 2}, 0)

		// Fieller's limits are the roots of (b - k a)² = c² Var(b - k a).
		for _, shift := range []float64{0, effect.Estimate} {
			a, b, v := res.Estimate[0], res.Estimate[1]-shift, res.Covariance()
			tangent, err := res.Interval([]float64{-b / a, 1}, bootpath.Sequential, 0.95)
			noError(t, err)
			cc := squared(tangent.Upper-tangent.Estimate) / (v.At(1, 1) - 2*b/a*v.At(0, 1) + b*b/a/a*v.At(0, 0))
			square, half, constant := a*a-cc*v.At(0, 0), a*b-cc*v.At(0, 1), b*b-cc*v.At(1, 1)
			root := math.Sqrt(half*half - square*constant)
			got := sequentialOf(t, res, func(theta []float64) float64 { return (theta[1] - shift) / theta[0] }, 0.95)
			wantNear(t, "Fieller", bothLimits(got), []float64{(half - root) / square, (half + root) / square}, 1e-5)
		}

		// These denominators could be zero. The last 2% is left out, since a ratio has other degrees of freedom and so a boundary of its own.
		for share := 0.01; share < 0.98; share += 0.02 {
			for _, numerator := range []float64{-5, -0.2, -effect.Estimate, 0, 0.1, 5} {
				pole := terms[0].Estimate - share*(terms[0].Estimate-terms[0].Lower)
				wantUnbounded(t, "a ratio", sequentialOf(t, res, func(theta []float64) float64 { return (theta[1] + numerator) / (theta[0] - pole) }, 0.95))
			}
		}
		// Just short of the pole, the ratio has limits, and they are far out.
		short := terms[0].Estimate - 1.01*(terms[0].Estimate-terms[0].Lower)
		inverse := sequentialOf(t, res, func(theta []float64) float64 { return 1 / (theta[0] - short) }, 0.95)
		wantNear(t, "an inverse", []float64{1 / inverse.Upper, 1 / inverse.Lower}, []float64{terms[0].Lower - short, terms[0].Upper - short}, 1e-5)

		edge := (effect.Estimate + effect.Lower) / 2
		log := sequentialOf(t, res, func(theta []float64) float64 { return math.Log(theta[1] - edge) }, 0.95)
		if wantNear(t, "a logarithm", []float64{log.Upper}, []float64{math.Log(effect.Upper - edge)}, 1e-4); !math.IsInf(log.Lower, -1) {
			t.Errorf("a logarithm whose argument could be zero has the limits %v", log)
		}
		if p, err := res.SequentialPValueOf(func(theta []float64) float64 { return math.Exp(theta[1]) }, -1); p != 0 || err != nil {
			t.Errorf("a value that the function never takes has p = %v, %v", p, err)
		}
	})
}

// withFarRow adds a column that differs from the first only in row 0. About 6% of the first's information then lies in that row, which has no residual.
func withFarRow(rows bootpath.Rows) bootpath.Rows {
	return withColumn(rows, func(i int, x []float64) float64 { return x[0] + 40*float64(1-min(1, i)) })
}

func TestASequentialFunctionThatIsLinearIsTheCombination(t *testing.T) {
	eachBackend(t, bootpath.Config{Horizon: 400}, func(t *testing.T, cfg bootpath.Config) {
		res := fit(t, models.Linear{}, withFarRow(normalArms(400, 1, 1)), cfg)
		want, err := res.Interval([]float64{2, 1, 0}, bootpath.Sequential, 0.95)
		noError(t, err)
		wantNear(t, "limits", limits(sequentialOf(t, res, func(theta []float64) float64 { return 2*theta[0] + theta[1] }, 0.95)), limits(want), 1e-9)
	})
}

func TestNoEventsYetIsNotCertainty(t *testing.T) {
	eachBackend(t, bootpath.Config{Horizon: 1000}, func(t *testing.T, cfg bootpath.Config) {
		for _, constant := range []float64{0, 0.1} {
			rows := alternatingArms(1000, func(int, float64) float64 { return constant })
			res := fit(t, models.Linear{}, rows, cfg)
			wantUnbounded(t, "a function", sequentialOf(t, res, func(theta []float64) float64 { return math.Exp(theta[0]) }, 0.95))
			terms, err := res.Intervals(bootpath.Sequential, 0.95)
			noError(t, err)
			wantUnbounded(t, "the mean", terms[0])
			wantNear(t, "p", res.SequentialPValues()[:1], []float64{1}, 0)
		}
		// These rows lie on a line, and their residuals are only rounding.
		line := withColumn(alternatingArms(1000, func(i int, _ float64) float64 { return 0.7 + math.Sin(float64(i))/3 }),
			func(i int, _ []float64) float64 { return math.Sin(float64(i)) })
		wantNear(t, "p on a line", fit(t, models.Linear{}, line, cfg).SequentialPValues()[:1], []float64{1}, 0)

		// Only the control arm has had events.
		res := fit(t, models.Linear{}, alternatingArms(1000, func(i int, _ float64) float64 { return float64(1 - min(1, i%10)) }), cfg)
		arms, err := res.Predict(bootpath.Rows{X: mat.NewDense(2, 1, []float64{0, 1})}, bootpath.Sequential, 0.95)
		noError(t, err)
		if wantUnbounded(t, "the treated mean", arms[1]); !(arms[0].Lower > 0.1 && arms[0].Upper < 0.3) {
			t.Errorf("the control's mean is %v", arms[0])
		}
		for _, lift := range []func([]float64) float64{
			func(theta []float64) float64 { return theta[1] / theta[0] },
			func(theta []float64) float64 { return theta[0] / (0.1 + theta[0] + theta[1]) },
		} {
			wantUnbounded(t, "the lift", sequentialOf(t, res, lift, 0.95))
			if p, err := res.SequentialPValueOf(lift, 0); p != 1 || err != nil {
				t.Errorf("p is %v, %v", p, err)
			}
		}
	})
}

func TestEarlySequentialPredictionsMayBeInfinite(t *testing.T) {
	rows := alternatingArms(8, func(i int, _ float64) float64 { return float64(i % 3) })
	got, err := fit(t, models.Poisson{}, rows, bootpath.Config{Horizon: 1e7}).Predict(span(rows, 0, 1), bootpath.Sequential, 0.95)
	if noError(t, err); got[0].Lower != 0 || !math.IsInf(got[0].Upper, 1) {
		t.Errorf("got %v", got)
	}
}

func TestSequentialRefusals(t *testing.T) {
	rows := withColumn(normalArms(100, 1, 1), func(_ int, x []float64) float64 { return x[0] })
	rows = withColumn(rows, func(i int, _ []float64) float64 { return float64(1 - min(1, i)) })
	res, term := fit(t, models.Linear{}, rows, bootpath.Config{Horizon: 100}), func(j int) func([]float64) float64 {
		return func(theta []float64) float64 { return theta[j] }
	}
	terms, err := res.Intervals(bootpath.Sequential, 0.95)
	if noError(t, err); terms[2] != (bootpath.Interval{}) || !slices.Equal(res.SequentialPValues()[2:], []float64{1, 1}) {
		t.Errorf("a dropped term and one of a single row have %v, and p = %v", terms[2:], res.SequentialPValues()[2:])
	}
	for kind, f := range map[error]func([]float64) float64{
		bootpath.ErrShape: term(2), bootpath.ErrNoInterval: term(3), bootpath.ErrNotFinite: func([]float64) float64 { return math.NaN() },
	} {
		_, err = res.SequentialIntervalOf(f, 0.95)
		wantError(t, err, kind)
		_, err = res.SequentialPValueOf(f, 0)
		wantError(t, err, kind)
	}
	_, err = res.SequentialIntervalOf(term(1), 1)
	wantError(t, err, bootpath.ErrConfig)
	_, err = res.SequentialPValueOf(term(1), math.NaN())
	wantError(t, err, bootpath.ErrNotFinite, "null")
	_, err = res.SequentialPValue([]float64{0, 1, 0, 0}, math.Inf(1))
	wantError(t, err, bootpath.ErrNotFinite, "null")
	_, err = res.SequentialPValue(nil, 0)
	wantError(t, err, bootpath.ErrShape)
}

func TestASequentialTableHasSequentialPValues(t *testing.T) {
	res := fit(t, models.Linear{}, normalArms(400, 1, 0.3), bootpath.Config{Horizon: 500})
	table, err := res.Table(bootpath.Sequential, 0.95)
	noError(t, err)
	p := strconv.FormatFloat(res.SequentialPValues()[1], 'g', 3, 64)
	for _, words := range []string{"Sequential p", p, "hold at every look", "near 500 rows"} {
		if !strings.Contains(table, words) || strings.Contains(res.String(), words) {
			t.Errorf("%q should be in the first table only:\n%s\n%s", words, table, res)
		}
	}
}
