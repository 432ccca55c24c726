package bootpath

import (
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/kernel"
)

// A LaneGradient is a [LaneFunc] of either precision.
type LaneGradient interface {
	forEngine() family.Lanes
}

// A LaneFunc works out one step's gradient for many paths at once, with the operations
// of package kernel. The paths have its precision. It must add to each lane b
//
//	Gradient[:,b] += sum over rows i of Weight[i,b] * (row i's gradient at Theta[:,b])
//
// and let no lane depend on another. The lanes are some of the paths, in whole tiles.
type LaneFunc[T kernel.Float] func(s *Step[T])

// A Step is the argument of a [LaneFunc], which may overwrite its matrices. They come from
// [kernel.NewMatrix], so those with a column for each lane have one stride, and [kernel.Matrix.Flat] suits them.
type Step[T kernel.Float] struct {
	Ops kernel.Ops[T]
	// Theta and Gradient have a row for each parameter, and a column for each lane. Gradient starts as zeros.
	Theta, Gradient kernel.Matrix[T]
	// X and Y hold the step's rows: [Config.Batch] of them, or fewer in the last step.
	X kernel.Matrix[T]
	Y []T
	// Weight has a row for each row of X, and a column for each lane. It is the
	// product of the row's weight, the lane's multiplier and the row's share of the step size.
	Weight kernel.Matrix[T]

	lanes   int
	scratch []kernel.Matrix[T]
	taken   int
}

// Scratch returns zeros with a column for each lane, which last until the function returns.
// Their memory is reused, so a function that asks for the same sizes at each step allocates nothing.
func (s *Step[T]) Scratch(rows int) kernel.Matrix[T] {
	if s.taken == len(s.scratch) {
		s.scratch = append(s.scratch, kernel.NewMatrix[T](rows, s.lanes))
	}
	kept := &s.scratch[s.taken]
	if s.taken++; kept.Rows < rows {
		*kept = kernel.NewMatrix[T](rows, s.lanes)
	}
	m := kept.Slice(0, rows)
	clear(m.Flat())
	return m
}

func (f LaneFunc[T]) forEngine() family.Lanes {
	if f == nil {
		return nil
	}
	return family.LaneGradient[T](func() func(*family.LaneStep[T]) {
		s := new(Step[T])
		return func(in *family.LaneStep[T]) {
			s.Ops, s.Theta, s.Gradient, s.X, s.Y, s.Weight = in.Ops, in.Theta, in.Gradient, in.X, in.Y, in.Weight
			s.lanes, s.taken = in.Theta.Cols, 0
			f(s)
		}
	})
}
