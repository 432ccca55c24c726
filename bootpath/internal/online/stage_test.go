package online

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

var (
	linear = family.Loss{Vector: family.VectorScore{Shape: kernel.Identity, Gain: 1, Residual: true}}
	median = family.Loss{Vector: family.VectorScore{Shape: kernel.Positive, Gain: 1, Target: 0.5, Residual: true}}
)

// newEngine returns one for two columns and no intercept.
func newEngine(b kernel.Backend, loss family.Loss) *exact.Engine {
	g := dense.Algebra{Ops: kernel.For[float64](b)}
	f := family.New(loss, false, g.Ops)
	return &exact.Engine{Family: f, Problem: &newton.Problem{Objective: f, Ops: g, Terms: []string{"a", "b"}},
		Bootstrap: &fold.Bootstrap{Backend: b, Threads: 1}, Features: 2, Threads: 1}
}

// stageAtZero is a linear model's solution with the given white basis, after 100 rows.
func stageAtZero(b kernel.Backend, basis dense.Matrix) *Stage {
	e := newEngine(b, linear)
	return newStage(e, newton.Solver{Problem: e.Problem, Point: family.Point{Theta: dense.Vector(2), Basis: basis, WeightScale: 1},
		Scales: newton.Scales{Peak: []float64{1, 1}}, Counts: family.Counts{Rows: 100, Weight: 100, Noise: 200}})
}

func TestARowIsJudgedByItsWhiteNorm(t *testing.T) {
	// These columns have the correlation 0.6. The row goes against it, so its |z|² is 2 when only scaled, and 5 when white.
	basis := dense.Identity(2)
	basis.Row(0)[1], basis.Row(1)[1] = -0.75, 1.25
	row := rows.Block{X: kernel.RowMatrix([]float64{1, -1}), Y: []float64{1}}
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		s, none := stageAtZero(b, basis), math.Inf(1)
		if s.coordinates.Slack == 1 {
			t.Fatal("the coordinates are white already")
		}
		for _, limit := range []float64{4.9, 5.1} {
			for name, l := range map[string]limits{
				"leverage":   {trace: limit, noise: none, squaredNorm: none, squaredEffect: none},
				"noise":      {trace: none, noise: limit, squaredNorm: none, squaredEffect: none},
				"error of u": {trace: none, noise: none, squaredNorm: limit, squaredEffect: none},
			} {
				m := newMeter(s.engine, 1)
				s.limits = l
				m.measure(s, s.coordinates, row)
				if held := len(m.heldRows) > 0; held != (limit < 5) {
					t.Errorf("with a limit of %g on the %s, held is %t", limit, name, held)
				}
			}
		}
	})
}

// unsolvable is an objective that never has an answer.
type unsolvable struct{ family.Objective }

func (unsolvable) Tune(*family.Tuning, *family.Progress) (family.Action, error) {
	return family.Stop, fault.ErrNoMinimum
}

// Otherwise the stream would solve again after every block, and hold rows by the limits of a far shorter one.
func TestAStageWithoutANewSolutionStillFollowsItsRows(t *testing.T) {
	const warmup, n = 1024, 4608 // whole blocks
	r, block := rand.New(rand.NewPCG(1, 2)), rows.Block{X: dense.New(n, 2), Y: make([]float64, n)}
	for i := range n {
		block.X.Row(i)[0], block.X.Row(i)[1], block.Y[i] = 1, r.Float64()-0.5, r.NormFloat64()
	}
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		for name, loss := range map[string]family.Loss{"linear": linear, "median": median} {
			e := newEngine(b, loss)
			s := New(Settings{Engine: e, Warmup: warmup, MaxHeld: n})
			if err := s.Consume(block.Slice(0, warmup)); err != nil {
				t.Fatal(err)
			}
			before := *s.stage
			e.Problem.Objective = unsolvable{e.Family}
			if err := s.Consume(block.Slice(warmup, n)); err != nil {
				t.Fatal(err)
			}
			after := s.stage
			if after.hasGrown() {
				t.Errorf("%s: a refresh is still due", name)
			}
			growth := (n - after.newRows) / warmup
			got := []float64{after.limits.trace / before.limits.trace, after.limits.noise / before.limits.noise, before.limits.perRow / after.limits.perRow}
			if !floats.EqualApprox(got, []float64{growth, growth, growth}, 1e-12) {
				t.Errorf("%s: the limits grew by %v, want %v", name, got, growth)
			}
			// The mean information is as it was, so the same axes must still make it white.
			if got, want := after.coordinates.Axes.Data, before.coordinates.Axes.Data; !floats.EqualApprox(got, want, 1e-12) {
				t.Errorf("%s: the axes are %v, want %v", name, got, want)
			}
		}
	})
}
