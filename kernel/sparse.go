package kernel

import "fmt"

// SparseProject sets u to the product of one sparse row with theta: the sum over
// i of values[i] times row index[i] of theta. theta is a whole number of cache lines wide.
func (o Ops[T]) SparseProject(u []T, index []uint32, values []T, theta Matrix[T]) {
	mustBeSparse("SparseProject", "u", u, index, values, &theta)
	if len(index) == 0 {
		clear(u)
		return
	}
	// A call covers all entries, so that a long row is split by lanes.
	width := max(Tile, maxElements/len(index)&^(Tile-1))
	for j := 0; j < len(u); j += width {
		o.vector.SparseProject(&u[j], &theta.Data[j], &values[0], &index[0], len(index), min(width, len(u)-j), theta.Stride)
	}
}

// SparseUpdate adds values[i] times step to row index[i] of theta, in order of i. theta is a whole number of cache lines
// wide. later, if it is as long as index, lists rows that are needed soon, and are fetched into the cache meanwhile.
func (o Ops[T]) SparseUpdate(theta Matrix[T], index []uint32, values, step []T, later []uint32) {
	mustBeSparse("SparseUpdate", "step", step, index, values, &theta)
	if len(later) < len(index) {
		later = index
	}
	height := max(1, maxElements/max(1, len(step)))
	for i := 0; i < len(index) && len(step) > 0; i += height {
		o.vector.SparseUpdate(&theta.Data[0], &step[0], &values[i], &index[i], &later[i], min(height, len(index)-i), len(step), theta.Stride)
	}
}

func mustBeSparse[T Float](operation, name string, lanes []T, index []uint32, values []T, theta *Matrix[T]) {
	if !theta.is(theta.Rows, len(lanes)) || len(lanes)%lineElements[T]() != 0 || len(values) != len(index) {
		panic(misfit(operation, "a value for each index, and "+name+" as wide as theta, in whole cache lines",
			sized(name, lanes), sized("index", index), sized("values", values), theta.named("theta")))
	}
	for _, i := range index {
		if uint64(i) >= uint64(theta.Rows) {
			panic(misfit(operation, "every index to be a row of theta", fmt.Sprint("an index is ", i), theta.named("theta")))
		}
	}
}
