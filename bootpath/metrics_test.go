package bootpath_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

var shopMetrics = []bootpath.Metric{
	{Name: "revenue", Model: models.Linear{}},
	{Name: "converted", Model: models.Logistic{}, Column: 1},
	{Name: "median", Model: models.Quantile{Tau: 0.5}},
	{Name: "rating", Model: models.Linear{}, Column: 2, Optional: true},
}

// shopRows has three correlated outcomes, the last of which is absent from a third of the rows. With no users, it has no clusters.
func shopRows(count, users int) bootpath.Rows {
	r, x, y := rand.New(rand.NewPCG(7, uint64(count))), mat.NewDense(count, 2, nil), mat.NewDense(count, 3, nil)
	rows := bootpath.Rows{X: x, Outcomes: y}
	for i := range count {
		treated, pre, shared := float64(r.IntN(2)), r.NormFloat64(), r.NormFloat64()
		x.SetRow(i, []float64{treated, pre})
		y.SetRow(i, []float64{3 + treated/2 + pre + shared, 0, 4 + shared + r.NormFloat64()/2})
		if shared+r.NormFloat64() > 1 {
			y.Set(i, 1, 1)
		}
		if r.IntN(3) == 0 {
			y.Set(i, 2, math.NaN())
		}
		if users > 0 {
			rows.Cluster = append(rows.Cluster, bootpath.Key(r.IntN(users)))
		}
	}
	return rows
}

// rowsOfMetric returns the table of one metric alone.
func rowsOfMetric(rows bootpath.Rows, m bootpath.Metric) bootpath.Rows {
	rows.Y = mat.Col(nil, m.Column, rows.Outcomes)
	var present []int
	for i, y := range rows.Y {
		if !math.IsNaN(y) {
			present = append(present, i)
		}
	}
	return pick(rows, present)
}

func metricRowOf(rows bootpath.Rows, i int) bootpath.Row {
	one := span(rows, i, i+1)
	one.Y = []float64{0}
	row := rowOf(one, 0)
	row.Outcomes = mat.Row(nil, 0, one.Outcomes)
	return row
}

func fitMetrics(t testing.TB, metrics []bootpath.Metric, source bootpath.Source, cfg bootpath.Config) bootpath.Results {
	t.Helper()
	results, err := bootpath.FitMetrics(context.Background(), metrics, source, cfg)
	noError(t, err)
	return results
}

func metricStreamOf(t testing.TB, metrics []bootpath.Metric, rows bootpath.Rows, cfg bootpath.Config) *bootpath.MetricStream {
	t.Helper()
	_, width := rows.Dims()
	s, err := bootpath.NewMetricStream(metrics, width, cfg)
	noError(t, err)
	noError(t, s.Update(rows))
	return s
}

func resultsOf(t testing.TB, s *bootpath.MetricStream) bootpath.Results {
	t.Helper()
	results, err := s.Results()
	noError(t, err)
	return results
}

func wantSameResults(t testing.TB, got, want bootpath.Results) {
	t.Helper()
	for k := range want {
		noError(t, errors.Join(got[k].Err, want[k].Err))
		wantSameBits(t, got[k].Result, want[k].Result)
		if g, w := got[k].Result.Clusters, want[k].Result.Clusters; g != w {
			t.Errorf("%s has %d clusters, want %d", want[k].Name, g, w)
		}
	}
}

func TestEachMetricIsAsIfFittedAlone(t *testing.T) {
	eachBackend(t, bootpath.Config{Paths: 100, Warmup: 2000}, func(t *testing.T, cfg bootpath.Config) {
		for _, users := range []int{0, 5000} {
			rows := shopRows(12_345, users)
			rows.Weight, rows.Offset = mat.Col(nil, 0, rows.X), mat.Col(nil, 1, rows.X)
			for i := range rows.Weight {
				rows.Weight[i] += 0.5
			}
			fitted, streamed := fitMetrics(t, shopMetrics, rows, cfg), resultsOf(t, metricStreamOf(t, shopMetrics, rows, cfg))
			for k, m := range shopMetrics {
				own := rowsOfMetric(rows, m)
				alone := bootpath.Results{{Result: fit(t, m.Model, own, cfg)}, {Result: resultOf(t, streamOf(t, m.Model, own, cfg))}}
				together := bootpath.Results{fitted[k], streamed[k]}
				if !m.Optional {
					wantSameResults(t, together, alone)
					continue
				}
				// Its rows keep their numbers among all rows, so only the multipliers and the rounding differ.
				for i, got := range together {
					noError(t, got.Err)
					if wantClose(t, got.Result, alone[i].Result, 1e-6, 1e-4); got.Result.N != alone[i].Result.N || got.Result.Clusters != alone[i].Result.Clusters {
						t.Errorf("%d rows in %d clusters, want %d in %d", got.Result.N, got.Result.Clusters, alone[i].Result.N, alone[i].Result.Clusters)
					}
				}
			}
		}
	})
}

