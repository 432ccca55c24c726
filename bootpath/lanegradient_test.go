package bootpath_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
	"github.com/sgdboot/sgdboot/models"
)

var choiceParams = []string{"bus", "bus:x", "train", "train:x"}

// choiceByRow is the multinomial logit in scalar float64, without the kernels.
var choiceByRow = bootpath.Loss{Params: choiceParams, Gradient: func(g, theta, x []float64, y float64) {
	odds := [2]float64{math.Exp(theta[0]*x[0] + theta[1]*x[1]), math.Exp(theta[2]*x[0] + theta[3]*x[1])}
	for k := range odds {
		residual := odds[k] / (1 + odds[0] + odds[1])
		if y == float64(k+1) {
			residual--
		}
		g[2*k], g[2*k+1] = residual*x[0], residual*x[1]
	}
}}

func choiceByLanes[T kernel.Float]() bootpath.Loss {
	return bootpath.Loss{Params: choiceParams, LaneGradient: bootpath.LaneFunc[T](multinomialLogit[T])}
}

func TestLaneGradientTakesTheStepsOfAGradient(t *testing.T) {
	// The rows pass a move of the anchor, and end in a short step.
	plain := choices(2203)
	clustered := plain
	for i := range plain.Y {
		clustered.Weight, clustered.Cluster = append(clustered.Weight, float64(i%3)), append(clustered.Cluster, bootpath.Key(i%50))
	}
	for _, c := range []struct {
		rows   bootpath.Rows
		batch  int
		perRow bool
		law    kernel.Law
	}{{plain, 1, false, bootpath.TwoPoint}, {plain, 16, false, bootpath.TwoPoint}, {plain, 5, true, bootpath.Exponential}, {clustered, 4, false, bootpath.Poisson}} {
		cfg := bootpath.Config{Paths: 70, Batch: c.batch, Multiplier: c.law, Start: []float64{0.1, 0.2, -0.1, 0},
			Manual: &bootpath.SGD{C: 1, Alpha: 0.6, BurnIn: 7, PerRow: c.perRow}}
		want := fit(t, choiceByRow, c.rows, cfg)
		eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) {
			double, single := fit(t, choiceByLanes[float64](), c.rows, cfg), fit(t, choiceByLanes[float32](), c.rows, cfg)
			// A standard error is about 0.1, so these are some thousands of roundings.
			wantClose(t, double, want, 1e-11, 1e-11)
			wantClose(t, single, want, 1e-3, 1e-3)
			if double.Precision != 64 || single.Precision != 32 {
				t.Errorf("the precisions are %d and %d", double.Precision, single.Precision)
			}
		})
	}
}

func TestLaneGradientAgreesWithTheExactFit(t *testing.T) {
	rows := choices(20000)
	want := fit(t, choiceByRow, rows, bootpath.Config{})
	cfg := bootpath.Config{Paths: 191, Batch: 16, Manual: &bootpath.SGD{C: 4, Alpha: 0.55, BurnIn: 100, PerRow: true}}
	eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) {
		// The burn-in drops 8% of the rows, which moves an estimate by about 0.3 standard errors and
		// widens an error by 4%. The paths add 5% of Monte Carlo error. The limits allow three times the noise.
		wantClose(t, fit(t, choiceByLanes[float32](), rows, cfg), want, 0.9, 0.19)
	})
}

func TestLaneGradientStreamsResumeWithTheSameBitsAndAllocateNothing(t *testing.T) {
	rows, model := choices(1500), choiceByLanes[float32]()
	eachBackend(t, bootpath.Config{Paths: 130, Batch: 4, Threads: 1, Manual: &bootpath.SGD{C: 1, Alpha: 0.6}}, func(t *testing.T, cfg bootpath.Config) {
		whole, saved := streamOf(t, model, rows, cfg), testkit.Must(streamOf(t, model, span(rows, 0, 701), cfg).MarshalBinary())
		cfg.Threads = 3
		resumed := testkit.Must(bootpath.NewStream(model, 2, cfg))
		noError(t, resumed.UnmarshalBinary(saved))
		noError(t, resumed.Update(span(rows, 701, 1500)))
		wantSameBits(t, resultOf(t, resumed), resultOf(t, whole))
		if count := testing.AllocsPerRun(1, func() {
			for i := range 600 {
				noError(t, whole.Add(rowOf(rows, i)))
			}
		}); count != 0 {
			t.Errorf("%v allocations", count)
		}
	})
}

