package family

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// This file holds the points at which index models start.

func (f *index) Start(p *Point, sample *rows.Block) error {
	p.K = f.loss.Vector.K
	if f.traits.Mirrored {
		return f.startOnAxis(p, sample)
	}
	if f.traits.Link && f.traits.Intercept && floats.Norm(p.Theta, 1) == 0 {
		f.startLink(p, sample)
	}
	return nil
}

// startLink moves the intercept to where exp(u) is in range.
func (f *index) startLink(p *Point, sample *rows.Block) {
	var weight, outcome, offset float64
	for i := range sample.Len() {
		w := sample.WeightOf(i) * p.WeightScale
		weight, outcome, offset = weight+w, outcome+w*sample.Y[i], offset+w*sample.OffsetOf(i)
	}
	p.Theta[0] = -offset / weight
	if f.traits.Exponential && outcome > 0 {
		p.Theta[0] += math.Log(outcome / weight)
	}
}

// startOnAxis starts along the leading eigenvector of the rows' second moment, on the side of the user's start.
func (f *index) startOnAxis(p *Point, sample *rows.Block) error {
	scaled := dense.Clone(sample.X)
	for i := range scaled.Rows {
		floats.Scale(math.Sqrt(sample.WeightOf(i)*p.WeightScale/float64(scaled.Rows)), scaled.Row(i))
	}
	values, vectors, ok := dense.Eigen(f.ops.Gram(scaled))
	if !ok {
		return fault.Because(fault.ErrNoMinimum, "the second moment of the rows cannot be factorised")
	}
	axis, length := dense.Column(vectors, len(values)-1), f.loss.Vector.Length(values[len(values)-1])
	if !(length > 0) {
		return fault.Because(fault.ErrNoMinimum, "the two minima of %s coincide, since the rows vary too little", f.loss.Name)
	}
	side := floats.Dot(axis, p.Theta)
	if side == 0 {
		side = floats.Max(axis) + floats.Min(axis)
	}
	p.Theta = floats.ScaleTo(axis, math.Copysign(length, side), axis)
	return nil
}

// startAtMedian centres the residuals, and sets p.Scale to their median size.
func (f *index) startAtMedian(p *Point, sample *rows.Block) error {
	residuals := make([]float64, sample.Len())
	f.ops.MulVec(residuals, sample.X, p.Theta[len(p.Theta)-sample.X.Cols:])
	for i := range residuals {
		residuals[i] += sample.OffsetOf(i) - sample.OutcomeOf(i)
	}
	if f.traits.Intercept {
		p.Theta[0] = -roughMedian(residuals, sample)
		floats.AddConst(p.Theta[0], residuals)
	}
	for i, r := range residuals {
		residuals[i] = math.Abs(r)
	}
	if p.Scale = roughMedian(residuals, sample); p.Scale == 0 {
		p.Scale = floats.Max(residuals)
	}
	if p.Scale == 0 {
		return fault.Because(fault.ErrMassPoint, "the outcome takes one value only")
	}
	return nil
}

// roughMedian returns the weighted median of a random choice among the values, one for each row of b.
func roughMedian(values []float64, b *rows.Block) float64 {
	const enough = 1024 // gives a start within a twentieth of a deviation, and sorts quickly
	count := min(len(values), enough)
	chosen, weights := make([]float64, count), make([]float64, count)
	for k := range chosen {
		from, to := int(int64(k)*int64(len(values))/int64(count)), int(int64(k+1)*int64(len(values))/int64(count))
		i := from + int(rows.Uniform(0, uint64(k))*float64(to-from))
		chosen[k], weights[k] = values[i], b.WeightOf(i)
	}
	if floats.Min(weights) == floats.Max(weights) {
		slices.Sort(chosen)
		return (chosen[(count-1)/2] + chosen[count/2]) / 2
	}
	stat.SortWeighted(chosen, weights)
	return stat.Quantile(0.5, stat.Empirical, chosen, weights)
}
