package dense

import (
	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/kernel"
)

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

// Variances returns the diagonal of a h a'.
func (g Algebra) Variances(a, h Matrix) []float64 {
	out := Vector(a.Rows)
	g.Dots(out, 1, g.Product(a, h), a)
	return out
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
