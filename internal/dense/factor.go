package dense

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack/lapack64"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/kernel"
)

// Orthogonalise runs Gram-Schmidt, in order, on vectors with inner products
// gram. Row j of the result is vector j less its projection on the accepted
// vectors before it, as a combination of the vectors. accept gets that
// remainder and its squared length; an accepted one is scaled to length one.
//
// With every vector accepted this is the inverse Cholesky factor. gonum's
// rank-revealing factorisations reorder, and so cannot drop the later column.
func (g Algebra) Orthogonalise(gram Matrix, accept func(j int, remainder []float64, squared float64) bool) Matrix {
	n := gram.Rows
	out, along, accepted := New(n, n), make([]float64, n), make([]float64, n)
	end := 0 // no vector from here on has been accepted, which spares a matrix of low rank most of the work
	for j := range n {
		earlier, row := out.Slice(0, end).Columns(0, Padded(end)), out.Row(j)
		g.MulVec(along[:end], earlier, Wide(gram).Row(j)[:Padded(end)])
		floats.Mul(along[:end], accepted[:end])
		g.Project(out.Slice(j, j+1).Columns(0, Padded(end)), kernel.RowMatrix(along[:end]), earlier)
		floats.Scale(-1, row[:end])
		row[j] = 1
		if squared := gram.Row(j)[j] - floats.Dot(along[:end], along[:end]); accept(j, row, squared) {
			floats.Scale(1/math.Sqrt(squared), row)
			accepted[j], end = 1, j+1
		}
	}
	return out
}

// InverseRoot returns an upper triangular t with t'h t = I, if h is positive definite.
func (g Algebra) InverseRoot(h Matrix) (t Matrix, ok bool) {
	ok = true
	t = g.Orthogonalise(h, func(j int, _ []float64, squared float64) bool {
		ok = ok && squared > 1e-13*math.Abs(h.Row(j)[j])
		return ok
	})
	return Transposed(t), ok
}

// Eigen returns the eigenvalues of a finite symmetric matrix in ascending
// order, and its eigenvectors as columns.
func Eigen(h Matrix) (values []float64, vectors Matrix, ok bool) {
	var symmetric mat.SymDense
	symmetric.SetRawSymmetric(blas64.Symmetric{N: h.Rows, Stride: h.Stride, Data: h.Data, Uplo: blas.Upper})
	var eigen mat.EigenSym
	if !Finite(h.Data...) || !eigen.Factorize(&symmetric, true) {
		return nil, Matrix{}, false
	}
	vectors = New(h.Rows, h.Rows)
	eigen.VectorsTo(Gonum(vectors))
	return eigen.Values(nil), vectors, true
}

// Inverse returns that of a finite matrix whose symmetric part is the identity. No such matrix is singular.
func Inverse(m Matrix) Matrix {
	inverse := New(m.Rows, m.Rows)
	_ = Gonum(inverse).Inverse(Gonum(m)) // its error only warns of the condition number
	return inverse
}

// Power returns a power of a symmetric matrix, leaving out the directions in which it is only rounding.
func (g Algebra) Power(m Matrix, power float64) Matrix {
	const rounding = 1e-14
	values, vectors, ok := Eigen(m)
	if !ok {
		return Identity(m.Rows)
	}
	scaled, least := Transposed(vectors), rounding*Trace(m)
	for i, value := range values {
		factor := 0.0
		if value > least {
			factor = math.Pow(value, power)
		}
		floats.Scale(factor, scaled.Row(i))
	}
	return g.Product(vectors, scaled)
}

// Solve returns the inverse of the square a, times b. It overwrites both. If a is singular, the result is not finite.
func Solve(a, b Matrix) Matrix {
	lu, pivots := Gonum(a).RawMatrix(), make([]int, a.Rows)
	lapack64.Getrf(lu, pivots)
	lapack64.Getrs(blas.NoTrans, lu, Gonum(b).RawMatrix(), pivots)
	return b
}

// InverseUpper returns the inverse of an upper triangular matrix, by back substitution.
func (g Algebra) InverseUpper(t Matrix) Matrix {
	n := t.Rows
	inverse := New(n, n)
	for i := n - 1; i >= 0; i-- {
		right := Wide(inverse).Columns(i&^7, Padded(n))
		g.Project(right.Slice(i, i+1), kernel.RowMatrix(t.Row(i)[i+1:]), right.Slice(i+1, n))
		inverse.Row(i)[i] = -1
		floats.Scale(-1/t.Row(i)[i], inverse.Row(i)[i:])
	}
	return inverse
}

// Factor returns f with f'f = h, for a positive semidefinite h. It has as many
// rows as h has rank, where a pivot under the given floor counts as zero. This
// is Cholesky's method with the largest pivot first.
func (g Algebra) Factor(h Matrix, floor float64) Matrix {
	f, left := New(h.Rows, h.Cols), make([]float64, h.Rows)
	for j := range left {
		left[j] = h.Row(j)[j]
	}
	rank := 0
	for ; rank < h.Rows; rank++ {
		pivot := floats.MaxIdx(left)
		if !(left[pivot] > floor) {
			break
		}
		row, earlier := f.Row(rank), f.Slice(0, rank)
		g.AddOuter(Wide(f.Slice(rank, rank+1)), earlier.Columns(pivot, pivot+1), Wide(earlier))
		floats.SubTo(row, h.Row(pivot), row)
		floats.Scale(1/math.Sqrt(left[pivot]), row)
		for j, v := range row {
			left[j] -= v * v
		}
		left[pivot] = 0
	}
	return f.Slice(0, rank)
}
