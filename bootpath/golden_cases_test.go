package bootpath_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

// This file says what the golden files hold, and records them. It needs only the
// public API, so that it also runs in an earlier release (see testdata/README.md).
// The files are never written again, so a case may be added but not changed.

// A goldenCase is a model with its settings and its rows.
type goldenCase struct {
	name  string
	model bootpath.Model
	cfg   bootpath.Config
	data  goldenData
	// stop is the number of rows in the checkpoint, or in the warm start's sample.
	stop int
	// format1Only marks a case that later formats cannot store, or only in a large file.
	format1Only bool
	// opensOnly marks a case that is there for its settings, and too slow to fit.
	opensOnly bool
}

// goldenData describes generated rows.
type goldenData struct {
	outcome        string
	rows, features int
	// Row i is in cluster i % clusters. Its rows share half of the variance of their
	// features and of their noise or, if alike, nearly all of it.
	clusters int
	alike    bool
	// Row i is in the second cluster i % secondClusters.
	secondClusters int
	// extras adds weights and offsets, and zeros makes some of the weights zero.
	extras, zeros bool
	// From row lateFrom on, every third row has a 1 in the last column, which is otherwise 0.
	lateFrom int
}

// generate rounds all values to a few bits, so that they compress well and are the same on every CPU.
func (d goldenData) generate() bootpath.Rows {
	r := rand.New(rand.NewPCG(uint64(d.rows), uint64(d.clusters)))
	rounded := func(v, steps float64) float64 { return math.Round(v*steps) / steps }
	shared, own := mat.NewDense(max(1, d.clusters), d.features+1, nil), 1.0
	if d.clusters > 0 {
		if own = math.Sqrt(0.5); d.alike {
			own = 0.2
		}
		shared.Apply(func(int, int, float64) float64 { return math.Sqrt(1-own*own) * r.NormFloat64() }, shared)
	}
	x := mat.NewDense(d.rows, d.features, nil)
	rows := bootpath.Rows{X: x, Y: make([]float64, d.rows)}
	for i := range d.rows {
		cluster := i % max(1, d.clusters)
		row, common, u := x.RawRowView(i), shared.RawRowView(cluster), 0.3
		for j := range row {
			row[j] = rounded(common[j]+own*r.NormFloat64(), 8)
			if d.lateFrom > 0 && j == d.features-1 {
				if row[j] = 0; i >= d.lateFrom && i%3 == 0 {
					row[j] = 1
				}
			}
			u += row[j] * [2]float64{0.5, -0.375}[j%2]
		}
		if d.extras {
			rows.Weight, rows.Offset = append(rows.Weight, float64(2+r.IntN(4))), append(rows.Offset, float64(r.IntN(4)-1)/4)
			if u += rows.Offset[i]; d.zeros && i%11 == 0 {
				rows.Weight[i] = 0
			}
		}
		// Both kinds of key are part of the format.
		if d.clusters > 0 && cluster%2 == 0 {
			rows.Cluster = append(rows.Cluster, bootpath.Key(cluster))
		} else if d.clusters > 0 {
			rows.Cluster = append(rows.Cluster, bootpath.Key(fmt.Sprint("the household number ", cluster)))
		}
		if d.secondClusters > 0 {
			rows.SecondCluster = append(rows.SecondCluster, bootpath.Key(i%d.secondClusters))
		}
		noise := common[d.features] + own*r.NormFloat64()
		switch d.outcome {
		case "real":
			rows.Y[i] = rounded(u+noise, 1024)
		case "0 or 1":
			rows.Y[i] = max(0, math.Copysign(1, u+1.7*noise))
		case "-1 or 1":
			rows.Y[i] = math.Copysign(1, u+1.7*noise)
		case "count":
			rows.Y[i] = math.Floor(math.Exp(u+0.4*noise) + r.Float64())
		case "two groups":
			row[0] += math.Copysign(2, noise)
		case "one axis":
			row[0], row[1] = row[0]/2+rounded(noise, 8), row[1]/2+rounded(noise/2, 8)
		}
	}
	return rows
}

// goldenBend is least squares for a + b x1 - (b + b³/4) x2, given by its gradient.
var goldenBend = bootpath.Loss{Name: "bend", Params: []string{"a", "b"}, Gradient: func(g, theta, x []float64, y float64) {
	b := theta[1]
	residual := theta[0] + b*x[0] - (b+b*b*b/4)*x[1] - y
	g[0], g[1] = residual, residual*(x[0]-(1+0.75*b*b)*x[1])
}}

