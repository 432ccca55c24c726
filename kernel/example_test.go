package kernel_test

import (
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/sgdboot/sgdboot/kernel"
)

// Any optimiser gets a bootstrap by running it once in each lane, with every
// gradient times that lane's multiplier. This is least squares by SGD with momentum.
func Example_momentum() {
	const rows, dim, lanes, momentum = 10000, 2, 4 * kernel.Tile, 0.8
	backend, err := kernel.Open("")
	if err != nil {
		log.Fatal(err)
	}
	ops, multipliers := kernel.For[float64](backend), kernel.NewMultipliers(kernel.Exponential, 1, lanes)
	matrix := func(rows int) kernel.Matrix[float64] { return kernel.NewMatrix[float64](rows, lanes) }
	theta, velocity, sum, u, w := matrix(dim), matrix(dim), matrix(dim), matrix(1), matrix(1)
	ones, decay := slices.Repeat([]float64{1}, dim), slices.Repeat([]float64{momentum}, dim)

	r := rand.New(rand.NewPCG(1, 0))
	for i := range uint64(rows) {
		x := kernel.RowMatrix([]float64{1, r.NormFloat64()})
		y := 0.5 - 0.3*x.Data[1] + r.NormFloat64()
		rate := 0.1 * math.Pow(float64(i+20), -0.55)

		ops.Draw(w, multipliers, []kernel.Token{multipliers.Token(i)}, 0)
		ops.Project(u, x, theta)
		// u = -rate * (u - y) * w
		ops.Score(u, u, &kernel.Score[float64]{Shape: kernel.Identity, Terms: []kernel.Term[float64]{{Target: y, Gain: -rate}}, W: w})
		ops.Scale(velocity, decay, velocity)
		ops.AddOuter(velocity, x, u)
		ops.AXPY(theta, ones, velocity)
		ops.AXPY(sum, ones, theta)
	}

	// Lane 0 has the multiplier 1, so it is the estimate, and the others spread around it.
	for j := range dim {
		sums, squares := sum.Row(j), 0.0
		for _, s := range sums[1:] {
			squares += (s - sums[0]) * (s - sums[0])
		}
		fmt.Printf("theta%d = %.3f, standard error %.3f\n", j, sums[0]/rows, math.Sqrt(squares/(lanes-1))/rows)
	}
	// Output:
	// theta0 = 0.498, standard error 0.010
	// theta1 = -0.308, standard error 0.009
}
