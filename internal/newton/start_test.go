package newton

import (
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

// Two nearly equal columns magnify rounding, so that their difference looks alive in the
// first round of Gram-Schmidt for about half of the seeds. The next column is then projected on it.
func TestNoAxisMovesADroppedCoefficient(t *testing.T) {
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		problem, _ := newProblem(b, linear, "x", "nearly x", "difference", "other")
		for seed := range uint64(20) {
			r, x := rand.New(rand.NewPCG(seed, 1)), dense.New(50, 4)
			for i := range x.Rows {
				first, difference := r.NormFloat64(), r.NormFloat64()
				copy(x.Row(i), []float64{first, first + 1e-5*difference, difference, difference + r.NormFloat64()})
			}
			p := testkit.Must(problem.NewSolver(&rows.Block{X: x}, nil)).Point
			if !slices.Equal(p.Dropped, []int{2}) || floats.Norm(p.Basis.Row(2), 1) != 0 {
				t.Errorf("seed %d: dropped %v, and the axes move the difference by %v; want [2] and zeros", seed, p.Dropped, p.Basis.Row(2))
			}
		}
	})
}

// A penalised loss is not whitened before its first pass, where the squares of score times column would overflow.
func TestAPenalisedLossIsSolvedOnHugeColumns(t *testing.T) {
	const unit = 1e90
	ridge := linear
	ridge.Penalty = family.Penalty{Shape: kernel.Identity, Rate: unit * unit}
	block := rows.Block{X: dense.AsColumn([]float64{unit, 2 * unit, 3 * unit}), Y: []float64{unit, 3 * unit, 2 * unit}}
	const want = 13.0 / (14 + 3) // Σ x y / (Σ x² + n rate)
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		problem, f := newProblem(b, ridge, "x")
		s, e := testkit.Must(problem.NewSolver(&block, nil)), family.NewEvaluator(f, problem.Ops, 1, block.Len())
		for !s.Done {
			c, totals := family.NewCoordinates(f, problem.Ops, s.Point, 1), family.NewTotals(1, false)
			e.SetCoordinates(c)
			e.Evaluate(block)
			e.AddTo(totals, true)
			f.Complete(totals, c)
			if err := s.Advance(totals); err != nil {
				t.Fatal(err)
			}
		}
		if got := s.Point.Theta[0]; !testkit.Near(got, want, 1e-12) {
			t.Errorf("the estimate is %v, want %v", got, want)
		}
	})
}
