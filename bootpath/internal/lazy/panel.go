package lazy

import (
	"math"

	"github.com/sgdboot/sgdboot/kernel"
)

// A panel is some tiles of lanes that one goroutine takes through a block.
type panel[T kernel.Float] struct {
	settings *Settings
	ops      kernel.Ops[T]

	firstLane         int
	scattered, masked bool
	// state has two rows for each slot: the lanes' offsets from its anchor, and their lags.
	state, scales kernel.Matrix[T]

	// u holds a step's projections, and then its weighted scores. w holds its multipliers.
	u, w  kernel.Matrix[T]
	masks []uint64
	score kernel.Score[T]

	// The rest is scratch space.
	lanes, change kernel.Matrix[T]
	wide          []float64
	factors       []T
	term          [1]kernel.Term[T]
	scalar        [1]T
}

func newPanel[T kernel.Float](l *laneSet[T], fromTile, toTile int) *panel[T] {
	s, cols := l.settings, (toTile-fromTile)*kernel.Tile
	p := &panel[T]{settings: s, ops: kernel.For[T](s.Backend), firstLane: fromTile * kernel.Tile, wide: make([]float64, cols)}
	p.scattered = p.firstLane >= l.mainLanes
	p.masked = !p.scattered && s.Law == kernel.TwoPoint && !s.Loss.ActsOnTheta() && s.Loss.Score == nil
	p.state, p.scales, p.lanes = kernel.NewMatrix[T](0, cols), kernel.NewMatrix[T](2, cols), kernel.NewMatrix[T](2, cols)
	p.u, p.w = kernel.NewMatrix[T](s.Batch, cols), kernel.NewMatrix[T](s.Batch, cols)
	for b := range cols {
		if p.row(scaleRow)[b], p.w.Data[b] = 1, 1; p.masked && p.firstLane+b > 0 {
			p.w.Data[b] = 2
		}
	}
	return p
}

func (p *panel[T]) row(i int) []T {
	if i < 0 {
		return p.scales.Row(i - scaleRow)
	}
	return p.state.Row(i)
}

func (p *panel[T]) run(b *packed[T]) {
	tiles := p.state.Cols / kernel.Tile
	if p.masked {
		p.masks = sized(p.masks, len(b.tokens)*tiles)
		p.settings.Multipliers.Masks(p.masks, b.tokens, p.firstLane/kernel.Tile, tiles)
	}
	p.score = kernel.Score[T]{Shape: p.settings.Loss.Vector.Shape, K: T(b.k), W: p.w, MaskStride: tiles}
	for from := 0; from < len(b.terms); from += p.settings.Batch {
		to := min(from+p.settings.Batch, len(b.terms))
		if p.score.W.Rows, p.u.Rows, p.score.Terms = to-from, to-from, b.terms[from:to]; p.masked {
			p.score.Masks = p.masks[from*tiles:]
		} else if !p.scattered {
			p.ops.Draw(p.score.W, p.settings.Multipliers, b.tokens[from:to], p.firstLane)
		}
		if p.settings.scalesLanes() {
			p.stepWithScales(b, from, to)
		} else {
			p.step(b, from, to)
		}
	}
}

// rowsAhead is how far an update looks for the lanes to prefetch. One row's work about covers the wait for memory.
const rowsAhead = 2

func (p *panel[T]) step(b *packed[T], from, to int) {
	for i := from; i < to; i++ {
		first, end := b.starts[i], b.starts[i+1]
		p.ops.SparseProject(p.u.Row(i-from), b.thetaRows[first:end], b.values[first:end], p.state)
	}
	if len(b.pulls) > 0 {
		p.pull(b, from)
	}
	if p.weighScores(b, from); len(b.limit) > 0 {
		p.term[0] = kernel.Term[T]{Gain: 1}
		ones := p.scales.Slice(0, 1) // self-tuned steps leave the scales alone
		p.ops.Score(p.u, p.u, &kernel.Score[T]{Shape: kernel.Clip, K: T(b.limit[from]), Terms: p.term[:], W: ones})
	}
	for i := from; i < to; i++ {
		first, end, later := 2*b.starts[i], 2*b.starts[i+1], 2*b.starts[min(i+rowsAhead, len(b.terms))]
		p.ops.SparseUpdate(p.state, b.bothRows[first:end], b.moves[first:end], p.u.Row(i-from), b.bothRows[later:])
	}
}

// weighScores replaces the projections of a step by the scores, times minus their rates and their multipliers.
func (p *panel[T]) weighScores(b *packed[T], from int) {
	if p.settings.Loss.Score == nil {
		p.ops.Score(p.u, p.u, &p.score)
		return
	}
	for i := range p.u.Rows {
		u, w := p.u.Row(i), p.score.W.Row(i)
		for lane, v := range u {
			p.wide[lane] = float64(v) + b.shift[from+i]
		}
		p.settings.Loss.Score(p.wide, b.y[from+i])
		for lane, score := range p.wide {
			if u[lane] = 0; w[lane] != 0 {
				u[lane] = T(score) * b.terms[from+i].Gain * w[lane]
			}
		}
	}
}

