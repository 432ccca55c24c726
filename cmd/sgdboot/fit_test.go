package main

import (
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"image/png"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

func TestDemoClustersByPersonAndExplainsItsOwnTable(t *testing.T) {
	o := sgdboot(t, nil, "demo")
	var estimate float64
	if _, err := fmt.Sscanf(regexp.MustCompile(`coinsurance=95% +\S+`).FindString(o.out), "coinsurance=95%% %f", &estimate); err != nil {
		t.Fatalf("%v in %+v", err, o)
	}
	for _, want := range []string{"20190 rows in 5912 clusters", "RAND", fmt.Sprintf("made %.0f%% fewer visits", 100-100*math.Exp(estimate))} {
		if !strings.Contains(o.out, want) {
			t.Errorf("no %q in\n%s", want, o.out)
		}
	}
}

// The file has every role, columns of wild scales, a late baseline, an aliased column and missing cells.
func TestFitMatchesWeightedLeastSquaresAndItsClusteredSandwich(t *testing.T) {
	const n, d, clusters = 3000, 4, 300
	x, y := mat.NewDense(n, d, nil), mat.NewVecDense(n, nil)
	rows := lines(n, func(i int, r *rand.Rand) []any {
		big, tiny, w, offset, late := 5e8+1e7*r.NormFloat64(), 5e-9*r.NormFloat64(), 1+r.Float64(), r.Float64(), indicator(i >= 2500)
		outcome := big/1e7 + tiny*1e8 + offset + math.Sin(float64(i%clusters)) + r.NormFloat64()
		root := math.Sqrt(w)
		x.SetRow(i, []float64{root, root * big / 1e8, root * tiny * 1e9, root * float64(1-late)})
		y.SetVec(i, root*(outcome-offset))
		return []any{outcome, big, tiny, []string{"m", "a"}[late], late, w, offset, fmt.Sprint("firm", i%clusters)}
	})
	rows = append(rows, "NA,1,1,a,1,1,1,f\n", "1,1,1,a,1,1,1,\n", "1,1,1,z,1,0,1,f\n")
	var theta, fitted mat.VecDense
	var bread, gram, spread mat.Dense
	gram.Mul(x.T(), x)
	if err := theta.SolveVec(x, y); err != nil || bread.Inverse(&gram) != nil {
		t.Fatal("the reference is singular")
	}
	fitted.MulVec(x, &theta)
	scores := mat.NewDense(clusters, d, nil)
	for i := range n {
		for j := range d {
			scores.RawRowView(i % clusters)[j] += x.At(i, j) * (y.AtVec(i) - fitted.AtVec(i))
		}
	}
	spread.Mul(scores, &bread)

	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		r := fit(t, file("y,big,tiny,shop,late,w,o,firm", rows),
			"--model linear --y y --weights w --offset o --cluster firm --paths 2000 --backend "+b.Name()).last(t)
		if !slices.Equal(names(r), []string{"(Intercept)", "big", "tiny", "shop=m"}) || !slices.Equal(r.Dropped, []string{"late"}) ||
			r.N != n || r.Read != n+3 || r.Missing != 2 || r.ZeroWeight != 1 || r.Clusters != clusters || r.Backend != b.Name() {
			t.Fatalf("got %+v", r)
		}
		for j, term := range r.Terms {
			unit := []float64{1, 1e-8, 1e9, 1}[j]
			estimate, se := unit*theta.AtVec(j), unit*mat.Norm(spread.ColView(j), 2)
			// 2000 paths leave a Monte Carlo error of 1.6% in a standard error.
			if !testkit.Near(term.Estimate, estimate, 1e-5*se) || !testkit.Near(term.SE, se, 0.06*se) ||
				!(term.Lower < term.Estimate && term.Estimate < term.Upper) {
				t.Errorf("got %+v, want %g with error %g", term, estimate, se)
			}
		}
	})
}

