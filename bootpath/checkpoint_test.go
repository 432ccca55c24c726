package bootpath_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

func checkpointOf(t testing.TB, s *bootpath.Stream) []byte {
	t.Helper()
	data, err := s.MarshalBinary()
	noError(t, err)
	return data
}

func resumed(t *testing.T, data []byte, model bootpath.Model, width int, cfg bootpath.Config) *bootpath.Stream {
	t.Helper()
	s := testkit.Must(bootpath.NewStream(model, width, cfg))
	noError(t, s.UnmarshalBinary(data))
	return s
}

// wantResumable stops a stream at each of stops, and requires the bits of one that never stopped.
func wantResumable(t *testing.T, model bootpath.Model, rows bootpath.Rows, cfg bootpath.Config, stops ...int) {
	t.Helper()
	n, width := rows.Dims()
	whole := streamOf(t, model, rows, cfg)
	s, from := testkit.Must(bootpath.NewStream(model, width, cfg)), 0
	for i, to := range append(stops, n) {
		noError(t, s.Update(span(rows, from, to)))
		cfg.Threads = 1 + i%3
		s, from = resumed(t, checkpointOf(t, s), model, width, cfg), to
	}
	if wantSameBits(t, resultOf(t, s), resultOf(t, whole)); !bytes.Equal(checkpointOf(t, s), checkpointOf(t, whole)) {
		t.Error("the last checkpoints differ")
	}
}

func TestResumingEqualsOneRun(t *testing.T) {
	bootpath.FixOrigins(t)
	eachReference(t, func(t *testing.T, ref reference) {
		rows := ref.rows(shortOr(1400, 3000), extras{weights: true, offsets: true, clusters: 30 * (len(ref.name) % 2)})
		eachMode(t, ref, func(t *testing.T, cfg bootpath.Config) {
			cfg.Paths = 20
			wantResumable(t, ref.model, rows, cfg, shortOr([]int{0, 300, 1100}, []int{0, 1, 256, 700, 768, 1100, 2047, 2100})...)
		})
	})
}

func TestResumingEqualsOneRunInEverySetting(t *testing.T) {
	bootpath.FixOrigins(t)
	skipIfShort(t)
	stops := []int{999, 1700, 2600}
	t.Run("a late column", func(t *testing.T) {
		rows := withColumn(logistic.rows(5000, extras{}), func(i int, _ []float64) float64 { return indicator(i > 1500 && i%3 == 0) })
		eachBackend(t, bootpath.Config{Paths: 20, Warmup: 600, Precision: 32}, func(t *testing.T, cfg bootpath.Config) {
			wantResumable(t, logistic.model, rows, cfg, stops...)
		})
	})
	t.Run("Huber's own threshold", func(t *testing.T) {
		eachBackend(t, bootpath.Config{Paths: 20, Warmup: 600, Batch: 5}, func(t *testing.T, cfg bootpath.Config) {
			wantResumable(t, models.Huber{}, huber.rows(3000, extras{}), cfg, stops...)
		})
	})
	t.Run("the paper's mixture", func(t *testing.T) {
		cfg := manualConfig(mixture)
		cfg.Batch, cfg.Multiplier, cfg.Precision, cfg.Manual.BurnIn = 5, bootpath.Exponential, 32, 300
		eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) {
			wantResumable(t, models.Mixture{Disturbance: 0.1}, mixture.rows(12000, extras{}), cfg, append(stops, 10500)...)
		})
	})
}

func TestCheckpointsMoveBetweenBackends(t *testing.T) {
	rows := logistic.rows(1600, extras{})
	eachMode(t, logistic, func(t *testing.T, cfg bootpath.Config) {
		cfg.Precision = 32
		want, data := resultOf(t, streamOf(t, logistic.model, rows, cfg)), checkpointOf(t, streamOf(t, logistic.model, span(rows, 0, 1100), cfg))
		eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) {
			s := resumed(t, data, logistic.model, features, cfg)
			noError(t, s.Update(span(rows, 1100, 1600)))
			wantClose(t, resultOf(t, s), want, 1e-3, 1e-3)
		})
	})
}

// wantDamageRefused cuts data, extends it and flips bits in it.
func wantDamageRefused(t *testing.T, data []byte, load func([]byte) error) {
	t.Helper()
	for at := 0; at < len(data); at += 1 + at/8 {
		wantError(t, load(data[:at]), bootpath.ErrCheckpoint)
		wantError(t, load(data[:len(data)-1-at]), bootpath.ErrCheckpoint)
		flipped := slices.Clone(data)
		flipped[at] ^= 1 << (at % 8)
		wantError(t, load(flipped), bootpath.ErrCheckpoint)
		// With a right checksum, the layout itself must notice.
		wantError(t, load(resealed(data[:len(data)-1-at])), bootpath.ErrCheckpoint)
	}
	wantError(t, load(resealed(append(slices.Clone(data), make([]byte, 8)...))), bootpath.ErrCheckpoint)
}

