package kernel_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

// laneCounts has a few lanes, and then every mixture of strips, vectors and leftovers.
var laneCounts = []int{1, 16, 83}

func testTanh[T kernel.Float](r *rig[T]) {
	worst := 0.0
	check := func(dst, src []T) {
		before := slices.Clone(src)
		r.Tanh(dst, src)
		for i, x := range before {
			got, want := float64(dst[i]), math.Tanh(float64(x))
			if identical(dst[i], want) {
				continue
			}
			if !testkit.Near(got, want, 4*r.epsilon*math.Abs(want)) || math.Abs(got) > 1 || want == 0 {
				r.Fatalf("Tanh(%g) = %g, want %g", x, got, want)
			}
			worst = max(worst, math.Abs((got-want)/want)/r.epsilon)
		}
	}
	values := append(sweep(r), T(math.Copysign(0, -1)))
	check(values, values)
	for _, n := range widths {
		r.bothEnds(func() { check(r.poisoned(n), r.random(1, n).Data) })
	}
	r.Logf("the largest error is %.2f ε", worst)
}

func TestNetworkTanhKeepsItsBound(t *testing.T) { everywhere(t, testTanh[float32], testTanh[float64]) }

func testTanhBackward[T kernel.Float](r *rig[T]) {
	for _, n := range widths {
		a, b, got := r.random(1, n), r.random(1, n), r.random(1, n)
		r.Tanh(b.Data, b.Data)
		r.TanhBackward(got.Data, a.Data, b.Data)
		for i, v := range got.Data {
			g, y := float64(a.Data[i]), float64(b.Data[i])
			if want := g * (1 - y*y); !testkit.Near(float64(v), want, 2*r.epsilon*math.Abs(g)) {
				r.Fatalf("TanhBackward(%g, %g) = %g, want %g", g, y, v, want)
			}
		}
	}
}

func TestNetworkTanhBackwardMatchesItsFormula(t *testing.T) {
	everywhere(t, testTanhBackward[float32], testTanhBackward[float64])
}

// stackOf returns a random stack, which may be a transposed view, its matrix, and a reader of one lane.
func (r *rig[T]) stackOf(rows, cols, lanes int, transposed bool) (kernel.Stack[T], kernel.Matrix[T], func(lane int) mat.Matrix) {
	if transposed {
		s, m, read := r.stackOf(cols, rows, lanes, false)
		return s.T(), m, func(lane int) mat.Matrix { return read(lane).T() }
	}
	m := r.random(rows*cols, lanes)
	return m.Stack(rows, cols), m, func(lane int) mat.Matrix {
		return mat.NewDense(rows, cols, dense(m.Columns(lane, lane+1)).RawMatrix().Data)
	}
}

func testMatMul[T kernel.Float](r *rig[T]) {
	check := func(rows, depth, cols, lanes int) {
		flips := r.rng.IntN(8)
		c, out, readC := r.stackOf(rows, cols, lanes, flips&1 != 0)
		a, _, readA := r.stackOf(rows, depth, lanes, flips&2 != 0)
		b, _, readB := r.stackOf(depth, cols, lanes, flips&4 != 0)
		r.MatMul(c, a, b)
		for lane := range lanes {
			var want mat.Dense
			// Each of depth roundings is of a sum of normal products, which stays within a few times √depth.
			if want.Mul(readA(lane), readB(lane)); !mat.EqualApprox(readC(lane), &want, 8*float64(depth)*r.epsilon) {
				r.Fatalf("%d×%d×%d, flips %d: lane %d of %d is wrong", rows, depth, cols, flips, lane, lanes)
			}
		}
		r.expect(out, dense(out), 0, "the gaps of c")
	}
	for _, rows := range []int{1, 2, 3, 4, 9} {
		for _, cols := range []int{1, 3, 4, 9} {
			for _, lanes := range laneCounts {
				r.bothEnds(func() { check(rows, 1+r.rng.IntN(5), cols, lanes) })
			}
		}
	}
	check(1, 70, 70, 83) // more than one call's work
}

