package fitting

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/plain"
	"github.com/sgdboot/sgdboot/internal/report"
	"github.com/sgdboot/sgdboot/internal/table"
	"github.com/sgdboot/sgdboot/kernel"
)

// maxAbsorbedCells limits the rows times the terms beside absorbed factors. They then take 4 GiB.
const maxAbsorbedCells = 1 << 29

// checkAbsorbedResults refuses what absorbed factors allow only for one outcome.
func (j *Job) checkAbsorbedResults(outcomes int) error {
	switch {
	case len(j.Spec.Absorb) == 0 || outcomes == 1:
	case j.Effects:
		return fmt.Errorf("--effects writes those of one outcome, and --y names %d", outcomes)
	case j.Interval == bootpath.Simultaneous:
		return errors.New("with --absorb, simultaneous intervals take one outcome, since the correlation between outcomes is not estimated")
	}
	return nil
}

// absorb fits the rows with the factors X[first:end] absorbed.
func (j *Job) absorb(ctx context.Context, sample *table.Sample, first, end int) (*bootpath.Absorbed, []bootpath.Factor, error) {
	cfg, err := j.config(sample.Design.Without(first, end))
	if err != nil {
		return nil, nil, err
	}
	if n := sample.Counts.Used(); n*int64(len(cfg.Names)) > maxAbsorbedCells {
		return nil, nil, fmt.Errorf("absorbing a factor holds the table in memory, and %d rows of %d other terms are past its limit of %d cells; "+
			"give more factors to --absorb", n, len(cfg.Names), maxAbsorbedCells)
	}
	rows, factors, err := sample.Split(first, end)
	if err != nil {
		return nil, nil, err
	}
	cfg.Paths = j.Settings.Paths // Effects have a default of their own.
	fit, err := bootpath.FitAbsorbed(ctx, j.Settings.model(0), rows, factors, cfg)
	return fit, factors, err
}

func (j *Job) fitAbsorbed(ctx context.Context, sample *table.Sample, f *report.Fit) error {
	columns := len(sample.Design.X)
	fit, factors, err := j.absorb(ctx, sample, columns-len(j.Spec.Absorb), columns)
	if err != nil {
		return err
	}
	if f.Result, f.Absorbed = fit.Result, factors; j.Effects {
		f.Effects, err = fit.Effects(ctx)
	}
	return err
}

// canAbsorbUnasked reports whether absorbing a large factor would honour every setting.
func (j *Job) canAbsorbUnasked() bool {
	s := &j.Settings
	isPlain := (s.Model == "linear" || s.Model == "poisson") && s.Penalty == "" && !j.Spec.NoIntercept && j.Selection == nil && len(j.Spec.Absorb) == 0
	choosesEngine := s.Engine != "" || s.Steps != nil || s.Start != nil
	choosesReplicates := s.Precision != 0 && s.Precision != 64 || s.Multiplier != "" && s.Multiplier != kernel.TwoPoint.String()
	mayJoinOutcomes := j.Interval == bootpath.Simultaneous && strings.Contains(j.Spec.Y, ",")
	return isPlain && !choosesEngine && !choosesReplicates && !mayJoinOutcomes
}

// shouldAbsorbLargeFactor leaves a table to dense rows, which can stay on disk, if they can take it and its other terms would fill over 1 GiB.
func shouldAbsorbLargeFactor(sample *table.Sample) bool {
	const maxCellsByChoice = 1 << 27
	d, j := sample.Design, sample.LargeFactor
	return j >= 0 && (d.TermCount() > bootpath.MaxColumns || sample.Counts.Used()*int64(d.Without(j, j+1).TermCount()) <= maxCellsByChoice)
}

// fitLargeFactor gives the terms that dense rows would, in a time that does not depend on the factor's levels.
func (j *Job) fitLargeFactor(ctx context.Context, sample *table.Sample, f *report.Fit) error {
	column := sample.LargeFactor
	fit, factors, err := j.absorb(ctx, sample, column, column+1)
	if err != nil {
		return err
	}
	res, err := fit.AsColumns(ctx)
	if err != nil {
		return err
	}
	note := fmt.Sprintf("%s has %d levels, so it was absorbed: the errors of its terms and the intercept come from %d replicates",
		plain.Text(factors[0].Name), len(factors[0].Levels), res.Paths)
	if len(fit.Dropped) > 0 {
		note += ", and its terms count as the earliest"
	}
	if sample.Design.TermCount() <= bootpath.MaxColumns {
		note += "; --engine exact computes them all, slowly"
	}
	f.Notes = []string{note}
	f.Result, err = sample.Design.MoveBack(column, res)
	return err
}
