package bootpath_test

import (
	"testing"

	"github.com/sgdboot/sgdboot/bootpath"
)

// shopTruth holds the effects that shopVisits simulates, in the order of shopEffects.
var shopTruth = []float64{20, 32, 10, 15}

// shopStream returns a stream of the visits, with that many of the columns.
func shopStream(t *testing.T, visits []visit, columns int, cfg bootpath.Config) *bootpath.MetricStream {
	t.Helper()
	cfg.Names = visitColumns[:columns]
	s, err := bootpath.NewMetricStream(visitMetrics, columns, cfg)
	noError(t, err)
	addVisits(t, s, visits, columns)
	return s
}

func addVisits(t *testing.T, s *bootpath.MetricStream, visits []visit, columns int) {
	t.Helper()
	for _, v := range visits {
		row := v.row()
		row.X = row.X[:columns]
		noError(t, s.Add(row))
	}
}

func TestTheExperimentsRecipesRecoverTheTruth(t *testing.T) {
	skipIfShort(t)
	visits := shopVisits(80_000, 2)
	eachBackend(t, bootpath.Config{Warmup: len(visits)}, func(t *testing.T, cfg bootpath.Config) {
		right, withoutWeeks := joined(t, resultsOf(t, shopStream(t, visits, 3, cfg))), joined(t, resultsOf(t, shopStream(t, visits, 2, cfg)))
		for i, e := range shopEffects(right) {
			c := sequentialOf(t, right, e.of, 0.95)
			if truth := shopTruth[i]; c.Lower > truth || c.Upper < truth || c.Upper-c.Lower > 0.7*truth {
				t.Errorf("%s is %v, and truly %v", e.name, c, truth)
			}
			if biased := sequentialOf(t, withoutWeeks, shopEffects(withoutWeeks)[i].of, 0.95); biased.Lower < shopTruth[i] {
				t.Errorf("%s is %v without the weeks, so the ramp does not test them", e.name, biased)
			}
		}
	})
}