// goldenExpectile is a model given by its score.
var goldenExpectile = bootpath.Loss{Name: "expectile", Score: func(u []float64, y float64) {
	for i := range u {
		if u[i] -= y; u[i] > 0 {
			u[i] /= 2
		}
	}
}}

type goldenOption func(*goldenCase)

func newGoldenCase(name string, model bootpath.Model, outcome string, stop, rows int, options ...goldenOption) goldenCase {
	c := goldenCase{name: name, model: model, stop: stop, data: goldenData{outcome: outcome, rows: rows, features: 2},
		cfg: bootpath.Config{Paths: 31, Seed: 5, Warmup: 512, Threads: 1}}
	for _, option := range options {
		option(&c)
	}
	c.format1Only = c.format1Only || c.cfg.Precision == 16
	return c
}

func goldenClusters(c *goldenCase)  { c.data.clusters = 120 }
func goldenExtras(c *goldenCase)    { c.data.extras = true }
func goldenZeros(c *goldenCase)     { c.data.extras, c.data.zeros = true, true }
func goldenBFloat16(c *goldenCase)  { c.cfg.Precision = 16 }
func goldenFloat64(c *goldenCase)   { c.cfg.Precision = 64 }
func goldenStart(c *goldenCase)     { c.cfg.Start = []float64{1, 0.5} }
func goldenSelfTuned(c *goldenCase) { c.cfg.Engine = bootpath.SGDEngine }
func goldenManual(c *goldenCase)    { c.cfg.Manual = &bootpath.SGD{C: 0.05, Alpha: 0.55} }

func goldenLate(from int) goldenOption { return func(c *goldenCase) { c.data.lateFrom = from } }

// goldenAlike gives clusters whose rows are nearly the same, and enough paths to show whether they are kept together.
func goldenAlike(clusters int) goldenOption {
	return func(c *goldenCase) {
		c.data.clusters, c.data.alike, c.data.features, c.cfg.Paths = clusters, true, 1, 255
	}
}

// goldenStreams reach every part of a checkpoint.
func goldenStreams() []goldenCase {
	linear, logistic, c := models.Linear{}, models.Logistic{}, newGoldenCase
	// One more block after this warm-up is too little for the next solution, so it leaves a segment open.
	mid := func(c *goldenCase) { c.cfg.Warmup = 1280 }
	return []goldenCase{
		c("empty", linear, "real", 0, 900),
		c("empty-wide", linear, "real", 0, 1, func(c *goldenCase) { c.data.features, c.cfg, c.opensOnly = 600, bootpath.Config{}, true }),
		c("warmup", logistic, "-1 or 1", 400, 1500, goldenZeros),
		c("warmup-clusters", linear, "real", 400, 1500, goldenClusters),
		c("linear", linear, "real", 1536, 3000, mid, goldenExtras, goldenFloat64),
		c("linear-clusters", linear, "real", 1600, 3000, mid, goldenClusters, goldenFloat64, func(c *goldenCase) {
			c.cfg.Multiplier, c.cfg.NoIntercept, c.cfg.Names = bootpath.Exponential, true, []string{"age", "dose"}
		}),
		c("logistic", logistic, "0 or 1", 768, 2500),
		c("logistic-clusters", logistic, "-1 or 1", 1100, 2500, goldenClusters, goldenZeros),
		c("late-column", linear, "real", 768, 2500, goldenLate(1000)),
		c("late-column-held", linear, "real", 1536, 3000, mid, goldenLate(1450), goldenClusters),
		c("quantile", models.Quantile{Tau: 0.6}, "real", 1536, 3000, mid),
		c("quantile-clusters", models.Quantile{Tau: 0.5}, "real", 768, 2500, goldenClusters),
		c("huber", models.Huber{}, "real", 768, 2500),
		c("poisson", models.Poisson{}, "count", 768, 2500, goldenExtras),
		c("ridge", models.Ridge{Model: linear, Lambda: 0.25}, "real", 1536, 3000, mid, goldenClusters),
		c("mixture", models.Mixture{Variance: 1}, "two groups", 768, 2500, goldenStart),
		c("component", models.PrincipalComponent{}, "one axis", 1536, 3000, mid, goldenStart, goldenClusters),
		c("gradient", goldenBend, "real", 1536, 3000, mid),
		c("gradient-clusters", goldenBend, "real", 512, 2500, goldenClusters),
		c("bfloat16", linear, "real", 512, 2500, goldenBFloat16),
		c("bfloat16-by-default", logistic, "0 or 1", 2304, 4000, goldenClusters, func(c *goldenCase) {
			c.cfg.Warmup, c.data.features, c.format1Only = 2048, 1, true
		}),
		c("long-batch", linear, "real", 1300, 2500, goldenClusters, func(c *goldenCase) { c.cfg.Batch = 700 }),
		c("alike", linear, "real", 600, 1200, goldenAlike(200)),
		c("alike-8400", linear, "real", 8500, 17000, goldenAlike(8400), func(c *goldenCase) { c.cfg.Warmup = 8448 }),
		c("manual", goldenExpectile, "real", 2300, 4500, goldenManual, goldenZeros, goldenFloat64),
		c("manual-clusters", logistic, "-1 or 1", 700, 2500, goldenManual, goldenClusters, func(c *goldenCase) { c.cfg.Batch, c.cfg.Manual.BurnIn = 5, 20 }),
		c("manual-bfloat16", linear, "real", 700, 2500, goldenManual, goldenBFloat16, goldenClusters, func(c *goldenCase) { c.cfg.Batch = 32 }),
		c("manual-mixture", models.Mixture{Variance: 1, Disturbance: 0.1}, "two groups", 700, 2500, goldenManual, goldenStart, func(c *goldenCase) {
			c.cfg.Batch, c.cfg.Multiplier, c.cfg.Manual.PerRow, c.cfg.Manual.Radius = 4, bootpath.Poisson, true, 1
		}),
	}
}

