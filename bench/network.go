package bench

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/kernel"
)

// This file holds a neural network that is bootstrapped as a user would do it, with package
// kernel alone. peers/network_peer.py trains the same one on the same kind of rows.

// A networkShape has tanh layers of the Hidden widths, and one linear output. It also describes the rows.
type networkShape struct {
	Inputs  int   `default:"2" help:"Columns, at least 2."`
	Hidden  []int `default:"16" help:"Widths of the hidden layers."`
	Batch   int   `default:"16" help:"Rows in a step."`
	OneUnit bool  `help:"Make the truth tanh(x1 - x2/2), which one unit can match, and not sin(x1) + x1 x2/2."`
}

const (
	networkLanes = 256
	networkNoise = 0.3
	// networkRange bounds the uniform inputs.
	networkRange = 1.5
)

// truth is the mean outcome of a row.
func (s networkShape) truth(x []float32) float64 {
	x1, x2 := float64(x[0]), float64(x[1])
	if s.OneUnit {
		return math.Tanh(x1 - x2/2)
	}
	return math.Sin(x1) + x1*x2/2
}

// networkAdam has a rate that falls as the paper's steps do, so that the mean of the iterates settles.
func networkAdam(step int) kernel.Adam {
	return kernel.Adam{Step: step, Rate: 0.2 / math.Sqrt(float64(step+10)), Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8}
}

// widths lists the units of every layer, from the inputs to the output.
func (s networkShape) widths() []int { return slices.Concat([]int{s.Inputs}, s.Hidden, []int{1}) }

// start draws first weights: for each layer and unit, one for each input and then a bias.
func (s networkShape) start(r *rand.Rand) (theta []float32) {
	widths := s.widths()
	for l, units := range widths[1:] {
		for range units * (widths[l] + 1) {
			theta = append(theta, float32(r.NormFloat64()/math.Sqrt(float64(widths[l]))))
		}
	}
	return theta
}

// draw returns rows whose last column is ones, and their outcomes.
func (s networkShape) draw(r *rand.Rand, rows int) (x kernel.Matrix[float32], y []float32) {
	x, y = kernel.NewMatrix[float32](rows, s.Inputs+1), make([]float32, rows)
	for i := range y {
		row := x.Row(i)
		for j := range s.Inputs {
			row[j] = float32(networkRange * (2*r.Float64() - 1))
		}
		row[s.Inputs], y[i] = 1, float32(s.truth(row)+networkNoise*r.NormFloat64())
	}
	return x, y
}

// A layer holds views of its weights and their gradient, and its values for a batch. Row
// k*batch+i of those is unit k for row i. The outputs end in a unit of ones, for the next layer's bias.
type layer struct {
	units, inputs     int // inputs counts the bias
	weights, gradient kernel.Matrix[float32]
	outputs, deltas   kernel.Matrix[float32]
}

// A network is trained by Adam in each of its lanes.
type network struct {
	ops         kernel.Ops[float32]
	multipliers *kernel.Multipliers
	firstLane   int
	batch       int
	steps       int

	layers                             []layer
	theta, gradient, mean, square, sum kernel.Matrix[float32]
	score                              kernel.Score[float32]
	tokens                             []kernel.Token
}

// newNetwork returns the lanes from to to-1, at their first weights.
func newNetwork(backend kernel.Backend, s networkShape, start []float32, seed uint64, from, to int) *network {
	matrix := func(rows int) kernel.Matrix[float32] { return kernel.NewMatrix[float32](rows, to-from) }
	params := len(start)
	n := &network{ops: kernel.For[float32](backend), multipliers: kernel.NewMultipliers(kernel.TwoPoint, seed, to),
		firstLane: from, batch: s.Batch,
		theta: matrix(params), gradient: matrix(params), mean: matrix(params), square: matrix(params), sum: matrix(params),
		score: kernel.Score[float32]{Terms: make([]kernel.Term[float32], s.Batch), W: matrix(s.Batch)}, tokens: make([]kernel.Token, s.Batch)}
	for j := range start {
		n.ops.Add(n.theta.Row(j), n.theta.Row(j), start[j:j+1])
	}
	widths, first := s.widths(), 0
	for l, units := range widths[1:] {
		end, outputs := first+units*(widths[l]+1), matrix((units+1)*s.Batch)
		n.ops.Add(outputs.Flat(), outputs.Flat(), []float32{1})
		n.layers = append(n.layers, layer{units, widths[l] + 1, n.theta.Slice(first, end), n.gradient.Slice(first, end), outputs, matrix(outputs.Rows)})
		first = end
	}
	return n
}

