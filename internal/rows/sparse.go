package rows

import (
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
)

// Sparse is a bootpath.Sparse, which documents the fields.
type Sparse struct {
	Columns int
	Starts  []int
	Indices []int32
	Values  []float64
}

// Dims implements [mat.Matrix].
func (s *Sparse) Dims() (rows, columns int) { return max(0, len(s.Starts)-1), s.Columns }

// At implements [mat.Matrix]. Its time follows the length of the row.
func (s *Sparse) At(i, j int) (sum float64) {
	for k := s.Starts[i]; k < s.Starts[i+1]; k++ {
		if int(s.Indices[k]) == j {
			sum += valueOr(s.Values, k, 1)
		}
	}
	return sum
}

// T implements [mat.Matrix].
func (s *Sparse) T() mat.Matrix { return mat.Transpose{Matrix: s} }

// Value returns that of entry k.
func Value(s *Sparse, k int) float64 { return valueOr(s.Values, k, 1) }

// SliceOf returns a view of rows from to to-1.
func SliceOf(s *Sparse, from, to int) Sparse {
	if s.Starts == nil {
		return Sparse{}
	}
	return Sparse{s.Columns, s.Starts[from : to+1], s.Indices, s.Values}
}

// CheckShape refuses rows whose entries do not exist. firstRow is the number that messages give to the first.
func CheckShape(s *Sparse, firstRow int) error {
	if s.Values != nil && len(s.Values) != len(s.Indices) {
		return fault.Because(fault.ErrShape, "there are %d values for %d indices", len(s.Values), len(s.Indices))
	}
	for i := range len(s.Starts) - 1 {
		from, to := s.Starts[i], s.Starts[i+1]
		if from < 0 || to < from || to > len(s.Indices) {
			return fault.Because(fault.ErrShape, "row %d has the entries from %d to %d, and there are %d", firstRow+i, from, to, len(s.Indices))
		}
		for _, j := range s.Indices[from:to] {
			if j < 0 || int(j) >= s.Columns {
				return fault.Because(fault.ErrShape, "row %d has the column %d, and there are %d", firstRow+i, j, s.Columns)
			}
		}
	}
	return nil
}

// checkSparse is CheckFeatures for sparse rows.
func (c *Checker) checkSparse(s *Sparse, firstRow int) error {
	if err := CheckShape(s, firstRow); err != nil {
		return err
	}
	for i := 0; s.Values != nil && i < len(s.Starts)-1; i++ {
		if k := c.firstOutOfRange(s.Values[s.Starts[i]:s.Starts[i+1]]); k >= 0 {
			j := int(s.Indices[s.Starts[i]+k])
			return &DataError{Row: firstRow + i, Column: ColumnName(c.Names, j), Feature: j, Value: s.Values[s.Starts[i]+k], Err: fault.ErrNotFinite}
		}
	}
	return nil
}

// IsSparse reports whether b's features are in Sparse.
func (b *Block) IsSparse() bool { return b.Sparse.Starts != nil }

// Densified returns sparse rows of the right shape as dense ones, in scratch, which it may replace.
func (b *Block) Densified(scratch *[]float64) Block {
	out, s := *b, &b.Sparse
	if size := b.Len() * s.Columns; cap(*scratch) < size {
		*scratch = make([]float64, size)
	}
	out.Sparse, out.X = Sparse{}, dense.Matrix{Data: (*scratch)[:b.Len()*s.Columns], Rows: b.Len(), Cols: s.Columns, Stride: s.Columns}
	clear(out.X.Data)
	for i := range b.Len() {
		for k := s.Starts[i]; k < s.Starts[i+1]; k++ {
			out.X.Row(i)[s.Indices[k]] += Value(s, k)
		}
	}
	return out
}
