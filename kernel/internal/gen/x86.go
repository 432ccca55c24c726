package main

import (
	"fmt"
	"strings"
)

// BP is left alone: it holds the frame pointer. R14 is free in ABI0 code.
var x86GPRs = []gpr{"AX", "BX", "CX", "DX", "SI", "DI", "R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15"}

var avx512 = target{
	name: "AVX512", arch: "amd64", requires: "AVX-512 F, DQ, BW and VL",
	vectorBytes: 64, vregs: 32, gprs: x86GPRs, strip: 4, overwritesFactor: true,
	bind: func(f *function) isa { return zmm{x86{f, "Z"}} },
}

var avx2 = target{
	name: "AVX2", arch: "amd64", requires: "AVX2 and FMA",
	vectorBytes: 32, vregs: 16, gprs: x86GPRs, strip: 2, overwritesFactor: true,
	bind: func(f *function) isa { return ymm{x86{f, "Y"}, vectorMasks{f}} },
}

// x86 holds what AVX2 and AVX-512 spell alike.
type x86 struct {
	f      *function
	prefix string
}

// vector emits an instruction with operands in Go's order. In the mnemonic, *
// stands for the floating-point suffix and # for the integer one.
func (x x86) vector(mnemonic string, operands ...any) {
	mnemonic = strings.NewReplacer("*", pick(x.f, "S", "D"), "#", pick(x.f, "D", "Q")).Replace(mnemonic)
	x.plain(mnemonic, operands...)
}

func (x x86) plain(mnemonic string, operands ...any) {
	texts := make([]string, len(operands))
	for i, operand := range operands {
		switch o := operand.(type) {
		case vreg:
			texts[i] = fmt.Sprint(x.prefix, o)
		case imm:
			texts[i] = fmt.Sprint("$", o)
		case arg:
			texts[i] = x.f.slot(o)
		case mem:
			texts[i] = fmt.Sprintf("%d(%s)", o.offset, o.base)
			if o.index != "" {
				texts[i] += fmt.Sprintf("(%s*1)", o.index)
			}
		default:
			texts[i] = fmt.Sprint(o)
		}
	}
	x.f.emit("%s %s", mnemonic, strings.Join(texts, ", "))
}

func (x x86) scalar(op scalarOp, dst, src scalar) {
	x.plain([]string{set: "MOVQ", plus: "ADDQ", minus: "SUBQ", times: "IMULQ"}[op], src, dst)
}

func (x x86) address(dst gpr, of arg) { x.plain("LEAQ", of, dst) }

func (x x86) branch(a gpr, c condition, b scalar, label string) {
	x.plain("CMPQ", a, b)
	x.plain([]string{less: "JLT", atMost: "JLE", equal: "JEQ", greater: "JGT", atLeast: "JGE"}[c], label)
}

func (x x86) ret() { x.f.emit("VZEROUPPER\n\tRET") }

func (x x86) loadIndex(dst gpr, src mem) { x.plain("MOVWQZX", src, dst) }
func (x x86) prefetch(src mem)           { x.plain("PREFETCHT0", src) }

func (x x86) sqrt(dst, a vreg)                 { x.vector("VSQRTP*", a, dst) }
func (x x86) zero(dst vreg)                    { x.vector("VXORPS", dst, dst, dst) }
func (x x86) load(dst vreg, src mem)           { x.vector("VMOVUPS", src, dst) }
func (x x86) store(dst mem, src vreg)          { x.vector("VMOVUPS", src, dst) }
func (x x86) constant(dst vreg, symbol string) { x.vector("VMOVUPS", symbol, dst) }
func (x x86) factor(dst vreg, src mem)         { x.broadcast(dst, src, x.f.size) }
func (x x86) fmaFactor(acc, a, factor vreg)    { x.fma(acc, a, factor, acc) }

func (x x86) broadcast(dst vreg, src mem, size int) {
	x.vector(map[int]string{1: "VPBROADCASTB", 2: "VPBROADCASTW", 4: "VBROADCASTSS", 8: "VBROADCASTSD"}[size], src, dst)
}

func (x x86) binary(op vectorOp, dst, a, b vreg) {
	x.vector([]string{
		add: "VADDP*", sub: "VSUBP*", mul: "VMULP*", div: "VDIVP*", lesser: "VMINP*", larger: "VMAXP*",
		firstIfLess: "VMINP*", firstIfGreater: "VMAXP*",
		bitAnd: "VANDPS", bitOr: "VORPS", bitXor: "VXORPS", intAdd: "VPADD#", mul32: "VPMULLD",
	}[op], b, a, dst)
}

