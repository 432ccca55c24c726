package bootpath

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/internal/dense"
)

// aliasing lists the columns that earlier columns have determined in every row so far.
type aliasing struct {
	dropped []int
	// Column a of aliases is dropped[a] less the combination that determines it.
	// A row is novel if its product with that exceeds limits[a].
	aliases dense.Matrix
	limits  []float64
}

const (
	// A column is aliased if what the earlier ones leave of it is this share of
	// its standard deviation, as in R, or is no more than rounding.
	aliasTolerance    = 1e-7
	roundingTolerance = 1e-14
	// limitFactor is how far one row may exceed a tolerance for the root mean square.
	limitFactor = 30
)

func (a *aliasing) layout(c *codec.Codec, terms int) {
	codec.List(c, &a.dropped, func(j *int) { codec.Int(c, j, terms-1) })
	codec.List(c, &a.limits, func(limit *float64) { c.Float(limit) })
	layoutSized(c, &a.aliases, terms, terms)
	c.Check(len(a.limits) == len(a.dropped) && a.aliases.Cols == len(a.dropped), "aliasing")
}

// allAliased is the state before any row.
func allAliased(terms int) aliasing {
	a := aliasing{make([]int, terms), dense.Identity(terms), make([]float64, terms)}
	for j := range a.dropped {
		a.dropped[j] = j
	}
	return a
}

// isNovel takes a row's products with the aliases.
func (a *aliasing) isNovel(products []float64) bool {
	for i, limit := range a.limits {
		if math.Abs(products[i]) > limit {
			return true
		}
	}
	return false
}

// columnSizes returns each column's largest magnitude and standard deviation.
func columnSizes(x dense.Matrix) (peak, deviation []float64) {
	peak, deviation = make([]float64, x.Cols), make([]float64, x.Cols)
	mean := make([]float64, x.Cols)
	for i := range x.Rows {
		for j, v := range x.Row(i) {
			if mean[j] += v; math.Abs(v) > peak[j] {
				peak[j] = math.Abs(v)
			}
		}
	}
	inverse := make([]float64, x.Cols)
	for j := range mean {
		mean[j], inverse[j] = mean[j]/float64(x.Rows), 1/max(peak[j], 1e-300)
	}
	for i := range x.Rows {
		for j, v := range x.Row(i) {
			v = (v - mean[j]) * inverse[j]
			deviation[j] += v * v
		}
	}
	for j, sum := range deviation {
		deviation[j] = peak[j] * math.Sqrt(sum/float64(x.Rows))
	}
	return peak, deviation
}

// extend moves to the basis those aliases that x does not obey, the earliest first.
//
// One round of Gram-Schmidt on a Gram matrix resolves only half the digits. So
// each round starts from the last one's remainders, until no decision is close.
func (p *plan) extend(f *frame, x dense.Matrix) {
	if len(f.dropped) == 0 || x.Rows == 0 {
		return
	}
	peak, deviation := columnSizes(x)
	vectors := dense.Transposed(f.aliases)
	size := func(v []float64) (sum float64) {
		for j, c := range v {
			sum += math.Abs(c) * peak[j]
		}
		return sum
	}
	tolerance := func(a int, v []float64) float64 {
		own := math.Abs(v[f.dropped[a]])
		return max(own*f.limits[a]/limitFactor, own*aliasTolerance*deviation[f.dropped[a]], roundingTolerance*size(v))
	}
	alive := make([]bool, len(f.dropped))
	for round, settled := 0, false; !settled && round < 8; round++ {
		for a := range alive {
			if total := size(vectors.Row(a)); total > 1e-300 {
				floats.Scale(1/total, vectors.Row(a))
			}
		}
		gram := p.gramOf(x, dense.Transposed(vectors))
		settled = true
		combinations := p.Orthogonalise(gram, func(a int, _ []float64, squared float64) bool {
			whole, least := gram.Row(a)[a], tolerance(a, vectors.Row(a))
			alive[a] = squared > 1e-12*whole && squared > least*least
			settled = settled && (alive[a] && squared > 1e-6*whole || whole <= least*least)
			return alive[a]
		})
		vectors = p.Product(combinations, vectors)
		eliminate(vectors, f.dropped, alive)
	}

	basis, rest := dense.Transposed(f.basis), aliasing{}
	grown, aliases := dense.Resized(basis, len(peak), len(peak)), dense.New(len(alive), len(peak))
	rank, products := basis.Rows, make([]float64, x.Rows)
	for a, j := range f.dropped {
		v := vectors.Row(a)
		if alive[a] {
			copy(grown.Row(rank), v)
			rank++
			continue
		}
		floats.Scale(1/v[j], v)
		p.MulVec(products, x, v)
		copy(aliases.Row(len(rest.dropped)), v)
		rest.dropped = append(rest.dropped, j)
		rest.limits = append(rest.limits, max(limitFactor*tolerance(a, v), 2*floats.Norm(products, math.Inf(1))))
	}
	rest.aliases = dense.Transposed(aliases.Slice(0, len(rest.dropped)))
	f.basis, f.aliasing = dense.Transposed(grown.Slice(0, rank)), rest
}

// eliminate rids each vector of the dropped columns but its own, which an
// earlier round may have taken to be alive.
func eliminate(vectors dense.Matrix, columns []int, alive []bool) {
	for a, j := range slices.Backward(columns) {
		for later := a + 1; !alive[a] && later < len(columns); later++ {
			if v := vectors.Row(later); v[j] != 0 {
				floats.AddScaled(v, -v[j]/vectors.Row(a)[j], vectors.Row(a))
				v[j] = 0
			}
		}
	}
}

// gramOf returns the mean over the rows x of z z', where z = basis' x.
func (p *plan) gramOf(x, basis dense.Matrix) dense.Matrix {
	const block = 256
	gram, z := dense.New(basis.Cols, basis.Cols), dense.New(min(block, x.Rows), basis.Cols)
	depths := dense.Depths(nil, basis)
	for from := 0; from < x.Rows; from += block {
		rows := z.Slice(0, min(block, x.Rows-from))
		p.MulUpper(rows, x.Slice(from, from+rows.Rows), basis, depths)
		p.AddLower(gram, rows, rows)
	}
	dense.Mirror(gram)
	floats.Scale(1/float64(x.Rows), gram.Data)
	return gram
}