func TestNetworkMatMulMatchesGonum(t *testing.T) {
	everywhere(t, testMatMul[float32], testMatMul[float64])
}

func testSoftmax[T kernel.Float](r *rig[T]) {
	tiny, worst := 0x1p-1021, 0.0
	if r.epsilon > 1e-10 {
		tiny = 0x1p-125
	}
	check := func(classes, cols, lanes int, scale T) {
		src, logits, readSrc := r.stackOf(classes, cols, lanes, r.rng.IntN(2) == 0)
		dst, _, readDst := r.stackOf(classes, cols, lanes, r.rng.IntN(2) == 0)
		r.Mul(logits.Data, logits.Data, []T{scale})
		r.Softmax(dst, src)
		for at := range lanes * cols {
			u, got, sum := mat.Col(nil, at%cols, readSrc(at/cols)), mat.Col(nil, at%cols, readDst(at/cols)), 0.0
			floats.AddConst(-floats.Max(u), u)
			for _, v := range u {
				sum += math.Exp(v)
			}
			for i, v := range u {
				want := math.Exp(v) / sum
				bound := max(tiny, (8+float64(classes)-v/2)*r.epsilon*want)
				if !testkit.Near(got[i], want, bound) {
					r.Fatalf("class %d of %v has %g, want %g", i, u, got[i], want)
				}
				if v > -4 {
					worst = max(worst, math.Abs(got[i]/want-1)/r.epsilon)
				}
			}
		}
	}
	for _, classes := range []int{1, 2, 3, 10} {
		for _, lanes := range laneCounts {
			for _, scale := range []T{1, 20, 1e4} {
				r.bothEnds(func() { check(classes, 2, lanes, scale) })
			}
		}
	}
	r.Logf("the largest error within 4 of the largest logit is %.2f ε", worst)

	nan, inf := math.NaN(), math.Inf(1)
	for _, c := range [][4]float64{{-inf, 3, 0, 1}, {nan, 3, nan, nan}, {3, nan, nan, nan}, {inf, 3, nan, nan}, {-inf, -inf, nan, nan}} {
		m := r.random(2, 16)
		m.Row(0)[5], m.Row(1)[5] = T(c[0]), T(c[1])
		if r.Softmax(m.Stack(2, 1), m.Stack(2, 1)); !identical(m.Row(0)[5], c[2]) || !identical(m.Row(1)[5], c[3]) {
			r.Errorf("the softmax of %v is %g and %g", c[:2], m.Row(0)[5], m.Row(1)[5])
		}
	}
}

func TestNetworkSoftmaxKeepsItsBound(t *testing.T) {
	everywhere(t, testSoftmax[float32], testSoftmax[float64])
}

func testAdam[T kernel.Float](r *rig[T]) {
	// A large Epsilon shows whether it is added after the correction.
	a := kernel.Adam{Rate: 0.3, Beta1: 0.8, Beta2: 0.95, Epsilon: 0.1}
	for _, n := range widths {
		r.bothEnds(func() {
			theta, mean, square := r.random(1, n), guarded[T](r, n), guarded[T](r, n)
			want, m, v := dense(theta), make([]float64, n), make([]float64, n)
			for a.Step = 1; a.Step <= 4; a.Step++ {
				gradient, t := r.random(1, n).Data, float64(a.Step)
				r.Adam(theta.Data, mean, square, gradient, a)
				for j := range n {
					g := float64(gradient[j])
					m[j], v[j] = a.Beta1*m[j]+(1-a.Beta1)*g, a.Beta2*v[j]+(1-a.Beta2)*g*g
					want.RawRowView(0)[j] -= a.Rate * m[j] / (1 - math.Pow(a.Beta1, t)) / (math.Sqrt(v[j]/(1-math.Pow(a.Beta2, t))) + a.Epsilon)
				}
				r.expect(theta, want, 4*t, "step %d of %d elements", a.Step, n)
			}
		})
	}
}

func TestNetworkAdamMatchesTheTextbook(t *testing.T) {
	everywhere(t, testAdam[float32], testAdam[float64])
}

