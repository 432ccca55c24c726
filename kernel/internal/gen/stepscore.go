package main

import "github.com/sgdboot/sgdboot/kernel/internal/abi"

// A stepScorer turns a row's projection into its step, for abi.Descend and abi.Compound.
// Both have the arguments terms, rates, w, masks, ldw, ldm and k.
type stepScorer struct {
	*function
	minusK *value

	terms      gpr
	at, maskAt gpr // byte offsets along the lanes, and along their masks
	// These hold whatever is needed at the time. While a strip is scored, j points at the rates.
	j, first, second gpr
}

// A laneStep is one row's step in a strip of lanes: the factors of its row and of its pull.
type laneStep struct{ score, pull *value }

func (f *function) newStepScorer() stepScorer {
	d := stepScorer{function: f, terms: f.regWith(arg("terms")), at: f.reg(), maskAt: f.reg(), j: f.reg(), first: f.reg(), second: f.reg()}
	f.address(d.at, "k")
	d.minusK = f.op(sub, f.number(0), f.repeated(mem{base: d.at}, f.size))
	return d
}

// point sets dst to a row of a matrix.
func (d stepScorer) point(dst gpr, matrix, stride arg, row int) mem {
	d.scalar(set, dst, matrix)
	for range row {
		d.scalar(plus, dst, stride)
	}
	return mem{base: dst, index: d.at}
}

// stripWidths covers every multiple of abi.DescendColumns.
func (d stepScorer) stripWidths() []int {
	if unit := abi.DescendColumns / d.lanes(); unit < d.strip {
		return []int{d.strip, unit}
	}
	return []int{d.strip}
}

// advance moves on a pointer that lives in its argument's slot.
func (d stepScorer) advance(matrix, stride arg, rows int) {
	d.point(d.j, matrix, stride, rows)
	d.scalar(set, matrix, d.j)
}

func (d stepScorer) nextRows(rows int) {
	d.advance("w", "ldw", rows)
	d.advance("masks", "ldm", rows)
	d.scalar(set, d.j, arg("rates"))
	d.scalar(plus, d.j, imm(rows*abi.DescendRates*d.size))
	d.scalar(set, arg("rates"), d.j)
	d.scalar(plus, d.terms, imm(rows*3*d.size))
}

func (d stepScorer) nextMasks() { d.scalar(plus, d.maskAt, imm(d.copies*d.lanes()/8)) }

// eachScoreStrip runs body over the lanes, for the shape in j, which is no earlier than first.
func (d stepScorer) eachScoreStrip(first int, body func(kind int)) {
	scored := d.newLabel("scored")
	for kind := first; kind <= abi.Clip; kind++ {
		d.unless(d.j, greater, imm(kind), func() {
			d.eachStrip(d.at, d.j, d.stripWidths(), func() { body(kind) })
			d.jump(scored)
		})
	}
	d.place(scored)
}

func (d stepScorer) term(row, i int) *value {
	return d.repeated(mem{base: d.terms, offset: (3*row + i) * d.size}, d.size)
}

func (d stepScorer) rate(row, i int) *value {
	return d.repeated(mem{base: d.j, offset: (abi.DescendRates*row + i) * d.size}, d.size)
}

// stepAt returns the step of a row whose shifted projection is t.
func (d stepScorer) stepAt(kind, row int, t *value) laneStep {
	// In this order a square rate of zero gives zero, even if t² overflows.
	pull := d.mulAdd(d.op(mul, t.again(), d.rate(row, 1)), t.again(), d.rate(row, 0))
	score := d.op(mul, d.op(sub, d.shape(kind, t, d.minusK.again), d.term(row, 1)), d.term(row, 2))

	w := d.point(d.first, "w", "ldw", row)
	d.point(d.second, "masks", "ldm", row)
	weigh := func(multiply func(v, by *value)) func() {
		return func() {
			for _, v := range []*value{score, pull} {
				by := d.read(w)
				multiply(v, by)
				d.release(by)
			}
		}
	}
	d.either(d.second, equal, imm(0),
		weigh(func(v, by *value) { d.combine(mul, v, by.again()) }),
		weigh(func(v, by *value) { d.maskedMul(v.regs, by.regs, mem{base: d.second, index: d.maskAt}) }))
	return laneStep{score, pull}
}
