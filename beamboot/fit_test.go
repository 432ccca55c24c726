package beamboot

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window/trigger"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/testing/ptest"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

var (
	logistic = Define("logistic", models.Logistic{}, 3, bootpath.Config{Paths: 2000})
	median   = Define("median", models.Quantile{}, 3, bootpath.Config{Paths: 2000})
	wide     = Define("wide", models.Logistic{}, 20, bootpath.Config{})

	// Prism's workers are in this process, so the tests hand rows over in memory.
	shards [][]Row
	output Output
)

func readShard(i int, emit func(Row)) {
	for _, row := range shards[i] {
		emit(row)
	}
}

func stamp(row Row) (beam.EventTime, Row) { return beam.EventTime(1e6 + 1e5*row.X[0]), row }

func keep(out Output) { output = out }

func TestMain(m *testing.M) {
	register.Function2x0(readShard)
	register.Function1x0(keep)
	register.Function1x2(stamp)
	register.Emitter1[Row]()
	ptest.Main(m)
}

// simulate returns rows in clusters of twenty, sorted by outcome.
func simulate(job *Job, n int) []Row {
	r, rows, habit := rand.New(rand.NewPCG(7, 7)), make([]Row, n), 0.0
	for i := range rows {
		if i%20 == 0 {
			habit = r.NormFloat64()
		}
		row := Row{X: make([]float64, job.features), Cluster: strconv.Itoa(i / 20)}
		for k := range row.X {
			row.X[k] = r.NormFloat64()
		}
		if row.Y = 0.5*row.X[0] + habit + r.NormFloat64(); job != median {
			row.Y = max(0, math.Copysign(1, row.Y))
		}
		rows[i] = row
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return int(math.Round(a.Y) - math.Round(b.Y)) })
	return rows
}

func pack(rows []Row) (block []byte) {
	for i := range rows {
		block = appendRow(block, &rows[i])
	}
	return block
}

func run(job *Job, parts ...[]Row) (*bootpath.Result, error) {
	shards = parts
	numbers := make([]int, len(parts))
	for i := range numbers {
		numbers[i] = i
	}
	pipeline, s := beam.NewPipelineWithRoot()
	beam.ParDo0(s, keep, job.Fit(s, beam.ParDo(s, readShard, beam.Reshuffle(s, beam.CreateList(s, numbers)))))
	if err := ptest.Run(pipeline); err != nil {
		return nil, err
	}
	return job.Result(output)
}

// wantClose requires want's rows and clusters, estimates within shift standard errors, and standard errors within the given share.
func wantClose(t *testing.T, got, want *bootpath.Result, shift, share float64) {
	t.Helper()
	for j, se := range want.SE {
		if got.N != want.N || got.Clusters != want.Clusters || !testkit.Near(got.Estimate[j], want.Estimate[j], shift*se) || !testkit.Near(got.SE[j]/se, 1, share) {
			t.Errorf("got\n%v\nwant\n%v", got, want)
		}
	}
}

func TestPipelineMatchesFitOnSortedLopsidedShards(t *testing.T) {
	// The two stop at slightly different points. A quantile's smoothing also depends on the way there.
	for job, limits := range map[*Job][2]float64{logistic: {1e-6, 1e-4}, median: {0.03, 5e-3}} {
		rows := simulate(job, 100000)
		want := testkit.Must(bootpath.Fit(t.Context(), job.model, job.unpack(pack(rows)), job.config))
		wantClose(t, testkit.Must(run(job, rows[:3], nil, rows[3:90000], rows[90000:])), want, limits[0], limits[1])
	}
}

