package bootpath_test

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

// eachFormat1 runs test on every back end for each case's record, or with -short for a quarter of the small ones.
func eachFormat1(t *testing.T, kind string, cases []goldenCase, test func(*testing.T, goldenCase, goldenRecord, bootpath.Rows)) {
	for i, c := range cases {
		if testing.Short() && (i%4 != 1 || c.data.rows > 10000) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			r, rows := readGolden[goldenRecord](t, goldenPath(1, kind, c.name)), c.data.generate()
			c.eachGoldenBackend(t, func(t *testing.T, c goldenCase) { test(t, c, r, rows) })
		})
	}
}

func (c goldenCase) fit(t *testing.T, rows bootpath.Rows) goldenAnswer {
	return goldenAnswerOf(bootpath.Fit(t.Context(), c.model, rows, c.cfg))
}

// withoutInflation undoes the factor sqrt(n / (n - rank)) that format 1's release gave to rows without clusters.
func (a goldenAnswer) withoutInflation() goldenAnswer {
	if a.Clusters == 0 && a.N > 0 {
		a.SE = floats.ScaleTo(make([]float64, len(a.SE)), math.Sqrt(1-float64(len(a.SE)-len(a.Dropped))/float64(a.N)), a.SE)
	}
	return a
}

// besidePaths limits the gaps to the release's answer where it ran paths over
// rows that are now folded. A path's step changes the scores that it meets later,
// which gives its replicate a relative error of the order of 1/sqrt(clusters).
// The estimates differ because the streams keep other samples of the forgotten rows.
func besidePaths(clusters int) answerGaps {
	order := 1 / math.Sqrt(float64(clusters))
	return answerGaps{1e-3, 0.75 * order, min(0.25, 2.5*order)}
}

// besideSlowPaths is besidePaths for shards, whose paths took steps 62 times smaller, at a fixed estimate.
func besideSlowPaths(clusters int) answerGaps {
	fast := besidePaths(clusters)
	return answerGaps{onlyRounding.estimate, fast.se / 62, fast.replicates / 62}
}

// allForgotten names the checkpoints that hold no row but in their paths. They must give the release's standard errors.
var allForgotten = []string{"late-column", "quantile", "quantile-clusters", "ridge", "mixture", "component", "gradient", "gradient-clusters", "bfloat16-by-default"}

// migrationLimits returns the gaps that an automatic stream may have at once, and after more rows.
func (c goldenCase) migrationLimits(t *testing.T, r goldenRecord, rows bootpath.Rows) (atOnce, later answerGaps) {
	if c.data.clusters > 0 {
		atOnce, later = besidePaths(c.data.clusters), besidePaths(c.data.clusters)
	} else {
		// Rows without clusters get new multipliers. The held ones, which may carry much of the
		// variance, lose their Monte Carlo error, and so does a part of the later answer.
		noise := 1 / math.Sqrt(2*float64(c.cfg.Paths))
		atOnce, later = answerGaps{0, 1.2 * noise, unchecked}, answerGaps{1e-3, 0.4 * noise, unchecked}
	}
	// The release took one step for what its quadratic models missed, and a stream now solves for
	// that. Both only come near the table's fit, so they may differ by twice the release's distance from it.
	missed := func(a goldenAnswer, stop int) (most float64) {
		table := c.fit(t, goldenSpan(rows, 0, stop))
		for j, se := range table.SE {
			if se > 0 {
				most = max(most, 2*math.Abs(a.Estimate[j]-table.Estimate[j])/se)
			}
		}
		return most
	}
	atOnce.estimate, later.estimate = onlyRounding.estimate+missed(r.AtOnce, c.stop), later.estimate+missed(r.Last, c.data.rows)
	for _, kinked := range []reference{quantile, huber} {
		if strings.HasPrefix(c.name, kinked.name) { // its bins start from the witnesses alone
			atOnce.estimate, later.estimate = atOnce.estimate+kinked.streamGaps().estimate, later.estimate+kinked.streamGaps().estimate
			later.se = max(later.se, kinked.streamGaps().se)
		}
	}
	if slices.Contains(allForgotten, c.name) {
		recolouring := 1e-4 // it now leaves alone the axes that few witnesses have
		if c.name == "ridge" || c.name == "mixture" {
			recolouring = 5e-3 // and it counts the scores' terms in theta, which the release left out
		}
		if atOnce.se = recolouring + atOnce.estimate; c.data.clusters > 0 {
			atOnce.replicates = atOnce.se
		}
	}
	return atOnce, later
}

