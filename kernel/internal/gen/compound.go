package main

import "github.com/sgdboot/sgdboot/kernel/internal/abi"

// A compounding is abi.Compound. It goes forwards through the rows to leave their
// scores in u and their pulls in v, and then backwards to compound them.
type compounding struct {
	stepScorer
	u, v, ld gpr
	row      gpr // the byte offset of the present row in u and v
	gram     gpr
}

func (f *function) compound() {
	f.declare("u v terms rates gram w", "*T")
	f.declare("masks", "*uint64")
	f.declare("rows cols ld ldg ldw ldm shape", "int")
	f.declare("k", "T")
	f.toBytes(f.size, "cols", "ld", "ldg", "ldw")
	f.toBytes(8, "ldm")
	c := compounding{stepScorer: f.newStepScorer(), u: f.reg(), v: f.reg(), ld: f.regWith(arg("ld")), row: f.regWith(imm(0)), gram: f.regWith(arg("gram"))}
	f.eachRow(func() {
		f.scalar(set, c.maskAt, imm(0))
		f.scalar(set, c.j, arg("shape"))
		c.eachScoreStrip(abi.Identity, c.scoreStrip)
		c.nextRows(1)
		f.scalar(plus, c.row, c.ld)
		f.scalar(plus, c.gram, arg("ldg"))
	})
	f.eachStrip(c.at, c.j, []int{f.strip}, c.compoundStrip)
}

// locate points u and v at the strip in their first rows, and returns the strips in the row whose offset is given.
func (c compounding) locate(offset gpr) (u, v mem) {
	c.scalar(set, c.u, arg("u"))
	c.scalar(plus, c.u, c.at)
	c.scalar(set, c.v, arg("v"))
	c.scalar(plus, c.v, c.at)
	return mem{base: c.u, index: offset}, mem{base: c.v, index: offset}
}

func (c compounding) scoreStrip(kind int) {
	earlier, overlap := c.first, c.second
	u, v := c.locate(c.row)
	t := c.op(add, c.read(u), c.term(0, 0))
	c.scalar(set, earlier, imm(0))
	c.scalar(set, overlap, c.gram)
	c.while("earlier", earlier, less, c.row, func() {
		c.accumulate(t, c.read(mem{base: c.v, index: earlier}), t.again())
		c.accumulate(t, c.read(mem{base: c.u, index: earlier}), c.repeated(mem{base: overlap}, c.size))
		c.scalar(plus, earlier, c.ld)
		c.scalar(plus, overlap, imm(c.size))
	})
	c.scalar(set, c.j, arg("rates"))
	step := c.stepAt(kind, 0, t)
	c.write(u, step.score)
	c.write(v, step.pull)
	c.nextMasks()
}

// compoundStrip keeps the products less one, so that a small pull is not rounded away.
func (c compounding) compoundStrip() {
	u, v := c.locate(c.j)
	last, all, one, count := c.zeros(), c.zeros(), c.number(1), c.number(0)
	c.scalar(set, c.j, c.row)
	c.repeat("later", c.j, greater, imm(0), func() {
		c.scalar(minus, c.j, c.ld)
		c.combine(add, count, one.again())
		score, pull := c.read(u), c.read(v)
		for _, part := range []struct {
			dst          mem
			excess, base *value
		}{{u, last, one}, {v, all, count}} {
			factor := c.op(add, part.excess.again(), part.base.again())
			c.accumulate(part.excess, pull.again(), factor.again())
			c.write(part.dst, c.op(mul, factor, score.again()))
		}
		c.release(score, pull)
	})
	c.scalar(set, c.j, c.row)
	c.write(u, last.again())
	c.write(v, all.again())
	c.scalar(plus, c.j, c.ld)
	c.write(u, last)
	c.write(v, c.op(add, all, count))
	c.release(one)
}
