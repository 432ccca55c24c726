// Package demo shows each engine at work: the SGD engine on the paper's
// mixture, and the exact one on a real data set that is built into the program.
package demo

import (
	"context"

	"github.com/sgdboot/sgdboot/internal/report"
)

// A Part is one fit. Run explains the result in the report's notes.
type Part struct {
	Title string
	Run   func(context.Context) (*report.Report, error)
}

// Parts are in the order in which they are shown.
var Parts = []Part{{mixtureTitle, fitMixture}, {visitsTitle, fitVisits}}
