package bootpath

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/sgdboot/sgdboot/internal/plain"
)

// String returns the [Result.Table] with 95% normal intervals.
func (r *Result) String() string {
	table, err := r.Table(Normal, 0.95)
	if err != nil {
		return err.Error()
	}
	return table
}

// Table returns the coefficients as text, in the manner of R's summary.
func (r *Result) Table(method Method, level float64) (string, error) {
	intervals, err := r.Intervals(method, level)
	if err != nil {
		return "", err
	}
	letter, width := "t", 0
	if math.IsInf(r.DF, 1) {
		letter = "z"
	}
	for _, name := range r.Names {
		width = max(width, utf8.RuneCountInString(plain.Text(name)))
	}
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 0, ' ', tabwriter.AlignRight)
	row := func(name string, cells ...string) {
		_, _ = fmt.Fprintf(columns, "%-*s\t  %s\n", width, name, strings.Join(cells, "\t  "))
	}
	row("", "Estimate", "Std. Error", fmt.Sprintf("%.6g %%", 50*(1-level)), fmt.Sprintf("%.6g %%", 50*(1+level)), letter+" value", "Pr(>|"+letter+"|)", "")
	var dropped []string
	for j, c := range intervals {
		name, ratio := plain.Text(r.Names[j]), "-"
		if slices.Contains(r.Dropped, j) {
			dropped = append(dropped, name)
			continue
		}
		if r.SE[j] > 0 {
			ratio = fmt.Sprintf("%#.3g", c.Estimate/r.SE[j])
		}
		row(name, number(c.Estimate), number(r.SE[j]), number(c.Lower), number(c.Upper), strings.TrimSuffix(ratio, "."), pValue(r.P[j]), stars(r.P[j]))
	}
	_ = columns.Flush() // a Builder cannot fail
	lines := strings.Split(text.String(), "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return strings.Join(lines, "\n") + r.footer(method, dropped), nil
}

func (r *Result) footer(method Method, dropped []string) string {
	text := "---\nSignif. codes: 0 *** 0.001 ** 0.01 * 0.05 . 0.1\n"
	if len(dropped) > 0 {
		text += "Dropped, because earlier terms determine them: " + strings.Join(dropped, ", ") + "\n"
	}
	text += fmt.Sprintf("Model %s on %d rows", plain.Text(r.Model), r.N)
	if r.Clusters > 0 {
		text += fmt.Sprintf(" in %d clusters", r.Clusters)
	}
	text += fmt.Sprintf("; %s intervals", method)
	if !math.IsInf(r.DF, 1) {
		text += fmt.Sprintf(", %.0f degrees of freedom", r.DF)
	}
	return text + fmt.Sprintf("\nBootstrap: %d paths, %d kept, seed %d, back end %s", r.Paths, r.Kept, r.Seed, r.Backend)
}

func number(v float64) string { return strings.TrimSuffix(fmt.Sprintf("%#.5g", v), ".") }

func pValue(p float64) string {
	if p < 2e-16 {
		return "<2e-16"
	}
	return fmt.Sprintf("%#.3g", p)
}

func stars(p float64) string {
	for i, limit := range []float64{0.001, 0.01, 0.05, 0.1} {
		if p < limit {
			return []string{"***", "**", "*", "."}[i]
		}
	}
	return ""
}
