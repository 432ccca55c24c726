package main

import (
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/report"
	"github.com/sgdboot/sgdboot/internal/testkit"
)

// firmYears has 30 firms and 5 years, both numbered, and every 50th row lacks its firm.
func firmYears() string {
	return file("y,firm,x,year,arm,w,o", lines(900, func(i int, r *rand.Rand) []any {
		x, firm := r.NormFloat64(), r.IntN(30)
		row := []any{math.Round(math.Exp(1 + 0.3*x + float64(firm)/30 + 0.3*r.NormFloat64())), firm, x, 2000 + i%5, string("abc"[r.IntN(3)]), 1 + i%2, r.Float64()}
		if i%50 == 0 {
			row[1] = "NA"
		}
		return row
	}))
}

func termNamed(t *testing.T, r report.Report, name string) report.Term {
	t.Helper()
	j := slices.Index(names(r), name)
	if j < 0 {
		t.Fatalf("there is no term %s", name)
	}
	return r.Terms[j]
}

func TestAbsorbedSlopesMatchDummies(t *testing.T) {
	for _, flags := range []string{"--model linear", "--model poisson", "--model linear --cluster firm"} {
		flags += " --y y --weights w --offset o "
		got := fit(t, firmYears(), flags+"--absorb firm,year").last(t)
		want := fit(t, firmYears(), flags+"--x firm,year,x,arm --factor firm,year").last(t)
		if !slices.Equal(names(got), []string{"x", "arm=b", "arm=c"}) || got.N != 882 || got.Missing != 18 ||
			len(got.Absorbed) != 2 || got.Absorbed[0].Column != "firm" || got.Absorbed[0].Levels != 30 {
			t.Fatalf("%s: got %+v", flags, got)
		}
		for _, term := range got.Terms {
			if w := termNamed(t, want, term.Name); !testkit.Near(term.Estimate, w.Estimate, 1e-4*w.SE) || !testkit.Near(term.SE, w.SE, 0.05*w.SE) {
				t.Errorf("%s: got %+v, want %+v", flags, term, w)
			}
		}
	}
}

func TestEffectsFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "effects.csv")
	text := "y,@g\n1,NULL\n2,NULL\n6,NULL\n4,7\n5,7\n6,7\n9,7\n2,lone\n3,NULL\n6,7\n3,NULL\n,gone\n"
	o := sgdboot(t, strings.NewReader(text), "fit - --model linear --y y --absorb @g --levels @g=NULL --level 0.5 --effects", path)
	if o.status != 0 || !strings.Contains(o.out, "Absorbed: @g (3 levels)") || !strings.Contains(o.out, "No interval for 1 of the 3 effects") {
		t.Fatalf("got %+v", o)
	}
	if none := sgdboot(t, strings.NewReader(text), "fit - --model linear --y y --absorb @g --missing NULL --interval simultaneous"); none.status != 0 {
		t.Errorf("with no slopes: %+v", none)
	}
	data, _ := os.ReadFile(path)
	rows, err := csv.NewReader(strings.NewReader(string(data))).ReadAll()
	if err != nil || len(rows) != 4 || strings.Join(rows[0], ",") != "name,estimate,se,lower,upper,rows" {
		t.Fatalf("%v: %s", err, data)
	}
	// An effect is its level's mean less the mean of all rows.
	for i, want := range []struct {
		name, rows string
		mean       float64
	}{{"'@g=7", "5", 6}, {"'@g=NULL", "5", 3}, {"'@g=lone", "1", 2}} {
		row := rows[1+i]
		estimate, _ := strconv.ParseFloat(row[1], 64)
		se, _ := strconv.ParseFloat(row[2], 64)
		upper, _ := strconv.ParseFloat(row[4], 64)
		// The t quantile of a 50% interval is at most 1.
		if row[0] != want.name || row[5] != want.rows || !testkit.Near(estimate, want.mean-47.0/11, 1e-9) ||
			(row[2]+row[3]+row[4] == "") != (want.rows == "1") || se > 0 && upper-estimate > 1.001*se {
			t.Errorf("got %q, want %+v", row, want)
		}
	}
}

