package screen

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

func TestABadCellIsFoundWhereverItIs(t *testing.T) {
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		r, ops := rand.New(rand.NewPCG(1, 1)), kernel.For[float64](b)
		for trial := range 300 {
			x := dense.New(1+r.IntN(5), 1+r.IntN(70))
			// Values at the limit make the sum suspect, and are not bad.
			x.Row(0)[0], x.Row(x.Rows - 1)[x.Cols-1] = Largest, -Largest*float64(trial%2)
			if row, _ := new(Cells).FirstBad(ops, x); row >= 0 {
				t.Fatalf("row %d of a good %d by %d matrix was refused", row, x.Rows, x.Cols)
			}
			i, j := r.IntN(x.Rows), r.IntN(x.Cols)
			x.Row(i)[j] = []float64{math.NaN(), math.Inf(-1), 1.01 * Largest}[trial%3]
			if row, col := new(Cells).FirstBad(ops, x); row != i || col != j {
				t.Fatalf("%v at %d, %d was reported at %d, %d", x.Row(i)[j], i, j, row, col)
			}
		}
	})
}