// A meteredSource counts the rows that are read, and lets a test change them.
type meteredSource struct {
	rows   bootpath.Rows
	read   atomic.Int64
	change func(dst *bootpath.Rows, from int) error
}

func (s *meteredSource) Dims() (int, int) { return s.rows.Dims() }

func (s *meteredSource) ReadRows(dst *bootpath.Rows, from, to int) error {
	s.read.Add(int64(to - from))
	if err := s.rows.ReadRows(dst, from, to); err != nil || s.change == nil {
		return err
	}
	return s.change(dst, from)
}

func TestMetricsReadASourceOnce(t *testing.T) {
	rows, cfg := shopRows(20_000, 300), bootpath.Config{Paths: 100}
	rows.Weight, rows.Offset = slices.Repeat([]float64{1, 2, 0, 1}, 5000), mat.Col(nil, 1, rows.X)
	want, source := fitMetrics(t, shopMetrics, rows, cfg), &meteredSource{rows: rows}
	if wantSameResults(t, fitMetrics(t, shopMetrics, source, cfg), want); source.read.Load() != 20_000 {
		t.Errorf("read %d rows of 20000", source.read.Load())
	}
	got, err := bootpath.FitMetricsWithin(context.Background(), shopMetrics, source, cfg, 1000)
	noError(t, err)
	if wantSameResults(t, got, want); source.read.Load() < 5*20_000 {
		t.Errorf("read %d rows, so a source that is too large was copied", source.read.Load())
	}
}

func TestMetricsReportABadSource(t *testing.T) {
	broken, rows := errors.New("the disk is gone"), shopRows(20_000, 300)
	for want, change := range map[error]func(*bootpath.Rows) error{
		broken:            func(*bootpath.Rows) error { return broken },
		bootpath.ErrShape: func(dst *bootpath.Rows) error { dst.Cluster = nil; return nil },
	} {
		source := &meteredSource{rows: rows, change: func(dst *bootpath.Rows, from int) error {
			if from == 0 {
				return nil
			}
			return change(dst)
		}}
		_, err := bootpath.FitMetrics(context.Background(), shopMetrics, source, bootpath.Config{})
		wantError(t, err, want)
	}
	short := &meteredSource{rows: rows, change: func(dst *bootpath.Rows, _ int) error { return rows.ReadRows(dst, 0, 1) }}
	_, err := bootpath.FitMetrics(context.Background(), shopMetrics, short, bootpath.Config{})
	wantError(t, err, bootpath.ErrShape, "gave 1 rows")
	_, err = bootpath.FitMetrics(context.Background(), shopMetrics, nil, bootpath.Config{})
	wantError(t, err, bootpath.ErrShape, "nil")

	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	unread := &meteredSource{rows: rows}
	for _, source := range []bootpath.Source{rows, unread} {
		_, err = bootpath.FitMetrics(ctx, shopMetrics, source, bootpath.Config{})
		wantError(t, err, context.Canceled)
	}
	if unread.read.Load() == 20_000 {
		t.Error("a cancelled call read the whole source")
	}
}

