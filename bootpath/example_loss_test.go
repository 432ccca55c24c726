package bootpath_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
)

func normalCDF(u float64) float64 { return math.Erfc(-u/math.Sqrt2) / 2 }

// probit's loss is -log Φ(t), where t is u for the label 1 and -u for the label 0.
var probit = bootpath.Loss{
	Name: "probit", Outcome: bootpath.Binary, Mean: normalCDF,
	Score: func(u []float64, y float64) {
		sign := 2*y - 1
		for i := range u {
			t := sign * u[i]
			ratio := -t - 1/t // φ/Φ in the far tail, where both underflow
			if t > -35 {
				ratio = math.Exp(-t*t/2) / (math.Sqrt2 * math.SqrtPi) / normalCDF(t)
			}
			u[i] = -sign * ratio
		}
	},
}

// A regression model needs only the derivative of its loss in u = x'theta.
func ExampleLoss_probit() {
	cfg := bootpath.Config{Names: []string{"treated", "history"}, Paths: 500}
	show(bootpath.Fit(context.Background(), probit, trial(1000, 1), cfg))
	// Output:
	// (Intercept): -0.60, from -0.72 to -0.47
	// treated: 0.31, from 0.14 to 0.48
	// history: 0.43, from 0.34 to 0.52
}

// expectile is least squares with the weight tau above the line and 1 - tau below.
func expectile(tau float64) bootpath.Loss {
	return bootpath.Loss{
		Name: fmt.Sprintf("expectile(%g)", tau),
		Score: func(u []float64, y float64) {
			for i := range u {
				// A branch on the residual's sign would often be mispredicted.
				r := u[i] - y
				u[i] = 0.5*r + (0.5-tau)*math.Abs(r)
			}
		},
	}
}

// The noise grows with x, so the upper expectile is steeper than the mean, whose slope is 1.
func ExampleLoss_expectile() {
	r := rand.New(rand.NewPCG(1, 0))
	x, y := make([]float64, 1000), make([]float64, 1000)
	for i := range x {
		x[i] = 4 * r.Float64()
		y[i] = x[i] + x[i]*r.NormFloat64()
	}
	show(bootpath.Fit(context.Background(), expectile(0.9), bootpath.Rows{X: mat.NewDense(len(x), 1, x), Y: y}, bootpath.Config{}))
	// Output:
	// (Intercept): 0.20, from -0.02 to 0.42
	// x1: 1.73, from 1.59 to 1.88
}

// The paper's first figure: a mixture with the means (t1, t2) and (-t1, t2),
// here weighted 0.7 and 0.3. Its loss has a deep minimum near the truth, (3, 0),
// and a shallow one near (-3, 0). The test of t2 = 0 is valid at either.
func ExampleLoss_unequalMixture() {
	model := bootpath.Loss{
		Name: "unequal mixture", Outcome: bootpath.NoOutcome, Params: []string{"t1", "t2"},
		Gradient: func(g, theta, x []float64, _ float64) {
			// side is the chance that x is from the first component, less that of the second.
			side := math.Tanh(theta[0]*x[0] + math.Log(0.7/0.3)/2)
			g[0], g[1] = theta[0]-side*x[0], theta[1]-x[1]
		},
	}
	r := rand.New(rand.NewPCG(1, 0))
	x := mat.NewDense(1000, 2, nil)
	for i := range 1000 {
		x.SetRow(i, []float64{math.Copysign(3, 0.7-r.Float64()) + r.NormFloat64(), r.NormFloat64()})
	}
	for _, start := range [][]float64{{1, 1}, {-1, 1}} {
		res, err := bootpath.Fit(context.Background(), model, bootpath.Rows{X: x}, bootpath.Config{Start: start, Paths: 250})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("t1 = %.2f, t2 = %.2f; p = %.2f for t2 = 0\n", res.Estimate[0], res.Estimate[1], res.P[1])
	}
	// Output:
	// t1 = 3.00, t2 = -0.03; p = 0.36 for t2 = 0
	// t1 = -3.00, t2 = -0.03; p = 0.36 for t2 = 0
}

// Least squares for base + rise * dose / (dose + ED50): three parameters from one column.
// The third is the logarithm of the ED50, which keeps that positive.
func ExampleLoss_doseResponse() {
	model := bootpath.Loss{
		Name: "dose response", Params: []string{"base", "rise", "log ED50"},
		Gradient: func(g, theta, x []float64, y float64) {
			share := x[0] / (x[0] + math.Exp(theta[2]))
			r := theta[0] + theta[1]*share - y
			g[0], g[1], g[2] = r, r*share, -r*theta[1]*share*(1-share)
		},
	}
	r := rand.New(rand.NewPCG(1, 0))
	dose, response := make([]float64, 600), make([]float64, 600)
	for i := range dose {
		dose[i] = []float64{0, 2, 5, 10, 30, 100}[i%6]
		response[i] = 1 + 4*dose[i]/(dose[i]+10) + 0.5*r.NormFloat64()
	}
	rows := bootpath.Rows{X: mat.NewDense(len(dose), 1, dose), Y: response}
	res, err := bootpath.Fit(context.Background(), model, rows, bootpath.Config{Start: []float64{0, 1, 1}, Paths: 500})
	show(res, err)
	ed50, err := res.IntervalOf(func(theta []float64) float64 { return math.Exp(theta[2]) }, 0.95)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("ED50: %.1f, from %.1f to %.1f\n", ed50.Estimate, ed50.Lower, ed50.Upper)
	// Output:
	// base: 1.03, from 0.94 to 1.12
	// rise: 3.97, from 3.83 to 4.11
	// log ED50: 2.33, from 2.20 to 2.47
	// ED50: 10.3, from 9.1 to 11.9
}
