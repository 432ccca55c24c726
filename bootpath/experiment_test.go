package bootpath_test

import (
	"math"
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

func latencyStream(t *testing.T, columns int, cfg bootpath.Config) *bootpath.Stream {
	t.Helper()
	cfg.Names = visitColumns[:columns]
	s, err := bootpath.NewStream(visitMetrics[5].Model, columns, cfg)
	noError(t, err)
	return s
}

func addLatencies(t *testing.T, s *bootpath.Stream, visits []visit, columns int) {
	t.Helper()
	for _, v := range visits {
		if row := v.row(); !math.IsNaN(v.latency) {
			noError(t, s.Add(bootpath.Row{X: row.X[:columns], Y: v.latency, Cluster: row.Cluster}))
		}
	}
}

// Two replicas start without the second week's column, add it when that begins, and are merged from their checkpoints.
func TestReplicasThatAddAPeriod(t *testing.T) {
	visits := shopVisits(8000, 3)
	eachBackend(t, bootpath.Config{Warmup: 4096}, func(t *testing.T, cfg bootpath.Config) {
		total, latencies := shopStream(t, nil, 3, cfg), latencyStream(t, 3, cfg)
		for replica := range 2 {
			var weeks [2][]visit
			for i := replica; i < len(visits); i += 2 {
				weeks[int(visits[i].week2)] = append(weeks[int(visits[i].week2)], visits[i])
			}
			s, loaded := shopStream(t, weeks[0], 2, cfg), shopStream(t, nil, 3, cfg)
			noError(t, s.AddColumns("week2"))
			addVisits(t, s, weeks[1], 3)
			own := latencyStream(t, 2, cfg)
			addLatencies(t, own, weeks[0], 2)
			noError(t, own.AddColumns("week2"))
			addLatencies(t, own, weeks[1], 3)
			noError(t, latencies.Merge(own))
			data, err := s.MarshalBinary()
			noError(t, err)
			noError(t, loaded.UnmarshalBinary(data))
			noError(t, total.Merge(loaded))
			wantError(t, total.Merge(s), bootpath.ErrMismatch, "metric users", "already holds")
		}
		// Forgetting moves a far quantile of so few rows, so that is compared with streams of its own.
		results := resultsOf(t, total)
		noError(t, results[5].Err)
		wantClose(t, results[5].Result, resultOf(t, latencies), 1e-6, 1e-6)
		cfg.Warmup = len(visits) + 1 // so that no row is forgotten
		got, want := joined(t, results[:5]), joined(t, resultsOf(t, shopStream(t, visits, 3, cfg))[:5])
		if wantClose(t, got, want, 0.25, 0.1); got.N != want.N || total.Rows() != want.N {
			t.Errorf("%d rows, want %d", got.N, want.N)
		}
	})
}
