package sparse_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bench/sparsestudy"
	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
	"github.com/sgdboot/sgdboot/sparse"
)

type problem = sparsestudy.Problem

func runsOf(full int) int {
	if testing.Short() {
		return 1
	}
	return full
}

func support(w []float64) (columns []int) {
	for j, v := range w {
		if v != 0 {
			columns = append(columns, j)
		}
	}
	return columns
}

func mean(u float64, logistic bool) float64 {
	if logistic {
		return 1 / (1 + math.Exp(-u))
	}
	return u
}

func dense(s sparsestudy.Sample) *mat.Dense { return s.X.(*mat.Dense) }

func mustSelect(t *testing.T, p problem, s sparsestudy.Sample, cfg sparse.Config, want []int) *sparse.Selection {
	t.Helper()
	got, err := sparse.Select(t.Context(), p.Model(), s.Rows, cfg)
	if err != nil {
		t.Fatal(err)
	}
	if want != nil && !slices.Equal(got.Columns, want) {
		t.Fatalf("%+v, size %d: selected %v, want %v", p, cfg.Size, got.Columns, want)
	}
	return got
}

// checkStationary checks the equations that define the ordinary fit.
func checkStationary(t *testing.T, p problem, s sparsestudy.Sample, got *sparse.Selection, intercept bool) {
	t.Helper()
	gradient := make([]float64, len(got.Columns)+1)
	for i, y := range s.Y {
		u, weight := got.Intercept, 1.0
		if s.Weight != nil {
			u, weight = u+s.Offset[i], s.Weight[i]
		}
		for l, j := range got.Columns {
			u += got.Estimate[l] * s.X.At(i, j)
		}
		score := weight * (mean(u, p.Logistic) - y) / float64(p.N)
		for l, j := range got.Columns {
			gradient[l+1] += score * s.X.At(i, j)
		}
		gradient[0] += score
	}
	if !intercept {
		gradient[0] = got.Intercept
	}
	// Newton's method stops at a mean squared gradient well under 1e-12.
	if size := floats.Norm(gradient, 2); !(size < 1e-6) {
		t.Errorf("%+v: the gradient at the estimates is %g", p, size)
	}
}

func TestSelectFindsAndFitsTheSupport(t *testing.T) {
	testkit.EachBackend(t, func(t *testing.T, backend kernel.Backend) {
		for _, p := range []problem{
			{N: 301, D: 1003, K: 10}, {N: 301, D: 1003, K: 10, C: 0.5}, {N: 400, D: 600, K: 10, C: 0.9, Chain: true},
			{N: 1501, D: 603, K: 5, C: 0.1, Logistic: true}, {N: 20000, D: 70, K: 50, C: 0.5},
			{N: 200, D: 1, K: 1}, {N: 200, D: 3, K: 3}, {N: 200, D: 700, K: 8, C: 0.3, Noiseless: true},
		} {
			s := p.Draw(1)
			for _, size := range []int{0, p.K} {
				for _, intercept := range []bool{true, false} {
					cfg := sparse.Config{Size: size, Fit: bootpath.Config{Backend: backend.Name(), NoIntercept: !intercept}}
					checkStationary(t, p, s, mustSelect(t, p, s, cfg, support(s.Truth)), intercept)
				}
			}
		}
	})
}

func TestRecoveryIsReliable(t *testing.T) {
	runs := runsOf(20)
	for _, p := range []problem{{}, {C: 0.1}, {C: 0.5}, {C: 0.9, Chain: true}} {
		p.N, p.D, p.K = 1000, 1500, 20
		for _, size := range []int{0, p.K} {
			if m := testkit.Must(sparsestudy.Measure(t.Context(), p, sparse.Config{Size: size}, runs)); 20*m.Exact < 19*runs {
				t.Errorf("%+v, size %d: exact in %d of %d runs", p, size, m.Exact, runs)
			}
		}
	}
}

func TestPureNoiseSelectsNothing(t *testing.T) {
	for _, p := range []problem{{N: 500, D: 1000}, {N: 500, D: 1000, C: 0.5}, {N: 500, D: 1000, Logistic: true}} {
		for seed := range uint64(runsOf(10)) {
			if got := mustSelect(t, p, p.Draw(seed), sparse.Config{}, []int{}); !strings.Contains(got.String(), "none stands out from noise") {
				t.Errorf("it says %q", got)
			}
		}
	}
}

