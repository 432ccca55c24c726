package bootpath_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

var addGolden = flag.Bool("add-golden", false, "write the golden files of the present format that are missing")

// formatOf returns the format number of a stored form, which follows its kind.
func formatOf(data []byte) int { return int(binary.LittleEndian.Uint64(data[8:])) }

// open loads a checkpoint of the case.
func (c goldenCase) open(t testing.TB, checkpoint []byte) *bootpath.Stream {
	t.Helper()
	s := testkit.Must(bootpath.NewStream(c.model, c.data.features, c.cfg))
	noError(t, s.UnmarshalBinary(checkpoint))
	return s
}

func (c goldenCase) openWarmStart(t testing.TB, data []byte) *bootpath.WarmStart {
	t.Helper()
	w, err := bootpath.OpenWarmStart(data, c.model, c.data.features, c.cfg)
	noError(t, err)
	return w
}

// openSummaries merges stored summaries in their order.
func openSummaries(t testing.TB, all ...[]byte) *bootpath.Summary {
	t.Helper()
	sum := new(bootpath.Summary)
	for _, data := range all {
		var s bootpath.Summary
		noError(t, s.UnmarshalBinary(data))
		noError(t, sum.Merge(&s))
	}
	return sum
}

// eachGoldenBackend runs test with the case set to each back end. The precision 16 becomes the default.
func (c goldenCase) eachGoldenBackend(t *testing.T, test func(*testing.T, goldenCase)) {
	t.Helper()
	if c.cfg.Precision == 16 {
		c.cfg.Precision = 0
	}
	eachBackend(t, c.cfg, func(t *testing.T, cfg bootpath.Config) {
		c.cfg = cfg
		test(t, c)
	})
}

// answerGaps are distances between two answers, in standard errors. The
// replicates' is the root mean square gap of their deviations from the estimate.
type answerGaps struct{ estimate, se, replicates float64 }

// unchecked is the limit of a distance that means nothing in some comparison.
var unchecked = math.Inf(1)

// onlyRounding is for two ways to the same numbers. It leaves room for a Hessian from differences.
var onlyRounding = answerGaps{1e-9, 1e-9, 1e-9}

// deviation returns replicate b of coefficient j less its estimate.
func (a goldenAnswer) deviation(b, j int) float64 {
	return a.Replicates[b*len(a.SE)+j] - a.Estimate[j]
}

