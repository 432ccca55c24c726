package sparse

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/kernel"
)

// An outcome holds the losses of some rows. Its predictions and scores are
// multiplied by root, as the rows of every design are, so that the linear
// algebra elsewhere needs no weights.
type outcome struct {
	ops      kernel.Ops[float64]
	logistic bool
	y        []float64 // 0 or 1; for linear loss, root * (y - offset - shift) / unit
	offset   []float64
	root     []float64 // of the weights, which are scaled to add up to count
	count    float64   // Kish's effective number of rows

	shift, unit float64
	floor       float64 // the sum of squares that counts as a perfect fit
	scratch     []float64
}

func (t *table) newOutcome(rows []int) *outcome {
	n := len(rows)
	o := &outcome{ops: t.ops, logistic: t.logistic, y: pick(t.Y, rows), offset: pick(t.Offset, rows),
		root: slices.Repeat([]float64{1}, n), count: float64(n), unit: 1, scratch: make([]float64, n)}
	if o.offset == nil {
		o.offset = make([]float64, n)
	}
	if w := pick(t.Weight, rows); w != nil {
		most := floats.Max(w)
		for i := range w {
			w[i] = max(w[i]/most, 1e-200)
		}
		// With this scale a score's variance is what the deviance takes it to be.
		floats.Scale(floats.Sum(w)/floats.Dot(w, w), w)
		o.count = floats.Sum(w)
		for i := range w {
			o.root[i] = math.Sqrt(w[i])
		}
	}
	for i, y := range o.y {
		if o.logistic {
			o.y[i] = max(y, 0)
		} else {
			o.y[i] = y - o.offset[i]
		}
	}
	return o
}

// normalise brings a linear outcome near zero and to the size of one.
func (o *outcome) normalise(intercept bool) {
	if o.logistic {
		return
	}
	if intercept {
		o.shift = o.y[floats.MaxIdx(o.root)]
		floats.AddConst(-o.shift, o.y)
	}
	if size := floats.Norm(o.y, math.Inf(1)); size > 0 {
		o.unit = size
	}
	for i := range o.y {
		o.y[i] = o.y[i] / o.unit * o.root[i]
	}
	o.floor = 1e-22*floats.Dot(o.y, o.y) + 1e-300
}

// toScores replaces the predictions of the rows that start at first by the loss's derivatives.
func (o *outcome) toScores(u []float64, first int) {
	y := o.y[first:][:len(u)]
	if !o.logistic {
		floats.Sub(u, y)
		return
	}
	o.toChances(u, first)
	for i, root := range o.root[first:][:len(u)] {
		u[i] = root * (u[i] - y[i])
	}
}

// toChances replaces logistic predictions by probabilities.
func (o *outcome) toChances(u []float64, first int) {
	for i := range u {
		u[i] = u[i]/o.root[first+i] + o.offset[first+i]
	}
	o.ops.Sigmoid(u, u)
}

// curvatures returns the second derivatives of logistic loss, valid until the next call on o.
func (o *outcome) curvatures(u []float64) []float64 {
	h := o.scratch
	copy(h, u)
	o.toChances(h, 0)
	for i, p := range h {
		h[i] = p * (1 - p)
	}
	return h
}

// loss returns twice the summed loss: the residual sum of squares, or logistic deviance.
func (o *outcome) loss(u []float64) (sum float64) {
	tail := o.scratch
	if !o.logistic {
		floats.SubTo(tail, u, o.y)
		return floats.Dot(tail, tail)
	}
	for i, root := range o.root {
		t := u[i]/root + o.offset[i]
		tail[i] = -math.Abs(t)
		sum += root * root * ((t-tail[i])/2 - o.y[i]*t)
	}
	o.ops.Exp(tail, tail)
	floats.AddConst(1, tail)
	o.ops.Log(tail, tail)
	for i, root := range o.root {
		sum += root * root * tail[i]
	}
	return 2 * sum
}

// deviance puts a loss on the scale of -2 log likelihood.
func (o *outcome) deviance(loss float64) float64 {
	if o.logistic {
		return loss
	}
	return o.count * math.Log(loss+o.floor)
}
