// Package fitting takes delimited text to a report: as a table, or as a stream with checkpoints.
package fitting

import (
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
	Spec  table.Spec
	Model bootpath.Model
	// Config takes its Names and NoIntercept from the columns.
	Config   bootpath.Config
	Interval bootpath.Method
	Level    float64
	// Selection, if not nil, makes [Job.Table] choose among the terms.
	Selection *Selection
}

// Check refuses bad settings before any row is read.
func (j *Job) Check() error {
	if !(j.Level > 0 && j.Level < 1) {
		return fmt.Errorf("--level is %v, and must lie between 0 and 1, such as 0.95", j.Level)
	}
	_, err := bootpath.NewStream(j.Model, 1, j.Config)
	return err
}

// Table fits all the rows of in.
func (j *Job) Table(ctx context.Context, in io.Reader) (*report.Report, error) {
	spec, fit := j.Spec, j.fitAll
	if j.Selection != nil {
		spec, fit = j.Selection.widen(spec), j.fitSelected
	}
	rows, err := table.Load(ctx, in, spec)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	res, notes, err := fit(ctx, rows)
	if err != nil {
		return nil, j.explain(rows.Locate(err))
	}
	r, err := report.New(res, rows.Design.Y, &rows.Counts, j.Interval, j.Level)
	if err == nil {
		r.Notes = notes
	}
	return r, err
}

func (j *Job) fitAll(ctx context.Context, rows *table.Table) (res *bootpath.Result, notes []string, err error) {
	res, err = bootpath.Fit(ctx, j.Model, rows, j.config(&rows.Design))
	return res, nil, err
}

func (j *Job) config(d *table.Design) bootpath.Config {
	cfg := j.Config
	cfg.Names, cfg.NoIntercept = d.Terms(), d.NoIntercept
	return cfg
}

// explain adds the column that the engine knows only by its role.
func (j *Job) explain(err error) error {
	switch {
	case errors.Is(err, bootpath.ErrSeparated), errors.Is(err, bootpath.ErrMassPoint):
		return fmt.Errorf("column %q: %w", j.Spec.Y, err)
	case errors.Is(err, bootpath.ErrTooFewClusters):
		return fmt.Errorf("column %q: %w", j.Spec.Cluster, err)
	case errors.Is(err, bootpath.ErrOrdered):
		return fmt.Errorf("%w (without --stream, the order does not matter)", err)
	}
	return err
}
