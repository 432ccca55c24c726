package fold

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/kernel"
)

// leverages hold the known shares of the units, in white coordinates, as
// directions: a share is the sum over its directions v of sign * v v'.
type leverages struct {
	ops        dense.Algebra
	directions dense.Matrix
	// sign is zero for a direction that the unit determines alone, and so has no residual in.
	// gain is (1 - eigenvalue)^(-1/2), or zero there.
	// size is |v|².
	sign, gain, size []float64
	units            []knownUnit
	// trace adds up the eigenvalues. All shares together have the rank as their trace.
	trace float64
}

// A knownUnit has the directions from the previous unit's end up to its own.
type knownUnit struct {
	end int
	// lightShare is its part of the information that no direction accounts for.
	lightShare float64
}

const (
	// determined is how near 1 an eigenvalue must be to leave no residual. It is above
	// the error of a Hessian from differences, and keeps gain² from swamping a float64.
	determined = 1e-6
	// negligible is an eigenvalue that changes no digit that matters.
	negligible = 1e-13
	// A share with more than manyDirections, whose eigenvalues are all under
	// smallEigenvalue, takes a power series, which is far cheaper than its eigenvectors.
	manyDirections, smallEigenvalue = 32, 0.1
	// seriesTerms leaves an error of smallEigenvalue to that power.
	seriesTerms = 10
)

// newLeverages makes room for the given number of directions.
func newLeverages(g dense.Algebra, rank, room int) leverages {
	return leverages{ops: g, directions: dense.New(room, rank).Slice(0, 0), units: make([]knownUnit, 0, room),
		sign: make([]float64, 0, room), gain: make([]float64, 0, room), size: make([]float64, 0, room)}
}

// addDirection adds an eigenvector v of the present unit's share, scaled so that
// |v|² is the size of its eigenvalue, and corrects the unit's score along it.
func (l *leverages) addDirection(score, v []float64, sign float64) {
	squared := floats.Dot(v, v)
	if !(squared > negligible) {
		return
	}
	eigenvalue, gain := sign*squared, 0.0
	if eigenvalue < 1-determined {
		gain = 1 / math.Sqrt(1-eigenvalue)
	} else {
		sign = 0
	}
	floats.AddScaled(score, (gain-1)*floats.Dot(v, score)/squared, v)
	l.append(v, sign, gain, eigenvalue)
}

func (l *leverages) append(v []float64, sign, gain, eigenvalue float64) {
	l.directions, l.sign, l.gain, l.trace = dense.WithRow(l.directions, v), append(l.sign, sign), append(l.gain, gain), l.trace+eigenvalue
	l.size = append(l.size, math.Abs(eigenvalue))
}

func (l *leverages) endUnit(lightShare float64) {
	l.units = append(l.units, knownUnit{l.directions.Rows, lightShare})
}

// addShare adds the directions of the present unit's share, and corrects its score. It reports whether the share is finite.
func (l *leverages) addShare(score []float64, s *share, kind family.ShareKind) bool {
	g, factor := l.ops, s.buffer
	if s.sum.Cols > 0 || factor.Rows > factor.Cols {
		s.flush(g)
		if dense.Mirror(s.sum); kind == family.General {
			return l.addIndefinite(score, s.sum)
		}
		factor = g.Factor(s.sum, negligible)
	}
	if factor.Rows <= 1 {
		for i := range factor.Rows {
			l.addDirection(score, factor.Row(i), 1)
		}
		return true
	}
	// The share factor'factor has the eigenvalues of the smaller factor factor'.
	small := g.Gram(dense.Transposed(factor))
	if factor.Rows > manyDirections {
		if _, allSmall := g.InverseRoot(dense.Shifted(dense.Scaled(-1, small), smallEigenvalue)); allSmall {
			l.addBySeries(score, factor)
			return true
		}
	}
	_, vectors, ok := dense.Eigen(small)
	if ok {
		directions := g.ProductT(vectors, factor)
		for i := range directions.Rows {
			l.addDirection(score, directions.Row(i), 1)
		}
	}
	return ok
}

func (l *leverages) addIndefinite(score []float64, share dense.Matrix) bool {
	values, vectors, ok := dense.Eigen(share)
	for j, value := range values {
		v := dense.Column(vectors, j)
		floats.Scale(math.Sqrt(math.Abs(value)), v)
		l.addDirection(score, v, math.Copysign(1, value))
	}
	return ok
}

// addBySeries corrects the score by the binomial series of (I - A)^(-1/2). The
// rows of the factor then serve as directions, whose gain is nearly one.
func (l *leverages) addBySeries(score []float64, factor dense.Matrix) {
	term := dense.Clone(kernel.RowMatrix(score)).Row(0)
	for k := 1.0; k <= seriesTerms; k++ {
		term = l.ops.ApplyT(factor, l.ops.Apply(factor, term))
		floats.Scale((2*k-1)/(2*k), term)
		floats.Add(score, term)
	}
	for i := range factor.Rows {
		v := factor.Row(i)
		l.append(v, 1, 1, floats.Dot(v, v))
	}
}
