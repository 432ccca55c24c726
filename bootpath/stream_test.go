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
)

// streamGaps bounds how far a stream of some thousands of rows is from a table's fit.
func (ref reference) streamGaps() gaps {
	switch ref.name {
	case linear.name, ridge.name:
		return gaps{rounding, 0.005, 1e-3}
	case quantile.name:
		return gaps{0.5, 0.1, 5e-3} // bins blur the rows near the fit, and each fit estimates the density to about 5%
	}
	return gaps{0.01, 0.01, 3e-3}
}

func TestStreamMatchesFit(t *testing.T) {
	eachReference(t, func(t *testing.T, ref reference) {
		for name, e := range map[string]extras{"plain": {}, "weights, offsets and clusters": {weights: true, offsets: true, clusters: 80}} {
			t.Run(name, func(t *testing.T) {
				rows, cfg := ref.rows(shortOr(2000, 10000), e), automaticConfig(ref)
				cfg.Warmup, cfg.Paths = 1000, 63
				eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) {
					wantWithin(t, resultOf(t, streamOf(t, ref.model, rows, cfg)), fit(t, ref.model, rows, cfg), ref.streamGaps())
				})
			})
		}
	})
}

// A stream takes each score at an estimate that later moves. With few clusters, that move is as large as their scores.
func TestStreamsOfFewClustersMatchFit(t *testing.T) {
	skipIfShort(t)
	clustered := func(ref reference, clusters, treated int) func() bootpath.Rows {
		return func() bootpath.Rows {
			rows := ref.rows(60000, extras{clusters: clusters})
			if treated > 0 {
				return withTreated(rows, 1, 1+treated)
			}
			return rows
		}
	}
	// A cluster that comes late is tracked late, and the move of its first rows is only estimated.
	few, some, many := gaps{0.02, 0.045, 1e-3}, gaps{0.006, 0.015, 4e-3}, gaps{0.005, 1e-3, 1e-3}
	eachDesign(t, []design{
		{"5 linear", linear, clustered(linear, 5, 0), false, few},
		{"5 logistic", logistic, clustered(logistic, 5, 0), false, few},
		{"5 by gradient", linear, clustered(linear, 5, 0), true, few},
		{"5 mixture", mixture, clustered(mixture, 5, 0), false, gaps{0.005, 0.005, rounding}},
		{"30 linear", linear, clustered(linear, 30, 0), false, some},
		{"30 logistic", logistic, clustered(logistic, 30, 0), false, some},
		{"30 by gradient", linear, clustered(linear, 30, 0), true, some},
		{"3 treated of 30", linear, clustered(linear, 30, 3), false, some},
		{"5 treated of 3000", linear, clustered(linear, 3000, 5), false, many},
		// Under a link the shares change with the estimate, and one matrix for all of them follows that.
		{"5 treated of 3000 counts", poisson, clustered(poisson, 3000, 5), false, some},
		{"5 treated of 12000", linear, clustered(linear, 12000, 5), false, many},
	}, 0, func(t *testing.T, d design, model bootpath.Model, rows bootpath.Rows) {
		cfg := bootpath.Config{Paths: 20, Warmup: 2000}
		want := fit(t, model, rows, cfg)
		for name, rows := range map[string]bootpath.Rows{"shuffled": rows, "sorted": sortedByCluster(rows)} {
			t.Run(name, func(t *testing.T) {
				wantWithin(t, resultOf(t, streamOf(t, model, rows, cfg)), want, d.most)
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
				wantWithin(t, res, fit(t, logistic.model, seen, cfg), logistic.streamGaps())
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
				most := ref.streamGaps()
				if ref.name == quantile.name {
					// x3 rests on a sixth of the rows. Only a table knows that of light rows, and gives its density 46 degrees of freedom for 65.
					most.critical += student(46).Quantile(0.975)/student(65).Quantile(0.975) - 1
				}
				wantWithin(t, resultOf(t, s), fit(t, ref.model, rows, cfg), most)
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
			wantWithinItsWidening(t, resultOf(t, streamOf(t, ref.model, rows, cfg)), fit(t, ref.model, rows, cfg), gaps{0.01, 0.015, 3e-3})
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
				most := ref.streamGaps()
				if name == "outcome" {
					most.se = max(most.se, 1/math.Sqrt(1750)) // the scores change wholly, and that many witnesses follow them
				} else if !ref.smoothConvex && ref.name != quantile.name || ref.name == byScore.name {
					most = gaps{0.06, 0.1, 1e-3} // their curvature changes most as the estimate drifts
				}
				wantWithinItsWidening(t, got, fit(t, ref.model, sorted, cfg), most)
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
		wantWithin(t, resultOf(t, s), fit(t, emax, rows, cfg), gaps{0.01, 0.01, 1e-3})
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
