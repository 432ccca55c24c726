package bootpath

import (
	"cmp"
	"math"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// judgedVariance comes from the replicates, but each combination has its own degrees of freedom, or its own reason to have no interval.
type judgedVariance struct {
	ops        dense.Algebra
	deviations dense.Matrix
	// judge is given a sparse combination. It sets rowsDF, or Undetermined and why.
	judge func(index []int32, factors []float64) spread
	// groups, if not nil, says which coefficients can be compared.
	groups []int32
}

func (v judgedVariance) of(a dense.Matrix) []spread {
	combined, spreads := replicates{Matrix: v.deviations}.combined(v.ops, a), make([]spread, a.Rows)
	var index []int32
	var factors []float64
	for i := range spreads {
		if index, factors = index[:0], factors[:0]; isAllTerms(a) {
			index, factors = append(index, int32(i)), append(factors, 1)
		}
		for j := range a.Cols {
			if factor := a.Row(i)[j]; factor != 0 {
				index, factors = append(index, int32(j)), append(factors, factor)
			}
		}
		s := v.judge(index, factors)
		if !s.Undetermined {
			s.SE, s.DF = rootMeanSquare(combined.Row(i)), min(s.rowsDF, float64(combined.Cols))
		}
		spreads[i] = s
	}
	return spreads
}

func (v judgedVariance) covariance(a dense.Matrix, spreads []spread) dense.Matrix {
	return scaledTo(v.ops.Gram(dense.Transposed(v.ops.Product(a, v.deviations))), spreads)
}

// ofCombinations returns the variance of the combinations in a, which have the given deviations.
func (v judgedVariance) ofCombinations(a *Sparse, deviations dense.Matrix) judgedVariance {
	return judgedVariance{ops: v.ops, deviations: deviations, judge: func(index []int32, factors []float64) spread {
		var terms []int32
		var sums []float64
		place := map[int32]int{}
		for k, i := range index {
			for entry := a.Starts[i]; entry < a.Starts[i+1]; entry++ {
				term := a.Indices[entry]
				if _, isKnown := place[term]; !isKnown {
					place[term], terms, sums = len(terms), append(terms, term), append(sums, 0)
				}
				sums[place[term]] += factors[k] * a.Values[entry]
			}
		}
		return v.judge(terms, sums)
	}}
}

// judgeByTerms gives a combination the degrees of freedom that it would have if its terms were independent, by Satterthwaite's rule.
func judgeByTerms(terms []spread, index []int32, factors []float64) spread {
	var variance, noise float64
	var out spread
	for k, j := range index {
		switch s := terms[j]; {
		case factors[k] == 0 || s.dropped:
		case s.Undetermined:
			out.Undetermined, out.why = true, cmp.Or(out.why, s.why)
		default:
			part := factors[k] * s.SE * factors[k] * s.SE
			variance, noise = variance+part, noise+part*part/s.rowsDF
		}
	}
	if out.Undetermined {
		return out
	}
	if noise > 0 {
		return spread{rowsDF: variance * variance / noise}
	}
	return spread{rowsDF: math.Inf(1)}
}
