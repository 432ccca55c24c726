package main

import (
	"io"
	"os"
	"slices"

	"github.com/sgdboot/sgdboot/internal/fitting"
	"github.com/sgdboot/sgdboot/internal/report"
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
	bar := newProgress(c.err)
	defer bar.clear()
	fromPipe := isPipe(in)
	in, job.Config.Progress = bar.reading(in), bar.rows
	if fromPipe {
		in = table.Pipe{Reader: in}
	}
	if f.Checkpoint != "" {
		surviveClosedOutput()
	}
	job.Spec.Note = func(text string) {
		bar.clear()
		c.say(text)
	}
	printer := report.Printer{Out: c.out, Format: f.Format}
	show := func(r *report.Report) error {
		bar.clear()
		return printer.Print(r)
	}
	var history *report.History
	if f.Plot != "" {
		history = new(report.History)
	}

	var last *report.Report
	if f.Stream {
		last, err = job.Stream(c.ctx, in, fitting.Streaming{Every: f.Every, Interim: show, History: history,
			Checkpoint: f.Checkpoint, SaveEvery: f.CheckpointEvery, NewRows: f.NewRows})
	} else {
		last, err = job.Table(c.ctx, in)
	}
	if err != nil {
		return err
	}
	for _, note := range slices.Concat(last.Reasons(), last.Notes) {
		if f.Format == "csv" { // it has no place for them
			job.Spec.Note(note)
		}
	}
	if err := show(last); err != nil || history == nil {
		return err
	}
	history.Add(last)
	return history.Plot(f.Plot)
}
