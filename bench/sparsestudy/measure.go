package sparsestudy

import (
	"context"
	"fmt"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/sparse"
)

// A Measurement sums up [sparse.Select] over several samples.
type Measurement struct {
	// MS is the median time, in milliseconds.
	MS float64 `json:"ms"`
	// Missed and False are mean numbers of columns.
	Missed float64 `json:"missed"`
	False  float64 `json:"false"`
	// Error is the mean distance from the true coefficients. Relative divides each by their length, if that is not zero.
	Error    float64 `json:"error"`
	Relative float64 `json:"relative_error"`
	// Exact counts the Runs that found just the true columns.
	Exact int `json:"exact"`
	Runs  int `json:"runs"`
}

// Measure times selection on the samples with the seeds 0 to runs-1. Drawing them is not timed.
func Measure(ctx context.Context, p Problem, cfg sparse.Config, runs int) (Measurement, error) {
	m := Measurement{Runs: runs}
	var times []float64
	err := p.eachSample(runs, func(s Sample, _ uint64) error {
		start := time.Now()
		selection, err := sparse.Select(ctx, p.Model(), s.Rows, cfg)
		if err != nil {
			return err
		}
		times = append(times, 1e3*time.Since(start).Seconds())
		m.add(selection, s.Truth, p.K)
		return nil
	})
	if err != nil {
		return Measurement{}, err
	}
	for _, sum := range []*float64{&m.Missed, &m.False, &m.Error, &m.Relative} {
		*sum /= float64(runs)
	}
	slices.Sort(times)
	m.MS = stat.Quantile(0.5, stat.Empirical, times, nil)
	return m, nil
}

func (m *Measurement) add(selection *sparse.Selection, truth []float64, size int) {
	w, found := make([]float64, len(truth)), 0
	for l, j := range selection.Columns {
		if w[j] = selection.Estimate[l]; truth[j] != 0 {
			found++
		}
	}
	m.Missed += float64(size - found)
	m.False += float64(len(selection.Columns) - found)
	if found == size && len(selection.Columns) == size {
		m.Exact++
	}
	distance := floats.Distance(w, truth, 2)
	if m.Error += distance; size > 0 {
		m.Relative += distance / floats.Norm(truth, 2)
	}
}

// eachSample visits the samples with the seeds 0 to runs-1, which share their memory.
func (p Problem) eachSample(runs int, visit func(s Sample, seed uint64) error) error {
	if err := p.check(); err != nil {
		return err
	}
	if runs < 1 {
		return fmt.Errorf("%w: %d runs", bootpath.ErrConfig, runs)
	}
	s := p.newSample()
	for seed := range uint64(runs) {
		p.redraw(s, seed)
		if err := visit(s, seed); err != nil {
			return err
		}
	}
	return nil
}