func TestInterceptsMatchClosedForms(t *testing.T) {
	// The values 0 to 100, in order; x is constant, and so dropped.
	counts := file("y,x", lines(101, func(i int, _ *rand.Rand) []any { return []any{i, 1} }))
	sorted := file("y,x", lines(400, func(i int, _ *rand.Rand) []any { return []any{[]string{"no", "yes"}[i/300], 1} }))
	for flags, c := range map[string]struct {
		text            string
		want, tolerance float64
	}{
		"logistic":                                 {sorted, math.Log(1.0 / 3), 1e-6},
		"logistic --levels y=yes,no":               {sorted, math.Log(3), 1e-6},
		"poisson --multiplier exponential":         {counts, math.Log(50), 1e-6},
		"huber --k 10 --precision 64":              {counts, 50, 1e-6},
		"quantile --tau 0.8 --interval quantile":   {counts, 80, 1}, // the spacing of the values
		"linear --no-intercept --penalty 1":        {counts, 25, 1e-6},
		"linear --no-intercept --penalty ridge:4":  {counts, 10, 1e-6},
		"linear --penalty nonconvex:0 --threads 1": {counts, 50, 1e-6},
	} {
		if r := fit(t, c.text, "--y y --model "+flags).last(t); !testkit.Near(r.Terms[0].Estimate, c.want, c.tolerance) {
			t.Errorf("%s: got %+v, want %g", flags, r.Terms, c.want)
		}
	}
}

func TestFaultsAreNamedInTheFilesTerms(t *testing.T) {
	base := lines(3000, func(i int, r *rand.Rand) []any {
		dose, clinic := r.NormFloat64(), []string{"east", "north", "west"}[i%3]
		return []any{r.IntN(2), indicator(dose > 0), indicator(clinic == "west" || r.IntN(2) == 0), max(0, r.NormFloat64()-0.7), dose, clinic, 1}
	})
	for _, c := range []struct{ lastRow, flags, words string }{
		{"", "logistic --y split --x dose", "separated dose split"},
		{"", "quantile --y spend --x dose", "spend"},
		{"", "linear --y spend --x dose --cluster wt", "cluster wt"},
		{"", "linear --y spend --x dose,clinik", `clinik "clinic"?`},
		{"", "linear --y spend --x dose,spend", "once"},
		{"2,0,0,0,0,east,1\n", "logistic --y member --x dose", "3002 member 2"},
		{"-3,0,0,0,0,east,1\n", "poisson --y member --x dose", "3002 member -3"},
		{"0,0,0,0,0,east,-2\n", "linear --y spend --x dose --weights wt", "3002 wt -2"},
		{"0,0,0,0,Inf,east,1\n", "linear --y spend --x clinic,dose", "3002 dose Inf"},
		{"0,0,0,0,0,east,1e999\n", "linear --y spend --x dose --offset wt", "3002 wt Inf"},
	} {
		for _, mode := range []string{"", " --stream"} {
			text := file("member,split,cured,spend,dose,clinic,wt", base) + c.lastRow
			fit(t, text, "--model "+c.flags+mode).wantFailure(t, strings.Fields(c.words)...)
		}
	}
}

func TestASeparatedLevelLeavesTheOtherTerms(t *testing.T) {
	text := file("cured,dose,clinic", lines(900, func(i int, r *rand.Rand) []any {
		clinic := []string{"east", "north", "west"}[i%3]
		return []any{indicator(clinic == "west" || r.IntN(2) == 0), r.NormFloat64(), clinic}
	}))
	for format, want := range map[string]string{
		"json": `{"name":"clinic=west","estimate":null,"se":null,`, "csv": "\nclinic=west,,,,,,900\n", "table": "no finite estimate: clinic=west\n",
	} {
		if got := fit(t, text, "--model logistic --y cured --format "+format); got.status != 0 || !strings.Contains(got.out, want) {
			t.Errorf("the %s lacks %q: %+v", format, want, got)
		}
	}
}

