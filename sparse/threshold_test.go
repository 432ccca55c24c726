package sparse

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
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
