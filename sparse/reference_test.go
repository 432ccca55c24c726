package sparse_test

import (
	"errors"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bench/sparsestudy"
	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
	"github.com/sgdboot/sgdboot/sparse"
)

func TestDescendMatchesThePaper(t *testing.T) {
	testkit.EachBackend(t, func(t *testing.T, backend kernel.Backend) {
		for _, logistic := range []bool{false, true} {
			p := problem{N: 90, D: 101, K: 3, C: 0.2, Logistic: logistic}
			s := p.Draw(1)
			for _, method := range []sparse.Method{sparse.SVRG, sparse.FullGradient, sparse.Stochastic} {
				for _, size := range []int{5, 30} { // scattered and dense dot products
					schedule := sparse.Schedule{Method: method, Size: size, Passes: 6, Batch: 15, Step: 0.05, Backend: backend.Name()}
					got := testkit.Must(sparse.Descend(t.Context(), p.Model(), s.Rows, schedule))
					if want := literalDescent(s, logistic, schedule); !floats.EqualApprox(got, want, 1e-12) {
						t.Errorf("%v, logistic %t, k=%d: off by %g", method, logistic, size, floats.Distance(got, want, 2))
					}
				}
			}
		}
	})
}

func literalDescent(s sparsestudy.Sample, logistic bool, schedule sparse.Schedule) []float64 {
	n, d := s.Dims()
	gradient := func(w []float64, from, to int) []float64 {
		g := make([]float64, d)
		for i := from; i < to; i++ {
			x := mat.Row(nil, i, s.X)
			floats.AddScaled(g, (mean(floats.Dot(x, w), logistic)-s.Y[i])/float64(to-from), x)
		}
		return g
	}
	w, random, b := make([]float64, d), sparse.BatchOrder(schedule.Seed), schedule.Batch
	epochs := schedule.Passes
	switch schedule.Method {
	case sparse.SVRG:
		epochs /= 2
	case sparse.FullGradient:
		b = n
	}
	for range epochs {
		u, mu := slices.Clone(w), gradient(w, 0, n)
		for range n / b {
			from := random.IntN(n/b) * b
			g := gradient(w, from, from+b)
			if schedule.Method == sparse.SVRG {
				floats.Sub(g, gradient(u, from, from+b))
				floats.Add(g, mu)
			}
			floats.AddScaled(w, -schedule.Step, g)
			w = sparse.ThresholdBySorting(w, schedule.Size)
		}
	}
	return w
}

func TestErrorsHaveTheRatesOfTheory(t *testing.T) {
	const runs = 8
	p := problem{N: 1000, D: 2500, K: 20}
	reference := 0.0
	for seed := range uint64(runs) {
		s := p.Draw(seed)
		w := testkit.Must(sparse.Descend(t.Context(), p.Model(), s.Rows, sparse.Schedule{Size: 5 * p.K / 2, Passes: 30}))
		reference += floats.Distance(w, s.Truth, 2) / runs
	}
	pruned := testkit.Must(sparsestudy.Measure(t.Context(), p, sparse.Config{Size: p.K}, runs)).Error
	oracle := math.Sqrt(float64(p.K) / float64(p.N))
	for name, ratio := range map[string]float64{"reference": reference / oracle / math.Sqrt(math.Log(float64(p.D))), "pruned": pruned / oracle} {
		if t.Logf("%s: %.3f", name, ratio); !(ratio >= 0.9 && ratio <= 1.2) {
			t.Errorf("the %s error is %.3f times its rate, want 0.9 to 1.2", name, ratio)
		}
	}
}

func TestNoiselessErrorFallsGeometrically(t *testing.T) {
	p := problem{N: 600, D: 1000, K: 10, C: 0.1, Noiseless: true}
	s := p.Draw(0)
	var errs []float64
	testkit.Must(sparse.Descend(t.Context(), p.Model(), s.Rows, sparse.Schedule{Size: 25, Passes: 200, Trace: func(_ int, w []float64) bool {
		errs = append(errs, floats.Distance(w, s.Truth, 2)/floats.Norm(s.Truth, 2))
		return errs[len(errs)-1] > 1e-14
	}}))
	if last := errs[len(errs)-1]; !(last <= 1e-14) {
		t.Errorf("the error ends at %g", last)
	}
	for i := 4; i < len(errs); i++ {
		if !(errs[i] < errs[i-4]/4) {
			t.Errorf("four epochs took the error from %g to %g only", errs[i-4], errs[i])
		}
	}
}