func TestNetworkOperationsRefuseWrongOperands(t *testing.T) {
	ops, m := kernel.For[float32](kernel.Available()[0]), kernel.NewMatrix[float32]
	v := func(n int) []float32 { return make([]float32, n) }
	s := func(rows, cols, lanes int) kernel.Stack[float32] { return m(rows*cols, lanes).Stack(rows, cols) }
	adam := func(step int, beta1, beta2, epsilon float64) func() {
		return func() {
			ops.Adam(v(2), v(2), v(2), v(2), kernel.Adam{Step: step, Beta1: beta1, Beta2: beta2, Epsilon: epsilon})
		}
	}
	short := m(6, 64)
	short.Data = short.Data[:100]
	for message, call := range map[string]func(){
		"Tanh: dst has length 2":       func() { ops.Tanh(v(2), v(3)) },
		"TanhBackward: dst":            func() { ops.TanhBackward(v(2), v(3), v(2)) },
		"the shape is 2×3":             func() { m(7, 64).Stack(2, 3) },
		"the shape is 0×3":             func() { m(0, 64).Stack(0, 3) },
		"the shape is 3×0":             func() { m(0, 64).Stack(3, 0) },
		"the matrix is 1×64":           func() { m(1, 64).Stack(math.MaxInt, math.MaxInt) }, // their product wraps to 1
		"100 elements":                 func() { short.Stack(2, 3) },
		"MatMul: c is 3×4 in 64 lanes": func() { ops.MatMul(s(3, 4, 64), s(2, 3, 64), s(3, 4, 64)) },
		"b is 2×4":                     func() { ops.MatMul(s(2, 4, 64), s(2, 3, 64), s(2, 4, 64)) },
		"a is 2×3 in 32 lanes":         func() { ops.MatMul(s(2, 4, 64), s(2, 3, 32), s(3, 4, 64)) },
		"Softmax: dst is 2×3":          func() { ops.Softmax(s(2, 3, 64), s(2, 4, 64)) },
		"mean has length 1":            func() { ops.Adam(v(2), v(1), v(2), v(2), kernel.Adam{}) },
		"square has length 1":          func() { ops.Adam(v(2), v(2), v(1), v(2), kernel.Adam{}) },
		"gradient has length 1":        func() { ops.Adam(v(2), v(2), v(2), v(1), kernel.Adam{}) },
		"Step:0":                       adam(0, 0.9, 0.9, 1),
		"Beta1:-1":                     adam(1, -1, 0.9, 1),
		"Beta2:1":                      adam(1, 0.9, 1, 1),
		"Epsilon:0":                    adam(1, 0.9, 0.9, 0),
	} {
		wantPanic(t, message, call)
	}
}

func TestNetworkOperationsAllocateNothing(t *testing.T) {
	testkit.EachBackend(t, func(t *testing.T, backend kernel.Backend) {
		ops, m := kernel.For[float32](backend), func() kernel.Matrix[float32] { return kernel.NewMatrix[float32](4, 70) }
		a, b, c, d := m(), m(), m(), m()
		if count := testing.AllocsPerRun(3, func() {
			ops.MatMul(c.Stack(2, 2), a.Stack(2, 2), b.Stack(2, 2).T())
			ops.Softmax(c.Stack(2, 2), c.Stack(2, 2))
			ops.Tanh(c.Flat(), c.Flat())
			ops.TanhBackward(d.Flat(), d.Flat(), c.Flat())
			ops.Adam(a.Flat(), b.Flat(), c.Flat(), d.Flat(), kernel.Adam{Step: 1, Epsilon: 1})
		}); count != 0 {
			t.Errorf("%v allocations", count)
		}
	})
}

func TestFlatEndsWithTheLastRow(t *testing.T) {
	m := kernel.NewMatrix[float32](5, 3)
	if flat := m.Slice(1, 3).Flat(); &flat[0] != &m.Row(1)[0] || &flat[len(flat)-1] != &m.Row(2)[2] || len(m.Slice(5, 5).Flat()) != 0 {
		t.Errorf("two rows of three, %d apart, have %d cells", m.Stride, len(flat))
	}
}
