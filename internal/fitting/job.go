// Package fitting takes delimited text to reports: as a table, or as a stream with checkpoints, which merge.
//
// A job has a result for each outcome and quantile. Where only some of them fail, its
// methods return the reports of the others together with an error.
package fitting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/report"
	"github.com/sgdboot/sgdboot/internal/table"
)

// A Job says what to fit to which columns.
type Job struct {
	Spec     table.Spec
	Settings Settings
	// Config gives Horizon, Threads, Backend and Progress. The rest comes from Settings and the columns.
	Config   bootpath.Config
	Interval bootpath.Method
	Level    float64
	// Selection, if not nil, makes [Job.Table] choose among the terms.
	Selection *Selection
	// Effects makes the report of a table carry the effects of Spec.Absorb.
	Effects bool
}

// Check refuses bad settings before any row is read.
func (j *Job) Check() error {
	// The design has a term for each number of the start, since the real ones are not known yet.
	d := &table.Design{X: make([]table.Column, max(1, len(j.Settings.Start))), NoIntercept: j.Settings.Start != nil}
	for _, tau := range j.Settings.taus() {
		if _, err := j.newStream(d, tau); err != nil {
			return err
		}
	}
	return nil
}

// Table fits all the rows of in.
func (j *Job) Table(ctx context.Context, in io.Reader) ([]*report.Report, error) {
	spec := j.tableSpec(false)
	if j.Selection != nil {
		spec = j.Selection.widen(spec)
	}
	t, err := table.Load(ctx, in, spec)
	if err != nil {
		return nil, j.adviseOnWidth(err)
	}
	defer t.Close()
	if err := j.checkAbsorbedResults(len(t.Outcomes)); err != nil {
		return nil, err
	}
	var fits []report.Fit
	for k := range t.Outcomes {
		if fits = append(fits, j.fitOutcome(ctx, t, k)...); errors.Is(fits[len(fits)-1].Err, context.Canceled) {
			return nil, context.Canceled
		}
	}
	return j.report(fits)
}

// fitOutcome returns a fit for each quantile.
func (j *Job) fitOutcome(ctx context.Context, t *table.Table, outcome int) (fits []report.Fit) {
	rows, err := t.Sample(outcome)
	if err == nil {
		defer rows.Close()
	}
	for _, tau := range j.Settings.taus() {
		f := report.Fit{Outcome: table.Column{Name: t.Outcomes[outcome]}, Tau: tau, Err: err}
		if err == nil {
			f.Outcome, f.Counts = rows.Design.Y, &rows.Counts
			f.Err = j.fit(ctx, rows, &f)
			f.Err = j.explain(rows.Locate(f.Err), rows.Design)
		}
		fits = append(fits, f)
	}
	return fits
}

// fit gives f its result.
func (j *Job) fit(ctx context.Context, rows *table.Sample, f *report.Fit) error {
	if len(j.Spec.Absorb) > 0 {
		return j.fitAbsorbed(ctx, rows, f)
	}
	if shouldAbsorbLargeFactor(rows) {
		return j.fitLargeFactor(ctx, rows, f)
	}
	cfg, err := j.config(rows.Design)
	if err != nil {
		return err
	}
	model := j.Settings.model(f.Tau)
	if j.Selection != nil {
		f.Result, f.Notes, err = j.Selection.fit(ctx, model, rows, cfg)
		return err
	}
	if f.Result, err = bootpath.Fit(ctx, model, rows, cfg); err == nil {
		f.Result, err = rows.Design.Restate(f.Result)
	}
	return err
}

func (j *Job) config(d *table.Design) (bootpath.Config, error) {
	cfg := j.Config
	cfg.Names, cfg.NoIntercept, cfg.Horizon = d.Terms(), d.NoIntercept, j.horizon()
	err := j.Settings.apply(&cfg, d)
	return cfg, err
}

func (j *Job) newStream(d *table.Design, tau float64) (*bootpath.Stream, error) {
	cfg, err := j.config(d)
	if err != nil {
		return nil, err
	}
	return bootpath.NewStream(j.Settings.model(tau), len(cfg.Names), cfg)
}

// defaultHorizon is the library's. A job always passes its own, so that a report can say which was used.
const defaultHorizon = 100_000

func (j *Job) horizon() int64 { return cmp.Or(j.Config.Horizon, defaultHorizon) }

func (j *Job) report(fits []report.Fit) ([]*report.Report, error) {
	reports, err := report.New(fits, j.Interval, j.Level)
	for _, r := range reports {
		if r.Interval == bootpath.Sequential {
			r.Horizon = j.horizon()
		}
	}
	return reports, err
}

// explain adds the column or the flag that the engine knows only by its role.
func (j *Job) explain(err error, d *table.Design) error {
	switch {
	case errors.Is(err, bootpath.ErrSeparated), errors.Is(err, bootpath.ErrMassPoint):
		return fmt.Errorf("column %q: %w", d.Y.Name, err)
	case errors.Is(err, bootpath.ErrTooFewClusters):
		return fmt.Errorf("column %s: %w", d.QuotedClusters(), err)
	case errors.Is(err, bootpath.ErrDiverged) && j.Settings.Steps != nil:
		return fmt.Errorf("%w (Manual.C is the first number of --step; without that flag, nothing needs tuning)", err)
	case errors.Is(err, bootpath.ErrTooFewPaths) && j.Settings.Steps != nil:
		return fmt.Errorf("%w (try a larger --radius)", err)
	case errors.Is(err, bootpath.ErrOrdered):
		return fmt.Errorf("%w (without --stream, the order does not matter)", err)
	}
	return err
}