func TestBadMetricsAreRefused(t *testing.T) {
	rows, good := shopRows(50, 0), shopMetrics[0]
	for words, c := range map[string]struct {
		metrics []bootpath.Metric
		cfg     bootpath.Config
	}{
		"no metrics":     {},
		"automatic mode": {shopMetrics, bootpath.Config{Manual: &bootpath.SGD{C: 1, Alpha: 0.6}}},
		"Threads is -1":  {shopMetrics, bootpath.Config{Threads: -1}},
		"Horizon is -1":  {shopMetrics, bootpath.Config{Horizon: -1}},
		`Name "revenue"`: {metrics: []bootpath.Metric{good, good}},
		`Name ""`:        {metrics: []bootpath.Metric{{Model: good.Model}}},
		"metric a":       {metrics: []bootpath.Metric{{Name: "a"}}},
		"Column is -1":   {metrics: []bootpath.Metric{{Name: "a", Model: good.Model, Column: -1}}},
		"has no outcome": {metrics: []bootpath.Metric{{Name: "a", Model: models.PrincipalComponent{}}}},
	} {
		_, err := bootpath.FitMetrics(context.Background(), c.metrics, rows, c.cfg)
		wantError(t, err, bootpath.ErrConfig, words)
		_, err = bootpath.NewMetricStream(c.metrics, 2, c.cfg)
		wantError(t, err, bootpath.ErrConfig, words)
	}
	s := metricStreamOf(t, shopMetrics, rows, bootpath.Config{})
	for words, bad := range map[string]bootpath.Rows{
		"Outcomes has 0":       {X: rows.X},
		"Outcomes has 2":       {X: rows.X, Outcomes: rows.X},
		"Outcomes has 49 rows": {X: rows.X, Outcomes: span(rows, 0, 49).Outcomes},
		"X has 0 columns":      {Outcomes: rows.Outcomes},
	} {
		_, err := bootpath.FitMetrics(context.Background(), shopMetrics, bad, bootpath.Config{})
		if wantError(t, s.Update(bad), bootpath.ErrShape, words); bad.X != nil {
			wantError(t, err, bootpath.ErrShape, words)
		}
	}
	wantError(t, s.Add(bootpath.Row{X: []float64{1, 2}, Outcomes: []float64{1, 1}}), bootpath.ErrShape, "rating")
	wantError(t, s.Add(bootpath.Row{X: []float64{1}, Outcomes: []float64{1, 1, 1}}), bootpath.ErrShape, "1 features")
	wantError(t, new(bootpath.MetricStream).UnmarshalBinary(nil), bootpath.ErrConfig)
}

func TestABadRowIsRefusedForAllMetrics(t *testing.T) {
	metrics := append(slices.Clone(shopMetrics), bootpath.Metric{Name: "visits", Model: models.Poisson{}, Column: 2, Optional: true})
	s := metricStreamOf(t, metrics, shopRows(100, 0), bootpath.Config{})
	before, err := s.MarshalBinary()
	noError(t, err)
	for _, c := range []struct {
		column string
		index  int
		value  float64
		kind   error
	}{
		{"revenue", 0, math.NaN(), bootpath.ErrNotFinite}, {"converted", 1, 2, bootpath.ErrOutcome}, {"converted", 1, -1, bootpath.ErrOutcome},
		{"rating", 2, math.Inf(1), bootpath.ErrNotFinite}, {"visits", 2, -3, bootpath.ErrOutcome},
		{"x2", 1, math.Inf(1), bootpath.ErrNotFinite}, {"Weight", 0, -1, bootpath.ErrWeight},
	} {
		rows, used := shopRows(60, 0), metrics
		switch c.column {
		case "x2":
			rows.X.(*mat.Dense).Set(41, c.index, c.value)
		case "Weight": // of a row that the only metric leaves out
			rows.Weight, used = slices.Repeat([]float64{1}, 60), metrics[3:4]
			rows.Weight[41] = c.value
			rows.Outcomes.(*mat.Dense).Set(41, 2, math.NaN())
		default:
			rows.Outcomes.(*mat.Dense).Set(41, c.index, c.value)
		}
		_, fitErr := bootpath.FitMetrics(context.Background(), used, rows, bootpath.Config{})
		for _, err := range []error{fitErr, s.Update(rows)} {
			wantError(t, err, c.kind, fmt.Sprintf("row 41, column %s is %v", c.column, c.value))
		}
		wantError(t, s.Add(metricRowOf(rows, 41)), c.kind, "row 0, column "+c.column)
	}
	wantError(t, s.Update(shopRows(10, 5)), bootpath.ErrShape, "Cluster")
	if after, err := s.MarshalBinary(); err != nil || !slices.Equal(before, after) || s.Rows() != 100 {
		t.Errorf("refused rows changed the stream: %v", err)
	}

	// A refused row does not decide how labels are spelt.
	s, err = bootpath.NewMetricStream(metrics, 0, bootpath.Config{})
	noError(t, err)
	wantError(t, s.Add(bootpath.Row{Outcomes: []float64{0, -1, -3}}), bootpath.ErrOutcome, "visits")
	noError(t, s.Add(bootpath.Row{Outcomes: []float64{0, 0, 3}}))
}

