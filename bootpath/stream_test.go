package bootpath_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
)

// wantTable compares a stream with a table's fit. They share their multipliers, so Monte Carlo error mostly cancels.
func (ref reference) wantTable(t *testing.T, got *bootpath.Result, rows bootpath.Rows, cfg bootpath.Config) {
	t.Helper()
	shift, share := 0.2, 0.1
	switch ref.name {
	case linear.name:
		shift = 1e-6
	case quantile.name:
		shift, share = 0.5, 0.25 // each estimates the density, to about 8%
	}
	wantClose(t, got, fit(t, ref.model, rows, cfg), shift, share)
}

func TestStreamMatchesFit(t *testing.T) {
	eachReference(t, func(t *testing.T, ref reference) {
		for name, e := range map[string]extras{"plain": {}, "weights, offsets and clusters": {weights: true, offsets: true, clusters: 80}} {
			t.Run(name, func(t *testing.T) {
				rows, cfg := ref.rows(shortOr(2000, 10000), e), automaticConfig(ref)
				cfg.Warmup, cfg.Paths = 1000, 63
				eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) {
					ref.wantTable(t, resultOf(t, streamOf(t, ref.model, rows, cfg)), rows, cfg)
				})
			})
		}
	})
}

func TestResultAtAnyTime(t *testing.T) {
	rows, cfg := logistic.rows(shortOr(800, 4000), extras{}), automaticConfig(logistic)
	s := testkit.Must(bootpath.NewStream(logistic.model, features, cfg))
	for n := 0; n < len(rows.Y); n++ {
		if n < 30 || n%256 < 2 || n%256 == 255 {
			res, err := s.Result()
			switch seen := span(rows, 0, n); {
			case n == 0 || fitError(logistic.model, seen, cfg) != nil:
				wantError(t, err, bootpath.ErrTooFewRows)
			case err != nil:
				t.Fatalf("after %d rows: %v", n, err)
			case n < cfg.Warmup:
				wantSameBits(t, res, fit(t, logistic.model, seen, cfg))
			default:
				logistic.wantTable(t, res, seen, cfg)
			}
		}
		noError(t, s.Add(rowOf(rows, n)))
	}
}

func TestAColumnComesAliveLate(t *testing.T) {
	const asleep = 2000
	for _, ref := range shortOr([]reference{logistic}, []reference{linear, logistic, poisson, quantile, huber}) {
		t.Run(ref.name, func(t *testing.T) {
			rows := withColumn(ref.rows(2*asleep, extras{}), func(_ int, x []float64) float64 { return x[2] })
			for i := range rows.Y {
				setX(i, 2, 5+indicator(i >= asleep && i%3 == 0))(&rows)
			}
			eachBackend(t, bootpath.Config{Paths: 63, Warmup: 600}, func(t *testing.T, cfg bootpath.Config) {
				s := streamOf(t, ref.model, span(rows, 0, asleep), cfg)
				if got := resultOf(t, s).Dropped; !slices.Equal(got, []int{3}) {
					t.Errorf("dropped %v while x3 was constant", got)
				}
				noError(t, s.Update(span(rows, asleep, 2*asleep)))
				ref.wantTable(t, resultOf(t, s), rows, cfg)
			})
		})
	}
}

func TestAnOutlierLateInAStream(t *testing.T) {
	skipIfShort(t)
	for _, ref := range []reference{linear, logistic, poisson} {
		t.Run(ref.name, func(t *testing.T) {
			rows, cfg := ref.rows(8000, extras{}), automaticConfig(ref)
			setX(6000, 0, 300)(&rows)
			rows.Y[6000] = 0
			got, err := streamOf(t, ref.model, rows, cfg).Result()
			if ref.name == linear.name || !errors.Is(err, bootpath.ErrOrdered) {
				noError(t, err)
				// A row with nearly all the leverage has no agreed standard error: the table's is 1.6 times the sandwich.
				wantClose(t, got, fit(t, ref.model, rows, cfg), 0.5, 0.25)
			}
		})
	}
}

func TestSortedStreamsAreRightOrRefused(t *testing.T) {
	skipIfShort(t)
	eachReference(t, func(t *testing.T, ref reference) {
		rows, cfg := ref.rows(10000, extras{}), automaticConfig(ref)
		cfg.Paths, cfg.Warmup = 255, 1000
		for name, key := range map[string][]float64{"outcome": rows.Y, "column": mat.Col(nil, 0, rows.X)} {
			t.Run(name, func(t *testing.T) {
				sorted := sortedBy(rows, key)
				s := testkit.Must(bootpath.NewStream(ref.model, features, cfg))
				updateErr := s.Update(sorted)
				got, err := s.Result()
				if err = errors.Join(updateErr, err); errors.Is(err, bootpath.ErrOrdered) {
					t.Log(err)
					return
				}
				noError(t, err)
				wantClose(t, got, fit(t, ref.model, sorted, cfg), 0.5, 0.15)
			})
		}
	})
}

// With a noise of 1 and 2000 rows, the Hessian of this curve changes by over a half
// within a standard error. With less noise, later rows can be forgotten.
func TestAStreamWaitsUntilACurveIsNearlyQuadratic(t *testing.T) {
	skipIfShort(t)
	emax := bootpath.Loss{Params: []string{"base", "effect", "half"}, Gradient: func(g, theta, x []float64, y float64) {
		share := x[0] / (theta[2] + x[0])
		r := theta[0] + theta[1]*share - y
		g[0], g[1], g[2] = r, r*share, -r*theta[1]*share/(theta[2]+x[0])
	}}
	const n, heldRowBytes = 24000, 40
	for seed, noise := range []float64{1, 1, 1, 1, 0.4, 0.4} {
		r, dose, response := rand.New(rand.NewPCG(uint64(seed), 1)), make([]float64, n), make([]float64, n)
		for i := range dose {
			dose[i] = 10 * r.Float64()
			response[i] = 1 + 4*dose[i]/(2+dose[i]) + noise*r.NormFloat64()
		}
		rows := bootpath.Rows{X: mat.NewDense(n, 1, dose), Y: response}
		cfg := bootpath.Config{Start: []float64{0, 1, 1}, Paths: 31, Warmup: 2000}
		s := streamOf(t, emax, rows, cfg)
		wantClose(t, resultOf(t, s), fit(t, emax, rows, cfg), 0.1, 0.07)
		if stored := len(testkit.Must(s.MarshalBinary())); noise < 1 && stored > n*heldRowBytes/2 {
			t.Errorf("seed %d: %d bytes of state, so the rows were never released", seed, stored)
		}
	}
}

func TestAStreamForgetsItsRows(t *testing.T) {
	skipIfShort(t)
	rows := logistic.rows(20000, extras{})
	s := streamOf(t, logistic.model, rows, automaticConfig(logistic))
	early := len(testkit.Must(s.MarshalBinary()))
	for range 49 {
		noError(t, s.Update(rows))
	}
	// Only the sample of witnesses grows, with the logarithm of the rows.
	if late := len(testkit.Must(s.MarshalBinary())); late > 3*early {
		t.Errorf("fifty times the rows took the state from %d bytes to %d", early, late)
	}
}