// goldenShards reach every part of a warm start and a summary.
func goldenShards() []goldenCase {
	linear, logistic, c := models.Linear{}, models.Logistic{}, newGoldenCase
	return []goldenCase{
		c("linear", linear, "real", 200, 1200, goldenZeros, goldenFloat64),
		c("logistic-clusters", logistic, "-1 or 1", 200, 1200, goldenClusters, goldenExtras),
		c("novel-rows", logistic, "0 or 1", 200, 1200, goldenLate(500)),
		c("quantile", models.Quantile{Tau: 0.6}, "real", 200, 1200),
		c("huber", models.Huber{}, "real", 600, 1200),
		c("poisson-bfloat16", models.Poisson{}, "count", 200, 1200, goldenClusters, goldenBFloat16),
		c("ridge", models.Ridge{Model: linear, Lambda: 0.25}, "real", 200, 1200),
		c("mixture", models.Mixture{Variance: 1}, "two groups", 200, 1200, goldenStart, goldenClusters),
		c("gradient", goldenBend, "real", 200, 1200),
		c("alike", linear, "real", 200, 800, goldenAlike(200)),
		c("alike-8400", linear, "real", 2000, 16800, goldenAlike(8400), func(c *goldenCase) { c.format1Only = true }),
	}
}

// A goldenRecord is what a release stored and answered for one case.
type goldenRecord struct {
	// AtOnce is the checkpoint's result, and Last is that of all rows.
	Checkpoint   []byte
	AtOnce, Last goldenAnswer
	// Rounds are those of a fit in two shards.
	Rounds []goldenRound
}

// A goldenRound holds a warm start and its summaries. A large case keeps only the first shard's, in the last round.
type goldenRound struct {
	WarmStart []byte
	Shards    [][]byte
	// In the last round, Merged holds both shards, and Empty is the summary of a shard without rows.
	Merged, Empty []byte
}

// A goldenAnswer holds the parts of a Result, or its error.
type goldenAnswer struct {
	Error                    string
	Estimate, SE, Replicates []float64
	Dropped                  []int
	N, Clusters              int64
	DF                       float64
	Kept, Precision          int
}

func goldenAnswerOf(res *bootpath.Result, err error) goldenAnswer {
	if err != nil {
		return goldenAnswer{Error: err.Error()}
	}
	return goldenAnswer{"", res.Estimate, res.SE, mat.DenseCopyOf(res.Replicates()).RawMatrix().Data, append([]int(nil), res.Dropped...),
		res.N, res.Clusters, res.DF, res.Kept, res.Precision}
}

func goldenSpan(rows bootpath.Rows, from, to int) (out bootpath.Rows) {
	if err := rows.ReadRows(&out, from, to); err != nil {
		panic(err)
	}
	return out
}

func goldenHalves(rows bootpath.Rows) []bootpath.Rows {
	return []bootpath.Rows{goldenSpan(rows, 0, len(rows.Y)/2), goldenSpan(rows, len(rows.Y)/2, len(rows.Y))}
}

