package bootpath

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/plain"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// A Metric is a model of one outcome. The metrics of [FitMetrics] or a [MetricStream]
// share the rows' X, Weight, Offset and Cluster, and one [Config], which must be in automatic mode.
type Metric struct {
	// Name is not empty, and differs from those of the other metrics.
	Name  string
	Model Model
	// Column is the index of its outcome in Outcomes. Metrics may share one, as two quantiles do.
	Column int
	// Optional lets the outcome be NaN, which leaves the row out of this metric only. Otherwise NaN is a bad value.
	Optional bool
}

// A MetricResult is one metric's fit, or the reason why it has none.
type MetricResult struct {
	Name string
	// Result is nil if Err is not.
	Result *Result
	Err    error
}

// Results has an element for each metric, in the order in which they were given.
type Results []MetricResult

// A metricPlan is a checked metric.
type metricPlan struct {
	Metric
	plan *plan
}

// planMetrics checks the metrics, and plans each with the same Config.
func planMetrics(metrics []Metric, features int, cfg Config) ([]metricPlan, error) {
	switch {
	case len(metrics) == 0:
		return nil, fault.Because(ErrConfig, "there are no metrics")
	case cfg.Manual != nil:
		return nil, fault.Because(ErrConfig, "metrics need automatic mode, and Manual is set")
	}
	plans, named := make([]metricPlan, len(metrics)), map[string]bool{}
	for i, m := range metrics {
		p, err := newPlan(m.Model, features, cfg)
		switch {
		case m.Name == "" || named[m.Name]:
			return nil, fault.Because(ErrConfig, "metric %d has the Name %q, and needs one of its own", i, m.Name)
		case err != nil:
		case p.exact == nil:
			err = fault.Because(ErrConfig, "metrics need the exact engine, and at most %d columns", MaxColumns)
		case m.Column < 0:
			err = fault.Because(ErrConfig, "Column is %d", m.Column)
		case p.loss.Outcome == rows.NoOutcome:
			err = fault.Because(ErrConfig, "%s has no outcome", p.loss.Name)
		}
		if err != nil {
			return nil, inMetric(m.Name, err)
		}
		plans[i], named[m.Name] = metricPlan{m, p}, true
	}
	return plans, nil
}

func inMetric(name string, err error) error {
	return fmt.Errorf("metric %s: %w", plain.Text(name), err)
}

// sharedBlock returns views of what the metrics share and of the outcomes, if r has the right shape.
func sharedBlock(metrics []metricPlan, r *Rows) (shared rows.Block, outcomes dense.Matrix, err error) {
	if hasKeys(r.SecondCluster) {
		return shared, outcomes, oneWayOnly("metrics")
	}
	if shared, err = metrics[0].plan.blockOf(r, rows.NoOutcome); err != nil || shared.Len() == 0 {
		return shared, outcomes, err
	}
	if shared, err = denseRows(shared, 0, new([]float64)); err != nil {
		return shared, outcomes, err
	}
	if !isNil(r.Outcomes) {
		outcomes = dense.View(r.Outcomes)
	}
	return shared, outcomes, checkOutcomeCount(metrics, outcomes.Cols)
}

// outcomeCount returns the number of columns that the metrics need in Outcomes.
func outcomeCount(metrics []metricPlan) int {
	return slices.MaxFunc(metrics, func(a, b metricPlan) int { return cmp.Compare(a.Column, b.Column) }).Column + 1
}

func checkOutcomeCount(metrics []metricPlan, count int) error {
	for i := range metrics {
		if m := &metrics[i]; m.Column >= count {
			return inMetric(m.Name, fault.Because(ErrShape, "its Column is %d, and Outcomes has %d", m.Column, count))
		}
	}
	return nil
}

// setting is what decides the meaning of a metric's stored state, beside its plan. The wording is part of the format.
func (m *Metric) setting() string {
	return fmt.Sprintf("metric %q of column %d, optional %t", m.Name, m.Column, m.Optional)
}

func (m *Metric) isAbsent(y float64) bool { return m.Optional && math.IsNaN(y) }

// nameOutcome makes an error in a metric's outcome carry the metric's name in place of Y.
func (m *Metric) nameOutcome(err error) error {
	if bad, ok := errors.AsType[*DataError](err); ok && bad.Feature < 0 && bad.Column == "Y" {
		bad.Column = m.Name
	}
	return err
}

// metricColumns is the memory for the columns that one metric does not share.
type metricColumns struct{ y, weight []float64 }

// blockFor returns the shared rows with a metric's outcome. A row that lacks it gets the weight zero.
// The shared rows must have their Keys, or leaving one out would renumber the rest and unpair the metrics.
func (c *metricColumns) blockFor(m *Metric, b rows.Block, outcomes dense.Matrix) rows.Block {
	const standIn = 1 // an outcome of every model
	c.y = slices.Grow(c.y[:0], b.Len())[:b.Len()]
	for i := range c.y {
		c.y[i] = outcomes.Data[i*outcomes.Stride+m.Column]
	}
	if b.Y = c.y; !m.Optional || !floats.HasNaN(c.y) {
		return b
	}
	c.weight = c.weight[:0]
	for i, y := range c.y {
		w := b.WeightOf(i)
		if m.isAbsent(y) {
			// A bad weight stays, for the checker to find.
			if c.y[i] = standIn; w > 0 && w <= rows.Largest {
				w = 0
			}
		}
		c.weight = append(c.weight, w)
	}
	b.Weight = c.weight
	return b
}
