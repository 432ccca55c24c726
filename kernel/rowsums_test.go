package kernel_test

import (
	"math"
	"slices"
	"testing"

	"github.com/sgdboot/sgdboot/kernel"
)

func checkRowSums[T kernel.Float](r *rig[T], rows, cols int) {
	z, factor, sum := r.random(rows, cols), r.random(1, rows), r.random(1, cols)
	want := product(dense(factor), dense(z))
	want.Add(want, dense(sum))
	r.AddRows(sum.Data, factor.Data, z)
	r.expect(sum, want, roundingsOfSum(rows), "AddRows %dx%d", rows, cols)

	dst, index := r.random(5, cols), guarded[uint16](r, rows)
	want = dense(dst)
	// Adding one row at a time fixes the order, and so the bits.
	inOrder := r.restrided(dst, dst.Stride)
	for i := range index {
		target := r.rng.IntN(dst.Rows)
		index[i] = uint16(target)
		for j, v := range z.Row(i) {
			want.Set(target, j, want.At(target, j)+float64(factor.Data[i])*float64(v))
		}
		r.AXPY(inOrder.Slice(target, target+1), factor.Data[i:i+1], z.Slice(i, i+1))
	}
	r.ScatterRows(dst, index, factor.Data, z)
	r.expect(dst, want, roundingsOfSum(rows), "ScatterRows %dx%d", rows, cols)
	r.expect(dst, dense(inOrder), 0, "ScatterRows against AXPY, %dx%d", rows, cols)
}

func testRowSums[T kernel.Float](r *rig[T]) {
	for _, cols := range widths {
		for _, rows := range []int{1, 3, 4, 5, 16, 17, 38} {
			r.bothEnds(func() { checkRowSums(r, rows, cols) })
		}
	}
	r.bothEnds(func() { checkRowSums(r, 70, 1001) }) // more than one call's work
}

func TestRowSumsMatchFloat64(t *testing.T) {
	everywhere(t, testRowSums[float32], testRowSums[float64])
}

func testScatterIndices[T kernel.Float](r *rig[T]) {
	const rows, cols = 9, 16
	z, ones := r.random(rows, cols), slices.Repeat([]T{1}, rows)
	for _, limit := range []int{1, 100, 8192, 1 << 15, 1<<15 + 1, math.MaxUint16} {
		dst, last := kernel.NewMatrix[T](limit, cols), uint16(limit-1)
		for at := range rows {
			for _, bad := range []uint16{last + 1, math.MaxUint16} {
				index := slices.Repeat([]uint16{last}, rows)
				index[at] = bad
				wantPanic(r.T, "ScatterRows", func() { r.ScatterRows(dst, index, ones, z) })
			}
		}
		if dst.Row(limit - 1)[0] != 0 {
			r.Fatalf("%d rows: a refused call wrote to dst", limit)
		}
		r.ScatterRows(dst, slices.Repeat([]uint16{last}, rows), ones, z)
		if dst.Row(limit - 1)[0] == 0 {
			r.Fatalf("%d rows: the last row was not reached", limit)
		}
	}
}

func TestScatterRowsChecksEveryIndexFirst(t *testing.T) {
	everywhere(t, testScatterIndices[float32], testScatterIndices[float64])
}
