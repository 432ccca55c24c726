package demo

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"math"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/fitting"
	"github.com/sgdboot/sgdboot/internal/report"
	"github.com/sgdboot/sgdboot/internal/table"
)

// The data is from the RAND Corporation's Health Insurance Experiment, as
// extracted by Cameron and Trivedi (2005), Microeconometrics: Methods and
// Applications, and shipped by statsmodels, which marks it public domain.
//
// randhie.csv.gz keeps all rows and a few columns of that file: person (zper),
// visits (mdvis), coinsurance (coins, or "individual" where idp is 1), age
// (xage), female, diseases (disea) and health (hlthg, hlthf and hlthp).
//
//go:embed randhie.csv.gz
var data []byte

// visitsTitle introduces and credits the data.
const visitsTitle = `The exact engine, on real data.
Do people see a doctor less when they pay more of the bill? One row is a person's year.
Data: RAND Health Insurance Experiment (public domain; Cameron and Trivedi 2005, via statsmodels).`

// fitVisits fits yearly doctor visits, clustered by person, and explains the result in the report's notes.
func fitVisits(ctx context.Context) (*report.Report, error) {
	job := fitting.Job{
		Spec:     table.Spec{Y: "visits", Cluster: "person", Factors: []string{"coinsurance"}},
		Settings: fitting.Settings{Model: "poisson"}, Interval: bootpath.Normal, Level: 0.95,
	}
	reports, err := job.Table(ctx, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	r := reports[0]
	const name = "coinsurance=95%"
	j := slices.IndexFunc(r.Terms, func(t report.Term) bool { return t.Name == name })
	if j < 0 {
		return nil, fmt.Errorf("the fit has no term %s", name)
	}
	t := r.Terms[j]
	fewer := func(logRatio float64) float64 { return -100 * math.Expm1(logRatio) }
	r.Notes = []string{"",
		fmt.Sprintf("People who paid 95%% of the bill made %.0f%% fewer visits than those with free care (95%% interval: %.0f%% to %.0f%%).",
			fewer(t.Estimate), fewer(t.Upper), fewer(t.Lower)),
		fmt.Sprintf("The interval allows for the %d rows being repeated years of %d people.", r.N, r.Clusters),
	}
	return r, nil
}
