package bootpath_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
	"github.com/sgdboot/sgdboot/models"
)

// automaticConfig has a warm-up so short that most rows are really streamed.
func automaticConfig(ref reference) bootpath.Config {
	return bootpath.Config{Paths: 70, Seed: 5, Start: ref.start, Warmup: 600, Threads: 1}
}

func eachMode(t *testing.T, ref reference, test func(*testing.T, bootpath.Config)) {
	manual := manualConfig(ref)
	manual.Precision = 0
	t.Run("manual", func(t *testing.T) { eachBackend(t, manual, test) })
	t.Run("automatic", func(t *testing.T) { eachBackend(t, automaticConfig(ref), test) })
}

// feedInPieces adds rows in calls of random sizes up to longest, and single rows by Add.
func feedInPieces(t *testing.T, s *bootpath.Stream, rows bootpath.Rows, longest int) {
	t.Helper()
	r := rand.New(rand.NewPCG(uint64(longest), 0))
	for from := 0; from < len(rows.Y); {
		to := min(len(rows.Y), from+r.IntN(longest+1))
		if to == from+1 {
			noError(t, s.Add(rowOf(rows, from)))
		} else {
			noError(t, s.Update(span(rows, from, to)))
		}
		from = to
	}
}

func TestStreamBitsIgnoreThreadsAndSplits(t *testing.T) {
	eachReference(t, func(t *testing.T, ref reference) {
		rows := ref.rows(shortOr(1100, 2500), extras{weights: true, offsets: true})
		for i := 0; i < len(rows.Y); i += 13 {
			rows.Weight[i] = 0
		}
		eachMode(t, ref, func(t *testing.T, cfg bootpath.Config) {
			cfg.Paths = shortOr(70, 130)
			want := resultOf(t, streamOf(t, ref.model, rows, cfg))
			for i, longest := range shortOr([]int{300}, []int{1, 40, 900}) {
				cfg.Threads = []int{2, 1, 5}[i]
				s := testkit.Must(bootpath.NewStream(ref.model, features, cfg))
				feedInPieces(t, s, rows, longest)
				wantSameBits(t, resultOf(t, s), want)
			}
		})
	})
}

func TestStreamBitsIgnoreThreadsInEverySetting(t *testing.T) {
	skipIfShort(t)
	disturbed := mixture
	disturbed.model = models.Mixture{Variance: mixtureVariance, Disturbance: 0.1}
	for _, c := range []struct {
		reference
		batch, precision, clusters, rows int
		law                              kernel.Law
	}{
		{logistic, 5, 32, 0, 2500, bootpath.Exponential},
		{poisson, 7, 64, 40, 5000, bootpath.Poisson},
		{disturbed, 5, 32, 0, 5000, bootpath.Uniform},
		{linear, 0, 32, 0, 40000, bootpath.TwoPoint},
	} {
		t.Run(c.name, func(t *testing.T) {
			rows := c.reference.rows(c.rows, extras{clusters: c.clusters})
			eachMode(t, c.reference, func(t *testing.T, cfg bootpath.Config) {
				cfg.Batch, cfg.Precision, cfg.Multiplier = c.batch, c.precision, c.law
				want := resultOf(t, streamOf(t, c.model, rows, cfg))
				cfg.Threads = 3
				s := testkit.Must(bootpath.NewStream(c.model, features, cfg))
				feedInPieces(t, s, rows, 700)
				wantSameBits(t, resultOf(t, s), want)
			})
		})
	}
}

func TestFitBitsIgnoreThreads(t *testing.T) {
	test := func(t *testing.T, ref reference, n int) {
		rows := ref.rows(n, extras{weights: true})
		eachBackend(t, bootpath.Config{Paths: 70, Threads: 1, Start: ref.start}, func(t *testing.T, cfg bootpath.Config) {
			want := fit(t, ref.model, rows, cfg)
			cfg.Threads = 3
			wantSameBits(t, fit(t, ref.model, rows, cfg), want)
		})
	}
	eachReference(t, func(t *testing.T, ref reference) { test(t, ref, shortOr(600, 4500)) })
	t.Run("too large to hold", func(t *testing.T) {
		skipIfShort(t)
		test(t, logistic, largeTable)
	})
}

// largeTable is a number of rows that Fit does not hold in memory.
const largeTable = 70000

