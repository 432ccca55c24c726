package main

// This file describes the kernels for one sparse row, whose indices choose rows of a matrix of lanes.

const wideIndexBytes = 4

// sparseWidths keeps many sums in flight, since each row's address takes a multiplication.
func (f *function) sparseWidths() []int { return []int{2 * f.strip, f.strip, 1} }

// locateRow sets row to the address of the row that the index at src chooses.
func (f *function) locateRow(row gpr, src mem, base, stride gpr) {
	f.loadWideIndex(row, src)
	f.scalar(times, row, stride)
	f.scalar(plus, row, base)
}

// sparseProject is abi.Set.SparseProject.
func (f *function) sparseProject() {
	f.declare("u theta values", "*T")
	f.declare("index", "*uint32")
	f.declare("rows cols ld", "int")
	f.toBytes(f.size, "cols", "ld")
	u, theta, ld := f.regWith(arg("u")), f.regWith(arg("theta")), f.regWith(arg("ld"))
	at, row, values, index, left := f.reg(), f.reg(), f.reg(), f.reg(), f.reg()
	f.eachStrip(at, row, f.sparseWidths(), func() {
		acc := f.zeros()
		f.scalar(set, values, arg("values"))
		f.scalar(set, index, arg("index"))
		f.scalar(set, left, arg("rows"))
		f.repeat("entry", left, greater, imm(0), func() {
			f.locateRow(row, mem{base: index}, theta, ld)
			x, lanes := f.repeated(mem{base: values}, f.size), f.copies
			// One vector at a time leaves the registers for the sums.
			f.copies = 1
			for i := range lanes {
				v := f.read(mem{base: row, index: at, offset: i * f.vectorBytes})
				f.fma(acc.regs[i], v.regs[0], x.regs[0], acc.regs[i])
				f.release(v)
			}
			f.copies = lanes
			f.release(x)
			f.scalar(plus, values, imm(f.size))
			f.scalar(plus, index, imm(wideIndexBytes))
			f.scalar(minus, left, imm(1))
		})
		f.write(mem{base: u, index: at}, acc)
	})
}

// sparseUpdate is abi.Set.SparseUpdate.
func (f *function) sparseUpdate() {
	f.declare("theta step values", "*T")
	f.declare("index later", "*uint32")
	f.declare("rows cols ld", "int")
	f.toBytes(f.size, "cols", "ld")
	theta, step, ld := f.regWith(arg("theta")), f.regWith(arg("step")), f.regWith(arg("ld"))
	values, index, later := f.regWith(arg("values")), f.regWith(arg("index")), f.regWith(arg("later"))
	at, spare, row, laterRow := f.reg(), f.reg(), f.reg(), f.reg()
	f.eachRow(func() {
		f.locateRow(row, mem{base: index}, theta, ld)
		f.locateRow(laterRow, mem{base: later}, theta, ld)
		x := f.repeated(mem{base: values}, f.size)
		f.eachStrip(at, spare, f.anyWidth(), func() {
			f.prefetchStrip(mem{base: laterRow, index: at})
			f.scaleStrip(mem{base: row, index: at}, mem{base: step, index: at}, x, true)
		})
		f.release(x)
		f.scalar(plus, values, imm(f.size))
		f.scalar(plus, index, imm(wideIndexBytes))
		f.scalar(plus, later, imm(wideIndexBytes))
	})
}
