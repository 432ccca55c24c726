package rows

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

func wantBadCell(t *testing.T, err error, row, feature int) {
	t.Helper()
	if bad, ok := errors.AsType[*DataError](err); !ok || bad.Row != row || bad.Feature != feature {
		t.Fatalf("got %v, want an error at row %d, feature %d", err, row, feature)
	}
}

func TestABadCellIsFoundWhereverItIs(t *testing.T) {
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		r, c := rand.New(rand.NewPCG(1, 1)), Checker{Ops: kernel.For[float64](b)}
		for trial := range 300 {
			x := dense.New(1+r.IntN(5), 1+r.IntN(70))
			// Values at the limit make the sum suspect, and are not bad.
			x.Row(0)[0], x.Row(x.Rows - 1)[x.Cols-1] = Largest, -Largest*float64(trial%2)
			if err := c.CheckFeatures(x, 0); err != nil {
				t.Fatalf("a good %d by %d matrix gave %v", x.Rows, x.Cols, err)
			}
			i, j := r.IntN(x.Rows), r.IntN(x.Cols)
			x.Row(i)[j] = []float64{math.NaN(), math.Inf(-1), 1.01 * Largest}[trial%3]
			wantBadCell(t, c.CheckFeatures(x, 7), 7+i, j)
		}
	})
}

func TestABadLabelIsFoundWhereverItIs(t *testing.T) {
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		r, c := rand.New(rand.NewPCG(1, 1)), Checker{Rules: Rules{Outcome: Binary}, Ops: kernel.For[float64](b)}
		for trial := range 300 {
			lower, y := -float64(trial%2), make([]float64, 4*vectorRows)
			for i := range y {
				y[i] = []float64{lower, 1}[i%2]
			}
			block := Block{X: dense.Matrix{Rows: len(y)}, Y: y}
			if err := c.Check(&block, 0, new(Conventions)); err != nil {
				t.Fatal(err)
			}
			i := 1 + r.IntN(len(y)-1)
			y[i] = []float64{-1 - lower, 0.5, 2, 1e-300, math.NaN(), math.Inf(1), math.Nextafter(1, 0)}[trial%7]
			wantBadCell(t, c.Check(&block, 0, new(Conventions)), i, -1)
		}
	})
}
