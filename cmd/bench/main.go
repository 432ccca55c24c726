// Command bench measures the speed of sgdboot and the coverage of its intervals.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/alecthomas/kong"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/sgdboot/sgdboot/bench"
	"github.com/sgdboot/sgdboot/internal/flagtypes"
)

func main() {
	var commands struct {
		Throughput throughputCmd `cmd:"" help:"Time a stream, in updates a second."`
		Fit        fitCmd        `cmd:"" help:"Time Fit with the zero Config."`
		Absorbed   absorbedCmd   `cmd:"" help:"Time FitAbsorbed."`
		Coverage   coverageCmd   `cmd:"" help:"Measure the coverage of 95% intervals in one setting."`
		Sequential sequentialCmd `cmd:"" help:"Measure how often 95% intervals miss at some look, in one watched experiment."`
		Network    networkCmd    `cmd:"" help:"Measure the coverage of 95% intervals for a neural network's predictions."`
		Paper      paperCmd      `cmd:"" help:"Repeat Tables 1 to 4 of the paper."`
		Drift      driftCmd      `cmd:"" help:"Compare the default precision with float64 on a long stream."`
		Compare    compareCmd    `cmd:"" help:"Time sgdboot beside its peers."`
		Sparse     sparseCmd     `cmd:"" help:"Time the selection of columns, or study its convergence or coverage."`
	}
	parsed := kong.Parse(&commands, kong.Name("bench"), flagtypes.DecimalIntegers(), kong.Description("Measures the speed of sgdboot and the coverage of its intervals."))
	parsed.FatalIfErrorf(parsed.Run())
}

func printJSON(v any) error { return json.NewEncoder(os.Stdout).Encode(v) }

// newProgress returns a function that moves a bar by one, on a terminal only.
func newProgress(total int) func() {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return func() {}
	}
	bar := progressbar.Default(int64(total))
	return func() { _ = bar.Add(1) } // a broken bar is no reason to stop
}

type throughputCmd struct{ bench.Load }

func (c *throughputCmd) Run() error {
	rate, err := bench.Throughput(c.Load)
	if err != nil {
		return err
	}
	return printJSON(rate)
}

type fitCmd struct {
	Table   bench.Table `embed:""`
	Threads int         `default:"1" help:"Goroutines."`
	Stream  bool        `help:"Time a Stream in place of Fit."`
}

func (c *fitCmd) Run() error {
	seconds, err := bench.TimeFit(context.Background(), c.Table, c.Threads, c.Stream)
	if err != nil {
		return err
	}
	return printJSON(map[string]float64{"seconds": seconds})
}

type absorbedCmd struct {
	Panel bench.Panel `embed:""`
}

func (c *absorbedCmd) Run() error {
	seconds, err := c.Panel.Time(context.Background())
	if err != nil {
		return err
	}
	return printJSON(map[string]float64{"seconds": seconds})
}

type coverageCmd struct {
	Study bench.Study `embed:""`
}

func (c *coverageCmd) Run() error {
	coverage, err := c.Study.Run(context.Background(), newProgress(c.Study.Reps))
	if err != nil {
		return err
	}
	return printJSON(coverage)
}

type sequentialCmd struct {
	Looks bench.Looks `embed:""`
}

func (c *sequentialCmd) Run() error {
	misses, err := c.Looks.Run(context.Background(), newProgress(c.Looks.Reps))
	if err != nil {
		return err
	}
	return printJSON(misses)
}

type paperCmd struct {
	Reps int    `help:"Runs for each cell (default: the paper's 6000 and 3000)."`
	Plot string `default:"coverage.svg" help:"File for the plot: .svg, .png or .pdf."`
}

func (c *paperCmd) Run() error {
	cells, total := bench.PaperCells(c.Reps), 0
	for _, cell := range cells {
		total += cell.Reps
	}
	if err := bench.RunPaper(context.Background(), cells, newProgress(total)); err != nil {
		return err
	}
	fmt.Print(bench.PaperTables(cells))
	return bench.PlotPaper(cells, c.Plot)
}

type driftCmd struct {
	LongRun bench.LongRun `embed:""`
}

func (c *driftCmd) Run() error {
	drift, err := c.LongRun.Run()
	if err != nil {
		return err
	}
	return printJSON(drift)
}
