package portable

import "github.com/sgdboot/sgdboot/kernel/internal/abi"

func sparseProject[T abi.Float](u, theta, values *T, index *uint32, rows, cols, ld int) {
	clear(row(u, 0, cols))
	for i, chosen := range row(index, 0, rows) {
		axpy(u, at(theta, int(chosen)*ld), at(values, i), 1, cols, 0, 0)
	}
}

func sparseUpdate[T abi.Float](theta, step, values *T, index, _ *uint32, rows, cols, ld int) {
	for i, chosen := range row(index, 0, rows) {
		axpy(at(theta, int(chosen)*ld), step, at(values, i), 1, cols, 0, 0)
	}
}
