package kernel_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/kernel"
)

var descendShapes = map[kernel.Shape]func(t, k float64) float64{
	kernel.Identity: func(t, _ float64) float64 { return t },
	kernel.Sigmoid:  func(t, k float64) float64 { return 1 / (1 + math.Exp(-k*t)) },
	kernel.Exp:      func(t, _ float64) float64 { return math.Exp(t) },
	kernel.Positive: func(t, _ float64) float64 { return max(0, math.Copysign(1, t)) },
	kernel.Clip:     func(t, k float64) float64 { return max(-k, min(k, t)) },
}

// A descent holds the operands of Descend, with steps that are small enough to keep rounding from growing.
type descent[T kernel.Float] struct {
	theta, sum, x kernel.Matrix[T]
	score         kernel.Score[T]
	pull          kernel.Pull[T]
}

func dot[T kernel.Float](a, b []T) (sum float64) {
	for j := range a {
		sum += float64(a[j]) * float64(b[j])
	}
	return sum
}

// newDescent gives x one more row than there are steps.
func newDescent[T kernel.Float](r *rig[T], shape kernel.Shape, rows, depth, cols int, masked bool) *descent[T] {
	d := &descent[T]{theta: r.random(depth, cols), sum: r.random(depth, cols), x: r.random(rows+1, depth),
		score: kernel.Score[T]{Shape: shape, K: 0.7, Terms: guarded[kernel.Term[T]](r, rows), W: r.random(rows, cols)},
		pull:  kernel.Pull[T]{Rates: guarded[kernel.PullRate[T]](r, rows), Centres: r.random(rows, depth)}}
	for i := range d.x.Data {
		d.x.Data[i] /= T(3 * math.Sqrt(float64(depth)))
	}
	if masked {
		d.score.MaskStride = cols/kernel.Tile + 1
		d.score.Masks = guarded[uint64](r, rows*d.score.MaskStride-1)
		for i := range d.score.Masks {
			d.score.Masks[i] = r.rng.Uint64()
		}
	}
	small := func() T { return T(0.1 * (r.rng.Float64() - 0.5)) }
	for i := range rows {
		d.score.Terms[i] = kernel.Term[T]{Shift: 4 * small(), Target: 10 * small(), Gain: small()}
		d.pull.Rates[i] = kernel.PullRate[T]{Plain: small(), Square: small(),
			Overlap: T(dot(d.x.Row(i+1), d.x.Row(i))), CentreOverlap: T(dot(d.x.Row(i+1), d.pull.Centres.Row(i)))}
	}
	return d
}

// literally takes the steps one lane at a time, in float64.
func (d *descent[T]) literally() (theta, sum *mat.Dense) {
	theta, sum = dense(d.theta), dense(d.sum)
	for b := range d.theta.Cols {
		for i, term := range d.score.Terms {
			t, w, rate := float64(term.Shift), float64(d.score.W.Row(i)[b]), d.pull.Rates[i]
			if d.score.Masks != nil {
				w = float64(d.score.W.Data[b]) * float64(d.score.Masks[i*d.score.MaskStride+b/64]>>(b%64)&1)
			}
			for j, x := range d.x.Row(i) {
				t += float64(x) * theta.At(j, b)
			}
			score := (descendShapes[d.score.Shape](t, float64(d.score.K)) - float64(term.Target)) * float64(term.Gain)
			for j, x := range d.x.Row(i) {
				towards := theta.At(j, b) + float64(d.pull.Centres.Row(i)[j])
				if j < d.pull.Free {
					towards = 0
				} else if d.pull.Shape == kernel.Bump {
					towards /= (1 + towards*towards) * (1 + towards*towards)
				}
				theta.Set(j, b, theta.At(j, b)+w*(score*float64(x)+(float64(rate.Plain)+float64(rate.Square)*t*t)*towards))
				sum.Set(j, b, sum.At(j, b)+theta.At(j, b))
			}
		}
	}
	return theta, sum
}

// check allows each step a few roundings of a number up to 8, in theta and again in its sum.
func (d *descent[T]) check(r *rig[T], run func()) {
	r.Helper()
	theta, sum := d.literally()
	run()
	rows := len(d.score.Terms)
	const format = "%s: shape %d, pull %d, %d free, %d rows of %d, masks %t"
	args := []any{d.score.Shape, d.pull.Shape, d.pull.Free, rows, d.theta.Rows, d.score.Masks != nil}
	r.expect(d.theta, theta, float64(16*rows), format, append([]any{"theta"}, args...)...)
	r.expect(d.sum, sum, float64(16*rows*rows), format, append([]any{"sum"}, args...)...)
}

