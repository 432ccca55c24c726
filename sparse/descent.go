package sparse

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
)

// A descent is the loop of all three methods, on the caller's matrix or on a panel.
type descent struct {
	*outcome
	x      matrix
	free   int // leading columns that are never thresholded
	method Method
	batch  int
	step   float64
	random *rand.Rand

	w    []float64
	keep thresholder // of w[free:]
	// u holds the predictions at the snapshot, and drift its part of every step.
	u, drift []float64
}

// predict sets u to the predictions of the rows that start at first.
func (d *descent) predict(u []float64, first int) {
	// A scattered multiply-add costs about as much as sixteen dense ones.
	if 16*d.keep.size > d.x.Cols || d.free > 0 {
		d.ops.MulVec(u, d.x.Slice(first, first+len(u)), d.w)
		return
	}
	for i := range u {
		row, sum := d.x.Row(first+i), 0.0
		for _, j := range d.keep.support {
			sum += row[j] * d.w[j]
		}
		u[i] = sum
	}
}

// snapshot makes w the snapshot of the next epoch, and returns its loss.
func (d *descent) snapshot() float64 {
	d.predict(d.u, 0)
	return d.loss(d.u)
}

func (d *descent) batches() int { return (d.x.Rows + d.batch - 1) / d.batch }

// epoch takes steps from the snapshot, which it uses up.
func (d *descent) epoch(steps int) {
	scores, n := d.u, d.x.Rows
	clear(d.drift)
	if d.method == Stochastic {
		clear(scores)
	} else {
		d.toScores(scores, 0)
		addRows(d.ops, d.drift, d.x, scores)
		floats.Scale(-d.step/float64(n), d.drift)
	}
	// This gain keeps a step unbiased when the last batch is short.
	gain := -d.step * float64(d.batches()) / float64(n)
	for range steps {
		if d.method != FullGradient {
			from := d.random.IntN(d.batches()) * d.batch
			to := min(from+d.batch, n)
			c := d.scratch[:to-from]
			d.predict(c, from)
			d.toScores(c, from)
			for i, old := range scores[from:to] {
				c[i] = gain * (c[i] - old)
			}
			addRows(d.ops, d.w, d.x.Slice(from, to), c)
		}
		floats.Add(d.w, d.drift)
		d.keep.apply(d.w[d.free:])
	}
}
