package bootpath_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

// arms returns rows whose only column marks every that many-th of them.
func arms(n, every int, outcome func(r *rand.Rand, treated bool) float64) bootpath.Rows {
	r, x := rand.New(rand.NewPCG(3, 4)), mat.NewDense(n, 1, nil)
	rows := bootpath.Rows{X: x, Y: make([]float64, n)}
	for i := range n {
		x.Set(i, 0, indicator(i%every == 0))
		rows.Y[i] = outcome(r, i%every == 0)
	}
	return rows
}

// groupedQuantile is the textbook quantile of grouped data, with its standard error by the delta method.
func groupedQuantile(values []float64, step, tau float64) (estimate, se float64) {
	slices.Sort(values)
	n, cell := float64(len(values)), values[int(tau*float64(len(values)))]
	var below, within float64
	for _, v := range values {
		below, within = below+indicator(v < cell)/n, within+indicator(v == cell)/n
	}
	part := (tau - below) / within
	return cell + (part-0.5)*step, math.Sqrt((below+within*part*part-tau*tau)/n) * step / within
}

func TestARoundedOutcomeGivesTheInterpolatedQuantile(t *testing.T) {
	for name, c := range map[string]struct {
		step, tau float64
		draw      func(*rand.Rand) float64
	}{
		"counts": {1, 0.5, func(r *rand.Rand) float64 { return distuv.Poisson{Lambda: 3, Src: r}.Rand() }},
		"tenths": {0.1, 0.8, func(r *rand.Rand) float64 { return 36.05 + math.Round(1.5*r.NormFloat64())/10 }},
	} {
		rows := arms(shortOr(4000, 12000), 2, func(r *rand.Rand, _ bool) float64 { return c.draw(r) })
		var byArm [2][]float64
		for i, y := range rows.Y {
			byArm[i%2] = append(byArm[i%2], y)
		}
		treated, treatedSE := groupedQuantile(byArm[0], c.step, c.tau)
		control, controlSE := groupedQuantile(byArm[1], c.step, c.tau)
		want := &bootpath.Result{Estimate: []float64{control, treated - control}, SE: []float64{controlSE, math.Hypot(controlSE, treatedSE)}, TermDF: []float64{0, 0}}
		t.Run(name, func(t *testing.T) {
			eachBackend(t, bootpath.Config{Paths: 20}, func(t *testing.T, cfg bootpath.Config) {
				for mode, res := range everyWay(t, models.Quantile{Tau: c.tau}, rows, cfg) {
					if res.Grid != c.step || !strings.Contains(res.String(), "interpolated") {
						t.Errorf("%s: Grid is %v, want %v", mode, res.Grid, c.step)
					}
					// The search stops within 0.6 sqrt(narrowSmoothing) standard errors, and the density's kernel reaches a little into the next step.
					wantWithin(t, res, want, map[bool]gaps{true: forgetting, false: {estimate: 6e-3, se: 0.01}}[mode == "stream"])
				}
			})
		})
	}
}

func TestAnAtomInOneArmOfARoundedOutcomeIsAMassPoint(t *testing.T) {
	rows := arms(6000, 4, func(r *rand.Rand, treated bool) float64 {
		return indicator(!treated || r.IntN(10) > 6) * math.Ceil(100*r.ExpFloat64())
	})
	wantError(t, fitError(models.Quantile{Tau: 0.5}, rows, bootpath.Config{Paths: 20}), bootpath.ErrMassPoint, "exactly on")
}

func TestATermOnASmallAtomHasNoInterval(t *testing.T) {
	rows := arms(2000, 40, func(r *rand.Rand, treated bool) float64 { return indicator(!treated) * r.NormFloat64() })
	rows = withColumn(rows, func(_ int, x []float64) float64 { return 1 - x[0] })
	res := fit(t, models.Quantile{Tau: 0.7}, rows, bootpath.Config{Paths: 20, NoIntercept: true})
	if !strings.Contains(res.Why[0], "mass point") || res.Why[1] != "" {
		t.Errorf("Why is %q:\n%s", res.Why, res)
	}
}

func TestATermWithNoRowToExpectInItsTailHasNoInterval(t *testing.T) {
	for _, n := range shortOr([]int{3000}, []int{3000, largeTable}) {
		for _, level := range []int{3, 10, 50, 300} {
			tau := map[bool]float64{true: 0.999, false: 0.99}[level == 300]
			rows := arms(n, n/level, func(r *rand.Rand, _ bool) float64 { return r.NormFloat64() })
			res := fit(t, models.Quantile{Tau: tau}, rows, bootpath.Config{Paths: 20})
			if res.Why[0] != "" || !strings.Contains(res.Why[1], "tail") {
				t.Errorf("%d rows of %d: Why is %q", level, n, res.Why)
			}
		}
	}
}

func TestASmallLevelHasFewDegreesOfFreedomForItsDensity(t *testing.T) {
	rows := arms(6000, 60, func(r *rand.Rand, _ bool) float64 { return r.NormFloat64() })
	// The term rests on about 100 rows, which count as a table of 300 with one coefficient.
	wantNear(t, "df", fit(t, models.Quantile{Tau: 0.5}, rows, bootpath.Config{Paths: 20}).TermDF[1:], []float64{math.Sqrt(0.25 * 300)}, 0.2)
}
