package sparse

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/plain"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// A Selection is a set of columns, with an ordinary fit to them.
//
// The fit uses the rows that chose the columns, so it overstates weak effects
// and comes with no standard errors. [Infer] gives intervals.
type Selection struct {
	// Columns holds the indices in X of the chosen and the kept columns, ascending.
	Columns []int
	// Names and Estimate have an element for each of Columns. Estimates are in
	// the columns' own units. A kept column that others determine gets zero.
	Names     []string
	Estimate  []float64
	Intercept float64

	// Chosen is how many of Columns were not in [Config.Keep]. It is zero if no
	// column stands out from noise.
	Chosen int
	// Candidates is the number of columns that they were chosen from.
	Candidates int
	// N counts the rows of positive weight that chose them.
	N int
	// Separated says that the columns separate a logistic outcome, so that no
	// ordinary fit exists. Estimate then has a ridge of 1 on the summed loss, in
	// standardised units.
	Separated bool
}

// Select chooses columns for [models.Linear] or [models.Logistic]. Columns may
// be in any units, and may outnumber the rows. Weights and offsets count;
// clusters do not, so correlated rows make it choose too many.
//
// It reads the whole source into memory, where a [bootpath.Rows] with a
// mat.Dense already is. The result does not depend on the number of threads.
func Select(ctx context.Context, model bootpath.Model, source bootpath.Source, cfg Config) (*Selection, error) {
	t, err := readTable(model, source, &cfg)
	if err != nil {
		return nil, err
	}
	return t.selectOn(ctx, t.weighted(), &cfg)
}

func (t *table) selectOn(ctx context.Context, selecting []int, cfg *Config) (*Selection, error) {
	// One row goes to the intercept, and one is left for the residual.
	if need := max(1, cfg.Size) + len(cfg.Keep) + 2; len(selecting) < need {
		return nil, fault.Because(bootpath.ErrTooFewRows, "selection has %d of positive weight, and needs at least %d", len(selecting), need)
	}
	z := t.newDesign(ctx, selecting, cfg)
	if t.logistic && floats.Min(z.y) == floats.Max(z.y) {
		return nil, fault.Because(bootpath.ErrSeparated, "all %d rows for selection have the same outcome", len(selecting))
	}
	if !z.inPlace() {
		// The search checks values as it reads them, but here it skips or scales some rows.
		if err := t.checkFeatures(); err != nil {
			return nil, err
		}
	}
	s := newSearch(z, cfg)
	s.addFactors()
	s.startFrom(nil)
	gradient, err := s.firstGradient()
	if err == nil {
		err = s.improve(gradient)
	}
	if err != nil {
		return nil, err
	}
	selection, objective := s.fitSelection()
	if len(s.base) > s.firstFactor && s.deviance(objective)-s.deviance(s.objective) > s.penalty {
		// The factors stood in for columns that belong in the model.
		s.base = s.base[:s.firstFactor]
		s.startFrom(s.best.support)
		if gradient, err = s.gradient(); err == nil {
			err = s.improve(gradient)
		}
		if err != nil {
			return nil, err
		}
		selection, _ = s.fitSelection()
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if selection.Chosen > MaxSize {
		return nil, fault.Because(bootpath.ErrConfig, "more than %d columns matter, which is the limit; ask for a number of them", MaxSize)
	}
	return selection, nil
}

// fitSelection fits the kept and the chosen columns without the factors, and returns the
// estimates in the columns' own units. It also returns the search's objective for that model.
func (s *search) fitSelection() (*Selection, float64) {
	// Kept columns come first, so that they are not the ones found redundant.
	p := s.newPanel(s.intercept(s.cfg), slices.Concat(s.cfg.Keep, s.best.support))
	p.dropAliased()
	objective := p.refit()
	ridged := slices.Clone(p.w)
	// For linear loss this second solve refines the first.
	converged := p.minimise(finalFit)
	if !converged {
		p.w = ridged
	}

	out := &Selection{Columns: slices.Sorted(slices.Values(p.columns)), Estimate: make([]float64, len(p.columns)), Intercept: s.shift,
		Chosen: len(s.best.support), Candidates: len(s.origin) - len(s.cfg.Keep), N: len(s.rows), Separated: !converged}
	if p.baseSize > 0 {
		out.Intercept += p.w[0] * s.unit
	}
	for l, j := range p.columns {
		at, _ := slices.BinarySearch(out.Columns, j)
		out.Estimate[at] = p.w[p.baseSize+l] * s.standardiser(j, p.baseSize) * s.unit
		if p.baseSize > 0 {
			out.Intercept -= out.Estimate[at] * (s.origin[j] + s.loadings.Row(0)[j])
		}
	}
	for _, j := range out.Columns {
		out.Names = append(out.Names, rows.ColumnName(s.cfg.Fit.Names, j))
	}
	return out, objective
}

func (s *Selection) summary() string {
	text := fmt.Sprintf("Selected %d of %d columns on %d rows", s.Chosen, s.Candidates, s.N)
	if s.Chosen == 0 {
		text = fmt.Sprintf("Selected none of %d columns on %d rows: none stands out from noise", s.Candidates, s.N)
	}
	if kept := len(s.Columns) - s.Chosen; kept > 0 {
		text += fmt.Sprintf("; kept %d as asked", kept)
	}
	return text + "."
}

// String says what was selected, and lists the estimates.
func (s *Selection) String() string {
	var text strings.Builder
	fmt.Fprintln(&text, s.summary())
	if s.Separated {
		fmt.Fprintln(&text, "They separate the outcome, so these estimates are shrunk by a ridge.")
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s\t% .4g\n", bootpath.Intercept, s.Intercept)
	for l, name := range s.Names {
		fmt.Fprintf(table, "%s\t% .4g\n", plain.Text(name), s.Estimate[l])
	}
	_ = table.Flush() // a Builder never fails
	return text.String()
}
