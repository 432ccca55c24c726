package main

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sgdboot/sgdboot/internal/report"
	"github.com/sgdboot/sgdboot/internal/testkit"
)

type outcome struct {
	status   int
	out, err string
}

func sgdboot(t *testing.T, in io.Reader, args string, more ...string) outcome {
	var out, err strings.Builder
	status := run(&console{t.Context(), in, &out, &err}, append(strings.Fields(args), more...))
	return outcome{status, out.String(), err.String()}
}

// fit pipes text into a quick fit with JSON output.
func fit(t *testing.T, text, flags string, more ...string) outcome {
	return sgdboot(t, strings.NewReader(text), "fit - --paths 255 --format json "+flags, more...)
}

func (o outcome) reports(t *testing.T) []report.Report {
	t.Helper()
	if o.status != 0 {
		t.Fatalf("status %d: %s", o.status, o.err)
	}
	return o.printed(t)
}

// printed returns the reports, whatever the status.
func (o outcome) printed(t *testing.T) (all []report.Report) {
	t.Helper()
	for line := range strings.Lines(o.out) {
		var r report.Report
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		all = append(all, r)
	}
	return all
}

func (o outcome) last(t *testing.T) report.Report {
	t.Helper()
	all := o.reports(t)
	return all[len(all)-1]
}

func (o outcome) wantFailure(t *testing.T, words ...string) {
	t.Helper()
	if o.status == 0 || o.out != "" {
		t.Errorf("status %d and output %q; want a failure that mentions %q", o.status, o.out, words)
	}
	o.wantNotes(t, words...)
}

func (o outcome) wantNotes(t *testing.T, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(o.err, word) {
			t.Errorf("%q does not mention %q", o.err, word)
		}
	}
}

// wantSameFit compares a stream's report with a table's. A linear stream has the table's estimates but for
// rounding, and its standard errors lack only the correction for the leverage of the rows that it forgot.
func wantSameFit(t *testing.T, got, want report.Report) {
	t.Helper()
	if !slices.Equal(names(got), names(want)) || got.N != want.N || got.Read != want.Read || got.Missing != want.Missing || got.Outcome != want.Outcome {
		t.Fatalf("got %+v\nwant %+v", got, want)
	}
	for j, term := range want.Terms {
		if !testkit.Near(got.Terms[j].Estimate, term.Estimate, 0.01*term.SE) || !testkit.Near(got.Terms[j].SE, term.SE, 0.05*term.SE) {
			t.Errorf("got %+v, want %+v", got.Terms[j], term)
		}
	}
}

func names(r report.Report) (all []string) {
	for _, term := range r.Terms {
		all = append(all, term.Name)
	}
	return all
}

// lines returns n rows of CSV, the same on every run.
func lines(n int, row func(i int, r *rand.Rand) []any) []string {
	random, all := rand.New(rand.NewPCG(1, 2)), make([]string, n)
	for i := range all {
		all[i] = strings.ReplaceAll(fmt.Sprintln(row(i, random)...), " ", ",")
	}
	return all
}

func file(header string, rows []string) string { return header + "\n" + strings.Join(rows, "") }

const salesHeader = "y,x,shop"

// sales has y = 1 + 2x, and 1 more in shop b and 2 more in shop c.
func sales(n int) []string {
	return lines(n, func(i int, r *rand.Rand) []any {
		x := r.NormFloat64()
		return []any{1 + 2*x + float64(i%3) + r.NormFloat64(), x, "abc"[i%3 : i%3+1]}
	})
}

// withGaps gives every tenth row of sales a missing outcome.
func withGaps(rows []string) []string {
	for i := 9; i < len(rows); i += 10 {
		rows[i] = "NA,1,a\n"
	}
	return rows
}

func indicator(b bool) int {
	if b {
		return 1
	}
	return 0
}
