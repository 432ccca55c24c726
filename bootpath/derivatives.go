package bootpath

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/kernel"
)

// differentiate sets each row's score and curvature from its shift.
func (g *gauge) differentiate() {
	v, t := g.loss.vector(), g.shift
	score, curve, tags := g.score[:len(t)], g.curve[:len(t)], g.rows.tags[:len(t)]
	target := g.loss.target(0)
	perOutcome := g.loss.target(1) - target
	switch {
	case g.loss.Score != nil:
		g.differentiateScore()
		return
	case v.Shape == kernel.Sigmoid:
		// Both tails keep their digits, which the test for separation needs.
		g.Sigmoid(g.a, floats.ScaleTo(g.a, g.k, t))
		g.Sigmoid(g.b, floats.ScaleTo(g.b, -g.k, t))
		for i, up := range g.a[:len(t)] {
			y, down := target+perOutcome*tags[i].y, g.b[i]
			score[i], curve[i] = v.Gain*(up*(1-y)-down*y), v.Gain*g.k*up*down
		}
		return
	case v.Shape == kernel.Identity:
		for i := range t {
			score[i], curve[i] = t[i], 1
		}
	case v.Shape == kernel.Exp:
		for i := range t {
			score[i] = min(t[i], 240) // above any outcome, and low enough to square
		}
		g.Exp(score, score)
		copy(curve, score)
	case v.Shape == kernel.Clip:
		for i := range t {
			score[i], curve[i] = t[i], 1
			if math.Abs(t[i]) > g.k {
				// A little curvature outside keeps Newton's step finite when a level has no row inside.
				score[i], curve[i] = math.Copysign(g.k, t[i]), 0.02*g.k/math.Abs(t[i])
			}
		}
	case v.Shape == kernel.Positive:
		g.smoothStep()
	}
	for i := range score {
		score[i], curve[i] = v.Gain*(score[i]-target-perOutcome*tags[i].y), v.Gain*curve[i]
	}
}

// smoothStep stands a sigmoid in for a quantile's step function.
func (g *gauge) smoothStep() {
	g.Sigmoid(g.score, floats.ScaleTo(g.score, 1/g.smoothing, g.shift))
	steps, tail, width := g.score, 5e-3, g.smoothing
	if g.band > 0 {
		width = g.band
	}
	for i := range g.width {
		g.width[i] = width
	}
	if g.band > 0 {
		if g.spread.Cols > 0 {
			spread := dense.Wide(g.products(g.spread))
			g.Dots(g.width, 1, spread, spread)
			for i, squared := range g.width {
				g.width[i] = math.Sqrt(squared) + 1e-150
			}
		}
		steps, tail = g.a, 1e-4
		g.Sigmoid(steps, floats.DivTo(steps, g.shift, g.width))
	}
	for i, step := range steps {
		// The tail keeps the Hessian definite where no row is near.
		g.curve[i] = step*(1-step)/g.width[i] + tail/(math.Abs(g.shift[i])+g.width[i])
	}
}

func (g *gauge) differentiateScore() {
	u := g.probe[:3]
	for i, t := range g.shift {
		y, h := g.rows.tags[i].y, 1e-6*(1+math.Abs(t))
		if size := math.Abs(t) + math.Abs(y); !g.loss.hasLink() && size > 0 {
			h = 1e-8 * size
		}
		u[0], u[1], u[2] = t-h, t, t+h
		span := u[2] - u[0]
		g.loss.Score(u, y)
		g.score[i], g.curve[i] = u[1], (u[2]-u[0])/span
	}
}

// addDifferences adds the Hessian of a Gradient, by central differences along the basis.
func (g *gauge) addDifferences(hessian dense.Matrix) {
	terms := len(g.theta)
	point, gradient, change := g.probe[:terms], g.gradients.Row(0), g.scratch.Row(0)
	for direction := range g.rank() {
		relative := 0.0
		for j, t := range g.theta {
			if t != 0 {
				relative = max(relative, math.Abs(g.basis.Row(j)[direction]/t))
			}
		}
		h := g.k
		if relative > 0 {
			h = max(h, 1e-8/relative) // or rounding would swallow the step
		}
		clear(change)
		for _, sign := range [...]float64{-1, 1} {
			for j, t := range g.theta {
				point[j] = t + sign*h*g.basis.Row(j)[direction]
			}
			for i, w := range g.weight {
				if w != 0 {
					g.loss.Gradient(gradient, point, g.rows.x.Row(i), g.rows.tags[i].y)
					floats.AddScaled(change, sign*w/(2*h), gradient)
				}
			}
		}
		for j, v := range change {
			floats.AddScaled(hessian.Row(direction), v, g.basis.Row(j))
		}
	}
}
