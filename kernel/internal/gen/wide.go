package main

// A value is f.copies vectors that go through the same arithmetic, interleaved
// so that their latencies overlap, or one vector that all the copies share.
//
// An operation uses up its operands and takes over their registers. Call again
// on a value that is needed afterwards.
type value struct {
	regs []vreg
	uses int
}

func (v *value) again() *value {
	v.uses++
	return v
}

func (v *value) reg(i int) vreg { return v.regs[i%len(v.regs)] }

// newValue panics if the target has too few registers.
func (f *function) newValue(vectors int) *value {
	v := &value{uses: 1}
	for range vectors {
		last := len(f.freeVregs) - 1
		v.regs = append(v.regs, f.freeVregs[last])
		f.freeVregs = f.freeVregs[:last]
	}
	return v
}

func (f *function) release(values ...*value) {
	for _, v := range values {
		if v.uses--; v.uses == 0 {
			f.freeVregs = append(f.freeVregs, v.regs...)
		}
	}
}

// apply emits op for each copy, into the first of reusable that is not needed again.
func (f *function) apply(operands, reusable []*value, op func(dst vreg, i int)) *value {
	vectors := 1
	for _, v := range operands {
		vectors = max(vectors, len(v.regs))
	}
	var dst *value
	for _, v := range reusable {
		if v.uses == 1 && len(v.regs) == vectors {
			dst = v.again()
			break
		}
	}
	if dst == nil {
		dst = f.newValue(vectors)
	}
	for i, r := range dst.regs {
		op(r, i)
	}
	f.release(operands...)
	return dst
}

func (f *function) op(op vectorOp, a, b *value) *value {
	both := []*value{a, b}
	return f.apply(both, both, func(dst vreg, i int) { f.binary(op, dst, a.reg(i), b.reg(i)) })
}

// mulAdd returns a*b + c.
func (f *function) mulAdd(a, b, c *value) *value {
	operands := []*value{c, a, b}
	reusable := operands[:1]
	if f.overwritesFactor {
		reusable = operands
	}
	return f.apply(operands, reusable, func(dst vreg, i int) { f.fma(dst, a.reg(i), b.reg(i), c.reg(i)) })
}

func (f *function) shifted(a *value, bits, size int) *value {
	only := []*value{a}
	return f.apply(only, only, func(dst vreg, i int) { f.shift(dst, a.reg(i), bits, size) })
}

// exceeds returns 1 where a > b, and 0 elsewhere.
func (f *function) exceeds(a, b *value) *value { return f.ifGreater(a, b, f.number(1)) }

// ifGreater returns v where a > b, and 0 elsewhere.
func (f *function) ifGreater(a, b, v *value) *value {
	return f.apply([]*value{a, b, v}, []*value{a}, func(dst vreg, i int) {
		f.whereGreater(dst, a.reg(i), b.reg(i), v.reg(i))
	})
}

func (f *function) number(v float64) *value { return f.word(f.floatBits(v), f.size) }

func (f *function) word(bits uint64, size int) *value {
	v := f.newValue(1)
	f.constant(v.regs[0], f.pattern(size, func(int) uint64 { return bits }))
	return v
}

// perLane returns f.copies vectors whose elements, counted across all of them, are number(0), number(1), ...
func (f *function) perLane(number func(lane int) float64) *value {
	v := f.newValue(f.copies)
	for i, r := range v.regs {
		f.constant(r, f.pattern(f.size, func(lane int) uint64 { return f.floatBits(number(i*f.lanes() + lane)) }))
	}
	return v
}

func (f *function) repeated(src mem, size int) *value {
	v := f.newValue(1)
	f.broadcast(v.regs[0], src, size)
	return v
}

func (f *function) zeros() *value {
	v := f.newValue(f.copies)
	for _, r := range v.regs {
		f.zero(r)
	}
	return v
}

func (f *function) read(src mem) *value {
	v := f.newValue(f.copies)
	for i, r := range v.regs {
		f.load(r, src.plus(i*f.vectorBytes))
	}
	return v
}

func (f *function) write(dst mem, v *value) {
	for i := range f.copies {
		f.store(dst.plus(i*f.vectorBytes), v.reg(i))
	}
	f.release(v)
}

// accumulate adds a*b to acc in acc's own registers, as a loop needs. If acc
// has fewer vectors than there are copies, they take turns.
func (f *function) accumulate(acc, a, b *value) {
	for i := range f.copies {
		f.fma(acc.reg(i), a.reg(i), b.reg(i), acc.reg(i))
	}
	f.release(a, b)
}

// combine replaces acc by "acc op v" in acc's own registers.
func (f *function) combine(op vectorOp, acc, v *value) {
	for i, r := range v.regs {
		f.binary(op, acc.reg(i), acc.reg(i), r)
	}
	f.release(v)
}

// foldCopies combines all of v's vectors into the first, and returns that one.
func (f *function) foldCopies(op vectorOp, v *value) vreg {
	for _, r := range v.regs[1:] {
		f.binary(op, v.regs[0], v.regs[0], r)
	}
	return v.regs[0]
}

// writeFolded stores the sum of all the elements of v if op is add, and their maximum if it is larger.
func (f *function) writeFolded(op vectorOp, dst mem, v *value) {
	spare := f.newValue(1)
	f.storeFolded(op, dst, f.foldCopies(op, v), spare.regs[0])
	f.release(spare, v)
}

// writeSums stores the sum of all the elements of a, and that of b.
func (f *function) writeSums(dstA, dstB mem, a, b *value) {
	spare := f.newValue(1)
	f.storeSums(dstA, dstB, f.foldCopies(add, a), f.foldCopies(add, b), spare.regs[0])
	f.release(spare, a, b)
}

// polynomial evaluates at x, by Horner's rule, coefficients given highest first.
func (f *function) polynomial(x *value, coefficients ...float64) *value {
	var p *value
	if coefficients[0] == 1 {
		p = f.op(add, x.again(), f.number(coefficients[1]))
	} else {
		p = f.mulAdd(x.again(), f.number(coefficients[0]), f.number(coefficients[1]))
	}
	for _, c := range coefficients[2:] {
		p = f.mulAdd(p, x.again(), f.number(c))
	}
	f.release(x)
	return p
}
