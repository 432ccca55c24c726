package main

import (
	"os"
	"slices"

	"github.com/sgdboot/sgdboot/internal/fitting"
	"github.com/sgdboot/sgdboot/internal/report"
)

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
	in, job.Config.Progress = bar.reading(in), bar.rows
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
			Checkpoint: f.Checkpoint, SaveEvery: f.CheckpointEvery})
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
