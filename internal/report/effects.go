package report

import (
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/plain"
)

// Absorbed describes an absorbed factor.
type Absorbed struct {
	Column string `json:"column"`
	Levels int    `json:"levels"`
	// Paths is the number of the effects' replicates, or zero if effects were not asked for.
	Paths int `json:"paths,omitempty"`

	// effects and rows have an element for each level, if effects were asked for.
	effects []Term
	rows    []int64
}

func (r *Report) setAbsorbed(f *Fit) error {
	for k, factor := range f.Absorbed {
		a := Absorbed{Column: factor.Name, Levels: len(factor.Levels)}
		if f.Effects != nil {
			if err := a.setEffects(f.Effects[k], factor.Level, r.Interval, r.Level); err != nil {
				return fmt.Errorf("the effects of %s: %w", plain.Text(a.Column), err)
			}
			r.Notes = append(r.Notes, a.remarks()...)
		}
		r.Absorbed = append(r.Absorbed, a)
	}
	return nil
}

func (a *Absorbed) setEffects(res *bootpath.Result, levelOfRow []int32, method bootpath.Method, level float64) error {
	intervals, err := res.Intervals(method, level)
	if err != nil {
		return err
	}
	a.Paths, a.effects, a.rows = res.Paths, make([]Term, a.Levels), make([]int64, a.Levels)
	for _, j := range levelOfRow {
		a.rows[j]++
	}
	lacksEstimate := marks(res, slices.Concat(res.Separated, res.Dropped))
	for j, c := range intervals {
		a.effects[j] = Term{Name: res.Names[j], Estimate: c.Estimate, SE: res.SE[j], Lower: c.Lower, Upper: c.Upper,
			Why: whyNoInterval(res.Why[j], c), Separated: lacksEstimate[j]}
	}
	return nil
}

// remarks counts the effects that have no interval, by reason.
func (a *Absorbed) remarks() (lines []string) {
	counts := map[string]int{}
	for _, t := range a.effects {
		if t.Why != "" {
			counts[t.Why]++
		}
	}
	for _, why := range slices.Sorted(maps.Keys(counts)) {
		lines = append(lines, fmt.Sprintf("No interval for %d of the %d effects of %s, each because %s", counts[why], a.Levels, plain.Text(a.Column), why))
	}
	return lines
}

func (r *Report) absorbedLines() []string {
	if r.Absorbed == nil {
		return nil
	}
	var factors []string
	for _, a := range r.Absorbed {
		unit := "levels"
		if a.Levels == 1 {
			unit = "level"
		}
		factors = append(factors, fmt.Sprintf("%s (%d %s)", plain.Text(a.Column), a.Levels, unit))
	}
	return []string{"Absorbed: " + strings.Join(factors, ", ")}
}

// WriteEffects writes CSV with a row for each level of each absorbed factor.
func (r *Report) WriteEffects(w io.Writer) error {
	out := csv.NewWriter(w) // It keeps its first error for the end.
	_ = out.Write([]string{"name", "estimate", "se", "lower", "upper", "rows"})
	for _, a := range r.Absorbed {
		for j, t := range a.effects {
			_ = out.Write(append(t.cells(t.Estimate, t.SE, t.Lower, t.Upper), strconv.FormatInt(a.rows[j], 10)))
		}
	}
	out.Flush()
	return out.Error()
}
