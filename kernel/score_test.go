package kernel_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/kernel"
)

const shapeK = 0.75

var shapes = map[kernel.Shape]func(float64) float64{
	kernel.Identity: func(t float64) float64 { return t },
	kernel.Sigmoid:  func(t float64) float64 { return (1 + math.Tanh(shapeK*t/2)) / 2 },
	kernel.Exp:      math.Exp,
	kernel.Positive: func(t float64) float64 { return (1 + math.Copysign(1, t)) / 2 },
	kernel.Clip:     func(t float64) float64 { return math.Max(-shapeK, math.Min(shapeK, t)) },
	kernel.Square:   func(t float64) float64 { return t * t },
	kernel.Bump:     func(t float64) float64 { return t / (1 + t*t) / (1 + t*t) },
}

func randomScore[T kernel.Float](r *rig[T], shape kernel.Shape, rows, lanes int, masked, ahead bool) *kernel.Score[T] {
	s := &kernel.Score[T]{Shape: shape, K: shapeK, Terms: guarded[kernel.Term[T]](r, rows), W: r.random(rows, lanes)}
	for i := range s.Terms {
		s.Terms[i] = kernel.Term[T]{Shift: T(r.rng.Float64() - 1), Target: T(r.rng.Float64()), Gain: T(r.rng.Float64() / 200)}
	}
	if masked {
		s.W, s.MaskStride = r.random(1, lanes), lanes/kernel.Tile
		s.Masks = guarded[uint64](r, rows*s.MaskStride)
		for i := range s.Masks {
			s.Masks[i] = r.rng.Uint64()
		}
	}
	if ahead {
		s.Gram = r.random(rows, rows)
	}
	return s
}

func naiveScore[T kernel.Float](s *kernel.Score[T], u kernel.Matrix[T]) *mat.Dense {
	want := dense(u)
	for i, term := range s.Terms {
		for b := range u.Cols {
			t := want.At(i, b) + float64(term.Shift)
			for earlier := 0; s.Gram.Data != nil && earlier < i; earlier++ {
				t += float64(s.Gram.Row(i)[earlier]) * want.At(earlier, b)
			}
			var w float64
			if s.Masks == nil {
				w = float64(s.W.Row(i)[b])
			} else if s.Masks[i*s.MaskStride+b/64]>>(b%64)&1 == 1 {
				w = float64(s.W.Data[b])
			}
			want.Set(i, b, (shapes[s.Shape](t)-float64(term.Target))*float64(term.Gain)*w)
		}
	}
	return want
}

func testScore[T kernel.Float](r *rig[T]) {
	for shape := range kernel.Bump {
		for _, size := range [][2]int{{1, 64}, {2, 128}, {9, 192}, {1030, 128}} {
			rows, lanes := size[0], size[1]
			for variant := range 4 {
				masked, ahead := variant%2 == 1, variant > 1
				if rows > 16 && (ahead || shape != kernel.Identity) {
					continue
				}
				r.bothEnds(func() {
					u, s := r.random(rows, lanes), randomScore(r, shape, rows, lanes, masked, ahead)
					want, out := naiveScore(s, u), u
					if r.atEnd {
						out = r.random(rows, lanes)
					}
					r.Score(out, u, s)
					r.expect(out, want, 4, "shape %d, %dx%d, masked %v, ahead %v", shape, rows, lanes, masked, ahead)
				})
			}
		}
	}
	for _, shape := range []kernel.Shape{kernel.Identity, kernel.Bump} {
		r.bothEnds(func() {
			theta, s := r.random(5, 128), randomScore(r, shape, 5, 128, false, false)
			want := naiveScore(s, theta)
			want.Add(want, dense(theta))
			r.Shrink(theta, theta, s)
			r.expect(theta, want, 1, "Shrink, shape %d", shape)
		})
	}
}

func TestScoreMatchesItsFormula(t *testing.T) { everywhere(t, testScore[float32], testScore[float64]) }
