// Package report writes a fit as a table, JSON, CSV or a plot.
package report

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/plain"
	"github.com/sgdboot/sgdboot/internal/table"
)

// A Report is a result with its intervals and its input's counts. Its fields are the JSON format.
type Report struct {
	Model   string `json:"model"`
	Outcome string `json:"outcome"`
	// Event is the level of a text outcome that counts as 1.
	Event string `json:"event,omitempty"`
	// Threshold and Grid are those of a [bootpath.Result].
	Threshold float64 `json:"threshold,omitempty"`
	Grid      float64 `json:"grid,omitempty"`
	// Interim marks a stream's results before the last. They have no counts of rows read or left out.
	Interim    bool  `json:"interim,omitempty"`
	N          int64 `json:"n"`
	Read       int64 `json:"rows_read,omitempty"`
	Missing    int64 `json:"rows_missing,omitempty"`
	ZeroWeight int64 `json:"rows_zero_weight,omitempty"`
	Clusters   int64 `json:"clusters,omitempty"`

	Interval  bootpath.Method `json:"interval"`
	Level     float64         `json:"level"`
	DF        float64         `json:"df,omitempty"`
	Paths     int             `json:"paths"`
	Kept      int             `json:"paths_kept"`
	Seed      uint64          `json:"seed"`
	Backend   string          `json:"backend"`
	Precision int             `json:"precision"`

	Dropped []string `json:"dropped"`
	Terms   []Term   `json:"terms"`
	// Notes say what else a reader must know to use the intervals.
	Notes []string `json:"notes,omitempty"`

	result *bootpath.Result
}

// A Term is a coefficient that was not dropped.
type Term struct {
	Name     string  `json:"name"`
	Estimate float64 `json:"estimate"`
	SE       float64 `json:"se"`
	Lower    float64 `json:"lower"`
	Upper    float64 `json:"upper"`
	P        float64 `json:"p"`
	// DF is zero if it is infinite, or there is no interval.
	DF float64 `json:"df,omitempty"`
	// Why is the reason that there is no interval, or empty.
	Why string `json:"why,omitempty"`
	// Separated says that there is no estimate either.
	Separated bool `json:"-"`
}

// MarshalJSON writes null for the numbers that a term without an interval lacks.
func (t Term) MarshalJSON() ([]byte, error) {
	type fields Term // without this method
	if t.Why == "" {
		return json.Marshal(fields(t))
	}
	estimate := &t.Estimate
	if t.Separated {
		estimate = nil
	}
	return json.Marshal(struct {
		Name     string   `json:"name"`
		Estimate *float64 `json:"estimate"`
		SE       *float64 `json:"se"`
		Lower    *float64 `json:"lower"`
		Upper    *float64 `json:"upper"`
		P        *float64 `json:"p"`
		DF       *float64 `json:"df"`
		Why      string   `json:"why"`
	}{Name: t.Name, Estimate: estimate, Why: t.Why})
}

// finiteOrZero suits JSON, which has no infinity.
func finiteOrZero(df float64) float64 {
	if math.IsInf(df, 1) {
		return 0
	}
	return df
}

// New returns the report of a result. Without counts it is an interim one.
func New(res *bootpath.Result, outcome table.Column, counts *table.Counts, method bootpath.Method, level float64) (*Report, error) {
	intervals, err := res.Intervals(method, level)
	if err != nil {
		return nil, err
	}
	r := &Report{Model: res.Model, Outcome: outcome.Name, Interim: counts == nil, N: res.N, Clusters: res.Clusters,
		Interval: method, Level: level, DF: finiteOrZero(res.DF), Paths: res.Paths, Kept: res.Kept, Seed: res.Seed, Backend: res.Backend,
		Precision: res.Precision, Threshold: res.Threshold, Grid: res.Grid, Dropped: []string{}, Terms: []Term{}, result: res}
	if outcome.Levels != nil {
		r.Event = outcome.Levels[1]
	}
	if counts != nil {
		r.Read, r.Missing, r.ZeroWeight = counts.Read, counts.Missing, counts.ZeroWeight
	}
	for j, c := range intervals {
		if slices.Contains(res.Dropped, j) {
			r.Dropped = append(r.Dropped, res.Names[j])
		} else {
			r.Terms = append(r.Terms, Term{res.Names[j], c.Estimate, res.SE[j], c.Lower, c.Upper, res.P[j], finiteOrZero(res.TermDF[j]), res.Why[j],
				slices.Contains(res.Separated, j)})
		}
	}
	return r, nil
}

// Reasons returns what a CSV has no place for: a sentence on an interpolated quantile, and one for each term that has no interval.
func (r *Report) Reasons() (lines []string) {
	if r.Grid > 0 {
		lines = append(lines, fmt.Sprintf("the outcome is rounded to steps of %g, so the quantile is interpolated within them", r.Grid))
	}
	for _, t := range r.Terms {
		if t.Why != "" {
			lines = append(lines, fmt.Sprintf("%s has no interval, because %s", plain.Text(t.Name), t.Why))
		}
	}
	return lines
}

// A Printer writes one report after another.
type Printer struct {
	Out io.Writer
	// Format is table, json or csv.
	Format string

	started bool
}

// Print writes a report. JSON takes one line each, and CSV has one header for all.
func (p *Printer) Print(r *Report) error {
	defer func() { p.started = true }()
	switch p.Format {
	case "json":
		return json.NewEncoder(p.Out).Encode(r)
	case "csv":
		return p.printCSV(r)
	}
	return p.printTable(r)
}

func (p *Printer) printCSV(r *Report) error {
	var rows [][]string
	if !p.started {
		rows = append(rows, []string{"name", "estimate", "se", "lower", "upper", "p", "n"})
	}
	n := strconv.FormatInt(r.N, 10)
	for _, t := range r.Terms {
		row := []string{plain.Cell(t.Name)}
		for i, v := range []float64{t.Estimate, t.SE, t.Lower, t.Upper, t.P} {
			if row = append(row, strconv.FormatFloat(v, 'g', -1, 64)); t.Separated || i > 0 && t.Why != "" {
				row[len(row)-1] = ""
			}
		}
		rows = append(rows, append(row, n))
	}
	for _, name := range r.Dropped {
		rows = append(rows, []string{plain.Cell(name), "", "", "", "", "", n})
	}
	return csv.NewWriter(p.Out).WriteAll(rows)
}

func (p *Printer) printTable(r *Report) error {
	coefficients, err := r.result.Table(r.Interval, r.Level)
	if err != nil {
		return err
	}
	text := "Outcome: " + plain.Text(r.Outcome)
	if p.started {
		text = "\n" + text
	}
	if r.Event != "" {
		text += " (1 is " + plain.Text(r.Event) + ")"
	}
	text += "\n\n" + coefficients + "\n" + r.rowsLine() + "\n"
	for _, note := range r.Notes {
		text += note + "\n"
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
