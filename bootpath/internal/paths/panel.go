package paths

import (
	"slices"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/kernel"
)

// A panel is a few tiles of lanes that one goroutine takes through a block
// while they sit in its cache.
type panel[T kernel.Float] struct {
	set      *laneSet[T]
	settings *Settings
	ops      kernel.Ops[T]

	firstLane, tiles int
	used             int // lanes that are not padding

	theta, sum kernel.Matrix[T]
	total      dense.Matrix
	wide       dense.Matrix // one row
	wideOnes   dense.Matrix

	u, w  kernel.Matrix[T] // a group's projections, then its steps; its multipliers
	masks []uint64
	score kernel.Score[T]
	gain  [1]kernel.Term[T]

	rowsAndCentre kernel.Matrix[T] // a group's rows, and then the anchor

	live   *kernel.Selection[T] // the lanes that a step moves
	packed kernel.Matrix[T]     // their theta

	weighted, laneRate kernel.Matrix[T] // minus rate times multiplier, by row; their sum
	change             kernel.Matrix[T] // a step that a Gradient gives
	point, g, gSum     []float64
	caller             *laneCaller[T]
}

func newPanel[T kernel.Float](l *laneSet[T], fromTile, toTile int) *panel[T] {
	p := &panel[T]{set: l, settings: l.settings, ops: l.ops, firstLane: fromTile * kernel.Tile, tiles: toTile - fromTile}
	cols := p.tiles * kernel.Tile
	p.used = min(cols, l.settings.Paths+1-p.firstLane)
	matrix := func(rows int) kernel.Matrix[T] { return kernel.NewMatrix[T](rows, cols) }
	if l.method == inOnePass {
		// A strip of such a matrix spreads over all the cache's sets, because its rows are an odd number of lines apart.
		matrix = func(rows int) kernel.Matrix[T] { return kernel.NewMatrix[T](rows, cols+1).Columns(0, cols) }
	}
	p.theta, p.sum, p.u = matrix(l.terms), matrix(l.terms), matrix(l.scratchRows())
	if l.method == shrinkingAhead {
		p.rowsAndCentre = kernel.NewMatrix[T](l.group+1, l.terms)
	}
	if l.skipsDeadLanes {
		p.live, p.packed = l.ops.NewSelection(p.tiles), matrix(l.terms)
	}
	p.total, p.wide = dense.New(l.terms, cols), dense.New(1, cols)
	p.wideOnes = kernel.RowMatrix(slices.Repeat(dense.One, cols))
	if l.masked {
		p.masks, p.w = make([]uint64, l.settings.BlockRows()*p.tiles), matrix(1)
		for b := range cols {
			p.w.Data[b] = T(min(2, 1+p.firstLane+b))
		}
	} else {
		p.w = matrix(l.group)
	}
	if l.pulls && l.method == byBatch {
		p.weighted, p.laneRate, p.change = matrix(l.group), matrix(1), matrix(l.terms)
		p.point, p.g, p.gSum = make([]float64, l.terms), make([]float64, l.terms), make([]float64, l.terms)
	}
	return p
}

func (p *panel[T]) run(b *block[T]) {
	if p.set.masked {
		p.settings.Multipliers.Masks(p.masks, b.tokens, p.firstLane/kernel.Tile, p.tiles)
	}
	rows := b.in.x.Rows
	steps := int64((rows + p.settings.Batch - 1) / p.settings.Batch)
	from := 0
	if cut := int64(p.settings.BurnIn) - b.in.firstStep; cut > 0 && cut <= steps {
		from = min(rows, int(cut)*p.settings.Batch)
		p.advance(b, 0, from)
		clear(p.sum.Data)
		clear(p.total.Data)
	}
	p.advance(b, from, rows)
	if (b.in.firstStep+steps)/flushSteps > b.in.firstStep/flushSteps {
		for j := range p.set.terms {
			kernel.Convert(p.settings.Backend, p.wide, p.sum.Slice(j, j+1))
			p.set.wideOps.AXPY(p.total.Slice(j, j+1), dense.One, p.wide)
		}
		clear(p.sum.Data)
	}
}

// advance takes the steps of rows from to end-1, a group at a time.
func (p *panel[T]) advance(b *block[T], from, end int) {
	for next := from - from%p.set.group + p.set.group; from < end; from, next = next, next+p.set.group {
		to := min(next, end)
		p.drawMultipliers(b, from, to)
		switch {
		case p.settings.Loss.Lanes != nil:
			p.callLanes(b, from, to)
		case p.settings.Loss.Gradient != nil:
			p.callGradient(b, from, to)
		case p.set.method == inOnePass:
			p.descend(b, from, to)
		case p.set.method == shrinkingAhead:
			p.shrinkAhead(b, from, to)
		case p.set.skipsDeadLanes:
			p.stepLiveLanes(b, from, to)
		case p.set.method == byCrossProducts:
			p.addByCrossProducts(b, from, p.theta)
			p.ops.AXPY(p.sum, p.set.ones[:p.set.terms], p.theta)
		default:
			p.step(b, from, to)
		}
	}
}

// drawMultipliers points p.score at the multipliers of the rows from to to-1.
func (p *panel[T]) drawMultipliers(b *block[T], from, to int) {
	s, first, count, stride := &p.score, from, to-from, 1
	if p.set.perStep {
		first, count, stride = from/p.settings.Batch, 1, 0
	}
	if p.set.masked {
		s.W, s.Masks, s.MaskStride = p.w, p.masks[first*p.tiles:], stride*p.tiles
		return
	}
	p.ops.Draw(p.w.Slice(0, count), p.settings.Multipliers, b.tokens[first:first+count], p.firstLane)
	s.W = kernel.Matrix[T]{Data: p.w.Data, Rows: to - from, Cols: p.w.Cols, Stride: stride * p.w.Stride}
}

