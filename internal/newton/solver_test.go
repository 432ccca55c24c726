package newton

import (
	"errors"
	"testing"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

var (
	linear   = family.Loss{Vector: family.VectorScore{Shape: kernel.Identity, Gain: 1, Residual: true}}
	logistic = family.Loss{Outcome: rows.Binary, Vector: family.VectorScore{Shape: kernel.Sigmoid, K: 1, Gain: 1}}
)

// newProblem returns one without an intercept.
func newProblem(b kernel.Backend, loss family.Loss, terms ...string) (*Problem, family.Family) {
	g := dense.Algebra{Ops: kernel.For[float64](b)}
	f := family.New(loss, false, g.Ops)
	return &Problem{Objective: f, Ops: g, Terms: terms}, f
}

// solverAtZero has two coefficients, and is to be given totals that are made by hand.
func solverAtZero(b kernel.Backend, loss family.Loss) *Solver {
	problem, _ := newProblem(b, loss, "a", "b")
	s := &Solver{Problem: problem, Point: family.Point{Theta: dense.Vector(2), Basis: dense.Identity(2), WeightScale: 1},
		Scales: Scales{Peak: []float64{1, 1}, Deviation: []float64{1, 1}, Outcome: 1}}
	s.Restart(Goal{})
	return s
}

// totalsAlongB are those of 100 rows of dispersion one, with the given total
// gradient and mean curvature along b. Along a they are solved and white.
func totalsAlongB(gradient, curvature float64) *family.Totals {
	const n = 100
	t := family.NewTotals(2, false)
	t.Counts = family.Counts{Rows: n, Weight: n, Noise: 2 * n}
	t.Gradient[1], t.Hessian.Row(0)[0], t.Hessian.Row(1)[1] = gradient, n, n*curvature
	return t
}

func TestALinkIsNotSolvedWhileItMayBeOnTheWayToInfinity(t *testing.T) {
	// Both gradients give a step that is short enough to be the last. Only the second passes the test of flatness.
	const small, flat = 1e-3, 1e-6
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		for name, c := range map[string]struct {
			gradient, move float64
			reused, done   bool
		}{
			"settled":                     {small, 0.1, false, true},
			"still moving":                {small, 1, false, false},
			"settled by a reused Hessian": {small, 0.1, true, false},
			"only far rows move":          {flat, 1, false, true},
			// A reused Hessian cannot show the fall in curvature that tells separation from far rows.
			"flat by a reused Hessian": {flat, 1, true, false},
		} {
			s, arrival := solverAtZero(b, logistic), totalsAlongB(c.gradient, 1)
			arrival.MaxMove, arrival.HessianIsReused = c.move, c.reused
			if err := errors.Join(s.Advance(totalsAlongB(10, 1)), s.Advance(arrival)); err != nil || s.Done != c.done {
				t.Errorf("%s: done is %t with the error %v, want %t", name, s.Done, err, c.done)
			}
		}
	})
}

// The quadratic model of forgotten rows says nothing of another basin.
func TestASaddleIsLeftOnlyIfNoRowIsForgotten(t *testing.T) {
	nonconvex := linear
	nonconvex.Nonconvex = true
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		s := solverAtZero(b, nonconvex)
		if err := s.Advance(totalsAlongB(0, -1)); err != nil || s.Done || s.Point.Theta[1] == 0 {
			t.Errorf("a table is at %v with the error %v, want a move along b", s.Point.Theta, err)
		}
		s = solverAtZero(b, nonconvex)
		s.Prior = totalsAlongB(0, 1)
		if err := s.Advance(totalsAlongB(0, -3)); !errors.Is(err, fault.ErrOrdered) {
			t.Errorf("a stream got the error %v, want %q", err, fault.ErrOrdered)
		}
	})
}
