package bootpath_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

// A convergenceCase is a model with rows that suit it.
type convergenceCase struct {
	model bootpath.Model
	start []float64
	// finish returns the outcome of a row of standard normals, which it may change.
	finish func(r *rand.Rand, x []float64) float64
}

var convergenceCases = map[string]convergenceCase{
	"linear": {models.Linear{}, nil, func(r *rand.Rand, x []float64) float64 { return 1 + x[0] - x[1]/2 + r.NormFloat64() }},
	"correlated": {models.Linear{}, nil, func(r *rand.Rand, x []float64) float64 {
		x[1] = 0.9*x[0] + 0.4*x[1]
		return x[0] - x[1] + r.NormFloat64()
	}},
	"logistic": {models.Logistic{}, nil, func(r *rand.Rand, x []float64) float64 {
		return math.Floor(r.Float64() + 1/(1+math.Exp(-x[0]-x[1])))
	}},
	"median": {models.Quantile{Tau: 0.5}, nil, func(r *rand.Rand, x []float64) float64 { return 1 + x[0] + r.NormFloat64() }},
	"mixture": {models.Mixture{}, []float64{4, -3, 2}, func(r *rand.Rand, x []float64) float64 {
		x[0] += float64(4*r.IntN(2) - 2)
		return 0
	}},
}

func (c convergenceCase) rows(seed uint64, n int) bootpath.Rows {
	r, x, y := rand.New(rand.NewPCG(seed, 14)), mat.NewDense(n, 3, nil), make([]float64, n)
	for i := range y {
		copy(x.RawRowView(i), []float64{r.NormFloat64(), r.NormFloat64(), r.NormFloat64()})
		y[i] = c.finish(r, x.RawRowView(i))
	}
	return bootpath.Rows{X: x, Y: y}
}

func (c convergenceCase) config(steps bootpath.SGD) bootpath.Config {
	return bootpath.Config{Paths: 63, Batch: 5, Threads: 1, Start: c.start, Manual: &steps}
}

// largestGap is the distance between two estimates, in the standard errors of unit.
func largestGap(a, b, unit *bootpath.Result) (gap float64) {
	for j, se := range unit.SE {
		gap = max(gap, math.Abs(a.Estimate[j]-b.Estimate[j])/se)
	}
	return gap
}

func TestUnconvergedTellsRunsThatMissTheExactFitFromThoseThatReachIt(t *testing.T) {
	// The gap is the lesser of those in each fit's standard errors, since bad steps distort the paths' own.
	const nearGap, farGap, mostFalseAlarms = 1, 6, 0.05
	var near, far, falseAlarms float64
	for name, c := range convergenceCases {
		rows := c.rows(1, 20_000)
		exact := fit(t, c.model, rows, bootpath.Config{Start: c.start, Threads: 1})
		for _, size := range shortOr([]float64{0.05, 1}, []float64{0.01, 0.05, 0.2, 0.5, 1}) {
			for _, alpha := range []float64{0.51, 0.7, 0.9} {
				for _, burnIn := range []int{0, 400} {
					steps := bootpath.SGD{C: size, Alpha: alpha, BurnIn: burnIn, Radius: 1}
					res := fit(t, c.model, rows, c.config(steps))
					switch gap := min(largestGap(res, exact, res), largestGap(res, exact, exact)); {
					case gap > farGap:
						if far++; res.Unconverged == nil {
							t.Errorf("%s with %+v ended %.1f standard errors off in silence", name, steps, gap)
						}
					case gap < nearGap:
						near, falseAlarms = near+1, falseAlarms+float64(min(1, len(res.Unconverged)))
					}
				}
			}
		}
	}
	if near < 10 || far < 10 || falseAlarms > mostFalseAlarms*near {
		t.Errorf("%v false alarms in %v runs that converged, beside %v that did not", falseAlarms, near, far)
	}
}

func TestUnconvergedNeedsNoEarlyMeanToSeeSmallSteps(t *testing.T) {
	c := convergenceCases["linear"]
	res := fit(t, c.model, c.rows(1, 1500), c.config(bootpath.SGD{C: 0.05, Alpha: 0.9}))
	// The last coefficient starts at its true value.
	if !slices.Equal(res.Unconverged, []int{0, 1, 2}) || !strings.Contains(res.String(), "burn-in): (Intercept), x1, x2\n") {
		t.Errorf("got %v in\n%v", res.Unconverged, res)
	}
}

// Only the early means can show this start, since the last iterate is noisier than the bias that it leaves.
func TestUnconvergedRemembersAFarStartThroughCheckpoints(t *testing.T) {
	c := convergenceCases["median"]
	c.start = []float64{1, 1, 0, 6}
	rows, cfg := c.rows(1, 40_000), c.config(bootpath.SGD{C: 1, Alpha: 0.51})
	whole := fit(t, c.model, rows, cfg)
	if !slices.Equal(whole.Unconverged, []int{3}) {
		t.Fatalf("got %v in\n%v", whole.Unconverged, whole)
	}
	saved := checkpointOf(t, streamOf(t, c.model, span(rows, 0, 39_000), cfg))
	cfg.Threads = 2
	resumed := streamOf(t, c.model, span(rows, 0, 1), cfg)
	noError(t, resumed.UnmarshalBinary(saved))
	noError(t, resumed.Update(span(rows, 39_000, 40_000)))
	wantSameBits(t, resultOf(t, resumed), whole)

	cfg.Manual.BurnIn = 800
	if res := fit(t, c.model, rows, cfg); res.Unconverged != nil {
		t.Errorf("a burn-in leaves %v unconverged", res.Unconverged)
	}
}

func TestUnconvergedLeavesOutAColumnThatNeverMoved(t *testing.T) {
	c := convergenceCases["linear"]
	c.start = []float64{1, 1, -0.5, 0, 0.1}
	rows := withColumn(c.rows(1, 5000), func(int, []float64) float64 { return 0 })
	if res := fit(t, c.model, rows, c.config(bootpath.SGD{C: 0.5, Alpha: 0.6})); res.Unconverged != nil {
		t.Errorf("got %v in\n%v", res.Unconverged, res)
	}
}
