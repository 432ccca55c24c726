package kernel

import "unsafe"

// Float is an element type.
type Float interface{ float32 | float64 }

// Tile is the unit in which lanes come: the matrices of [Ops.Update],
// [Ops.Replay], [Ops.Score] and [Ops.Shrink] are a whole number of tiles wide.
const Tile = 64

const cacheLine = 64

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
	line := cacheLine / size
	stride := (cols + line - 1) / line * line
	// Rows that lie a power of two apart would crowd into a few cache sets.
	if stride%(8*line) == 0 {
		stride += line
	}
	data := make([]T, rows*stride+line)
	skip := int(-uintptr(unsafe.Pointer(&data[0]))%cacheLine) / size
	return Matrix[T]{data[skip : skip+rows*stride], rows, cols, stride}
}

// RowMatrix views v as a matrix of one row.
func RowMatrix[T Float](v []T) Matrix[T] { return Matrix[T]{v, 1, len(v), len(v)} }

// Row returns row i.
func (m Matrix[T]) Row(i int) []T { return m.Data[i*m.Stride : i*m.Stride+m.Cols] }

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

func (m *Matrix[T]) at(i, j int) *T { return &m.Data[i*m.Stride+j] }

func mustFit(ok bool, operation string) {
	if !ok {
		panic("kernel: " + operation + ": the shapes of the operands do not fit")
	}
}
