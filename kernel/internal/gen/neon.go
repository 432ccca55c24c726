package main

import "fmt"

// R18 and R27 upwards belong to the platform and to Go.
var neonGPRs = []gpr{"R0", "R1", "R2", "R3", "R4", "R5", "R6", "R7", "R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15"}

// neonSpare holds an operand that the instruction cannot take from memory.
const neonSpare gpr = "R19"

var neon = target{
	name: "NEON", arch: "arm64", requires: "Advanced SIMD",
	vectorBytes: 16, vregs: 32, gprs: neonGPRs, strip: 4,
	bind: func(f *function) isa { return arm{f, vectorMasks{f}} },
}

type arm struct {
	f *function
	vectorMasks
}

// operand returns s as a register or a constant.
func (n arm) operand(s scalar) string {
	switch s := s.(type) {
	case imm:
		return fmt.Sprint("$", s)
	case arg:
		n.f.emit("MOVD %s, %s", n.f.slot(s), neonSpare)
		return string(neonSpare)
	}
	return fmt.Sprint(s)
}

func (n arm) scalar(op scalarOp, dst, src scalar) {
	if a, ok := dst.(arg); ok {
		n.f.emit("MOVD %s, %s", src, n.f.slot(a))
		return
	}
	if a, ok := src.(arg); ok && op == set {
		n.f.emit("MOVD %s, %s", n.f.slot(a), dst)
		return
	}
	if c, ok := src.(imm); ok && op == times {
		n.scalar(set, neonSpare, c)
		src = neonSpare
	}
	n.f.emit("%s %s, %s", []string{set: "MOVD", plus: "ADD", minus: "SUB", times: "MUL"}[op], n.operand(src), dst)
}

func (n arm) address(dst gpr, of arg) { n.f.emit("MOVD $%s, %s", n.f.slot(of), dst) }

func (n arm) branch(a gpr, c condition, b scalar, label string) {
	n.f.emit("CMP %s, %s", n.operand(b), a)
	n.f.emit("%s %s", []string{less: "BLT", atMost: "BLE", equal: "BEQ", greater: "BGT", atLeast: "BGE"}[c], label)
}

func (n arm) ret() { n.f.emit("RET") }

// at spells an address, adding up its registers first where it has to.
func (n arm) at(m mem) string {
	if m.index != "" {
		n.f.emit("ADD %s, %s, %s", m.index, m.base, neonSpare)
		m.base = neonSpare
	}
	return fmt.Sprintf("%d(%s)", m.offset, m.base)
}

func (n arm) loadIndex(dst gpr, src mem) { n.f.emit("MOVHU %s, %s", n.at(src), dst) }
func (n arm) prefetch(src mem)           { n.f.emit("PRFM %s, PLDL1KEEP", n.at(src)) }

func (n arm) zero(dst vreg)           { n.f.emit("VMOVI $0, V%d.B16", dst) }
func (n arm) load(dst vreg, src mem)  { n.f.emit("FMOVQ %s, F%d", n.at(src), dst) }
func (n arm) store(dst mem, src vreg) { n.f.emit("FMOVQ F%d, %s", src, n.at(dst)) }

func (n arm) constant(dst vreg, symbol string) {
	n.f.emit("MOVD $%s, %s", symbol, neonSpare)
	n.load(dst, mem{base: neonSpare})
}

var arrangements = map[int]string{1: "B16", 2: "H8", 4: "S4", 8: "D2"}

func (n arm) broadcast(dst vreg, src mem, size int) {
	if src.offset != 0 {
		n.f.emit("ADD $%d, %s, %s", src.offset, src.base, neonSpare)
		src = mem{base: neonSpare, index: src.index}
	}
	n.f.emit("VLD1R %s, [V%d.%s]", n.at(src), dst, arrangements[size])
}

// word encodes an instruction that Go's assembler lacks, beside its GNU spelling.
func (n arm) word(opcode uint32, dst, a, b vreg, format string, args ...any) {
	n.f.emit("WORD $%#08x // "+format, append([]any{opcode | uint32(b)<<16 | uint32(a)<<5 | uint32(dst)}, args...)...)
}

// float encodes a three-register floating-point instruction.
func (n arm) float(mnemonic string, opcode uint32, dst, a, b vreg) {
	shape := pick(n.f, "4s", "2d")
	n.word(opcode|pick[uint32](n.f, 0, 1<<22), dst, a, b, "%s v%d.%s, v%d.%s, v%d.%s", mnemonic, dst, shape, a, shape, b, shape)
}

func (n arm) integer(mnemonic string, size int, dst, a, b vreg) {
	n.f.emit("%s V%[2]d.%[5]s, V%[3]d.%[5]s, V%[4]d.%[5]s", mnemonic, b, a, dst, arrangements[size])
}