// scoreOf completes p.score for the rows from to to-1.
func (p *panel[T]) scoreOf(b *block[T], from, to int) *kernel.Score[T] {
	s, v := &p.score, &p.settings.Loss.Vector
	s.Shape, s.K, s.Terms = v.Shape, T(v.K), b.terms[from:to]
	return s
}

func (p *panel[T]) step(b *block[T], from, to int) {
	rows, ahead := to-from, p.set.method == lookingAhead
	x, u := b.x.Slice(from, to), p.u.Slice(0, rows)
	p.ops.Project(u, x, p.theta)
	if p.set.pulls {
		p.pullTheta(b, from, to)
	}

	s := p.scoreOf(b, from, to)
	if ahead {
		s.Gram = b.gramOf(from, to)
	}
	if p.settings.Loss.Score != nil {
		p.callScore(b, from, u)
	} else {
		p.ops.Score(u, u, s)
	}

	if ahead {
		p.ops.Replay(p.theta, p.sum, x, u)
	} else {
		p.ops.Update(p.theta, p.sum, x, u)
	}
}

// weigh computes f(u) with the given terms and the step's multipliers, into p.weighted.
func (p *panel[T]) weigh(f kernel.Shape, terms []kernel.Term[T]) kernel.Matrix[T] {
	s := p.score
	s.Shape, s.K, s.Terms, s.W.Rows = f, 0, terms, len(terms)
	out := p.weighted.Slice(0, len(terms))
	p.ops.Score(out, p.u.Slice(0, len(terms)), &s)
	return out
}

// pullTheta takes the part of a step that is not along the rows: the penalty,
// the shrinkage and the disturbance. The projections are already made.
func (p *panel[T]) pullTheta(b *block[T], from, to int) {
	v, first, count := &p.settings.Loss.Vector, from, to-from
	if p.set.perStep {
		first, count = from/p.settings.Batch, 1
	}
	var weighted kernel.Matrix[T]
	if v.ShrinkSquare != 0 {
		weighted = p.weigh(kernel.Square, b.squares[from:to])
	} else {
		weighted = p.weigh(kernel.Clip, b.rates[first:first+count])
	}
	laneRate := weighted
	if weighted.Rows > 1 {
		laneRate = p.laneRate
		p.ops.Project(laneRate, kernel.RowMatrix(p.set.ones[:weighted.Rows]), weighted)
	}
	laneRate.Rows, laneRate.Stride = len(p.set.pull), 0
	pull := kernel.Score[T]{Shape: p.settings.Loss.Penalty.Shape, Terms: p.set.pull, W: laneRate}
	p.ops.Shrink(p.theta, p.theta, &pull)
	if p.set.disturbs() {
		if v.ShrinkSquare != 0 {
			weighted = p.weigh(kernel.Clip, b.rates[first:first+count])
		}
		p.ops.AddOuter(p.theta, b.disturbance.Slice(first, first+count), weighted)
	}
}

// callScore does what the score kernel does, a row at a time, around the model's own function.
func (p *panel[T]) callScore(b *block[T], from int, u kernel.Matrix[T]) {
	all, s := &p.score, p.score
	s.Shape, s.Gram, s.W.Rows = kernel.Identity, kernel.Matrix[T]{}, 1
	for i := range u.Rows {
		row := u.Slice(i, i+1)
		if all.Gram.Data != nil && i > 0 {
			p.ops.AddOuter(row, kernel.Matrix[T]{Data: all.Gram.Row(i), Rows: i, Cols: 1, Stride: 1}, u.Slice(0, i))
		}
		kernel.Convert(p.settings.Backend, p.wide, row)
		p.set.wideOps.AXPY(p.wide, b.in.shift[from+i:from+i+1], p.wideOnes)
		p.settings.Loss.Score(p.wide.Data[:p.used], b.in.y[from+i])
		kernel.Convert(p.settings.Backend, row, p.wide)
		p.gain[0].Gain = all.Terms[i].Gain
		if s.Terms = p.gain[:]; p.set.masked {
			s.Masks = all.Masks[i*all.MaskStride:]
		} else {
			s.W.Data = all.W.Row(i)
		}
		p.ops.Score(row, row, &s)
	}
}

// callGradient takes one step with the model's own gradient, a lane at a time.
func (p *panel[T]) callGradient(b *block[T], from, to int) {
	w := p.score.W
	for lane := range p.used {
		for j := range p.point {
			p.point[j], p.gSum[j] = p.set.anchor[j]+float64(p.theta.Data[j*p.theta.Stride+lane]), 0
		}
		for i := from; i < to; i++ {
			if rate := b.in.rate[i] * float64(w.Data[(i-from)*w.Stride+lane]); rate != 0 {
				p.settings.Loss.Gradient(p.g, p.point, b.in.x.Row(i), b.in.y[i])
				for j, g := range p.g {
					p.gSum[j] -= rate * g
				}
			}
		}
		for j, g := range p.gSum {
			p.change.Data[j*p.change.Stride+lane] = T(g)
		}
	}
	p.ops.AXPY(p.theta, p.set.ones[:p.set.terms], p.change)
	p.ops.AXPY(p.sum, p.set.ones[:p.set.terms], p.theta)
}
