package bootpath_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
	"github.com/sgdboot/sgdboot/models"
)

var laws = []kernel.Law{bootpath.TwoPoint, bootpath.Uniform, bootpath.Exponential, bootpath.Poisson}

// manualConfig has steps that are small enough for every reference, and paths that cross a tile's edge.
func manualConfig(ref reference) bootpath.Config {
	return bootpath.Config{Paths: 70, Seed: 5, Start: ref.start, Precision: 64, Threads: 1, Manual: &bootpath.SGD{C: 0.05, Alpha: 0.55}}
}

func wantVerdict(t *testing.T, s *bootpath.Stream, want *verdict) {
	t.Helper()
	res, err := s.Result()
	if want == nil {
		wantError(t, err, bootpath.ErrTooFewRows, "burn-in")
		return
	}
	noError(t, err)
	at, tolerance := fmt.Sprintf("after %d rows, ", res.N), 1e-9
	if res.Precision != 64 {
		tolerance = 0.01 * floats.Min(want.se)
	}
	if res.Kept != want.kept {
		t.Fatalf("%s%d paths were kept, want %d", at, res.Kept, want.kept)
	}
	wantNear(t, at+"estimate", res.Estimate, want.estimate, tolerance)
	wantNear(t, at+"replicates", res.Replicates().RawMatrix().Data, want.replicates, tolerance)
	if res.Clusters > 0 {
		return // the paper has no correction for few clusters
	}
	wantNear(t, at+"standard errors", res.SE, want.se, tolerance)
	wantNear(t, at+"covariance", mat.DenseCopyOf(res.Covariance()).RawMatrix().Data, want.covariance, tolerance*floats.Max(want.se))
	for method, limits := range map[bootpath.Method][]float64{bootpath.Normal: want.normal, bootpath.Quantile: want.quantile} {
		if limits != nil {
			c, err := res.Interval(slices.Repeat([]float64{1}, len(res.Estimate)), method, verdictLevel)
			noError(t, err)
			wantNear(t, at+string(method)+" interval", []float64{c.Lower, c.Upper}, limits, tolerance)
		}
	}
}

// followOracle compares a stream on each back end with the oracle, after every given number of rows and at the end.
func followOracle(t *testing.T, ref reference, rows bootpath.Rows, cfg bootpath.Config, every int) *verdict {
	return followOracleBy(t, ref, rows, cfg, every, func(i int) bootpath.Row { return rowOf(rows, i) })
}

// followOracleBy is followOracle for a stream that gets the same rows in another form.
func followOracleBy(t *testing.T, ref reference, rows bootpath.Rows, cfg bootpath.Config, every int, rowAt func(int) bootpath.Row) (last *verdict) {
	o, verdicts := newOracle(ref, cfg), map[int]*verdict{}
	for i, s := range ref.samples(rows) {
		if o.add(s); (i+1)%every == 0 || i+1 == len(rows.Y) {
			last = o.verdict()
			verdicts[i] = last
		}
	}
	eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) {
		_, width := rows.Dims()
		s := testkit.Must(bootpath.NewStream(ref.model, width, cfg))
		for i := range rows.Y {
			noError(t, s.Add(rowAt(i)))
			if want, ok := verdicts[i]; ok {
				wantVerdict(t, s, want)
			}
		}
	})
	return last
}

func TestManualMatchesOracleAfterEverySample(t *testing.T) {
	eachReference(t, func(t *testing.T, ref reference) {
		for _, law := range laws {
			t.Run(law.String(), func(t *testing.T) {
				cfg, n := manualConfig(ref), 40
				if cfg.Multiplier = law; law == bootpath.TwoPoint {
					n = 270 // past the first block
				}
				followOracle(t, ref, ref.rows(shortOr(20, n), extras{}), cfg, 1)
			})
		}
	})
}

func TestManualSettingsMatchOracle(t *testing.T) {
	cases := []struct {
		name                       string
		rows, every, batch, burnIn int
		perRow                     bool
		extras                     extras
	}{
		{name: "batch of 5", rows: 23, every: 1, batch: 5},
		{name: "batch of 7 by row", rows: 600, every: 151, batch: 7, perRow: true},
		{name: "batch longer than a block", rows: 700, every: 299, batch: 300},
		{name: "batch of 16", rows: 50, every: 1, batch: 16},
		{name: "burn-in", rows: 30, every: 1, burnIn: 11},
		{name: "burn-in of a whole block", rows: 300, every: 128, burnIn: 256},
		{name: "burn-in of batches", rows: 400, every: 51, batch: 3, burnIn: 101},
		{name: "weights and offsets", rows: 300, every: 100, extras: extras{weights: true, offsets: true}},
		{name: "weighted batches", rows: 300, every: 99, batch: 4, extras: extras{weights: true, offsets: true}},
		{name: "long weighted batches", rows: 2400, every: 1111, batch: 24, burnIn: 13, extras: extras{weights: true, offsets: true}},
		{name: "clusters", rows: 300, every: 99, batch: 4, extras: extras{clusters: 17}},
		{name: "past a move of the anchor", rows: 2400, every: 2048},
		{name: "burn-in past a move of the anchor", rows: 2400, every: 2100, burnIn: 2070},
	}
	eachReference(t, func(t *testing.T, ref reference) {
		for i, c := range cases[:shortOr(5, len(cases))] {
			for _, law := range []kernel.Law{bootpath.TwoPoint, laws[1+i%3]} {
				t.Run(c.name+"/"+law.String(), func(t *testing.T) {
					cfg := manualConfig(ref)
					cfg.Multiplier, cfg.Batch, cfg.Manual.BurnIn, cfg.Manual.PerRow = law, c.batch, c.burnIn, c.perRow
					if c.rows > 1000 {
						cfg.Paths = 20
					}
					followOracle(t, ref, ref.rows(c.rows, c.extras), cfg, c.every)
				})
			}
		}
	})
}

