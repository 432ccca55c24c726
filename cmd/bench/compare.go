package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/klauspost/cpuid/v2"
	"gonum.org/v1/gonum/stat"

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
	ratios := map[string][]float64{}
	err := c.Comparison.Run(context.Background(), func(m bench.Match) {
		unit, verdict := 1e6, ""
		if m.Fits {
			unit = 1
		}
		if m.Ours/m.Theirs < m.Target {
			verdict = ", missed"
		}
		matches, ratios[m.Suite] = append(matches, m), append(ratios[m.Suite], m.Ours/m.Theirs)
		fmt.Printf("| %s | %s | %s | %.4g | %.4g | %.2f | %g%s |\n", m.Suite, m.Work, m.Peer, m.Ours/unit, m.Theirs/unit, m.Ours/m.Theirs, m.Target, verdict)
	})
	fmt.Println()
	for _, suite := range slices.Sorted(maps.Keys(ratios)) {
		fmt.Printf("Geometric mean of %s: %.2f\n", suite, stat.GeometricMean(ratios[suite], nil))
	}
	if err != nil || c.Plot == "" {
		return err
	}
	return bench.PlotMatches(matches, c.Plot)
}
