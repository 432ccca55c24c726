// Sgdboot fits models to CSV files and streams, and prints bootstrap confidence intervals.
//
// Usage:
//
//	sgdboot demo
//	sgdboot fit FILE|- --model MODEL [--y COLUMN] [flags]
//	sgdboot merge CHECKPOINT... [flags]
//
// See sgdboot fit --help, and docs/command.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/sgdboot/sgdboot/internal/demo"
	"github.com/sgdboot/sgdboot/internal/flagtypes"
	"github.com/sgdboot/sgdboot/internal/report"
)

// Exit statuses.
const (
	failed      = 1
	misused     = 2
	interrupted = 130
)

type commands struct {
	Demo  demoCommand  `cmd:"" help:"Fit the paper's mixture and a real data set, and explain the results."`
	Fit   fitCommand   `cmd:"" help:"Fit a model to a CSV file or a stream, and print confidence intervals."`
	Merge mergeCommand `cmd:"" help:"Merge the checkpoints of replicas, and print the result for all their rows."`
}

// A console is what a command runs in.
type console struct {
	ctx      context.Context
	in       io.Reader
	out, err io.Writer
}

func (c *console) say(text string) { fmt.Fprintln(c.err, "sgdboot:", text) }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(&console{untilHangUp(ctx), os.Stdin, os.Stdout, os.Stderr}, os.Args[1:]))
}

func run(c *console, args []string) int {
	parser := kong.Must(new(commands), kong.Name("sgdboot"), flagtypes.DecimalIntegers(), kong.Writers(c.out, c.err),
		kong.Description("Confidence intervals for models fitted by SGD or exactly, from an online bootstrap."))
	command, err := parser.Parse(args)
	if err != nil {
		c.say(err.Error() + "; see sgdboot --help or sgdboot fit --help")
		return misused
	}
	switch err := command.Run(c); {
	case errors.Is(err, context.Canceled):
		c.say("interrupted")
		return interrupted
	case err != nil:
		for line := range strings.SplitSeq(err.Error(), "\n") { // Each result may have its own.
			c.say(line)
		}
		return failed
	}
	return 0
}

type demoCommand struct{}

func (demoCommand) Run(c *console) error {
	for i, part := range demo.Parts {
		r, err := part.Run(c.ctx)
		if err != nil {
			return err
		}
		if i > 0 {
			fmt.Fprintln(c.out)
		}
		fmt.Fprintf(c.out, "%d. %s\n\n", i+1, part.Title)
		if err := (&report.Printer{Out: c.out}).Print(r); err != nil {
			return err
		}
	}
	return nil
}