// recordStream goes on from an earlier checkpoint of the same rows, if one is given.
func (c goldenCase) recordStream(t testing.TB, earlier []byte) (r goldenRecord) {
	rows, s := c.data.generate(), testkit.Must(bootpath.NewStream(c.model, c.data.features, c.cfg))
	var err error
	if earlier == nil {
		err = s.Update(goldenSpan(rows, 0, c.stop))
	} else {
		err = s.UnmarshalBinary(earlier)
	}
	r.Checkpoint, r.AtOnce = testkit.Must(s.MarshalBinary()), goldenAnswerOf(s.Result())
	if err := errors.Join(err, s.Update(goldenSpan(rows, c.stop, c.data.rows))); err != nil {
		t.Fatal(err)
	}
	if !c.opensOnly {
		r.Last = goldenAnswerOf(s.Result())
	}
	return r
}

func (c goldenCase) recordShards(t testing.TB) (r goldenRecord) {
	ctx, rows := context.Background(), c.data.generate()
	for w := testkit.Must(bootpath.NewWarmStart(ctx, c.model, goldenSpan(rows, 0, c.stop), c.cfg)); ; {
		round, all := goldenRound{WarmStart: testkit.Must(w.MarshalBinary())}, new(bootpath.Summary)
		for id, shard := range goldenHalves(rows) {
			s := testkit.Must(w.Summarize(ctx, uint64(id), shard))
			if round.Shards = append(round.Shards, testkit.Must(s.MarshalBinary())); all.Merge(s) != nil {
				t.Fatal("the shards do not merge")
			}
		}
		if !w.Polished() {
			r.Rounds, w = append(r.Rounds, round), testkit.Must(w.Polish(all))
			continue
		}
		round.Merged = testkit.Must(all.MarshalBinary())
		round.Empty = testkit.Must(testkit.Must(w.Summarize(ctx, 2, goldenSpan(rows, 0, 0))).MarshalBinary())
		if c.data.clusters > 1000 {
			r.Rounds, round.Shards, round.Merged = nil, round.Shards[:1], nil
		}
		r.Rounds, r.Last = append(r.Rounds, round), goldenAnswerOf(w.Result(all))
		return r
	}
}

// goldenManualRuns are runs of manual mode whose numbers must never change.
func goldenManualRuns() []goldenCase {
	few := func(c *goldenCase) { c.cfg.Paths = 5 }
	c := func(name string, model bootpath.Model, outcome string, options ...goldenOption) goldenCase {
		// The paths' anchor first moves after 2048 rows.
		return newGoldenCase(name, model, outcome, 0, 2500, append([]goldenOption{goldenManual, few}, options...)...)
	}
	return []goldenCase{
		c("linear", models.Linear{}, "real", goldenFloat64, goldenZeros),
		c("logistic", models.Logistic{}, "-1 or 1", func(c *goldenCase) { c.cfg.Multiplier = bootpath.Uniform }),
		c("poisson", models.Poisson{}, "count", goldenClusters, goldenExtras, func(c *goldenCase) { c.cfg.Batch, c.cfg.Manual.BurnIn = 7, 30 }),
		c("huber", models.Huber{K: 1}, "real", goldenFloat64, func(c *goldenCase) { c.cfg.Batch, c.cfg.Multiplier = 32, bootpath.Exponential }),
		c("mixture", models.Mixture{Variance: 1, Disturbance: 0.1}, "two groups", goldenFloat64, goldenStart, func(c *goldenCase) {
			c.cfg.Batch, c.cfg.Multiplier, c.cfg.Manual.PerRow, c.cfg.Manual.Radius = 4, bootpath.Poisson, true, 1
		}),
		c("gradient", goldenBend, "real"),
	}
}

func (c goldenCase) fitOn(backend string) goldenAnswer {
	c.cfg.Backend = backend
	return goldenAnswerOf(bootpath.Fit(context.Background(), c.model, c.data.generate(), c.cfg))
}

func goldenPath(format int, kind, name string) string {
	return filepath.Join("testdata", fmt.Sprint("format", format), kind+"-"+name+".gob.gz")
}

// writeGolden refuses to replace a file.
func writeGolden(t testing.TB, path string, value any) {
	var packed bytes.Buffer
	w := testkit.Must(gzip.NewWriterLevel(&packed, gzip.BestCompression))
	if err := errors.Join(gob.NewEncoder(w).Encode(value), w.Close(), os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		t.Fatal(err)
	}
	file := testkit.Must(os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644))
	_, err := packed.WriteTo(file)
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
}

func readGolden[V any](t testing.TB, path string) (value V) {
	t.Helper()
	packed, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := gob.NewDecoder(testkit.Must(gzip.NewReader(bytes.NewReader(packed)))).Decode(&value); err != nil {
		t.Fatal(err)
	}
	return value
}