func TestBadFlagsAreRefusedBeforeAnyInputIsRead(t *testing.T) {
	for flags, word := range map[string]string{
		"--tau 0.9": "--tau", "--model quantile --tau 0": "--tau", "--k 1": "--k", "--level 95": "--level", "--every 5": "--stream",
		"--paths 0": "--paths", "--paths 1000000000": "aths", "--backend abacus": "abacus", "--precision 8": "recision",
		"--plot a.gif": ".svg", "--penalty lasso:1": "--penalty", "--levels a": "--levels", "--levels a=b,b": "--levels",
		"--delimiter ab": "--delimiter", "--keep a": "--select", "--select 0": "--select", "--select 2 --stream": "--stream",
		"--multiplier normal": "normal", "--model probit": "probit",
		"--model quantile --tau 0.5,1": "--tau", "--model quantile --tau 0.5,.5": "once", "--horizon 5": "sequential",
		"--interval sequential --horizon 0": "--horizon", "--stream --every 9 --interval normal --horizon 5": "sequential",
	} {
		sgdboot(t, nil, "fit - --model linear --y y "+flags).wantFailure(t, word)
	}
}

func TestFileAndStandardInputAgree(t *testing.T) {
	text, path := file(salesHeader, sales(500))+"1,NA,a\n", filepath.Join(t.TempDir(), "sales.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	const command = "fit --model linear --y y --seed 7 --level 0.9"
	o := sgdboot(t, nil, command, path)
	if piped := sgdboot(t, strings.NewReader(text), command, "-"); piped != o || o.err != "" {
		t.Errorf("file: %+v\npipe: %+v", o, piped)
	}
	for _, want := range []string{"501 read, 500 used, 1 left out", "1000 paths", "seed 7", "95 %"} {
		if !strings.Contains(o.out, want) {
			t.Errorf("no %q in\n%s", want, o.out)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	text, folder := file("y,=cmd(),<b>\x1b[2J", sales(300)), t.TempDir()
	svg, picture := filepath.Join(folder, "a.svg"), filepath.Join(folder, "a.png")
	cells := testkit.Must(csv.NewReader(strings.NewReader(fit(t, text, "--model linear --y y --format csv --plot", svg).out)).ReadAll())
	if len(cells) != 5 || cells[2][0] != "'=cmd()" {
		t.Errorf("got %q", cells)
	}
	if o := fit(t, text, "--model linear --y y --format table --plot", picture); o.status != 0 || strings.Contains(o.out, "\x1b") {
		t.Errorf("got %+v", o)
	}
	if _, err := png.Decode(bytes.NewReader(testkit.Must(os.ReadFile(picture)))); err != nil {
		t.Error(err)
	}
	if labels := plotLabels(t, svg); !slices.Contains(labels, `"<b>\x1b[2J=c"`) {
		t.Errorf("got the labels %q", labels)
	}
}

func plotLabels(t *testing.T, path string) []string {
	var svg struct {
		Labels []string `xml:"g>text"`
	}
	if err := xml.Unmarshal(testkit.Must(os.ReadFile(path)), &svg); err != nil {
		t.Fatal(err)
	}
	return svg.Labels
}

func TestSelectFindsTheTermsAmongMoreColumnsThanRows(t *testing.T) {
	const n, d = 150, 4200
	header := "y,shop"
	for j := range d {
		header += fmt.Sprint(",x", j)
	}
	text := file(header, lines(n, func(i int, r *rand.Rand) []any {
		row := []any{0, "abc"[i%3 : i%3+1]}
		for range d {
			row = append(row, r.IntN(19)-9)
		}
		row[0] = float64(row[2+7].(int)-row[2+4100].(int)) + r.NormFloat64()
		return row
	}))
	for flags, want := range map[string][]string{
		"--select auto":                     {"(Intercept)", "x7", "x4100"},
		"--select 2 --keep shop":            {"(Intercept)", "shop=b", "shop=c", "x7", "x4100"},
		"--select 1 --keep shop=c,x7":       {"(Intercept)", "shop=c", "x7", "x4100"},
		"--select 1 --x x1,x7 --keep x4100": {"(Intercept)", "x7", "x4100"},
	} {
		r := fit(t, text, "--model linear --y y "+flags).last(t)
		if last := r.Terms[len(r.Terms)-1]; !slices.Equal(names(r), want) || r.N != n/2 || len(r.Notes) == 0 || !testkit.Near(last.Estimate, -1, 4*last.SE) {
			t.Errorf("%s: got %+v", flags, r)
		}
	}
	fit(t, text, "--model linear --y y --select auto --keep shopp").wantFailure(t, `"shop"?`)
	fit(t, text, "--model linear --y y").wantFailure(t, "limit is 4096")
}
