package kernel

import "math"

// AddRows adds to sum the sum over i of factor[i] times row i of z. It is
// fastest when the columns fill whole cache lines.
func (o Ops[T]) AddRows(sum []T, factor []T, z Matrix[T]) {
	if !z.is(len(factor), len(sum)) {
		panic(misfit("AddRows", "a factor for each row of z, and a sum for each column",
			sized("sum", sum), sized("factor", factor), z.named("z")))
	}
	pieces(z.Rows, z.Cols, o.vector.Width, func(p piece) {
		o.setFor(p).Outer(&sum[p.col], &factor[p.row], z.at(p.row, p.col), 1, p.rows, p.cols, 0, 1, z.Stride)
	})
}

// ScatterRows adds factor[i] times row i of z to row index[i] of dst, in order
// of i. Indices may repeat. If one is not a row of dst, ScatterRows panics
// before it writes anything. It is fastest when the columns fill whole cache lines.
func (o Ops[T]) ScatterRows(dst Matrix[T], index []uint16, factor []T, z Matrix[T]) {
	if !dst.is(dst.Rows, z.Cols) || !z.is(len(index), dst.Cols) || len(factor) != len(index) {
		panic(misfit("ScatterRows", "dst and z of one width, and an index and a factor for each row of z",
			dst.named("dst"), sized("index", index), sized("factor", factor), z.named("z")))
	}
	if !allBelow(index, dst.Rows) {
		panic("kernel: ScatterRows: an index is not a row of the destination")
	}
	pieces(z.Rows, z.Cols, o.vector.Width, func(p piece) {
		o.setFor(p).Scatter(dst.at(0, p.col), z.at(p.row, p.col), &factor[p.row], &index[p.row], p.rows, p.cols, dst.Stride, z.Stride)
	})
}

// allBelow reports whether every index is less than limit.
func allBelow(index []uint16, limit int) bool {
	// Four indices are checked in one word, because one at a time would take as
	// long as scattering a narrow row. An index is too large if its top bit is
	// set, or becomes set when topBit - limit is added.
	const topBit, eachQuarter = math.MaxInt16 + 1, 0x0001_0001_0001_0001
	if limit <= topBit {
		var seen uint64
		for offset := uint64(topBit-limit) * eachQuarter; len(index) >= 4; index = index[4:] {
			word := uint64(index[0]) | uint64(index[1])<<16 | uint64(index[2])<<32 | uint64(index[3])<<48
			seen |= word | (word + offset)
		}
		if seen&(topBit*eachQuarter) != 0 {
			return false
		}
	}
	for _, i := range index {
		if int(i) >= limit {
			return false
		}
	}
	return true
}
