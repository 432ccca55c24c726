package portable

import (
	"math"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

func binary[T abi.Float](operator int) func(dst, a, b *T, cols, repeats int) {
	return func(dst, a, b *T, cols, repeats int) {
		stepA, stepB := 1, 1
		if repeats&abi.RepeatA != 0 {
			stepA = 0
		}
		if repeats&abi.RepeatB != 0 {
			stepB = 0
		}
		out := row(dst, 0, cols)
		for j := range out {
			x, y := *at(a, j*stepA), *at(b, j*stepB)
			switch {
			case operator == abi.Plus:
				x += y
			case operator == abi.Minus:
				x -= y
			case operator == abi.Times:
				x *= y
			case operator == abi.Over:
				x /= y
			case operator == abi.TanhBackward:
				x *= 1 - y*y
			case operator == abi.Minimum && y < x, operator == abi.Maximum && y > x:
				x = y
			}
			out[j] = x
		}
	}
}

func sqrt[T abi.Float](dst, src *T, cols int) {
	out := row(dst, 0, cols)
	for j, v := range row(src, 0, cols) {
		out[j] = T(math.Sqrt(float64(v)))
	}
}

func largest[T abi.Float](out, src *T, cols int) {
	best, seenNaN := T(math.Inf(-1)), T(math.Inf(1))
	for _, v := range row(src, 0, cols) {
		if v > best {
			best = v
		} else if math.IsNaN(float64(v)) {
			seenNaN = v
		}
	}
	*out, *at(out, 1) = best, seenNaN
}
