package kernel_test

import (
	"math"
	"slices"
	"testing"

	"github.com/sgdboot/sgdboot/kernel"
)

// lengths straddles every vector and strip edge, and the work of one call.
var lengths = append([]int{0, 70001}, widths...)

// awkward returns normal numbers mixed with zeros, infinities and NaN.
func (r *rig[T]) awkward(n int) []T {
	special := []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN()}
	values := guarded[T](r, n)
	for i := range values {
		if values[i] = T(r.rng.NormFloat64()); r.rng.IntN(2) == 0 {
			values[i] = T(special[r.rng.IntN(len(special))])
		}
	}
	return values
}

// identical tells the two zeros apart, but not one NaN from another.
func identical[T kernel.Float](got T, want float64) bool {
	return math.Float64bits(float64(got)) == math.Float64bits(float64(T(want))) || math.IsNaN(float64(got)) && math.IsNaN(want)
}

func checkBinary[T kernel.Float](r *rig[T], name string, vector func(dst, a, b []T), exact func(a, b float64) float64) {
	check := func(dst, a, b []T) {
		oldA, oldB := slices.Clone(a), slices.Clone(b)
		vector(dst, a, b)
		for i, got := range dst {
			x, y := float64(oldA[i%len(a)]), float64(oldB[i%len(b)])
			// Rounding through float64 gives the same float32 for these operations.
			if want := exact(x, y); !identical(got, want) {
				r.Fatalf("%s of %d and %d elements: (%g, %g) gives %g at %d, want %g", name, len(a), len(b), x, y, got, i, want)
			}
		}
	}
	for _, n := range lengths {
		r.bothEnds(func() {
			a, b := r.awkward(n), r.awkward(n)
			for _, operands := range [][2][]T{{a, b}, {r.awkward(1), b}, {a, r.awkward(1)}, {r.awkward(1), r.awkward(1)}} {
				check(r.poisoned(n), operands[0], operands[1])
			}
			check(a, a, b)
			check(b, a, b)
		})
	}
}

func testBinary[T kernel.Float](r *rig[T]) {
	choose := func(second bool, a, b float64) float64 {
		if second {
			return b
		}
		return a
	}
	checkBinary(r, "Add", r.Add, func(a, b float64) float64 { return a + b })
	checkBinary(r, "Sub", r.Sub, func(a, b float64) float64 { return a - b })
	checkBinary(r, "Mul", r.Mul, func(a, b float64) float64 { return a * b })
	checkBinary(r, "Div", r.Div, func(a, b float64) float64 { return a / b })
	checkBinary(r, "Min", r.Min, func(a, b float64) float64 { return choose(b < a, a, b) })
	checkBinary(r, "Max", r.Max, func(a, b float64) float64 { return choose(b > a, a, b) })
}

func TestArithmeticIsExact(t *testing.T) { everywhere(t, testBinary[float32], testBinary[float64]) }

func testSqrt[T kernel.Float](r *rig[T]) {
	for _, n := range lengths {
		r.bothEnds(func() {
			src, dst := r.awkward(n), r.poisoned(n)
			inPlace := slices.Clone(src)
			r.Sqrt(dst, src)
			r.Sqrt(inPlace, inPlace)
			for i, v := range src {
				if want := math.Sqrt(float64(v)); !identical(dst[i], want) || !identical(inPlace[i], want) {
					r.Fatalf("Sqrt(%g) = %g, and %g in place", v, dst[i], inPlace[i])
				}
			}
		})
	}
}

func TestSqrtIsExact(t *testing.T) { everywhere(t, testSqrt[float32], testSqrt[float64]) }

func testLargest[T kernel.Float](r *rig[T]) {
	if got := r.Largest(nil); !identical(got, math.Inf(-1)) {
		r.Errorf("the largest of nothing is %g", got)
	}
	for _, n := range lengths {
		r.bothEnds(func() {
			values := guarded[T](r, n)
			for _, c := range []struct{ others, one, want float64 }{
				{-3, -2, -2}, {1, math.Inf(1), math.Inf(1)}, {math.Inf(-1), math.Inf(-1), math.Inf(-1)},
				{-1, math.Copysign(0, -1), 0}, {1, math.NaN(), math.NaN()}, {math.Inf(1), -math.NaN(), math.NaN()},
			} {
				for i := range values {
					values[i] = T(c.others)
				}
				// Short slices try every place, and the long one a few.
				for at := n - 1; at >= 0; at -= 1 + n/1000*200 {
					values[at] = T(c.one)
					if got := r.Largest(values); !identical(got, c.want) {
						r.Fatalf("%g at %d among %d of %g: got %g", c.one, at, n, c.others, got)
					}
					values[at] = T(c.others)
				}
			}
		})
	}
}

func TestLargestFindsEveryPlace(t *testing.T) {
	everywhere(t, testLargest[float32], testLargest[float64])
}
