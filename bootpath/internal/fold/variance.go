package fold

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// A Variance answers for the uncertainty of any combination of the coefficients. It is safe for concurrent use.
type Variance struct {
	boot      *Bootstrap
	clustered bool
	// influence turns a score in white coordinates into minus its change to the coefficients.
	influence dense.Matrix
	// design is that of the Solution.
	design dense.Matrix
	// scores holds the corrected score of each unit or slot, and keys those of their multipliers.
	scores dense.Matrix
	keys   []uint64
	// squares is Σ S S' over the units. For clusters it is worked out from the scores on first use.
	squares     dense.Matrix
	squaresOnce sync.Once

	leverages leverages
	// hasLight says that some of the information is in no direction. otherLightSquares
	// adds up the squared shares of that, over the units that have no direction.
	hasLight          bool
	otherLightSquares float64
	units, maxDF      float64
	// rowsPerUnit is the mean size of a cluster, or one.
	rowsPerUnit float64
}

// A Spread is the uncertainty of one combination.
type Spread struct {
	SE, DF float64
	// Rows and DesignSE are those of a [family.Support].
	Rows, DesignSE float64
	// Undetermined says that the combination rests on units that it fits exactly, so that it has no interval.
	Undetermined bool
	// Constant says that the units behind the combination have no residuals, so that SE is only rounding.
	Constant bool
}

// maxDeterminedShare is the part of a combination's information that may lie
// in directions without a residual. Up to it, the rest is scaled up to stand for them.
const maxDeterminedShare = 0.1

// roundingVariance is the share of the variance in all directions under which that in one is only rounding.
const roundingVariance = 1e-14

// normalise brings the scores to a size of one, so that their fourth powers are
// in range, and so is float32. It reports whether they are finite.
func (v *Variance) normalise() bool {
	g, all := v.leverages.ops, v.scores.Data[:v.scores.Rows*v.scores.Stride]
	size := math.Sqrt(g.Dot(make([]float64, 1), all, all) / float64(max(1, v.scores.Rows)))
	if size > 0 {
		g.Mul(all, all, []float64{1 / size})
		floats.Scale(1/size, v.squares.Data)
		floats.Scale(1/size, v.squares.Data)
		floats.Scale(size, v.influence.Data)
	}
	return dense.Finite(size) && dense.Finite(v.squares.Data...)
}

// Of returns the spread of each combination, which are the rows of a.
func (v *Variance) Of(a dense.Matrix) []Spread {
	const batch = 32 // combinations at a time fill a strip of the product kernel
	g, spreads := v.leverages.ops, make([]Spread, a.Rows)
	workers := v.boot.workers(float64(a.Rows) * float64(v.scores.Rows*v.scores.Cols))
	scratches := make([]*dfScratch, workers.Size())
	workers.Run((a.Rows+batch-1)/batch, func(worker, task int) {
		from := task * batch
		part := a.Slice(from, min(from+batch, a.Rows))
		white, lengths := unitRows(g.Product(part, v.influence))
		if scratches[worker] == nil {
			scratches[worker] = newDFScratch(&v.leverages)
		}
		for i, s := range v.ofUnitVectors(white, scratches[worker]) {
			s.SE *= lengths[i]
			spreads[from+i] = s
		}
		if v.design.Cols > 0 {
			v.addDesign(spreads[from:], part, scratches[worker])
		}
	})
	return spreads
}

// unitRows scales the rows of m to length one, and also returns the lengths that they had.
func unitRows(m dense.Matrix) (units dense.Matrix, lengths []float64) {
	lengths = make([]float64, m.Rows)
	for i := range lengths {
		if lengths[i] = floats.Norm(m.Row(i), 2); lengths[i] > 0 {
			floats.Scale(1/lengths[i], m.Row(i))
		}
	}
	return m, lengths
}

// addDesign judges what the combinations rest on by the information alone. A Hessian
// from very few rows can be so large by chance that they seem to have no influence.
func (v *Variance) addDesign(spreads []Spread, a dense.Matrix, scratch *dfScratch) {
	g := v.leverages.ops
	white, lengths := unitRows(g.Product(a, v.design))
	along := dense.Transposed(g.Product(v.leverages.directions, dense.Transposed(white)))
	for i, length := range lengths {
		df, determinedShare := v.bellMcCaffrey(along.Row(i), scratch)
		if spreads[i].Rows, spreads[i].DesignSE = (df+1)*v.rowsPerUnit, length; determinedShare > maxDeterminedShare {
			spreads[i].SE, spreads[i].Undetermined = 0, true
		}
	}
}

