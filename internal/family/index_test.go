package family

import (
	"testing"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

// The solver can step back from a far row only if the totals say which way it lies.
func TestAHugeExponentLeavesTheTotalsFinite(t *testing.T) {
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		g := dense.Algebra{Ops: kernel.For[float64](b)}
		f := New(Loss{Outcome: rows.NonNegative, Vector: VectorScore{Shape: kernel.Exp, Gain: 1}}, false, g.Ops)
		// The square of exp(400) overflows, and exp(1000) itself does.
		for _, u := range []float64{400, 1000} {
			e, totals := NewEvaluator(f, g, 1, 1), NewTotals(1, false)
			e.SetCoordinates(NewCoordinates(f, g, Point{Theta: []float64{u}, Basis: dense.Identity(1), WeightScale: 1}, 1))
			e.Evaluate(rows.Block{X: dense.Identity(1), Y: []float64{rows.Largest}})
			if e.AddTo(totals, true); !totals.IsFinite() || !(totals.Gradient[0] > 0) {
				t.Errorf("at u = %g the gradient is %g and the noise %g, want both finite and positive", u, totals.Gradient[0], totals.Noise)
			}
		}
	})
}
