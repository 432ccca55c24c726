package clusters_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath/internal/clusters"
)

func TestCensusMatchesExactCountsAfterMerging(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, k := range []int{1, 200, 5000, 400000} {
		var halves [2]clusters.Sketch
		var second, fourth float64
		for i := range k {
			key, size := rng.Uint64(), math.Exp(rng.NormFloat64())
			if i == 7 && k > 5000 {
				size = 5000 // one giant among many
			}
			halves[0].Add(key, size/4)
			halves[i%2].Add(key, 3*size/4)
			second, fourth = second+size*size, fourth+math.Pow(size, 4)
		}
		halves[0].Merge(&halves[1])
		got := halves[0].Census()
		if k <= 1<<16 && got.Count != int64(k) || math.Abs(float64(got.Count)/float64(k)-1) > 0.02 {
			t.Errorf("%d clusters: counted %+v", k, got)
		}
		if want := second * second / fourth; math.Abs(got.Effective/want-1) > 0.15 {
			t.Errorf("%d clusters: %g effective, want %g", k, got.Effective, want)
		}
	}
}