func TestLaneGradientGetsSeparateZerosAsScratch(t *testing.T) {
	steps := 0
	model := bootpath.Loss{Params: choiceParams, LaneGradient: bootpath.LaneFunc[float64](func(s *bootpath.Step[float64]) {
		steps++
		for _, rows := range []int{0, steps % 4, 2} {
			m := s.Scratch(rows)
			if m.Rows != rows || m.Cols != s.Theta.Cols || slices.ContainsFunc(m.Flat(), func(v float64) bool { return v != 0 }) {
				t.Errorf("step %d: asked for %d rows of zeros, and got %+v", steps, rows, m)
			}
			s.Ops.Add(m.Flat(), m.Flat(), []float64{1})
		}
	})}
	fit(t, model, choices(9), bootpath.Config{Paths: 20, Threads: 1, Manual: &bootpath.SGD{C: 1, Alpha: 0.6}})
}

func TestLaneGradientRefusals(t *testing.T) {
	rows, manual := choices(300), bootpath.Config{Paths: 20, Manual: &bootpath.SGD{C: 1, Alpha: 0.6}}
	lanes := choiceByLanes[float32]().LaneGradient
	for words, model := range map[string]bootpath.Loss{
		"exactly one":      {Params: choiceParams, LaneGradient: lanes, Gradient: choiceByRow.Gradient},
		"and LaneGradient": {Params: choiceParams, LaneGradient: bootpath.LaneFunc[float32](nil)},
		"needs Params":     {LaneGradient: lanes},
		"a penalty":        {Params: choiceParams, LaneGradient: lanes, Penalty: bootpath.Penalty{Rate: 1}},
	} {
		_, err := bootpath.Fit(t.Context(), model, rows, manual)
		wantError(t, err, bootpath.ErrConfig, words)
	}
	_, err := bootpath.Fit(t.Context(), choiceByLanes[float32](), rows, bootpath.Config{})
	wantError(t, err, bootpath.ErrConfig, "Manual")

	runaway := bootpath.LaneFunc[float32](func(s *bootpath.Step[float32]) { s.Ops.Sub(s.Gradient.Flat(), []float32{-1}, s.Theta.Flat()) })
	_, err = bootpath.Fit(t.Context(), bootpath.Loss{Params: choiceParams, LaneGradient: runaway}, rows, manual)
	wantError(t, err, bootpath.ErrDiverged)
}

func TestAVectorScoreWithoutKIsThePlainSigmoid(t *testing.T) {
	rows, unset := choices(600), testkit.Must(models.Logistic{}.Loss())
	unset.Vector.K = 0
	for i, y := range rows.Y {
		rows.Y[i] = min(y, 1)
	}
	for _, manual := range []*bootpath.SGD{nil, {C: 1, Alpha: 0.6}} {
		cfg := bootpath.Config{Paths: 20, NoIntercept: true, Manual: manual}
		wantSameBits(t, fit(t, unset, rows, cfg), fit(t, models.Logistic{}, rows, cfg))
		saved := testkit.Must(streamOf(t, models.Logistic{}, rows, cfg).MarshalBinary())
		noError(t, testkit.Must(bootpath.NewStream(unset, 2, cfg)).UnmarshalBinary(saved))
	}
}

func BenchmarkMultinomial(b *testing.B) {
	rows := choices(4096)
	for _, batch := range []int{1, 16} {
		for i, model := range []bootpath.Loss{choiceByRow, choiceByLanes[float32]()} {
			b.Run(fmt.Sprintf("batch=%d/%s", batch, []string{"Gradient", "LaneGradient"}[i]), func(b *testing.B) {
				cfg := bootpath.Config{Paths: 255, Batch: batch, Threads: 1, Manual: &bootpath.SGD{C: 1, Alpha: 0.6, PerRow: true}}
				s := streamOf(b, model, rows, cfg)
				for b.Loop() {
					noError(b, s.Update(rows))
				}
				b.ReportMetric(float64(b.N*len(rows.Y)*(cfg.Paths+1))/b.Elapsed().Seconds()/1e6, "Mupdates/s")
			})
		}
	}
}
