package bootpath

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/kernel"
)

// newSolver returns a solver that is ready for the given rows.
func (j *job) newSolver(rows batch, lenient bool) (solver, error) {
	terms := len(j.terms)
	if rows.len() == 0 {
		return solver{}, because(ErrTooFewRows, "there are none")
	}
	v := solver{frame: frame{theta: j.vectorOf(j.Start), unit: float64(rows.len()) / rows.weight(), k: j.loss.vector().K, spread: dense.New(terms, 0)}}
	if !dense.Finite(v.unit) {
		return v, because(ErrWeight, "the weights are too near zero to divide by")
	}
	v.outcome = 1
	if j.loss.Gradient != nil {
		v.peak = slices.Repeat(one, terms)
		v.deviation, v.k = v.peak, 1e-6
	} else {
		v.peak, v.deviation = columnSizes(rows.x)
	}
	if j.chooseBasis(&v, rows.x); v.rank() == 0 {
		return v, because(ErrNoMinimum, "every column is zero")
	}
	if rows.len() <= v.rank() {
		return v, because(ErrTooFewRows, "%d rows for %d coefficients", rows.len(), terms)
	}
	var err error
	switch {
	case j.loss.vector().Length != nil:
		err = j.startOnAxis(&v, rows)
	case j.loss.isQuantile() || j.loss.hasShape(kernel.Clip):
		err = j.startAtMedian(&v, rows)
	case j.loss.hasLink():
		j.startLink(&v, rows)
	}
	v.restart(exactTolerance, lenient)
	if err == nil && j.loss.hasShape(kernel.Clip) {
		err = j.chooseThreshold(&v, rows)
	}
	return v, err
}

func (p *plan) chooseBasis(v *solver, x dense.Matrix) {
	terms := len(p.terms)
	if !p.loss.actsOnTheta() {
		v.basis, v.aliasing = dense.New(terms, 0), allAliased(terms)
		p.extend(&v.frame, x)
		for _, j := range v.dropped {
			v.theta[j] = 0
		}
		return
	}
	// A penalty or a shrinkage identifies even the columns that the rows do not.
	v.basis, v.aliases = dense.Identity(terms), dense.New(terms, 0)
	for j, peak := range v.peak {
		if peak > 1e-100 && p.loss.isRegression() {
			v.basis.Row(j)[j] = 1 / peak
		}
	}
}

// startLink moves the intercept to where exp(u) is in range.
func (p *plan) startLink(v *solver, rows batch) {
	var weight, outcome, offset float64
	for _, t := range rows.tags {
		w := t.weight * v.unit
		weight, outcome, offset = weight+w, outcome+w*t.y, offset+w*t.offset
	}
	if p.loss.Outcome == NonNegative && outcome > 0 {
		v.outcome = min(1, outcome/weight)
	}
	if p.NoIntercept || floats.Norm(v.theta, 1) != 0 {
		return
	}
	v.theta[0] = -offset / weight
	if p.loss.hasShape(kernel.Exp) && outcome > 0 {
		v.theta[0] += math.Log(outcome / weight)
	}
}

// startOnAxis starts at the minimum that is on Start's side.
func (p *plan) startOnAxis(v *solver, rows batch) error {
	weights := make([]float64, rows.len())
	for i, t := range rows.tags {
		weights[i] = math.Sqrt(t.weight * v.unit)
	}
	scaled := dense.New(rows.len(), p.width)
	p.Scale(scaled, weights, rows.x)
	values, vectors, ok := dense.Eigen(p.gramOf(scaled, v.basis))
	if !ok {
		return because(ErrNoMinimum, "the second moment of the rows cannot be factorised")
	}
	axis, length := dense.Column(vectors, p.width-1), p.loss.Vector.Length(values[p.width-1])
	if !(length > 0) {
		return because(ErrNoMinimum, "the two minima of %s coincide, since the rows vary too little", p.loss.Name)
	}
	side := floats.Dot(axis, v.theta)
	if side == 0 {
		side = floats.Max(axis) + floats.Min(axis)
	}
	v.theta = floats.ScaleTo(axis, math.Copysign(length, side), axis)
	return nil
}

// weightedMedian returns the median of f of the residuals, on at most 16384 evenly spaced rows.
func (p *plan) weightedMedian(rows batch, theta []float64, f func(float64) float64) float64 {
	all := make([]float64, rows.len())
	p.shifts(all, &rows, theta)
	var values, weights []float64
	for i := 0; i < len(all); i += (len(all)-1)>>14 + 1 {
		values, weights = append(values, f(all[i])), append(weights, rows.tags[i].weight)
	}
	if floats.Min(weights) == floats.Max(weights) {
		slices.Sort(values)
		return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	stat.SortWeighted(values, weights)
	return stat.Quantile(0.5, stat.Empirical, values, weights)
}

// startAtMedian centres the residuals, and measures their scale.
func (p *plan) startAtMedian(v *solver, rows batch) error {
	if !p.NoIntercept {
		v.theta[0] -= p.weightedMedian(rows, v.theta, func(t float64) float64 { return t })
	}
	largestResidual := 0.0
	v.scale = p.weightedMedian(rows, v.theta, func(t float64) float64 {
		largestResidual = max(largestResidual, math.Abs(t))
		return math.Abs(t)
	})
	if v.scale == 0 {
		v.scale = largestResidual
	}
	if v.scale == 0 {
		return because(ErrMassPoint, "the outcome takes one value only")
	}
	v.sparsity = 4 * v.scale
	v.reheat(0.25)
	return nil
}

// chooseThreshold narrows Huber's threshold to the model's own, or until it
// agrees with the residuals of the fit that it gives.
func (j *job) chooseThreshold(v *solver, rows batch) error {
	const efficiency, normalScale = 1.345, 1.4826
	given := j.loss.Vector.K
	v.k = max(given, efficiency*normalScale*v.scale)
	for range 100 {
		if v.k == given {
			return nil
		}
		if err := j.solve(v, table{held: rows}); err != nil {
			return err
		}
		v.restart(v.tolerance, v.lenient)
		next := max(given, v.k/cooling)
		if given == 0 {
			next = efficiency * normalScale * j.weightedMedian(rows, v.theta, math.Abs)
		}
		if !(next > 1e-10*v.scale) {
			break
		}
		settled := math.Abs(next-v.k) < 1e-4*v.k
		if v.k = next; settled {
			return nil
		}
	}
	return because(ErrMassPoint, "about half of the residuals or more are zero, so they give %s no scale; give its threshold", j.loss.Name)
}
