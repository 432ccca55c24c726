// Package report writes fits as a table, JSON, CSV or a plot.
package report

import (
	"encoding/json"
	"fmt"
	"math"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/plain"
)

// A Report is a result with its intervals and its input's counts. Its fields are the JSON format.
type Report struct {
	Model  string          `json:"model"`
	Engine bootpath.Engine `json:"engine"`
	// Outcome is empty for a model that has none.
	Outcome string `json:"outcome,omitempty"`
	// Tau is that of a quantile model.
	Tau float64 `json:"tau,omitempty"`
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
	// SecondClusters is zero unless the clusters are two-way.
	SecondClusters int64 `json:"second_clusters,omitempty"`
	// Absorbed lists the factors whose levels have effects but no terms.
	Absorbed []Absorbed `json:"absorbed,omitempty"`

	Interval  bootpath.Method `json:"interval"`
	Horizon   int64           `json:"horizon,omitempty"`
	Level     float64         `json:"level"`
	DF        float64         `json:"df,omitempty"`
	Paths     int             `json:"paths"`
	Kept      int             `json:"paths_kept"`
	Seed      uint64          `json:"seed"`
	Backend   string          `json:"backend"`
	Precision int             `json:"precision"`

	Dropped []string `json:"dropped"`
	// Unconverged names the terms of [bootpath.Result.Unconverged].
	Unconverged []string `json:"unconverged,omitempty"`
	Terms       []Term   `json:"terms"`
	// Notes say what else a reader must know to use the intervals.
	Notes []string `json:"notes,omitempty"`

	result *bootpath.Result
	// label tells the report from the others of its run. It is empty if the run has only one result.
	label string
	// joint, if not nil, joins the results over which simultaneous intervals hold.
	joint *bootpath.Result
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

// Remarks returns what a CSV has no place for: a sentence on an interpolated quantile, one for
// each term that has no interval or has not converged, and the notes.
func (r *Report) Remarks() []string {
	lines := append(r.gridLines(), r.absorbedLines()...)
	for _, t := range r.Terms {
		if t.Why != "" {
			lines = append(lines, fmt.Sprintf("%s has no interval, because %s", plain.Text(t.Name), t.Why))
		}
	}
	for _, name := range r.Unconverged {
		lines = append(lines, plain.Text(name)+" has not converged, so its interval may miss; try larger steps or a longer burn-in")
	}
	return r.labelled(append(lines, r.Notes...))
}

func (r *Report) gridLines() []string {
	if r.Grid == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the outcome is rounded to steps of %g, so the quantile is interpolated within them", r.Grid)}
}

// labelled starts each line with the report's label, if it has one.
func (r *Report) labelled(lines []string) []string {
	for i := 0; r.label != "" && i < len(lines); i++ {
		lines[i] = plain.Text(r.label) + ": " + lines[i]
	}
	return lines
}
