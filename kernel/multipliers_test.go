package kernel_test

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

var laws = map[kernel.Law]interface{ CDF(float64) float64 }{
	kernel.TwoPoint:    distuv.Binomial{N: 1, P: 0.5}, // of w/2
	kernel.Uniform:     distuv.Uniform{Min: 1 - math.Sqrt(3), Max: 1 + math.Sqrt(3)},
	kernel.Exponential: distuv.Exponential{Rate: 1},
	kernel.Poisson:     distuv.Poisson{Lambda: 1},
}

func testDraw[T kernel.Float](r *rig[T]) {
	for law := range laws {
		m := kernel.NewMultipliers(law, 7, 320)
		for _, cols := range widths {
			for _, first := range []int{0, 67} {
				r.bothEnds(func() {
					w, tokens, want := r.random(3, cols), guarded[kernel.Token](r, 3), mat.NewDense(3, cols, nil)
					for i := range tokens {
						key := r.rng.Uint64()
						tokens[i] = m.Token(key)
						for b := range cols {
							want.Set(i, b, m.At(key, first+b))
						}
					}
					r.Draw(w, m, tokens, first)
					r.expect(w, want, 4, "%v, lanes %d to %d", law, first, first+cols)
				})
			}
		}
	}
}

func TestDrawMatchesAt(t *testing.T) { everywhere(t, testDraw[float32], testDraw[float64]) }

func testLargeTwoPointDraw[T kernel.Float](r *rig[T]) {
	const rows, lanes = 20, 4224 // more than one buffer of masks holds, in both directions
	m, tokens := kernel.NewMultipliers(kernel.TwoPoint, 7, lanes), make([]kernel.Token, rows)
	for i := range tokens {
		tokens[i] = m.Token(uint64(i))
	}
	for _, first := range []int{0, 1, 63, 64, 2100} {
		r.bothEnds(func() {
			w, want := r.random(rows, lanes-first), mat.NewDense(rows, lanes-first, nil)
			want.Apply(func(i, b int, _ float64) float64 { return m.At(uint64(i), first+b) }, want)
			r.Draw(w, m, tokens, first)
			r.expect(w, want, 0, "from lane %d", first)
		})
	}
}

func TestLargeTwoPointDrawMatchesAt(t *testing.T) {
	everywhere(t, testLargeTwoPointDraw[float32], testLargeTwoPointDraw[float64])
}

func TestMasksMatchAt(t *testing.T) {
	m, masks := kernel.NewMultipliers(kernel.TwoPoint, 3, 192), make([]uint64, 2)
	for key := range uint64(50) {
		for first := range 2 {
			m.Masks(masks, []kernel.Token{m.Token(key)}, first, 2)
			for b := range 128 {
				if set := masks[b/64]>>(b%64)&1 == 1; set != (m.At(key, 64*first+b) > 0) {
					t.Fatalf("key %d, lane %d: bit is %v", key, 64*first+b, set)
				}
			}
		}
	}
}

// drawn returns the multipliers of consecutive keys, without lane 0.
func drawn(b kernel.Backend, law kernel.Law, seed uint64, rows, lanes int) *mat.Dense {
	m, tokens, w := kernel.NewMultipliers(law, seed, lanes+1), make([]kernel.Token, rows), kernel.NewMatrix[float32](rows, lanes)
	for i := range tokens {
		tokens[i] = m.Token(uint64(i))
	}
	kernel.For[float32](b).Draw(w, m, tokens, 1)
	return dense(w)
}

// Every limit below is five standard errors of its statistic.
func TestMultipliersFollowTheirLawsIndependently(t *testing.T) {
	rows, lanes := 8000, 130
	if testing.Short() {
		rows = 500
	}
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		for law, reference := range laws {
			w := drawn(b, law, 0, rows, lanes)
			all := w.RawMatrix().Data
			limit := 5 / math.Sqrt(float64(len(all)))
			if mean, variance := stat.MeanVariance(all, nil); !testkit.Near(mean, 1, limit) || !testkit.Near(variance, 1, math.Sqrt(8)*limit) {
				t.Errorf("%v: mean %g, variance %g", law, mean, variance)
			}
			for _, x := range []float64{0.1, 0.5, 1.5, 2.5, 4.5} {
				below := 0.0
				for _, v := range all {
					if v <= x {
						below++
					}
				}
				if law == kernel.TwoPoint {
					x /= 2
				}
				if p := reference.CDF(x); !testkit.Near(below/float64(len(all)), p, limit*math.Sqrt(p*(1-p))) {
					t.Errorf("%v: CDF(%g) = %g, want %g", law, x, below/float64(len(all)), p)
				}
			}
			for name, other := range map[string][]float64{
				"lane": all[1:], "tile": all[64:], "row": all[lanes:], "row and lane": all[lanes+1:],
				"seed": drawn(b, law, 1, rows, lanes).RawMatrix().Data,
			} {
				if c := stat.Correlation(all[:len(other)], other, nil); !testkit.Near(c, 0, limit) {
					t.Errorf("%v: correlation %g with the next %s", law, c, name)
				}
			}
			// Over all pairs of lanes, rows * correlation² averages 1.
			var correlations mat.SymDense
			stat.CorrelationMatrix(&correlations, w, nil)
			pairs := float64(lanes * (lanes - 1))
			if excess := (math.Pow(mat.Norm(&correlations, 2), 2) - float64(lanes)) / pairs * float64(rows); !testkit.Near(excess, 1, 10/math.Sqrt(pairs)) {
				t.Errorf("%v: lanes are correlated %g times as much as chance", law, excess)
			}
		}
	})
}
