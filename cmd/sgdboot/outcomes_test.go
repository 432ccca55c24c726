package main

import (
	"bytes"
	"encoding/csv"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/internal/testkit"
)

const metricsHeader = "a,b,won,x,shop,w"

// metrics has three outcomes that miss different rows. Outcome b never meets the shop that is the others' baseline.
func metrics(n int) []string {
	return lines(n, func(i int, r *rand.Rand) []any {
		x, shop := r.NormFloat64(), r.IntN(3)
		row := []any{x + r.NormFloat64(), float64(shop) + r.NormFloat64(), []string{"no", "yes"}[r.IntN(2)], x, "pqr"[shop : shop+1], r.IntN(9)}
		for j, isMissing := range []bool{i%7 == 0, shop == 0, i%5 == 0, i%50 == 0} {
			if isMissing {
				row[j] = "NA"
			}
		}
		return row
	})
}

const metricsFlags = "--x x,shop --weights w "

// alone returns what the runs of each outcome with each of the flags print.
func alone(t *testing.T, text, flags string, outcomes []string, each ...string) (out string) {
	for _, y := range outcomes {
		for _, more := range each {
			o := fit(t, text, flags+more, "--y", y)
			o.last(t)
			out += o.out
		}
	}
	return out
}

func TestEachOutcomeAndQuantileEqualsItsOwnRun(t *testing.T) {
	text := file(metricsHeader, metrics(4000))
	for _, mode := range []string{"", "--stream --warmup 1000 ", "--cluster w "} {
		flags := metricsFlags + mode
		if got, want := fit(t, text, flags+"--model linear --y a,b,won"), alone(t, text, flags, []string{"a", "b", "won"}, "--model linear"); got.out != want {
			t.Errorf("%s: got %+v\nwant %s", mode, got, want)
		}
		flags += "--model quantile "
		got := fit(t, text, flags+"--y b,a --tau 0.75,0.5")
		if want := alone(t, text, flags, []string{"b", "a"}, "--tau 0.75", ""); got.out != want {
			t.Errorf("%s: got %+v\nwant %s", mode, got, want)
		}
		if all := got.reports(t); all[0].Tau != 0.75 || all[3].Tau != 0.5 || all[3].Outcome != "a" || len(all[0].Terms) != 3 {
			t.Errorf("got %+v", all)
		}
	}
}

func TestOutcomeThatStartsLateEqualsItsOwnRun(t *testing.T) {
	rows := lines(6000, func(i int, r *rand.Rand) []any {
		return []any{r.NormFloat64(), []string{"NA", "no", "yes"}[indicator(i >= 3000)*(1+r.IntN(2))], r.NormFloat64()}
	})
	text := file("a,won,x", rows)
	for _, flags := range []string{"--model linear --x x ", "--model linear --x x --stream "} {
		if got, want := fit(t, text, flags+"--y a,won"), alone(t, text, flags, []string{"a", "won"}, ""); got.out != want {
			t.Errorf("got %+v\nwant %s", got, want)
		}
	}

	// Here it has no row, and so no level, when the checkpoint is made.
	rows = lines(4000, func(i int, r *rand.Rand) []any {
		return []any{r.NormFloat64(), []any{"NA", r.NormFloat64()}[indicator(i >= 2001)], "pqr"[i%3 : i%3+1]}
	})
	s := newSeries(t, "a,b,shop", "--y a,b")
	if o := s.send(rows[:1500]); o.status != failed || len(o.printed(t)) != 1 || !strings.Contains(o.err, `"b" is missing in every row`) {
		t.Errorf("got %+v", o)
	}
	wantSameFit(t, s.send(rows).last(t), fit(t, file(s.header, rows), "--model linear --y b --x shop").last(t))
}

