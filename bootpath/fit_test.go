package bootpath_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

// Sorted rows are the hard case for a pass that cannot shuffle.
func TestFitOfALargeSortedTable(t *testing.T) {
	skipIfShort(t)
	eachReference(t, func(t *testing.T, ref reference) {
		rows, cfg := ref.rows(largeTable, extras{}), bootpath.Config{Paths: 20, Start: ref.start}
		got := fit(t, ref.model, sortedBy(sortedBy(rows, mat.Col(nil, 0, rows.X)), rows.Y), cfg)
		if ref.name == quantile.name {
			wantWithin(t, got, fit(t, ref.model, rows, cfg), gaps{5e-3, 1e-3, rounding})
			return
		}
		// The oracle's leverages would be slow here, and are so small that the plain sandwich will do.
		samples := ref.samples(rows)
		want := &bootpath.Result{Estimate: ref.newton(t, samples), TermDF: got.TermDF}
		meat, g := mat.NewSymDense(len(want.Estimate), nil), make([]float64, len(want.Estimate))
		for _, s := range samples {
			ref.gradient(g, want.Estimate, s)
			addSquare(meat, 1, g)
		}
		bread := inverseOf(ref.totalHessian(want.Estimate, samples))
		for j := range g {
			want.SE = append(want.SE, math.Sqrt(product(bread, meat, bread).At(j, j)))
		}
		wantWithin(t, got, want, gaps{2e-3, 5e-4, 0})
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

// The noise grows along the large table, so that no part of it has the threshold of the whole.
func TestHuberChoosesItsThresholdFromAllRows(t *testing.T) {
	for _, n := range shortOr([]int{1001}, []int{1001, largeTable + 1}) {
		rows, cfg := huber.rows(n, extras{}), bootpath.Config{Paths: 20}
		rows = withOutcome(rows, func(i int, _ []float64, y float64) float64 {
			return y + 9*math.Pow(float64(i)/float64(n)*math.Sin(float64(i)), 2)
		})
		sizes, estimate := make([]float64, n), fit(t, models.Huber{}, rows, cfg).Estimate
		for i, s := range huber.samples(rows) {
			sizes[i] = math.Abs(s.y - s.u(estimate))
		}
		want := fit(t, models.Huber{K: 1.345 * 1.4826 * slices.Sorted(slices.Values(sizes))[n/2]}, rows, cfg)
		wantNear(t, "Threshold", []float64{fit(t, models.Huber{}, rows, cfg).Threshold / want.Threshold}, []float64{1}, 0.005)
		// Shards and large tables read the threshold off the residuals one short step before the end.
		most, early := allOf(2e-4), gaps{0.05, 0.01, 1e-4}
		if n > largeTable {
			most = gaps{0.05, 1e-3, 1e-4}
		}
		for _, ordered := range []bootpath.Rows{rows, sortedBy(rows, sizes), sortedBy(rows, rows.Y)} {
			wantWithin(t, fit(t, models.Huber{}, ordered, cfg), want, most)
			wantWithin(t, fitShards(t, models.Huber{}, span(rows, 0, n/5), cut(ordered, 4, false), cfg), want, early)
		}
	}
}

func weakMixture() reference {
	weak := mixture
	weak.draw = func(r *rand.Rand, x []float64, _ float64) float64 {
		floats.Scale(math.Sqrt(mixtureVariance), x)
		x[0] += 0.8 * float64(2*r.IntN(2)-1)
		return 0
	}
	return weak
}

// Zero is halfway to the mirrored minimum. With weakly separated components, some replicates lie further away than that.
func TestMirroredReplicatesStayInTheBasin(t *testing.T) {
	weak, cfg := weakMixture(), bootpath.Config{Paths: 400, Start: mixture.start}
	rows := weak.rows(60, extras{})
	got := fit(t, weak.model, rows, cfg)
	weak.truth = got.Estimate
	all, kept := weak.sandwich(t, rows).deviations(cfg), []float64{}
	for b := range cfg.Paths {
		if floats.Norm(all.RawRowView(b), 2) <= floats.Norm(got.Estimate, 2) {
			kept = append(kept, all.RawRowView(b)...)
		}
	}
	if got.Kept == cfg.Paths {
		t.Error("all paths were kept")
	}
	// So flat a loss changes its Hessian in the seventh digit over the last step.
	wantNear(t, "the kept replicates", cells(deviationsOf(got)), kept, 1e-6)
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
				got.Estimate[0], got.SE[0], got.TermDF[0] = got.Estimate[0]+1e6*got.Estimate[3], want.SE[0], want.TermDF[0]
				wantWithin(t, got, want, allOf(rounding))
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
	wantClose(t, fit(t, linear.model, bootpath.Rows{Y: rows.Y}, cfg), &bootpath.Result{Estimate: []float64{mean}, SE: []float64{deviation / 20}}, rounding, rounding)
}

func TestSeedChangesOnlyThePaths(t *testing.T) {
	for _, c := range []struct{ rows, clusters int }{{200, 0}, {200, 20}, {largeTable, 0}, {largeTable, 20000}}[:shortOr(2, 4)] {
		rows := logistic.rows(c.rows, extras{clusters: c.clusters})
		for _, run := range []func(bootpath.Config) *bootpath.Result{
			func(cfg bootpath.Config) *bootpath.Result { return fit(t, logistic.model, rows, cfg) },
			func(cfg bootpath.Config) *bootpath.Result { return resultOf(t, streamOf(t, logistic.model, rows, cfg)) },
		} {
			a, b := run(bootpath.Config{Paths: 63, Warmup: 2000}), run(bootpath.Config{Paths: 63, Warmup: 2000, Seed: 1})
			wantNear(t, "estimates, errors and degrees of freedom", slices.Concat(a.Estimate, a.SE, a.TermDF), slices.Concat(b.Estimate, b.SE, b.TermDF), 0)
			if r := stat.Correlation(mat.Col(nil, 0, a.Replicates()), mat.Col(nil, 0, b.Replicates()), nil); !(math.Abs(r) < 0.5) {
				t.Errorf("the replicates of two seeds have the correlation %v", r)
			}
		}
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
