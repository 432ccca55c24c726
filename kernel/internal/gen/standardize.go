package main

import (
	"math"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

// standardize is abi.Set.Standardize. It takes a cache line at a time, and
// masks the first and the last line of each row of x.
func (f *function) standardize() {
	f.declare("z u norm x centre scale theta", "*T")
	f.declare("rows cols ldz ldx lead tail ahead", "int")
	f.toBytes(f.size, "cols", "ldz", "ldx", "ahead")
	z, u, norm, x := f.regWith(arg("z")), f.regWith(arg("u")), f.regWith(arg("norm")), f.regWith(arg("x"))
	centre, scale, theta := f.regWith(arg("centre")), f.regWith(arg("scale")), f.regWith(arg("theta"))
	ldz, ldx := f.regWith(arg("ldz")), f.regWith(arg("ldx"))
	later, lastLine, at := f.regWith(arg("ahead")), f.regWith(arg("cols")), f.reg()
	f.scalar(plus, later, x)
	f.scalar(minus, lastLine, imm(abi.CacheLine))

	f.copies = abi.CacheLine / f.vectorBytes
	head, tail := f.op(bitXor, f.lanesBelow("lead", at), f.allOnes()), f.lanesBelow("tail", at)

	var dot, squares *value
	line := func(masks ...*value) {
		f.prefetch(mem{base: later, index: at})
		v := f.read(mem{base: x, index: at})
		for _, mask := range masks {
			v = f.op(bitAnd, v, mask.again())
		}
		v = f.op(sub, v, f.read(mem{base: centre, index: at}))
		v = f.op(mul, v, f.read(mem{base: scale, index: at}))
		f.accumulate(dot, v.again(), f.read(mem{base: theta, index: at}))
		f.accumulate(squares, v.again(), v.again())
		f.write(mem{base: z, index: at}, v)
	}
	rows := func(lines func()) {
		f.eachRow(func() {
			dot, squares = f.zeros(), f.zeros()
			f.scalar(set, at, imm(0))
			lines()
			f.writeSums(mem{base: u}, mem{base: norm}, dot, squares)
			f.scalar(plus, z, ldz)
			f.scalar(plus, x, ldx)
			f.scalar(plus, later, ldx)
			f.scalar(plus, u, imm(f.size))
			f.scalar(plus, norm, imm(f.size))
		})
	}
	severalLines := func() {
		line(head)
		f.scalar(plus, at, imm(abi.CacheLine))
		f.while("line", at, less, lastLine, func() {
			line()
			f.scalar(plus, at, imm(abi.CacheLine))
		})
		line(tail)
	}
	f.either(lastLine, greater, imm(0), func() { rows(severalLines) }, func() {
		f.combine(bitAnd, head, tail.again())
		rows(func() { line(head) })
	})
}

func (f *function) allOnes() *value { return f.word(math.MaxUint64, f.size) }

// lanesBelow returns a mask of the first count lanes. It overwrites spare.
func (f *function) lanesBelow(count arg, spare gpr) *value {
	// A small integer in the low bits of this number is added to its value.
	magic := math.Ldexp(1, f.mantissaBits())
	f.address(spare, count)
	limit := f.op(bitOr, f.repeated(mem{base: spare}, f.size), f.number(magic))
	return f.ifGreater(limit, f.perLane(func(lane int) float64 { return magic + float64(lane) }), f.allOnes())
}