// wantReplicatesSpread requires that the replicates give the standard errors, within three times their Monte Carlo error.
func wantReplicatesSpread(t *testing.T, what string, a goldenAnswer) {
	t.Helper()
	for j, se := range a.SE {
		spread := 0.0
		for b := range a.Kept {
			spread = math.Hypot(spread, a.deviation(b, j)/math.Sqrt(float64(a.Kept)))
		}
		if !testkit.Near(spread, se, 3*se/math.Sqrt(2*float64(a.Kept))) {
			t.Errorf("%s: the replicates of coefficient %d spread by %v, and its standard error is %v", what, j, spread, se)
		}
	}
}

func TestGoldenFormat1Streams(t *testing.T) {
	bootpath.FixOrigins(t)
	onFirstBackend := map[string]goldenAnswer{}
	eachFormat1(t, "stream", goldenStreams(), func(t *testing.T, c goldenCase, r goldenRecord, rows bootpath.Rows) {
		s, rest := c.open(t, r.Checkpoint), goldenSpan(rows, c.stop, c.data.rows)
		saved := checkpointOf(t, s)
		if formatOf(r.Checkpoint) != 1 || formatOf(saved) != stored.Format {
			t.Fatalf("format %d was saved as format %d", formatOf(r.Checkpoint), formatOf(saved))
		}
		if c.opensOnly {
			return
		}
		atOnce := goldenAnswerOf(s.Result())
		noError(t, s.Update(rest))
		later := goldenAnswerOf(s.Result())

		// A stream that is saved at once and again on the way, and has other threads, gives the same bits.
		c.cfg.Threads = 2
		again, half := c.open(t, saved), len(rest.Y)/2
		if got := goldenAnswerOf(again.Result()); !reflect.DeepEqual(got, atOnce) {
			t.Errorf("saving changed %+v to %+v", atOnce, got)
		}
		noError(t, again.Update(goldenSpan(rest, 0, half)))
		again = c.open(t, checkpointOf(t, again))
		noError(t, again.Update(goldenSpan(rest, half, len(rest.Y))))
		if got := goldenAnswerOf(again.Result()); !reflect.DeepEqual(got, later) || !bytes.Equal(checkpointOf(t, again), checkpointOf(t, s)) {
			t.Errorf("saving changed the last checkpoint, or %+v to %+v", later, got)
		}
		c.cfg.Threads = 1

		if _, known := onFirstBackend[c.name]; !known {
			onFirstBackend[c.name] = later
		}
		wantAnswer(t, "beside the first back end", later, onFirstBackend[c.name], c.acrossBackends())

		var limitAtOnce, limitLater answerGaps
		if c.cfg.Manual == nil && c.stop >= c.cfg.Warmup && c.stop > 0 {
			limitAtOnce, limitLater = c.migrationLimits(t, r, rows)
		}
		switch {
		case c.cfg.Manual != nil:
			limits := c.acrossBackends()
			if r.Last.Precision == 16 {
				limits = answerGaps{0x1p-8, 0x1p-8, 0x1p-8} // the release went on with products of eight bits
			}
			wantAnswer(t, "at once", atOnce, r.AtOnce, limits)
			wantAnswer(t, "later", later, r.Last, limits)
		case c.stop < c.cfg.Warmup || c.stop == 0:
			// No row was forgotten, so this is a stream that has never met format 1.
			if fresh := c.recordStream(t, nil); !reflect.DeepEqual(atOnce, fresh.AtOnce) || !reflect.DeepEqual(later, fresh.Last) {
				t.Errorf("got %+v and %+v, want %+v and %+v", atOnce, later, fresh.AtOnce, fresh.Last)
			}
			wantAnswer(t, "at once", atOnce, r.AtOnce, answerGaps{onlyRounding.estimate, unchecked, unchecked})
		case c.data.clusters > 0:
			wantAnswer(t, "at once", atOnce, r.AtOnce, limitAtOnce)
			wantAnswer(t, "later", later, r.Last, limitLater)
			if atOnce.DF != r.AtOnce.DF || later.DF != r.Last.DF {
				t.Errorf("the degrees of freedom are %v and %v, want %v and %v", atOnce.DF, later.DF, r.AtOnce.DF, r.Last.DF)
			}
			if c.data.alike {
				wantClustersSpan(t, c, later, rows, c.stop)
			}
		default:
			wantAnswer(t, "at once", atOnce, r.AtOnce.withoutInflation(), limitAtOnce)
			// The stored rows keep the Monte Carlo error that the paths had, and the later ones add none.
			before, want := c.fit(t, goldenSpan(rows, 0, c.stop)), c.fit(t, rows)
			for j, se := range before.SE {
				if ratio := r.AtOnce.withoutInflation().SE[j] / se; se > 0 {
					want.SE[j] *= math.Sqrt(1 + float64(before.N)/float64(want.N)*(ratio*ratio-1))
				}
			}
			want.Estimate = r.Last.Estimate
			wantAnswer(t, "later", later, want, limitLater)
			wantReplicatesSpread(t, "at once", atOnce)
			wantReplicatesSpread(t, "later", later)
		}
	})
}

