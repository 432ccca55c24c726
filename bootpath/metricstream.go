package bootpath

import (
	"fmt"
	"sync"

	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/internal/team"
	"github.com/sgdboot/sgdboot/kernel"
)

// A MetricStream is a [Stream] of several metrics, whose rows have Outcomes in place of Y. It checks,
// counts and gathers each row once, and spreads the metrics over its threads. Each result is
// that of a Stream of the rows that have the outcome, and [Results.Join] pairs them.
//
// A row with a bad value is refused for all metrics. A [DataError] for an outcome has the metric's
// name as its Column. Any other failure, such as [ErrDiverged], stays with its
// metric and shows in Results, while the others go on. Panics are as for a Stream.
type MetricStream struct {
	mu    sync.Mutex
	state *metricFeeds
	// err is nil or ErrPanicked.
	err     error
	checker rows.Checker
	// labels holds each metric's conventions while rows are being checked.
	labels []rows.Conventions

	// Add copies its row here, so that the caller's does not escape to the heap.
	x, outcomes       []float64
	y, weight, offset [1]float64
	cluster           [1]ClusterKey
}

// NewMetricStream returns an empty stream for rows with the given number of features.
func NewMetricStream(metrics []Metric, features int, cfg Config) (*MetricStream, error) {
	threads := team.SizeFor(cfg.Threads)
	if threads > 0 {
		cfg.Threads = max(1, threads/max(1, len(metrics)))
	}
	plans, err := planMetrics(metrics, features, cfg)
	if err != nil {
		return nil, err
	}
	return &MetricStream{state: newMetricFeeds(plans, min(threads, len(plans))), checker: rows.Checker{Ops: plans[0].plan.ops.Ops},
		labels: make([]rows.Conventions, len(plans))}, nil
}

// Add adds one row. In the steady state it allocates nothing.
func (s *MetricStream) Add(row Row) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	metrics := s.state.metrics
	if row.SecondCluster.hash != 0 {
		return oneWayOnly("metrics")
	}
	if row.Indices != nil {
		return fault.Because(ErrShape, "Add takes dense rows of metrics; give sparse ones to Update")
	}
	if features := metrics[0].plan.features; len(row.X) != features {
		return fault.Because(ErrShape, "the row has %d features, and the model has %d", len(row.X), features)
	}
	if len(row.Outcomes) < s.state.outcomeCount {
		return checkOutcomeCount(metrics, len(row.Outcomes))
	}
	s.x, s.outcomes = append(s.x[:0], row.X...), append(s.outcomes[:0], row.Outcomes...)
	s.weight[0], s.offset[0], s.cluster[0] = 1, row.Offset, row.Cluster
	if row.Weight != nil {
		s.weight[0] = *row.Weight
	}
	b := rows.Block{X: kernel.RowMatrix(s.x), Weight: s.weight[:], Offset: s.offset[:]}
	setClusters(&b, s.cluster[:])
	return s.accept(b, kernel.RowMatrix(s.outcomes))
}

// Update adds all of rows or, if one is bad, none.
func (s *MetricStream) Update(rows Rows) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	b, outcomes, err := sharedBlock(s.state.metrics, &rows)
	if err != nil {
		return err
	}
	return s.accept(b, outcomes)
}

func (s *MetricStream) accept(b rows.Block, outcomes dense.Matrix) error {
	if s.err != nil || b.Len() == 0 {
		return s.err
	}
	f := s.state
	conventions := f.seen.Conventions
	s.checker.Rules = f.sharedRules
	if err := s.checker.Check(&b, 0, &conventions); err != nil {
		return err
	}
	copy(s.labels, f.labels)
	if err := s.checkOutcomes(outcomes); err != nil {
		return err
	}
	f.seen.Conventions = conventions
	copy(f.labels, s.labels)
	s.err = ErrPanicked // stays if push does not return
	f.push(b, outcomes)
	s.err = nil
	return nil
}

// checkOutcomes passes the usual values at a glance, and leaves the verdict on any other to the checker.
func (s *MetricStream) checkOutcomes(outcomes dense.Matrix) error {
	metrics := s.state.metrics
	for i := range outcomes.Rows {
		row := outcomes.Row(i)
		for k := range metrics {
			m, labels := &metrics[k], &s.labels[k]
			if y := row[m.Column]; labels.IsUsual(s.state.kinds[k], y) || m.isAbsent(y) {
				continue
			}
			s.y[0], s.checker.Rules = row[m.Column], m.plan.rules
			if err := s.checker.CheckOtherColumns(&rows.Block{Y: s.y[:]}, i, labels); err != nil {
				return m.nameOutcome(err)
			}
		}
	}
	return nil
}

// Rows returns the number of rows added, not counting those of weight zero.
func (s *MetricStream) Rows() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.seen.Rows + int64(s.state.pending.Len())
}

// Results returns each metric's fit to all rows so far, as [Stream.Result] does. Until a metric has an
// answer, its Err matches [ErrTooFewRows]. The error of the call can only be [ErrPanicked].
func (s *MetricStream) Results() (Results, error) {
	state, err := s.snapshot()
	if err != nil {
		return nil, err
	}
	return state.finish(), nil
}

func (s *MetricStream) snapshot() (state *metricFeeds, err error) {
	err = s.whenFlushed(func() { state = s.state.clone() })
	return state, err
}

// whenFlushed calls read once each metric's engine has had all whole blocks.
func (s *MetricStream) whenFlushed(read func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = ErrPanicked // stays if flush does not return
		s.state.flush()
		s.err = nil
		read()
	}
	return s.err
}

const metricCheckpointKind = "sgdbootG"

// MarshalBinary returns a checkpoint of all metrics, as [Stream.MarshalBinary] does for one.
func (s *MetricStream) MarshalBinary() (data []byte, err error) {
	layout := func(c *stored.Codec) { s.state.layout(c) }
	if err := s.whenFlushed(func() { data, err = seal(metricCheckpointKind, MaxStoredBytes, layout) }); err != nil {
		return nil, err
	}
	return data, err
}

// UnmarshalBinary is as [Stream.UnmarshalBinary]. The stream must come from [NewMetricStream], with the same metrics in the same order.
func (s *MetricStream) UnmarshalBinary(data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.state == nil {
		return fault.Because(ErrConfig, "a checkpoint loads into a stream made by NewMetricStream")
	}
	state := newMetricFeeds(s.state.metrics, s.state.workers.Size())
	if err := open(metricCheckpointKind, data, state.layout); err != nil {
		return fmt.Errorf("checkpoint: %w", err)
	}
	s.state, s.err = state, nil
	return nil
}