func (x x86) shift(dst, a vreg, bits, size int) {
	mnemonic := "VPSLL"
	if bits < 0 {
		mnemonic, bits = "VPSRL", -bits
	}
	x.vector(mnemonic+map[int]string{4: "D", 8: "Q"}[size], imm(bits), a, dst)
}

func (x x86) fma(dst, a, b, c vreg) {
	switch dst {
	case c:
		x.vector("VFMADD231P*", b, a, dst)
	case a:
		x.vector("VFMADD213P*", c, b, dst)
	case b:
		x.vector("VFMADD213P*", c, a, dst)
	default:
		x.vector("VMOVAPS", c, dst)
		x.fma(dst, a, b, dst)
	}
}

// fold combines the upper half of v with the lower half, until the given number of elements is left.
func (x x86) fold(op vectorOp, v, spare vreg, elements int) {
	combine := func(prefix string) { x86{x.f, prefix}.binary(op, v, v, spare) }
	low, bytes := x86{x.f, "X"}, elements*x.f.size
	if x.prefix == "Z" {
		x.vector("VEXTRACTF64X4", imm(1), v, fmt.Sprint("Y", spare))
		combine("Y")
	}
	low.vector(map[string]string{"Y": "VEXTRACTF128", "Z": "VEXTRACTF32X4"}[x.prefix], imm(1), fmt.Sprint("Y", v), spare)
	combine("X")
	if bytes <= 8 {
		low.vector("VUNPCKHPD", v, v, spare)
		combine("X")
	}
	if bytes <= 4 {
		low.vector("VMOVSHDUP", v, spare)
		combine("X")
	}
}

func (x x86) storeFolded(op vectorOp, dst mem, v, spare vreg) {
	x.fold(op, v, spare, 1)
	x86{x.f, "X"}.vector("VMOVS*", v, dst)
}

func (x x86) storeSums(dstA, dstB mem, a, b, spare vreg) {
	// The even lanes of a come to hold partial sums of a, and the odd lanes those of b.
	x.vector("VUNPCKHP*", b, a, spare)
	x.vector("VUNPCKLP*", b, a, a)
	x.binary(add, a, a, spare)
	x.fold(add, a, spare, 2)
	low := x86{x.f, "X"}
	low.vector("VMOVS*", a, dstA)
	if x.f.size == 4 {
		low.vector("VEXTRACTPS", imm(1), a, dstB)
	} else {
		low.vector("VMOVHPD", a, dstB)
	}
}

func (x x86) narrow(dst, src mem, spare vreg) {
	half, mnemonic := x86{x.f, "Y"}, "VCVTPD2PS"
	if x.prefix == "Y" {
		half.prefix, mnemonic = "X", "VCVTPD2PSY"
	}
	half.vector(mnemonic, src, spare)
	half.store(dst, spare)
}

func (x x86) widen(dst, src mem, spare vreg) {
	x.vector("VCVTPS2PD", src, spare)
	x.store(dst, spare)
}

// orderedGreater is the comparison predicate GT_OQ.
const orderedGreater = imm(0x1e)

type ymm struct {
	x86
	vectorMasks
}

func (y ymm) whereGreater(dst, a, b, value vreg) {
	y.vector("VCMPP*", orderedGreater, b, a, dst)
	y.binary(bitAnd, dst, dst, value)
}

func (y ymm) laneMask(dst, bits vreg, i int) {
	y.vector("VPAND", y.f.laneBits(i), bits, dst)
	y.vector("VPCMPEQ#", y.f.laneBits(i), dst, dst)
}

type zmm struct{ x86 }

func (z zmm) whereGreater(dst, a, b, value vreg) {
	z.vector("VCMPP*", orderedGreater, b, a, "K1")
	z.vector("VMOVAP*.Z", value, "K1", dst)
}

// laneMask loads the mask bits of a strip's i-th vector, and returns their register.
func (z zmm) laneMask(mask mem, i int) string {
	k := fmt.Sprint("K", i+1)
	z.vector(pick(z.f, "KMOVW", "KMOVB"), mask.plus(i*z.f.lanes()/8), k)
	return k
}

func (z zmm) maskedMul(v, w []vreg, mask mem) {
	for i := range v {
		z.vector("VMULP*.Z", w[i], v[i], z.laneMask(mask, i), v[i])
	}
}

func (z zmm) whereSet(dst []vreg, value vreg, mask mem) {
	for i, r := range dst {
		z.vector("VMOVAP*.Z", value, z.laneMask(mask, i), r)
	}
}

func (x x86) loadWideIndex(dst gpr, src mem) { x.plain("MOVLQZX", src, dst) }