// pull takes the part of a self-tuned step that acts on the coefficients themselves: the penalty or the shrinkage.
func (p *panel[T]) pull(b *packed[T], i int) {
	loss, s := &p.settings.Loss, kernel.Score[T]{Shape: kernel.Identity, W: p.w}
	if v := &loss.Vector; loss.Shrinks() {
		// Either shape gives Shrink + ShrinkSquare u², times the multiplier.
		rate := kernel.Score[T]{Shape: kernel.Clip, Terms: p.term[:], W: p.w}
		if p.term[0] = (kernel.Term[T]{Target: -1, Gain: T(v.Shrink)}); v.ShrinkSquare != 0 {
			rate.Shape, p.term[0] = kernel.Square, kernel.Term[T]{Shift: b.terms[i].Shift, Target: T(-v.Shrink / v.ShrinkSquare), Gain: T(v.ShrinkSquare)}
		}
		s.W = p.lanes.Slice(0, 1)
		p.ops.Score(s.W, p.u, &rate)
	} else {
		s.Shape = loss.Penalty.Shape
	}
	// Neighbouring slots go together, which for dense rows is all of them.
	for first, end := b.starts[i], b.starts[i]; first < b.starts[i+1]; first = end {
		for end++; end < b.starts[i+1] && b.slots[end] == b.slots[end-1]+1; {
			end++
		}
		theta := kernel.Matrix[T]{Data: p.state.Data[int(b.thetaRows[first])*p.state.Stride:], Rows: end - first, Cols: p.state.Cols, Stride: 2 * p.state.Stride}
		lag, change := theta, theta
		if lag.Data = theta.Data[p.state.Stride:]; p.change.Rows < 2*theta.Rows {
			p.change = kernel.NewMatrix[T](2*theta.Rows, theta.Cols)
		}
		change.Data, p.factors = p.change.Data, sized(p.factors, 2*theta.Rows)
		for k := range theta.Rows {
			clear(change.Row(k))
			p.factors[k], p.factors[theta.Rows+k] = 1, T(b.earlier[first+k])
		}
		s.Terms, s.W.Rows, s.W.Stride = b.pulls[first:end], theta.Rows, 0
		p.ops.Shrink(change, theta, &s)
		p.ops.AXPY(theta, p.factors[:theta.Rows], change)
		p.ops.AXPY(lag, p.factors[theta.Rows:], change)
	}
}

// stepWithScales is step under a ridge, which shrinks all coefficients but the intercept by one factor for each lane.
func (p *panel[T]) stepWithScales(b *packed[T], from, to int) {
	scale, sum, scratch, skipped := p.row(scaleRow), p.row(scaleSumRow), p.lanes.Row(0), p.settings.firstFeature()
	for i := from; i < to; i++ {
		u, first, end := p.u.Row(i-from), b.starts[i]+skipped, b.starts[i+1]
		p.ops.SparseProject(u, b.thetaRows[first:end], b.values[first:end], p.state)
		if p.ops.Mul(u, u, scale); skipped > 0 {
			p.ops.Add(u, u, p.state.Row(0))
		}
	}
	p.weighScores(b, from)

	p.factors = sized(p.factors, to-from)
	for i, rate := range b.rate[from:to] {
		p.factors[i] = T(-rate * p.settings.Loss.Penalty.Rate)
	}
	p.ops.Project(p.lanes.Slice(0, 1), kernel.RowMatrix(p.factors), p.score.W)
	p.ops.Mul(scratch, scratch, scale)
	p.ops.Add(scale, scale, scratch)
	p.restoreScales()

	for i := from; i < to; i++ {
		u, first, end := p.u.Row(i-from), b.starts[i]+skipped, b.starts[i+1]
		p.ops.SparseUpdate(p.state, b.bothRows[2*(first-skipped):2*first], b.moves[2*(first-skipped):2*first], u, nil)
		p.ops.Div(u, u, scale)
		p.ops.SparseUpdate(p.state, b.thetaRows[first:end], b.values[first:end], u, b.thetaRows[end:])
		p.ops.Mul(u, u, sum)
		p.ops.SparseUpdate(p.state.Slice(min(1, p.state.Rows), p.state.Rows), b.thetaRows[first:end], b.values[first:end], u, b.thetaRows[end:])
	}
	if b.firstStep+int64(from/p.settings.Batch) >= int64(p.settings.BurnIn) {
		p.ops.Add(sum, sum, scale)
	}
}

// restoreScales multiplies out the lanes whose scale has fallen so far that dividing by it would cost digits.
func (p *panel[T]) restoreScales() {
	const leastScale = 1e-4
	scale, sum, negated := p.row(scaleRow), p.row(scaleSumRow), p.lanes.Row(0)
	p.scalar[0] = -1
	if p.ops.Mul(negated, scale, p.scalar[:]); p.ops.Largest(negated) < -leastScale {
		return
	}
	for lane, s := range scale {
		if s > leastScale || math.IsNaN(float64(s)) {
			continue
		}
		for row := 2 * p.settings.firstFeature(); row < p.state.Rows; row += 2 {
			held, lag := &p.state.Row(row)[lane], &p.state.Row(row + 1)[lane]
			*held, *lag = s**held, *lag-sum[lane]**held
		}
		scale[lane], sum[lane] = 1, 0
	}
}
