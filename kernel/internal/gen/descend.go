package main

import "github.com/sgdboot/sgdboot/kernel/internal/abi"

// A descent is abi.Descend. A pass takes one row, or a pair of rows, down each
// strip of theta. Strips do not depend on each other, so their latencies overlap.
// The pointers that a pass moves on live in their arguments' slots.
type descent struct {
	stepScorer
	penalty         int
	x, next, centre []gpr // one for each row of a pass
	ld              gpr
}

// pairVectors is the strip of a pair of rows, which needs six registers for each vector.
const pairVectors = 2

func (f *function) descend(penalty int) {
	f.declare("theta sum u x centre terms rates w", "*T")
	f.declare("masks", "*uint64")
	f.declare("rows depth free cols ld ldu ldx ldc ldw ldm skip shape", "int")
	f.declare("k", "T")
	f.toBytes(f.size, "depth", "free", "cols", "ld", "ldu", "ldx", "ldc", "ldw")
	f.toBytes(8, "ldm")
	two := func() []gpr { return []gpr{f.reg(), f.reg()} }
	d := descent{stepScorer: f.newStepScorer(), penalty: penalty, x: two(), next: two(), centre: two(), ld: f.regWith(arg("ld"))}

	left := f.regWith(arg("rows"))
	// Pairs halve the stores, which limit a pass when each of them is a whole cache line.
	if penalty == abi.Identity && f.vectorBytes == abi.CacheLine {
		f.scalar(set, d.j, arg("free"))
		f.unless(d.j, greater, imm(0), func() {
			f.while("pair", left, greater, imm(1), func() { d.pass(2, left) })
		})
	}
	f.while("row", left, greater, imm(0), func() { d.pass(1, left) })
}

func (d descent) pass(rows int, left gpr) {
	for i := range rows {
		d.point(d.x[i], "x", "ldx", i)
		d.point(d.centre[i], "centre", "ldc", i)
		// Beyond the last row, one that exists is projected again.
		d.scalar(set, d.next[i], d.x[i])
		d.unless(left, atMost, imm(rows+i), func() { d.point(d.next[i], "x", "ldx", rows+i) })
	}
	d.scalar(set, d.maskAt, arg("skip"))
	d.scalar(set, d.j, arg("shape"))
	widths, done := d.stripWidths(), d.newLabel("done")
	if rows > 1 {
		widths = []int{pairVectors}
	}
	// The identity is quick enough to be scored on the way, which saves storing the scores.
	d.unless(d.j, greater, imm(abi.Identity), func() {
		d.eachStrip(d.at, d.j, widths, func() { d.moveStrip(d.scoreStrip(abi.Identity, rows)) })
		d.jump(done)
	})
	d.storeScores(rows)
	d.eachStrip(d.at, d.j, widths, func() {
		steps := make([]laneStep, rows)
		for i := range steps {
			steps[i] = laneStep{d.read(d.scratch(i)), d.read(d.scratch(abi.DescendScratch/2 + i))}
		}
		d.moveStrip(steps)
	})
	d.place(done)

	d.advance("x", "ldx", rows)
	d.advance("centre", "ldc", rows)
	d.nextRows(rows)
	d.scalar(minus, left, imm(rows))
}

// scratch returns the strip in a row of u.
func (d descent) scratch(row int) mem { return d.point(d.first, "u", "ldu", row) }

// storeScores scores all the lanes, for any shape but the identity, and keeps the steps in u.
func (d descent) storeScores(rows int) {
	d.eachScoreStrip(abi.Identity+1, func(kind int) {
		for i, step := range d.scoreStrip(kind, rows) {
			d.write(d.scratch(i), step.score)
			d.write(d.scratch(abi.DescendScratch/2+i), step.pull)
		}
	})
}

func (d descent) scoreStrip(kind, rows int) (steps []laneStep) {
	const overlap, centreOverlap = 2, 3 // among a row's rates
	d.scalar(set, d.j, arg("rates"))
	for i := range rows {
		u := d.read(d.scratch(i))
		if i > 0 {
			// This row was projected before the other took its step.
			d.accumulate(u, d.op(add, u.again(), d.rate(0, centreOverlap)), steps[0].pull.again())
			d.accumulate(u, steps[0].score.again(), d.rate(0, overlap))
		}
		steps = append(steps, d.stepAt(kind, i, d.op(add, u, d.term(i, 0))))
	}
	d.nextMasks()
	return steps
}

// moveStrip steps a strip of theta, adds it to sum and projects the next rows, in one pass.
func (d descent) moveStrip(steps []laneStep) {
	theta, sum := d.first, d.second
	element := func(of gpr) *value { return d.repeated(mem{base: of, index: d.j}, d.size) }
	var projections []*value
	for range steps {
		projections = append(projections, d.zeros())
	}
	coefficient := func(pulled bool) {
		var total *value
		v := d.read(mem{base: theta})
		for i, step := range steps {
			var towards *value
			if pulled {
				towards = d.shape(d.penalty, d.op(add, v.again(), element(d.centre[i])), nil)
			}
			// The row's part comes first, because it does not wait for the penalty.
			d.accumulate(v, step.score.again(), element(d.x[i]))
			if pulled {
				d.accumulate(v, towards, step.pull.again())
			}
			if i == 0 {
				total = d.read(mem{base: sum}) // no earlier, to leave the penalty its registers
			}
			d.combine(add, total, v.again())
		}
		for i, projection := range projections {
			d.accumulate(projection, v.again(), element(d.next[i]))
		}
		d.write(mem{base: theta}, v)
		d.write(mem{base: sum}, total)
		d.scalar(plus, theta, d.ld)
		d.scalar(plus, sum, d.ld)
		d.scalar(plus, d.j, imm(d.size))
	}
	d.scalar(set, theta, arg("theta"))
	d.scalar(plus, theta, d.at)
	d.scalar(set, sum, arg("sum"))
	d.scalar(plus, sum, d.at)
	d.scalar(set, d.j, imm(0))
	if len(steps) == 1 {
		d.while("free", d.j, less, arg("free"), func() { coefficient(false) })
	}
	d.while("pulled", d.j, less, arg("depth"), func() { coefficient(true) })
	for i, step := range steps {
		d.release(step.score, step.pull)
		d.write(d.scratch(i), projections[i])
	}
}
