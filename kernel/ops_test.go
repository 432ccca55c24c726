package kernel_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

func checkRowOps[T kernel.Float](r *rig[T], rows, cols int) {
	x, y, factor := r.random(rows, cols), r.random(rows, cols), r.random(1, rows)
	scaled := product(mat.NewDiagDense(rows, dense(factor).RawRowView(0)), dense(x))
	want := dense(y)
	want.Add(want, scaled)
	r.AXPY(y, factor.Data, x)
	r.expect(y, want, 8, "AXPY %dx%d", rows, cols)
	r.Scale(y, factor.Data, x)
	r.expect(y, scaled, 1, "Scale %dx%d", rows, cols)

	dots, wantDots := r.random(rows, 1), mat.NewDense(rows, 1, nil)
	y = r.random(rows, cols)
	for i := range rows {
		wantDots.Set(i, 0, floats.Dot(dense(x).RawRowView(i), dense(y).RawRowView(i)))
	}
	r.Dots(dots.Data, dots.Stride, x, y)
	r.expect(dots, wantDots, roundingsOfSum(cols), "Dots %dx%d", rows, cols)

	sums, centre := r.random(1, cols), r.random(1, cols)
	r.MulVec(factor.Data, x, centre.Data)
	r.expect(factor, product(dense(centre), dense(x).T()), roundingsOfSum(cols), "MulVec %dx%d", rows, cols)

	want = dense(sums)
	for i := range rows {
		for j, v := range x.Row(i) {
			want.Set(0, j, want.At(0, j)+math.Pow(float64(v)-float64(centre.Data[j]), 2))
		}
	}
	r.AddSquares(sums.Data, x, centre.Data)
	r.expect(sums, want, roundingsOfSum(rows), "AddSquares %dx%d", rows, cols)

	single, double := randomAs[float32](r, rows, cols), randomAs[float64](r, rows, cols)
	kernel.Convert(r.backend, y, single)
	r.expect(y, dense(single), 0, "Convert from float32, %dx%d", rows, cols)
	kernel.Convert(r.backend, y, double)
	r.expect(y, dense(double), 0.5, "Convert from float64, %dx%d", rows, cols)
}

func testRowOps[T kernel.Float](r *rig[T]) {
	for _, cols := range append([]int{70001}, widths...) {
		for _, rows := range []int{1, 3} {
			r.bothEnds(func() { checkRowOps(r, rows, cols) })
		}
	}
}

func TestRowOperationsMatchGonum(t *testing.T) {
	everywhere(t, testRowOps[float32], testRowOps[float64])
}

// sweep returns special values, then random bit patterns and random moderate numbers.
func sweep[T kernel.Float](r *rig[T]) []T {
	var values []T
	for _, v := range []float64{0, 1, 40, 87, 87.5, 88.7, 88.8, 300, 708, 708.5, 709.7, 709.8, 1e-44, 5e-324, math.MaxFloat32, math.MaxFloat64, math.Inf(1), math.NaN()} {
		values = append(values, T(v), T(-v))
	}
	count := 100000
	if testing.Short() {
		count = 3000
	}
	for range count {
		bits := math.Float64frombits(r.rng.Uint64())
		if r.epsilon > 1e-10 {
			bits = float64(math.Float32frombits(r.rng.Uint32()))
		}
		values = append(values, T(bits), T(r.rng.NormFloat64()*math.Exp(r.rng.Float64()*8-2)), T(1+r.rng.NormFloat64()/8))
	}
	return values
}

func testAccuracy[T kernel.Float](r *rig[T]) {
	tiny, floor := 0x1p-1021, -300.0
	if r.epsilon > 1e-10 {
		tiny, floor = 0x1p-125, -40
	}
	sigmoid := func(x float64) float64 { return 1 / (1 + math.Exp(-x)) }
	for _, f := range []struct {
		name   string
		vector func(dst, src []T)
		exact  func(float64) float64
		slack  func(x, want float64) float64
	}{
		{"Exp", r.Exp, func(x float64) float64 {
			if x > 709 { // math.Exp overflows early on amd64
				return math.Exp(x-1) * math.E
			}
			return math.Exp(x)
		}, func(_, want float64) float64 {
			if want < tiny {
				return tiny
			}
			return 4 * r.epsilon * want
		}},
		{"Log", r.Log, func(x float64) float64 {
			if x < 1e-300 { // math.Log mishandles subnormal numbers on amd64
				fraction, exponent := math.Frexp(x)
				return math.Log(fraction) + float64(exponent)*math.Ln2
			}
			return math.Log(x)
		}, func(_, want float64) float64 { return 4 * r.epsilon * math.Abs(want) }},
		{"Sigmoid", r.Sigmoid, sigmoid, func(x, want float64) float64 {
			if x < floor {
				return 1.001 * sigmoid(floor)
			}
			return (4 + min(math.Abs(x), -floor)/4) * r.epsilon * want
		}},
	} {
		check := func(src, dst []T) {
			f.vector(dst, src)
			for i, v := range src {
				x, got := float64(v), float64(dst[i])
				want := f.exact(x)
				special := got == float64(T(want)) || math.IsNaN(got) && math.IsNaN(want)
				if !special && (math.IsInf(want, 0) || !testkit.Near(got, want, f.slack(x, want))) {
					r.Fatalf("%s(%g) = %g, want %g", f.name, x, got, want)
				}
			}
		}
		values := sweep(r)
		check(values, make([]T, len(values)))
		for _, n := range widths {
			r.bothEnds(func() { check(r.random(1, n).Data, r.random(1, n).Data) })
		}
	}
}