func TestAMetricStreamResumesToTheSameBits(t *testing.T) {
	eachBackend(t, bootpath.Config{Paths: 100, Warmup: 1000}, func(t *testing.T, cfg bootpath.Config) {
		for _, users := range []int{0, 900} {
			rows := shopRows(6000, users)
			rows.Weight = slices.Repeat([]float64{1, 2, 0, 1}, 1500)
			cfg.Threads = 1
			want := resultsOf(t, metricStreamOf(t, shopMetrics, rows, cfg))
			cfg.Threads = 3
			s := metricStreamOf(t, shopMetrics, span(rows, 0, 1), cfg)
			for i := 1; i < 6000; i++ {
				if noError(t, s.Add(metricRowOf(rows, i))); i%1777 == 1 {
					resultsOf(t, s)
					data, err := s.MarshalBinary()
					noError(t, err)
					s = metricStreamOf(t, shopMetrics, span(rows, 0, 9), cfg)
					noError(t, s.UnmarshalBinary(data))
				}
			}
			if wantSameResults(t, resultsOf(t, s), want); s.Rows() != 4500 {
				t.Errorf("%d rows, want 4500", s.Rows())
			}
		}
	})
}

func TestACheckpointNeedsTheSameMetrics(t *testing.T) {
	rows := shopRows(100, 0)
	data, err := metricStreamOf(t, shopMetrics, rows, bootpath.Config{}).MarshalBinary()
	noError(t, err)
	for _, change := range []func(*bootpath.Metric){
		func(m *bootpath.Metric) { m.Name = "other" }, func(m *bootpath.Metric) { m.Column = 1 },
		func(m *bootpath.Metric) { m.Optional = true }, func(m *bootpath.Metric) { m.Model = models.Huber{} },
	} {
		metrics := slices.Clone(shopMetrics)
		change(&metrics[0])
		wantError(t, metricStreamOf(t, metrics, rows, bootpath.Config{}).UnmarshalBinary(data), bootpath.ErrMismatch)
	}
	wantError(t, metricStreamOf(t, shopMetrics[:2], rows, bootpath.Config{}).UnmarshalBinary(data), bootpath.ErrMismatch, "4 metrics")

	s := metricStreamOf(t, shopMetrics, rows, bootpath.Config{Horizon: 5})
	wantError(t, s.UnmarshalBinary(data[:len(data)-1]), bootpath.ErrCheckpoint)
	noError(t, s.UnmarshalBinary(data))
	wantError(t, s.Add(bootpath.Row{X: []float64{0, 0}, Outcomes: []float64{0, -1, 0}}), bootpath.ErrOutcome, "converted")
}

func TestOneMetricsFailureSparesTheOthers(t *testing.T) {
	// The second outcome is always zero, so the stream holds rows until it has no more room, and then that metric ends.
	rows, cfg := shopRows(300_000, 0), bootpath.Config{Paths: 100}
	rows.Outcomes.(*mat.Dense).SetCol(1, make([]float64, 300_000))
	metrics := []bootpath.Metric{shopMetrics[0], {Name: "converted", Model: models.Quantile{Tau: 0.5}, Column: 1}}
	alone, err := bootpath.NewStream(metrics[1].Model, 2, cfg)
	noError(t, err)
	wantError(t, alone.Update(rowsOfMetric(rows, metrics[1])), bootpath.ErrMassPoint)

	s := metricStreamOf(t, metrics, rows, cfg)
	data, err := s.MarshalBinary()
	noError(t, err)
	loaded := metricStreamOf(t, metrics, span(rows, 0, 1), cfg)
	noError(t, loaded.UnmarshalBinary(data))
	merged, err := bootpath.NewMetricStream(metrics, 2, cfg)
	noError(t, err)
	noError(t, merged.Merge(s))
	for _, results := range []bootpath.Results{fitMetrics(t, metrics, rows, cfg), resultsOf(t, s), resultsOf(t, loaded), resultsOf(t, merged)} {
		if wantError(t, results[1].Err, bootpath.ErrMassPoint); results[0].Err != nil || results[0].Result.N != 300_000 || results[1].Result != nil {
			t.Fatalf("got %+v", results)
		}
		_, err := results.Join()
		wantError(t, err, bootpath.ErrMassPoint, "metric converted")
	}
}

