package main

import "github.com/sgdboot/sgdboot/kernel/internal/abi"

const (
	// maxOuterHeight is the number of float64s in a cache line, so that a block
	// uses the whole of each line of a that it reads.
	maxOuterHeight = 8
	// busySums is the number of independent sums that keeps two multiply-add
	// units busy, when each takes four cycles.
	busySums = 8
	// maxParts limits the parts into which a sum is split. With this many, loads
	// take longer than multiply-adds.
	maxParts = 4
)

// An outer is the register-blocked product of abi.Set.Outer. The factors of a
// block lie side by side in a, so one pointer reaches them all.
type outer struct {
	*function
	height int

	column, left   gpr // the strip's byte offset, and the rows of it that remain
	blockA, blockC gpr
	a, b, c, k     gpr
	lda, ldb, ldc  gpr
}

func (f *function) outer() {
	f.declare("c a b", "*T")
	f.declare("rows depth cols ldc lda ldb", "int")
	f.toBytes(f.size, "cols", "ldc", "lda", "ldb")
	// One register holds the factor and a strip holds b; the others accumulate.
	o := outer{function: f, height: min(maxOuterHeight, (f.vregs-1)/abi.OuterVectors-1)}
	o.column, o.left, o.blockA, o.blockC = f.reg(), f.reg(), f.reg(), f.reg()
	o.a, o.b, o.c, o.k = f.reg(), f.reg(), f.reg(), f.reg()
	o.lda, o.ldb, o.ldc = f.regWith(arg("lda")), f.regWith(arg("ldb")), f.regWith(arg("ldc"))
	var widths []int
	for w := abi.OuterVectors; w > 0; w-- {
		widths = append(widths, w)
	}
	f.eachStrip(o.column, o.k, widths, o.downStrip)
}

func (o outer) downStrip() {
	o.scalar(set, o.blockA, arg("a"))
	o.scalar(set, o.blockC, arg("c"))
	o.scalar(plus, o.blockC, o.column)
	o.scalar(set, o.left, arg("rows"))
	// After the full blocks, at most one of the lower ones runs.
	for rows := o.height; rows > 0; rows-- {
		o.while("block", o.left, atLeast, imm(rows), func() { o.block(rows) })
	}
}

// block computes rows by o.copies vectors of the result, and moves down.
func (o outer) block(rows int) {
	sums := rows * o.copies
	parts := make([][]*value, min(maxParts, (busySums+sums-1)/sums))
	for p := range parts {
		for range rows {
			parts[p] = append(parts[p], o.zeros())
		}
	}
	// Only a large matrix has full blocks, and it may not fit the nearest caches.
	full := rows == o.height && o.copies == abi.OuterVectors
	if full {
		o.scalar(set, o.c, o.blockC)
		for range rows {
			o.prefetchStrip(mem{base: o.c})
			o.scalar(plus, o.c, o.ldc)
		}
	}
	o.scalar(set, o.a, o.blockA)
	o.scalar(set, o.b, arg("b"))
	o.scalar(plus, o.b, o.column)
	o.scalar(set, o.k, arg("depth"))
	o.alongDepth(parts, full)
	if len(parts) > 1 {
		o.alongDepth(parts[:1], full)
	}
	for i, total := range parts[0] {
		for _, part := range parts[1:] {
			o.combine(add, total, part[i])
		}
		o.write(mem{base: o.blockC}, o.op(add, total, o.read(mem{base: o.blockC})))
		o.scalar(plus, o.blockC, o.ldc)
	}
	o.scalar(plus, o.blockA, imm(rows*o.size))
	o.scalar(minus, o.left, imm(rows))
}

// alongDepth deals rows of a and b to the parts in turn, while there is one for each.
func (o outer) alongDepth(parts [][]*value, prefetches bool) {
	o.while("depth", o.k, atLeast, imm(len(parts)), func() {
		for _, part := range parts {
			if prefetches {
				o.prefetch(mem{base: o.a, offset: abi.CacheLine})
			}
			b, factor := o.read(mem{base: o.b}), o.newValue(1)
			for i, acc := range part {
				o.factor(factor.regs[0], mem{base: o.a, offset: i * o.size})
				for j, r := range acc.regs {
					o.fmaFactor(r, b.regs[j], factor.regs[0])
				}
			}
			o.release(b, factor)
			o.scalar(plus, o.a, o.lda)
			o.scalar(plus, o.b, o.ldb)
		}
		o.scalar(minus, o.k, imm(len(parts)))
	})
}
