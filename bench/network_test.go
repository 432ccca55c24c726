package bench

import (
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

func TestNetworkGradientMatchesDifferences(t *testing.T) {
	testkit.EachBackend(t, func(t *testing.T, backend kernel.Backend) {
		s, r := networkShape{3, []int{5, 6}, 7, false}, rand.New(rand.NewPCG(1, 2))
		n := newNetwork(backend, s, s.start(r), 1, kernel.Tile, networkLanes)
		n.train(s.draw(r, 5*s.Batch)) // so that the lanes differ
		x, y := s.draw(r, s.Batch)
		n.differentiate(x, y)
		for _, lane := range []int{0, 77, n.theta.Cols - 1} {
			theta, got := make([]float64, n.theta.Rows), make([]float64, n.theta.Rows)
			for j := range theta {
				theta[j], got[j] = float64(n.theta.Row(j)[lane]), float64(n.gradient.Row(j)[lane])
			}
			want := fd.Gradient(nil, func(theta []float64) (loss float64) {
				for i := range y {
					residual := s.predictOne(theta, x.Row(i)) - float64(y[i])
					loss += n.multipliers.At(uint64(5*s.Batch+i), kernel.Tile+lane) * residual * residual / float64(2*s.Batch)
				}
				return loss
			}, theta, &fd.Settings{Formula: fd.Central})
			// The terms are of order one, and have some tens of float32 roundings.
			if !floats.EqualApprox(got, want, 4e-6) {
				t.Errorf("lane %d has the gradient %v, want %v", lane, got, want)
			}
		}
		if count := testing.AllocsPerRun(2, func() { n.train(x, y) }); count != 0 {
			t.Errorf("%v allocations in a step", count)
		}
	})
}

func TestNetworkStudyAndTimingRun(t *testing.T) {
	study := NetworkStudy{Shape: networkShape{2, []int{4}, 8, false}, Steps: 100, Reps: 10}
	c := testkit.Must(study.Run(t.Context(), nil))
	// So short a training leaves a large bias, but the spread is still about right.
	if c.Normal.Centred < 0.8 || c.Normal.Coverage >= c.Normal.Centred || !(c.Quantile.Width > 0) || !(c.OfWeights.Width > 0) {
		t.Errorf("got %+v", c)
	}
	if speed := testkit.Must(study.Shape.speed(0.001)); !(speed > 0) {
		t.Errorf("the speed is %v", speed)
	}
	for _, bad := range []NetworkStudy{
		{study.Shape, 100, 1, 0}, {study.Shape, 1, 2, 0}, {networkShape{1, []int{4}, 8, false}, 20, 2, 0},
		{networkShape{2, []int{4}, 7, false}, 20, 2, 0}, {networkShape{2, nil, 8, false}, 20, 2, 0}, {networkShape{2, []int{0}, 8, false}, 20, 2, 0},
	} {
		if _, err := bad.Run(t.Context(), nil); err == nil {
			t.Errorf("%+v ran", bad)
		}
	}
}
