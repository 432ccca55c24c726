package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
)

// A NetworkStudy trains a neural network again and again, on fresh rows from the same
// first weights. Its tags are the flags of "bench network".
type NetworkStudy struct {
	Shape networkShape `embed:""`
	Steps int          `default:"2000" help:"Steps of Adam. The weights are averaged over the second half."`
	Reps  int          `default:"300" help:"Runs."`
	Seed  uint64       `help:"Selects the first weights, the rows and the multipliers."`
}

// A NetworkScore is about the 95% intervals for the predictions at some points, on average over those.
type NetworkScore struct {
	Score
	// Centred is how often they held the mean prediction of all runs. It leaves out the network's bias.
	Centred float64 `json:"centred"`
}

// NetworkCoverage is the outcome of a NetworkStudy.
type NetworkCoverage struct {
	// Normal and Quantile come from the lanes' own predictions.
	Normal   NetworkScore `json:"normal"`
	Quantile NetworkScore `json:"quantile"`
	// OfWeights is IntervalOf on the lanes' weights.
	OfWeights NetworkScore `json:"of_weights"`
}

// networkIntervals are one run's, for each method of NetworkCoverage and each point.
type networkIntervals [3][]bootpath.Interval

// networkPoints is the number of predictions that a run is judged by. They are drawn like the rows.
const networkPoints = 8

// Run carries out the study. done, if not nil, is called after each run.
func (s NetworkStudy) Run(ctx context.Context, done func()) (c NetworkCoverage, err error) {
	if shape := s.Shape; s.Reps < 2 || s.Steps < 2 || shape.Inputs < 2 || shape.Batch < networkPoints || len(shape.Hidden) == 0 || slices.Min(shape.Hidden) < 1 {
		return c, fmt.Errorf("%+v needs at least 2 reps, steps and inputs, a batch of %d, and a hidden layer with units", s, networkPoints)
	}
	backend, err := kernel.Open("")
	if err != nil {
		return c, err
	}
	r := rand.New(rand.NewPCG(s.Seed, 0))
	points, _ := s.Shape.draw(r, s.Shape.Batch)
	start, runs := s.Shape.start(r), make([]networkIntervals, s.Reps)
	for rep := range runs {
		if runs[rep], err = s.intervals(newNetwork(backend, s.Shape, start, r.Uint64(), 0, networkLanes), r, points); err != nil {
			return c, err
		}
		if err := ctx.Err(); err != nil {
			return c, err
		}
		if done != nil {
			done()
		}
	}
	return NetworkCoverage{s.judge(runs, 0, points), s.judge(runs, 1, points), s.judge(runs, 2, points)}, nil
}

// intervals trains n, and returns its intervals for the first points.
func (s NetworkStudy) intervals(n *network, r *rand.Rand, points kernel.Matrix[float32]) (out networkIntervals, err error) {
	averaged, rows := s.Steps/2, int64(s.Steps*n.batch)
	n.train(s.Shape.draw(r, (s.Steps-averaged)*n.batch))
	clear(n.sum.Data)
	n.train(s.Shape.draw(r, averaged*n.batch))
	n.ops.Div(n.theta.Flat(), n.sum.Flat(), []float32{float32(averaged)})

	predictions, err := bootpath.Lanes[float32]{Estimates: n.predict(points).Slice(0, networkPoints), Rows: rows}.Result()
	for m, method := range []bootpath.Method{bootpath.Normal, bootpath.Quantile} {
		if err == nil {
			out[m], err = predictions.Intervals(method, level)
		}
	}
	if err != nil {
		return out, err
	}
	weights, err := bootpath.Lanes[float32]{Estimates: n.theta, Rows: rows}.Result()
	out[2] = make([]bootpath.Interval, networkPoints)
	for i := 0; err == nil && i < networkPoints; i++ {
		out[2][i], err = weights.IntervalOf(func(theta []float64) float64 { return s.Shape.predictOne(theta, points.Row(i)) }, level)
	}
	return out, err
}

func (s NetworkStudy) judge(runs []networkIntervals, method int, points kernel.Matrix[float32]) NetworkScore {
	var held, width, centred float64
	for i := range networkPoints {
		truth, mean := s.Shape.truth(points.Row(i)), 0.0
		for _, run := range runs {
			mean += run[method][i].Estimate / float64(len(runs))
		}
		for _, run := range runs {
			c := run[method][i]
			if width += c.Upper - c.Lower; c.Lower <= truth && truth <= c.Upper {
				held++
			}
			if c.Lower <= mean && mean <= c.Upper {
				centred++
			}
		}
	}
	count := float64(networkPoints * len(runs))
	return NetworkScore{Score{held / count, width / count}, centred / count}
}