// Reshuffle makes the rows pass through Beam's coder, which fused steps skip.
func TestWindowedRowsCountOnceAndKeepEveryField(t *testing.T) {
	rows := simulate(logistic, 2000)
	table := bootpath.Rows{X: mat.NewDense(len(rows), 3, nil)}
	for i := range rows {
		row := &rows[i]
		if row.Offset = float64(i%3) / 2; i%2 == 0 {
			row.Weight = new(float64(i % 5))
		}
		table.X.(*mat.Dense).SetRow(i, row.X)
		table.Y, table.Offset = append(table.Y, row.Y), append(table.Offset, row.Offset)
		table.Weight, table.Cluster = append(table.Weight, *cmp.Or(row.Weight, new(1.0))), append(table.Cluster, bootpath.Key(row.Cluster))
	}
	want := testkit.Must(bootpath.Fit(t.Context(), logistic.model, table, logistic.config))
	for _, fn := range []*window.Fn{window.NewFixedWindows(time.Minute), window.NewSessions(time.Second), window.NewSlidingWindows(time.Minute, time.Minute)} {
		shards = [][]Row{rows}
		pipeline, s := beam.NewPipelineWithRoot()
		windowed := beam.WindowInto(s, fn, beam.ParDo(s, stamp, beam.ParDo(s, readShard, beam.Create(s, 0))))
		if fn.Kind == window.FixedWindows {
			windowed = beam.Reshuffle(s, windowed)
		}
		beam.ParDo0(s, keep, logistic.Fit(s, windowed))
		if err := ptest.Run(pipeline); err != nil {
			t.Fatal(err)
		}
		wantClose(t, testkit.Must(logistic.Result(output)), want, 1e-6, 1e-4)
	}
}

func TestSlidingWindowsAreRefused(t *testing.T) {
	_, s := beam.NewPipelineWithRoot()
	rows := beam.WindowInto(s, window.NewSlidingWindows(time.Minute, time.Hour), beam.ParDo(s, readShard, beam.Create(s, 0)))
	if _, err := logistic.TryFit(s, rows); !errors.Is(err, bootpath.ErrConfig) || !strings.Contains(err.Error(), "sliding windows of 1h0m0s every 1m0s") {
		t.Errorf("got the error %v", err)
	}
	defer func() {
		if err, _ := recover().(error); !errors.Is(err, bootpath.ErrConfig) {
			t.Errorf("Fit panicked with %v", err)
		}
	}()
	logistic.Fit(s, rows)
}

func TestTheTriggerOfTheInputIsDropped(t *testing.T) {
	pipeline, s := beam.NewPipelineWithRoot()
	rows := beam.WindowInto(s, window.NewGlobalWindows(), beam.ParDo(s, readShard, beam.Create(s, 0)), beam.Trigger(trigger.Repeat(trigger.AfterCount(1))))
	logistic.Fit(s, rows)
	_, nodes, err := pipeline.Build()
	triggered := 0
	for _, node := range nodes {
		if _, repeats := node.WindowingStrategy().Trigger.(*trigger.RepeatTrigger); repeats {
			triggered++
		}
	}
	if err != nil || triggered != 1 {
		t.Errorf("%d collections have the trigger, want the input alone; the error is %v", triggered, err)
	}
}

func TestOtherBundlesGiveTheSameAnswer(t *testing.T) {
	for _, job := range []*Job{logistic, median} {
		rows := simulate(job, 100000)
		for i := range rows {
			rows[i].Cluster = ""
		}
		want := testkit.Must(run(job, rows))
		slices.Reverse(rows)
		wantClose(t, testkit.Must(run(job, rows[:777], rows[777:60000], rows[60000:])), want, 1e-10, 1e-10)
	}
}

func TestARoundGoesOnFromTheWarmStartThatWasSummarized(t *testing.T) {
	rows := logistic.unpack(pack(simulate(logistic, 1000)))
	other := logistic.unpack(pack(simulate(logistic, 1020)))
	first := testkit.Must(bootpath.NewWarmStart(t.Context(), logistic.model, rows, logistic.config))
	recomputed := testkit.Must(bootpath.NewWarmStart(t.Context(), logistic.model, other, logistic.config))
	summary := testkit.Must(first.Summarize(t.Context(), 0, rows))
	merged := testkit.Must(mergeSummaries(Output{testkit.Must(first.MarshalBinary()), testkit.Must(summary.MarshalBinary())}, Output{}))
	var next Output
	err := (&advanceFn{Job: logistic.name}).ProcessElement(Output{WarmStart: testkit.Must(recomputed.MarshalBinary())}, iterate(merged), func(o Output) { next = o })
	if want := testkit.Must(testkit.Must(first.Polish(summary)).MarshalBinary()); err != nil || !slices.Equal(next.WarmStart, want) {
		t.Errorf("got another warm start than Polish gives, with the error %v", err)
	}
}

