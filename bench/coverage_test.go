package bench

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

// A mean width over a few runs is precise to about 1.5%, so it shows a wrong
// standard error far sooner than coverage does.
func TestWidthsMatchTheAsymptoticOnes(t *testing.T) {
	const normalDensity = 0.3989422804014327
	root := func(stream bool) float64 {
		if stream {
			return math.Sqrt(10 * shortWarmup)
		}
		return math.Sqrt(shortWarmup)
	}
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		t.Setenv("SGDBOOT_BACKEND", b.Name())
		for _, c := range []struct {
			study Study
			se    float64 // zero for the oracle's
		}{
			{Study{Model: "gmm", Method: "paper", D: 5, Signal: 3, Weights: bootpath.Uniform}, 0},
			{Study{Model: "gmm", D: 5, Signal: 1}, 0},
			{Study{Model: "gmm", D: 5, Signal: 1, Stream: true}, 0},
			{Study{Model: "logistic", Lambda: 0.1, Toeplitz: 0.5, Stream: true}, 0},
			{Study{Model: "median"}, 0.5 / normalDensity / root(false)},
			// The variance of x0 exp(x0/2) e is 2 sqrt(e).
			{Study{Model: "heteroskedastic", Stream: true}, math.Sqrt(2*math.SqrtE) / root(true)},
			// Each direction across the axis has variance 3/(3-1)², and 3/4 of coefficient 0 lies there.
			{Study{Model: "component"}, 0.75 / root(false)},
		} {
			c.study.Reps = 6
			got := testkit.Must(c.study.Run(t.Context(), nil))
			want := got.Oracle.Width + 2*z95*c.se
			if got.Refused > 0 || !testkit.Near(got.Normal.Width/want, 1, 0.1) || !testkit.Near(got.Quantile.Width/want, 1, 0.12) {
				t.Errorf("%+v: got %+v, want the width %g", c.study, got, want)
			}
		}
	})
}

// Standard errors that are too small by a quarter cover 0.86, and too large by a quarter 0.986.
func TestIntervalsCover(t *testing.T) {
	if testing.Short() {
		t.Skip("takes seconds")
	}
	var mean float64
	names := []string{"rare", "clusters", "overdispersed", "quantile90"}
	for _, name := range names {
		got := testkit.Must(Study{Model: name, Reps: 200}.Run(t.Context(), nil))
		if !testkit.Near(got.Normal.Coverage, 0.95, 0.05) || !testkit.Near(got.Quantile.Coverage, 0.95, 0.05) {
			t.Errorf("%s: %+v", name, got)
		}
		mean += got.Normal.Coverage / float64(len(names))
	}
	if !testkit.Near(mean, 0.95, 0.023) { // three Monte Carlo errors
		t.Errorf("the mean coverage is %g", mean)
	}
}

func TestThroughputDoesTheWorkThatItCounts(t *testing.T) {
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		for _, l := range (Comparison{}).grid([]int{10}, 1, 16) {
			l.Backend = b.Name()
			// The check's Monte Carlo error is 3%.
			if rate := testkit.Must(Throughput(l)); !testkit.Near(rate.Check, 1, 0.12) || rate.Backend != l.Backend {
				t.Errorf("%+v: %+v", l, rate)
			}
		}
	})
}

func TestPaperReportSetsOursBesideThePublished(t *testing.T) {
	cells := PaperCells(1)
	for i := range cells {
		cells[i].Ours.Normal = Score{1, 0.0123}
	}
	want := fmt.Sprintf("| 1 | exponential | 0.000 ± 0.000 (0.00) | %s | 1.000 ± 0.000 (1.23) | %s |", "0.904 (4.72)", "0.863 (6.74)")
	if text := PaperTables(cells); len(cells) != 60 || !strings.Contains(text, want) {
		t.Errorf("%d cells, and no %q in\n%s", len(cells), want, text)
	}
	file := filepath.Join(t.TempDir(), "coverage.svg")
	if err := PlotPaper(cells, file); err != nil || !strings.Contains(string(testkit.Must(os.ReadFile(file))), "with burn-in") {
		t.Errorf("the plot lacks its legend: %v", err)
	}
}

func TestMain(m *testing.M) { testkit.RunWithRoom(m) }
