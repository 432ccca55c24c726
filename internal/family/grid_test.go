package family

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestFindGrid(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	mixed := func(share, value, other float64) float64 {
		if r.Float64() < share {
			return value
		}
		return other
	}
	for name, c := range map[string]struct {
		draw      func(i int) float64
		tau, want float64
	}{
		"continuous":       {func(int) float64 { return r.NormFloat64() }, 0.5, 0},
		"every row twice":  {func(i int) float64 { return rand.New(rand.NewPCG(uint64(i/2), 1)).NormFloat64() }, 0.5, 0},
		"milliseconds":     {func(int) float64 { return math.Round(20 * math.Exp(r.NormFloat64()/2)) }, 0.95, 1},
		"hundredths":       {func(int) float64 { return math.Round(100*r.NormFloat64()) / 100 }, 0.5, 0.01},
		"off zero":         {func(int) float64 { return 2.5 + 5*float64(r.IntN(30)) }, 0.1, 5},
		"two values":       {func(int) float64 { return mixed(0.6, 0, 1) }, 0.5, 1},
		"some not rounded": {func(int) float64 { return mixed(0.8, float64(r.IntN(20)), 20*r.Float64()) }, 0.5, 1},
		"coarser when far": {func(int) float64 { return mixed(0.5, float64(r.IntN(100)), 100+10*float64(r.IntN(50))) }, 0.8, 10},
		"one atom":         {func(int) float64 { return mixed(0.6, 0, math.Ceil(500*r.Float64())) }, 0.5, 0},
		"two atoms":        {func(int) float64 { return mixed(0.7, 0, min(1, 1.5*r.Float64())) }, 0.5, 0},
	} {
		values := make([]float64, 5000)
		for i := range values {
			values[i] = c.draw(i)
		}
		if got, _ := findGrid(values, c.tau); got != c.want {
			t.Errorf("%s: the step is %v, want %v", name, got, c.want)
		}
	}
}
