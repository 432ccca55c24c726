package bootpath_test

import (
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
)

// A neural network with one hidden layer is trained by Adam in every lane. Each lane then
// predicts, and the predictions become a Result. The truth is sin(x), with noise of deviation 0.3.
// The intervals show how the predictions vary with the rows, and leave out the network's bias.
func ExampleLanes() {
	const inputs, hidden, batch, steps, burnIn, lanes = 2, 8, 16, 1500, 500, 2 * kernel.Tile
	const firstLayer, params = hidden * inputs, hidden*inputs + hidden + 1
	backend, err := kernel.Open("")
	if err != nil {
		log.Fatal(err)
	}
	ops, multipliers := kernel.For[float32](backend), kernel.NewMultipliers(kernel.TwoPoint, 1, lanes)
	matrix := func(rows int) kernel.Matrix[float32] { return kernel.NewMatrix[float32](rows, lanes) }
	theta, gradient, mean, square, sum := matrix(params), matrix(params), matrix(params), matrix(params), matrix(params)

	// Every lane starts at the same random weights.
	r := rand.New(rand.NewPCG(1, 0))
	for j := range params {
		ops.Add(theta.Row(j), theta.Row(j), []float32{float32(r.NormFloat64())})
	}
	// Row k*batch+i of h is unit k for row i. A last unit of ones, like a column of ones in x, gives the bias.
	x, h, back, out, w := kernel.NewMatrix[float32](batch, inputs), matrix((hidden+1)*batch), matrix(hidden*batch), matrix(batch), matrix(batch)
	ops.Add(h.Flat(), h.Flat(), []float32{1})
	units := h.Slice(0, hidden*batch).Flat()
	predict := func(theta kernel.Matrix[float32]) {
		for k := range hidden {
			ops.Project(h.Slice(k*batch, (k+1)*batch), x, theta.Slice(k*inputs, (k+1)*inputs))
		}
		ops.Tanh(units, units)
		ops.MatMul(out.Stack(1, batch), theta.Slice(firstLayer, params).Stack(1, hidden+1), h.Stack(hidden+1, batch))
	}

	tokens, terms := make([]kernel.Token, batch), make([]kernel.Term[float32], batch)
	for step := 1; step <= steps; step++ {
		for i := range batch {
			v := 3*r.Float64() - 1.5
			x.Row(i)[0], x.Row(i)[1] = 1, float32(v)
			terms[i] = kernel.Term[float32]{Target: float32(math.Sin(v) + 0.3*r.NormFloat64()), Gain: 1.0 / batch}
			tokens[i] = multipliers.Token(uint64(step*batch + i))
		}
		predict(theta)
		ops.Draw(w, multipliers, tokens, 0)
		ops.Score(out, out, &kernel.Score[float32]{Terms: terms, W: w}) // out = (out - y) * w / batch

		clear(gradient.Data)
		ops.MatMul(gradient.Slice(firstLayer, params).Stack(1, hidden+1), out.Stack(1, batch), h.Stack(hidden+1, batch).T())
		ops.MatMul(back.Stack(hidden, batch), theta.Slice(firstLayer, params-1).Stack(hidden, 1), out.Stack(1, batch))
		ops.TanhBackward(back.Flat(), back.Flat(), units)
		for k := range hidden {
			ops.AddOuter(gradient.Slice(k*inputs, (k+1)*inputs), x, back.Slice(k*batch, (k+1)*batch))
		}
		ops.Adam(theta.Flat(), mean.Flat(), square.Flat(), gradient.Flat(),
			kernel.Adam{Step: step, Rate: 0.2 * math.Pow(float64(step+10), -0.5), Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8})
		if step > burnIn {
			ops.Add(sum.Flat(), sum.Flat(), theta.Flat())
		}
	}

	points := []float64{-1, 0.25, 0.75}
	for i, v := range points {
		x.Row(i)[1] = float32(v)
	}
	ops.Div(sum.Flat(), sum.Flat(), []float32{steps - burnIn})
	predict(sum)
	res, err := bootpath.Lanes[float32]{Estimates: out.Slice(0, len(points)), Rows: steps * batch}.Result()
	if err != nil {
		log.Fatal(err)
	}
	intervals, err := res.Intervals(bootpath.Normal, 0.95)
	if err != nil {
		log.Fatal(err)
	}
	for i, c := range intervals {
		fmt.Printf("at %5.2f: %5.2f to %5.2f; the truth is %5.2f\n", points[i], c.Lower, c.Upper, math.Sin(points[i]))
	}
	// Output:
	// at -1.00: -0.85 to -0.83; the truth is -0.84
	// at  0.25:  0.25 to  0.27; the truth is  0.25
	// at  0.75:  0.67 to  0.69; the truth is  0.68
}