func TestAPanicStopsAMetricStream(t *testing.T) {
	f, rows := new(failure), shopRows(4000, 0)
	f.callsLeft.Store(neverFails)
	metrics := []bootpath.Metric{shopMetrics[0], {Name: "own", Model: f.losses()[0]}}
	// The first action hands a whole chunk to the metrics, and the second the rows that are pending.
	for _, action := range []func(s *bootpath.MetricStream) error{
		func(s *bootpath.MetricStream) error { return s.Update(rows) },
		func(s *bootpath.MetricStream) error { _, err := s.MarshalBinary(); return err },
	} {
		s := metricStreamOf(t, metrics, span(rows, 0, 10), bootpath.Config{Warmup: 500, Threads: 2})
		data, err := s.MarshalBinary()
		noError(t, errors.Join(err, s.Update(span(rows, 10, 1000))))
		f.wantReaches(t, 0, func() error { return action(s) })
		_, err = s.Results()
		wantError(t, err, bootpath.ErrPanicked)
		wantError(t, s.Update(rows), bootpath.ErrPanicked)
		noError(t, errors.Join(s.UnmarshalBinary(data), s.Update(rows)))
	}
}

func TestAnOffsetMustSuitEveryMetric(t *testing.T) {
	own := bootpath.Loss{Name: "own", Params: []string{"mean"}, Gradient: func(g, theta, _ []float64, y float64) { g[0] = theta[0] - y }}
	s, err := bootpath.NewMetricStream([]bootpath.Metric{shopMetrics[0], {Name: "b", Model: own}}, 1, bootpath.Config{})
	noError(t, err)
	wantError(t, s.Add(bootpath.Row{X: []float64{1}, Outcomes: []float64{1}, Offset: 1}), bootpath.ErrShape, "own takes no offset")
}

func TestAMetricCheckpointThatContradictsItselfIsRefused(t *testing.T) {
	s := metricStreamOf(t, shopMetrics, shopRows(30, 0), bootpath.Config{})
	data, err := s.MarshalBinary()
	noError(t, err)
	// The shared census follows the number of metrics. It has four flags, the third for clusters, and then the rows.
	census := bytes.Index(data, []byte("4 metrics")) + len("4 metrics")
	for what, word := range map[string]int{"clustering": 2, "count": 4} {
		changed := slices.Clone(data)
		changed[census+8*word]++
		wantError(t, s.UnmarshalBinary(resealed(changed)), bootpath.ErrCheckpoint, what)
	}
}

