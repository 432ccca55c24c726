package bootpath_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
)

// instruments has rows of a regressor, its instrument and a control.
var instruments = bootpath.Loss{Name: "instruments", Params: []string{"base", "effect", "control"}, Gradient: func(g, theta, x []float64, y float64) {
	r := theta[0] + theta[1]*x[0] + theta[2]*x[2] - y
	g[0], g[1], g[2] = r, r*x[1], r*x[2]
}}

// instrumentRows gives the instrument the given unit, which may be negative.
func instrumentRows(n int, unit float64) bootpath.Rows {
	r, x := rand.New(rand.NewPCG(5, 6)), mat.NewDense(n, 3, nil)
	rows := bootpath.Rows{X: x, Y: make([]float64, n)}
	for i := range n {
		z, control, confounder := r.NormFloat64(), r.NormFloat64(), r.NormFloat64()
		x.SetRow(i, []float64{2 + z + control + confounder, unit * (z - 3 - control/2), control})
		rows.Y[i] = 1 + 0.5*x.At(i, 0) - control + confounder + math.Exp(z/3)*r.NormFloat64()
	}
	return rows
}

// instrumentsByHand is (Z'X)⁻¹ Z'y, with White's standard errors.
func instrumentsByHand(t *testing.T, rows bootpath.Rows) *bootpath.Result {
	t.Helper()
	n := len(rows.Y)
	x, z := mat.NewDense(n, 3, nil), mat.NewDense(n, 3, nil)
	for i := range n {
		row := rowOf(rows, i).X
		x.SetRow(i, []float64{1, row[0], row[2]})
		z.SetRow(i, []float64{1, row[1], row[2]})
	}
	var influence mat.Dense
	noError(t, influence.Solve(product(z.T(), x), z.T()))
	want := &bootpath.Result{Estimate: times(&influence, rows.Y), SE: make([]float64, 3), TermDF: make([]float64, 3)}
	for i, fitted := range times(x, want.Estimate) {
		for j := range want.SE {
			want.SE[j] = math.Hypot(want.SE[j], influence.At(j, i)*(rows.Y[i]-fitted))
		}
	}
	return want
}

func TestEstimatingEquationsGetTheirOwnSandwich(t *testing.T) {
	n := shortOr(2000, 6000)
	for _, unit := range []float64{1, -1, 1e4, -1e-4} {
		rows := instrumentRows(n, unit)
		want := instrumentsByHand(t, rows)
		eachBackend(t, bootpath.Config{Paths: 20}, func(t *testing.T, cfg bootpath.Config) {
			for mode, res := range everyWay(t, instruments, rows, cfg) {
				// White's errors lack the correction for leverage, which is a few times the mean leverage.
				most := gaps{estimate: 1e-6, se: 15 / float64(n)}
				if mode == "stream" {
					most.se = forgetting.se
				}
				wantWithin(t, res, want, most)
			}
		})
	}
}

// The equations of a multiplicative model are not linear, so their mixture changes on the way.
func TestEquationsThatAreNotLinearAreSolved(t *testing.T) {
	model := bootpath.Loss{Params: []string{"base", "effect"}, Gradient: func(g, theta, x []float64, y float64) {
		r := y*math.Exp(-theta[0]-theta[1]*x[0]) - 1
		g[0], g[1] = r, r*x[1]
	}}
	rows := withOutcome(instrumentRows(3000, -2), func(_ int, _ []float64, y float64) float64 { return math.Exp(y / 3) })
	res, total, g := fit(t, model, rows, bootpath.Config{Paths: 20}), make([]float64, 2), make([]float64, 2)
	for i, y := range rows.Y {
		model.Gradient(g, res.Estimate, rowOf(rows, i).X, y)
		total[0], total[1] = total[0]+g[0], total[1]+g[1]
	}
	wantNear(t, "the equations", total, []float64{0, 0}, 1e-6)
}