func TestBackendsAgreeToRounding(t *testing.T) {
	// In standard errors. The solver stops within about 1e-6 of one.
	tolerances := map[int]float64{64: 1e-5, 32: 1e-3}
	eachReference(t, func(t *testing.T, ref reference) {
		rows := ref.rows(shortOr(900, 2000), extras{})
		for precision, tolerance := range tolerances {
			if precision == 32 && !ref.smoothConvex {
				continue
			}
			for mode, cfg := range map[string]bootpath.Config{"manual": manualConfig(ref), "automatic": automaticConfig(ref)} {
				t.Run(fmt.Sprint(mode, "/", precision), func(t *testing.T) {
					cfg.Backend, cfg.Precision = "go", precision
					want := resultOf(t, streamOf(t, ref.model, rows, cfg))
					eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) {
						got := resultOf(t, streamOf(t, ref.model, rows, cfg))
						if wantClose(t, got, want, tolerance, tolerance); got.Backend != cfg.Backend {
							t.Errorf("the result names the back end %s", got.Backend)
						}
					})
				})
			}
		}
	})
}

func TestLowPrecisionKeepsStandardErrors(t *testing.T) {
	eachReference(t, func(t *testing.T, ref reference) {
		rows := ref.rows(shortOr(500, 2100), extras{})
		eachBackend(t, bootpath.Config{Paths: 63, Precision: 64, Start: ref.start}, func(t *testing.T, cfg bootpath.Config) {
			want := fit(t, ref.model, rows, cfg)
			cfg.Precision = 32
			// Only the replicates depend on the precision.
			wantWithin(t, fit(t, ref.model, rows, cfg), want, gaps{})
		})
	})
}

func TestResultLeavesTheStreamAlone(t *testing.T) {
	rows := logistic.rows(shortOr(1000, 3000), extras{})
	eachMode(t, logistic, func(t *testing.T, cfg bootpath.Config) {
		want := resultOf(t, streamOf(t, logistic.model, rows, cfg))
		cfg.Threads = 2
		s := testkit.Must(bootpath.NewStream(logistic.model, features, cfg))
		for from := 0; from < len(rows.Y); from += 250 {
			noError(t, s.Update(span(rows, from, from+250)))
			if res := resultOf(t, s); res.N != int64(from+250) || s.Rows() != res.N {
				t.Fatalf("after %d rows the result has %d, and the stream %d", from+250, res.N, s.Rows())
			}
		}
		wantSameBits(t, resultOf(t, s), want)
	})
}

func TestStreamKeepsNoSliceOfTheCaller(t *testing.T) {
	rows := linear.rows(900, extras{})
	eachMode(t, linear, func(t *testing.T, cfg bootpath.Config) {
		want := resultOf(t, streamOf(t, linear.model, rows, cfg))
		s, x, y := testkit.Must(bootpath.NewStream(linear.model, features, cfg)), mat.NewDense(100, features, nil), make([]float64, 100)
		for from := 0; from < len(rows.Y); from += 100 {
			x.Copy(span(rows, from, from+100).X)
			copy(y, rows.Y[from:])
			noError(t, s.Update(bootpath.Rows{X: x, Y: y}))
			x.Zero()
			clear(y)
		}
		wantSameBits(t, resultOf(t, s), want)
	})
}

// Least squares is exact in any order, so the estimate shows that no row was lost or torn.
func TestStreamIsSafeForConcurrentUse(t *testing.T) {
	const writers = 4
	rows, cfg := linear.rows(2000, extras{}), automaticConfig(linear)
	cfg.Threads = 2
	s := streamOf(t, linear.model, span(rows, 0, 100), cfg)
	var group sync.WaitGroup
	for w := range writers {
		group.Go(func() {
			for i := 100 + w; i < len(rows.Y); i += writers {
				err := s.Add(rowOf(rows, i))
				if err == nil && i%499 == 0 {
					_, err = s.Result()
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	wantNear(t, "estimate", resultOf(t, s).Estimate, linear.exact(t, rows).Estimate, 1e-9)
}

func TestRowsAllocateNothing(t *testing.T) {
	eachReference(t, func(t *testing.T, ref reference) {
		rows := ref.rows(1024, extras{weights: true, offsets: true, clusters: 50})
		eachMode(t, ref, func(t *testing.T, cfg bootpath.Config) {
			// The warm-up is long, so that no refresh falls within the rows that are counted.
			if cfg.Paths = 20; cfg.Manual == nil {
				skipIfShort(t)
				cfg.Warmup = 24 * len(rows.Y)
			}
			s := streamOf(t, ref.model, rows, cfg)
			for s.Rows() < int64(cfg.Warmup) {
				noError(t, s.Update(rows))
			}
			// One run, after the one that warms up, since AllocsPerRun rounds its mean down.
			allocations := testing.AllocsPerRun(1, func() {
				noError(t, s.Update(rows))
				for i := range rows.Y {
					noError(t, s.Add(rowOf(rows, i)))
				}
			})
			// One for each block would make eight. The count includes the runtime's
			// own, and an automatic stream's slices of witnesses double now and then.
			if allocations > 3 {
				t.Errorf("%d rows made %v allocations", 2*len(rows.Y), allocations)
			}
		})
	})
}