// eachDescent has odd and even numbers of rows, and depths for each width of strip.
func eachDescent[T kernel.Float](r *rig[T], visit func(newCase func() *descent[T])) {
	for shape := kernel.Identity; shape <= kernel.Clip; shape++ {
		for _, size := range [][3]int{{1, 1, 64}, {2, 3, 192}, {5, 7, 128}, {4, 70, 128}} {
			for _, masked := range []bool{false, true} {
				r.bothEnds(func() {
					visit(func() *descent[T] { return newDescent(r, shape, size[0], size[1], size[2], masked) })
				})
			}
		}
	}
}

func TestDescend(t *testing.T) { everywhere(t, testDescend[float32], testDescend[float64]) }

func testDescend[T kernel.Float](r *rig[T]) {
	descend := func(d *descent[T]) {
		scratch := r.random(kernel.DescendScratch, d.theta.Cols)
		poison(scratch.Data)
		// Without its spare row x ends at a guard page, so that no row beyond the last can be read.
		x := r.random(d.x.Rows-1, d.x.Cols)
		copy(x.Data, d.x.Data)
		d.check(r, func() { r.Descend(d.theta, d.sum, x, &d.score, &d.pull, scratch) })
	}
	eachDescent(r, func(newCase func() *descent[T]) {
		for _, pull := range []kernel.Pull[T]{{}, {Free: 1}, {Shape: kernel.Bump, Free: r.rng.IntN(2)}} {
			d := newCase()
			d.pull.Shape, d.pull.Free = pull.Shape, pull.Free
			descend(d)
		}
	})
	// This much work is cut into several calls.
	if !testing.Short() {
		descend(newDescent(r, kernel.Sigmoid, 7, 4100, kernel.Tile, true))
	}
}

func TestDescendAhead(t *testing.T) {
	everywhere(t, testDescendAhead[float32], testDescendAhead[float64])
}

func testDescendAhead[T kernel.Float](r *rig[T]) {
	eachDescent(r, func(newCase func() *descent[T]) {
		d := newCase()
		rows := len(d.score.Terms)
		centre := d.x.Row(rows)
		d.pull.Centres, d.score.Gram = kernel.Matrix[T]{Data: centre, Rows: rows, Cols: len(centre)}, r.random(rows, rows)
		for i := range rows {
			d.score.Terms[i].Shift = T(dot(d.x.Row(i), centre))
			for earlier := range i {
				d.score.Gram.Row(i)[earlier] = T(dot(d.x.Row(i), d.x.Row(earlier)))
			}
		}
		scratch := r.random(2*rows+4, d.theta.Cols)
		poison(scratch.Data)
		d.check(r, func() { r.DescendAhead(d.theta, d.sum, d.x, &d.score, d.pull.Rates, scratch) })
	})
}

func TestDescendRefusesMisfits(t *testing.T) {
	r := newRig[float32](t, kernel.Available()[0], 0)
	type operands struct {
		*descent[float32]
		scratch kernel.Matrix[float32]
	}
	fresh := func(scratchRows int) *operands {
		o := &operands{newDescent(r, kernel.Identity, 2, 3, kernel.Tile, false), r.random(scratchRows, kernel.Tile)}
		o.score.Gram = r.random(2, 2)
		return o
	}
	both := []func(*operands){
		func(o *operands) { o.score.Shape = kernel.Square },
		func(o *operands) { o.theta.Data = o.theta.Data[1:] },
		func(o *operands) { o.sum.Stride-- },
		func(o *operands) { o.x.Cols-- },
		func(o *operands) { o.scratch.Rows-- },
		func(o *operands) { o.scratch.Stride = 0 },
		func(o *operands) { o.score.W.Rows-- },
		func(o *operands) { o.score.Masks, o.score.MaskStride = make([]uint64, 1), 1 },
		func(o *operands) { o.pull.Rates = o.pull.Rates[1:] },
	}
	for _, spoil := range append(both[:len(both):len(both)],
		func(o *operands) { o.score.Gram = r.random(2, 2) },
		func(o *operands) { o.pull.Shape = kernel.Exp },
		func(o *operands) { o.pull.Free = -1 },
		func(o *operands) { o.pull.Free = 4 },
		func(o *operands) { o.pull.Centres.Rows-- }) {
		o := fresh(kernel.DescendScratch)
		o.x, o.score.Gram = o.x.Slice(0, 2), kernel.Matrix[float32]{}
		spoil(o)
		wantPanic(t, "Descend", func() { r.Descend(o.theta, o.sum, o.x, &o.score, &o.pull, o.scratch) })
	}
	for _, spoil := range append(both, func(o *operands) { o.score.Gram.Rows-- }) {
		o := fresh(8)
		spoil(o)
		wantPanic(t, "DescendAhead", func() { r.DescendAhead(o.theta, o.sum, o.x, &o.score, o.pull.Rates, o.scratch) })
	}
}
