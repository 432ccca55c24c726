package paths

import (
	"slices"

	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/kernel"
)

// A laneCaller holds a panel's arguments to a gradient that the model gives for all lanes at once.
type laneCaller[T kernel.Float] struct {
	gradient func(*family.LaneStep[T])
	step     family.LaneStep[T]

	// fromAnchor is the score that adds the anchor to the lanes' offsets.
	fromAnchor       kernel.Score[T]
	rates, minusOnes []T
}

func newLaneCaller[T kernel.Float](p *panel[T]) *laneCaller[T] {
	s, terms, lanes := p.settings, p.theta.Rows, p.theta.Cols
	ones := kernel.Matrix[T]{Data: slices.Repeat([]T{1}, lanes), Rows: terms, Cols: lanes}
	return &laneCaller[T]{
		gradient: s.Loss.Lanes.(family.LaneGradient[T])(),
		step: family.LaneStep[T]{Ops: p.ops, Theta: kernel.NewMatrix[T](terms, lanes), Gradient: kernel.NewMatrix[T](terms, lanes),
			X: kernel.NewMatrix[T](s.Batch, s.Features), Y: make([]T, s.Batch), Weight: kernel.NewMatrix[T](s.Batch, lanes)},
		fromAnchor: kernel.Score[T]{Terms: make([]kernel.Term[T], terms), W: ones},
		rates:      make([]T, s.Batch), minusOnes: slices.Repeat([]T{-1}, terms),
	}
}

// callLanes takes one step with the model's own gradient, for all the panel's lanes at once.
func (p *panel[T]) callLanes(b *block[T], from, to int) {
	if p.caller == nil {
		p.caller = newLaneCaller(p)
	}
	c, step, rows := p.caller, &p.caller.step, to-from
	step.X.Rows, step.Y, step.Weight.Rows = rows, step.Y[:rows], rows
	kernel.Convert(p.settings.Backend, step.X, b.in.x.Slice(from, to))
	for i := range rows {
		step.Y[i], c.rates[i] = T(b.in.y[from+i]), T(b.in.rate[from+i])
	}
	p.ops.Scale(step.Weight, c.rates[:rows], p.score.W)
	for j := range c.fromAnchor.Terms {
		c.fromAnchor.Terms[j] = kernel.Term[T]{Shift: T(p.set.anchor[j]), Gain: 1}
	}
	p.ops.Score(step.Theta, p.theta, &c.fromAnchor)
	clear(step.Gradient.Data)

	c.gradient(step)

	p.ops.AXPY(p.theta, c.minusOnes, step.Gradient)
	p.ops.AXPY(p.sum, p.set.ones[:p.set.terms], p.theta)
}
