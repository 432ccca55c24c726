package sparse

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
)

// scatteredCost is about how many multiply-adds on adjacent values take as long as one on a scattered value.
const scatteredCost = 16

// A descent is the loop that SVRG-HT and its two baselines share. It runs on the caller's matrix or on a panel.
type descent struct {
	*outcome
	x        matrix
	baseSize int // the number of leading columns that are never thresholded
	method   Method
	batch    int
	step     float64
	random   *rand.Rand

	w         []float64
	threshold thresholder // of w[baseSize:]
	// u holds the predictions at the snapshot, the point at which an epoch starts.
	u []float64
	// snapshotStep is -step times the mean gradient there, which every step of the epoch includes.
	snapshotStep []float64
}

// predict sets u to the predictions of the rows that start at first.
func (d *descent) predict(u []float64, first int) {
	if scatteredCost*d.threshold.size > d.x.Cols || d.baseSize > 0 {
		d.ops.MulVec(u, d.x.Slice(first, first+len(u)), d.w)
		return
	}
	for i := range u {
		row, sum := d.x.Row(first+i), 0.0
		for _, j := range d.threshold.support {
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

// epoch takes that many steps from the snapshot, and overwrites u.
func (d *descent) epoch(steps int) {
	scores, n := d.u, d.x.Rows
	clear(d.snapshotStep)
	if d.method == Stochastic {
		clear(scores)
	} else {
		d.toScores(scores, 0)
		addRows(d.ops, d.snapshotStep, d.x, scores)
		floats.Scale(-d.step/float64(n), d.snapshotStep)
	}
	// Dividing by the mean size of a batch keeps a step unbiased when the last batch is short.
	stepPerRow := -d.step * float64(d.batches()) / float64(n)
	for range steps {
		if d.method != FullGradient {
			from := d.random.IntN(d.batches()) * d.batch
			to := min(from+d.batch, n)
			c := d.scratch[:to-from]
			d.predict(c, from)
			d.toScores(c, from)
			for i, old := range scores[from:to] {
				c[i] = stepPerRow * (c[i] - old)
			}
			addRows(d.ops, d.w, d.x.Slice(from, to), c)
		}
		floats.Add(d.w, d.snapshotStep)
		d.threshold.apply(d.w[d.baseSize:])
	}
}