func TestAbsorbRefusals(t *testing.T) {
	dir := t.TempDir()
	input, effects := filepath.Join(dir, "in.csv"), filepath.Join(dir, "effects.csv")
	if err := os.WriteFile(input, []byte(firmYears()), 0o600); err != nil {
		t.Fatal(err)
	}
	for flags, cause := range map[string]string{
		"--y y":                                 "needs --absorb",
		"--y y --absorb firm --stream":          "many passes",
		"--y y --absorb firm --select 1":        "--select",
		"--y y --absorb firm --engine sgd":      "solves exactly",
		"--y y --absorb firm --penalty 1":       "without --penalty",
		"--y y --absorb firm --no-intercept":    "include the constant",
		"--y y --absorb firm --precision 32":    "64 bits",
		"--y y --absorb firm --x firm":          "none that is in",
		"--y y --absorb frim":                   `did you mean "firm"`,
		"--y y,w --absorb firm":                 "one outcome",
		"--y y --absorb firm --weights x --x o": `column "x" is -`,
	} {
		sgdboot(t, nil, "fit --model linear "+flags, input, "--effects", effects).wantFailure(t, cause)
	}
	if _, err := os.Stat(effects); err == nil {
		t.Error("a run that failed wrote effects")
	}
	sgdboot(t, nil, "fit --model linear --y y --absorb firm", input, "--effects", input).wantFailure(t, "overwrite")
	fit(t, firmYears(), "--model logistic --y y --absorb firm").wantFailure(t, "bias")
	fit(t, firmYears(), "--model linear --y y,w --absorb firm --interval simultaneous").wantFailure(t, "one outcome")
	fit(t, "y,g\n1,a\n2,NULL\n", "--model linear --y y --absorb g").wantFailure(t, `line 3, column "g": "NULL"`, "real level")
}

func TestLargeFactorHasTheTermsOfDummies(t *testing.T) {
	for _, levels := range []int{1001, 4200} {
		// Each shop's rows have x = -1, 1, -1, 1 and z = -1, -1, 1, 1, so the columns are orthogonal and the fit is one of means.
		means, slopeX, slopeZ := make([]float64, levels), 0.0, 0.0
		text := file("y,x,shop,z", lines(4*levels, func(i int, r *rand.Rand) []any {
			x, z := float64(i%2*2-1), float64(i/2%2*2-1)
			y := x + 2*z + float64(i/4%7) + r.NormFloat64()
			means[i/4], slopeX, slopeZ = means[i/4]+y/4, slopeX+x*y/float64(4*levels), slopeZ+z*y/float64(4*levels)
			return []any{y, x, fmt.Sprintf("s%04d", i/4), z}
		}))
		wantNames, want := []string{"(Intercept)", "x"}, []float64{means[0], slopeX}
		for level := 1; level < levels; level++ {
			wantNames, want = append(wantNames, fmt.Sprintf("shop=s%04d", level)), append(want, means[level]-means[0])
		}
		wantNames, want = append(wantNames, "z"), append(want, slopeZ)
		got := fit(t, text, "--model linear --y y").last(t)
		if !slices.Equal(names(got), wantNames) || len(got.Notes) != 1 || !strings.Contains(got.Notes[0], "absorbed") {
			t.Fatalf("%d levels: got %d terms and the notes %q", levels, len(got.Terms), got.Notes)
		}
		for j, term := range got.Terms {
			if !testkit.Near(term.Estimate, want[j], 1e-8) || !(term.SE > 0) {
				t.Fatalf("%d levels: got %+v, want %v", levels, term, want[j])
			}
		}
		if se := got.Terms[1].SE * math.Sqrt(float64(4*levels)); !testkit.Near(se, 1, 0.06) {
			t.Errorf("%d levels: the error of x is %v times the true one", levels, se)
		}
		if levels > bootpath.MaxColumns {
			for _, flags := range []string{"--engine exact", "--no-intercept", "--penalty 1", "--cluster x,z", "--precision 32"} {
				fit(t, text, "--model linear --y y "+flags).wantFailure(t, "4096")
			}
		}
	}
}
