package lazy

import (
	"slices"

	"github.com/sgdboot/sgdboot/internal/team"
	"github.com/sgdboot/sgdboot/kernel"
)

// lanes are the paths, side by side, at one precision. Lane 0 has the multiplier 1, and so have the scattered ones, which come last.
type lanes interface {
	count() int
	firstScattered() int
	// slots is the number of columns that have lanes, and grow raises it.
	slots() int
	grow(slots int)
	// run takes every lane through a block.
	run(workers *team.Team, b *block)
	// subtractMain subtracts the main path's offset from all lanes of a slot, and returns it.
	subtractMain(slot int) float64
	// scale multiplies all lanes of a slot, and their lags.
	scale(slot int, factor float64)
	// save copies a row of all lanes. load copies to one, from the first lane of a panel on.
	save(row int, dst []float64)
	load(row, firstLane int, src []float64)
	clone() lanes
}

// Under a ridge with the user's steps, a lane's coefficients are its scale times what its rows hold, and
// scaleSum adds up the scales of the iterates that are averaged. The two have these row numbers.
const scaleRow, scaleSumRow = -2, -1

func newLanes(s *Settings, perStep bool) lanes {
	if s.Precision == 64 {
		return newLaneSet[float64](s, perStep)
	}
	return newLaneSet[float32](s, perStep)
}

type laneSet[T kernel.Float] struct {
	// settings may be those of fewer columns, which the lanes do not need to know.
	settings *Settings
	perStep  bool
	panels   []*panel[T]
	// mainLanes is the number before the scattered ones, and allLanes counts those too.
	mainLanes, allLanes int

	packed   packed[T]
	runPanel func(worker, task int)
}

// packed is a block in the lanes' precision, shared by all panels.
type packed[T kernel.Float] struct {
	*block
	// thetaRows and values have an element for each entry. bothRows and moves have two: for its lanes, and for their lags.
	thetaRows, bothRows []uint32
	values, moves       []T
	terms, pulls        []kernel.Term[T]
	tokens              []kernel.Token
}

func newLaneSet[T kernel.Float](s *Settings, perStep bool) *laneSet[T] {
	l := &laneSet[T]{settings: s, perStep: perStep, mainLanes: (s.Paths/kernel.Tile + 1) * kernel.Tile}
	// Wide panels spread the cost of a call, and their columns' lanes lie together in memory.
	const widestTiles, tilesPerScattered = 8, 4
	tiles := l.mainLanes / kernel.Tile
	panels := min(tiles, max(s.Threads, (tiles+widestTiles-1)/widestTiles))
	for i := range panels {
		l.panels = append(l.panels, newPanel(l, i*tiles/panels, (i+1)*tiles/panels))
	}
	if l.allLanes = l.mainLanes; s.isTuned() {
		scattered := min(widestTiles, max(1, tiles/tilesPerScattered))
		l.panels, l.allLanes = append(l.panels, newPanel(l, tiles, tiles+scattered)), l.mainLanes+scattered*kernel.Tile
	}
	l.runPanel = func(_, task int) { l.panels[task].run(&l.packed) } // bound once, because binding allocates
	return l
}

func (l *laneSet[T]) count() int          { return l.allLanes }
func (l *laneSet[T]) firstScattered() int { return l.mainLanes }
func (l *laneSet[T]) slots() int          { return l.panels[0].state.Rows / 2 }

func (l *laneSet[T]) grow(slots int) {
	for _, p := range l.panels {
		if old := p.state; 2*slots*old.Stride > len(old.Data) {
			p.state = kernel.NewMatrix[T](2*slots+old.Rows, old.Cols) // pages that no row has reached take no memory
			copy(p.state.Data, old.Data[:old.Rows*old.Stride])
		}
		p.state.Rows = 2 * slots
	}
}

func (l *laneSet[T]) run(workers *team.Team, b *block) {
	l.pack(b)
	workers.Run(len(l.panels), l.runPanel)
}

func sized[E any](v []E, n int) []E { return slices.Grow(v[:0], n)[:n] }

func (l *laneSet[T]) pack(b *block) {
	p, loss, entries := &l.packed, &l.settings.Loss, len(b.x)
	p.block, p.thetaRows, p.values, p.terms, p.pulls = b, sized(p.thetaRows, entries), sized(p.values, entries), sized(p.terms, len(b.y)), sized(p.pulls, len(b.pull))
	p.bothRows, p.moves, p.tokens = sized(p.bothRows, 2*entries), sized(p.moves, 2*entries), p.tokens[:0]
	for entry, slot := range b.slots {
		move := b.step[entry] * b.x[entry]
		p.thetaRows[entry], p.bothRows[2*entry], p.bothRows[2*entry+1] = 2*slot, 2*slot, 2*slot+1
		p.values[entry], p.moves[2*entry], p.moves[2*entry+1] = T(b.x[entry]), T(move), T(move*b.earlier[entry])
	}
	for i, rate := range b.rate {
		target := loss.Vector.Target
		if loss.TargetIsOutcome() {
			target = b.y[i]
		}
		p.terms[i] = kernel.Term[T]{Shift: T(b.shift[i]), Target: T(target), Gain: T(-loss.Vector.Gain * rate)}
		for entry := b.starts[i]; entry < b.starts[i+1] && len(b.pull) > 0; entry++ {
			p.pulls[entry] = kernel.Term[T]{Shift: T(b.anchors[entry]), Gain: T(-rate * b.step[entry] * b.pull[entry])}
		}
		key := b.keys[i]
		if l.perStep {
			key = uint64(b.firstStep) + uint64(i/l.settings.Batch)
		}
		p.tokens = append(p.tokens, l.settings.Multipliers.Token(key))
	}
}

func (l *laneSet[T]) subtractMain(slot int) float64 {
	first := l.panels[0]
	first.scalar[0] = first.state.Row(2 * slot)[0]
	for _, p := range l.panels {
		p.ops.Sub(p.state.Row(2*slot), p.state.Row(2*slot), first.scalar[:])
	}
	return float64(first.scalar[0])
}

func (l *laneSet[T]) scale(slot int, factor float64) {
	for _, p := range l.panels {
		p.scalar[0] = T(factor)
		for row := 2 * slot; row < 2*slot+2; row++ {
			p.ops.Mul(p.state.Row(row), p.state.Row(row), p.scalar[:])
		}
	}
}

func (l *laneSet[T]) save(row int, dst []float64) {
	for _, p := range l.panels {
		kernel.Convert(l.settings.Backend, kernel.RowMatrix(dst[p.firstLane:][:p.state.Cols]), kernel.RowMatrix(p.row(row)))
	}
}

func (l *laneSet[T]) load(row, firstLane int, src []float64) {
	for _, p := range l.panels {
		if p.firstLane >= firstLane {
			kernel.Convert(l.settings.Backend, kernel.RowMatrix(p.row(row)), kernel.RowMatrix(src[p.firstLane-firstLane:][:p.state.Cols]))
		}
	}
}

func (l *laneSet[T]) clone() lanes {
	c := newLaneSet[T](l.settings, l.perStep)
	c.grow(l.slots())
	for i, p := range l.panels {
		copy(c.panels[i].state.Data, p.state.Data[:p.state.Rows*p.state.Stride])
		copy(c.panels[i].scales.Data, p.scales.Data)
	}
	return c
}
