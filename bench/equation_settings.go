package bench

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
)

// This file holds populations for estimating equations, whose Jacobians are far from symmetric.

// instruments has a confounded regressor, an instrument that lowers it, and a control. It judges the regressor's effect.
func instruments() setting {
	loss := bootpath.Loss{Name: "instruments", Params: []string{"base", "effect", "control"}, Gradient: func(g, theta, x []float64, y float64) {
		r := theta[0] + theta[1]*x[0] + theta[2]*x[2] - y
		g[0], g[1], g[2] = r, r*x[1], r*x[2]
	}}
	truth := []float64{1, 0.5, -1}
	return setting{model: loss, columns: 3, truth: truth, judged: []int{1},
		draw: func(r *rand.Rand, x *mat.Dense, rows *bootpath.Rows, _ *bootpath.Config) {
			for i := range rows.Y {
				instrument, control, confounder := r.NormFloat64(), r.NormFloat64(), r.NormFloat64()
				regressor := 2 - instrument/2 + control + confounder
				x.SetRow(i, []float64{regressor, instrument + 3, control})
				rows.Y[i] = normalOutcome(r, truth[0]+truth[1]*regressor+truth[2]*control+confounder)
			}
		}}
}

// temporalDifferences is TD(0) along one trajectory. The state turns and shrinks at each step, and
// the reward is its first element, so the value is linear in it. A row holds a state and the next.
func temporalDifferences() setting {
	const discount, keep, turn = 0.9, 0.5, 0.7 // the next state is [keep -turn; turn keep] times this one, plus noise
	loss := bootpath.Loss{Name: "TD(0)", Params: []string{"first", "second"}, Gradient: func(g, theta, x []float64, reward float64) {
		excess := theta[0]*(x[0]-discount*x[2]) + theta[1]*(x[1]-discount*x[3]) - reward
		g[0], g[1] = excess*x[0], excess*x[1]
	}}
	a, b := 1-discount*keep, discount*turn
	truth := []float64{a / (a*a + b*b), -b / (a*a + b*b)} // solves Bellman's equation
	return setting{model: loss, columns: 4, truth: truth, judged: []int{0},
		draw: func(r *rand.Rand, x *mat.Dense, rows *bootpath.Rows, _ *bootpath.Config) {
			spread := 1 / math.Sqrt(1-keep*keep-turn*turn)
			first, second := spread*r.NormFloat64(), spread*r.NormFloat64()
			for i := range rows.Y {
				nextFirst, nextSecond := normalOutcome(r, keep*first-turn*second), normalOutcome(r, turn*first+keep*second)
				x.SetRow(i, []float64{first, second, nextFirst, nextSecond})
				rows.Y[i] = normalOutcome(r, first)
				first, second = nextFirst, nextSecond
			}
		}}
}
