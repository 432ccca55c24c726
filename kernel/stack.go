package kernel

import (
	"fmt"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

// A Stack is a view of a [Matrix] in which each lane holds a small matrix of
// its own, such as a layer's weights. Get one from [Matrix.Stack].
type Stack[T Float] struct {
	data              []T
	rows, cols, lanes int
	rowStep, colStep  int
}

// Stack views m as a matrix of the given shape in each lane: element (i, j) of
// lane b is m[i*cols+j, b]. It panics unless m has rows*cols rows, and at least one.
func (m Matrix[T]) Stack(rows, cols int) Stack[T] {
	if rows < 1 || cols < 1 || m.Rows/rows != cols || !m.is(rows*cols, m.Cols) {
		panic(misfit("Stack", "a row for each element of a shape that is not empty", m.named("the matrix"), fmt.Sprintf("the shape is %d×%d", rows, cols)))
	}
	return Stack[T]{m.Data, rows, cols, m.Cols, cols * m.Stride, m.Stride}
}

// T returns a view of each lane's transpose.
func (s Stack[T]) T() Stack[T] {
	return Stack[T]{s.data, s.cols, s.rows, s.lanes, s.colStep, s.rowStep}
}

func (s *Stack[T]) is(rows, cols, lanes int) bool {
	return s.rows == rows && s.cols == cols && s.lanes == lanes
}

func (s *Stack[T]) at(i, j, lane int) *T { return &s.data[i*s.rowStep+j*s.colStep+lane] }

func (s *Stack[T]) named(name string) string {
	return fmt.Sprintf("%s is %d×%d in %d lanes", name, s.rows, s.cols, s.lanes)
}

// MatMul sets c = a b in each lane. With [Stack.T], it gives a layer's outputs
// and both of its gradients. For rows that all lanes share, use [Ops.Project].
func (o Ops[T]) MatMul(c, a, b Stack[T]) {
	if !c.is(a.rows, b.cols, a.lanes) || !b.is(a.cols, c.cols, c.lanes) {
		panic(misfit("MatMul", "c m×n, a m×k and b k×n, in the same lanes", c.named("c"), a.named("a"), b.named("b")))
	}
	for lane := 0; lane < c.lanes; {
		set, count := o.nextLanes(c.lanes-lane, maxMultiplyAdds/abi.MatMulRows/b.rows/b.cols)
		for i := 0; i < c.rows; i += abi.MatMulRows {
			set.Network.MatMul(c.at(i, 0, lane), a.at(i, 0, lane), b.at(0, 0, lane), min(abi.MatMulRows, c.rows-i), c.cols, a.cols, count,
				c.rowStep, c.colStep, a.rowStep, a.colStep, b.rowStep, b.colStep)
		}
		lane += count
	}
}

// Softmax sets each column of each lane of dst to the exponentials of src's,
// over their sum. So a row is a class, and a column an observation. dst may be src.
//
// The relative error is at most (8 + rows + d/2) ε, where d is the element's
// distance below the largest of its column. A result under twice the smallest
// normal number may be flushed to zero. A column with NaN or +Inf, or with nothing but -Inf, becomes NaN.
func (o Ops[T]) Softmax(dst, src Stack[T]) {
	if !dst.is(src.rows, src.cols, src.lanes) {
		panic(misfit("Softmax", "one shape", dst.named("dst"), src.named("src")))
	}
	for lane := 0; lane < dst.lanes; {
		set, count := o.nextLanes(dst.lanes-lane, maxElements/dst.rows)
		for j := range dst.cols {
			set.Network.Softmax(dst.at(0, j, lane), src.at(0, j, lane), dst.rows, count, dst.rowStep, src.rowStep)
		}
		lane += count
	}
}

// nextLanes is [Ops.nextRun] for a call that has time for about limit lanes. It may always take a tile.
func (o Ops[T]) nextLanes(left, limit int) (set *abi.Set[T], count int) {
	return o.nextRun(min(left, max(Tile, limit&^(Tile-1))))
}
