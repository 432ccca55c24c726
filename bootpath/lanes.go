package bootpath

import (
	"slices"
	"unsafe"

	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/team"
	"github.com/sgdboot/sgdboot/kernel"
)

// lanes are the paths, side by side, at one precision. Lane 0 has the
// multiplier 1. Each holds its offset from a float64 anchor, which keeps
// float32 exact enough however long the stream.
type lanes interface {
	// aim makes the coefficients of a lane anchor + basis * offset, and sets the
	// parameter of the score. A basis without data is the identity.
	aim(anchor []float64, basis dense.Matrix, k float64)
	// reserve makes room for that many packed blocks.
	reserve(slots int)
	// pack prepares a block. Calls for different slots may run at the same time.
	pack(slot int, in laneRows)
	// run takes every lane through the first count slots.
	run(crew *team.Team, count int)
	// transfer copies the lanes' state to s, or from it.
	transfer(s *laneState, load bool)
}

// A laneShape fixes the arithmetic of lanes.
type laneShape struct {
	dim, batch, precision int
	perStep               bool // one multiplier for all the rows of a step
}

// laneRows is a block of whole steps, but perhaps the last, as the lanes need it.
type laneRows struct {
	rows  batch
	z     dense.Matrix // the rows in the lanes' coordinates
	shift []float64    // the score's argument at the anchor
	rate  []float64    // the step size times the row's weight
	// firstStep is the number of steps that came before. Sums start afresh after restart steps.
	firstStep, restart int64
}

// laneState has a row for each coordinate and a column for each lane. The sum
// of a lane's iterates is recent + total: recent is added to in the lanes'
// precision, and flushed to total at fixed step counts.
type laneState struct{ theta, recent, total dense.Matrix }

const flushSteps = 2048

// laneCount is the number of lanes for the main path and that many others: whole tiles.
func laneCount(paths int) int { return (paths + kernel.Tile) / kernel.Tile * kernel.Tile }

func (p *plan) laneCount() int { return laneCount(p.Paths) }

func (p *plan) newLaneState(dim int) *laneState {
	return &laneState{dense.New(dim, p.laneCount()), dense.New(dim, p.laneCount()), dense.New(dim, p.laneCount())}
}

// layoutPaths stores the lanes of m that are not padding.
func layoutPaths(c *codec.Codec, m dense.Matrix, paths int) {
	for j := range m.Rows {
		c.AnyFloats(m.Row(j)[:paths+1])
	}
}

func layoutLanes(c *codec.Codec, l lanes, scratch *laneState, paths int) {
	if !c.Reading() {
		l.transfer(scratch, false)
	}
	for _, m := range []dense.Matrix{scratch.theta, scratch.recent, scratch.total} {
		layoutPaths(c, m, paths)
	}
	if c.Reading() {
		l.transfer(scratch, true)
	}
}

// newLanes returns lanes at their anchor.
func (p *plan) newLanes(shape laneShape) lanes {
	if shape.precision == 64 {
		return newLaneSet[float64](p, shape)
	}
	return newLaneSet[float32](p, shape)
}

type laneSet[T kernel.Float] struct {
	*plan
	laneShape
	ops kernel.Ops[T]

	masked bool // multipliers as bits
	// group is the number of rows that are projected together. If it exceeds
	// the batch, steps of one row are looking ahead.
	group int

	anchor []float64
	basis  kernel.Matrix[T]
	k      T
	pull   []kernel.Term[T] // for each coefficient: its anchor, and the rate of its penalty or shrinkage
	ones   []T

	blocks   []*block[T]
	panels   []*panel[T]
	count    int
	runPanel func(worker, task int)
}

func newLaneSet[T kernel.Float](p *plan, shape laneShape) *laneSet[T] {
	l := &laneSet[T]{plan: p, laneShape: shape, ops: kernel.For[T](p.backend), group: shape.batch}
	l.masked = p.Multiplier == TwoPoint && p.loss.Gradient == nil
	if shape.batch == 1 && !p.loss.actsOnTheta() && p.loss.vector().Disturbance == 0 {
		// Correcting a row costs half the group's length, against 2*dim for the step.
		l.group = lookAhead(shape.dim)
	}
	l.pull = make([]kernel.Term[T], len(p.terms))
	l.ones = slices.Repeat([]T{1}, max(l.group, len(p.terms)))
	tiles := p.laneCount() / kernel.Tile
	panels := (tiles + l.panelTiles() - 1) / l.panelTiles()
	panels = min(tiles, (panels+p.Threads-1)/p.Threads*p.Threads)
	for i := range panels {
		l.panels = append(l.panels, newPanel(l, i*tiles/panels, (i+1)*tiles/panels))
	}
	l.runPanel = func(_, task int) {
		for _, b := range l.blocks[:l.count] {
			l.panels[task].run(b)
		}
	}
	return l
}

func lookAhead(dim int) int {
	if dim < 24 {
		return 8
	}
	return 16
}

// panelTiles is the number of tiles that take a step together: a few times
// what the first-level cache holds, since wide panels spread the cost of a call.
func (l *laneSet[T]) panelTiles() int {
	tileBytes := (2*l.dim + 2*l.group) * kernel.Tile * int(unsafe.Sizeof(T(0)))
	return max(1, 4*kernel.CacheBytes()/tileBytes)
}

func (l *laneSet[T]) aim(anchor []float64, basis dense.Matrix, k float64) {
	l.anchor, l.k = anchor, T(k)
	if basis.Data != nil && l.loss.actsOnTheta() {
		l.basis = kernel.NewMatrix[T](basis.Rows, basis.Cols)
		kernel.Convert(l.backend, l.basis, basis)
	}
	for j := range l.pull {
		l.pull[j] = kernel.Term[T]{Shift: T(anchor[j]), Gain: 1}
		if v := l.loss.vector(); v.ShrinkSquare == 0 {
			l.pull[j].Gain = T(v.Shrink + l.loss.Penalty.Rate)
		}
	}
	if !l.NoIntercept {
		l.pull[0].Gain = 0
	}
}

func (l *laneSet[T]) run(crew *team.Team, count int) {
	l.count = count
	crew.Run(len(l.panels), l.runPanel)
}

func (l *laneSet[T]) transfer(s *laneState, load bool) {
	for _, p := range l.panels {
		from, to := p.firstLane, p.firstLane+p.theta.Cols
		move(l.backend, s.theta.Columns(from, to), p.theta, load)
		move(l.backend, s.recent.Columns(from, to), p.sum, load)
		move(l.backend, s.total.Columns(from, to), p.total, load)
	}
}

func move[T kernel.Float](b kernel.Backend, outer dense.Matrix, inner kernel.Matrix[T], load bool) {
	if load {
		kernel.Convert(b, inner, outer)
	} else {
		kernel.Convert(b, outer, inner)
	}
}