// leastSquaresSandwich fits rows without weights. Its standard errors are those of the plain
// sandwich, and its replicates are the estimate less H⁻¹ Σ (w - 1) S over the clusters.
func leastSquaresSandwich(rows bootpath.Rows, cfg bootpath.Config) goldenAnswer {
	n, width := rows.Dims()
	var x, gram, inverse, effects mat.Dense
	var theta, residuals mat.VecDense
	x.Augment(mat.NewVecDense(n, slices.Repeat([]float64{1}, n)), rows.X)
	gram.Mul(x.T(), &x)
	if inverse.Inverse(&gram) != nil || theta.SolveVec(&x, mat.NewVecDense(n, rows.Y)) != nil {
		panic("the columns are collinear")
	}
	residuals.MulVec(&x, &theta)
	effects.Mul(&x, &inverse)
	var keys []bootpath.ClusterKey
	sums := map[bootpath.ClusterKey][]float64{}
	for i, key := range rows.Cluster {
		if sums[key] == nil {
			keys, sums[key] = append(keys, key), make([]float64, width+1)
		}
		floats.AddScaled(sums[key], residuals.AtVec(i)-rows.Y[i], effects.RawRowView(i))
	}
	a := goldenAnswer{Estimate: theta.RawVector().Data, SE: make([]float64, width+1), N: int64(n), Clusters: int64(len(keys)), Kept: cfg.Paths}
	a.Replicates = slices.Repeat(a.Estimate, cfg.Paths)
	multipliers := kernel.NewMultipliers(cfg.Multiplier, cfg.Seed, cfg.Paths+1)
	for _, key := range keys {
		for j, effect := range sums[key] {
			a.SE[j] = math.Hypot(a.SE[j], effect)
		}
		for b := range cfg.Paths {
			floats.AddScaled(a.Replicates[b*(width+1):][:width+1], 1-multipliers.At(key.Hash(), b+1), sums[key])
		}
	}
	return a
}

// spanOracles holds the two sandwiches of wantClustersSpan, which are the same on every back end.
var spanOracles = map[string][2]goldenAnswer{}

