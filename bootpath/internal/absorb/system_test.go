package absorb

import (
	"context"
	"errors"
	"testing"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

func TestASolveThatCannotEndIsAnErrorAndCanBeCancelled(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		g := dense.Algebra{Ops: kernel.For[float64](b)}
		d := newDesign(g, []Factor{{[]int32{0, 0, 1, 1}, 3}, {[]int32{0, 1, 0, 1}, 2}}, nil)
		d.setWeights([]float64{1, 1, 1, 2})
		for ctx, want := range map[context.Context]error{t.Context(): fault.ErrNoMinimum, cancelled: context.Canceled} {
			// The system's right-hand sides add up to zero, so this one has no solution.
			rightHand := dense.New(2, 8)
			rightHand.Row(0)[0] = 1
			if err := d.system.solve(ctx, g, dense.New(2, 8), rightHand, make([]float64, 8)); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	})
}
