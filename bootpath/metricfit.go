package bootpath

import (
	"context"
	"errors"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// maxSharedBytes limits the copy of a source that spares each metric its own passes over it.
const maxSharedBytes = 512 << 20

// FitMetrics fits each metric to a table whose rows have Outcomes in place of Y. Each result
// is that of [Fit] on the rows that have the outcome, and [Results.Join] pairs them.
//
// A metric that has no answer has its own Err, and costs the others nothing. The error
// of the call is for bad settings, a source that fails, or a bad value. A [DataError]
// for an outcome has the metric's name as its Column.
//
// A source that fits in 512 MB is read once. Each metric makes its own passes over a larger one.
func FitMetrics(ctx context.Context, metrics []Metric, source Source, cfg Config) (Results, error) {
	return fitMetrics(ctx, metrics, source, cfg, maxSharedBytes)
}

func fitMetrics(ctx context.Context, metrics []Metric, source Source, cfg Config, sharedBytes int) (Results, error) {
	if source == nil {
		return nil, fault.Because(ErrShape, "the source is nil")
	}
	count, features := source.Dims()
	plans, err := planMetrics(metrics, features, cfg)
	if err != nil {
		return nil, err
	}
	newReader := func() sharedReader { return readerOf(plans, source) }
	if _, inMemory := source.(Rows); !inMemory && count <= sharedBytes/rows.BytesPerRow(features+outcomeCount(plans)) {
		read, err := readOnce(ctx, plans, newReader(), count)
		if err != nil {
			return nil, err
		}
		newReader = func() sharedReader { return read }
	}
	results := make(Results, len(plans))
	for i, m := range plans {
		res, err := m.plan.exactResult(m.plan.exact.NewJob(ctx, cfg.Progress).Fit(m.tableOf(count, newReader), nil))
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if results[i] = m.resultOf(res, err); err != nil && noAnswerKind(err) < 0 {
			return nil, m.nameOutcome(err)
		}
	}
	return results, nil
}

// noAnswer lists the reasons why good rows may have no answer. Checkpoints store a place in it.
var noAnswer = []error{ErrDiverged, ErrSeparated, ErrMassPoint, ErrNoMinimum, ErrOrdered, ErrTooFewClusters, ErrTooFewPaths, ErrTooFewRows}

func noAnswerKind(err error) int {
	return slices.IndexFunc(noAnswer, func(kind error) bool { return errors.Is(err, kind) })
}

func (m *Metric) resultOf(res *Result, err error) MetricResult {
	if err != nil {
		return MetricResult{Name: m.Name, Err: err}
	}
	return MetricResult{Name: m.Name, Result: res}
}

// A sharedReader returns rows from to to-1 with their keys, and their outcomes. They stay valid until its next call.
type sharedReader func(from, to int) (shared rows.Block, outcomes dense.Matrix, err error)

func readerOf(metrics []metricPlan, source Source) sharedReader {
	var dst Rows
	var numbers []uint64
	return func(from, to int) (b rows.Block, outcomes dense.Matrix, err error) {
		if err = source.ReadRows(&dst, from, to); err == nil {
			b, outcomes, err = sharedBlock(metrics, &dst)
		}
		if err == nil {
			err = checkRowsGiven(b.Len(), to-from)
		}
		if !b.Clustered {
			numbers = numbers[:0]
			for i := range b.Len() {
				numbers = append(numbers, uint64(from+i))
			}
			b.Keys = numbers
		}
		return b, outcomes, err
	}
}

// readOnce copies a table, with its rows of weight zero, so that errors still give the source's row numbers.
func readOnce(ctx context.Context, metrics []metricPlan, read sharedReader, count int) (sharedReader, error) {
	features, width := metrics[0].plan.features, outcomeCount(metrics)
	all := rows.Block{X: unpadded(count, features), Keys: make([]uint64, count)}
	allOutcomes := unpadded(count, width)
	var seen rows.Conventions
	for from, step := 0, exact.ChunkRows(features+width); from < count; from += step {
		to := min(from+step, count)
		b, outcomes, err := read(from, to)
		if err == nil {
			err = seen.Merge(rows.Conventions{Clustered: b.Clustered, Unclustered: !b.Clustered})
		}
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return nil, err
		}
		dense.Copy(all.X.Slice(from, to), b.X)
		dense.Copy(allOutcomes.Slice(from, to), outcomes.Columns(0, width))
		copy(all.Keys[from:], b.Keys)
		all.Weight, all.Offset = withPart(all.Weight, count, from, b.Weight, 1), withPart(all.Offset, count, from, b.Offset, 0)
	}
	all.Clustered = seen.Clustered
	return func(from, to int) (rows.Block, dense.Matrix, error) {
		return all.Slice(from, to), allOutcomes.Slice(from, to), nil
	}, nil
}

func unpadded(count, cols int) dense.Matrix {
	return dense.Matrix{Data: make([]float64, count*cols), Rows: count, Cols: cols, Stride: cols}
}

// withPart copies part into an optional column, which it makes when some rows first have it.
func withPart(column []float64, count, from int, part []float64, absent float64) []float64 {
	if part == nil {
		return column
	}
	if column == nil {
		column = slices.Repeat([]float64{absent}, count)
	}
	copy(column[from:], part)
	return column
}

// tableOf returns the shared rows as the table of one metric.
func (m *Metric) tableOf(count int, newReader func() sharedReader) exact.Table {
	return exact.Table{Rows: count, NewReader: func() exact.Reader {
		read, columns := newReader(), new(metricColumns)
		return func(from, to int) (rows.Block, error) {
			b, outcomes, err := read(from, to)
			if err != nil {
				return rows.Block{}, err
			}
			return columns.blockFor(m, b, outcomes), nil
		}
	}}
}