var neonFloatOps = map[vectorOp]struct {
	mnemonic string
	opcode   uint32
}{
	add: {"fadd", 0x4e20d400}, sub: {"fsub", 0x4ea0d400}, mul: {"fmul", 0x6e20dc00},
	div: {"fdiv", 0x6e20fc00}, lesser: {"fmin", 0x4ea0f400}, larger: {"fmax", 0x4e20f400},
}

func (n arm) binary(op vectorOp, dst, a, b vreg) {
	switch op {
	case bitAnd, bitOr, bitXor:
		n.integer([]string{bitAnd: "VAND", bitOr: "VORR", bitXor: "VEOR"}[op], 1, dst, a, b)
	case firstIfLess:
		n.selectWhereGreater(dst, b, a, a, b)
	case firstIfGreater:
		n.selectWhereGreater(dst, a, b, a, b)
	case intAdd:
		n.integer("VADD", n.f.size, dst, a, b)
	case mul32:
		n.word(0x4ea09c00, dst, a, b, "mul v%d.4s, v%d.4s, v%d.4s", dst, a, b)
	default:
		n.float(neonFloatOps[op].mnemonic, neonFloatOps[op].opcode, dst, a, b)
	}
}

// selectWhereGreater computes dst = yes if a > b, else no.
func (n arm) selectWhereGreater(dst, a, b, yes, no vreg) {
	choice := n.f.newValue(1)
	n.greater(choice.regs[0], a, b)
	n.integer("VBSL", 1, choice.regs[0], yes, no)
	n.move(dst, choice.regs[0])
	n.f.release(choice)
}

func (n arm) greater(dst, a, b vreg) { n.float("fcmgt", 0x6ea0e400, dst, a, b) }
func (n arm) move(dst, src vreg)     { n.f.emit("VMOV V%d.B16, V%d.B16", src, dst) }

func (n arm) sqrt(dst, a vreg) {
	shape := pick(n.f, "4s", "2d")
	n.word(pick[uint32](n.f, 0x6ea1f800, 0x6ee1f800), dst, a, 0, "fsqrt v%d.%s, v%d.%s", dst, shape, a, shape)
}

func (n arm) shift(dst, a vreg, bits, size int) {
	mnemonic := "VSHL"
	if bits < 0 {
		mnemonic, bits = "VUSHR", -bits
	}
	n.f.emit("%s $%d, V%[3]d.%[5]s, V%[4]d.%[5]s", mnemonic, bits, a, dst, arrangements[size])
}

func (n arm) fma(dst, a, b, c vreg) {
	if dst != c {
		n.move(dst, c)
	}
	n.integer("VFMLA", n.f.size, dst, a, b)
}

func (n arm) factor(dst vreg, src mem) {
	address := fmt.Sprintf("(%s)(%s)", src.base, src.index)
	if src.index == "" || src.offset != 0 {
		address = n.at(src)
	}
	n.f.emit("%s %s, F%d", pick(n.f, "FMOVS", "FMOVD"), address, dst)
}

func (n arm) fmaFactor(acc, a, factor vreg) {
	shape := pick(n.f, "4s", "2d")
	n.word(pick[uint32](n.f, 0x4f801000, 0x4fc01000), acc, a, factor,
		"fmla v%d.%s, v%d.%s, v%d.%s[0]", acc, shape, a, shape, factor, shape[1:])
}

func (n arm) whereGreater(dst, a, b, value vreg) {
	n.greater(dst, a, b)
	n.binary(bitAnd, dst, dst, value)
}

func (n arm) laneMask(dst, bits vreg, i int) {
	n.constant(dst, n.f.laneBits(i))
	n.integer("VCMTST", n.f.size, dst, dst, bits)
}

func (n arm) storeFolded(op vectorOp, dst mem, v, _ vreg) {
	// The pairwise form of an instruction differs from it in one bit.
	const pairwise = 1 << 29
	for lanes := n.f.lanes(); lanes > 1; lanes /= 2 {
		n.float(neonFloatOps[op].mnemonic+"p", neonFloatOps[op].opcode|pairwise, v, v, v)
	}
	n.f.emit("%s F%d, %s", pick(n.f, "FMOVS", "FMOVD"), v, n.at(dst))
}

func (n arm) storeSums(dstA, dstB mem, a, b, spare vreg) {
	n.storeFolded(add, dstA, a, spare)
	n.storeFolded(add, dstB, b, spare)
}

func (n arm) narrow(dst, src mem, spare vreg) {
	n.load(spare, src)
	n.word(0x0e616800, spare, spare, 0, "fcvtn v%d.2s, v%d.2d", spare, spare)
	n.f.emit("FMOVD F%d, %s", spare, n.at(dst))
}

func (n arm) widen(dst, src mem, spare vreg) {
	n.f.emit("FMOVD %s, F%d", n.at(src), spare)
	n.word(0x0e617800, spare, spare, 0, "fcvtl v%d.2d, v%d.2s", spare, spare)
	n.store(dst, spare)
}

func (n arm) loadWideIndex(dst gpr, src mem) { n.f.emit("MOVWU %s, %s", n.at(src), dst) }
