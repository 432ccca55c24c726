package main

// A gpr names a general register. A vreg numbers a vector register.
type (
	gpr  string
	vreg int
)

// A scalar is a gpr, an imm or an arg.
type scalar any

// An imm is a constant. An arg is an argument's slot, which may be overwritten.
type (
	imm int
	arg string
)

// A mem is the address base + index + offset, in bytes. index may be empty.
type mem struct {
	base, index gpr
	offset      int
}

func (m mem) plus(bytes int) mem {
	m.offset += bytes
	return m
}

type scalarOp int

const (
	set scalarOp = iota
	plus
	minus
	times
)

type condition int

const (
	less condition = iota
	atMost
	equal
	greater
	atLeast
)

type vectorOp int

const (
	add vectorOp = iota
	sub
	mul
	div
	lesser // a NaN in the second operand survives, here and in larger
	larger
	firstIfLess    // a if a < b, else b: unlike lesser, alike on every target for NaN and zeros
	firstIfGreater // a if a > b, else b
	bitAnd
	bitOr
	bitXor
	intAdd // on whole elements
	mul32  // on 32-bit words, whatever the element
)

// A target describes an instruction set to the kernels.
type target struct {
	name, arch, requires string
	vectorBytes          int
	vregs                int
	gprs                 []gpr
	// strip is the number of vectors that a kernel works on side by side.
	strip int
	// overwritesFactor is true if fma may store into a factor's register.
	overwritesFactor bool
	bind             func(f *function) isa
}

// An isa writes single operations into one function, at that function's
// element size. It holds no loops and knows no kernel.
type isa interface {
	scalar(op scalarOp, dst, src scalar)
	address(dst gpr, of arg)
	branch(a gpr, c condition, b scalar, label string)
	ret()
	// loadIndex loads an unsigned 16-bit number.
	loadIndex(dst gpr, src mem)
	// loadWideIndex loads an unsigned 32-bit number.
	loadWideIndex(dst gpr, src mem)
	// prefetch asks for a cache line. It never faults, whatever the address.
	prefetch(src mem)

	zero(dst vreg)
	load(dst vreg, src mem)
	store(dst mem, src vreg)
	// constant loads a vector that the function's pool holds.
	constant(dst vreg, symbol string)
	// broadcast repeats the size bytes at src.
	broadcast(dst vreg, src mem, size int)
	binary(op vectorOp, dst, a, b vreg)
	sqrt(dst, a vreg)
	// shift moves words of the given size left, or right if bits is negative.
	shift(dst, a vreg, bits, size int)
	// fma computes dst = a*b + c.
	fma(dst, a, b, c vreg)
	// factor loads one element in the form that fmaFactor multiplies by.
	factor(dst vreg, src mem)
	fmaFactor(acc, a, factor vreg)
	// whereGreater computes dst = value if a > b, else 0. dst is not value.
	whereGreater(dst, a, b, value vreg)
	// maskedMul computes v[i] *= w[i] in the lanes whose bits at mask are set,
	// and clears the others. It destroys w.
	maskedMul(v, w []vreg, mask mem)
	// whereSet computes dst[i] = value in the lanes whose bits at mask are set, and 0 in the others.
	whereSet(dst []vreg, value vreg, mask mem)
	// storeFolded stores the sum of v's elements if op is add, and their maximum
	// if it is larger. It destroys v and spare.
	storeFolded(op vectorOp, dst mem, v, spare vreg)
	// storeSums stores the sum of a's elements and that of b's, which may share
	// some of the work. It destroys a, b and spare.
	storeSums(dstA, dstB mem, a, b, spare vreg)
	// narrow and widen convert as many elements as a float64 vector holds.
	narrow(dst, src mem, spare vreg)
	widen(dst, src mem, spare vreg)
}