func TestElementaryFunctionsKeepTheirBounds(t *testing.T) {
	everywhere(t, testAccuracy[float32], testAccuracy[float64])
}

func TestWrongShapesPanic(t *testing.T) {
	ops, m := kernel.For[float32](kernel.Available()[0]), kernel.NewMatrix[float32]
	short := m(2, 64)
	short.Data = short.Data[:100]
	for name, call := range map[string]func(){
		"Project": func() { ops.Project(m(2, 64), m(2, 3), m(4, 64)) },
		"Update":  func() { ops.Update(m(3, 60), m(3, 60), m(2, 3), m(2, 60)) },
		"Replay":  func() { ops.Replay(m(3, 64), m(3, 64), m(2, 3), short) },
		"AXPY":    func() { ops.AXPY(m(2, 8), make([]float32, 1), m(2, 8)) },
		"Dots":    func() { ops.Dots(make([]float32, 2), 2, m(2, 8), m(2, 8)) },
		"Score":   func() { ops.Score(m(2, 64), m(2, 64), &kernel.Score[float32]{Terms: make([]kernel.Term[float32], 2)}) },
		"Draw":    func() { ops.Draw(m(1, 128), kernel.NewMultipliers(kernel.Uniform, 0, 64), make([]kernel.Token, 1), 0) },
	} {
		wantPanic(t, name, call)
	}
}

func TestWrongShapesOfANewtonPassPanic(t *testing.T) {
	ops, m := kernel.For[float64](kernel.Available()[0]), kernel.NewMatrix[float64]
	v := func(n int) []float64 { return make([]float64, n) }
	unpadded := kernel.Matrix[float64]{Data: v(9), Rows: 3, Cols: 3, Stride: 3}
	for name, calls := range map[string][]func(){
		"Standardize": {
			func() { ops.Standardize(m(3, 3), v(3), v(3), m(3, 1), v(8), v(8), v(8)) },
			func() { ops.Standardize(m(3, 3), v(3), v(3), m(2, 3), v(8), v(8), v(8)) },
			func() { ops.Standardize(m(3, 3), v(3), v(2), m(3, 3), v(8), v(8), v(8)) },
			func() { ops.Standardize(m(3, 3), v(3), v(3), m(3, 3), v(8), v(8), v(3)) },
			func() { ops.Standardize(unpadded, v(3), v(3), m(3, 3), v(8), v(8), v(8)) },
		},
		"AddSymmetric": {
			func() { ops.AddSymmetric(unpadded, m(3, 3), nil, m(3, 3)) },
			func() { ops.AddSymmetric(m(3, 3), unpadded, nil, m(3, 3)) },
			func() { ops.AddSymmetric(m(3, 3), m(3, 3), v(3), unpadded) },
			func() { ops.AddSymmetric(m(3, 3), m(3, 3), v(2), m(3, 3)) },
			func() { ops.AddSymmetric(m(3, 3), m(3, 3), v(3), m(2, 3)) },
		},
		"AddRows": {func() { ops.AddRows(v(8), v(2), m(3, 8)) }, func() { ops.AddRows(v(7), v(3), m(3, 8)) }},
		"ScatterRows": {
			func() { ops.ScatterRows(m(2, 8), make([]uint16, 3), v(2), m(3, 8)) },
			func() { ops.ScatterRows(m(2, 8), make([]uint16, 3), v(3), m(3, 16)) },
		},
		"Div":  {func() { ops.Div(v(8), v(2), v(8)) }, func() { ops.Div(v(8), v(8), nil) }},
		"Sqrt": {func() { ops.Sqrt(v(8), v(1)) }},
	} {
		for _, call := range calls {
			wantPanic(t, name, call)
		}
	}
}

func TestANewtonPassAllocatesNothing(t *testing.T) {
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		p := newNewtonPass(kernel.For[float64](b), 67, 29, 67)
		m, tokens := kernel.NewMultipliers(kernel.TwoPoint, 1, 64), make([]kernel.Token, 67)
		if count := testing.AllocsPerRun(3, func() {
			p.whole()
			p.Div(p.u, []float64{1}, p.norm)
			p.Sqrt(p.u, p.u)
			p.Draw(p.scratch, m, tokens, 3)
		}); count != 0 {
			t.Errorf("%v allocations", count)
		}
	})
}

func TestOpenHonoursNameThenEnvironment(t *testing.T) {
	t.Setenv("SGDBOOT_BACKEND", "go")
	if b := testkit.Must(kernel.Open("")); b.Name() != "go" {
		t.Errorf("the environment chose %s", b.Name())
	}
	best := kernel.Available()[0].Name()
	if b := testkit.Must(kernel.Open(best)); b.Name() != best {
		t.Errorf("the name chose %s", b.Name())
	}
	foreign := "neon"
	if best == foreign {
		foreign = "avx2"
	}
	for _, name := range []string{foreign, "sse9"} {
		t.Setenv("SGDBOOT_BACKEND", name)
		if _, err := kernel.Open(""); !errors.Is(err, kernel.ErrBackend) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