func TestWeakFindsMore(t *testing.T) {
	p := problem{N: 700, D: 1000, K: 15, C: 0.5, Logistic: true}
	strict := testkit.Must(sparsestudy.Measure(t.Context(), p, sparse.Config{}, 3))
	if weak := testkit.Must(sparsestudy.Measure(t.Context(), p, sparse.Config{Weak: true}, 3)); weak.Missed >= strict.Missed {
		t.Errorf("Weak missed %g columns, and the default %g", weak.Missed, strict.Missed)
	}
}

func TestUnitsDoNotMatter(t *testing.T) {
	for _, p := range []problem{{N: 400, D: 800, K: 10, C: 0.5}, {N: 1500, D: 600, K: 5, Logistic: true}} {
		s := p.Draw(2)
		before := mustSelect(t, p, s, sparse.Config{}, support(s.Truth))
		unit := func(j int) float64 { return math.Pow(10, float64(j%121-60)) }
		dense(s).Apply(func(_, j int, v float64) float64 { return (v + 1e8*float64(j%3)) * unit(j) }, s.X)
		after := mustSelect(t, p, s, sparse.Config{}, before.Columns)
		for l, j := range after.Columns {
			// Adding 1e8 rounded the values to eight digits.
			if got := after.Estimate[l] * unit(j); !testkit.Near(got, before.Estimate[l], 1e-6) {
				t.Errorf("column %d: %g, want %g", j, got, before.Estimate[l])
			}
		}
	}
}

func TestThreadsChangeNoBit(t *testing.T) {
	p := problem{N: 300, D: 1003, K: 8, C: 0.5}
	s := p.Draw(3)
	want := mustSelect(t, p, s, sparse.Config{Fit: bootpath.Config{Threads: 1}}, nil)
	for _, threads := range []int{2, 7, 200} {
		if got := mustSelect(t, p, s, sparse.Config{Fit: bootpath.Config{Threads: threads}}, nil); !reflect.DeepEqual(got, want) {
			t.Errorf("%d threads: %v, want %v", threads, got, want)
		}
	}
}

func TestWeightsAndOffsets(t *testing.T) {
	for _, p := range []problem{{N: 600, D: 700, K: 6, C: 0.3}, {N: 4000, D: 520, K: 6, C: 0.3, Logistic: true}} {
		s, random := p.Draw(4), rand.New(rand.NewPCG(4, 4))
		want := support(s.Truth)
		for i := range s.Y {
			// The offset accounts for one true column, and rows of weight zero mislead.
			s.Offset = append(s.Offset, s.Truth[want[0]]*s.X.At(i, want[0]))
			if s.Weight = append(s.Weight, 1+4*random.Float64()); i%4 == 0 {
				s.Weight[i] = 0
				dense(s).Set(i, 0, 100*s.Y[i])
			}
		}
		got := mustSelect(t, p, s, sparse.Config{}, want[1:])
		checkStationary(t, p, s, got, true)
		floats.Scale(1e-30, s.Weight)
		if scaled := mustSelect(t, p, s, sparse.Config{}, want[1:]); !floats.EqualApprox(scaled.Estimate, got.Estimate, 1e-6) || got.N != 3*p.N/4 {
			t.Errorf("got %v, and with smaller weights %v", got, scaled)
		}
	}
}

func TestKeptColumnsStay(t *testing.T) {
	for _, p := range []problem{{N: 300, D: 600, K: 5, C: 0.5}, {N: 2000, D: 100, K: 5, Logistic: true}} {
		s := p.Draw(5)
		truth, useless := support(s.Truth), slices.Index(s.Truth, 0)
		want := slices.Sorted(slices.Values(append([]int{useless}, truth...)))
		for _, size := range []int{0, p.K - 1} {
			got := mustSelect(t, p, s, sparse.Config{Size: size, Keep: []int{truth[2], useless}}, want)
			if checkStationary(t, p, s, got, true); got.Chosen != p.K-1 {
				t.Errorf("Chosen is %d, want %d", got.Chosen, p.K-1)
			}
		}
	}
}

