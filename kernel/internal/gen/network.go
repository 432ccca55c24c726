package main

import (
	"math"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

// This file describes the kernels of a neural network that has its own weights in each lane.

// tanh works on |x|, so that it is odd and never exceeds 1.
func (f *function) tanh(x *value) *value {
	// Beyond half of this, the result rounds to 1 at both precisions.
	const limit = 40
	sign := f.op(bitAnd, x.again(), f.word(1<<(8*f.size-1), f.size))
	x = f.op(bitXor, x, sign.again())
	power, odd, down := f.expParts(f.op(add, x.again(), x), 0, limit, 0, math.Ln2)
	gap := f.op(add, odd.again(), odd)
	up := f.op(add, down.again(), gap.again())
	// The numerator is power*up - down, in a form that does not cancel near zero.
	numerator := f.mulAdd(f.op(sub, power.again(), f.number(1)), up.again(), gap)
	return f.op(bitXor, f.op(div, numerator, f.mulAdd(power, up, down)), sign)
}

// softmax is abi.Network.Softmax.
func (f *function) softmax() {
	f.declare("dst src", "*T")
	f.declare("rows cols ldd lds", "int")
	f.toBytes(f.size, "cols", "ldd", "lds")
	dst, src, left, at, spare := f.reg(), f.reg(), f.reg(), f.reg(), f.reg()
	downRows := func(body func(dst, src mem)) {
		f.scalar(set, dst, arg("dst"))
		f.scalar(set, src, arg("src"))
		f.scalar(set, left, arg("rows"))
		f.repeat("row", left, greater, imm(0), func() {
			body(mem{base: dst, index: at}, mem{base: src, index: at})
			f.scalar(plus, dst, arg("ldd"))
			f.scalar(plus, src, arg("lds"))
			f.scalar(minus, left, imm(1))
		})
	}
	f.eachStrip(at, spare, f.anyWidth(), func() {
		largest, sum := f.perLane(func(int) float64 { return math.Inf(-1) }), f.zeros()
		downRows(func(_, src mem) { f.combine(larger, largest, f.read(src)) })
		downRows(func(dst, src mem) {
			e := f.exp(f.op(sub, f.read(src), largest.again()))
			f.write(dst, e.again())
			f.combine(add, sum, e)
		})
		share := f.op(div, f.number(1), sum)
		downRows(func(dst, _ mem) { f.write(dst, f.op(mul, f.read(dst), share.again())) })
		f.release(largest, share)
	})
}

// adam is abi.Network.Adam.
func (f *function) adam() {
	f.declare("theta mean square gradient factors", "*T")
	f.declare("cols", "int")
	f.toBytes(f.size, "cols")
	at, spare := f.reg(), f.regWith(arg("factors"))
	operand := func(name arg) mem { return mem{base: f.regWith(name), index: at} }
	theta, mean, square, gradient := operand("theta"), operand("mean"), operand("square"), operand("gradient")
	var factors [abi.AdamFactors]*value
	for i := range factors {
		factors[i] = f.repeated(mem{base: spare, offset: i * f.size}, f.size)
	}
	// approach moves the average at the given address a share of the way to v.
	approach := func(average mem, v *value, share int) *value {
		old := f.read(average)
		moved := f.mulAdd(f.op(sub, v, old.again()), factors[share].again(), old)
		f.write(average, moved.again())
		return moved
	}
	f.eachStrip(at, spare, f.anyWidth(), func() {
		g := f.read(gradient)
		m := approach(mean, g.again(), abi.MeanShare)
		root := approach(square, f.op(mul, g.again(), g), abi.SquareShare)
		for _, r := range root.regs {
			f.sqrt(r, r)
		}
		direction := f.op(div, m, f.op(add, root, factors[abi.Epsilon].again()))
		f.write(theta, f.mulAdd(direction, factors[abi.MinusRate].again(), f.read(theta)))
	})
}

// A matMul is the register-blocked product of abi.Network.MatMul. Both factors
// differ by lane, so a block is one vector deep and as square as the registers allow.
type matMul struct {
	*function
	rowsOfA, colsOfB     []gpr // byte offsets from a block's first row and column, which have none
	a, b, k, at          gpr
	left, blockB, blockC gpr // the columns that remain, and the first of them
}

func (f *function) matMul() {
	f.declare("c a b", "*T")
	f.declare("rows width depth cols cRow cCol aRow aCol bRow bCol", "int")
	f.toBytes(f.size, "cols", "cRow", "cCol", "aRow", "aCol", "bRow", "bCol")
	// A row of b and an element of a need registers too.
	width := min(abi.MatMulRows, (f.vregs-1)/(abi.MatMulRows+1))
	m := matMul{function: f, rowsOfA: f.multiples("aRow", abi.MatMulRows), colsOfB: f.multiples("bCol", width)}
	m.a, m.b, m.k, m.at = f.reg(), f.reg(), f.reg(), f.reg()
	m.left, m.blockB, m.blockC = f.regWith(arg("width")), f.regWith(arg("b")), f.regWith(arg("c"))
	for rows := 1; rows <= abi.MatMulRows; rows++ {
		f.scalar(set, m.k, arg("rows"))
		f.unless(m.k, greater, imm(rows), func() {
			for _, cols := range []int{width, 1} {
				f.while("block", m.left, atLeast, imm(cols), func() { m.block(rows, cols) })
			}
			f.ret()
		})
	}
}

// multiples returns registers that hold 0 to count-1 times step. The first is no register.
func (f *function) multiples(step arg, count int) []gpr {
	regs := make([]gpr, count)
	for i := 1; i < count; i++ {
		regs[i] = f.regWith(step)
		f.scalar(times, regs[i], imm(i))
	}
	return regs
}

// block computes rows by cols elements of the result in every lane, and moves right.
func (m matMul) block(rows, cols int) {
	m.eachStrip(m.at, m.k, []int{1}, func() {
		sums := make([]*value, rows*cols)
		for i := range sums {
			sums[i] = m.zeros()
		}
		m.alongDepth(sums, rows, cols)
		m.scalar(set, m.a, m.blockC)
		m.scalar(plus, m.a, m.at)
		for i := range rows {
			m.scalar(set, m.b, m.a)
			for _, sum := range sums[i*cols:][:cols] {
				m.write(mem{base: m.b}, sum)
				m.scalar(plus, m.b, arg("cCol"))
			}
			m.scalar(plus, m.a, arg("cRow"))
		}
	})
	for range cols {
		m.scalar(plus, m.blockB, arg("bCol"))
		m.scalar(plus, m.blockC, arg("cCol"))
	}
	m.scalar(minus, m.left, imm(cols))
}

func (m matMul) alongDepth(sums []*value, rows, cols int) {
	m.scalar(set, m.a, arg("a"))
	m.scalar(plus, m.a, m.at)
	m.scalar(set, m.b, m.blockB)
	m.scalar(plus, m.b, m.at)
	m.scalar(set, m.k, arg("depth"))
	m.repeat("depth", m.k, greater, imm(0), func() {
		b := make([]*value, cols)
		for j := range b {
			b[j] = m.read(mem{base: m.b, index: m.colsOfB[j]})
		}
		for i := range rows {
			a := m.read(mem{base: m.a, index: m.rowsOfA[i]})
			for j := range b {
				m.accumulate(sums[i*cols+j], a.again(), b[j].again())
			}
			m.release(a)
		}
		m.release(b...)
		m.scalar(plus, m.a, arg("aCol"))
		m.scalar(plus, m.b, arg("bRow"))
		m.scalar(minus, m.k, imm(1))
	})
}
