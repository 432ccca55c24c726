package sparse

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
)

const (
	// minRelativeWeight is the least weight against the largest, so that a prediction can be divided by its root.
	minRelativeWeight = 1e-200
	// A residual sum of squares under perfectFitShare of the outcome's own is
	// rounding: the residuals are 1e-11 of the outcome, and no column can truly improve on that.
	perfectFitShare = 1e-22
	// minLoss keeps the logarithm of the loss finite for an outcome that is all zeros.
	minLoss = 1e-300
)

// An outcome computes the loss of some rows, and its derivatives. Predictions and
// scores are multiplied by rootWeight, as the rows of every design are, so that
// the linear algebra elsewhere needs no weights.
type outcome struct {
	ops        dense.Algebra
	logistic   bool
	y          []float64 // 0 or 1; for linear loss, rootWeight * (y - offset - shift) / unit
	offset     []float64
	rootWeight []float64 // square roots of the weights, which are scaled to add up to count
	count      float64   // Kish's effective number of rows

	shift, unit float64
	perfectLoss float64 // the sum of squares that counts as a perfect fit
	scratch     []float64
}

func (t *table) newOutcome(rows []int) *outcome {
	n := len(rows)
	o := &outcome{ops: t.ops, logistic: t.logistic, y: pick(t.Y, rows), offset: pick(t.Offset, rows),
		rootWeight: slices.Repeat([]float64{1}, n), count: float64(n), unit: 1, scratch: make([]float64, n)}
	if o.offset == nil {
		o.offset = make([]float64, n)
	}
	if w := pick(t.Weight, rows); w != nil {
		most := floats.Max(w)
		for i := range w {
			w[i] = max(w[i]/most, minRelativeWeight)
		}
		// Scaled so that Σw = Σw², the weighted scores have the variance that the deviance assumes.
		floats.Scale(floats.Sum(w)/floats.Dot(w, w), w)
		o.count = floats.Sum(w)
		for i := range w {
			o.rootWeight[i] = math.Sqrt(w[i])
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

// normalise shifts and scales a linear outcome into [-1, 1], and applies the weights.
func (o *outcome) normalise(intercept bool) {
	if o.logistic {
		return
	}
	if intercept {
		o.shift = o.y[floats.MaxIdx(o.rootWeight)]
		floats.AddConst(-o.shift, o.y)
	}
	if size := floats.Norm(o.y, math.Inf(1)); size > 0 {
		o.unit = size
	}
	for i := range o.y {
		o.y[i] = o.y[i] / o.unit * o.rootWeight[i]
	}
	o.perfectLoss = perfectFitShare*floats.Dot(o.y, o.y) + minLoss
}

// toScores replaces the predictions of the rows that start at first by the loss's derivatives.
func (o *outcome) toScores(u []float64, first int) {
	y := o.y[first:][:len(u)]
	if !o.logistic {
		floats.Sub(u, y)
		return
	}
	o.toProbabilities(u, first)
	for i, root := range o.rootWeight[first:][:len(u)] {
		u[i] = root * (u[i] - y[i])
	}
}

// toProbabilities replaces logistic predictions by probabilities.
func (o *outcome) toProbabilities(u []float64, first int) {
	for i := range u {
		u[i] = u[i]/o.rootWeight[first+i] + o.offset[first+i]
	}
	o.ops.Sigmoid(u, u)
}

// curvatures returns the second derivatives of logistic loss, valid until the next call on o.
func (o *outcome) curvatures(u []float64) []float64 {
	h := o.scratch
	copy(h, u)
	o.toProbabilities(h, 0)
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
	// A row's loss is max(t, 0) - y t + log(1 + exp(-|t|)), which cannot overflow.
	for i, root := range o.rootWeight {
		t := u[i]/root + o.offset[i]
		tail[i] = -math.Abs(t)
		sum += root * root * ((t-tail[i])/2 - o.y[i]*t)
	}
	o.ops.Exp(tail, tail)
	floats.AddConst(1, tail)
	o.ops.Log(tail, tail)
	for i, root := range o.rootWeight {
		sum += root * root * tail[i]
	}
	return 2 * sum
}

// deviance puts a loss on the scale of -2 log likelihood.
func (o *outcome) deviance(loss float64) float64 {
	if o.logistic {
		return loss
	}
	return o.count * math.Log(loss+o.perfectLoss)
}
