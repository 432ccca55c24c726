package kernel

import "github.com/sgdboot/sgdboot/kernel/internal/abi"

// Project sets u = x theta: row i of u holds row i's inner product with every lane.
func (o Ops[T]) Project(u, x, theta Matrix[T]) {
	if !u.is(x.Rows, theta.Cols) || !x.is(u.Rows, theta.Rows) || !theta.is(x.Cols, u.Cols) {
		panic(misfit("Project", "u n×b, x n×d and theta d×b", u.named("u"), x.named("x"), theta.named("theta")))
	}
	for i := 0; x.Cols == 0 && i < u.Rows; i++ {
		clear(u.Row(i))
	}
	o.multiply(abi.Assign, &u, &u, x.Data, x.Stride, 1, &theta)
}

// AddOuter adds x'c to theta: the sum over i of the outer products of row i of
// x and row i of c.
func (o Ops[T]) AddOuter(theta, x, c Matrix[T]) {
	if !outerFits(&theta, &x, &c) {
		panic(misfit("AddOuter", "theta d×b, x n×d and c n×b", theta.named("theta"), x.named("x"), c.named("c")))
	}
	o.multiply(abi.Add, &theta, &theta, x.Data, 1, x.Stride, &c)
}

// Update takes one step on a mini-batch: it adds x'c to theta, and then theta
// to sum, which must have theta's stride.
func (o Ops[T]) Update(theta, sum, x, c Matrix[T]) {
	if !outerFits(&theta, &x, &c) || !sumFits(&theta, &sum) || x.Rows == 0 {
		panic(misfit("Update", "theta and sum d×b with one stride, x n×d and c n×b, for n > 0 and b a multiple of 64",
			theta.named("theta"), sum.named("sum"), x.named("x"), c.named("c")))
	}
	o.multiply(abi.Step, &theta, &sum, x.Data, 1, x.Stride, &c)
}

// Replay is [Ops.Update] for each row in turn, with theta and sum held in
// registers. [Score.Gram] gives the c that goes with it.
func (o Ops[T]) Replay(theta, sum, x, c Matrix[T]) {
	if !outerFits(&theta, &x, &c) || !sumFits(&theta, &sum) {
		panic(misfit("Replay", "theta and sum d×b with one stride, x n×d and c n×b, for b a multiple of 64",
			theta.named("theta"), sum.named("sum"), x.named("x"), c.named("c")))
	}
	o.multiply(abi.Walk, &theta, &sum, x.Data, 1, x.Stride, &c)
}

func outerFits[T Float](theta, x, c *Matrix[T]) bool {
	return theta.is(x.Cols, c.Cols) && x.is(c.Rows, theta.Rows) && c.is(x.Rows, theta.Cols)
}

func sumFits[T Float](theta, sum *Matrix[T]) bool {
	return sum.is(theta.Rows, theta.Cols) && sum.Stride == theta.Stride && theta.Cols%Tile == 0
}

func (o Ops[T]) multiply(storing int, c, sum *Matrix[T], a []T, rowStep, depthStep int, b *Matrix[T]) {
	whole := c.Cols &^ (o.vector.Width - 1)
	runProduct(o.vector.Product[storing], c, sum, a, rowStep, depthStep, b, 0, whole)
	if whole < c.Cols {
		runProduct(o.scalar.Product[storing], c, sum, a, rowStep, depthStep, b, whole, c.Cols)
	}
}

// runProduct computes columns from to to-1, in calls of bounded length.
func runProduct[T Float](kernel abi.Product[T], c, sum *Matrix[T], a []T, rowStep, depthStep int, b *Matrix[T], from, to int) {
	depth, rows, cols := b.Rows, c.Rows, to-from
	if depth == 0 {
		return
	}
	if int64(rows)*int64(cols) > maxMultiplyAdds/int64(depth) {
		// Heights are multiples of six, which every kernel's block divides.
		cols = max(Tile, maxMultiplyAdds/depth/rows&^(Tile-1))
		rows = max(6, maxMultiplyAdds/depth/cols/6*6)
	}
	for j := from; j < to; j += cols {
		for i := 0; i < c.Rows; i += rows {
			kernel(c.at(i, j), sum.at(i, j), &a[i*rowStep], &b.Data[j],
				min(rows, c.Rows-i), depth, min(cols, to-j), c.Stride, rowStep, depthStep, b.Stride)
		}
	}
}
