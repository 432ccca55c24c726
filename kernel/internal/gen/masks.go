package main

// A laneMasker is an isa without mask registers.
type laneMasker interface {
	// laneMask fills with ones those lanes of a strip's i-th vector whose bits
	// are set in bits, and clears the others.
	laneMask(dst, bits vreg, i int)
}

// vectorMasks gives a laneMasker the operations of an isa that take bit masks.
type vectorMasks struct{ owner *function }

// eachMask puts the mask of a strip's i-th vector into masks[i], between before(i) and after(i).
func (m vectorMasks) eachMask(masks []vreg, src mem, before, after func(i int)) {
	f := m.owner
	bits := f.repeated(src, len(masks)*f.lanes()/8)
	for i, r := range masks {
		before(i)
		f.isa.(laneMasker).laneMask(r, bits.regs[0], i)
		after(i)
	}
	f.release(bits)
}

func (m vectorMasks) maskedMul(v, w []vreg, mask mem) {
	m.eachMask(w, mask,
		func(i int) { m.owner.binary(mul, v[i], v[i], w[i]) },
		func(i int) { m.owner.binary(bitAnd, v[i], v[i], w[i]) })
}

func (m vectorMasks) whereSet(dst []vreg, value vreg, mask mem) {
	m.eachMask(dst, mask, func(int) {}, func(i int) { m.owner.binary(bitAnd, dst[i], dst[i], value) })
}
