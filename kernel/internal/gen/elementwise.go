package main

import (
	"math"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

// This file describes the kernels that go along plain slices.

// mapSlice stores in dst what transform makes of src.
func (f *function) mapSlice(transform func(*value) *value) {
	f.declare("dst src", "*T")
	f.declare("cols", "int")
	f.toBytes(f.size, "cols")
	dst, src, at, spare := f.regWith(arg("dst")), f.regWith(arg("src")), f.reg(), f.reg()
	f.eachStrip(at, spare, f.anyWidth(), func() {
		f.write(mem{base: dst, index: at}, transform(f.read(mem{base: src, index: at})))
	})
}

// mapShape is abi.Set.Map.
func (f *function) mapShape(kind int) {
	f.mapSlice(func(t *value) *value { return f.shape(kind, t, func() *value { return f.number(-1) }) })
}

// squareRoots is abi.Set.Sqrt.
func (f *function) squareRoots() {
	f.mapSlice(func(v *value) *value {
		for _, r := range v.regs {
			f.sqrt(r, r)
		}
		return v
	})
}

// elementwise is abi.Set.Binary.
func (f *function) elementwise(operator int) {
	f.declare("dst a b", "*T")
	f.declare("cols repeats", "int")
	f.toBytes(f.size, "cols")
	dst, a, b := f.regWith(arg("dst")), f.regWith(arg("a")), f.regWith(arg("b"))
	repeats, at, spare := f.regWith(arg("repeats")), f.reg(), f.reg()
	firstA, firstB := f.repeated(mem{base: a}, f.size), f.repeated(mem{base: b}, f.size)
	operand := func(src gpr, first *value, repeated bool) *value {
		if repeated {
			return first.again()
		}
		return f.read(mem{base: src, index: at})
	}
	for flags := range (abi.RepeatA | abi.RepeatB) + 1 {
		f.unless(repeats, greater, imm(flags), func() {
			f.eachStrip(at, spare, f.anyWidth(), func() {
				left, right := operand(a, firstA, flags&abi.RepeatA != 0), operand(b, firstB, flags&abi.RepeatB != 0)
				f.write(mem{base: dst, index: at}, f.operate(operator, left, right))
			})
			f.ret()
		})
	}
}

func (f *function) operate(operator int, a, b *value) *value {
	switch operator {
	case abi.Minimum:
		return f.op(firstIfLess, b, a)
	case abi.Maximum:
		return f.op(firstIfGreater, b, a)
	case abi.TanhBackward:
		return f.op(mul, a, f.op(sub, f.number(1), f.op(mul, b.again(), b)))
	}
	return f.op([]vectorOp{abi.Plus: add, abi.Minus: sub, abi.Times: mul, abi.Over: div}[operator], a, b)
}

// largest is abi.Set.Largest. A running maximum may forget a NaN, so a second
// value remembers it: the larger of +Inf and an element is +Inf or NaN, and
// the union of the bits of such numbers is NaN if any of them is.
func (f *function) largest() {
	f.declare("out src", "*T")
	f.declare("cols", "int")
	f.toBytes(f.size, "cols")
	out, src, at, spare := f.regWith(arg("out")), f.regWith(arg("src")), f.reg(), f.reg()
	f.copies = f.strip
	best, seenNaN := f.perLane(func(int) float64 { return math.Inf(-1) }), f.zeros()
	infinity := f.number(math.Inf(1))
	f.eachStrip(at, spare, f.anyWidth(), func() {
		v := f.read(mem{base: src, index: at})
		f.combine(larger, best, v.again())
		f.combine(bitOr, seenNaN, f.op(larger, infinity.again(), v))
	})
	f.writeFolded(larger, mem{base: out}, best)
	f.writeFolded(add, mem{base: out, offset: f.size}, seenNaN)
}
