package kernel_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

func checkSymmetric[T kernel.Float](r *rig[T], rows, cols int, weighted bool) {
	h, z := r.padded(cols, cols), r.padded(rows+1, cols).Slice(1, rows+1)
	scratch := r.padded(rows, cols+9*r.rng.IntN(2))
	for i := range rows {
		poison(scratch.Row(i))
	}
	var factor []T
	scaled := dense(z)
	if weighted {
		factor = r.random(1, rows).Data
		scaled.Apply(func(i, _ int, v float64) float64 { return v * float64(factor[i]) }, scaled)
	}
	before := dense(h)
	var want mat.Dense
	want.Add(before, product(dense(z).T(), scaled))
	r.AddSymmetric(h, z, factor, scratch)
	r.expectZeroPadding(h, "h")
	r.expectZeroPadding(scratch, "scratch")
	for i := range cols {
		for j, v := range h.Row(i) {
			got, w := float64(v), want.At(i, j)
			skipped := j > i && got == before.At(i, j)
			if !skipped && !testkit.Near(got, w, roundingsOfSum(rows)*r.epsilon*(1+math.Abs(w))) {
				r.Fatalf("%dx%d, weighted %v: h[%d,%d] = %g, want %g", rows, cols, weighted, i, j, got, w)
			}
		}
	}
}

func testSymmetric[T kernel.Float](r *rig[T]) {
	for _, weighted := range []bool{false, true} {
		for cols := 1; cols <= 66; cols++ {
			r.bothEnds(func() { checkSymmetric(r, 1+r.rng.IntN(13), cols, weighted) })
		}
		// These take several passes over the rows, or several calls down a strip.
		for _, shape := range [][2]int{{6200, 1}, {1100, 5}, {257, 50}, {3, 401}} {
			r.bothEnds(func() { checkSymmetric(r, shape[0], shape[1], weighted) })
		}
	}
	r.AddSymmetric(r.padded(3, 3), kernel.NewMatrix[T](0, 3), nil, kernel.NewMatrix[T](0, 3))
	for _, cols := range []int{1, 5, 21, 49} {
		h, z, scratch := r.padded(cols, cols), r.padded(2, cols), r.padded(2, cols)
		r.AddSymmetric(h, z, []T{1, T(math.Inf(1))}, scratch)
		r.expectZeroPadding(h, "h after an infinite factor")
		r.expectZeroPadding(scratch, "scratch after an infinite factor")
	}
}

func TestAddSymmetricMatchesGonum(t *testing.T) {
	everywhere(t, testSymmetric[float32], testSymmetric[float64])
}
