package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/report"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

// mirrored returns rows around (2, 1) or (-2, -1), as text and as a matrix.
func mirrored(n int) ([]string, *mat.Dense) {
	x := mat.NewDense(n, 2, nil)
	return lines(n, func(i int, r *rand.Rand) []any {
		sign := float64(2*r.IntN(2) - 1)
		x.SetRow(i, []float64{2*sign + r.NormFloat64(), sign + r.NormFloat64()})
		return []any{x.At(i, 0), x.At(i, 1)}
	}), x
}

func wantTruth(t *testing.T, r report.Report, engine bootpath.Engine, truth ...float64) {
	t.Helper()
	if r.Engine != engine || len(r.Terms) != len(truth) {
		t.Fatalf("got %+v, want %d terms from the engine %s", r, len(truth), engine)
	}
	for j, term := range r.Terms {
		if !testkit.Near(term.Estimate, truth[j], 4*term.SE) || term.SE > 0.1 {
			t.Errorf("%s on %s: got %+v, want %v", r.Model, engine, term, truth[j])
		}
	}
}

// inTwoRuns streams rows with a stop at a checkpoint, and requires the result of one run.
func inTwoRuns(t *testing.T, header string, rows []string, flags string) report.Report {
	t.Helper()
	path, half := filepath.Join(t.TempDir(), "state"), len(rows)/2
	fit(t, file(header, rows[:half]), flags+" --stream --checkpoint", path).last(t)
	got := fit(t, file(header, rows[half:]), flags+" --stream --checkpoint", path).last(t)
	if want := fit(t, file(header, rows), flags+" --stream").last(t); !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v\nwant %+v", flags, got, want)
	}
	return got
}

func TestPapersFlagsReachTheLibrary(t *testing.T) {
	rows, x := mirrored(3000)
	got := fit(t, file("a,b", rows), "--model mixture --variance 1.1 --step 0.6,0.55 --batch 3 --burn-in 50 --radius 0.15 --start=-1,0.5").last(t)
	want := testkit.Must(bootpath.Fit(t.Context(), models.Mixture{Variance: 1.1}, bootpath.Rows{X: x}, bootpath.Config{
		Paths: 255, Batch: 3, Start: []float64{-1, 0.5}, Manual: &bootpath.SGD{C: 0.6, Alpha: 0.55, BurnIn: 50, Radius: 0.15}}))
	if got.Kept != want.Kept || got.Kept == got.Paths || got.Terms[1].Estimate != want.Estimate[1] || got.Terms[1].SE != want.SE[1] || got.Outcome != "" {
		t.Errorf("got %+v, want\n%v", got, want)
	}
}

func TestModelsWithoutAnOutcomeRunOnBothEngines(t *testing.T) {
	rows, _ := mirrored(4000)
	for model, truth := range map[string][]float64{"mixture": {-2, -1}, "component": {-2 / math.Sqrt(5), -1 / math.Sqrt(5)}} {
		for flags, engine := range map[string]bootpath.Engine{"": bootpath.ExactEngine, "--engine sgd": bootpath.SGDEngine,
			"--step 0.1,0.51 --burn-in 400 --radius 1": bootpath.SGDEngine} {
			flags += " --start=-1,0 --model " + model
			wantTruth(t, fit(t, file("a,b", rows), flags).last(t), engine, truth...)
			wantTruth(t, inTwoRuns(t, "a,b", rows, flags), engine, truth...)
		}
	}
}

func TestEveryFormatSaysThatStepsHaveNotConverged(t *testing.T) {
	const flags = "--model linear --y y --step 0.05,0.9"
	text := file(salesHeader, sales(2000))
	if r := fit(t, text, flags).last(t); !slices.Contains(r.Unconverged, "x") {
		t.Errorf("got %+v", r)
	}
	fit(t, text, flags+" --format csv").wantNotes(t, "x has not converged")
	if o := fit(t, text, flags+" --format table"); !strings.Contains(o.out, "Not converged") || !strings.Contains(o.out, "Engine: sgd") {
		t.Errorf("got %+v", o)
	}
}