func TestCorrelationSlowsTheFullGradientMost(t *testing.T) {
	if testing.Short() {
		t.Skip("takes hundreds of passes")
	}
	// The figures are those of an independent program in C, on another sample.
	for c, want := range map[float64][3]int{0: {6, 5, 3}, 0.1: {6, 44, 4}, 0.5: {28, 352, 23}} {
		p := problem{N: 2000, D: 5000, K: 40, C: c}
		s := p.Draw(0)
		for method, passes := range want {
			got := 0
			trace := func(done int, w []float64) bool {
				got = done
				return floats.Distance(w, s.Truth, 2) > 0.1*floats.Norm(s.Truth, 2)
			}
			schedule := sparse.Schedule{Method: sparse.Method(method), Size: 100, Passes: 1000, Trace: trace}
			testkit.Must(sparse.Descend(t.Context(), p.Model(), s.Rows, schedule))
			if t.Logf("c=%g %v: %d", c, schedule.Method, got); 2*got > 3*passes || 3*got < 2*passes {
				t.Errorf("c=%g: %v took %d passes to 10%%, want about %d", c, schedule.Method, got, passes)
			}
		}
	}
}

func TestPlainStochasticStepsStall(t *testing.T) {
	p := problem{N: 600, D: 1000, K: 10, C: 0.1}
	s := p.Draw(0)
	residuals := func(method sparse.Method, passes int) (norms []float64) {
		trace := func(_ int, w []float64) bool {
			var u mat.VecDense
			u.MulVec(s.X, mat.NewVecDense(p.D, w))
			norms = append(norms, floats.Distance(u.RawVector().Data, s.Y, 2))
			return true
		}
		testkit.Must(sparse.Descend(t.Context(), p.Model(), s.Rows, sparse.Schedule{Method: method, Size: 25, Passes: passes, Trace: trace}))
		return norms
	}
	if reduced, plain := slices.Max(residuals(sparse.SVRG, 40)[10:]), slices.Min(residuals(sparse.Stochastic, 200)); !(plain > reduced) {
		t.Errorf("SVRG-HT's worst residual norm after 20 passes is %g, and SG-HT's best in 200 is %g", reduced, plain)
	}
}

func TestFewRowsNeedSlack(t *testing.T) {
	p, runs := problem{N: 400, D: 5000, K: 40, C: 0.5}, runsOf(20)
	if m := testkit.Must(sparsestudy.Measure(t.Context(), p, sparse.Config{Size: p.K}, runs)); m.Exact < runs {
		t.Errorf("twice the size and pruning found the support in %d of %d runs", m.Exact, runs)
	}
	for seed := range uint64(min(runs, 5)) {
		s := p.Draw(seed)
		w := testkit.Must(sparse.Descend(t.Context(), p.Model(), s.Rows, sparse.Schedule{Size: p.K, Passes: 200}))
		if slices.Equal(support(w), support(s.Truth)) {
			t.Errorf("seed %d: k = k* found the support, so the problem shows nothing", seed)
		}
	}
}

func TestDescendRefuses(t *testing.T) {
	p := problem{N: 100, D: 20, K: 2}
	for name, c := range map[string]struct {
		sparse.Schedule
		want error
	}{
		"size zero":  {sparse.Schedule{Passes: 2}, bootpath.ErrConfig},
		"size above": {sparse.Schedule{Size: 21, Passes: 2}, bootpath.ErrConfig},
		"no passes":  {sparse.Schedule{Size: 2}, bootpath.ErrConfig},
		"method":     {sparse.Schedule{Method: 3, Size: 2, Passes: 2}, bootpath.ErrConfig},
		"NaN step":   {sparse.Schedule{Size: 2, Passes: 2, Step: math.NaN()}, bootpath.ErrConfig},
		"long step":  {sparse.Schedule{Size: 2, Passes: 50, Step: 10}, bootpath.ErrDiverged},
	} {
		if _, err := sparse.Descend(t.Context(), p.Model(), p.Draw(0).Rows, c.Schedule); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
