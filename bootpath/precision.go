package bootpath

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// choosePrecision returns the fastest precision whose rounding is small beside
// the noise in every direction, judged on rows at v's solution.
func (j *job) choosePrecision(v *solver, rows batch) (int, error) {
	if j.Precision != 0 && j.loss.Gradient == nil {
		return j.Precision, nil
	}
	s, err := j.measure(table{held: rows}, v.frame, true)
	if err != nil {
		return 0, err
	}
	typical := dense.Trace(s.meat) / float64(v.rank())
	if j.loss.Gradient != nil {
		// Along a valley no row has a gradient, and differences show only noise as curvature.
		if values, vectors, ok := dense.Eigen(s.meat); ok && values[0] < 1e-12*typical {
			return 0, because(ErrNoMinimum, "the rows do not identify %s", j.leadingTerms(v, j.Apply(v.basis, dense.Column(vectors, 0))))
		}
		return 64, nil
	}
	for term, variance := range j.Variances(v.basis, s.meat) {
		if row := v.basis.Row(term); variance < 1e-9*typical*floats.Dot(row, row) {
			return 64, nil
		}
	}
	return 32, nil
}

// precisionAt overrules a choice, but not the caller's, when the data's units would leave float32's range.
func (p *plan) precisionAt(v *solver, chosen int) int {
	sizes := []float64{v.seen.dispersion(v.rank()), v.seen.reach}
	if p.loss.actsOnTheta() {
		sizes = append(sizes, floats.Dot(v.basis.Data, v.basis.Data))
	}
	if p.loss.Gradient != nil {
		return 64
	}
	for _, size := range sizes {
		if p.Precision == 0 && !(math.Abs(math.Log10(size)) < 16) {
			return 64
		}
	}
	return chosen
}
