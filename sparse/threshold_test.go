package sparse

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

func thresholdBySorting(w []float64, k int) []float64 {
	order := make([]int, len(w))
	for j := range order {
		order[j] = j
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(math.Abs(w[b]), math.Abs(w[a])) })
	out := make([]float64, len(w))
	for _, j := range order[:k] {
		out[j] = w[j]
	}
	return out
}

// The shortcut depends on the previous support, so each thresholder takes many steps.
func TestThresholdMatchesSorting(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		w := make([]float64, 1+random.IntN(60))
		h := thresholder{size: 1 + random.IntN(len(w))}
		for range 20 {
			for j := range w {
				w[j] += float64(random.IntN(5) - 2) // whole numbers make ties and zeros
			}
			want := thresholdBySorting(w, h.size)
			if h.apply(w); !slices.Equal(w, want) {
				t.Fatalf("k=%d: got %v, want %v", h.size, w, want)
			}
		}
	}
}

func TestThresholdingLemma(t *testing.T) {
	random, expanded := rand.New(rand.NewPCG(2, 2)), 0
	for range 60000 {
		d := 2 + random.IntN(40)
		size := 1 + random.IntN(d-1)
		k := size + 1 + random.IntN(d-size)
		truth, w, noise := make([]float64, d), make([]float64, d), math.Exp(random.NormFloat64())
		for _, j := range random.Perm(d)[:size] {
			truth[j] = random.NormFloat64()
		}
		for j := range w {
			w[j] = truth[j]
			// Errors that pull true elements just under false ones are the hard case.
			if truth[j] != 0 {
				w[j] *= random.Float64()
			} else if random.IntN(2) == 0 {
				w[j] = noise * (1 + random.Float64()/10)
			}
		}
		before := floats.Distance(w, truth, 2)
		(&thresholder{size: k}).apply(w)
		after := floats.Distance(w, truth, 2)
		if bound := 1 + 2*math.Sqrt(float64(size)/float64(k-size)); !(after*after <= bound*before*before) {
			t.Fatalf("k*=%d k=%d: the error went from %g to %g", size, k, before, after)
		}
		if after > before {
			expanded++
		}
	}
	if expanded == 0 {
		t.Error("thresholding never raised the error, so the bound went untested")
	}
}

func TestInverseMatchesGonum(t *testing.T) {
	testkit.EachBackend(t, func(t *testing.T, backend kernel.Backend) {
		const rows, cols, twin, removed = 150, 40, 20, 7
		ops, random := kernel.For[float64](backend), rand.New(rand.NewPCG(3, 3))
		x := mat.NewDense(rows, cols, nil)
		x.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, x)
		x.SetCol(twin, mat.Col(nil, 3, x))

		got, skipped := invert(ops, gram(ops, dense.View(x), nil), make([]bool, cols))
		if !slices.Equal(skipped, []int{twin}) {
			t.Fatalf("skipped %v, want only %d", skipped, twin)
		}
		got.remove(removed, make([]float64, cols))

		var product, want mat.Dense
		x.SetCol(twin, make([]float64, rows))
		x.SetCol(removed, make([]float64, rows))
		product.Mul(x.T(), x)
		product.Set(twin, twin, 1)
		product.Set(removed, removed, 1)
		if err := want.Inverse(&product); err != nil {
			t.Fatal(err)
		}
		want.Set(twin, twin, 0)
		want.Set(removed, removed, 0)
		for j := range cols {
			for l, v := range got.Row(j) {
				if !testkit.Near(-v, want.At(j, l), 1e-14) {
					t.Fatalf("element %d,%d is %g, want %g", j, l, -v, want.At(j, l))
				}
			}
		}
	})
}
