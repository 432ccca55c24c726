package census_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath/internal/census"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/rows"
)

func TestCensusMatchesExactCountsAfterMerging(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, k := range []int{1, 200, 5000, 1 << 16, 400000} {
		var halves [2]census.Census
		var whole census.Census
		halves[0].MeasureSizes()
		halves[1].MeasureSizes()
		add := func(half int, key uint64, weight float64) {
			// The row of weight zero must count for nothing.
			b := rows.Block{X: dense.Matrix{Rows: 2}, Keys: []uint64{key, rng.Uint64()}, Weight: []float64{weight, 0}, Clustered: true}
			halves[half].Count(&b)
			whole.Count(&b)
		}
		var second, fourth float64
		for i := range k {
			key, size := rng.Uint64(), math.Exp(rng.NormFloat64())
			if i == 7 && k > 5000 {
				size = 5000 // one giant among many
			}
			add(0, key, size/4)
			add(i%2, key, 3*size/4)
			second, fourth = second+size*size, fourth+math.Pow(size, 4)
		}
		all := &halves[0]
		if err := all.Merge(&halves[1]); err != nil {
			t.Fatal(err)
		}
		got := all.Clusters()
		if k <= 1<<16 && got != int64(k) || math.Abs(float64(got)/float64(k)-1) > 0.02 || got != whole.Clusters() || all.Rows != int64(2*k) {
			t.Errorf("%d clusters: counted %d in %d rows, and %d without merging", k, got, all.Rows, whole.Clusters())
		}
		if want := second * second / fourth; math.Abs(all.EffectiveClusters()/want-1) > 0.15 {
			t.Errorf("%d clusters: %g effective, want %g", k, all.EffectiveClusters(), want)
		}
	}
}
