package report

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/sgdboot/sgdboot/internal/plain"
)

// A Printer writes one set of reports after another.
type Printer struct {
	Out io.Writer
	// Format is table, json or csv.
	Format string

	started bool
}

// Print writes the reports of one call of [New]. JSON takes one line each, and CSV has one header for all.
func (p *Printer) Print(reports ...*Report) error {
	for i, r := range reports {
		var err error
		switch {
		case p.Format == "json":
			err = json.NewEncoder(p.Out).Encode(r)
		case p.Format == "csv":
			err = p.printCSV(r)
		case r.joint == nil:
			err = p.printTable(r)
		case i == 0:
			err = p.printTable(reports...)
		}
		if p.started = true; err != nil {
			return err
		}
	}
	return nil
}

func (p *Printer) printCSV(r *Report) error {
	header, last := []string{"name", "estimate", "se", "lower", "upper", "p", "n"}, []string{strconv.FormatInt(r.N, 10)}
	if r.label != "" {
		header, last = append(header, "outcome", "tau"), append(last, plain.Cell(r.Outcome), "")
		if r.Tau != 0 {
			last[len(last)-1] = formatNumber(r.Tau)
		}
	}
	// A wide result has millions of rows, so each is written as it is made. The writer keeps its first error for the end.
	out := csv.NewWriter(p.Out)
	if !p.started {
		_ = out.Write(header)
	}
	for _, t := range r.Terms {
		_ = out.Write(append(t.cells(t.Estimate, t.SE, t.Lower, t.Upper, t.P), last...))
	}
	for _, name := range r.Dropped {
		_ = out.Write(append([]string{plain.Cell(name), "", "", "", "", ""}, last...))
	}
	out.Flush()
	return out.Error()
}

// cells returns a term's name and numbers for CSV, with empty cells for those that it lacks. The first number is the estimate.
func (t *Term) cells(numbers ...float64) []string {
	row := make([]string, 1+len(numbers), 2+len(numbers))
	row[0] = plain.Cell(t.Name)
	for i, v := range numbers {
		if !t.Separated && (i == 0 || t.Why == "") {
			row[1+i] = formatNumber(v)
		}
	}
	return row
}

// printTable writes one report, or all those whose intervals are joint.
func (p *Printer) printTable(reports ...*Report) error {
	first := reports[0]
	res := cmp.Or(first.joint, first.result)
	coefficients, err := res.Table(first.Interval, first.Level)
	if err != nil {
		return err
	}
	var titles []string
	lines := []string{"Engine: " + string(first.Engine)}
	for _, r := range reports {
		title := plain.Text(cmp.Or(r.label, r.Outcome))
		if r.Event != "" {
			title += " (1 is " + plain.Text(r.Event) + ")"
		}
		own := slices.Concat([]string{r.rowsLine()}, r.absorbedLines(), r.Notes)
		if titles = append(titles, title); r.joint != nil {
			own = r.labelled(append(own, r.gridLines()...))
		}
		lines = append(lines, own...)
	}
	text := coefficients + "\n" + strings.Join(lines, "\n") + "\n"
	if first.Outcome != "" {
		text = "Outcome: " + strings.Join(titles, ", ") + "\n\n" + text
	}
	if p.started {
		text = "\n" + text
	}
	_, err = io.WriteString(p.Out, text)
	return err
}

func (r *Report) rowsLine() string {
	if r.Interim {
		return fmt.Sprintf("Rows: %d used so far", r.N)
	}
	line := fmt.Sprintf("Rows: %d read, %d used, %d left out for missing cells", r.Read, r.Read-r.Missing-r.ZeroWeight, r.Missing)
	if r.ZeroWeight > 0 {
		line += fmt.Sprintf(", %d for zero weight", r.ZeroWeight)
	}
	return line
}
