package bootpath

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// maxBend is the share by which a typical error of the estimate may change the
// curvature, in any direction, once a stream begins to forget rows.
const maxBend = 0.2

// bends reports whether the loss of rows is still far from quadratic within the
// uncertainty of their solution v. A link's rows are judged one by one, but
// nothing is known of a Gradient beforehand, so this moves the solution by one
// standard error along every axis at once, and measures the Hessian again.
func (j *job) bends(v *solver, rows batch) bool {
	const probes = 4
	f, offset := v.frame, dense.Vector(v.rank())
	deviation := math.Sqrt(v.seen.dispersion(v.rank()) / v.seen.weight)
	for probe := range uint64(probes) {
		for axis := range offset {
			offset[axis] = math.Copysign(deviation, chance(probe, int64(axis))-0.5)
		}
		f.theta = dense.Plus(v.theta, 1, j.Apply(v.basis, offset))
		s, _ := j.measure(table{held: rows}, f, false) // rows in memory cannot fail
		values, _, ok := dense.Eigen(dense.Shifted(dense.Scaled(1/s.weight, s.hessian), -1))
		if !ok || floats.Norm(values, math.Inf(1)) > maxBend {
			return true
		}
	}
	return false
}