func TestConstantAndDuplicateColumns(t *testing.T) {
	for _, p := range []problem{{N: 300, D: 600, K: 5}, {N: 2000, D: 600, K: 5, Logistic: true}} {
		s := p.Draw(6)
		truth, original := support(s.Truth), make([]int, p.D)
		// Most columns copy a true one, so the factors are true columns too.
		for j := range original {
			if original[j] = j; s.Truth[j] != 0 || j%4 == 0 {
				continue
			}
			column := slices.Repeat([]float64{0.1 * float64(j)}, p.N)
			if j%4 != 1 {
				original[j] = truth[j%p.K]
				floats.AddScaled(column, float64(j), mat.Col(nil, original[j], s.X))
			}
			dense(s).SetCol(j, column)
		}
		for _, size := range []int{0, p.K} {
			var got []int
			for _, j := range mustSelect(t, p, s, sparse.Config{Size: size}, nil).Columns {
				got = append(got, original[j])
			}
			if slices.Sort(got); !slices.Equal(got, truth) {
				t.Errorf("%+v, size %d: selected copies of %v, want %v", p, size, got, truth)
			}
		}
	}
}

func TestSizeOfAllColumnsLeavesOutTheRedundant(t *testing.T) {
	p := problem{N: 100, D: 5, K: 2}
	s := p.Draw(7)
	dense(s).SetCol(1, slices.Repeat([]float64{0.3}, p.N))
	dense(s).SetCol(4, mat.Col(nil, 2, s.X))
	checkStationary(t, p, s, mustSelect(t, p, s, sparse.Config{Size: 5}, []int{0, 2, 3}), true)
	checkStationary(t, p, s, mustSelect(t, p, s, sparse.Config{Size: 2, Keep: []int{4, 1}}, []int{0, 1, 3, 4}), true)
}

func TestConstantOutcome(t *testing.T) {
	p := problem{N: 100, D: 600}
	s := p.Draw(8)
	s.Y = slices.Repeat([]float64{0.7}, p.N)
	if got := mustSelect(t, p, s, sparse.Config{}, []int{}); got.Intercept != 0.7 {
		t.Errorf("the intercept is %g", got.Intercept)
	}
}

// Such a column has almost no curvature, so its Wald statistic is small.
func TestRareColumnThatSeparates(t *testing.T) {
	p := problem{N: 2000, D: 200, K: 3, Logistic: true}
	s := p.Draw(9)
	rare := slices.Index(s.Truth, 0)
	s.Truth[rare] = 1
	dense(s).SetCol(rare, make([]float64, p.N))
	for i := 0; i < p.N; i += 30 {
		dense(s).Set(i, rare, 1)
		s.Y[i] = 1
	}
	if got := mustSelect(t, p, s, sparse.Config{}, support(s.Truth)); !got.Separated || !(floats.Norm(got.Estimate, 2) < 20) {
		t.Errorf("got %+v", got)
	}
}

// Newton's first step is far too long where the curvature has all but vanished.
func TestInterceptAbsorbsALargeOffset(t *testing.T) {
	p := problem{N: 500, D: 40, K: 3, Logistic: true}
	s := p.Draw(1)
	want := mustSelect(t, p, s, sparse.Config{}, nil)
	for _, offset := range []float64{-30, 30, 800} {
		s.Offset = slices.Repeat([]float64{offset}, p.N)
		got := mustSelect(t, p, s, sparse.Config{}, want.Columns)
		if got.Separated || !testkit.Near(got.Intercept+offset, want.Intercept, 1e-6) || !floats.EqualApprox(got.Estimate, want.Estimate, 1e-6) {
			t.Errorf("offset %g: got %v, want %v", offset, got, want)
		}
	}
}

func TestSortedRowsOfIndicators(t *testing.T) {
	p := problem{N: 3000, D: 1000, K: 10}
	s := p.Draw(10)
	x, random := dense(s), rand.New(rand.NewPCG(10, 10))
	x.Zero()
	for i := range s.Y {
		x.Set(i, i/30*10, 1) // a factor of 100 levels, in order
		for j := range p.D {
			if j%10 != 0 && random.IntN(100) == 0 {
				x.Set(i, j, 1)
			}
		}
		s.Y[i] = floats.Dot(x.RawRowView(i), s.Truth) + random.NormFloat64()/4
	}
	mustSelect(t, p, s, sparse.Config{}, support(s.Truth))
}