func TestOneOutcomesFailureSparesTheOthers(t *testing.T) {
	for bad, words := range map[string][]string{
		"oops,1,no,1,q,1\n":  {"line 2502", `"a"`, `"oops"`},
		"Inf,1,no,1,q,1\n":   {"line 2502", `"a"`, "Inf"},
		"1,1,maybe,1,q,1\n":  {"line 2502", `"won"`, `"maybe"`},
		"1,1,NULL,1,q,1\n":   {"line 2502", `"won"`, `"NULL"`, "--missing"},
		"1,1,\xe9,1,q,1\n":   {"line 2502", `"won"`, "UTF-8"},
		"1e200,1,no,1,q,1\n": {"line 2502", `"a"`, "1e+200"},
	} {
		text := file(metricsHeader, slices.Insert(metrics(3000), 2500, bad))
		spared := slices.DeleteFunc([]string{"a", "b", "won"}, func(y string) bool { return `"`+y+`"` == words[1] })
		for _, mode := range []string{"", "--stream --warmup 1000 "} {
			flags := metricsFlags + mode + "--model linear "
			got := fit(t, text, flags+"--y a,b,won")
			if got.wantNotes(t, words...); got.status != failed || got.out != alone(t, text, flags, spared, "") {
				t.Errorf("%q %s: got %+v", bad, mode, got)
			}
		}
	}
	o := fit(t, "a,b,x\n"+strings.Repeat("1,,2\n2,,4\n4,,5\n", 5), "--model linear --y a,b")
	if o.wantNotes(t, `"b" is missing in 15 of 15`); o.status != failed || len(o.printed(t)) != 1 {
		t.Errorf("got %+v", o)
	}
	fit(t, file(metricsHeader, append(metrics(99), "1,1,no,oops,q,1\n")), "--model linear --y a,b").wantFailure(t, "line 101", `"oops"`)
}

func TestSeveralOutcomesResumeAndRecogniseTheirInput(t *testing.T) {
	s, rows := newSeries(t, metricsHeader, metricsFlags+"--model quantile --y a,b --tau 0.4,0.6"), metrics(5000)
	s.send(rows[:2345]).last(t)
	saved := testkit.Must(os.ReadFile(s.path))
	o := s.send(append(rows[:3000:3000], "oops,1,no,1,q,1\n"))
	if o.wantNotes(t, "no longer saved", "still holds"); o.status != failed || len(o.printed(t)) != 2 {
		t.Errorf("got %+v", o)
	}
	s.send(rows, "--tau", "0.7").wantFailure(t, "other settings", "--tau 0.4,0.6")
	if !bytes.Equal(saved, testkit.Must(os.ReadFile(s.path))) {
		t.Error("a run that failed changed the checkpoint")
	}
	s.want(s.send(rows), rows, "starts with 2345 rows")
	s.want(s.send(nil), rows)
}

func TestTextOutcomeThatFailsAfterStoredRowsSparesTheOthers(t *testing.T) {
	s, rows := newSeries(t, metricsHeader, metricsFlags+"--y a,won"), metrics(9000)
	s.send(rows[:1500]).last(t)
	rows[1600] = "1,1,maybe,1,q,1\n"
	o := s.send(rows)
	if o.wantNotes(t, "starts with 1500 rows", "third value"); o.status != failed || o.out != fit(t, file(s.header, rows), s.flags, "--y", "a").out {
		t.Errorf("got %+v", o)
	}
}

func TestInterimResultsOfAllOutcomesComeTogether(t *testing.T) {
	rows := lines(2500, func(i int, r *rand.Rand) []any {
		return []any{r.NormFloat64(), []any{"", r.NormFloat64()}[i%2], r.NormFloat64()}
	})
	all := fit(t, file("a,b,x", rows), "--model linear --y a,b --stream --every 1000").reports(t)
	want := fit(t, file("a,b,x", rows[:2000]), "--model linear --y b --x x --stream --interval sequential").last(t)
	if len(all) != 6 || all[2].N != 2000 || all[3].N != 1000 || !slices.Equal(all[3].Terms, want.Terms) {
		t.Errorf("got %+v, want %+v as the fourth", all, want)
	}
}

