package main

import "github.com/sgdboot/sgdboot/kernel/internal/abi"

// A product is the register-blocked matrix product of abi.Product. It goes
// down each strip of columns a few rows at a time, so that the strip of b stays
// in the first-level cache.
type product struct {
	*function
	storing int

	rowsOfA           []gpr
	k, kEnd, kStep    gpr // byte offsets along a row of a
	b, ldb            gpr
	column, out, left gpr // out is the block's byte offset in c and in sum
}

func (f *function) product(storing int) {
	f.declare("c sum a b", "*T")
	f.declare("rows depth cols ldc rowStep depthStep ldb", "int")
	f.toBytes(f.size, "cols", "ldc", "rowStep", "depthStep", "ldb")

	p := product{function: f, storing: storing}
	// One register holds the factor and a strip holds b; the others accumulate.
	height := min(6, (f.vregs-1-f.strip)/f.strip)
	if storing == abi.Walk {
		height /= 2
	}
	for range height {
		p.rowsOfA = append(p.rowsOfA, f.reg())
	}
	p.k, p.b, p.column, p.out, p.left = f.reg(), f.reg(), f.reg(), f.reg(), f.reg()
	p.kStep, p.ldb, p.kEnd = f.regWith(arg("depthStep")), f.regWith(arg("ldb")), f.regWith(arg("depth"))
	f.scalar(times, p.kEnd, p.kStep)

	// Products that keep a sum run over whole tiles of paths.
	widths := []int{f.strip}
	for w := f.strip - 1; w > 0 && storing <= abi.Add; w-- {
		widths = append(widths, w)
	}
	f.eachStrip(p.column, p.k, widths, p.downStrip)
}

func (p product) downStrip() {
	height := len(p.rowsOfA)
	p.scalar(set, p.rowsOfA[0], arg("a"))
	p.scalar(set, p.out, p.column)
	p.scalar(set, p.left, arg("rows"))
	blocks := make([]string, height+1)
	for rows := range blocks {
		blocks[rows] = p.newLabel("block")
	}
	choose, done := p.newLabel("choose"), blocks[0]
	p.place(choose)
	// Two middling blocks beat a full one and a thin one, which waits on latency.
	p.branch(p.left, greater, imm(height+2), blocks[height])
	p.branch(p.left, greater, imm(height), blocks[height/2+1])
	for rows := height; rows > 0; rows-- {
		p.branch(p.left, equal, imm(rows), blocks[rows])
	}
	p.jump(done)
	for rows := height; rows > 0; rows-- {
		p.place(blocks[rows])
		p.block(rows)
		p.jump(choose)
	}
	p.place(done)
}

// block computes rows by p.copies vectors of the result, and moves down.
func (p product) block(rows int) {
	for i := 1; i < rows; i++ {
		p.scalar(set, p.rowsOfA[i], p.rowsOfA[i-1])
		p.scalar(plus, p.rowsOfA[i], arg("rowStep"))
	}
	acc, sums := make([]*value, rows), make([]*value, rows)
	switch p.storing {
	case abi.Walk:
		p.eachOutput(rows, func(i int, c, sum mem) { acc[i], sums[i] = p.read(c), p.read(sum) })
	case abi.Scaled:
		p.eachOutput(rows, func(i int, c, _ mem) { acc[i] = p.read(c) })
	default:
		for i := range acc {
			acc[i] = p.zeros()
		}
	}
	p.multiply(acc, sums)
	var scale *value
	if p.storing == abi.Scaled {
		scale = p.read(mem{base: p.b})
		defer p.release(scale)
	}
	p.eachOutput(rows, func(i int, c, sum mem) {
		v := acc[i]
		if scale != nil {
			p.accumulate(v, p.read(sum), scale.again())
		}
		if p.storing == abi.Add || p.storing == abi.Step {
			v = p.op(add, v, p.read(c))
		}
		switch p.storing {
		case abi.Step:
			p.write(sum, p.op(add, p.read(sum), v.again()))
		case abi.Walk:
			p.write(sum, sums[i])
		}
		p.write(c, v)
	})
	p.scalar(set, p.out, p.k)
	p.scalar(minus, p.out, arg("c"))
	p.scalar(set, p.rowsOfA[0], p.rowsOfA[rows-1])
	p.scalar(plus, p.rowsOfA[0], arg("rowStep"))
	p.scalar(minus, p.left, imm(rows))
}

func (p product) multiply(acc, sums []*value) {
	p.scalar(set, p.k, imm(0))
	p.scalar(set, p.b, arg("b"))
	p.scalar(plus, p.b, p.column)
	p.repeat("depth", p.k, less, p.kEnd, func() {
		b, factor := p.read(mem{base: p.b}), p.newValue(1)
		for i := range acc {
			p.factor(factor.regs[0], mem{base: p.rowsOfA[i], index: p.k})
			for j, r := range acc[i].regs {
				p.fmaFactor(r, b.regs[j], factor.regs[0])
				if sums[i] != nil {
					p.binary(add, sums[i].regs[j], sums[i].regs[j], r)
				}
			}
		}
		p.release(b, factor)
		p.scalar(plus, p.b, p.ldb)
		p.scalar(plus, p.k, p.kStep)
	})
}

// eachOutput visits the block's rows of c and sum. It borrows k and b, and
// leaves k pointing at the row of c below the block.
func (p product) eachOutput(rows int, visit func(i int, c, sum mem)) {
	pointers := []gpr{p.k, p.b}
	if p.storing <= abi.Add {
		pointers = pointers[:1]
	}
	for i, r := range pointers {
		p.scalar(set, r, []arg{"c", "sum"}[i])
		p.scalar(plus, r, p.out)
	}
	for i := range rows {
		visit(i, mem{base: p.k}, mem{base: p.b})
		for _, r := range pointers {
			p.scalar(plus, r, arg("ldc"))
		}
	}
}
