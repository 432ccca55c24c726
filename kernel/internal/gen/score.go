package main

import (
	"math"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

// A weighting says how a score meets its multipliers and its output.
type weighting int

const (
	dense weighting = iota
	masked
	adding
)

// score is abi.Score.
func (f *function) score(kind int, how weighting) {
	f.declare("out u terms gram w", "*T")
	f.declare("masks", "*uint64")
	f.declare("rows cols ld ldg ldw", "int")
	f.declare("k", "T")
	f.toBytes(f.size, "cols", "ld", "ldg")
	weights := arg("w")
	if how == masked {
		weights = "masks"
		f.toBytes(8, "ldw")
	} else {
		f.toBytes(f.size, "ldw")
	}
	out, u, terms, gram := f.regWith(arg("out")), f.regWith(arg("u")), f.regWith(arg("terms")), f.regWith(arg("gram"))
	w, scale := f.regWith(weights), f.regWith(arg("w"))
	at, mask, earlier, coupling := f.reg(), f.reg(), f.reg(), f.reg()

	f.address(at, "k")
	minusK := f.op(sub, f.number(0), f.repeated(mem{base: at}, f.size))
	term := func(i int) *value { return f.repeated(mem{base: terms, offset: i * f.size}, f.size) }

	// Four vectors hide the latency of the longest shapes. In float64 an exponential needs four registers for each.
	if f.copies = 4; f.vregs < 32 && f.size == 8 && (kind == abi.Sigmoid || kind == abi.Exp) {
		f.copies = 2
	}
	f.eachRow(func() {
		shift := term(0)
		if kind == abi.Identity {
			shift = f.op(sub, shift, term(1))
		}
		f.scalar(set, at, imm(0))
		f.scalar(set, mask, w)
		f.repeat("strip", at, less, arg("cols"), func() {
			t := f.op(add, f.read(mem{base: u, index: at}), shift.again())
			if how != adding {
				f.lookBack(t, out, at, gram, earlier, coupling)
			}
			v := f.shape(kind, t, minusK.again)
			if kind != abi.Identity {
				v = f.op(sub, v, term(1))
			}
			v = f.op(mul, v, term(2))
			switch how {
			case dense:
				v = f.op(mul, v, f.read(mem{base: w, index: at}))
			case adding:
				v = f.mulAdd(v, f.read(mem{base: w, index: at}), f.read(mem{base: out, index: at}))
			case masked:
				by := f.read(mem{base: scale, index: at})
				f.maskedMul(v.regs, by.regs, mem{base: mask})
				f.release(by)
				f.scalar(plus, mask, imm(f.copies*f.lanes()/8))
			}
			f.write(mem{base: out, index: at}, v)
			f.scalar(plus, at, imm(f.copies*f.vectorBytes))
		})
		f.release(shift)
		f.scalar(plus, out, arg("ld"))
		f.scalar(plus, u, arg("ld"))
		f.scalar(plus, w, arg("ldw"))
		f.scalar(plus, gram, arg("ldg"))
		f.scalar(plus, terms, imm(3*f.size))
	})
}

// lookBack adds to t what the steps of the earlier rows did to this row's
// projection. A nil gram comes with a stride of zero, and so stays nil.
func (f *function) lookBack(t *value, row, at, gram, earlier, coupling gpr) {
	f.unless(gram, equal, imm(0), func() {
		f.scalar(set, earlier, arg("out"))
		f.scalar(set, coupling, gram)
		f.unless(earlier, equal, row, func() {
			f.repeat("earlier", earlier, less, row, func() {
				f.accumulate(t, f.read(mem{base: earlier, index: at}), f.repeated(mem{base: coupling}, f.size))
				f.scalar(plus, earlier, arg("ld"))
				f.scalar(plus, coupling, imm(f.size))
			})
		})
	})
}

// draw is abi.Set.Draw.
func (f *function) draw(law int) {
	f.declare("w", "*T")
	f.declare("tokens", "*uint64")
	f.declare("salts", "*uint32")
	f.declare("rows cols ld", "int")
	f.toBytes(f.size, "cols", "ld")
	w, tokens, salts := f.regWith(arg("w")), f.regWith(arg("tokens")), f.regWith(arg("salts"))
	at, spare := f.reg(), f.reg()
	f.eachRow(func() {
		low, high := f.repeated(mem{base: tokens}, 4), f.repeated(mem{base: tokens, offset: 4}, 4)
		f.eachStrip(at, spare, f.anyWidth(), func() {
			h := f.op(mul32, f.op(bitXor, f.read(mem{base: salts, index: at}), low.again()), high.again())
			h = f.op(bitXor, h, f.shifted(h.again(), -16, 4))
			h = f.op(mul32, h, f.word(abi.HashFactor, 4))
			f.write(mem{base: w, index: at}, f.quantile(law, f.variate(h)))
		})
		f.release(low, high)
		f.scalar(plus, w, arg("ld"))
		f.scalar(plus, tokens, imm(8))
	})
}

// expand is abi.Set.Expand.
func (f *function) expand() {
	f.declare("w", "*T")
	f.declare("masks", "*uint64")
	f.declare("rows cols ld ldm", "int")
	f.toBytes(f.size, "cols", "ld")
	f.toBytes(8, "ldm")
	w, masks, mask, at, spare := f.regWith(arg("w")), f.regWith(arg("masks")), f.reg(), f.reg(), f.reg()
	ld, ldm := f.regWith(arg("ld")), f.regWith(arg("ldm"))
	two, widths := f.number(2), []int{abi.ExpandColumns / f.lanes()}
	if widths[0] < f.strip {
		widths = []int{f.strip, widths[0]}
	}
	f.eachRow(func() {
		f.scalar(set, mask, masks)
		f.eachStrip(at, spare, widths, func() {
			v := f.newValue(f.copies)
			f.whereSet(v.regs, two.regs[0], mem{base: mask})
			f.write(mem{base: w, index: at}, v)
			f.scalar(plus, mask, imm(f.copies*f.lanes()/8))
		})
		f.scalar(plus, w, ld)
		f.scalar(plus, masks, ldm)
	})
}

// variate turns the top 23 bits of h into a number in (0, 1), the same at both precisions.
func (f *function) variate(h *value) *value {
	h = f.shifted(h, 23-8*f.size, f.size)
	if pad := f.mantissaBits() - 23; pad > 0 {
		h = f.shifted(h, pad, f.size)
	}
	return f.op(sub, f.op(bitOr, h, f.number(1)), f.number(1-0x1p-24))
}

func (f *function) quantile(law int, u *value) *value {
	switch law {
	case abi.Uniform:
		return f.mulAdd(u, f.number(2*math.Sqrt(3)), f.number(1-math.Sqrt(3)))
	case abi.Exponential:
		return f.log(u, -1)
	}
	count := f.number(0)
	for _, p := range abi.PoissonCDF {
		count = f.op(add, f.exceeds(u.again(), f.number(float64(p))), count)
	}
	f.release(u)
	return count
}
