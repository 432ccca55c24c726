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

// Table returns the coefficients as text, in the manner of R's summary. With [Sequential], its p-values are sequential too.
func (r *Result) Table(method Method, level float64) (string, error) {
	intervals, err := r.Intervals(method, level)
	if err != nil {
		return "", err
	}
	letter, width, p := "t", 0, r.P
	if math.IsInf(r.DF, 1) {
		letter = "z"
	}
	pHeading := "Pr(>|" + letter + "|)"
	if method == Sequential {
		p, pHeading = r.SequentialPValues(), "Sequential p"
	}
	for _, name := range r.Names {
		width = max(width, utf8.RuneCountInString(plain.Text(name)))
	}
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 0, ' ', tabwriter.AlignRight)
	row := func(name, estimate, se, lower, upper, ratio, df, p, stars string) {
		cells := []string{estimate, se, lower, upper, ratio, df, p, stars}
		if letter == "z" {
			cells = slices.Delete(cells, 5, 6)
		}
		_, _ = fmt.Fprintf(columns, "%-*s\t  %s\n", width, name, strings.Join(cells, "\t  "))
	}
	row("", "Estimate", "Std. Error", fmt.Sprintf("%.6g %%", 50*(1-level)), fmt.Sprintf("%.6g %%", 50*(1+level)), letter+" value", "df", pHeading, "")
	for j, c := range intervals {
		switch name, ratio := plain.Text(r.Names[j]), "-"; {
		case r.isDropped(j):
		case slices.Contains(r.Separated, j):
			row(name, "-", "-", "-", "-", "-", "-", "-", "")
		case r.Why[j] != "":
			row(name, number(c.Estimate), "-", "-", "-", "-", "-", "-", "")
		default:
			if r.SE[j] > 0 {
				ratio = strings.TrimSuffix(fmt.Sprintf("%#.3g", c.Estimate/r.SE[j]), ".")
			}
			row(name, number(c.Estimate), number(r.SE[j]), number(c.Lower), number(c.Upper), ratio, degrees(r.TermDF[j]), pValue(p[j]), stars(p[j]))
		}
	}
	_ = columns.Flush() // a Builder cannot fail
	lines := strings.Split(text.String(), "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return strings.Join(lines, "\n") + r.footer(method), nil
}

// fewDF is the degrees of freedom under which a standard error is itself uncertain by a fifth or more.
const fewDF = 10

func (r *Result) footer(method Method) string {
	text, units := "---\nSignif. codes: 0 *** 0.001 ** 0.01 * 0.05 . 0.1\n", "rows"
	if r.Clusters > 0 {
		units = "clusters"
	}
	whyDropped := "Dropped, because earlier terms determine them"
	if r.Engine == SGDEngine {
		whyDropped = "Dropped, because no row has them"
	}
	text += r.termsLine(whyDropped, r.isDropped)
	text += r.termsLine(fmt.Sprintf("Resting on few %s (under %d degrees of freedom)", units, fewDF), func(j int) bool { return r.TermDF[j] > 0 && r.TermDF[j] < fewDF })
	for j, why := range r.Why {
		if why != "" && slices.Index(r.Why, why) == j {
			text += r.termsLine("No interval, because "+why, func(j int) bool { return r.Why[j] == why })
		}
	}
	text += r.termsLine("Not converged, so the intervals may miss (try larger steps or a longer burn-in)", func(j int) bool { return isListed(r.Unconverged, j) })
	if r.Threshold > 0 {
		text += fmt.Sprintf("Residuals are clipped at the threshold %.5g\n", r.Threshold)
	}
	if r.Grid > 0 {
		text += fmt.Sprintf("The outcome is rounded to steps of %g, so the quantile is interpolated within them\n", r.Grid)
	}
	if method == Sequential {
		text += fmt.Sprintf("Intervals and p-values hold at every look, and are tightest near %d rows\n", r.horizon())
	}
	text += fmt.Sprintf("Model %s on %d rows", plain.Text(r.Model), r.N)
	if r.SecondClusters > 0 {
		text += fmt.Sprintf(" in %d by %d clusters", r.Clusters, r.SecondClusters)
	} else if r.Clusters > 0 {
		text += fmt.Sprintf(" in %d clusters", r.Clusters)
	}
	return text + fmt.Sprintf("; %s intervals\nBootstrap: %d paths, %d kept, seed %d, back end %s", method, r.Paths, r.Kept, r.Seed, r.Backend)
}

// termsLine returns a line that lists the chosen terms after a label, or nothing if there are none.
func (r *Result) termsLine(label string, chosen func(j int) bool) string {
	var names []string
	const mostNames = 100 // a wide model may have millions
	more := 0
	for j, name := range r.Names {
		switch {
		case !chosen(j):
		case len(names) < mostNames:
			names = append(names, plain.Text(name))
		default:
			more++
		}
	}
	if more > 0 {
		names = append(names, fmt.Sprint("and ", more, " more"))
	}
	if names == nil {
		return ""
	}
	return label + ": " + strings.Join(names, ", ") + "\n"
}

// degrees shows a decimal only where it matters.
func degrees(df float64) string {
	if df < fewDF {
		return fmt.Sprintf("%.1f", df)
	}
	return fmt.Sprintf("%.0f", df)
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
