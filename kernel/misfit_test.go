package kernel_test

import (
	"math"
	"slices"
	"testing"

	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

func TestAShapePanicNamesTheOperandsAndTheirSizes(t *testing.T) {
	ops, m := kernel.For[float32](kernel.Available()[0]), kernel.NewMatrix[float32]
	v := func(n int) []float32 { return make([]float32, n) }
	short := m(2, 64)
	short.Data = short.Data[:100]
	for message, call := range map[string]func(){
		"kernel: Project: u is 2×64 (stride 64), x is 2×3 (stride 16), theta is 4×64 (stride 64); it needs u n×b, x n×d and theta d×b": func() {
			ops.Project(m(2, 64), m(2, 3), m(4, 64))
		},
		"c is 2×64 (stride 64) but its 100 elements do not fill that": func() { ops.AddOuter(m(3, 64), m(2, 3), short) },
		"Mul: dst has length 8, a has length 8, b has length 2":       func() { ops.Mul(v(8), v(8), v(2)) },
		"Exp: dst has length 8, src has length 2":                     func() { ops.Exp(v(8), v(2)) },
		"MulVec: out has length 1, a is 2×8":                          func() { ops.MulVec(v(1), m(2, 8), v(8)) },
		"v has length 7":                                              func() { ops.MulVec(v(2), m(2, 8), v(7)) },
		"Shrink: out is 2×64":                                         func() { ops.Shrink(m(2, 64), m(2, 64), &kernel.Score[float32]{}) },
	} {
		wantPanic(t, message, call)
	}
}

func testPlainSigmoid[T kernel.Float](r *rig[T]) {
	u, out := r.random(1, kernel.Tile), r.random(1, kernel.Tile)
	ones := kernel.RowMatrix(slices.Repeat([]T{1}, kernel.Tile))
	r.Score(out, u, &kernel.Score[T]{Shape: kernel.Sigmoid, Terms: []kernel.Term[T]{{Gain: 1}}, W: ones})
	for b, got := range out.Row(0) {
		if want := 1 / (1 + math.Exp(-float64(u.Data[b]))); !testkit.Near(float64(got), want, 5*r.epsilon) {
			r.Fatalf("the sigmoid of %g is %g, want %g", u.Data[b], got, want)
		}
	}
}

func TestASigmoidWithoutKIsThePlainOne(t *testing.T) {
	everywhere(t, testPlainSigmoid[float32], testPlainSigmoid[float64])
}
