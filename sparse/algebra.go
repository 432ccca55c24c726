package sparse

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/kernel"
)

const (
	// streamRows is the number of rows of the table that a product reads at once.
	// It walks along all of them together, and a core prefetches only so many.
	streamRows = 8
	// panelRows is the same for a panel, whose rows are short enough for more to stay in cache.
	panelRows = 64
	// A column is aliased if others explain all but this share of its sum of squares.
	// What is left is found by subtraction, so a much smaller share could be rounding.
	aliasedShare = 1e-10
)

// Second seeds of the random generators. They are arbitrary, so that a caller who
// simulates data from the same first seed does not get the same numbers.
const (
	searchStream = 0x5e1ec7ed5e1ec7ed
	splitStream  = 0x5b117ed05b117ed0
)

func newRandom(seed, stream uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, stream)) }

// repeated views v as every row of a matrix.
func repeated(v []float64, count int) matrix { return matrix{Data: v, Rows: count, Cols: len(v)} }

// addRows adds x'c to sum.
func addRows(ops dense.Algebra, sum []float64, x matrix, c []float64) {
	for i := 0; i < x.Rows; i += streamRows {
		end := min(i+streamRows, x.Rows)
		ops.AddOuter(kernel.RowMatrix(sum), dense.AsColumn(c[i:end]), x.Slice(i, end))
	}
}

// thinned views evenly spaced rows of x: all, or at least the given number.
func thinned(x matrix, count int) matrix {
	step := max(1, min(x.Rows/count, math.MaxInt32/x.Stride))
	return matrix{Data: x.Data, Rows: x.Rows / step, Cols: x.Cols, Stride: x.Stride * step}
}

// leadingEigen estimates the top eigenvalue of x'x/n from below, with its
// vector, by power iteration orthogonal to the unit vectors in known.
func leadingEigen(ops dense.Algebra, x matrix, known [][]float64, iterations int, random *rand.Rand) (value float64, vector []float64) {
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

// submatrix copies the listed rows and columns of a square matrix.
func submatrix(m matrix, list []int) matrix {
	out := dense.New(len(list), len(list))
	for i, l := range list {
		pickInto(out.Row(i), m.Row(l), list)
	}
	return out
}

// place sets dst[list[i]] = src[i], which undoes pick.
func place(dst, src []float64, list []int) {
	for i, l := range list {
		dst[l] = src[i]
	}
}
