package kernel

import (
	"math"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

// Add sets dst[i] = a[i] + b[i]. Each of a and b has dst's length, or else has
// one element, which is repeated. dst may be a or b. No operand is moved to the
// heap, so a literal such as []float64{1} costs no allocation.
func (o Ops[T]) Add(dst, a, b []T) { o.binary(abi.Plus, dst, a, b) }

// Sub sets dst[i] = a[i] - b[i], with operands as for [Ops.Add].
func (o Ops[T]) Sub(dst, a, b []T) { o.binary(abi.Minus, dst, a, b) }

// Mul sets dst[i] = a[i] * b[i], with operands as for [Ops.Add].
func (o Ops[T]) Mul(dst, a, b []T) { o.binary(abi.Times, dst, a, b) }

// Div sets dst[i] = a[i] / b[i], with operands as for [Ops.Add].
func (o Ops[T]) Div(dst, a, b []T) { o.binary(abi.Over, dst, a, b) }

// Min sets dst[i] to b[i] if b[i] < a[i], and to a[i] otherwise, with operands
// as for [Ops.Add]. So a NaN in a survives, a NaN in b is ignored, and of two
// zeros the one in a is kept.
func (o Ops[T]) Min(dst, a, b []T) { o.binary(abi.Minimum, dst, a, b) }

// Max sets dst[i] to b[i] if b[i] > a[i], and to a[i] otherwise. It treats
// operands, NaN and zeros as [Ops.Min] does.
func (o Ops[T]) Max(dst, a, b []T) { o.binary(abi.Maximum, dst, a, b) }

var operatorNames = [abi.Operators]string{abi.Plus: "Add", abi.Minus: "Sub", abi.Times: "Mul", abi.Over: "Div",
	abi.Minimum: "Min", abi.Maximum: "Max", abi.TanhBackward: "TanhBackward"}

func (o Ops[T]) binary(operator int, dst, a, b []T) {
	n := len(dst)
	if len(a) != n && len(a) != 1 || len(b) != n && len(b) != 1 {
		panic(misfit(operatorNames[operator], "a and b of dst's length, or of length 1", sized("dst", dst), sized("a", a), sized("b", b)))
	}
	repeats, stepA, stepB := 0, 1, 1
	if len(a) < n {
		repeats, stepA = abi.RepeatA, 0
	}
	if len(b) < n {
		repeats, stepB = repeats|abi.RepeatB, 0
	}
	for j := 0; j < n; {
		set, count := o.nextRun(n - j)
		set.Binary[operator](borrowed(&dst[j]), borrowed(&a[j*stepA]), borrowed(&b[j*stepB]), count, repeats)
		j += count
	}
}

// nextRun returns the kernels for the next call along a slice of which left
// elements remain, and the number of elements that the call takes.
func (o Ops[T]) nextRun(left int) (set *abi.Set[T], count int) {
	if left < o.vector.Width {
		return o.scalar, left
	}
	return o.vector, min(maxElements, left&^(o.vector.Width-1))
}

// Sqrt sets dst[i] to the square root of src[i], correctly rounded. dst may be src.
func (o Ops[T]) Sqrt(dst, src []T) {
	mustMatch("Sqrt", dst, src)
	for j := 0; j < len(src); {
		set, count := o.nextRun(len(src) - j)
		set.Sqrt(borrowed(&dst[j]), borrowed(&src[j]), count)
		j += count
	}
}

// Largest returns the maximum of values: -Inf if there are none, and NaN if any
// is NaN. A maximum of zero is returned as +0.
func (o Ops[T]) Largest(values []T) T {
	best := T(math.Inf(-1))
	for j := 0; j < len(values); {
		var out [2]T
		set, count := o.nextRun(len(values) - j)
		set.Largest(borrowed(&out[0]), borrowed(&values[j]), count)
		if math.IsNaN(float64(out[1])) {
			return out[1]
		}
		if out[0] > best {
			best = out[0]
		}
		j += count
	}
	// Back ends differ in which of two zeros they keep.
	if best == 0 {
		return 0
	}
	return best
}
