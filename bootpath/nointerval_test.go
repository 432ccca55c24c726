package bootpath_test

import (
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
)

// In both tables x4 rests on two units, and x5 on one.
func TestATermWithNoIntervalSaysWhy(t *testing.T) {
	const n = 1200
	for unit, rows := range map[string]bootpath.Rows{
		"row":     withSmallLevel(withSmallLevel(linear.rows(n, extras{}), 2), 1),
		"cluster": withTreated(withTreated(linear.rows(n, extras{clusters: 60}), 0, 2), 2, 3),
	} {
		cfg, estimate := bootpath.Config{Paths: 99, Warmup: 256}, linear.newton(t, linear.samples(rows))
		for mode, res := range map[string]*bootpath.Result{
			"table":  fit(t, linear.model, rows, cfg),
			"stream": resultOf(t, streamOf(t, linear.model, rows, cfg)),
			"shards": fitShards(t, linear.model, span(rows, 0, 200), cut(rows, 3, false), cfg),
		} {
			t.Run(unit+"/"+mode, func(t *testing.T) {
				wantNear(t, "estimate", res.Estimate, estimate, rounding)
				wantNoIntervalFields(t, res, "single "+unit)
				wantNoIntervalErrors(t, res, "single "+unit)
				table := res.String()
				for _, line := range []string{"Resting on few " + unit + "s (under 10 degrees of freedom): x4\n", "No interval, because " + res.Why[5] + ": x5\n"} {
					if !strings.Contains(table, line) {
						t.Errorf("the table lacks %q:\n%s", line, table)
					}
				}
				if cells := strings.Fields(strings.Split(table, "\n")[6]); cells[0] != "x5" || strings.Join(cells[2:], "") != "------" {
					t.Errorf("the row of x5 is %q", cells)
				}
			})
		}
	}
}

func wantNoIntervalFields(t *testing.T, res *bootpath.Result, why string) {
	t.Helper()
	inf := math.Inf(1)
	if res.SE[5] != inf || res.P[5] != 1 || res.TermDF[5] != 0 || !strings.Contains(res.Why[5], why) || strings.Join(res.Why[:5], "") != "" || res.DF != res.TermDF[4] {
		t.Fatalf("SE %v, P %v, TermDF %v, DF %v, Why %q", res.SE, res.P, res.TermDF, res.DF, res.Why)
	}
	if row := mat.Row(nil, 5, res.Covariance()); row[5] != inf || mat.Norm(vector(row[:5]), 1) != 0 {
		t.Errorf("the covariances of x5 are %v", row)
	}
	for _, method := range []bootpath.Method{bootpath.Normal, bootpath.Quantile, bootpath.Simultaneous} {
		all := testkit.Must(res.Intervals(method, 0.9))
		if all[5] != (bootpath.Interval{Estimate: res.Estimate[5], Lower: -inf, Upper: inf}) || !(all[4].Upper-all[4].Lower < inf) {
			t.Errorf("the %s intervals are %v", method, all)
		}
	}
}

func wantNoIntervalErrors(t *testing.T, res *bootpath.Result, why string) {
	t.Helper()
	for _, part := range []float64{0, 1} {
		for _, err := range []error{
			second(res.Interval([]float64{0, 1, 0, 0, 0, part}, bootpath.Quantile, 0.9)),
			second(res.IntervalOf(func(theta []float64) float64 { return math.Exp(theta[1] + part*theta[5]) }, 0.9)),
			second(res.Predict(bootpath.Rows{X: mat.NewDense(2, 5, []float64{0, 0, 0, 0, 0, 1, 0, 0, 0, part})}, bootpath.Normal, 0.9)),
			second(res.Wald(mat.NewDense(2, 6, []float64{0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, part}), nil)),
		} {
			if part == 0 {
				noError(t, err)
			} else {
				wantError(t, err, bootpath.ErrNoInterval, "x5", why)
			}
		}
	}
	// Each of these has an interval, but their difference is x5.
	hidden := mat.NewDense(2, 6, []float64{0, 1, 0, 0, 0, 0, 0, 1, 0, 0, 0, 1e-3})
	noError(t, second(res.Interval(hidden.RawRowView(1), bootpath.Normal, 0.9)))
	wantError(t, second(res.Wald(hidden, nil)), bootpath.ErrNoInterval, why)
}

func TestAnOrdinaryTableHasNoWarnings(t *testing.T) {
	if table := fit(t, linear.model, linear.rows(300, extras{}), bootpath.Config{Paths: 20}).String(); strings.Contains(table, "few") || strings.Contains(table, "No interval") {
		t.Error(table)
	}
}
