package family

import (
	"unsafe"

	"github.com/sgdboot/sgdboot/kernel"
)

// Lanes is a [LaneGradient] of either precision. Only the SGD engine takes one, so it has no Family.
type Lanes interface {
	// Precision is 32 or 64.
	Precision() int
}

// A LaneGradient returns a bootpath.LaneFunc with scratch space of its own, for one goroutine at a time.
type LaneGradient[T kernel.Float] func() func(*LaneStep[T])

// Precision implements [Lanes].
func (LaneGradient[T]) Precision() int { return PrecisionOf[T]() }

// PrecisionOf returns the number of bits in a T.
func PrecisionOf[T kernel.Float]() int { return 8 * int(unsafe.Sizeof(T(0))) }

// A LaneStep is a bootpath.Step, which documents the fields.
type LaneStep[T kernel.Float] struct {
	Ops                        kernel.Ops[T]
	Theta, Gradient, X, Weight kernel.Matrix[T]
	Y                          []T
}