// wantClustersSpan requires the sandwich of whole clusters, and that it can be told from that of clusters cut at the given row.
func wantClustersSpan(t *testing.T, c goldenCase, got goldenAnswer, rows bootpath.Rows, upgrade int) {
	t.Helper()
	name := fmt.Sprint(c.data, upgrade)
	if _, known := spanOracles[name]; !known {
		halved := rows
		halved.Cluster = slices.Clone(rows.Cluster)
		for i := range upgrade {
			halved.Cluster[i] = bootpath.Key(fmt.Sprint("before ", i%c.data.clusters))
		}
		spanOracles[name] = [2]goldenAnswer{leastSquaresSandwich(rows, c.cfg), leastSquaresSandwich(halved, bootpath.Config{})}
	}
	whole, halved := spanOracles[name][0], spanOracles[name][1]
	// This is three times the Monte Carlo error of the paths. Their replicates have none,
	// but only the stored ones' error, which is that of besidePaths.
	noise := 3 / math.Sqrt(2*float64(c.cfg.Paths))
	wantAnswer(t, "beside the sandwich", got, whole, answerGaps{onlyRounding.estimate, noise, 1 / math.Sqrt(float64(c.data.clusters))})
	for j, se := range whole.SE {
		if !(halved.SE[j] < (1-2*noise)*se) {
			t.Errorf("cutting the clusters gives %v for %v, which this test could not tell apart", halved.SE[j], se)
		}
	}
}

func TestGoldenFormat1Shards(t *testing.T) {
	eachFormat1(t, "shards", goldenShards(), func(t *testing.T, c goldenCase, r goldenRecord, rows bootpath.Rows) {
		shards, inMemory := goldenHalves(rows), c.fit(t, rows)
		for i, round := range r.Rounds {
			w := c.openWarmStart(t, round.WarmStart)
			if formatOf(round.WarmStart) != 1 || w.Polished() != (i == len(r.Rounds)-1) {
				t.Fatalf("round %d has format %d, and Polished is %t", i, formatOf(round.WarmStart), w.Polished())
			}
			// A summary names its warm start by these bytes, so they must stay.
			if !bytes.Equal(testkit.Must(w.MarshalBinary()), round.WarmStart) {
				t.Errorf("round %d is saved in other bytes", i)
			}
			var fresh [][]byte
			for id, shard := range shards {
				fresh = append(fresh, testkit.Must(testkit.Must(w.Summarize(t.Context(), uint64(id), shard)).MarshalBinary()))
			}
			old := round.Shards
			wantError(t, openSummaries(t, old[0]).Merge(openSummaries(t, fresh[0])), bootpath.ErrMismatch, "in both")
			if i > 0 && !w.Polished() {
				// The first round tries every mix, so one is enough for the others that polish.
				got := finishShards(t, w, openSummaries(t, fresh[1-i%2], old[i%2]), shards)
				wantAnswer(t, fmt.Sprint("round ", i, ", beside Fit"), got, inMemory, c.besideFit())
				continue
			}
			mixes := [][2][]byte{{old[0], fresh[1]}}
			if len(old) > 1 {
				mixes = append(mixes, [2][]byte{old[0], old[1]}, [2][]byte{fresh[0], old[1]})
			}
			answer := func(all ...[]byte) goldenAnswer {
				got := finishShards(t, w, openSummaries(t, all...), shards)
				saved := testkit.Must(openSummaries(t, all...).MarshalBinary())
				if again := finishShards(t, w, openSummaries(t, saved), shards); !reflect.DeepEqual(again, got) {
					t.Errorf("round %d: saving changed %+v to %+v", i, got, again)
				}
				return got
			}
			allFresh := finishShards(t, w, openSummaries(t, fresh...), shards)
			for m, mix := range mixes {
				what, got := fmt.Sprint("round ", i, ", mix ", m), answer(mix[0], mix[1])
				wantAnswer(t, what+", in the other order", finishShards(t, w, openSummaries(t, mix[1], mix[0]), shards), got, onlyRounding)
				switch {
				case !w.Polished():
					wantAnswer(t, what, got, allFresh, onlyRounding)
				case c.data.clusters > 0:
					wantAnswer(t, what, got, r.Last, besideSlowPaths(c.data.clusters))
					if got.DF != r.Last.DF {
						t.Errorf("%s: the degrees of freedom are %v, want %v", what, got.DF, r.Last.DF)
					}
					if c.data.alike {
						wantClustersSpan(t, c, got, rows, len(shards[0].Y))
					}
				default:
					// This is twice the Monte Carlo error of the paths.
					wantAnswer(t, what, got, allFresh, answerGaps{onlyRounding.estimate, 2 / math.Sqrt(2*float64(c.cfg.Paths)), unchecked})
					wantReplicatesSpread(t, what, got)
				}
			}
			if !w.Polished() || c.data.clusters == 0 {
				wantAnswer(t, fmt.Sprint("round ", i, ", beside Fit"), allFresh, inMemory, c.besideFit())
			}
			if round.Merged != nil {
				got, limits := answer(round.Merged), onlyRounding
				if c.data.clusters == 0 {
					limits.replicates = unchecked
				}
				wantAnswer(t, "as the release merged them", got, r.Last.withoutInflation(), limits)
				wantAnswer(t, "after an empty shard", answer(round.Empty, round.Merged), got, onlyRounding)
				wantAnswer(t, "before an empty shard", answer(round.Merged, round.Empty), got, onlyRounding)
			}
		}
	})
}

