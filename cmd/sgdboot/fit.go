package main

import (
	"io"
	"os"

	"github.com/sgdboot/sgdboot/internal/fitting"
	"github.com/sgdboot/sgdboot/internal/table"
)

// isPipe reports whether another process, or a terminal, writes in while it is read.
func isPipe(in io.Reader) bool {
	file, ok := in.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && !info.Mode().IsRegular()
}

func (f *fitCommand) Run(c *console) error {
	job, err := f.job()
	if err != nil {
		return err
	}
	in := c.in
	if f.File != "-" {
		file, err := os.Open(f.File)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		in = file
	}
	if err := f.checkEffectsFile(in); err != nil {
		return err
	}
	out := f.Output.open(c)
	defer out.bar.clear()
	fromPipe := isPipe(in)
	in, job.Config.Progress, job.Spec.Note = out.bar.reading(in), out.bar.rows, out.note
	if fromPipe {
		in = table.Pipe{Reader: in}
	}
	if f.Checkpoint != "" {
		surviveClosedOutput()
	}
	if !f.Stream {
		reports, err := job.Table(c.ctx, in)
		if err := out.finish(reports, err); err != nil || f.Effects == "" {
			return err
		}
		return writeEffects(f.Effects, reports[0])
	}
	return out.finish(job.Stream(c.ctx, in, fitting.Streaming{Every: f.Every, Interim: out.show, History: out.history,
		Checkpoint: f.Checkpoint, SaveEvery: f.CheckpointEvery, NewRows: f.NewRows}))
}
