package newton

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/plain"
)

// Scales are the sizes of the first rows, by which steps are judged and named.
type Scales struct {
	// Peak is each column's largest magnitude, and Deviation its standard
	// deviation. Both are 1 for coefficients that have no column.
	Peak, Deviation []float64
	// Outcome is the mean of a count if that is under 1, and otherwise 1.
	Outcome float64
}

// tiny is far below any value that matters, and can be divided by.
const tiny = 1e-300

// columnSizes returns the largest magnitude and the standard deviation of each column of the padded x.
func columnSizes(g dense.Algebra, x dense.Matrix) (peak, deviation []float64) {
	const blockRows = 64 // few enough for the first-level cache
	block, largest := dense.New(min(blockRows, x.Rows), x.Cols), dense.New(min(blockRows, x.Rows), x.Cols)
	eachBlock := func(visit func(part dense.Matrix, cells []float64)) {
		for from := 0; from < x.Rows; from += blockRows {
			part := x.Slice(from, min(from+blockRows, x.Rows))
			visit(part, part.Data[:part.Rows*part.Stride])
		}
	}
	mean, shares := dense.Vector(x.Cols), slices.Repeat([]float64{1 / float64(x.Rows)}, block.Rows)
	eachBlock(func(part dense.Matrix, cells []float64) {
		g.AddRows(dense.WideVector(mean), shares[:part.Rows], dense.Wide(part))
		negated, most := block.Data[:len(cells)], largest.Data[:len(cells)]
		g.Mul(negated, cells, dense.MinusOne)
		g.Max(most, most, negated)
		g.Max(most, most, cells)
	})
	peak, deviation = dense.Vector(x.Cols), dense.Vector(x.Cols)
	for i := range largest.Rows {
		g.Max(peak, peak, largest.Row(i))
	}
	// The squares of the values themselves could underflow, so they are taken over the peak.
	inverse, zeros, unused := dense.Vector(x.Cols), dense.WideVector(dense.Vector(x.Cols)), dense.New(2, block.Rows)
	for j := range inverse {
		inverse[j] = 1 / max(peak[j], tiny)
	}
	eachBlock(func(part dense.Matrix, _ []float64) {
		scaled := block.Slice(0, part.Rows)
		g.Standardize(scaled, unused.Row(0)[:part.Rows], unused.Row(1)[:part.Rows], part, dense.WideVector(mean), dense.WideVector(inverse), zeros)
		g.AddSquares(dense.WideVector(deviation), dense.Wide(scaled), zeros)
	})
	for j, sum := range deviation {
		deviation[j] = peak[j] * math.Sqrt(sum/float64(x.Rows))
	}
	return peak, deviation
}

// Size returns the largest product of one of the coefficients with its column.
func (s *Scales) Size(coefficients []float64) (size float64) {
	for j, peak := range s.Peak {
		size = max(size, math.Abs(coefficients[j])*cmp.Or(peak, 1))
	}
	return size
}

// isUnder reports whether a change of the coefficients is at most that share of them.
func (s *Solver) isUnder(share float64, change []float64) bool {
	return s.Scales.Size(change) <= share*s.Scales.Size(s.Line.From)
}

// LeadingTerms names the few terms that do the most in a change of the coefficients.
func (s *Solver) LeadingTerms(change []float64) string {
	const (
		mostNames = 3
		// A term is named beside the first if its effect is at least this share of the first's.
		leastShare = 0.25
		// The intercept moves with most other terms, and is named only if it moves alone.
		interceptDeviation = 1e-6
	)
	effects, order := make([]float64, len(change)), make([]int, len(change))
	for j := range change {
		deviation := cmp.Or(s.Scales.Deviation[j], 1) // zero for a column that came alive later
		if j == 0 && s.Problem.Objective.Traits().Intercept {
			deviation = interceptDeviation
		}
		effects[j], order[j] = math.Abs(change[j])*deviation, j
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(effects[b], effects[a]) })
	var names []string
	for _, j := range order[:min(mostNames, len(order))] {
		if len(names) == 0 || effects[j] > leastShare*effects[order[0]] {
			names = append(names, plain.Text(s.Problem.Terms[j]))
		}
	}
	return strings.Join(names, ", ")
}