// wantAnswer requires the same counts, and numbers within the limits.
func wantAnswer(t testing.TB, what string, got, want goldenAnswer, most answerGaps) {
	t.Helper()
	if (got.Error == "") != (want.Error == "") || got.N != want.N || got.Clusters != want.Clusters || got.Kept != want.Kept || !slices.Equal(got.Dropped, want.Dropped) {
		got.Replicates, want.Replicates = nil, nil
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
	var gaps answerGaps
	for j, se := range want.SE {
		if slices.Contains(want.Dropped, j) {
			continue
		}
		squares := 0.0
		for b := range want.Kept {
			gap := got.deviation(b, j) - want.deviation(b, j)
			squares += gap * gap
		}
		gaps = answerGaps{max(gaps.estimate, math.Abs(got.Estimate[j]-want.Estimate[j])/se), max(gaps.se, math.Abs(got.SE[j]/se-1)),
			max(gaps.replicates, math.Sqrt(squares/float64(want.Kept))/se)}
	}
	if !(gaps.estimate <= most.estimate && gaps.se <= most.se && gaps.replicates <= most.replicates) {
		t.Errorf("%s: the gaps are %+.3g, and their limits %+.3g\ngot  %v ± %v\nwant %v ± %v", what, gaps, most, got.Estimate, got.SE, want.Estimate, want.SE)
	}
}

// goldenSinceFormat2 reach the settings that format 1 lacked: a grid, a mixture of equations, and two-way clusters.
func goldenSinceFormat2() []goldenCase {
	equations := bootpath.Loss{Name: "skew", Params: []string{"a", "b"}, Gradient: func(g, theta, x []float64, y float64) {
		r := theta[0] + theta[1]*x[0] - y
		g[0], g[1] = r, r*(2-x[0])
	}}
	return []goldenCase{
		newGoldenCase("rounded", models.Quantile{Tau: 0.5}, "count", 768, 2500),
		newGoldenCase("equations", equations, "real", 768, 2500),
		newGoldenCase("two-way", models.Logistic{}, "0 or 1", 1100, 2500, goldenClusters, goldenZeros, func(c *goldenCase) { c.data.secondClusters = 9 }),
	}
}

// TestGoldenPresentFormat checks the files that the present format wrote. While
// its folder holds a file called UNRELEASED, it checks fresh records instead,
// and says so by a skip. The flag -add-golden writes them and removes that file.
func TestGoldenPresentFormat(t *testing.T) {
	marker := filepath.Join(filepath.Dir(goldenPath(stored.Format, "", "")), "UNRELEASED")
	_, err := os.Stat(marker)
	unreleased := err == nil && !*addGolden
	each := func(kind string, cases []goldenCase, record func(goldenCase) goldenRecord, check func(*testing.T, goldenCase, goldenRecord)) {
		for i, c := range cases {
			if c.format1Only || testing.Short() && !*addGolden && i%8 != 0 {
				continue
			}
			t.Run(kind+"/"+c.name, func(t *testing.T) {
				path := goldenPath(stored.Format, kind, c.name)
				if _, err := os.Stat(path); *addGolden && errors.Is(err, fs.ErrNotExist) {
					writeGolden(t, path, record(c))
				}
				var r goldenRecord
				if unreleased {
					r = record(c)
				} else {
					r = readGolden[goldenRecord](t, path)
				}
				c.eachGoldenBackend(t, func(t *testing.T, c goldenCase) { check(t, c, r) })
			})
		}
	}
	each("stream", append(goldenStreams(), goldenSinceFormat2()...), func(c goldenCase) goldenRecord { return c.recordStream(t, nil) }, checkPresentStream)
	each("stream", []goldenCase{newGoldenCase("self-tuned", models.Logistic{}, "0 or 1", 700, 2500, goldenSelfTuned, goldenClusters)},
		func(c goldenCase) goldenRecord { return c.recordStream(t, nil) }, checkPresentStream)
	each("metrics", []goldenCase{newGoldenCase("mean-and-median", models.Linear{}, "real", 768, 2500, goldenClusters)},
		func(c goldenCase) goldenRecord { return c.recordMetrics(t, nil) }, checkPresentMetrics)
	each("shards", append(goldenShards(), goldenSinceFormat2()...), func(c goldenCase) goldenRecord { return c.recordShards(t) }, checkPresentShards)
	// Clusters that came from format 1 are stored in a way of their own.
	migrated := slices.DeleteFunc(goldenStreams(), func(c goldenCase) bool { return c.name != "linear-clusters" })
	each("migrated", migrated, func(c goldenCase) goldenRecord {
		return c.recordStream(t, readGolden[goldenRecord](t, goldenPath(1, "stream", c.name)).Checkpoint)
	}, checkPresentStream)

	switch {
	case t.Failed():
	case unreleased:
		t.Skipf("format %d has no golden files yet, so only fresh records were checked; write them with -add-golden", stored.Format)
	case err == nil:
		noError(t, os.Remove(marker))
	}
}

// acrossBackends allows for the rounding of float32 paths, or for the solver's tolerance.
func (c goldenCase) acrossBackends() answerGaps {
	if (c.cfg.Manual != nil || c.cfg.Engine == bootpath.SGDEngine) && c.cfg.Precision != 64 {
		return answerGaps{1e-4, 1e-4, 1e-4}
	}
	return answerGaps{1e-6, 1e-6, 1e-6}
}

func checkPresentStream(t *testing.T, c goldenCase, r goldenRecord) {
	s := c.open(t, r.Checkpoint)
	if !bytes.Equal(checkpointOf(t, s), r.Checkpoint) {
		t.Error("the checkpoint is saved in other bytes than it was loaded from")
	}
	if wantAnswer(t, "at once", goldenAnswerOf(s.Result()), r.AtOnce, c.acrossBackends()); c.opensOnly {
		return
	}
	noError(t, s.Update(goldenSpan(c.data.generate(), c.stop, c.data.rows)))
	wantAnswer(t, "later", goldenAnswerOf(s.Result()), r.Last, c.acrossBackends())
}

// recordMetrics records the joined results of the case's model and a median, from the start or from a checkpoint.
func (c goldenCase) recordMetrics(t *testing.T, checkpoint []byte) (r goldenRecord) {
	metrics := []bootpath.Metric{{Name: "own", Model: c.model}, {Name: "median", Model: models.Quantile{Tau: 0.5}}}
	s := testkit.Must(bootpath.NewMetricStream(metrics, c.data.features, c.cfg))
	add := func(from, to int) {
		rows := goldenSpan(c.data.generate(), from, to)
		rows.Outcomes, rows.Y = mat.NewDense(to-from, 1, rows.Y), nil
		noError(t, s.Update(rows))
	}
	if checkpoint == nil {
		add(0, c.stop)
	} else {
		noError(t, s.UnmarshalBinary(checkpoint))
	}
	r.Checkpoint, r.AtOnce = testkit.Must(s.MarshalBinary()), goldenAnswerOf(resultsOf(t, s).Join())
	add(c.stop, c.data.rows)
	r.Last = goldenAnswerOf(resultsOf(t, s).Join())
	return r
}

func checkPresentMetrics(t *testing.T, c goldenCase, want goldenRecord) {
	got := c.recordMetrics(t, want.Checkpoint)
	wantAnswer(t, "at once", got.AtOnce, want.AtOnce, c.acrossBackends())
	wantAnswer(t, "later", got.Last, want.Last, c.acrossBackends())
}

// finishShards goes on from a warm start and its merged summaries to the result.
func finishShards(t *testing.T, w *bootpath.WarmStart, all *bootpath.Summary, shards []bootpath.Rows) goldenAnswer {
	t.Helper()
	for !w.Polished() {
		next, err := w.Polish(all)
		noError(t, err)
		w, all = next, new(bootpath.Summary)
		for id, shard := range shards {
			noError(t, all.Merge(testkit.Must(w.Summarize(t.Context(), uint64(id), shard))))
		}
	}
	return goldenAnswerOf(w.Result(all))
}

func checkPresentShards(t *testing.T, c goldenCase, r goldenRecord) {
	shards := goldenHalves(c.data.generate())
	for i, round := range r.Rounds {
		w := c.openWarmStart(t, round.WarmStart)
		if i > 0 && !w.Polished() {
			wantAnswer(t, fmt.Sprint("round ", i), finishShards(t, w, openSummaries(t, round.Shards...), shards), r.Last, c.acrossBackends())
			continue
		}
		fresh := testkit.Must(testkit.Must(w.Summarize(t.Context(), 1, shards[1])).MarshalBinary())
		for mix, all := range map[string][][]byte{"stored": append(round.Shards[:2:2], round.Empty), "stored and fresh": {round.Shards[0], fresh}, "merged": {round.Merged}} {
			if all = slices.DeleteFunc(all, func(data []byte) bool { return data == nil }); len(all) > 0 {
				wantAnswer(t, fmt.Sprint("round ", i, ", ", mix), finishShards(t, w, openSummaries(t, all...), shards), r.Last, c.acrossBackends())
			}
		}
	}
}

// TestGoldenManualResults holds manual mode to the numbers of the first release.
func TestGoldenManualResults(t *testing.T) {
	recorded := readGolden[map[string]map[string]goldenAnswer](t, goldenPath(1, "results", "manual"))
	for _, c := range goldenManualRuns() {
		t.Run(c.name, func(t *testing.T) {
			c.eachGoldenBackend(t, func(t *testing.T, c goldenCase) {
				got := c.fitOn(c.cfg.Backend)
				wantAnswer(t, "beside the portable back end", got, recorded["go"][c.name], c.acrossBackends())
				// The bits are those of amd64, from a compiler that rounds every product. The
				// portable back end is left out, because math.Exp depends on the CPU.
				if want := recorded[c.cfg.Backend][c.name]; runtime.GOARCH == "amd64" && !compilerFuses() && c.cfg.Backend != "go" && !reflect.DeepEqual(got, want) {
					t.Errorf("got %+v\nwant the bits of %+v", got, want)
				}
			})
		})
	}
}

// nearOne is a variable, so that the compiler cannot work out its square.
var nearOne = 1 + 0x1p-30

// compilerFuses reports whether a product and a sum are rounded once, as they are with GOAMD64=v3.
func compilerFuses() bool { return nearOne*nearOne-1 != 0x1p-29 }
