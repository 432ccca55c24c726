package fitting

import (
	"context"
	"errors"
	"fmt"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/report"
	"github.com/sgdboot/sgdboot/internal/table"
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
	if sample.Design.SecondCluster != "" {
		return errors.New("--absorb takes one column in --cluster, since its correction for leverage is for one-way clusters")
	}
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