func (v *Variance) ofUnitVectors(white dense.Matrix, scratch *dfScratch) []Spread {
	g, columns := v.leverages.ops, dense.Transposed(white)
	second, fourth := v.moments(columns)
	variances := second
	if !v.clustered {
		variances = g.Variances(white, v.squares)
	}
	along, spreads := dense.Transposed(g.Product(v.leverages.directions, columns)), make([]Spread, white.Rows)
	for i := range spreads {
		df, determinedShare := v.bellMcCaffrey(along.Row(i), scratch)
		rows := (df + 1) * v.rowsPerUnit
		df = min(df, FewEventsDF(fourth[i]/(second[i]*second[i]), v.units))
		spreads[i] = Spread{DF: max(1, min(df, v.units-1, v.maxDF)), Rows: rows, Undetermined: determinedShare > maxDeterminedShare,
			Constant: second[i] <= roundingVariance*float64(v.scores.Rows)}
		if !spreads[i].Undetermined {
			spreads[i].SE = math.Sqrt(max(0, variances[i]) / (1 - determinedShare))
		}
	}
	return spreads
}

// moments returns Σ t² and Σ t⁴ over the units, for t their product with each column.
func (v *Variance) moments(columns dense.Matrix) (second, fourth []float64) {
	const blockUnits = 64 // stay in the first-level cache
	g, width := v.leverages.ops, dense.Padded(columns.Cols)
	sums, t := dense.New(3, width), dense.New(min(blockUnits, v.scores.Rows), columns.Cols)
	second, fourth, zeros := sums.Row(0), sums.Row(1), sums.Row(2)
	// The influence is usually triangular, so that a later coefficient has nothing of the first coordinates.
	first := 0
	for first < columns.Rows && floats.Norm(columns.Row(first), 1) == 0 {
		first++
	}
	scores, columns := v.scores.Columns(first, v.scores.Cols), columns.Slice(first, columns.Rows)
	for from := 0; from < v.scores.Rows; from += blockUnits {
		block := dense.Wide(t.Slice(0, min(blockUnits, v.scores.Rows-from)))
		g.Project(block, scores.Slice(from, from+block.Rows), dense.Wide(columns))
		g.AddSquares(second, block, zeros)
		g.Mul(t.Data, t.Data, t.Data)
		g.AddSquares(fourth, block, zeros)
	}
	return second, fourth
}

func (v *Variance) allSquares() dense.Matrix {
	v.squaresOnce.Do(func() {
		if v.clustered {
			v.squares = v.leverages.ops.Gram(v.scores)
		}
	})
	return v.squares
}

// Covariance returns that of the combinations, without the scaling for directions that have no residual.
func (v *Variance) Covariance(a dense.Matrix) dense.Matrix {
	g := v.leverages.ops
	return g.Congruent(v.allSquares(), dense.Transposed(g.Product(a, v.influence)))
}

// Precision returns that of the replicates' products. Float32 halves their time, which
// matters for many units of many columns. Its rounding must be small beside the noise in every direction.
func (v *Variance) Precision() int {
	const (
		worthHalving = 8 * cheapWork
		leastNoise   = 1e-6 // as a share of the mean variance; float32 then errs by a thousandth of a deviation
	)
	if v.boot.Precision != 0 {
		return v.boot.Precision
	}
	if int64(v.scores.Rows)*int64(v.scores.Cols)*int64(v.boot.Paths) < worthHalving {
		return 64
	}
	// The squares of a few units are a lower bound on those of all, whose mean is one after normalise.
	const unitsPerTerm = 3
	g, rank := v.leverages.ops, v.scores.Cols
	squares := g.Gram(v.scores.Slice(0, min(v.scores.Rows, unitsPerTerm*rank)))
	if _, even := g.InverseRoot(dense.Shifted(squares, -leastNoise*float64(v.scores.Rows)/float64(rank))); even {
		return 32
	}
	return 64
}

// Deviations returns each replicate less the estimate, with a row for each coefficient.
func (v *Variance) Deviations(precision int) dense.Matrix {
	g, influence := v.leverages.ops, dense.Scaled(-1, v.influence)
	if precision == 64 && v.scores.Rows < v.boot.Paths {
		return v.boot.multiply(g.Product(v.scores, dense.Transposed(influence)), v.keys, precision) // the same, with a smaller product
	}
	return g.Product(influence, v.boot.multiply(v.scores, v.keys, precision))
}
