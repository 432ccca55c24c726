package bootpath_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

// A drift draws the outcome of a row of an experiment. time runs from 0 to 1.
type drift struct {
	name    string
	model   bootpath.Model
	outcome func(r *rand.Rand, time, treated, x float64) float64
	// most bounds the gaps to the table's fit, after 100,000 rows.
	most gaps
}

func countWithMean(r *rand.Rand, mean float64) (count float64) {
	for time := r.ExpFloat64(); time < mean; time += r.ExpFloat64() {
		count++
	}
	return count
}

func converts(r *rand.Rand, logOdds float64) float64 {
	return indicator(r.Float64() < 1/(1+math.Exp(-logOdds)))
}

func drifts() []drift {
	doubling := func(r *rand.Rand, time, treated, x float64) float64 {
		return converts(r, -2.2+1.2*time+0.1*treated+0.4*x)
	}
	deploy := func(r *rand.Rand, time, _, _ float64) float64 {
		return 40 * (1 + 0.3*indicator(time > 0.3)) * math.Exp(0.6*r.NormFloat64())
	}
	logisticScore := bootpath.Loss{Outcome: bootpath.Binary, Score: func(u []float64, y float64) {
		for i := range u {
			u[i] = 1/(1+math.Exp(-u[i])) - y
		}
	}}
	// These equations have the root of logistic regression, and a Jacobian that is not symmetric.
	equations := bootpath.Loss{Params: []string{"a", "b", "c"}, Gradient: func(g, theta, x []float64, y float64) {
		r := 1/(1+math.Exp(-theta[0]-theta[1]*x[0]-theta[2]*x[1])) - y
		g[0], g[1], g[2] = r*(1+2*x[1]), r*x[0], r*(x[1]-x[0])
	}}
	// Some 2000 witnesses give a large change in the squared scores to about 3%.
	// A quantile's estimate and density keep the noise of rows near the fit, which bins smooth away.
	smooth, kinked, step := gaps{0.1, 0.03, 1e-3}, gaps{0.3, 0.03, 1e-3}, gaps{0.5, 0.15, 0.01}
	return []drift{
		{"mean", models.Linear{}, func(r *rand.Rand, time, treated, x float64) float64 {
			return 3*time + time*treated + x + r.NormFloat64()
		}, gaps{rounding, 0.03, 1e-3}},
		{"conversion", models.Logistic{}, doubling, smooth},
		{"fading effect", models.Logistic{}, func(r *rand.Rand, time, treated, x float64) float64 {
			return converts(r, -1+(1-time)*treated+0.4*x)
		}, smooth},
		{"ridge", models.Ridge{Model: models.Logistic{}, Lambda: 0.05}, doubling, smooth},
		{"own score", logisticScore, doubling, smooth},
		{"own equations", equations, doubling, smooth},
		{"launch", models.Poisson{}, func(r *rand.Rand, time, treated, x float64) float64 {
			return countWithMean(r, (1+3*indicator(time < 0.15))*math.Exp(0.1*treated+0.3*x))
		}, smooth},
		{"skewed", models.Huber{}, func(r *rand.Rand, time, _, x float64) float64 { return x + (1+time)*math.Exp(r.NormFloat64()) }, kinked},
		{"median", models.Quantile{Tau: 0.5}, func(r *rand.Rand, time, _, x float64) float64 { return time + 0.5*x + r.NormFloat64() }, step},
		{"median effect", models.Quantile{Tau: 0.5}, func(r *rand.Rand, time, treated, x float64) float64 {
			return (1-time)*treated + 0.5*x + r.NormFloat64()
		}, step},
		{"ridge median", models.Ridge{Model: models.Quantile{Tau: 0.5}, Lambda: 0.05}, func(r *rand.Rand, time, _, x float64) float64 {
			return time + 0.5*x + r.NormFloat64()
		}, step},
		{"p95", models.Quantile{Tau: 0.95}, deploy, step},
		{"rounded", models.Quantile{Tau: 0.5}, func(r *rand.Rand, time, treated, x float64) float64 {
			return math.Round(deploy(r, time, treated, x) / 10)
		}, step},
	}
}

// rows draws n of them, from the given number of users if that is not zero.
func (d drift) rows(seed uint64, n, users int) bootpath.Rows {
	r, x := rand.New(rand.NewPCG(seed, 13)), mat.NewDense(n, 2, nil)
	rows := bootpath.Rows{X: x, Y: make([]float64, n)}
	for i := range n {
		user := r.IntN(max(2, users))
		treated, covariate := float64(user%2), r.NormFloat64()
		x.SetRow(i, []float64{treated, covariate})
		if rows.Y[i] = d.outcome(r, float64(i)/float64(n), treated, covariate); users > 0 {
			rows.Cluster = append(rows.Cluster, bootpath.Key(user))
		}
	}
	return rows
}

// eachDrift runs test with and without users, and gives it the table's fit.
func eachDrift(t *testing.T, test func(t *testing.T, d drift, rows bootpath.Rows, cfg bootpath.Config, want *bootpath.Result)) {
	for i, d := range drifts() {
		if testing.Short() && d.name != "conversion" && d.name != "median" {
			continue
		}
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			rows, cfg := d.rows(1, shortOr(20_000, 100_000), []int{0, 3000, 0, 20000}[i%4]), bootpath.Config{Paths: 63, Threads: 1}
			want := fit(t, d.model, rows, cfg)
			eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) { test(t, d, rows, cfg, want) })
		})
	}
}

