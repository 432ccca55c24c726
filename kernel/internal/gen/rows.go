package main

// This file describes the kernels that go along each row once. They keep
// strides in registers, because some systems make every load wait until the
// addresses of all earlier stores are known.

// dots is abi.Set.Dots.
func (f *function) dots() {
	f.declare("out a b", "*T")
	f.declare("rows cols ldo lda ldb", "int")
	f.toBytes(f.size, "cols", "ldo", "lda", "ldb")
	out, a, b := f.regWith(arg("out")), f.regWith(arg("a")), f.regWith(arg("b"))
	ldo, lda, ldb := f.regWith(arg("ldo")), f.regWith(arg("lda")), f.regWith(arg("ldb"))
	at, spare := f.reg(), f.regWith(arg("cols"))
	rows := func(sums int, eachStrip func(body func())) {
		f.eachRow(func() {
			f.copies = sums
			acc := f.zeros()
			eachStrip(func() { f.accumulate(acc, f.read(mem{base: a, index: at}), f.read(mem{base: b, index: at})) })
			f.writeFolded(add, mem{base: out}, acc)
			f.scalar(plus, out, ldo)
			f.scalar(plus, a, lda)
			f.scalar(plus, b, ldb)
		})
	}
	// Long rows need several sums to hide latency; short ones would pay to fold them.
	f.either(spare, atLeast, imm(8*f.vectorBytes), func() {
		rows(4, func(body func()) { f.eachStrip(at, spare, []int{4, 1}, body) })
	}, func() {
		f.byRowWidth(at, spare, func(_ bool, eachStrip func(func())) { rows(1, eachStrip) })
	})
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
	ldd, lds := f.regWith(arg("ldd")), f.regWith(arg("lds"))
	at, spare := f.reg(), f.reg()
	f.byRowWidth(at, spare, func(_ bool, eachStrip func(func())) {
		f.eachRow(func() {
			factor := f.repeated(mem{base: factors}, f.size)
			eachStrip(func() { f.scaleStrip(mem{base: dst, index: at}, mem{base: src, index: at}, factor, adds) })
			f.release(factor)
			f.scalar(plus, dst, ldd)
			f.scalar(plus, src, lds)
			f.scalar(plus, factors, imm(f.size))
		})
	})
}

// scaleStrip stores factor times the strip at src in dst, or adds it.
func (f *function) scaleStrip(dst, src mem, factor *value, adds bool) {
	if v := f.read(src); adds {
		f.write(dst, f.mulAdd(v, factor.again(), f.read(dst)))
	} else {
		f.write(dst, f.op(mul, v, factor.again()))
	}
}

// Scatter prefetches the row that it will need this many steps later, so that
// a few dozen cache lines are on their way.
const (
	narrowRowsAhead = 16
	wideRowsAhead   = 4
)

// scatter is abi.Set.Scatter.
func (f *function) scatter() {
	const indexBytes = 2
	f.declare("dst src factor", "*T")
	f.declare("index", "*uint16")
	f.declare("rows cols ldd lds", "int")
	f.toBytes(f.size, "cols", "ldd", "lds")
	dst, src, factors := f.regWith(arg("dst")), f.regWith(arg("src")), f.regWith(arg("factor"))
	index, left, ldd := f.regWith(arg("index")), f.regWith(arg("rows")), f.regWith(arg("ldd"))
	lds := f.regWith(arg("lds"))
	at, spare, target, next, later := f.reg(), f.reg(), f.reg(), f.reg(), f.regWith(dst)
	locate := func(row gpr, ahead int) {
		f.loadIndex(row, mem{base: index, offset: ahead * indexBytes})
		f.scalar(times, row, ldd)
		f.scalar(plus, row, dst)
	}
	// Each row is located one step early, so that its stores hold up no load.
	locate(next, 0)
	f.byRowWidth(at, spare, func(narrow bool, eachStrip func(func())) {
		ahead := wideRowsAhead
		if narrow {
			ahead = narrowRowsAhead
		}
		f.repeat("row", left, greater, imm(0), func() {
			f.unless(left, atMost, imm(ahead), func() { locate(later, ahead) })
			f.scalar(set, target, next)
			f.unless(left, atMost, imm(1), func() { locate(next, 1) })
			factor := f.repeated(mem{base: factors}, f.size)
			eachStrip(func() {
				f.prefetchStrip(mem{base: later, index: at})
				f.scaleStrip(mem{base: target, index: at}, mem{base: src, index: at}, factor, true)
			})
			f.release(factor)
			f.scalar(plus, src, lds)
			f.scalar(plus, factors, imm(f.size))
			f.scalar(plus, index, imm(indexBytes))
			f.scalar(minus, left, imm(1))
		})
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
