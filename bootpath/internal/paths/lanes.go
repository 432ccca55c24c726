package paths

import (
	"slices"
	"unsafe"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/team"
	"github.com/sgdboot/sgdboot/kernel"
)

// lanes are the paths, side by side, at one precision. Lane 0 has the
// multiplier 1. Each holds its offset from a float64 anchor, which keeps
// float32 exact enough however long the stream.
type lanes interface {
	setAnchor(anchor []float64)
	// reserve makes room for that many packed blocks.
	reserve(slots int)
	// pack prepares a block. Calls for different slots may run at the same time.
	pack(slot int, in laneRows)
	// run takes every lane through the first count slots.
	run(workers *team.Team, count int)
	// save copies the lanes' state for one coefficient to s, and load copies it from there.
	save(term int, s *laneState)
	load(term int, s *laneState)
}

// laneRows is a block of whole steps, but perhaps the last, as the lanes need it.
type laneRows struct {
	x     dense.Matrix // with the intercept's column
	y     []float64
	keys  []uint64
	shift []float64 // the score's argument at the anchor
	rate  []float64 // the step size times the row's weight
	// firstStep is the number of steps that came before.
	firstStep int64
}

// laneState is one coefficient in every lane. A copy of all coefficients would double
// the memory of the paths. The sum of a lane's iterates is recent + total: recent
// is added to in the lanes' precision, and flushed to total after every flushSteps.
type laneState struct{ theta, recent, total []float64 }

// flushSteps keeps a float32 sum's rounding near that of one iterate.
const flushSteps = 2048

// laneCount is the number of lanes for the main path and that many others: whole tiles.
func laneCount(paths int) int { return (paths + kernel.Tile) / kernel.Tile * kernel.Tile }

func newLaneState(paths int) *laneState {
	return &laneState{dense.Vector(laneCount(paths)), dense.Vector(laneCount(paths)), dense.Vector(laneCount(paths))}
}

// newLanes returns lanes at their anchor. perStep gives all the rows of a step one multiplier.
func newLanes(s *Settings, perStep bool) lanes {
	if s.Precision == 64 {
		return newLaneSet[float64](s, perStep)
	}
	return newLaneSet[float32](s, perStep)
}

type laneSet[T kernel.Float] struct {
	settings *Settings
	ops      kernel.Ops[T]
	wideOps  kernel.Ops[float64]

	terms int
	stepping

	anchor  []float64
	pull    []kernel.Term[T] // for each coefficient: its anchor, and the rate of its penalty or shrinkage
	ones    []T
	centres []T // the anchor, padded like a row

	blocks   []*block[T]
	panels   []*panel[T]
	count    int
	runPanel func(worker, task int)
}

func newLaneSet[T kernel.Float](s *Settings, perStep bool) *laneSet[T] {
	l := &laneSet[T]{settings: s, ops: kernel.For[T](s.Backend), wideOps: kernel.For[float64](s.Backend), terms: len(s.Terms),
		stepping: chooseStepping(s, perStep)}
	l.pull, l.centres = make([]kernel.Term[T], l.terms), kernel.NewMatrix[T](1, l.terms).Data
	l.ones = slices.Repeat([]T{1}, max(l.group, l.terms))
	tiles := laneCount(s.Paths) / kernel.Tile
	panels := (tiles + l.panelTiles() - 1) / l.panelTiles()
	panels = min(tiles, (panels+s.Threads-1)/s.Threads*s.Threads)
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

// panelTiles is the number of tiles that take a step together: a few times
// what the first-level cache holds, since wide panels spread the cost of a call.
func (l *laneSet[T]) panelTiles() int {
	const caches = 4
	switch {
	case l.skipsDeadLanes:
		return liveTiles
	case l.method == inOnePass:
		return onePassTiles
	}
	tileBytes := (2*l.terms + 2*l.scratchRows()) * kernel.Tile * int(unsafe.Sizeof(T(0)))
	return max(1, caches*kernel.CacheBytes()/tileBytes)
}

// scratchRows is the height of a panel's projections.
func (l *laneSet[T]) scratchRows() int {
	switch l.method {
	case inOnePass:
		return kernel.DescendScratch
	case shrinkingAhead:
		return 2*l.group + 4
	case byCrossProducts:
		return l.terms
	}
	return l.group
}

func (l *laneSet[T]) setAnchor(anchor []float64) {
	l.anchor = anchor
	for j := range l.pull {
		l.pull[j], l.centres[j] = kernel.Term[T]{Shift: T(anchor[j]), Gain: 1}, T(anchor[j])
		if loss := &l.settings.Loss; loss.Vector.ShrinkSquare == 0 {
			l.pull[j].Gain = T(loss.Vector.Shrink + loss.Penalty.Rate)
		}
	}
	if l.settings.Intercept {
		l.pull[0].Gain = 0
	}
}

func (l *laneSet[T]) run(workers *team.Team, count int) {
	l.count = count
	workers.Run(len(l.panels), l.runPanel)
}

func (l *laneSet[T]) save(term int, s *laneState) {
	for _, p := range l.panels {
		from, to, backend := p.firstLane, p.firstLane+p.theta.Cols, l.settings.Backend
		kernel.Convert(backend, kernel.RowMatrix(s.theta[from:to]), p.theta.Slice(term, term+1))
		kernel.Convert(backend, kernel.RowMatrix(s.recent[from:to]), p.sum.Slice(term, term+1))
		copy(s.total[from:to], p.total.Row(term))
	}
}

func (l *laneSet[T]) load(term int, s *laneState) {
	for _, p := range l.panels {
		from, to, backend := p.firstLane, p.firstLane+p.theta.Cols, l.settings.Backend
		kernel.Convert(backend, p.theta.Slice(term, term+1), kernel.RowMatrix(s.theta[from:to]))
		kernel.Convert(backend, p.sum.Slice(term, term+1), kernel.RowMatrix(s.recent[from:to]))
		copy(p.total.Row(term), s.total[from:to])
	}
}