func TestBadCheckpointsAreRefusedAndChangeNothing(t *testing.T) {
	rows := logistic.rows(900, extras{})
	for mode, cfg := range map[string]bootpath.Config{"manual": manualConfig(logistic), "automatic": automaticConfig(logistic)} {
		t.Run(mode, func(t *testing.T) {
			s := streamOf(t, logistic.model, rows, cfg)
			data := checkpointOf(t, s)
			wantDamageRefused(t, data, s.UnmarshalBinary)
			for word, change := range map[string]func(*bootpath.Config){
				"seed 6":      func(c *bootpath.Config) { c.Seed++ },
				"71 paths":    func(c *bootpath.Config) { c.Paths++ },
				"dose":        func(c *bootpath.Config) { c.Names = []string{"x1", "dose", "x3"} },
				"terms":       func(c *bootpath.Config) { c.NoIntercept, c.Start = true, nil },
				"exponential": func(c *bootpath.Config) { c.Multiplier = bootpath.Exponential },
				"batch 8":     func(c *bootpath.Config) { c.Batch = 8 },
				"precision":   func(c *bootpath.Config) { c.Precision = 32 },
				"start":       func(c *bootpath.Config) { c.Start = nil },
				"manual mode": func(c *bootpath.Config) { c.Manual = &bootpath.SGD{C: 0.01, Alpha: 0.7} },
			} {
				other := cfg
				change(&other)
				wantError(t, s.UnmarshalBinary(checkpointOf(t, streamOf(t, logistic.model, span(rows, 0, 9), other))), bootpath.ErrMismatch, word)
			}
			wantError(t, s.UnmarshalBinary(checkpointOf(t, streamOf(t, bumped.model, rows, cfg))), bootpath.ErrMismatch, "nonconvex")
			if !bytes.Equal(checkpointOf(t, s), data) {
				t.Error("a refused checkpoint changed the stream")
			}
			wantError(t, new(bootpath.Stream).UnmarshalBinary(data), bootpath.ErrConfig, "NewStream")
		})
	}
}

func TestACheckpointRemembersTheKindOfRows(t *testing.T) {
	rows, cfg := logistic.rows(50, extras{clusters: 5}), automaticConfig(logistic)
	s := resumed(t, checkpointOf(t, streamOf(t, logistic.model, rows, cfg)), logistic.model, features, cfg)
	wantError(t, s.Add(bootpath.Row{X: []float64{1, 2, 3}}), bootpath.ErrShape, "Cluster")
	wantError(t, s.Add(bootpath.Row{X: []float64{1, 2, 3}, Y: -1, Cluster: bootpath.Key(1)}), bootpath.ErrOutcome)
}

// firstGolden returns one of the oldest files of format 1, which hold a stored form alone.
func firstGolden(name string) []byte {
	packed := testkit.Must(os.ReadFile(filepath.Join("testdata", name+".gz")))
	return testkit.Must(io.ReadAll(testkit.Must(gzip.NewReader(bytes.NewReader(packed)))))
}

// firstAnswer returns what the release of format 1 made of those files.
func firstAnswer(t *testing.T, name string) goldenAnswer {
	return readGolden[map[string]goldenAnswer](t, goldenPath(1, "results", "first"))[name]
}

func TestGoldenWarmStartAndSummary(t *testing.T) {
	rows := logistic.rows(1000, extras{clusters: 50})
	eachBackend(t, bootpath.Config{Paths: 63, Precision: 32}, func(t *testing.T, cfg bootpath.Config) {
		warm := testkit.Must(bootpath.OpenWarmStart(firstGolden("polished.warmstart"), logistic.model, features, cfg))
		all := openSummaries(t, firstGolden("first.summary"))
		if all.Rows() != 600 {
			t.Errorf("the summary has %d rows", all.Rows())
		}
		noError(t, all.Merge(testkit.Must(warm.Summarize(t.Context(), 1, span(rows, 600, 1000)))))
		wantAnswer(t, "both shards", goldenAnswerOf(warm.Result(all)), firstAnswer(t, "shards"), besideSlowPaths(50))
	})
}

func TestGoldenCheckpoints(t *testing.T) {
	const stop = 260
	rows := logistic.rows(1000, extras{weights: true, offsets: true})
	for i := range rows.Y {
		// The keys are part of the format too.
		rows.Cluster = append(rows.Cluster, bootpath.Key(i%20))
		if i%2 == 1 {
			rows.Cluster[i] = bootpath.Key("the household number " + string(rune('a'+i%20)))
		}
	}
	for mode, cfg := range map[string]bootpath.Config{"manual": manualConfig(logistic), "automatic": automaticConfig(logistic)} {
		t.Run(mode, func(t *testing.T) {
			cfg.Paths, cfg.Warmup, cfg.Precision = 15, 256, 32
			limits := goldenCase{cfg: cfg}.acrossBackends()
			if cfg.Manual == nil {
				limits = besidePaths(20)
			}
			eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) {
				s := resumed(t, firstGolden(mode+".checkpoint"), logistic.model, features, cfg)
				wantAnswer(t, "at once", goldenAnswerOf(s.Result()), firstAnswer(t, mode+" at once"), limits)
				noError(t, s.Update(span(rows, stop, len(rows.Y))))
				wantAnswer(t, "later", goldenAnswerOf(s.Result()), firstAnswer(t, mode+" later"), limits)
			})
		})
	}
}
