package online

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// isFarFromQuadratic reports whether the warm-up must go on, because the Hessian of the held
// rows still changes much within the uncertainty of their solution. Rows with a linear
// predictor are judged one by one. Nothing is known of another loss beforehand, so this
// moves the solution by one standard error along every axis at once, and measures again.
func (s *Stream) isFarFromQuadratic(solver *newton.Solver) bool {
	const (
		probes = 4
		// maxChange is the share by which the curvature may change in any direction.
		maxChange = 0.2
	)
	if s.job.Family.Traits().LinearPredictor {
		return false
	}
	p, offset := solver.Point, dense.Vector(solver.Point.Rank())
	deviation := math.Sqrt(solver.Counts.Dispersion(p.Rank()) / solver.Counts.Weight)
	for probe := range uint64(probes) {
		for axis := range offset {
			offset[axis] = math.Copysign(deviation, rows.Uniform(probe, uint64(axis))-0.5)
		}
		moved := p
		moved.Theta = dense.Plus(p.Theta, 1, s.job.Ops().Apply(p.Basis, offset))
		t := totalsAt(s.job, moved, s.held.Block)
		changes, _, ok := dense.Eigen(dense.Shifted(dense.Scaled(1/t.Weight, dense.SymmetricPart(t.Hessian)), -1))
		if !ok || floats.Norm(changes, math.Inf(1)) > maxChange {
			return true
		}
	}
	return false
}

// totalsAt measures rows in memory, in the basis of the point.
func totalsAt(j *exact.Job, p family.Point, b rows.Block) *family.Totals {
	r := &exact.Request{Coordinates: family.NewCoordinates(j.Family, j.Ops(), p, 1)}
	sums, _ := j.Measure(exact.InMemory(b), r) // nothing can stop a pass over memory without a context
	return sums.Totals
}
