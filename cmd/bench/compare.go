package main

import (
	"context"
	"fmt"
	"math"

	"github.com/klauspost/cpuid/v2"

	"github.com/sgdboot/sgdboot/bench"
)

type compareCmd struct {
	Comparison bench.Comparison `embed:""`
	Plot       string           `help:"File for a plot: .svg, .png or .pdf."`
}

func (c *compareCmd) Run() error {
	fmt.Printf("%s, family %d. Speeds are millions of updates a second, or fits a second.\n\n", cpuid.CPU.BrandName, cpuid.CPU.Family)
	fmt.Println("| Suite | Work | Peer | Ours | Theirs | Ratio | Target |\n| --- | --- | --- | --- | --- | --- | --- |")
	var matches []bench.Match
	logRatios, cells := 0.0, 0.0
	err := c.Comparison.Run(context.Background(), func(m bench.Match) {
		unit, verdict := 1e6, ""
		if m.Suite == "fit" {
			unit = 1
		}
		if m.Ours/m.Theirs < m.Target {
			verdict = ", missed"
		}
		if matches = append(matches, m); m.Suite == "c" {
			logRatios, cells = logRatios+math.Log(m.Ours/m.Theirs), cells+1
		}
		fmt.Printf("| %s | %s | %s | %.4g | %.4g | %.2f | %g%s |\n", m.Suite, m.Work, m.Peer, m.Ours/unit, m.Theirs/unit, m.Ours/m.Theirs, m.Target, verdict)
	})
	if cells > 0 {
		fmt.Printf("\nGeometric mean over tuned C: %.2f\n", math.Exp(logRatios/cells))
	}
	if err != nil || c.Plot == "" {
		return err
	}
	return bench.PlotMatches(matches, c.Plot)
}
