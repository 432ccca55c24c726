// Package dense is the small-matrix algebra of the solvers, on the vector kernels.
//
// The operands of [Algebra] come from [New], and so are padded with zeros to whole
// vectors. Products run over the padding instead of finishing rows in scalar code.
package dense

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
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

// Finite reports whether all of values are.
func Finite(values ...float64) bool {
	var zero float64
	for _, v := range values {
		zero += v - v
	}
	return zero == 0
}

// Algebra multiplies on one back end.
type Algebra struct{ kernel.Ops[float64] }

// Product returns a b.
func (g Algebra) Product(a, b Matrix) Matrix {
	c := New(a.Rows, b.Cols)
	g.Project(Wide(c), a, Wide(b))
	return c
}

// ProductT returns a'b.
func (g Algebra) ProductT(a, b Matrix) Matrix {
	c := New(a.Cols, b.Cols)
	g.AddOuter(Wide(c), a, Wide(b))
	return c
}

// Congruent returns t'h t: the quadratic form h in the coordinates t.
func (g Algebra) Congruent(h, t Matrix) Matrix { return g.ProductT(t, g.Product(h, t)) }

// Apply returns a v.
func (g Algebra) Apply(a Matrix, v []float64) []float64 {
	out := Vector(a.Rows)
	g.MulVec(out, a, v)
	return out
}

// ApplyT returns a'v.
func (g Algebra) ApplyT(a Matrix, v []float64) []float64 {
	return g.Product(kernel.RowMatrix(v), a).Row(0)
}

// stripCols is the number of columns in which triangular products advance.
const stripCols = 32

// AddLower adds to the lower triangle of h that of a'b, and some of the rest.
func (g Algebra) AddLower(h, a, b Matrix) {
	for j := 0; j < h.Cols; j += stripCols {
		end := min(j+stripCols, Padded(h.Cols))
		g.AddOuter(h.Slice(j, h.Rows).Columns(j, end), a.Columns(j, h.Rows), b.Columns(j, end))
	}
}

// Depths appends, for each strip of m's columns, the number of rows above those that are all zero.
func Depths(dst []int, m Matrix) []int {
	for j := 0; j < m.Cols; j += stripCols {
		strip, depth := m.Columns(j, min(j+stripCols, m.Cols)), m.Rows
		for depth > 0 && floats.Norm(strip.Row(depth-1), 1) == 0 {
			depth--
		}
		dst = append(dst, depth)
	}
	return dst
}

// MulUpper sets c = a b, skipping the zeros below b's [Depths].
func (g Algebra) MulUpper(c, a, b Matrix, depths []int) {
	for strip, depth := range depths {
		from, to := strip*stripCols, min((strip+1)*stripCols, Padded(b.Cols))
		g.Project(c.Columns(from, to), a.Columns(0, depth), b.Slice(0, depth).Columns(from, to))
	}
}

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
	for j := range n {
		earlier, row := out.Slice(0, j).Columns(0, Padded(j)), out.Row(j)
		g.MulVec(along[:j], earlier, Wide(gram).Row(j)[:Padded(j)])
		floats.Mul(along[:j], accepted[:j])
		g.Project(out.Slice(j, j+1).Columns(0, Padded(j)), kernel.RowMatrix(along[:j]), earlier)
		floats.Scale(-1, row[:j])
		row[j] = 1
		if squared := gram.Row(j)[j] - floats.Dot(along[:j], along[:j]); accept(j, row, squared) {
			floats.Scale(1/math.Sqrt(squared), row)
			accepted[j] = 1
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

// Variances returns the diagonal of a h a'.
func (g Algebra) Variances(a, h Matrix) []float64 {
	out := Vector(a.Rows)
	g.Dots(out, 1, g.Product(a, h), a)
	return out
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

// Dot returns the inner product of a and b. out is scratch space for one value, which keeps the call from allocating.
func (g Algebra) Dot(out, a, b []float64) float64 {
	g.Dots(out, 1, kernel.RowMatrix(a), kernel.RowMatrix(b))
	return out[0]
}

// AddGram adds the sum over the rows z of m of z z' to the lower triangle of sum, and to some of the rest.
func (g Algebra) AddGram(sum, m Matrix) { g.AddSymmetric(sum, m, nil, Matrix{}) }

// Gram returns the sum over the rows z of m of z z'.
func (g Algebra) Gram(m Matrix) Matrix {
	sum := New(m.Cols, m.Cols)
	g.AddGram(sum, m)
	Mirror(sum)
	return sum
}

// Transformed returns m t. It overwrites m if t is square, which spares a tall m a copy.
func (g Algebra) Transformed(m, t Matrix) Matrix {
	if t.Rows != t.Cols {
		return g.Product(m, t)
	}
	const blockRows = 96 // few enough to stay in cache
	block, depths := New(min(blockRows, m.Rows), m.Cols), Depths(nil, t)
	for from := 0; from < m.Rows; from += blockRows {
		part := m.Slice(from, min(from+blockRows, m.Rows))
		g.MulUpper(block.Slice(0, part.Rows), part, t, depths)
		copy(part.Data, block.Data[:part.Rows*block.Stride])
	}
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
