package sparsestudy

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/sparse"
)

// A Coverage says how often 95% normal intervals held the selected model's true coefficients.
type Coverage struct {
	// All is over every selected column, and False over those with no effect of their own.
	All   float64 `json:"coverage"`
	False float64 `json:"coverage_of_false"`
	Width float64 `json:"width"`

	Intervals      int `json:"intervals"`
	FalseIntervals int `json:"false_intervals"`
	Runs           int `json:"runs"`
}

// Cover measures the intervals of [sparse.Infer]. With reuse it measures instead
// the mistake that Infer avoids: selecting and bootstrapping on all the rows.
func Cover(ctx context.Context, p Problem, cfg sparse.Config, runs int, reuse bool) (Coverage, error) {
	if p.Chain {
		return Coverage{}, fmt.Errorf("%w: coverage needs equally correlated columns", bootpath.ErrConfig)
	}
	c, fit := Coverage{Runs: runs}, sparse.Infer
	if reuse {
		fit = inferOnSameRows
	}
	err := p.eachSample(runs, func(s Sample, seed uint64) error {
		cfg.Fit.Seed = seed
		f, err := fit(ctx, p.Model(), s.Rows, cfg)
		if err != nil {
			return fmt.Errorf("run %d: %w", seed, err)
		}
		intervals, err := f.Result.Intervals(bootpath.Normal, 0.95)
		if err != nil {
			return err
		}
		columns := f.Selection.Columns
		for l, target := range p.targets(s.Truth, columns) {
			c.add(intervals[len(intervals)-len(columns)+l], target, s.Truth[columns[l]] == 0)
		}
		return nil
	})
	c.All /= float64(max(1, c.Intervals))
	c.Width /= float64(max(1, c.Intervals))
	c.False /= float64(max(1, c.FalseIntervals))
	return c, err
}

func (c *Coverage) add(interval bootpath.Interval, target float64, isFalse bool) {
	hit := 0.0
	if interval.Lower <= target && target <= interval.Upper {
		hit = 1
	}
	c.All, c.Width, c.Intervals = c.All+hit, c.Width+interval.Upper-interval.Lower, c.Intervals+1
	if isFalse {
		c.False, c.FalseIntervals = c.False+hit, c.FalseIntervals+1
	}
}

func inferOnSameRows(ctx context.Context, model bootpath.Model, source bootpath.Source, cfg sparse.Config) (*sparse.Inference, error) {
	selection, err := sparse.Select(ctx, model, source, cfg)
	if err != nil {
		return nil, err
	}
	all := source.(bootpath.Rows)
	chosen := bootpath.Rows{Y: all.Y}
	if len(selection.Columns) > 0 {
		x := mat.NewDense(len(all.Y), len(selection.Columns), nil)
		for l, j := range selection.Columns {
			x.SetCol(l, mat.Col(nil, j, all.X))
		}
		chosen.X = x
	}
	result, err := bootpath.Fit(ctx, model, chosen, cfg.Fit)
	return &sparse.Inference{Selection: selection, Result: result}, err
}

// targets returns the coefficients that a fit to the given columns has on endless rows.
func (p Problem) targets(truth []float64, columns []int) []float64 {
	w := make([]float64, len(columns))
	for l, j := range columns {
		w[l] = truth[j]
	}
	// Under equal correlation the columns left out load equally on those in the model.
	floats.AddConst(p.C*(floats.Sum(truth)-floats.Sum(w))/(1-p.C+p.C*float64(len(w))), w)
	if !p.Logistic || p.spread(w) == 0 {
		return w
	}
	// What is left out is independent normal noise in the log odds, and shrinks w
	// by a factor a. By Stein's lemma, a * meanSlope(a * part) = meanSlope(whole).
	part, want, a := p.spread(w), meanSlope(p.spread(truth)), 1.0
	for range 200 {
		before := a
		if a = want / meanSlope(a*part); math.Abs(a-before) < 1e-9 {
			break
		}
	}
	floats.Scale(a, w)
	return w
}

// spread is the standard deviation of x'w.
func (p Problem) spread(w []float64) float64 {
	return math.Sqrt((1-p.C)*floats.Dot(w, w) + p.C*floats.Sum(w)*floats.Sum(w))
}

// meanSlope is the mean of the sigmoid's derivative over a normal law with mean zero.
func meanSlope(sd float64) float64 {
	return quad.Fixed(func(z float64) float64 {
		return 2 * sigmoid(sd*z) * sigmoid(-sd*z) * math.Exp(-z*z/2) / math.Sqrt(2*math.Pi)
	}, 0, 8, 64, nil, 0)
}
