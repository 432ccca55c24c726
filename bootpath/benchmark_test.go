package bootpath_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

// BenchmarkScore shows what a model pays for a score written in Go.
func BenchmarkScore(b *testing.B) {
	const n, d, paths = 1024, 50, 511
	r, x, y := rand.New(rand.NewPCG(1, 0)), make([]float64, n*d), make([]float64, n)
	for i := range x {
		x[i], y[i/d] = r.NormFloat64(), float64(r.IntN(2))
	}
	rows := bootpath.Rows{X: mat.NewDense(n, d, x), Y: y}
	for _, batch := range []int{1, 64} {
		for _, model := range []bootpath.Model{models.Logistic{}, expectile(0.9), probit} {
			b.Run(fmt.Sprintf("%s/batch=%d", testkit.Must(model.Loss()).Name, batch), func(b *testing.B) {
				s := streamOf(b, model, rows, bootpath.Config{Paths: paths, Batch: batch, NoIntercept: true, Threads: 1, Manual: &bootpath.SGD{C: 0.02, Alpha: 0.6}})
				for b.Loop() {
					noError(b, s.Update(rows))
				}
				b.ReportMetric(float64(b.N)*n*paths/b.Elapsed().Seconds(), "updates/s")
			})
		}
	}
}
