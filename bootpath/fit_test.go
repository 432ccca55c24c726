package bootpath_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

// monteCarlo is four times the relative error of a standard error from that many paths.
func monteCarlo(paths int) float64 { return 4 / math.Sqrt(2*float64(paths)) }

// wantExact compares a table's fit with the ordinary one.
func (ref reference) wantExact(t *testing.T, got, want *bootpath.Result, shift float64) {
	t.Helper()
	share := monteCarlo(got.Paths)
	if ref.name == quantile.name {
		// Its loss is smoothed. The reference knows the density, where the engine
		// estimates it from the nearest rows: to 10% with 2000 of them in all.
		shift, share = 0.1, math.Hypot(share, 0.3*math.Pow(2000/float64(got.N), 0.25))
	}
	wantClose(t, got, want, shift, share)
}

func TestFitMatchesSandwich(t *testing.T) {
	eachReference(t, func(t *testing.T, ref reference) {
		for name, e := range map[string]extras{"plain": {}, "weights, offsets and clusters": {weights: true, offsets: true, clusters: 80}} {
			t.Run(name, func(t *testing.T) {
				rows := ref.rows(shortOr(800, 2000), e)
				want, cfg := ref.exact(t, rows), bootpath.Config{Paths: shortOr(255, 1500)}
				if !ref.regression {
					cfg.Start = ref.start
				}
				eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) {
					got := fit(t, ref.model, rows, cfg)
					ref.wantExact(t, got, want, 1e-3)
					if got.N != int64(len(rows.Y)) || got.Clusters != int64(e.clusters) || got.Kept != cfg.Paths {
						t.Errorf("got %d rows, %d clusters and %d kept paths", got.N, got.Clusters, got.Kept)
					}
				})
			})
		}
	})
}

// One table's estimate of the density is too noisy to show a small bias.
func TestQuantileStandardErrorsAreUnbiased(t *testing.T) {
	skipIfShort(t)
	var table, stream []float64
	for seed := range uint64(12) {
		rows, cfg := quantile.rows(2000, extras{seed: seed}), bootpath.Config{Paths: 500, Seed: seed, Warmup: 500}
		want := quantile.exact(t, rows).SE
		ratios := func(res *bootpath.Result) []float64 { return floats.DivTo(res.SE, res.SE, want) }
		table = append(table, ratios(fit(t, quantile.model, rows, cfg))...)
		stream = append(stream, ratios(resultOf(t, streamOf(t, quantile.model, rows, cfg)))...)
	}
	wantNear(t, "mean ratio to the true sandwich", []float64{stat.Mean(table, nil), stat.Mean(stream, nil)}, []float64{1, 1}, 0.06)
}

func TestFitMatchesSandwichWithEveryMultiplier(t *testing.T) {
	rows := logistic.rows(shortOr(400, 1000), extras{})
	want := logistic.exact(t, rows)
	eachBackend(t, bootpath.Config{Paths: shortOr(127, 1000)}, func(t *testing.T, cfg bootpath.Config) {
		for _, cfg.Multiplier = range laws[1:] {
			logistic.wantExact(t, fit(t, logistic.model, rows, cfg), want, 1e-3)
		}
	})
}

// Sorted rows are the hard case for a pass that cannot shuffle.
func TestFitOfALargeSortedTable(t *testing.T) {
	skipIfShort(t)
	eachReference(t, func(t *testing.T, ref reference) {
		rows := ref.rows(largeTable, extras{})
		rows = sortedBy(sortedBy(rows, mat.Col(nil, 0, rows.X)), rows.Y)
		paths := 255
		if ref.name == byGradient.name {
			paths = 127
		}
		ref.wantExact(t, fit(t, ref.model, rows, bootpath.Config{Paths: paths, Start: ref.start}), ref.exact(t, rows), 0.01)
	})
}

// The sample that the solver starts from misses most single rows.
func TestAnOutlierInALargeTable(t *testing.T) {
	skipIfShort(t)
	rows := poisson.rows(largeTable, extras{})
	setX(6001, 0, 300)(&rows)
	rows.Y[6001] = 0
	got, g := fit(t, poisson.model, rows, bootpath.Config{Paths: 20}), make([]float64, features+1)
	poisson.meanGradient(g, got.Estimate, poisson.samples(rows))
	wantNear(t, "gradient at the estimate", g, make([]float64, len(g)), 0.05/math.Sqrt(largeTable))
}

