// Package dense is the small-matrix algebra of the solvers, on the vector kernels.
//
// The operands of [Algebra] come from [New], and so are padded with zeros to whole
// vectors. Products run over the padding instead of finishing rows in scalar code.
package dense

import (
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/kernel"
)

// A Matrix is row-major.
type Matrix = kernel.Matrix[float64]

// New returns zeros.
func New(rows, cols int) Matrix { return kernel.NewMatrix[float64](rows, cols) }

// Padded rounds a number of columns up to whole vectors.
func Padded(cols int) int { return (cols + 7) &^ 7 }

// Wide returns m with its padding.
func Wide(m Matrix) Matrix { return m.Columns(0, Padded(m.Cols)) }

// Vector returns zeros with room for their padding.
func Vector(n int) []float64 { return make([]float64, n, Padded(n)) }

// WideVector returns a Vector with its padding.
func WideVector(v []float64) []float64 { return v[:Padded(len(v))] }

// Resized copies m into the top left of a new matrix that is no smaller.
func Resized(m Matrix, rows, cols int) Matrix {
	out := New(rows, cols)
	for i := range m.Rows {
		copy(out.Row(i), m.Row(i))
	}
	return out
}

// Identity returns the n by n identity.
func Identity(n int) Matrix {
	m := New(n, n)
	for i := range n {
		m.Row(i)[i] = 1
	}
	return m
}

// Transposed returns a copy of m'.
func Transposed(m Matrix) Matrix {
	out := New(m.Cols, m.Rows)
	for i := range m.Rows {
		for j, v := range m.Row(i) {
			out.Data[j*out.Stride+i] = v
		}
	}
	return out
}

// Scaled returns a copy of m times factor.
func Scaled(factor float64, m Matrix) Matrix {
	out := Resized(m, m.Rows, m.Cols)
	floats.Scale(factor, out.Data)
	return out
}

// Plus returns a Vector that holds a + factor * b.
func Plus(a []float64, factor float64, b []float64) []float64 {
	return floats.AddScaledTo(Vector(len(a)), a, factor, b)
}

// Shifted returns a copy of the square m with by added to its diagonal.
func Shifted(m Matrix, by float64) Matrix {
	out := Scaled(1, m)
	for i := range m.Rows {
		out.Row(i)[i] += by
	}
	return out
}

// Trace adds up the diagonal.
func Trace(m Matrix) (sum float64) {
	for i := range m.Rows {
		sum += m.Row(i)[i]
	}
	return sum
}

// Mirror copies the lower triangle onto the upper.
func Mirror(m Matrix) {
	for i := range m.Rows {
		for j, v := range m.Row(i)[:i] {
			m.Data[j*m.Stride+i] = v
		}
	}
}

// SymmetricPart returns (m + m') / 2.
func SymmetricPart(m Matrix) Matrix {
	out := Transposed(m)
	for i := range m.Rows {
		floats.Add(out.Row(i), m.Row(i))
	}
	floats.Scale(0.5, out.Data)
	return out
}

// Finite reports whether all of values are.
func Finite(values ...float64) bool {
	var zero float64
	for _, v := range values {
		zero += v - v
	}
	return zero == 0
}

// Gonum returns a view of m.
func Gonum(m Matrix) *mat.Dense {
	var view mat.Dense
	view.SetRawMatrix(blas64.General{Rows: m.Rows, Cols: m.Cols, Stride: m.Stride, Data: m.Data})
	return &view
}

// View returns m, sharing its storage if it is dense.
func View(m mat.Matrix) Matrix {
	x, ok := m.(mat.RawMatrixer)
	if !ok {
		x = mat.DenseCopyOf(m)
	}
	raw := x.RawMatrix()
	return Matrix{Data: raw.Data, Rows: raw.Rows, Cols: raw.Cols, Stride: raw.Stride}
}

// AsColumn views v as a matrix of one column.
func AsColumn(v []float64) Matrix { return Matrix{Data: v, Rows: len(v), Cols: 1, Stride: 1} }

// Column returns a copy of column j as a Vector.
func Column(m Matrix, j int) []float64 {
	out := Vector(m.Rows)
	for i := range out {
		out[i] = m.Row(i)[j]
	}
	return out
}

// One and MinusOne are operands for the elementwise kernels, which repeat a single value.
var One, MinusOne = []float64{1}, []float64{-1}

// Fill sets every element of dst to v.
func Fill(dst []float64, v float64) {
	if len(dst) > 0 {
		dst[0] = v
	}
	for filled := 1; filled < len(dst); filled *= 2 {
		copy(dst[filled:], dst[:filled])
	}
}

// Copy copies src to dst, which has its shape.
func Copy(dst, src Matrix) {
	if dst.Stride == src.Cols && src.Stride == src.Cols {
		copy(dst.Data, src.Data[:src.Rows*src.Cols])
		return
	}
	for i := range src.Rows {
		copy(dst.Row(i), src.Row(i))
	}
}

// Clone returns a copy of m.
func Clone(m Matrix) Matrix { return Resized(m, m.Rows, m.Cols) }

// Grown returns m with the given number of rows, if that is more. The new rows
// are zeros. It keeps spare room, so that adding rows one by one takes linear time.
func Grown(m Matrix, rows int) Matrix {
	if rows*m.Stride > len(m.Data) {
		m = Resized(m, max(rows, 2*m.Rows), m.Cols).Slice(0, m.Rows)
	}
	m.Rows = max(m.Rows, rows)
	return m
}

// WithRow appends a row to m, as Grown does.
func WithRow(m Matrix, row []float64) Matrix {
	m = Grown(m, m.Rows+1)
	copy(m.Row(m.Rows-1), row)
	return m
}

// WithRows appends the rows of more to m, as Grown does.
func WithRows(m, more Matrix) Matrix {
	m = Grown(m, m.Rows+more.Rows)
	Copy(m.Slice(m.Rows-more.Rows, m.Rows), more)
	return m
}

// IsUpper reports whether m is square and upper triangular.
func IsUpper(m Matrix) bool {
	for i := range m.Rows {
		if m.Rows != m.Cols || floats.Norm(m.Row(i)[:i], 1) != 0 {
			return false
		}
	}
	return true
}

// Diagonal returns the diagonal of m as a Vector, or nil unless m is square and holds nothing else.
func Diagonal(m Matrix) []float64 {
	if m.Rows != m.Cols {
		return nil
	}
	out := Vector(m.Rows)
	for i := range out {
		if out[i] = m.Row(i)[i]; floats.Norm(m.Row(i)[:i], 1)+floats.Norm(m.Row(i)[i+1:], 1) != 0 {
			return nil
		}
	}
	return out
}

// IsIdentity reports whether m is.
func IsIdentity(m Matrix) bool {
	diagonal := Diagonal(m)
	return diagonal != nil && !slices.ContainsFunc(diagonal, func(v float64) bool { return v != 1 })
}
