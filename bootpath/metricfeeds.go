package bootpath

import (
	"fmt"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath/internal/census"
	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/plain"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/internal/team"
)

// sharedRows is the number of rows that are gathered for all metrics at once. It is a
// multiple of the engine's blocks, so that a metric with all rows need not copy any.
const sharedRows = 1024

// metricFeeds is the state of a MetricStream: a feed for each metric, and what they share.
type metricFeeds struct {
	metrics      []metricPlan
	outcomeCount int
	kinds        []rows.Outcome
	// sharedRules are those of all columns but the outcomes.
	sharedRules rows.Rules

	feeds []*feed
	// failures holds the error that has ended a metric, and labels the conventions of its outcome.
	failures []error
	labels   []rows.Conventions
	// seen counts the rows that the feeds have had. Only an Optional metric counts its own clusters.
	seen *census.Census

	// pending and outcomes hold the rows that the feeds have not had, and nextKey is the number of the row after them.
	pending  rows.Buffer
	outcomes []float64
	nextKey  uint64

	workers *team.Team
	columns []metricColumns // for each worker
	feedOne func(worker, metric int)
}

func newMetricFeeds(metrics []metricPlan, threads int) *metricFeeds {
	f := &metricFeeds{metrics: metrics, outcomeCount: outcomeCount(metrics), sharedRules: metrics[0].plan.rules,
		failures: make([]error, len(metrics)), labels: make([]rows.Conventions, len(metrics)), seen: &census.Census{Sketched: true},
		workers: team.New(threads), columns: make([]metricColumns, threads)}
	f.feedOne = f.feedPending // bound once, because binding allocates
	for _, m := range metrics {
		f.feeds, f.kinds = append(f.feeds, newFeed()), append(f.kinds, m.plan.rules.Outcome)
		if !m.plan.rules.TakesOffset {
			f.sharedRules = m.plan.rules
		}
	}
	return f
}

// push takes checked rows, and gives each its number.
func (f *metricFeeds) push(b rows.Block, outcomes dense.Matrix) {
	for from := 0; from < b.Len(); {
		room := sharedRows - int(f.nextKey%sharedRows)
		part := b.Slice(from, min(from+room, b.Len()))
		for i := range part.Len() {
			if part.WeightOf(i) > 0 {
				f.outcomes = append(f.outcomes, outcomes.Row(from + i)[:f.outcomeCount]...)
			}
		}
		part.FirstKey, from = f.nextKey, from+part.Len()
		taken := f.pending.Append(&part)
		if f.nextKey += uint64(taken); taken == room {
			f.handOver()
		}
	}
}

// handOver gives the pending rows to every metric. When it does so changes no bit, since each feed cuts its own blocks.
func (f *metricFeeds) handOver() {
	if f.pending.Len() == 0 {
		return
	}
	f.seen.Count(&f.pending.Block)
	f.workers.Run(len(f.metrics), f.feedOne)
	f.pending.Resize(0)
	f.outcomes = f.outcomes[:0]
}

func (f *metricFeeds) feedPending(worker, k int) {
	if f.failures[k] != nil {
		return
	}
	m, one := &f.metrics[k], f.feeds[k]
	outcomes := dense.Matrix{Data: f.outcomes, Rows: f.pending.Len(), Cols: f.outcomeCount, Stride: f.outcomeCount}
	b := f.columns[worker].blockFor(&m.Metric, f.pending.Block, outcomes)
	if f.shareConventions(k); m.Optional {
		f.failures[k] = one.push(m.plan, b)
		return
	}
	if one.engine == nil {
		one.start(m.plan)
		one.origins = []uint64{newOrigin()}
	}
	one.seen.Rows += int64(b.Len())
	f.failures[k] = one.take(b)
}

// shareConventions tells a metric's feed what the checks have found.
func (f *metricFeeds) shareConventions(k int) {
	c := f.seen.Conventions
	c.SawZero, c.SawMinusOne = f.labels[k].SawZero, f.labels[k].SawMinusOne
	f.feeds[k].seen.Conventions = c
}