func TestADriftingStreamMatchesFit(t *testing.T) {
	eachDrift(t, func(t *testing.T, d drift, rows bootpath.Rows, cfg bootpath.Config, want *bootpath.Result) {
		wantWithin(t, resultOf(t, streamOf(t, d.model, rows, cfg)), want, d.most)
	})
}

// slopeDrifts are changes that neither cells nor a shared move describe, so that witnesses leave a real error.
func slopeDrifts() []drift {
	return []drift{
		{name: "logistic", model: models.Logistic{}, outcome: func(r *rand.Rand, time, _, x float64) float64 { return converts(r, 2.5*(1-time)*x) }},
		{name: "median", model: models.Quantile{Tau: 0.5}, outcome: func(r *rand.Rand, time, _, x float64) float64 { return 0.5*time*x + r.NormFloat64() }},
		{name: "huber", model: models.Huber{K: 1}, outcome: func(r *rand.Rand, time, _, x float64) float64 { return 1.5*time*x + r.NormFloat64() }},
	}
}

func TestAStreamAdmitsWhatForgettingLeavesUncertain(t *testing.T) {
	skipIfShort(t)
	const runs, slope = 30, 2
	for _, d := range slopeDrifts() {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			var actual, admitted, widened float64
			for seed := range uint64(runs) {
				rows, cfg := d.rows(seed, 40_000, 0), bootpath.Config{Paths: 20, Threads: 1}
				got, want := resultOf(t, streamOf(t, d.model, rows, cfg)), fit(t, d.model, rows, cfg)
				share := func(deviation float64) float64 {
					return deviation * deviation / (want.SE[slope] * want.SE[slope]) / runs
				}
				actual += share(got.Estimate[slope] - want.Estimate[slope])
				admitted += share(bootpath.Forgetting(got)[slope])
				widened += share(got.SE[slope]) - share(want.SE[slope])
			}
			t.Logf("as shares of the table's variance: the error is %.3f, the stream admits %.3f, and widens by %.3f", actual, admitted, widened)
			// A mean of 30 squares is within a factor of two of its expectation, 99 times in 100.
			// The table's quantile also has the noise of the rows next to it, which bins smooth away.
			const roughness = 0.04
			if !(actual > roughness && actual < 2*admitted+roughness && admitted < 3*actual && testkit.Near(widened, admitted, admitted/2)) {
				t.Error("they should be alike, and not negligible")
			}
		})
	}
}

func TestLaterRowsClearErrOrdered(t *testing.T) {
	skipIfShort(t)
	d, cfg := slopeDrifts()[0], bootpath.Config{Paths: 20}
	d.outcome = func(r *rand.Rand, time, _, x float64) float64 { return converts(r, math.Copysign(1.5, 0.5-time)*x) }
	first := d.rows(1, 600_000, 0)
	s := streamOf(t, d.model, first, cfg)
	_, err := s.Result()
	wantError(t, err, bootpath.ErrOrdered, "more than double", "later rows")

	// These rows agree with the estimate, so it moves no further while its own error grows.
	d.outcome = func(r *rand.Rand, _, _, _ float64) float64 { return converts(r, 0) }
	later := d.rows(2, 1_000_000, 0)
	for more := 0; errors.Is(err, bootpath.ErrOrdered) && more < 100; more++ {
		noError(t, s.Update(later))
		_, err = s.Result()
	}
	noError(t, err)
}

// An arm whose rows are all zero is forgotten once the hold is full. Later events must not give it a wrong estimate.
func TestAForgottenArmWithoutEvents(t *testing.T) {
	skipIfShort(t)
	for _, rate := range []float64{2e-4, 0.1} {
		d := drift{model: models.Logistic{}, outcome: func(r *rand.Rand, time, treated, x float64) float64 {
			return max(1-treated, indicator(time > 0.8 && r.Float64() < rate)) * converts(r, x)
		}}
		rows, cfg := d.rows(1, 800_000, 0), bootpath.Config{Paths: 20}
		s := streamOf(t, d.model, span(rows, 0, 640_000), cfg)
		if got := resultOf(t, s).Separated; !slices.Equal(got, []int{1}) {
			t.Errorf("the separated terms are %v", got)
		}
		noError(t, s.Update(span(rows, 640_000, 800_000)))
		if got, err := s.Result(); rate < 0.1 || !errors.Is(err, bootpath.ErrOrdered) {
			noError(t, err)
			wantWithinItsWidening(t, got, fit(t, d.model, rows, cfg), gaps{0.1, 0.02, 0})
		}
	}
}

// Four rows in ten of the later ones are zero, so that the median ends on that atom.
func TestAStreamFindsAnAtomThatItDriftsTo(t *testing.T) {
	d := drift{outcome: func(r *rand.Rand, time, _, _ float64) float64 {
		return indicator(time < 0.3 || r.Float64() < 0.6) * (0.2 + r.NormFloat64())
	}}
	rows, model := withoutLast(d.rows(1, 60_000, 0), 1), models.Quantile{Tau: 0.5}
	wantError(t, fitError(model, rows, bootpath.Config{}), bootpath.ErrMassPoint)
	_, err := streamOf(t, model, rows, bootpath.Config{}).Result()
	wantError(t, err, bootpath.ErrMassPoint)
}
