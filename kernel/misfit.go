package kernel

import (
	"fmt"
	"strings"
)

// This file words the panics for wrong shapes. An operation calls it only after its check has failed,
//
//	if !fits {
//		panic(misfit("AXPY", "y and x of one shape", y.named("y"), x.named("x")))
//	}
//
// and it keeps no operand, so a call that fits pays nothing for the message.

// misfit says what an operation was given, and what it needs.
func misfit(operation, needs string, operands ...string) string {
	return fmt.Sprintf("kernel: %s: %s; it needs %s", operation, strings.Join(operands, ", "), needs)
}

// named describes m as an operand. It mentions the data only if they do not fill the shape.
func (m Matrix[T]) named(name string) string {
	text := fmt.Sprintf("%s is %d×%d (stride %d)", name, m.Rows, m.Cols, m.Stride)
	if !m.is(m.Rows, m.Cols) {
		text += fmt.Sprintf(" but its %d elements do not fill that", len(m.Data))
	}
	return text
}

// sized describes a slice as an operand.
func sized[E any](name string, v []E) string { return fmt.Sprintf("%s has length %d", name, len(v)) }

// mustMatch panics unless dst and src have one length.
func mustMatch[T Float](operation string, dst, src []T) {
	if len(dst) != len(src) {
		panic(misfit(operation, "equal lengths", sized("dst", dst), sized("src", src)))
	}
}

// mustFit panics with a fixed complaint, for a condition that involves no sizes.
func mustFit(ok bool, complaint string) {
	if !ok {
		panic("kernel: " + complaint)
	}
}