func TestEngineFlagsThatWouldBeIgnoredAreRefused(t *testing.T) {
	const linear, steps = "--model linear --y y ", "--model linear --y y --step 1,0.6 "
	for flags, word := range map[string]string{
		"--model linear": "needs --y", "--model mixture --y y": "no outcome", "--model component --offset a": "no outcome",
		"--model mixture --no-intercept": "no outcome", "--model mixture --penalty 1": "no outcome",
		"--model component --variance 2": "--variance needs", "--model mixture --variance 0": "--variance must",
		"--model mixture --step 1,0.6": "saddle", "--model component --step 1,0.6 --start 0,0": "saddle",
		"--model huber --y y --step 1,0.6": "--k", linear + "--engine fast": "fast", linear + "--start 1,2": "--start needs",
		linear + "--batch 5": "need --step", linear + "--engine sgd --burn-in 5": "need --step", linear + "--radius 1": "need --step",
		linear + "--step 1": "C,ALPHA", linear + "--step 0,0.6": "C,ALPHA", linear + "--step Inf,0.6": "C,ALPHA",
		linear + "--step 1,0.5": "C,ALPHA", linear + "--step 1,1": "C,ALPHA", linear + "--engine sgd --select 1": "exact engine",
		steps + "--engine exact": "no steps", steps + "--batch 0": "--batch", steps + "--burn-in=-1": "--burn-in",
		steps + "--radius 0": "--radius", steps + "--radius NaN": "--radius", steps + "--start 1,NaN": "finite", steps + "--select 1": "exact engine",
	} {
		o := sgdboot(t, nil, "fit - "+flags)
		if o.wantFailure(t, word); o.status != misused {
			t.Errorf("%s: status %d", flags, o.status)
		}
	}
}

func TestStepErrorsNameTheirFlags(t *testing.T) {
	const linear = "--model linear --y y "
	text := file(salesHeader, sales(600))
	fit(t, text, linear+"--step 0.5,0.6 --start 1,2").wantFailure(t, "--start has 2 numbers for 4 terms", "(Intercept)")
	fit(t, text, linear+"--step 500,0.6").wantFailure(t, "--step")
	fit(t, text, linear+"--step 0.5,0.6 --radius 1e-9").wantFailure(t, "--radius")
	fit(t, text+"1,1,d\n", linear+"--step 0.5,0.6 --stream --warmup 100").wantFailure(t, "line 602", "--levels")
	fit(t, text+"1,1,d\n", linear+"--engine sgd --penalty nonconvex:0.1 --stream --warmup 100").wantFailure(t, "line 602", "--levels")
	fit(t, text+"1,1,d\n", linear+"--penalty nonconvex:0.1 --start 0,0,0,0 --stream --warmup 100").wantFailure(t, "line 602", "--levels")
	fit(t, text, "--model quantile --y y --tau 0.2,0.8 --step 0.5,0.6 --interval simultaneous").wantFailure(t, "exact engine")
}

func TestCheckpointKeepsItsEngine(t *testing.T) {
	const linear = "--model linear --y y --stream "
	text := file(salesHeader, sales(600))
	for made, others := range map[string]map[string]string{
		"--step 0.5,0.6": {"": "--step 0.5,0.6", "--step 0.5,0.6 --batch 2": "--batch 2"},
		"--engine sgd":   {"--engine exact": "cannot change its engine"},
		"":               {"--engine sgd": "cannot change its engine", "--step 0.5,0.6": "no --step"},
	} {
		path := filepath.Join(t.TempDir(), "state")
		fit(t, text, linear+made+" --checkpoint", path).last(t)
		for flags, word := range others {
			fit(t, text, linear+flags+" --checkpoint", path).wantFailure(t, word)
		}
		if made != "" {
			sgdboot(t, nil, "merge", path).wantFailure(t, "only streams of the exact engine")
		}
	}
}

func TestSelfTunedStreamPrintsLateLevelsInTheirPlaces(t *testing.T) {
	const flags = "--model linear --y y --engine sgd"
	rows := lines(8000, func(i int, r *rand.Rand) []any {
		x, shop := r.NormFloat64(), []int{0, 3, 2, 1}[r.IntN(min(4, 2+i/2000))]
		return []any{1 + x + float64(shop)/2 + r.NormFloat64(), 0, "abcd"[shop : shop+1], x}
	})
	const header = "y,zero,shop,x" // The column of zeros is dropped, so the table has no line for it.
	want := []string{"(Intercept)", "shop=b", "shop=c", "shop=d", "x"}
	for _, r := range []report.Report{inTwoRuns(t, header, rows, flags+" --warmup 100"), fit(t, file(header, rows), flags).last(t)} {
		if wantTruth(t, r, bootpath.SGDEngine, 1, 0.5, 1, 1.5, 1); !slices.Equal(names(r), want) {
			t.Errorf("got %q", names(r))
		}
	}
	o := fit(t, file(header, rows), flags+" --stream --warmup 100 --format table")
	if got := regexp.MustCompile(`(?m)^(\(Intercept\)|shop=.|x)`).FindAllString(o.out, -1); !slices.Equal(got, want) {
		t.Errorf("got %+v", o)
	}
}

