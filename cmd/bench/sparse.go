package main

import (
	"cmp"
	"context"

	"github.com/sgdboot/sgdboot/bench/sparsestudy"
	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/sparse"
)

type sparseCmd struct {
	N         int     `default:"2000" help:"Rows."`
	D         int     `default:"5000" help:"Columns."`
	K         int     `default:"40" help:"Columns that matter."`
	C         float64 `help:"Correlation between columns."`
	Chain     bool    `help:"Correlate the columns as an AR(1) sequence."`
	Logistic  bool    `help:"Draw a binary outcome."`
	Noiseless bool    `help:"Add no noise to a linear outcome."`
	Uniform   bool    `help:"Draw coefficients from (-2, 2), as the SVRG-HT paper does."`

	Size    int  `help:"Columns to select (default: by extended BIC)."`
	Weak    bool `help:"Use the criterion for weak signals."`
	Reps    int  `help:"Samples (default: 3, or 2000 for --coverage)."`
	Threads int  `default:"1" help:"Goroutines."`

	Coverage bool   `xor:"study" help:"Measure the coverage of intervals after selection."`
	Reuse    bool   `help:"With --coverage, select and bootstrap on the same rows, to show the harm."`
	Plot     string `xor:"study" placeholder:"FILE" help:"Plot error against passes for SVRG-HT and its baselines: .svg, .png or .pdf."`
	Passes   int    `default:"100" help:"Passes for --plot."`
}

func (c *sparseCmd) Run() error {
	result, err := c.study(context.Background())
	if err != nil {
		return err
	}
	return printJSON(result)
}

func (c *sparseCmd) study(ctx context.Context) (any, error) {
	p := sparsestudy.Problem{N: c.N, D: c.D, K: c.K, C: c.C, Chain: c.Chain, Logistic: c.Logistic, Noiseless: c.Noiseless, Uniform: c.Uniform}
	cfg := sparse.Config{Size: c.Size, Weak: c.Weak, Fit: bootpath.Config{Threads: c.Threads, Paths: 255}}
	switch {
	case c.Coverage:
		return sparsestudy.Cover(ctx, p, cfg, cmp.Or(c.Reps, 2000), c.Reuse)
	case c.Plot != "":
		curves, err := sparsestudy.Converge(ctx, p, c.Passes)
		if err != nil {
			return nil, err
		}
		return curves, sparsestudy.PlotCurves(p, curves, c.Plot)
	}
	return sparsestudy.Measure(ctx, p, cfg, cmp.Or(c.Reps, 3))
}
