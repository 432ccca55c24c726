package sparse_test

import (
	"fmt"
	"testing"

	"github.com/sgdboot/sgdboot/bench/sparsestudy"
	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/sparse"
)

func BenchmarkSelect(b *testing.B) {
	for name, p := range map[string]sparsestudy.Problem{
		"wide":       {N: 2000, D: 5000, K: 40},
		"correlated": {N: 2000, D: 5000, K: 40, C: 0.5},
		"logistic":   {N: 2000, D: 5000, K: 40, Logistic: true},
		"tall":       {N: 200000, D: 500, K: 40},
	} {
		for _, size := range []int{0, p.K} {
			b.Run(fmt.Sprintf("%s/size=%d", name, size), func(b *testing.B) {
				rows, cfg := p.Draw(0).Rows, sparse.Config{Size: size, Fit: bootpath.Config{Threads: 1}}
				b.ReportAllocs()
				for b.Loop() {
					testkit.Must(sparse.Select(b.Context(), p.Model(), rows, cfg))
				}
			})
		}
	}
}