// flush leaves each metric as a Stream would be after its own flush.
func (f *metricFeeds) flush() {
	f.handOver()
	for k, one := range f.feeds {
		if f.shareConventions(k); f.failures[k] == nil {
			f.failures[k] = one.flush()
		}
	}
}

// rebuilt returns feeds for the given plans with f's counts and failures, and what build makes of each feed that has not failed.
// An error that leaves one metric without an answer ends only that metric. f must be flushed, and is unchanged.
func (f *metricFeeds) rebuilt(metrics []metricPlan, build func(k int) (*feed, error)) (*metricFeeds, error) {
	out := newMetricFeeds(metrics, f.workers.Size())
	out.seen, out.nextKey, out.labels, out.failures = f.seen.Clone(), f.nextKey, slices.Clone(f.labels), slices.Clone(f.failures)
	for k := range metrics {
		if f.failures[k] != nil {
			continue
		}
		switch one, err := build(k); {
		case err == nil:
			out.feeds[k] = one
		case noAnswerKind(err) >= 0:
			out.failures[k] = err
		default:
			return nil, inMetric(metrics[k].Name, err)
		}
	}
	return out, nil
}

// clone returns a copy of flushed feeds.
func (f *metricFeeds) clone() *metricFeeds {
	c, _ := f.rebuilt(f.metrics, func(k int) (*feed, error) { return f.feeds[k].clone(), nil }) // a copy cannot fail
	return c
}

// finish returns each metric's fit, and uses f up.
func (f *metricFeeds) finish() Results {
	results := make(Results, len(f.metrics))
	f.workers.Run(len(results), func(_, k int) {
		m := &f.metrics[k]
		if !m.Optional {
			f.feeds[k].seen = f.seen
		}
		if results[k] = m.resultOf(nil, f.failures[k]); f.failures[k] == nil {
			results[k], f.feeds[k] = m.resultOf(f.feeds[k].finish(m.plan)), nil
		}
	})
	return results
}

// layout stores flushed feeds, or loads new ones.
func (f *metricFeeds) layout(c *stored.Codec) {
	layoutSetting(c, fmt.Sprint(len(f.metrics), " metrics"))
	f.seen.Layout(c)
	c.Uint64(&f.nextKey)
	for k, m := range f.metrics {
		layoutSetting(c, m.setting())
		c.Bool(&f.labels[k].SawZero, &f.labels[k].SawMinusOne)
		if layoutFailure(c, &f.failures[k]); f.failures[k] != nil {
			m.plan.layoutSettings(c)
			continue
		}
		one := f.feeds[k]
		one.layout(c, m.plan)
		c.Check(one.seen.Conventions.Clustered == f.seen.Conventions.Clustered, "clustering")
		c.Check(one.seen.Rows == f.seen.Rows || m.Optional && one.seen.Rows < f.seen.Rows, "count")
	}
}

// layoutSetting stores a setting, or checks that the stored one is the same.
func layoutSetting(c *stored.Codec, ours string) {
	theirs := ours
	if c.String(&theirs); c.OK() && theirs != ours {
		c.Fail(settingMismatch(theirs, ours))
	}
}

// A storedFailure is the text and the kind of the error that ended a metric before a checkpoint.
type storedFailure struct {
	text string
	kind error
}

func (e storedFailure) Error() string { return e.text }
func (e storedFailure) Unwrap() error { return e.kind }

func layoutFailure(c *stored.Codec, failure *error) {
	failed := *failure != nil
	if c.Bool(&failed); !failed {
		return
	}
	text, kind := "", 0
	if !c.Reading() {
		text, kind = (*failure).Error(), max(0, noAnswerKind(*failure))
	}
	c.String(&text)
	if stored.Int(c, &kind, len(noAnswer)-1); c.Reading() {
		*failure = storedFailure{plain.Text(text), noAnswer[kind]}
	}
}
