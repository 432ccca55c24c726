package bootpath

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/internal/dense"
)

// A tally is what finished segments leave. Tallies at one frame add.
type tally struct {
	total *sums
	// pushes has each lane's A less lane 0's. The Hessian's inverse turns them into replicates.
	pushes dense.Matrix
}

func (p *plan) newTally(rank int) tally {
	return tally{newSums(rank, p.loss.isQuantile()), dense.New(rank, p.laneCount())}
}

// concludeTally takes one more Newton step, and turns pushes into replicates.
func (p *plan) concludeTally(v *solver, t tally, seen *intake, precision int) (*Result, error) {
	root, ok := p.InverseRoot(t.total.hessian)
	if !ok {
		return nil, because(ErrNoMinimum, "the Hessian at the estimate is not positive definite")
	}
	inverse := p.Product(p.Product(v.basis, root), dense.Transposed(root))
	estimate := dense.Plus(v.theta, -1, p.Apply(inverse, t.total.gradient))
	for j, rounding := 0, 1e-14*v.size(estimate); j < len(estimate) && !p.loss.actsOnTheta(); j++ {
		if v.peak[j] > 0 && math.Abs(estimate[j])*v.peak[j] < rounding {
			estimate[j] = 0 // or a perfect fit would find its own rounding significant
		}
	}
	deviations := p.Product(inverse, t.pushes).Columns(1, p.Paths+1)
	keep := slices.Repeat([]bool{true}, p.Paths)
	if !p.loss.isConvex() {
		// Distances are in the whitened coordinates, so that no unit dominates.
		inBasin(keep, p.ProductT(root, t.pushes).Columns(1, p.Paths+1), 0)
	}
	if p.loss.vector().Length != nil {
		inBasin(keep, deviations, floats.Norm(estimate, 2))
	}
	return p.newResult(seen, outcome{estimate, deviations, keep, v.aliasing, precision})
}

func (t *tally) layout(c *codec.Codec, rank, paths int) {
	if c.Reading() {
		t.total, t.pushes = new(sums), dense.New(c.Room(rank, paths+1), laneCount(paths))
	}
	t.total.layout(c, rank)
	layoutPaths(c, t.pushes, paths)
}