func TestOutcomeMayHaveACommaInItsName(t *testing.T) {
	body := strings.Join(lines(200, func(_ int, r *rand.Rand) []any { return []any{r.Float64(), r.Float64(), r.Float64()} }), "")
	for _, c := range []struct {
		text, flag string
		want       []string
	}{
		{`"a,b",c,d` + "\n" + body, "a,b", []string{"a,b"}},
		{`"a,b",a,b` + "\n" + body, "a,b", []string{"a,b"}},
		{"a,b;c;d\n" + strings.ReplaceAll(body, ",", ";"), "a,b", []string{"a,b"}},
		{`"a,b",c,d` + "\n" + body, `a\,b,d`, []string{"a,b", "d"}},
		{"a,b,c\n" + body, "a,b,c", []string{"a", "b", "c"}},
		{"a b c\n" + strings.ReplaceAll(body, ",", " "), "a,b", []string{"a", "b"}},
	} {
		var got []string
		for _, r := range sgdboot(t, iotest.OneByteReader(strings.NewReader(c.text)), "fit - --format json --model linear --y", c.flag).reports(t) {
			got = append(got, r.Outcome)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%.12q with --y %s: got %q", c.text, c.flag, got)
		}
	}
	for flag, word := range map[string]string{"a,e": `no column "e"`, "a,a": "once", "a,": "once"} {
		fit(t, "a,b,c\n"+body, "--model linear --y", flag).wantFailure(t, word)
	}
}

func TestSimultaneousIntervalsHoldOverAllOutcomes(t *testing.T) {
	text := file("a,b,c,d,twin", lines(3000, func(_ int, r *rand.Rand) []any {
		a := r.NormFloat64()
		return []any{a, r.NormFloat64(), r.NormFloat64(), r.NormFloat64(), 2 * a}
	}))
	// The twin adds nothing to the four independent means, whose critical value is Šidák's.
	want := distuv.UnitNormal.Quantile((1 + math.Pow(0.95, 1.0/4)) / 2)
	for _, mode := range []string{"", "--stream --warmup 1000"} {
		all := fit(t, text, "--model linear --y a,b,c,d,twin --interval simultaneous --paths 30000 "+mode).reports(t)
		for _, r := range all {
			// The Monte Carlo error is 0.01, and five independent means would give 0.08 more.
			if term := r.Terms[0]; len(all) != 5 || !testkit.Near((term.Upper-term.Estimate)/term.SE, want, 0.04) {
				t.Errorf("%s: got %+v, want %.3f standard errors", mode, term, want)
			}
		}
	}
}

func TestEveryFormatTellsTheResultsApart(t *testing.T) {
	text, plot := file("=a,b\x1b,won,x,shop,w", metrics(3000)), filepath.Join(t.TempDir(), "plot.svg")
	const flags = metricsFlags + "--model quantile --y =a,b\x1b --tau 0.25,0.5 "
	rows := testkit.Must(csv.NewReader(strings.NewReader(fit(t, text, flags+"--format csv --plot", plot).out)).ReadAll())
	if got := [][]string{rows[0][6:], rows[1][7:], rows[len(rows)-1][7:]}; len(rows) != 15 ||
		!slices.EqualFunc(got, [][]string{{"n", "outcome", "tau"}, {"'=a", "0.25"}, {`"b\x1b"`, "0.5"}}, slices.Equal) {
		t.Errorf("got %q", rows)
	}
	if labels := plotLabels(t, plot); !slices.Contains(labels, "=a(0.25): x") || slices.Contains(labels, "=a(0.5): (Intercept)") {
		t.Errorf("got the labels %q", labels)
	}
	fit(t, text, flags+"--stream --every 1000 --plot", plot).last(t)
	if labels := plotLabels(t, plot); !slices.Contains(labels, `"b\x1b(0.5): shop=r"`) {
		t.Errorf("got the labels %q", labels)
	}
	for more, word := range map[string]string{"": "Outcome: =a(0.5)\n", "--interval simultaneous": "=a(0.5):shop=r"} {
		if o := fit(t, text, flags+"--format table "+more); !strings.Contains(o.out, word) || strings.Count(o.out, "Rows: ") != 4 || strings.Contains(o.out, "\x1b") {
			t.Errorf("got %+v", o)
		}
	}
}
