package bootpath

import (
	"cmp"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/internal/fault"
)

// This file merges streams of metrics, and changes their columns.

// Merge is as [Stream.Merge]. Both must have the same metrics in the same order.
// A metric that has failed in either stream has failed in the merged one.
func (s *MetricStream) Merge(other *MetricStream) error {
	if other == nil {
		return fault.Because(ErrShape, "the stream is nil")
	}
	theirs, err := other.snapshot()
	if err != nil {
		return err
	}
	return s.replace(func(f *metricFeeds) (*metricFeeds, error) { return f.merged(theirs) })
}

// AddColumns is as [Stream.AddColumns], for all metrics.
func (s *MetricStream) AddColumns(names ...string) error {
	return s.replace(func(f *metricFeeds) (*metricFeeds, error) { return f.recoded(f.metrics[0].plan.withColumns(names)) })
}

// Recode is as [Stream.Recode], for all metrics.
func (s *MetricStream) Recode(names []string, from mat.Matrix) error {
	return s.replace(func(f *metricFeeds) (*metricFeeds, error) { return f.recoded(names, from) })
}

// replace gives the stream the state that next makes of its flushed one, unless that fails.
func (s *MetricStream) replace(next func(*metricFeeds) (*metricFeeds, error)) (err error) {
	flushErr := s.whenFlushed(func() {
		var state *metricFeeds
		if state, err = next(s.state); err == nil {
			s.state = state
		}
	})
	return cmp.Or(flushErr, err)
}

// merged returns a copy of flushed feeds with the rows of others, which it uses up.
func (f *metricFeeds) merged(other *metricFeeds) (*metricFeeds, error) {
	if len(other.metrics) != len(f.metrics) {
		return nil, settingMismatch(fmt.Sprint(len(other.metrics), " metrics"), fmt.Sprint(len(f.metrics)))
	}
	labels := slices.Clone(f.labels)
	for k, m := range f.metrics {
		theirs := &other.metrics[k]
		if theirs.setting() != m.setting() {
			return nil, settingMismatch(theirs.setting(), m.setting())
		}
		if err := cmp.Or(m.plan.checkMergeable(theirs.plan), labels[k].Merge(other.labels[k])); err != nil {
			return nil, inMetric(m.Name, err)
		}
	}
	out, err := f.rebuilt(f.metrics, func(k int) (*feed, error) {
		if other.failures[k] != nil {
			return nil, other.failures[k]
		}
		// All metrics renumber the other's rows alike, which keeps them paired.
		return f.feeds[k].mergedAfter(f.metrics[k].plan, other.feeds[k], f.nextKey)
	})
	if err != nil {
		return nil, err
	}
	out.labels, out.nextKey = labels, f.nextKey+other.nextKey
	return out, out.seen.Merge(other.seen)
}

// recoded returns a copy of flushed feeds in other columns.
func (f *metricFeeds) recoded(names []string, from mat.Matrix) (_ *metricFeeds, err error) {
	metrics, recodings := slices.Clone(f.metrics), make([]recoding, len(f.metrics))
	for k, m := range f.metrics {
		if metrics[k].plan, recodings[k], err = m.plan.recoded(names, from); err != nil {
			return nil, inMetric(m.Name, err)
		}
	}
	return f.rebuilt(metrics, func(k int) (*feed, error) { return f.feeds[k].recoded(metrics[k].plan, recodings[k]) })
}
