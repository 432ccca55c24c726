package kernel_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/kernel"
)

func product(a, b mat.Matrix) *mat.Dense {
	var c mat.Dense
	c.Mul(a, b)
	return &c
}

// A sum of n products of normals takes n roundings, each on a partial sum of size about √n.
func roundingsOfSum(n int) float64 { return 8 + 4*float64(n) }

func checkProducts[T kernel.Float](r *rig[T], rows, depth, cols int) {
	r.bothEnds(func() {
		u, x, theta := r.random(rows, cols), r.random(rows, depth), r.random(depth, cols)
		r.Project(u, x, theta)
		r.expect(u, product(dense(x), dense(theta)), roundingsOfSum(depth), "Project %dx%dx%d", rows, depth, cols)

		x = r.random(depth, rows)
		want := product(dense(x).T(), dense(theta))
		want.Add(want, dense(u))
		r.AddOuter(u, x, theta)
		r.expect(u, want, roundingsOfSum(depth), "AddOuter %dx%dx%d", rows, depth, cols)
	})
}

func testProducts[T kernel.Float](r *rig[T]) {
	for _, rows := range heights {
		for _, cols := range widths {
			checkProducts(r, rows, 1+r.rng.IntN(9), cols)
		}
	}
	checkProducts(r, 131, 300, 133) // more than one call's work
}

func TestProductsMatchGonum(t *testing.T) {
	everywhere(t, testProducts[float32], testProducts[float64])
}

func testSteps[T kernel.Float](r *rig[T]) {
	for _, dim := range heights {
		for _, rows := range []int{1, 2, 17} {
			for _, batch := range []int{1, rows} {
				r.bothEnds(func() {
					lanes := kernel.Tile * (1 + r.rng.IntN(3))
					theta, sum, x, c := r.random(dim, lanes), r.random(dim, lanes), r.random(rows, dim), r.random(rows, lanes)
					wantTheta, wantSum := dense(theta), dense(sum)
					for i := 0; i < rows; i += batch {
						wantTheta.Add(wantTheta, product(dense(x.Slice(i, i+batch)).T(), dense(c.Slice(i, i+batch))))
						wantSum.Add(wantSum, wantTheta)
					}
					step := r.Update
					if batch < rows {
						step = r.Replay
					}
					step(theta, sum, x, c)
					r.expect(theta, wantTheta, roundingsOfSum(rows), "theta, dim %d, %d rows by %d", dim, rows, batch)
					r.expect(sum, wantSum, roundingsOfSum(rows*rows/batch), "sum, dim %d, %d rows by %d", dim, rows, batch)
				})
			}
		}
	}
}

func TestUpdateAndReplayMatchGonum(t *testing.T) {
	everywhere(t, testSteps[float32], testSteps[float64])
}

func testCovariance[T kernel.Float](r *rig[T]) {
	for _, dim := range []int{1, 5, 8, 17, 33} {
		for _, lanes := range []int{1, 63, 64, 65} {
			r.bothEnds(func() {
				e, cov, keep := r.random(dim, lanes), r.random(dim, dim), make([]bool, lanes)
				kept := dense(e)
				for b := range keep {
					keep[b] = r.rng.IntN(3) > 0
					for j := 0; j < dim && !keep[b]; j++ {
						e.Row(j)[b] = T(math.Inf(1))
						kept.Set(j, b, 0)
					}
				}
				r.Covariance(cov, e, keep)
				r.expect(cov, product(kept, kept.T()), roundingsOfSum(lanes), "dim %d, %d lanes", dim, lanes)
			})
		}
	}
}

func TestCovarianceIgnoresMaskedLanes(t *testing.T) {
	everywhere(t, testCovariance[float32], testCovariance[float64])
}
