package bench

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
)

// RunPaper fills in our coverage in every cell. done is called after each run of each cell, from any goroutine.
// A cell with a burn-in has the same paths as its twin without one, so the two share their runs.
func RunPaper(ctx context.Context, cells []Cell, done func()) (err error) {
	twinOf := func(c *Cell) int {
		twin := c.Study
		twin.BurnIn = !twin.BurnIn
		return slices.IndexFunc(cells, func(other Cell) bool { return other.Study == twin })
	}
	for i := 0; i < len(cells) && err == nil; i++ {
		switch c, twin := &cells[i], twinOf(&cells[i]); {
		case twin < 0:
			c.Ours, err = c.Run(ctx, done)
		case !c.BurnIn:
			c.Ours, cells[twin].Ours, err = c.runWithTwin(ctx, cells[twin].Study, done)
		}
	}
	return err
}

func (s Study) runWithTwin(ctx context.Context, twin Study, done func()) (plain, burnt Coverage, err error) {
	set, err := s.prepare()
	if err != nil {
		return plain, burnt, err
	}
	twinSet, err := twin.prepare()
	if err != nil {
		return plain, burnt, err
	}
	runs, twinRuns := newRuns(s.Reps), newRuns(s.Reps)
	s.eachRun(ctx, &set, func(rep int, rows bootpath.Rows, cfg bootpath.Config) {
		res, err := bootpath.Fit(ctx, set.model, rows, cfg)
		runs.record(rep, &set, res, err)
		done()
		cfg.Manual = twinSet.cfg.Manual
		res, err = withBurnIn(ctx, set.model, rows, cfg, res)
		twinRuns.record(rep, &twinSet, res, err)
		done()
	})
	if plain, err = runs.coverage(ctx); err == nil {
		burnt, err = twinRuns.coverage(ctx)
	}
	return plain, burnt, err
}

// withBurnIn returns the fit for cfg, given the one without its burn-in or nil. It takes only the
// burn-in's steps again, and removes their iterates from each path's mean. If the basin filter
// dropped a path, the replicates no longer tell which is which, and it takes all the steps.
func withBurnIn(ctx context.Context, model bootpath.Model, rows bootpath.Rows, cfg bootpath.Config, whole *bootpath.Result) (*bootpath.Result, error) {
	if whole == nil || whole.Kept < whole.Paths {
		return bootpath.Fit(ctx, model, rows, cfg)
	}
	n, d := rows.Dims()
	early, earlyRows := cfg, cfg.Manual.BurnIn*cfg.Batch
	early.Manual = &bootpath.SGD{C: cfg.Manual.C, Alpha: cfg.Manual.Alpha}
	start, err := bootpath.Fit(ctx, model, bootpath.Rows{X: rows.X.(*mat.Dense).Slice(0, earlyRows, 0, d), Y: rows.Y[:earlyRows]}, early)
	if err != nil {
		return bootpath.Fit(ctx, model, rows, cfg)
	}
	share, means := float64(earlyRows)/float64(n), kernel.NewMatrix[float64](d, 1+whole.Paths)
	later := func(all, first float64) float64 { return (all - share*first) / (1 - share) }
	all, first := whole.Replicates(), start.Replicates()
	for j := range d {
		lanes := means.Row(j)
		lanes[0] = later(whole.Estimate[j], start.Estimate[j])
		for b := range whole.Paths {
			lanes[1+b] = later(all.At(b, j), first.At(b, j))
		}
	}
	return bootpath.Lanes[float64]{Estimates: means, Rows: whole.N}.Result()
}