func TestPipelineNamesWhatIsWrong(t *testing.T) {
	rows := simulate(logistic, 200)
	for want, input := range map[string][]Row{
		"too few rows":     nil,
		"column x2 is NaN": append(slices.Clone(rows), Row{X: []float64{1, math.NaN(), 3}, Cluster: "a"}),
		"separated":        rows[:50],
		// The sample is unlikely to hold this row, so a round must name it.
		"column x3 is +Inf": append(simulate(logistic, 400000), Row{X: []float64{1, 2, math.Inf(1)}, Cluster: "a"}),
	} {
		if _, err := run(logistic, input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestARowOfTheWrongWidthIsRefused(t *testing.T) {
	packer := &packFn{job: logistic}
	if err := packer.ProcessElement(Row{X: []float64{1, 2}}, nil, nil, nil); !errors.Is(err, bootpath.ErrShape) || len(packer.block) > 0 {
		t.Errorf("got %v, and %d bytes", err, len(packer.block))
	}
}

// Prism does not retry, so this plays a runner that does, on the same instances.
func TestRetriedBundleCountsOnce(t *testing.T) {
	rows := simulate(logistic, 1000)
	var blocks [][]byte
	var summaries []Output
	hashed := 0
	emit, count, offer := func(b []byte) { blocks = append(blocks, b) }, func(int) {}, func(_ int, batch []byte) { hashed += len(batch) / hashBytes }
	packer := &packFn{Job: logistic.name}
	for _, reached := range []int{600, 1000} {
		err := packer.StartBundle(emit, count, offer)
		for _, row := range rows[:reached] {
			err = errors.Join(err, packer.ProcessElement(row, emit, count, offer))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	packer.FinishBundle(emit, count, offer)

	stored := testkit.Must(testkit.Must(bootpath.NewWarmStart(t.Context(), logistic.model, logistic.unpack(blocks[0]), logistic.config)).MarshalBinary())
	side, keep := func(state *Output) bool { state.WarmStart = stored; return true }, func(part Output) { summaries = append(summaries, part) }
	summarizer, drop := &summarizeFn{Job: logistic.name}, func([]byte) {}
	attempt := func(ctx context.Context) error {
		return errors.Join(summarizer.StartBundle(ctx, side, keep, drop), summarizer.ProcessElement(t.Context(), blocks[0], side, keep, drop),
			summarizer.ProcessElement(ctx, blocks[0], side, keep, drop))
	}
	stopped, stop := context.WithCancel(t.Context())
	if stop(); attempt(stopped) == nil {
		t.Fatal("the first attempt did not fail")
	}
	var summary bootpath.Summary
	if err := errors.Join(attempt(t.Context()), summarizer.FinishBundle(t.Context(), side, keep, drop), summary.UnmarshalBinary(summaries[0].Summary)); err != nil {
		t.Fatal(err)
	}
	if len(blocks) != 1 || len(summaries) != 1 || summary.Rows() != 2000 || hashed != 1000 {
		t.Errorf("%d blocks, %d hashes, and %d summaries of %d rows; want the one block twice", len(blocks), hashed, len(summaries), summary.Rows())
	}
}

// BenchmarkOverhead reports what a further row costs the pipeline, over what it
// costs Fit with the job's one thread and with all cores, and the pipeline's
// fixed cost. Prism runs a stage as one bundle, and keeps a second core busy polling.
func BenchmarkOverhead(b *testing.B) {
	all, allCores := simulate(wide, 2000000), wide.config
	allCores.Threads = 0
	var further [3][]float64
	var fixed []float64
	for b.Loop() {
		var seconds [2][3]float64
		for size, step := range []int{10, 1} {
			var rows []Row
			for at := 0; at < len(all); at += step {
				rows = append(rows, all[at])
			}
			table := wide.unpack(pack(rows))
			for i, fit := range []func() (*bootpath.Result, error){
				func() (*bootpath.Result, error) { return run(wide, slices.Collect(slices.Chunk(rows, len(rows)/8))...) },
				func() (*bootpath.Result, error) { return bootpath.Fit(b.Context(), wide.model, table, wide.config) },
				func() (*bootpath.Result, error) { return bootpath.Fit(b.Context(), wide.model, table, allCores) },
			} {
				start := time.Now()
				testkit.Must(fit())
				seconds[size][i] = time.Since(start).Seconds()
			}
		}
		for i := range further {
			further[i] = append(further[i], seconds[1][i]-seconds[0][i])
		}
		fixed = append(fixed, seconds[0][0]-(seconds[1][0]-seconds[0][0])/9)
	}
	middle := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
	b.ReportMetric(middle(further[0])/middle(further[1]), "times-engine/row")
	b.ReportMetric(middle(further[0])/middle(further[2]), "times-all-cores/row")
	b.ReportMetric(middle(fixed), "fixed-s")
}