func TestStartChoosesTheMinimum(t *testing.T) {
	for _, ref := range []reference{mixture, component} {
		rows := ref.rows(600, extras{})
		want := ref.exact(t, rows).Estimate
		wantNear(t, "from the saddle", fit(t, ref.model, rows, bootpath.Config{Paths: 63}).Estimate, want, 1e-6)
		floats.Scale(-1, want)
		wantNear(t, "from the other side", fit(t, ref.model, rows, bootpath.Config{Paths: 63, Start: []float64{-1, 0, 5}}).Estimate, want, 1e-6)
	}
}

func TestHuberChoosesItsThreshold(t *testing.T) {
	rows := huber.rows(1001, extras{})
	got := fit(t, models.Huber{}, rows, bootpath.Config{Paths: 63})
	var sizes []float64
	for _, s := range huber.samples(rows) {
		sizes = append(sizes, math.Abs(s.y-s.u(got.Estimate)))
	}
	slices.Sort(sizes)
	k := 1.345 * 1.4826 * stat.Quantile(0.5, stat.Empirical, sizes, nil)
	wantClose(t, got, fit(t, models.Huber{K: k}, rows, bootpath.Config{Paths: 63}), 0.01, 0.01)
}

func TestWeightsHaveNoScaleAndZeroDropsARow(t *testing.T) {
	eachReference(t, func(t *testing.T, ref reference) {
		rows := ref.rows(shortOr(900, 1500), extras{weights: true})
		var kept []int
		for i := range rows.Y {
			if i%4 == 1 {
				rows.Weight[i] = 0
				setX(i, 0, 1e90)(&rows)
			} else {
				kept = append(kept, i)
			}
		}
		for mode, run := range map[string]func(bootpath.Rows) *bootpath.Result{
			"table": func(r bootpath.Rows) *bootpath.Result { return fit(t, ref.model, r, automaticConfig(ref)) },
			"stream": func(r bootpath.Rows) *bootpath.Result {
				return resultOf(t, streamOf(t, ref.model, r, automaticConfig(ref)))
			},
			"manual": func(r bootpath.Rows) *bootpath.Result { return fit(t, ref.model, r, manualConfig(ref)) },
		} {
			t.Run(mode, func(t *testing.T) {
				want := run(rows)
				wantSameBits(t, run(pick(rows, kept)), want)
				for _, scale := range []float64{0x1p-200, 0x1p200} {
					scaled := rows
					scaled.Weight = floats.ScaleTo(make([]float64, len(rows.Y)), scale, rows.Weight)
					wantClose(t, run(scaled), want, 1e-6, 1e-6)
				}
			})
		}
	})
}

func TestBothKindsOfLabelsGiveTheSameFit(t *testing.T) {
	rows := logistic.rows(300, extras{})
	want := fit(t, logistic.model, rows, automaticConfig(logistic))
	floats.Scale(2, rows.Y)
	floats.AddConst(-1, rows.Y)
	wantSameBits(t, fit(t, logistic.model, rows, automaticConfig(logistic)), want)
}

func TestFitFollowsTheUnitsOfItsColumns(t *testing.T) {
	for _, ref := range shortOr([]reference{logistic}, []reference{linear, logistic, poisson, quantile, huber}) {
		t.Run(ref.name, func(t *testing.T) {
			rows, scales := ref.rows(800, extras{}), []float64{1, 1e-9, 1e12, 1}
			eachBackend(t, bootpath.Config{Paths: 63}, func(t *testing.T, cfg bootpath.Config) {
				want := fit(t, ref.model, rows, cfg)
				var x mat.Dense
				x.Apply(func(_, j int, v float64) float64 { return v*scales[j+1] + 1e6*indicator(j == 2) }, rows.X)
				got := fit(t, ref.model, bootpath.Rows{X: &x, Y: rows.Y}, cfg)
				floats.Mul(got.Estimate, scales)
				floats.Mul(got.SE, scales)
				got.Estimate[0], got.SE[0] = got.Estimate[0]+1e6*got.Estimate[3], want.SE[0]
				wantClose(t, got, want, 0.01, 0.01)
			})
		})
	}
}

