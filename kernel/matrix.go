package kernel

import (
	"unsafe"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

// Float is an element type.
type Float interface{ float32 | float64 }

// Tile is the unit in which lanes come: the matrices of [Ops.Update],
// [Ops.Replay], [Ops.Score] and [Ops.Shrink] are a whole number of tiles wide.
const Tile = 64

const cacheLine = abi.CacheLine

// A Matrix is a row-major view: element (i, j) is Data[i*Stride+j]. An input
// may have a Stride of zero, which repeats one row.
type Matrix[T Float] struct {
	Data               []T
	Rows, Cols, Stride int
}

// NewMatrix returns zeros laid out for speed: each row starts on a cache line,
// and is followed by zeros up to the next. Any other layout gives the same results.
func NewMatrix[T Float](rows, cols int) Matrix[T] {
	size := int(unsafe.Sizeof(T(0)))
	line := lineElements[T]()
	stride := roundUp(cols, line)
	// Rows that lie a power of two apart would crowd into a few cache sets.
	if stride%(8*line) == 0 {
		stride += line
	}
	data := make([]T, rows*stride+line)
	skip := int(-uintptr(unsafe.Pointer(&data[0]))%cacheLine) / size
	return Matrix[T]{data[skip : skip+rows*stride], rows, cols, stride}
}

// lineElements is the number of elements in a cache line.
func lineElements[T Float]() int { return cacheLine / int(unsafe.Sizeof(T(0))) }

// roundUp rounds n up to a multiple of unit, which is a power of two.
func roundUp(n, unit int) int { return (n + unit - 1) &^ (unit - 1) }

// RowMatrix views v as a matrix of one row.
func RowMatrix[T Float](v []T) Matrix[T] { return Matrix[T]{v, 1, len(v), len(v)} }

// Row returns row i.
func (m Matrix[T]) Row(i int) []T { return m.Data[i*m.Stride : i*m.Stride+m.Cols] }

// Flat returns the cells from m's first element to its last, for elementwise
// operations on matrices of one shape and stride. It includes whatever lies between
// the rows, which is padding in a matrix from [NewMatrix], but other columns in a view from [Matrix.Columns].
func (m Matrix[T]) Flat() []T {
	if m.Rows == 0 {
		return nil
	}
	return m.Data[:(m.Rows-1)*m.Stride+m.Cols]
}

// Slice returns a view of rows from to to-1.
func (m Matrix[T]) Slice(from, to int) Matrix[T] {
	return Matrix[T]{m.Data[min(from*m.Stride, len(m.Data)):], to - from, m.Cols, m.Stride}
}

// Columns returns a view of columns from to to-1, which may reach into the stride's padding.
func (m Matrix[T]) Columns(from, to int) Matrix[T] {
	return Matrix[T]{m.Data[min(from, len(m.Data)):], m.Rows, to - from, m.Stride}
}

// is reports whether m has the given shape and the data to fill it.
func (m *Matrix[T]) is(rows, cols int) bool {
	// Factors below 2^31 cannot overflow their product.
	return m.Rows == rows && m.Cols == cols && uint64(rows|cols|m.Stride) < 1<<31 &&
		(rows == 0 || cols == 0 || int64(rows-1)*int64(m.Stride)+int64(cols) <= int64(len(m.Data)))
}

// isPadded reports whether m has the given shape, and room in each row for the
// padding that [NewMatrix] gives it.
func (m *Matrix[T]) isPadded(rows, cols int) bool {
	padded := Matrix[T]{m.Data, m.Rows, roundUp(cols, lineElements[T]()), m.Stride}
	return m.Cols == cols && cols >= 0 && m.Stride >= padded.Cols && padded.is(rows, padded.Cols)
}

// clearPadding zeroes the cells that follow rows from to to-1, up to the next cache line.
func (m *Matrix[T]) clearPadding(from, to int) {
	end := roundUp(m.Cols, lineElements[T]())
	for i := from; i < to; i++ {
		clear(m.Data[i*m.Stride+m.Cols : i*m.Stride+end])
	}
}

func (m *Matrix[T]) at(i, j int) *T { return &m.Data[i*m.Stride+j] }
