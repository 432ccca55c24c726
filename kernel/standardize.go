package kernel

// prefetchLines is how far ahead of its reading Standardize asks for x: enough
// cache lines to cover the latency of main memory.
const prefetchLines = 64

// Standardize centres and scales the rows of x, and measures each of them:
//
//	z[i,j] = (x[i,j-lead] - centre[j]) * scale[j]
//	u[i] = sum over j of z[i,j] * theta[j]
//	squaredNorm[i] = sum over j of z[i,j]²
//
// lead is z.Cols - x.Cols, and must be 0 or 1. A leading column reads as x = 0,
// so a centre of -1 and a scale of 1 make it an intercept.
//
// x may have any layout, and the cells of x.Data outside it may hold anything.
// A row's results do not depend on that layout, or on the other rows. z must be
// padded as by [NewMatrix], and its padding is set to zero. centre, scale and
// theta are padded with zeros in the same way: their length is z.Cols rounded
// up to a whole number of 64-byte cache lines.
func (o Ops[T]) Standardize(z Matrix[T], u, squaredNorm []T, x Matrix[T], centre, scale, theta []T) {
	line := lineElements[T]()
	rows, lead, cols := z.Rows, z.Cols-x.Cols, roundUp(z.Cols, line)
	if lead != 0 && lead != 1 || !z.isPadded(len(u), z.Cols) || !x.is(rows, x.Cols) || len(squaredNorm) != rows ||
		len(centre) != cols || len(scale) != cols || len(theta) != cols {
		panic(misfit("Standardize", "z n×d and padded, x n×d or n×(d-1), u and squaredNorm of length n, and the others of z's padded width",
			z.named("z"), sized("u", u), sized("squaredNorm", squaredNorm), x.named("x"), sized("centre", centre), sized("scale", scale), sized("theta", theta)))
	}
	if cols == 0 {
		clear(u)
		clear(squaredNorm)
		return
	}
	height, rowsAhead := max(1, maxElements/cols), (prefetchLines*line+cols-1)/cols
	run := func(from, to int, src []T, first, stride int) {
		for i := from; i < to; i += height {
			o.vector.Standardize(z.at(i, 0), &u[i], &squaredNorm[i], &src[first+i*stride], &centre[0], &scale[0], &theta[0],
				min(height, to-i), cols, z.Stride, stride, lead, z.Cols-(cols-line), rowsAhead*stride)
		}
	}
	// The kernel reads a little beyond both ends of a row. Where that would
	// leave x.Data, it works on a copy of the row in z.
	runOnCopy := func(from, to int) {
		for i := from; i < to && x.Cols > 0; i++ {
			copy(z.Row(i)[lead:], x.Row(i))
		}
		run(from, to, z.Data, 0, z.Stride)
	}
	from, to := x.rowsWithMargins(lead, cols-z.Cols)
	runOnCopy(0, from)
	run(from, to, x.Data, -lead, x.Stride)
	runOnCopy(to, rows)
}

// rowsWithMargins returns a range of rows, from to to-1, for which m.Data also
// holds before cells ahead of the row and after cells behind it. before is 0 or 1.
func (m *Matrix[T]) rowsWithMargins(before, after int) (from, to int) {
	lastStart := len(m.Data) - m.Cols - after
	if m.Cols == 0 || m.Stride == 0 || lastStart < 0 {
		return 0, 0
	}
	to = min(m.Rows, lastStart/m.Stride+1)
	return min(before, to), to
}