func TestFitTakesAnyMatrixOrNone(t *testing.T) {
	rows, cfg := linear.rows(400, extras{}), bootpath.Config{Paths: 500}
	want := fit(t, linear.model, rows, cfg)
	wider := withColumn(rows, func(int, []float64) float64 { return math.NaN() }).X.(*mat.Dense)
	for _, x := range []mat.Matrix{mat.DenseCopyOf(rows.X.T()).T(), wider.Slice(0, 400, 0, features)} {
		wantSameBits(t, fit(t, linear.model, bootpath.Rows{X: x, Y: rows.Y}, cfg), want)
		wantSameBits(t, resultOf(t, streamOf(t, linear.model, bootpath.Rows{X: x, Y: rows.Y}, cfg)), want)
	}
	mean, deviation := stat.MeanStdDev(rows.Y, nil)
	wantClose(t, fit(t, linear.model, bootpath.Rows{Y: rows.Y}, cfg), &bootpath.Result{Estimate: []float64{mean}, SE: []float64{deviation / 20}}, 1e-9, monteCarlo(cfg.Paths))
}

func TestSeedChangesOnlyThePaths(t *testing.T) {
	rows := linear.rows(200, extras{})
	a, b := fit(t, linear.model, rows, bootpath.Config{Paths: 63}), fit(t, linear.model, rows, bootpath.Config{Paths: 63, Seed: 1})
	wantNear(t, "estimate", a.Estimate, b.Estimate, 1e-12)
	if r := stat.Correlation(mat.Col(nil, 0, a.Replicates()), mat.Col(nil, 0, b.Replicates()), nil); !(math.Abs(r) < 0.5) {
		t.Errorf("the replicates of two seeds have the correlation %v", r)
	}
}

func TestFitReportsProgressAndHonoursItsContext(t *testing.T) {
	for _, c := range []struct {
		rows   int
		manual *bootpath.SGD
		stages []string
	}{
		{5000, nil, []string{"checking", "solving", "bootstrap"}},
		{5000, &bootpath.SGD{C: 0.1, Alpha: 0.6}, []string{"bootstrap"}},
		{largeTable, nil, []string{"checking", "bootstrap"}}, // least squares is solved by the pass that checks it
	} {
		rows := linear.rows(c.rows, extras{})
		var stages []string
		var last int
		cfg := bootpath.Config{Paths: 20, Manual: c.manual, Progress: func(stage string, done, total int) {
			if stages, last = append(stages, stage), done; done <= 0 || done > total {
				t.Errorf("%s has done %d of %d", stage, done, total)
			}
		}}
		fit(t, linear.model, rows, cfg)
		if stages = slices.Compact(stages); !slices.Equal(stages, c.stages) || last != c.rows {
			t.Errorf("the stages were %v, and the last ended at row %d of %d", stages, last, c.rows)
		}
		for _, stop := range c.stages {
			ctx, cancel := context.WithCancel(context.Background())
			cfg.Progress = func(stage string, _, _ int) {
				if ctx.Err() != nil {
					t.Errorf("%s went on after %s was cancelled", stage, stop)
				}
				if stage == stop {
					cancel()
				}
			}
			_, err := bootpath.Fit(ctx, linear.model, rows, cfg)
			cancel()
			wantError(t, err, context.Canceled)
		}
	}
}

// A failingSource fails once it has been read a given number of times.
type failingSource struct {
	bootpath.Rows
	reads int
}

var errRead = errors.New("the disk is gone")

func (s *failingSource) ReadRows(dst *bootpath.Rows, from, to int) error {
	if s.reads--; s.reads < 0 {
		return errRead
	}
	return s.Rows.ReadRows(dst, from, to)
}

func TestFitReturnsTheErrorOfItsSource(t *testing.T) {
	skipIfShort(t)
	source, cfg := &failingSource{linear.rows(largeTable, extras{}), math.MaxInt}, bootpath.Config{Paths: 20, Threads: 1}
	fit(t, linear.model, source, cfg)
	reads := math.MaxInt - source.reads
	for _, source.reads = range []int{0, reads / 2, reads - 1} {
		wantError(t, fitError(linear.model, source, cfg), errRead)
	}
}