// besideFit limits the gaps between a fit in shards and one in memory. Rows without
// clusters have other multipliers there, and the last step of polishing is longer.
func (c goldenCase) besideFit() answerGaps {
	limits := answerGaps{1e-4, 1e-4, 1e-4}
	switch c.name {
	case "quantile":
		limits = answerGaps{0.2, 0.01, 0} // shards stop at a wider smoothing
	case "huber":
		limits = answerGaps{0.05, 0.02, 0} // format 1 took the threshold from the sample
	}
	if c.data.clusters == 0 {
		limits.replicates = unchecked
	}
	return limits
}

func TestGoldenFormat1ZeroSummary(t *testing.T) {
	zero := readGolden[[]byte](t, goldenPath(1, "summary", "zero"))
	other := readGolden[goldenRecord](t, goldenPath(1, "shards", "linear")).Rounds[0].Shards[0]
	saved := func(all ...[]byte) []byte { return testkit.Must(openSummaries(t, all...).MarshalBinary()) }
	s := openSummaries(t, other)
	noError(t, s.UnmarshalBinary(zero))
	if s.Rows() != 0 || !bytes.Equal(saved(zero), saved()) || !bytes.Equal(saved(zero, other), saved(other)) || !bytes.Equal(saved(other, zero), saved(other)) {
		t.Error("the zero Summary holds something")
	}
}

func TestGoldenPrecision16LoadsAs32OrTheDefault(t *testing.T) {
	for kind, cases := range map[string][]goldenCase{"stream": goldenStreams(), "shards": goldenShards()} {
		for _, c := range slices.DeleteFunc(cases, func(c goldenCase) bool { return !strings.Contains(c.name, "bfloat16") }) {
			r, given := readGolden[goldenRecord](t, goldenPath(1, kind, c.name)), c.cfg.Precision
			if r.Last.Precision != 16 {
				t.Errorf("%s was recorded with the precision %d", c.name, r.Last.Precision)
			}
			for _, c.cfg.Precision = range []int{0, 32, 64} {
				var err error
				if kind == "stream" {
					err = testkit.Must(bootpath.NewStream(c.model, c.data.features, c.cfg)).UnmarshalBinary(r.Checkpoint)
				} else {
					_, err = bootpath.OpenWarmStart(r.Rounds[0].WarmStart, c.model, c.data.features, c.cfg)
				}
				if c.cfg.Precision == 0 || c.cfg.Precision == 32 && given == 16 {
					noError(t, err)
				} else {
					wantError(t, err, bootpath.ErrMismatch, "precision")
				}
			}
		}
	}
}