// predict returns each lane's prediction for each row of a batch.
func (n *network) predict(x kernel.Matrix[float32]) kernel.Matrix[float32] {
	first, rows := &n.layers[0], n.batch
	for k := range first.units {
		n.ops.Project(first.outputs.Slice(k*rows, (k+1)*rows), x, first.weights.Slice(k*first.inputs, (k+1)*first.inputs))
	}
	out := first.outputs.Slice(0, first.units*rows)
	for l := 1; l < len(n.layers); l++ {
		n.ops.Tanh(out.Flat(), out.Flat())
		this := &n.layers[l]
		out = this.outputs.Slice(0, this.units*rows)
		n.ops.MatMul(out.Stack(this.units, rows), this.weights.Stack(this.units, this.inputs), n.layers[l-1].outputs.Stack(this.inputs, rows))
	}
	return out
}

// differentiate sets the gradient of half the mean squared error of the next batch, with a multiplier for each row.
func (n *network) differentiate(x kernel.Matrix[float32], y []float32) {
	rows := n.batch
	for i := range rows {
		n.tokens[i], n.score.Terms[i] = n.multipliers.Token(uint64(n.steps*rows+i)), kernel.Term[float32]{Target: y[i], Gain: 1 / float32(rows)}
	}
	n.ops.Draw(n.score.W, n.multipliers, n.tokens, n.firstLane)
	n.ops.Score(n.layers[len(n.layers)-1].deltas.Slice(0, rows), n.predict(x), &n.score)
	for l := len(n.layers) - 1; l > 0; l-- {
		this, below := &n.layers[l], &n.layers[l-1]
		deltas := this.deltas.Slice(0, this.units*rows).Stack(this.units, rows)
		n.ops.MatMul(this.gradient.Stack(this.units, this.inputs), deltas, below.outputs.Stack(this.inputs, rows).T())
		// The unit of ones gets a delta too, which nothing reads.
		n.ops.MatMul(below.deltas.Stack(this.inputs, rows), this.weights.Stack(this.units, this.inputs).T(), deltas)
		hidden := below.deltas.Slice(0, below.units*rows).Flat()
		n.ops.TanhBackward(hidden, hidden, below.outputs.Slice(0, below.units*rows).Flat())
	}
	first := &n.layers[0]
	clear(first.gradient.Flat())
	for k := range first.units {
		n.ops.AddOuter(first.gradient.Slice(k*first.inputs, (k+1)*first.inputs), x, first.deltas.Slice(k*rows, (k+1)*rows))
	}
}

// train takes a step for each whole batch of the rows, and adds each iterate to the sum.
func (n *network) train(x kernel.Matrix[float32], y []float32) {
	for i := 0; i+n.batch <= len(y); i += n.batch {
		n.differentiate(x.Slice(i, i+n.batch), y[i:])
		n.steps++
		n.ops.Adam(n.theta.Flat(), n.mean.Flat(), n.square.Flat(), n.gradient.Flat(), networkAdam(n.steps))
		n.ops.Add(n.sum.Flat(), n.sum.Flat(), n.theta.Flat())
	}
}

// predictOne is the network in scalar float64, for one row and one set of weights.
func (s networkShape) predictOne(theta []float64, x []float32) float64 {
	var in []float64
	for _, v := range x[:s.Inputs] {
		in = append(in, float64(v))
	}
	for l, units := range s.widths()[1:] {
		out := make([]float64, units)
		for k := range out {
			if out[k] = floats.Dot(theta[:len(in)], in) + theta[len(in)]; l < len(s.Hidden) {
				out[k] = math.Tanh(out[k])
			}
			theta = theta[len(in)+1:]
		}
		in = out
	}
	return in[0]
}