func TestManualFloat32MatchesOracle(t *testing.T) {
	eachReference(t, func(t *testing.T, ref reference) {
		if !ref.smoothConvex {
			t.Skip("rounding can move a path across a kink or into another basin")
		}
		for i, law := range laws[:shortOr(1, len(laws))] {
			cfg := manualConfig(ref)
			cfg.Precision, cfg.Multiplier, cfg.Batch, cfg.Paths = 32, law, 1+15*(i%2), 30
			t.Run(law.String(), func(t *testing.T) {
				followOracle(t, ref, ref.rows(20, extras{}), cfg, 1)
				followOracle(t, ref, ref.rows(shortOr(2100, 4500), extras{}), cfg, 1111)
			})
		}
	})
}

// Wide rows look further ahead, and cross the edges of the kernels' vectors.
func TestManualMatchesOracleOnWideRows(t *testing.T) {
	for _, width := range shortOr([]int{33}, []int{7, 8, 15, 16, 33, 70}) {
		rows, r := logistic.rows(shortOr(40, 280), extras{}), rand.New(rand.NewPCG(3, 4))
		for range width - features {
			rows = withColumn(rows, func(int, []float64) float64 { return r.NormFloat64() })
		}
		for _, precision := range []int{32, 64} {
			cfg := manualConfig(logistic)
			cfg.Start, cfg.Paths, cfg.Precision = make([]float64, width+1), 20, precision
			t.Run(fmt.Sprint(width, "/", precision), func(t *testing.T) { followOracle(t, logistic, rows, cfg, 133) })
		}
	}
}

func TestBasinFilterMatchesOracle(t *testing.T) {
	cfg := manualConfig(mixture)
	// Large steps from near the saddle send paths to both minima.
	cfg.Start, cfg.Multiplier, cfg.Batch = []float64{0.01, -0.04, 0.3}, bootpath.Uniform, 2
	cfg.Manual = &bootpath.SGD{C: 1, Alpha: 47.0 / 92, Radius: 1}
	rows := mixture.rows(800, extras{})
	filtered := followOracle(t, mixture, rows, cfg, 100)
	cfg.Manual.Radius = 0
	all := followOracle(t, mixture, rows, cfg, 800)
	if filtered.kept == cfg.Paths || filtered.se[0] > all.se[0]/3 {
		t.Errorf("the filter kept %d of %d paths, and took the standard error from %v to %v", filtered.kept, cfg.Paths, all.se[0], filtered.se[0])
	}
}

// The draws are the engine's own, so they are read off the main path. Every
// other path must then have seen the same draws, times its multiplier.
func TestDisturbanceMatchesOracle(t *testing.T) {
	const variance, steps = 0.1, 200
	for i, law := range laws[:shortOr(1, len(laws))] {
		cfg := manualConfig(mixture)
		cfg.Multiplier, cfg.Batch, cfg.Paths = law, 5-4*(i%2), 20
		rows := mixture.rows(steps*cfg.Batch, extras{})
		samples := mixture.samples(rows)
		eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) {
			s := testkit.Must(bootpath.NewStream(models.Mixture{Variance: mixtureVariance, Disturbance: variance}, features, cfg))
			o, calm := newOracle(mixture, cfg), newOracle(mixture, bootpath.Config{Start: cfg.Start, Batch: cfg.Batch, Manual: cfg.Manual})
			var draws []float64
			for n := 1; n <= steps; n++ {
				noError(t, s.Update(span(rows, (n-1)*cfg.Batch, n*cfg.Batch)))
				step := samples[(n-1)*cfg.Batch : n*cfg.Batch]
				copy(calm.theta[0], o.theta[0])
				for _, sample := range step {
					calm.add(sample)
				}
				for j, mean := range resultOf(t, s).Estimate {
					iterate := float64(n)*mean - float64(n-1)*o.mean[0][j]
					o.disturbance[j] = (calm.theta[0][j] - iterate) / o.gamma(n)
				}
				for _, sample := range step {
					o.add(sample)
				}
				wantVerdict(t, s, o.verdict())
				draws = append(draws, o.disturbance...)
			}
			// Each is allowed four of its standard errors.
			mean, got := stat.MeanVariance(draws, nil)
			want, count := variance/float64(cfg.Batch), float64(len(draws))
			wantNear(t, "mean of the draws", []float64{mean}, []float64{0}, 4*math.Sqrt(want/count))
			wantNear(t, "variance of the draws", []float64{got}, []float64{want}, 4*want*math.Sqrt(2/count))
		})
	}
}

func TestManualFitIsAStream(t *testing.T) {
	rows := logistic.rows(shortOr(600, 9000), extras{weights: true})
	eachBackend(t, manualConfig(logistic), func(t *testing.T, cfg bootpath.Config) {
		wantSameBits(t, fit(t, logistic.model, rows, cfg), resultOf(t, streamOf(t, logistic.model, rows, cfg)))
	})
}
