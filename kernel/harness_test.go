package kernel_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

// A rig tests one back end at one precision, on buffers beside guard pages.
type rig[T kernel.Float] struct {
	*testing.T
	kernel.Ops[T]
	backend kernel.Backend
	rng     *rand.Rand
	epsilon float64
	atEnd   bool
	frees   []func()
}

func everywhere(t *testing.T, single func(*rig[float32]), double func(*rig[float64])) {
	t.Helper()
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		t.Run("float32", func(t *testing.T) { single(newRig[float32](t, b, 0x1p-23)) })
		t.Run("float64", func(t *testing.T) { double(newRig[float64](t, b, 0x1p-52)) })
	})
}

func newRig[T kernel.Float](t *testing.T, b kernel.Backend, epsilon float64) *rig[T] {
	r := &rig[T]{T: t, Ops: kernel.For[T](b), backend: b, rng: rand.New(rand.NewPCG(1, 2)), epsilon: epsilon}
	t.Cleanup(r.free)
	return r
}

func (r *rig[T]) free() {
	for _, free := range r.frees {
		free()
	}
	r.frees = nil
}

// bothEnds runs check with buffers that begin at a guard page, then with buffers that end at one.
func (r *rig[T]) bothEnds(check func()) {
	for _, r.atEnd = range []bool{false, true} {
		check()
		r.free()
	}
}

func guarded[E any, T kernel.Float](r *rig[T], n int) []E {
	var element E
	data, free := guardedBytes(r.T, n*int(unsafe.Sizeof(element)), r.atEnd)
	r.frees = append(r.frees, free)
	return unsafe.Slice((*E)(unsafe.Pointer(unsafe.SliceData(data))), n)
}

// randomAs returns a normal matrix with unaligned rows, and NaN between them.
func randomAs[E, T kernel.Float](r *rig[T], rows, cols int) kernel.Matrix[E] {
	m := kernel.Matrix[E]{Rows: rows, Cols: cols, Stride: cols + 3}
	m.Data = guarded[E](r, (rows-1)*m.Stride+cols)
	for i := range m.Data {
		m.Data[i] = E(math.NaN())
		if i%m.Stride < cols {
			m.Data[i] = E(r.rng.NormFloat64())
		}
	}
	return m
}

func (r *rig[T]) random(rows, cols int) kernel.Matrix[T] { return randomAs[T](r, rows, cols) }

func poison[T kernel.Float](values []T) {
	for i := range values {
		values[i] = T(math.NaN())
	}
}

func (r *rig[T]) poisoned(n int) []T {
	values := guarded[T](r, n)
	poison(values)
	return values
}

// paddedCols rounds cols up to whole cache lines.
func paddedCols[T kernel.Float](cols int) int {
	line := 64 / int(unsafe.Sizeof(T(0)))
	return (cols + line - 1) / line * line
}

// padded returns a normal matrix with the layout of kernel.NewMatrix.
func (r *rig[T]) padded(rows, cols int) kernel.Matrix[T] {
	m := kernel.NewMatrix[T](rows, cols)
	m.Data = guarded[T](r, len(m.Data))
	for i := range rows {
		for j := range cols {
			m.Row(i)[j] = T(r.rng.NormFloat64())
		}
	}
	return m
}

func (r *rig[T]) expectZeroPadding(m kernel.Matrix[T], name string) {
	r.Helper()
	for at, v := range m.Data {
		if at%m.Stride >= m.Cols && v != 0 {
			r.Fatalf("%s, %dx%d: the padding of row %d holds %g", name, m.Rows, m.Cols, at/m.Stride, v)
		}
	}
}

// wantPanic checks that call panics with a message that names the operation.
func wantPanic(t *testing.T, operation string, call func()) {
	t.Helper()
	defer func() {
		if message, _ := recover().(string); !strings.Contains(message, operation) {
			t.Errorf("%s: panic %q", operation, message)
		}
	}()
	call()
}

func dense[T kernel.Float](m kernel.Matrix[T]) *mat.Dense {
	out := mat.NewDense(m.Rows, m.Cols, nil)
	out.Apply(func(i, j int, _ float64) float64 { return float64(m.Row(i)[j]) }, out)
	return out
}

// expect compares got with want to within roundings times epsilon, relative to
// 1 + |want|, and checks that the gaps between its rows were left alone.
func (r *rig[T]) expect(got kernel.Matrix[T], want mat.Matrix, roundings float64, format string, args ...any) {
	r.Helper()
	for at, v := range got.Data {
		i, j := at/got.Stride, at%got.Stride
		if j >= got.Cols {
			if !math.IsNaN(float64(v)) {
				r.Fatalf("%s: wrote past row %d", fmt.Sprintf(format, args...), i)
			}
		} else if w := want.At(i, j); !testkit.Near(float64(v), w, roundings*r.epsilon*(1+math.Abs(w))) {
			r.Fatalf("%s: [%d,%d] = %g, want %g", fmt.Sprintf(format, args...), i, j, v, w)
		}
	}
}

// Sizes on both sides of every vector, strip and block edge.
var (
	heights = []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 13}
	widths  = []int{1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 127, 128, 129, 200}
)
