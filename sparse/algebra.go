package sparse

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/kernel"
)

const (
	// streamRows is the height of a block read from memory. The products walk
	// down its columns, and a core prefetches only so many rows at once.
	streamRows = 8
	// panelRows is the height of a block of a panel, which is narrow.
	panelRows = 64
	// aliased is the share of a column's sum of squares under which other columns count as determining it.
	aliased = 1e-10
)

// Streams of random numbers, unlike those that a caller's simulation is likely to use.
const (
	searchStream = 0x5e1ec7ed5e1ec7ed
	splitStream  = 0x5b117ed05b117ed0
)

func newRandom(seed, stream uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, stream)) }

// repeated views v as every row of a matrix.
func repeated(v []float64, rows int) matrix { return matrix{Data: v, Rows: rows, Cols: len(v)} }

// addRows adds x'c to sum.
func addRows(ops kernel.Ops[float64], sum []float64, x matrix, c []float64) {
	for i := 0; i < x.Rows; i += streamRows {
		end := min(i+streamRows, x.Rows)
		ops.AddOuter(kernel.RowMatrix(sum), dense.AsColumn(c[i:end]), x.Slice(i, end))
	}
}

// thinned views evenly spaced rows of x: all, or at least the given number.
func thinned(x matrix, rows int) matrix {
	step := max(1, min(x.Rows/rows, math.MaxInt32/x.Stride))
	return matrix{Data: x.Data, Rows: x.Rows / step, Cols: x.Cols, Stride: x.Stride * step}
}

// leadingEigen estimates the top eigenvalue of x'x/n from below, with its
// vector, by power iteration at right angles to the unit vectors in known.
func leadingEigen(ops kernel.Ops[float64], x matrix, known [][]float64, iterations int, random *rand.Rand) (value float64, vector []float64) {
	vector, u := make([]float64, x.Cols), make([]float64, x.Rows)
	for j := range vector {
		vector[j] = random.NormFloat64()
	}
	for i := 0; ; i++ {
		for _, v := range known {
			floats.AddScaled(vector, -floats.Dot(v, vector), v)
		}
		length := floats.Norm(vector, 2)
		if length == 0 {
			return 0, vector
		}
		if floats.Scale(1/length, vector); i == iterations {
			return length / float64(x.Rows), vector
		}
		ops.MulVec(u, x, vector)
		clear(vector)
		addRows(ops, vector, x, u)
	}
}

// gram returns x' diag(h) x, for an x of whole vectors. A nil h stands for ones.
func gram(ops kernel.Ops[float64], x matrix, h []float64) matrix {
	g, scaled := kernel.NewMatrix[float64](x.Cols, x.Cols), kernel.NewMatrix[float64](panelRows, x.Cols)
	for i := 0; i < x.Rows; i += panelRows {
		left := x.Slice(i, min(i+panelRows, x.Rows))
		right := left
		if h != nil {
			right = scaled.Slice(0, left.Rows)
			ops.Scale(right, h[i:i+left.Rows], left)
		}
		dense.Algebra{Ops: ops}.AddLower(g, left, right)
	}
	dense.Mirror(g)
	return g
}

// An inverse is minus the inverse of a symmetric matrix, over some of its
// columns; the others hold zeros. Unlike a Cholesky factor it sets dependent
// columns aside, and prices and makes the removal of a column in O(k²).
type inverse struct {
	matrix
	ops         kernel.Ops[float64]
	row, factor []float64
}

// invert sweeps a in place, in order, but for the columns that are out. It
// returns the others that it had to skip, because earlier ones determine them.
func invert(ops kernel.Ops[float64], a matrix, out []bool) (v inverse, skipped []int) {
	v = inverse{a, ops, make([]float64, a.Cols), make([]float64, a.Cols)}
	diagonal := make([]float64, a.Cols)
	for j := range diagonal {
		diagonal[j] = v.diagonal(j)
	}
	for j := range diagonal {
		pivot := v.diagonal(j)
		if out[j] || !(pivot > aliased*diagonal[j]) {
			if v.set(j, 0); !out[j] {
				skipped = append(skipped, j)
			}
			continue
		}
		v.eliminate(j)
		v.set(j, 1/pivot)
		v.Row(j)[j] = -1 / pivot
	}
	return v, skipped
}

func (v *inverse) diagonal(j int) float64 { return v.Data[j*v.Stride+j] }

// eliminate leaves the Schur complement of column j, and the column's old values in v.row.
func (v *inverse) eliminate(j int) {
	copy(v.row, v.Row(j))
	floats.ScaleTo(v.factor, -1/v.row[j], v.row)
	v.ops.AXPY(v.matrix, v.factor, repeated(v.row, v.Rows))
}

// set makes row and column j a multiple of v.row.
func (v *inverse) set(j int, multiple float64) {
	for l, value := range v.row {
		v.Row(j)[l], v.Row(l)[j] = multiple*value, multiple*value
	}
}

// remove takes column j out, and moves the minimiser w of the quadratic to match.
func (v *inverse) remove(j int, w []float64) {
	v.eliminate(j)
	v.set(j, 0)
	floats.AddScaled(w, w[j], v.factor)
	w[j] = 0
}
