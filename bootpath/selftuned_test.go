package bootpath_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

// wantNearExact allows a gap, because the exact fit is efficient and self-tuned paths are not quite.
func wantNearExact(t *testing.T, got, want *bootpath.Result) {
	t.Helper()
	for j, se := range want.SE {
		if gap := math.Abs(got.Estimate[j] - want.Estimate[j]); !(got.SE[j] > 0.9*se && got.SE[j] < 2*se && gap < 2*got.SE[j]) {
			t.Errorf("%s is %.5g ± %.3g, and exactly %.5g ± %.3g", got.Names[j], got.Estimate[j], got.SE[j], want.Estimate[j], se)
		}
	}
}

func TestSelfTunedPathsSurviveAwkwardFirstRows(t *testing.T) {
	normal := func(r *rand.Rand, u float64) float64 { return u + r.NormFloat64() }
	for name, c := range map[string]struct {
		model     bootpath.Model
		intercept float64
		// The column is zero in the rows before firstRow, except for a tiny value in the very first.
		firstRow int
		outcome  func(r *rand.Rand, u float64) float64
	}{
		"tiny first value":        {models.Huber{K: 1}, 1, 1, normal},
		"tiny first block":        {models.Huber{K: 1}, 1, 1000, normal},
		"rare events":             {models.Logistic{}, -5, 1, converts},
		"large and spread counts": {models.Poisson{}, 3, 1, func(r *rand.Rand, u float64) float64 { return math.Floor(math.Exp(u) * r.ExpFloat64()) }},
	} {
		t.Run(name, func(t *testing.T) {
			const n = 20_000
			r, x := rand.New(rand.NewPCG(1, 2)), make([]float64, n)
			rows := bootpath.Rows{X: mat.NewDense(n, 1, x), Y: make([]float64, n)}
			for i := range x {
				if x[0] = 1e-4; i >= c.firstRow {
					x[i] = r.NormFloat64()
				}
				rows.Y[i] = c.outcome(r, c.intercept+x[i]/2)
			}
			want := fit(t, c.model, rows, bootpath.Config{})
			eachBackend(t, bootpath.Config{Paths: shortOr(63, 255), Engine: bootpath.SGDEngine}, func(t *testing.T, cfg bootpath.Config) {
				wantNearExact(t, fit(t, c.model, rows, cfg), want)
			})
		})
	}
}

// Where the rows determine every coefficient well, self-tuned paths are a little less efficient than the exact fit.
func TestSelfTunedPathsAreNearTheExactFit(t *testing.T) {
	eachReference(t, func(t *testing.T, ref reference) {
		if ref.name == byGradient.name {
			wantError(t, fitError(ref.model, ref.rows(100, extras{}), bootpath.Config{Engine: bootpath.SGDEngine}), bootpath.ErrConfig, "Manual")
			return
		}
		rows := ref.rows(shortOr(3000, 20000), extras{})
		want := fit(t, ref.model, rows, bootpath.Config{Start: ref.start})
		eachBackend(t, bootpath.Config{Paths: 127, Engine: bootpath.SGDEngine, Start: ref.start}, func(t *testing.T, cfg bootpath.Config) {
			wantNearExact(t, fit(t, ref.model, rows, cfg), want)
		})
	})
}

func TestSelfTunedPathsIgnoreUnitsAndOrigins(t *testing.T) {
	rows, cfg := linear.rows(2000, extras{}), bootpath.Config{Paths: 63, Engine: bootpath.SGDEngine, Precision: 64}
	want := fit(t, linear.model, rows, cfg)
	for i := range rows.Y {
		x := rowOf(rows, i).X
		x[0], x[1], rows.Y[i] = 2020+x[0]*1000, x[1]/1e4, 1e6+50*rows.Y[i]
	}
	got := fit(t, linear.model, rows, cfg)
	units := []float64{50.0 / 1000, 50 * 1e4, 50}
	wantNear(t, "slopes", floats.DivTo(make([]float64, 3), got.Estimate[1:], units), want.Estimate[1:], 1e-7)
	wantNear(t, "errors", floats.DivTo(make([]float64, 3), got.SE[1:], units), want.SE[1:], 1e-7)
}

// zipfFactors draws logistic rows with a column for every level. Each odd factor mostly repeats the one before.
func zipfFactors(n, factors, levels, spacing int) (bootpath.Rows, []float64) {
	r, effects := rand.New(rand.NewPCG(3, 3)), make([]float64, factors*levels)
	for j := range effects {
		effects[j] = 0.3 * r.NormFloat64()
	}
	x, y := &bootpath.Sparse{Columns: factors * levels * spacing, Starts: []int{0}}, make([]float64, n)
	for i := range y {
		level, u := 0, -1.5
		for f := range factors {
			if f%2 == 0 || r.Float64() > 0.9 {
				level = int(math.Pow(float64(levels+1), r.Float64())) - 1
			}
			x.Indices, u = append(x.Indices, int32((f*levels+level)*spacing)), u+effects[f*levels+level]
		}
		x.Starts, y[i] = append(x.Starts, len(x.Indices)), converts(r, u)
	}
	return bootpath.Rows{X: x, Y: y}, effects
}

func TestScatteredStartsCoverWeakContrasts(t *testing.T) {
	skipIfShort(t)
	const factors, levels = 6, 400
	rows, effects := zipfFactors(150_000, factors, levels, 1)
	contrasts, truth := &bootpath.Sparse{Columns: 1 + factors*levels, Starts: []int{0}}, []float64(nil)
	for j, effect := range effects {
		if first := j - j%levels; j > first {
			contrasts.Indices, contrasts.Values = append(contrasts.Indices, int32(1+j), int32(1+first)), append(contrasts.Values, 1, -1)
			contrasts.Starts, truth = append(contrasts.Starts, len(contrasts.Indices)), append(truth, effect-effects[first])
		}
	}
	res := testkit.Must(fit(t, models.Logistic{}, rows, bootpath.Config{Paths: 255, Engine: bootpath.SGDEngine}).Combine(make([]string, len(truth)), contrasts))
	covered := 0.0
	for j, c := range testkit.Must(res.Intervals(bootpath.Normal, 0.95)) {
		covered += indicator(c.Lower <= truth[j] && truth[j] <= c.Upper) / float64(len(truth))
	}
	if t.Logf("they cover %.3f, with a mean standard error of %.3f", covered, floats.Sum(res.SE)/float64(len(truth))); covered < 0.92 || covered > 0.99 {
		t.Error("that is outside 0.92 to 0.99")
	}
}
