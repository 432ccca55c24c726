package bootpath_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

func lanesOf(rows ...[]float32) kernel.Matrix[float32] {
	return kernel.Matrix[float32]{Data: slices.Concat(rows...), Rows: len(rows), Cols: len(rows[0]), Stride: len(rows[0])}
}

func TestLanesGiveTheResultOfTheEngine(t *testing.T) {
	rows, sizes := choices(600), make([]float64, 12)
	for i := range rows.Y {
		cluster := min(i%20, len(sizes)-1)
		rows.Cluster = append(rows.Cluster, bootpath.Key(cluster))
		sizes[cluster]++
	}
	eachBackend(t, bootpath.Config{Paths: 99, Horizon: 500, Manual: &bootpath.SGD{C: 1, Alpha: 0.6}}, func(t *testing.T, cfg bootpath.Config) {
		t.Setenv("SGDBOOT_BACKEND", cfg.Backend)
		want := fit(t, choiceByLanes[float64](), rows, cfg)
		lanes, replicates := kernel.NewMatrix[float64](4, 100), want.Replicates()
		for j, estimate := range want.Estimate {
			copy(lanes.Row(j), append([]float64{estimate}, mat.Col(nil, j, replicates)...))
		}
		got := testkit.Must(bootpath.Lanes[float64]{Estimates: lanes, Names: choiceParams, Rows: 600, ClusterSizes: sizes, Horizon: 500}.Result())
		clear(lanes.Data)
		if got.N != 600 || got.Clusters != 12 || got.Paths != 99 || got.Precision != 64 || !slices.Equal(got.Names, choiceParams) {
			t.Errorf("got %+v", got)
		}
		answers := func(r *bootpath.Result) []float64 {
			all := []bootpath.Interval{testkit.Must(r.IntervalOf(func(theta []float64) float64 { return math.Exp(theta[0] + theta[1]) }, 0.9))}
			for _, method := range []bootpath.Method{bootpath.Normal, bootpath.Quantile, bootpath.Simultaneous, bootpath.Sequential} {
				all = append(append(all, testkit.Must(r.Intervals(method, 0.9))...), testkit.Must(r.Interval([]float64{1, 0, -1, 0}, method, 0.9)))
			}
			contrast := mat.NewDense(1, 4, []float64{0, 1, 0, -1})
			out := slices.Concat(r.SE, r.P, r.TermDF, r.Covariance().RawSymmetric().Data, r.SequentialPValues(),
				testkit.Must(r.Combine([]string{"gap"}, contrast)).SE, []float64{testkit.Must(r.Wald(contrast, []float64{1})).P})
			for _, c := range all {
				out = append(out, c.Estimate, c.Lower, c.Upper)
			}
			return out
		}
		wantNear(t, "the answers", answers(got), answers(want), 1e-10)
		_, err := got.Predict(rows, bootpath.Normal, 0.9)
		wantError(t, err, bootpath.ErrConfig, "IntervalOf")
	})
}

func TestLanesByHand(t *testing.T) {
	nan := float32(math.NaN())
	l := bootpath.Lanes[float32]{Estimates: lanesOf([]float32{1, 4, -3, 50, nan}), Rows: 10, Radius: 5, Model: "mine", Seed: 7}
	res := testkit.Must(l.Result())
	wantNear(t, "within 5 of the estimate", []float64{res.Estimate[0], res.SE[0], float64(res.Kept)}, []float64{1, math.Sqrt(12.5), 2}, 1e-14)
	if text := res.String(); !strings.Contains(text, "theta1") || !strings.Contains(text, "mine on 10 rows") || !strings.Contains(text, "4 paths, 2 kept, seed 7") {
		t.Errorf("the result prints as\n%s", text)
	}

	l.Last, l.ClusterSizes = lanesOf([]float32{0, 3, 4, 0, 9}, []float32{0, 4, 4, 1, 0}), []float64{1, 2}
	res = testkit.Must(l.Result())
	// Two clusters double the variance, and leave one degree of freedom.
	wantNear(t, "within 5 of the last iterate", []float64{res.SE[0], res.DF}, []float64{math.Sqrt(3*3 + 49*49), 1}, 1e-13)
}

func TestLanesRefusals(t *testing.T) {
	type lanes = bootpath.Lanes[float32]
	inf := float32(math.Inf(1))
	for _, c := range []struct {
		spoil func(*lanes)
		kind  error
		words string
	}{
		{func(l *lanes) { *l = lanes{} }, bootpath.ErrShape, "0×0"},
		{func(l *lanes) { l.Estimates.Rows = bootpath.MaxColumns + 1 }, bootpath.ErrShape, "4097×3"},
		{func(l *lanes) { l.Estimates.Cols = bootpath.MaxPaths + 2 }, bootpath.ErrShape, "×131074"},
		{func(l *lanes) { l.Estimates.Cols = 1 }, bootpath.ErrTooFewPaths, "no replicate"},
		{func(l *lanes) { l.Estimates.Rows = 3 }, bootpath.ErrShape, "do not fill"},
		{func(l *lanes) { l.Estimates.Stride = 0 }, bootpath.ErrShape, "do not fill"},
		{func(l *lanes) { l.Last = kernel.Matrix[float32]{Rows: 1, Cols: 3, Stride: 9} }, bootpath.ErrShape, "do not fill"},
		{func(l *lanes) { l.Last = l.Estimates; l.Last.Rows = -1 }, bootpath.ErrShape, "do not fill"},
		{func(l *lanes) { l.Last = lanesOf([]float32{1, 2}) }, bootpath.ErrShape, "Last has 2"},
		{func(l *lanes) { l.Names = []string{"a"} }, bootpath.ErrShape, "1 Names"},
		{func(l *lanes) { l.Rows = 0 }, bootpath.ErrTooFewRows, "Rows is 0"},
		{func(l *lanes) { l.Rows, l.ClusterSizes = 1, []float64{1, 1} }, bootpath.ErrTooFewRows, "2 ClusterSizes"},
		{func(l *lanes) { l.ClusterSizes = []float64{1, 0} }, bootpath.ErrConfig, "cluster 1"},
		{func(l *lanes) { l.ClusterSizes = []float64{math.Inf(1), 1} }, bootpath.ErrConfig, "cluster 0"},
		{func(l *lanes) { l.ClusterSizes = []float64{9} }, bootpath.ErrTooFewClusters, "same cluster"},
		{func(l *lanes) { l.Radius = math.NaN() }, bootpath.ErrConfig, "Radius is NaN"},
		{func(l *lanes) { l.Horizon = -1 }, bootpath.ErrConfig, "Horizon is -1"},
		{func(l *lanes) { l.Radius = 0.1 }, bootpath.ErrTooFewPaths, "basin"},
		{func(l *lanes) { l.Estimates.Data[3], l.Radius = inf, 1 }, bootpath.ErrDiverged, "theta2 is +Inf in lane 0"},
		{func(l *lanes) { l.Estimates.Data[1] = inf }, bootpath.ErrDiverged, "theta1"},
		{func(l *lanes) { l.Estimates = lanesOf([]float32{2, 2, 2}) }, bootpath.ErrTooFewPaths, "multiplier"},
		{func(*lanes) { t.Setenv("SGDBOOT_BACKEND", "none") }, bootpath.ErrConfig, "none"},
	} {
		l := lanes{Estimates: lanesOf([]float32{1, 2, 3}, []float32{4, 5, 7}), Rows: 9}
		c.spoil(&l)
		_, err := l.Result()
		wantError(t, err, c.kind, c.words)
	}
}
