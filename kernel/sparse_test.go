package kernel_test

import (
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/kernel"
)

func checkSparse[T kernel.Float](r *rig[T], entries, cols int) {
	const rows = 7
	theta, values, u, step := r.random(rows, cols), r.random(1, entries), r.random(1, cols), r.random(1, cols)
	index, later, row := guarded[uint32](r, entries), guarded[uint32](r, entries), mat.NewDense(1, rows, nil)
	for i := range index {
		index[i], later[i] = r.rng.Uint32N(rows), r.rng.Uint32() // a prefetch may go anywhere
		row.Set(0, int(index[i]), row.At(0, int(index[i]))+float64(values.Data[i]))
	}
	r.SparseProject(u.Data, index, values.Data, theta)
	r.expect(u, product(row, dense(theta)), roundingsOfSum(entries), "SparseProject of %d entries, %d lanes", entries, cols)

	want := product(mat.DenseCopyOf(row.T()), dense(step))
	want.Add(want, dense(theta))
	r.SparseUpdate(theta, index, values.Data, step.Data, later)
	r.expect(theta, want, roundingsOfSum(entries), "SparseUpdate of %d entries, %d lanes", entries, cols)
}

func testSparse[T kernel.Float](r *rig[T]) {
	for _, cols := range []int{16, 48, 64, 128, 208, 576} {
		for _, entries := range []int{1, 2, 11, 300} {
			r.bothEnds(func() { checkSparse(r, entries, cols) })
		}
	}
}

func TestSparseRows(t *testing.T) { everywhere(t, testSparse[float32], testSparse[float64]) }

func TestASparseIndexMustBeARow(t *testing.T) {
	defer func() {
		if text, _ := recover().(string); !strings.Contains(text, "an index is 2") {
			t.Errorf("the panic is %q", text)
		}
	}()
	kernel.For[float32](kernel.Available()[0]).SparseProject(make([]float32, 64), []uint32{2}, []float32{1}, kernel.NewMatrix[float32](2, 64))
}
