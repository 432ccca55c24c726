package main

import (
	"errors"
	"fmt"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/fitting"
	"github.com/sgdboot/sgdboot/internal/report"
)

// outputFlags are those that fit and merge share.
type outputFlags struct {
	Format   string  `enum:"table,json,csv" default:"table" help:"One of ${enum}."`
	Level    float64 `default:"0.95" help:"The confidence level."`
	Interval *string `enum:"normal,quantile,simultaneous,sequential" placeholder:"KIND" help:"One of ${enum}. Default: normal, or sequential with --every."`
	Horizon  *int64  `placeholder:"ROWS" help:"Sequential intervals are narrowest near so many rows. Default: the checkpoint's, or 100000."`
	Plot     string  `placeholder:"FILE.svg|png" help:"Draw the coefficients with their intervals; for a stream, their history."`
}

// method returns the kind of interval. isWatched says that interim results are printed.
func (o *outputFlags) method(isWatched bool) bootpath.Method {
	switch {
	case o.Interval != nil:
		return bootpath.Method(*o.Interval)
	case isWatched:
		return bootpath.Sequential
	}
	return bootpath.Normal
}

func (o *outputFlags) check(isWatched bool) error {
	switch {
	case o.Horizon != nil && o.method(isWatched) != bootpath.Sequential:
		return errors.New("--horizon needs --interval sequential")
	case o.Horizon != nil && *o.Horizon < 1:
		return errors.New("--horizon must be positive")
	case o.Plot != "":
		_, err := report.PlotFormat(o.Plot)
		return err
	}
	return nil
}

// newJob returns a job that has only the settings of the output.
func (o *outputFlags) newJob(isWatched bool) (*fitting.Job, error) {
	j := &fitting.Job{Interval: o.method(isWatched), Level: o.Level}
	if o.Horizon != nil {
		j.Config.Horizon = *o.Horizon
	}
	if !(o.Level > 0 && o.Level < 1) {
		return nil, fmt.Errorf("--level is %v, and must lie between 0 and 1, such as 0.95", o.Level)
	}
	return j, nil
}

// An output takes a run's reports and notes.
type output struct {
	console *console
	bar     *progress
	printer report.Printer
	plot    string
	history *report.History // nil without a plot
}

func (o *outputFlags) open(c *console) *output {
	out := &output{console: c, bar: newProgress(c.err), printer: report.Printer{Out: c.out, Format: o.Format}, plot: o.Plot}
	if o.Plot != "" {
		out.history = new(report.History)
	}
	return out
}

func (o *output) note(text string) {
	o.bar.clear()
	o.console.say(text)
}

func (o *output) show(reports ...*report.Report) error {
	o.bar.clear()
	return o.printer.Print(reports...)
}

// finish shows the last reports, and returns the error of any result that is not among them.
func (o *output) finish(reports []*report.Report, failure error) error {
	if len(reports) == 0 {
		return failure
	}
	for _, r := range reports {
		for _, remark := range r.Remarks() {
			if o.printer.Format == "csv" { // It has no place for them.
				o.note(remark)
			}
		}
	}
	err := o.show(reports...)
	if err == nil && o.history != nil {
		o.history.Add(reports...)
		err = o.history.Plot(o.plot)
	}
	return errors.Join(failure, err)
}