func TestSelfTunedContrastsAreTheExactEngines(t *testing.T) {
	text := file("y,shop,day", lines(8000, func(_ int, r *rand.Rand) []any {
		shop, day := r.IntN(3), r.IntN(2)
		return []any{1 + float64(shop) - float64(day)/2 + r.NormFloat64(), "bcd"[shop : shop+1], []string{"mon", "tue"}[day]}
	}))
	for _, flags := range []string{"", "--no-intercept", "--levels shop=d,b,c", "--levels shop=a,b,c,d", "--penalty 0.05"} {
		want, got := fit(t, text, "--model linear --y y "+flags).last(t), fit(t, text, "--model linear --y y --engine sgd "+flags).last(t)
		if !slices.Equal(names(got), names(want)) || !slices.Equal(got.Dropped, want.Dropped) {
			t.Fatalf("%s: got %q without %q, want %q without %q", flags, names(got), got.Dropped, names(want), want.Dropped)
		}
		// Later iterates weigh more, which costs 15% of precision, and so moves an estimate by 0.6 errors.
		for j, term := range want.Terms {
			if ours := got.Terms[j]; !testkit.Near(ours.Estimate, term.Estimate, 2*term.SE) || !testkit.Near(ours.SE/term.SE, 1.15, 0.2) {
				t.Errorf("%s: got %+v, want %+v", flags, ours, term)
			}
		}
	}
}

func TestTooWideAStreamTakesTheSGDEngineAndSaysSo(t *testing.T) {
	const levels, linear = 4200, "--model linear --y y "
	text := file("y,shop", lines(3*levels, func(i int, r *rand.Rand) []any { return []any{r.NormFloat64(), fmt.Sprint("s", i%levels)} }))
	o := sgdboot(t, strings.NewReader(text), "fit - --format json --stream "+linear)
	o.wantNotes(t, "self-tuned SGD engine")
	if r := o.last(t); r.Engine != bootpath.SGDEngine || len(r.Terms) != levels || r.Paths != 255 {
		t.Errorf("got the engine %s, %d terms and %d paths", r.Engine, len(r.Terms), r.Paths)
	}
	for _, flags := range []string{"--engine exact", "--stream --engine exact"} {
		fit(t, text, linear+flags).wantFailure(t, "4096", "--engine sgd takes")
	}
	// The levels come too late to choose the engine, and all in one block.
	late := strings.Replace(text, "\n", "\n"+strings.Repeat("1,a\n", 25_000), 1)
	fit(t, late, linear+"--stream --warmup 100 --factor shop").wantFailure(t, "4096", "--engine sgd takes")
	fit(t, text, linear+"--step 1,0.6").wantFailure(t, "4096", "without --step")
}

func TestDemoShowsWhatTheBasinFilterLeavesOut(t *testing.T) {
	o := sgdboot(t, nil, "demo")
	found := regexp.MustCompile(`(?s)x1 = (\S+)\. .*kept the (\d+) .*out the (\d+) .*x1 is (\S+) to (\S+)\.\n.*is (\d+) times`).FindStringSubmatch(o.out)
	if found == nil {
		t.Fatalf("got %+v", o)
	}
	var truth, kept, lost, lower, upper, widening float64
	testkit.Must(fmt.Sscan(strings.Join(found[1:], " "), &truth, &kept, &lost, &lower, &upper, &widening))
	if math.Abs(truth) != 2 || truth < lower || truth > upper || kept+lost != 500 || lost < 10 || kept < 250 || widening < 10 || strings.Contains(o.out, "Not converged") {
		t.Errorf("got %s", o.out)
	}
	// The minima are 4 apart, so this is the width if all the paths that were left out are at the other one.
	if want := 2 * 1.96 * 4 * math.Sqrt(lost/500); !testkit.Near(widening*(upper-lower), want, 0.05*want) {
		t.Errorf("the unfiltered interval has the width %v, want %v", widening*(upper-lower), want)
	}
}
