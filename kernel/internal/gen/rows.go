package main

// This file describes the kernels that go along each row once.

// dots is abi.Set.Dots.
func (f *function) dots() {
	f.declare("out a b", "*T")
	f.declare("rows cols ldo lda ldb", "int")
	f.toBytes(f.size, "cols", "ldo", "lda", "ldb")
	out, a, b := f.regWith(arg("out")), f.regWith(arg("a")), f.regWith(arg("b"))
	at, spare := f.reg(), f.regWith(arg("cols"))
	// Long rows need several sums to hide latency; short ones would pay to fold them.
	short, done := f.newLabel("short"), f.newLabel("done")
	rows := func(widths ...int) {
		f.eachRow(func() {
			f.copies = widths[0]
			acc, last := f.zeros(), f.newValue(1)
			f.eachStrip(at, spare, widths, func() {
				f.accumulate(&value{regs: acc.regs[:f.copies]}, f.read(mem{base: a, index: at}), f.read(mem{base: b, index: at}))
			})
			for _, r := range acc.regs[1:] {
				f.binary(add, acc.regs[0], acc.regs[0], r)
			}
			f.storeSum(mem{base: out}, acc.regs[0], last.regs[0])
			f.release(last, acc)
			f.scalar(plus, out, arg("ldo"))
			f.scalar(plus, a, arg("lda"))
			f.scalar(plus, b, arg("ldb"))
		})
	}
	f.branch(spare, less, imm(8*f.vectorBytes), short)
	rows(4, 1)
	f.jump(done)
	f.place(short)
	rows(1)
	f.place(done)
}

// squares is abi.Set.Squares.
func (f *function) squares() {
	f.declare("out a centre", "*T")
	f.declare("rows cols lda", "int")
	f.toBytes(f.size, "cols", "lda")
	out, centre, a, at := f.regWith(arg("out")), f.regWith(arg("centre")), f.reg(), f.reg()
	f.eachStrip(at, a, f.anyWidth(), func() {
		acc, c := f.read(mem{base: out, index: at}), f.read(mem{base: centre, index: at})
		f.scalar(set, a, arg("a"))
		f.eachRow(func() {
			gap := f.op(sub, f.read(mem{base: a, index: at}), c.again())
			f.accumulate(acc, gap.again(), gap)
			f.scalar(plus, a, arg("lda"))
		})
		f.release(c)
		f.write(mem{base: out, index: at}, acc)
	})
}

// rowwise is abi.Rowwise.
func (f *function) rowwise(adds bool) {
	f.declare("dst src factor", "*T")
	f.declare("rows cols ldd lds", "int")
	f.toBytes(f.size, "cols", "ldd", "lds")
	dst, src, factors := f.regWith(arg("dst")), f.regWith(arg("src")), f.regWith(arg("factor"))
	at, spare := f.reg(), f.reg()
	f.eachRow(func() {
		factor := f.repeated(mem{base: factors}, f.size)
		f.eachStrip(at, spare, f.anyWidth(), func() {
			to, v := mem{base: dst, index: at}, f.read(mem{base: src, index: at})
			if adds {
				f.write(to, f.mulAdd(v, factor.again(), f.read(to)))
			} else {
				f.write(to, f.op(mul, v, factor.again()))
			}
		})
		f.release(factor)
		f.scalar(plus, dst, arg("ldd"))
		f.scalar(plus, src, arg("lds"))
		f.scalar(plus, factors, imm(f.size))
	})
}

// mapShape is abi.Set.Map.
func (f *function) mapShape(kind int) {
	f.declare("dst src", "*T")
	f.declare("cols", "int")
	f.toBytes(f.size, "cols")
	dst, src, at, spare := f.regWith(arg("dst")), f.regWith(arg("src")), f.reg(), f.reg()
	f.eachStrip(at, spare, f.anyWidth(), func() {
		v := f.shape(kind, f.read(mem{base: src, index: at}), func() *value { return f.number(-1) })
		f.write(mem{base: dst, index: at}, v)
	})
}

// convert is abi.Backend.Narrow or Widen, by the sizes of the two element types.
func (f *function) convert(dstSize, srcSize int) {
	types := map[int]string{4: "*float32", 8: "*float64"}
	f.declare("dst", types[dstSize])
	f.declare("src", types[srcSize])
	f.declare("rows cols ldd lds", "int")
	f.toBytes(dstSize, "ldd", "cols")
	f.toBytes(srcSize, "lds")
	move := f.widen
	if dstSize < srcSize {
		move = f.narrow
	}
	dst, src, to, from := f.regWith(arg("dst")), f.regWith(arg("src")), f.reg(), f.reg()
	f.eachRow(func() {
		f.scalar(set, to, imm(0))
		f.scalar(set, from, src)
		f.repeat("vector", to, less, arg("cols"), func() {
			move(mem{base: dst, index: to}, mem{base: from}, 0)
			f.scalar(plus, to, imm(f.vectorBytes/8*dstSize))
			f.scalar(plus, from, imm(f.vectorBytes/8*srcSize))
		})
		f.scalar(plus, dst, arg("ldd"))
		f.scalar(plus, src, arg("lds"))
	})
}
