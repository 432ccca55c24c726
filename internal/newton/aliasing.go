package newton

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// Aliasing says how earlier columns have determined the dropped ones in every row so far.
type Aliasing struct {
	// Column a of Aliases is the a-th dropped column less the combination that determines it.
	Aliases dense.Matrix
	// A row is novel if its product with column a exceeds Limits[a].
	Limits []float64
}

const (
	// A column is aliased if what the earlier ones leave of it is this share of
	// its standard deviation, as in R, or is no more than rounding.
	aliasTolerance = 1e-7
	// limitFactor is how far one row may exceed a tolerance for the root mean square.
	limitFactor = 30

	// Gram-Schmidt on a Gram matrix resolves only half of the digits. A remainder
	// under unresolved times the whole, in squares, is rounding, and one under resolved needs another round.
	unresolved, resolved = 1e-12, 1e-6
	// maxAliasRounds is more than the three rounds that any decision has been seen to need.
	maxAliasRounds = 8
)

// FirstBroken takes a row's products with the Aliases, and returns the first that the row does not obey, or -1.
func (a *Aliasing) FirstBroken(products []float64) int {
	for i, limit := range a.Limits {
		if math.Abs(products[i]) > limit {
			return i
		}
	}
	return -1
}

// WithIntercept returns a padded copy of the features x, after a column of ones if there is one more term.
func WithIntercept(x dense.Matrix, terms int) dense.Matrix {
	out, first := dense.New(x.Rows, terms), terms-x.Cols
	dense.Copy(out.Columns(first, terms), x)
	for i := 0; first > 0 && i < x.Rows; i++ {
		out.Row(i)[0] = 1
	}
	return out
}

// Widen adds to the basis the directions that the rows x, with the intercept's column,
// bring to life, and reports whether there were any. If so, the step on trial is given up.
func (s *Solver) Widen(x dense.Matrix) bool {
	before := s.Point.Rank()
	if len(s.Point.Dropped) == 0 || x.Rows == 0 {
		return false
	}
	peak, deviation := columnSizes(s.Problem.Ops, x)
	if s.revive(x, peak, deviation); s.Point.Rank() == before {
		return false
	}
	s.Point.Theta, s.Line = s.Line.From, Line{From: s.Line.From, Step: dense.Vector(s.Point.Rank())}
	s.rebasePrior(dense.Resized(dense.Identity(before), before, s.Point.Rank()))
	return true
}

// A revival tests the aliases against some rows.
type revival struct {
	ops             dense.Algebra
	x               dense.Matrix
	peak, deviation []float64

	dropped []int
	limits  []float64
	// Row a of vectors is the alias of dropped[a], less its projection on the earlier ones that are alive.
	vectors dense.Matrix
	alive   []bool
}

// revive moves to the basis those aliases that x does not obey, the earliest first.
func (s *Solver) revive(x dense.Matrix, peak, deviation []float64) {
	r := revival{s.Problem.Ops, x, peak, deviation, s.Point.Dropped, s.Aliasing.Limits,
		dense.Transposed(s.Aliasing.Aliases), make([]bool, len(s.Point.Dropped))}
	for range maxAliasRounds {
		if r.orthogonalise() {
			break
		}
	}

	basis := dense.Transposed(s.Point.Basis)
	aliases, products := dense.New(0, x.Cols), make([]float64, x.Rows)
	s.Point.Dropped, s.Aliasing.Limits = nil, nil
	for a, j := range r.dropped {
		v := r.vectors.Row(a)
		if r.alive[a] {
			basis = dense.WithRow(basis, v)
			continue
		}
		floats.Scale(1/v[j], v)
		r.ops.MulVec(products, x, v)
		aliases, s.Point.Dropped = dense.WithRow(aliases, v), append(s.Point.Dropped, j)
		s.Aliasing.Limits = append(s.Aliasing.Limits, max(limitFactor*r.tolerance(a), 2*floats.Norm(products, math.Inf(1))))
	}
	s.Point.Basis, s.Aliasing.Aliases = dense.Transposed(basis), dense.Transposed(aliases)
}

// size bounds the product of vector a with any row.
func (r *revival) size(a int) (sum float64) {
	for j, c := range r.vectors.Row(a) {
		sum += math.Abs(c) * r.peak[j]
	}
	return sum
}

// tolerance is the root mean square product with the rows under which vector a is an alias.
func (r *revival) tolerance(a int) float64 {
	column := r.dropped[a]
	own := math.Abs(r.vectors.Row(a)[column])
	return max(own*r.limits[a]/limitFactor, own*aliasTolerance*r.deviation[column], rounding*r.size(a))
}

// orthogonalise runs one round of Gram-Schmidt from the last round's remainders, and reports whether no decision was close.
func (r *revival) orthogonalise() (settled bool) {
	for a := range r.alive {
		if size := r.size(a); size > tiny {
			floats.Scale(1/size, r.vectors.Row(a))
		}
	}
	gram := r.meanSquares()
	settled = true
	combinations := r.ops.Orthogonalise(gram, func(a int, _ []float64, squared float64) bool {
		whole, least := gram.Row(a)[a], r.tolerance(a)
		r.alive[a] = squared > unresolved*whole && squared > least*least
		settled = settled && (r.alive[a] && squared > resolved*whole || whole <= least*least)
		return r.alive[a]
	})
	// Each remainder is a multiple of its own vector, less a combination of those that are alive.
	own, end := dense.Vector(len(r.alive)), 0
	for a, alive := range r.alive {
		if own[a], combinations.Row(a)[a] = combinations.Row(a)[a], 0; alive {
			end = a + 1
		}
	}
	remainders := r.ops.Product(combinations.Columns(0, end), r.vectors.Slice(0, end))
	r.ops.AXPY(remainders, own, r.vectors)
	r.vectors = remainders
	r.eliminateDropped()
	return settled
}

// meanSquares returns the mean over the rows x of z z', where z holds the products of x with the vectors.
func (r *revival) meanSquares() dense.Matrix {
	const blockRows = 256 // few enough to stay in cache
	axes := dense.Transposed(r.vectors)
	gram, depths := dense.New(axes.Cols, axes.Cols), dense.Depths(nil, axes)
	z, diagonal := dense.New(min(blockRows, r.x.Rows), axes.Cols), dense.Diagonal(axes)
	for from := 0; from < r.x.Rows; from += blockRows {
		block := z.Slice(0, min(blockRows, r.x.Rows-from))
		if diagonal == nil {
			r.ops.MulUpper(block, r.x.Slice(from, from+block.Rows), axes, depths)
		}
		for i := 0; diagonal != nil && i < block.Rows; i++ {
			r.ops.Mul(dense.Wide(block).Row(i), dense.Wide(r.x).Row(from+i), dense.WideVector(diagonal)) // the first round only scales the columns
		}
		r.ops.AddGram(gram, block)
	}
	dense.Mirror(gram)
	floats.Scale(1/float64(r.x.Rows), gram.Data)
	return gram
}

// eliminateDropped rids each vector of the dropped columns but its own, which an
// earlier round may have taken to be alive.
func (r *revival) eliminateDropped() {
	for a, j := range slices.Backward(r.dropped) {
		for later := a + 1; !r.alive[a] && later < len(r.dropped); later++ {
			if v := r.vectors.Row(later); v[j] != 0 {
				floats.AddScaled(v, -v[j]/r.vectors.Row(a)[j], r.vectors.Row(a))
				v[j] = 0
			}
		}
	}
}