func TestAMetricStreamIsSafeForConcurrentUse(t *testing.T) {
	rows, cfg := shopRows(8000, 500), bootpath.Config{Paths: 100}
	s, err := bootpath.NewMetricStream(shopMetrics, 2, cfg)
	noError(t, err)
	wantError(t, resultsOf(t, s)[0].Err, bootpath.ErrTooFewRows)
	var group sync.WaitGroup
	for part := range 4 {
		group.Go(func() {
			for i := part; i < 8000; i += 4 {
				err := s.Add(metricRowOf(rows, i))
				if i%2001 == 0 && err == nil {
					_, err = s.Results()
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	wantClose(t, resultsOf(t, s)[3].Result, fitMetrics(t, shopMetrics, rows, cfg)[3].Result, 1e-6, 1e-6)
}

func TestAddingToAMetricStreamAllocatesNothing(t *testing.T) {
	rows := shopRows(200_000, 50)
	s, some := metricStreamOf(t, shopMetrics, rows, bootpath.Config{Warmup: 1000, Threads: 1}), make([]bootpath.Row, 2048)
	for i := range some {
		some[i] = metricRowOf(rows, i)
	}
	// A refresh allocates, and comes when the rows have grown by a quarter. The quietest of several runs has none.
	least := math.Inf(1)
	for range 5 {
		least = min(least, testing.AllocsPerRun(1, func() {
			for _, row := range some {
				noError(t, s.Add(row))
			}
		}))
	}
	if least > 0 {
		t.Errorf("%v allocations in %d rows", least, len(some))
	}
}

// BenchmarkManyOutcomes times one row of 200 outcomes, with three columns and clusters, after the warm-up.
func BenchmarkManyOutcomes(b *testing.B) {
	const outcomes, distinct, warmRows = 200, 1 << 13, 1 << 15
	r, cfg := rand.New(rand.NewPCG(1, 2)), bootpath.Config{Warmup: 4096}
	rows, metrics := make([]bootpath.Row, distinct), make([]bootpath.Metric, outcomes)
	for i := range rows {
		rows[i].X = []float64{float64(r.IntN(2)), r.NormFloat64(), r.NormFloat64()}
		for range outcomes {
			rows[i].Outcomes = append(rows[i].Outcomes, r.NormFloat64())
		}
	}
	run := func(b *testing.B, add func(bootpath.Row) error) {
		next := func(i int) {
			row := rows[i%distinct]
			row.Cluster = bootpath.Key(i % 1_000_000)
			if err := add(row); err != nil {
				b.Fatal(err)
			}
		}
		for i := range warmRows {
			next(i)
		}
		b.ReportAllocs()
		for i := warmRows; b.Loop(); i++ {
			next(i)
		}
	}
	b.Run("one stream", func(b *testing.B) {
		for k := range metrics {
			metrics[k] = bootpath.Metric{Name: fmt.Sprint("y", k), Model: models.Linear{}, Column: k}
		}
		s, err := bootpath.NewMetricStream(metrics, 3, cfg)
		noError(b, err)
		run(b, s.Add)
	})
	b.Run("200 streams", func(b *testing.B) {
		streams := make([]*bootpath.Stream, outcomes)
		for k := range streams {
			var err error
			streams[k], err = bootpath.NewStream(models.Linear{}, 3, cfg)
			noError(b, err)
		}
		run(b, func(row bootpath.Row) error {
			for k, s := range streams {
				row.Y = row.Outcomes[k]
				if err := s.Add(row); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

func TestMetricStreamsThatCannotMergeOrRecode(t *testing.T) {
	rows, cfg := shopRows(100, 0), bootpath.Config{}
	s := metricStreamOf(t, shopMetrics, rows, cfg)
	want, renamed, minusOne := resultsOf(t, s), slices.Clone(shopMetrics), metricStreamOf(t, shopMetrics, bootpath.Rows{X: rows.X, Outcomes: mat.NewDense(100, 3, slices.Repeat([]float64{-1}, 300))}, cfg)
	renamed[0].Name = "other"
	wantError(t, s.Merge(nil), bootpath.ErrShape)
	wantError(t, s.Merge(s), bootpath.ErrMismatch, "already holds")
	wantError(t, s.Merge(metricStreamOf(t, shopMetrics[:2], rows, cfg)), bootpath.ErrMismatch, "2 metrics")
	wantError(t, s.Merge(metricStreamOf(t, renamed, rows, cfg)), bootpath.ErrMismatch, "other")
	wantError(t, s.Merge(metricStreamOf(t, shopMetrics, rows, bootpath.Config{Seed: 1})), bootpath.ErrMismatch, "seed")
	wantError(t, s.Merge(metricStreamOf(t, shopMetrics, shopRows(100, 9), cfg)), bootpath.ErrShape, "Cluster")
	wantError(t, s.Merge(minusOne), bootpath.ErrOutcome, "converted")
	wantError(t, s.AddColumns("x1"), bootpath.ErrConfig)
	wantSameResults(t, resultsOf(t, s), want)

	noError(t, s.Recode([]string{"x2", "x1"}, mat.NewDense(2, 3, []float64{0, 0, 1, 0, 1, 0})))
	before := want[0].Result.Estimate
	wantNear(t, "swapped columns", resultsOf(t, s)[0].Result.Estimate, []float64{before[0], before[2], before[1]}, 1e-9)
}
