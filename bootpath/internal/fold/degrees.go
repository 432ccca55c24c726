package fold

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// dfScratch is the memory for one combination at a time.
type dfScratch struct {
	// lengths holds |b|² for each known unit, and b a row for some of them.
	lengths []float64
	// factors holds the multiple of each direction that goes into its unit's b.
	factors []float64
	b       dense.Matrix
	// oneDirectionEach is true of rows, whose b then take one call.
	oneDirectionEach bool
}

func newDFScratch(l *leverages) *dfScratch {
	rank := l.directions.Cols
	// The sum over pairs of m units costs m * rank * min(m, rank), and is held to a few dozen microseconds.
	const work = cheapWork / 4
	most := max(work/(rank*rank), min(rank, int(math.Sqrt(work/float64(rank)))))
	oneEach := true
	for k, unit := range l.units {
		oneEach = oneEach && unit.end == k+1
	}
	return &dfScratch{make([]float64, len(l.units)), make([]float64, len(l.gain)), dense.New(min(most, len(l.units)), rank), oneEach}
}

// bellMcCaffrey returns the degrees of freedom of a combination a of length one,
// and the share of it that lies in directions without a residual. along holds its
// product with each direction. With e[k] = a' A[k] a and b[k] = A[k] (I - A[k])^(-1/2) a,
//
//	df = (Σ e[k])² / (Σ e[k]² + Σ over k ≠ l of (b[k]' b[l])²)
//
// This is Bell and McCaffrey's (2002) rule, as in R's clubSandwich.
func (v *Variance) bellMcCaffrey(along []float64, scratch *dfScratch) (df, determinedShare float64) {
	l := &v.leverages
	var known, squares, withLight, lightSquares float64
	first := 0
	for k, unit := range l.units {
		var e, length float64
		for j := first; j < unit.end; j++ {
			y, gain := along[j]*along[j], l.gain[j]
			if gain == 0 {
				determinedShare += y
			}
			scratch.factors[j] = l.sign[j] * gain * along[j]
			e, length = e+l.sign[j]*y, length+y*gain*gain*l.size[j]
		}
		known, squares, withLight, lightSquares = known+e, squares+e*e, withLight+e*unit.lightShare, lightSquares+unit.lightShare*unit.lightShare
		scratch.lengths[k], first = length, unit.end
	}
	light := 0.0
	if v.hasLight {
		light = max(0, 1-known-determinedShare)
	}
	// Each unit has its share of the light part on top of its own e.
	squares += 2*light*withLight + light*light*(lightSquares+v.otherLightSquares)
	if squares += l.sumOverPairs(scratch); squares == 0 {
		return math.Inf(1), determinedShare
	}
	return (known + light) * (known + light) / squares, determinedShare
}

// sumOverPairs returns the sum over k ≠ l of (b[k]' b[l])².
func (l *leverages) sumOverPairs(scratch *dfScratch) float64 {
	b := l.vectorsOfUnits(scratch)
	if b.Rows < 2 {
		return 0
	}
	lengths := scratch.lengths[:b.Rows]
	l.ops.Dots(lengths, 1, dense.Wide(b), dense.Wide(b))
	// b'b and b b' have the same sum of squares, so take the smaller.
	if b.Rows < b.Cols {
		b = dense.Transposed(b)
	}
	products := l.ops.Gram(b).Data
	return max(0, floats.Dot(products, products)-floats.Dot(lengths, lengths))
}

// vectorsOfUnits returns b[k] as rows. If the units are too many, it takes
// those with a large b. The others change df only where it is large.
func (l *leverages) vectorsOfUnits(scratch *dfScratch) dense.Matrix {
	least := 0.0
	if len(l.units) > scratch.b.Rows {
		least = floats.Sum(scratch.lengths) / float64(scratch.b.Rows)
	} else if scratch.oneDirectionEach {
		l.ops.Scale(dense.Wide(scratch.b), scratch.factors, dense.Wide(l.directions))
		return scratch.b
	}
	count, first := 0, 0
	for k, unit := range l.units {
		if scratch.lengths[k] > least && count < scratch.b.Rows {
			b := scratch.b.Row(count)
			clear(b)
			l.ops.AddRows(dense.WideVector(b), scratch.factors[first:unit.end], dense.Wide(l.directions.Slice(first, unit.end)))
			count++
		}
		first = unit.end
	}
	return scratch.b.Slice(0, count)
}

// FewEventsDF limits the degrees of freedom by concentration, which is Σ t⁴ / (Σ t²)² over the units. Where
// a few units carry most of the squares, as a few events do, the variance is as noisy as their number says.
func FewEventsDF(concentration, units float64) float64 {
	if excess := concentration - 1/units; excess > 0 {
		return 2 / excess
	}
	return math.Inf(1)
}
