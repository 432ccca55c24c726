package paths

import (
	"math"
	"math/bits"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/internal/team"
	"github.com/sgdboot/sgdboot/kernel"
)

// Settings are those of bootpath.Config and bootpath.SGD, checked and with their defaults. They do not change.
type Settings struct {
	Loss      family.Loss
	Terms     []string
	Features  int
	Intercept bool
	Start     []float64

	Paths, Batch, Precision, Threads int
	Seed                             uint64
	Law                              kernel.Law
	Multipliers                      *kernel.Multipliers
	Backend                          kernel.Backend

	C, Alpha, Radius float64
	BurnIn           int
	PerRow           bool
}

// BlockRows is the number of rows that are packed together: whole steps, and few enough to stay in cache.
func (s *Settings) BlockRows() int {
	const usual = 256
	return max(1, usual/s.Batch) * s.Batch
}

// width is the number of columns in a row, with the intercept's.
func (s *Settings) width() int {
	if s.Intercept {
		return s.Features + 1
	}
	return s.Features
}

// Paths is the state of the procedure. It belongs to one goroutine at a time.
type Paths struct {
	settings  *Settings
	clustered bool
	ops       kernel.Ops[float64]
	workers   *team.Team
	lanes     lanes
	state     *laneState // scratch space for one coefficient of the lanes, in float64

	// anchor is the point from which the lanes hold their offsets.
	anchor              []float64
	blocks, steps, rows int64
	weight              float64 // of all rows
	// outcomeSize and columnSizes are those of the data, against which a path is judged to have diverged.
	outcomeSize float64
	columnSizes []float64
	earlyMeans  []earlyMean

	// The blocks of chunk are packed side by side, each into its own slot.
	chunk    rows.Block
	slots    []slot
	packSlot func(worker, slot int)
}

// A slot is the memory of one block on its way to the lanes.
type slot struct {
	laneRows
	weights, stepSizes                    []float64
	rowsBefore, weightBefore, outcomeSize float64
}

// New returns paths at their start.
func New(s *Settings, clustered bool) *Paths {
	terms := len(s.Terms)
	p := &Paths{settings: s, clustered: clustered, ops: kernel.For[float64](s.Backend), workers: team.New(s.Threads),
		state: newLaneState(s.Paths), anchor: dense.Vector(terms), columnSizes: make([]float64, terms)}
	copy(p.anchor, s.Start)
	p.lanes, p.packSlot = newLanes(s, s.Batch > 1 && !s.PerRow && !clustered), p.pack // bound once, because binding allocates
	p.lanes.setAnchor(p.anchor)
	return p
}

// BlockRows returns the unit in which Consume takes rows.
func (p *Paths) BlockRows() int { return p.settings.BlockRows() }

// ChunkBlocks returns the number of blocks that make it worth starting the
// threads: about a millisecond's work, in bounded memory.
func (p *Paths) ChunkBlocks() int { return p.blocksFor(1 << 25) }

// DirectRows returns the number of rows from which a call's own are worth a job. Gathering
// a chunk would copy them, on one thread, and that costs more than a shorter job does.
func (p *Paths) DirectRows() int { return p.blocksFor(1<<23) * p.BlockRows() }

// blocksFor returns the number of blocks that give each thread about that many multiply-adds.
func (p *Paths) blocksFor(multiplyAdds int) int {
	const scoreWork, maxBlocks, maxBytes = 8, 64, 16 << 20
	s := p.settings
	if s.Threads == 1 {
		return 1
	}
	blocks := s.Threads * max(1, multiplyAdds/laneCount(s.Paths)/(s.width()+scoreWork)/s.BlockRows())
	return max(1, min(blocks, maxBlocks, maxBytes/rows.BytesPerRow(dense.Padded(s.width()))/s.BlockRows()))
}

// nextPause is the number of blocks after which the anchor moves and the paths
// are checked: often while they travel, and then at a fixed interval.
func (p *Paths) nextPause() int64 {
	const first, interval = 8, 1024
	if p.blocks >= interval {
		return (p.blocks/interval + 1) * interval
	}
	return max(first, int64(1)<<bits.Len64(uint64(p.blocks)))
}

// Consume takes checked rows whose weights are positive. Only the last block that it ever gets may be short.
func (p *Paths) Consume(b rows.Block) error {
	s, size := p.settings, p.BlockRows()
	for b.Len() > 0 {
		pause := p.nextPause()
		count := min((b.Len()+size-1)/size, int(pause-p.blocks), p.ChunkBlocks())
		taken := min(b.Len(), count*size)
		p.chunk, b = b.Slice(0, taken), b.Slice(taken, b.Len())
		for len(p.slots) < count {
			p.slots = append(p.slots, newSlot(s))
		}
		p.countWeights()
		p.lanes.reserve(count)
		if p.workers.Run(count, p.packSlot); p.blocks == 0 {
			p.measureColumns(p.slots[0].x)
		}
		for k := range count {
			p.outcomeSize = max(p.outcomeSize, p.slots[k].outcomeSize)
		}
		p.lanes.run(p.workers, count)
		p.chunk = rows.Block{} // a stream keeps none of the caller's slices
		p.steps += int64((taken + s.Batch - 1) / s.Batch)
		if p.blocks += int64(count); p.blocks == pause {
			if err := p.moveAnchor(); err != nil {
				return err
			}
			p.recordEarlyMean()
		}
	}
	return nil
}

func newSlot(s *Settings) slot {
	size := s.BlockRows()
	column := func() []float64 { return make([]float64, size) }
	out := slot{laneRows: laneRows{x: dense.New(size, s.width()), y: column(), keys: make([]uint64, size), shift: column(), rate: column()},
		weights: column(), stepSizes: dense.Vector(size / s.Batch)}
	for i := 0; s.Intercept && i < size; i++ {
		out.x.Row(i)[0] = 1
	}
	return out
}

// countWeights tells each slot the rows and the weight that came before it. It is all that packing needs in order.
func (p *Paths) countWeights() {
	for from, k := 0, 0; from < p.chunk.Len(); from, k = from+p.BlockRows(), k+1 {
		to, total := min(from+p.BlockRows(), p.chunk.Len()), p.weight
		p.slots[k].rowsBefore, p.slots[k].weightBefore = float64(p.rows), total
		if p.chunk.Weight == nil && total == float64(p.rows) {
			total += float64(to - from)
		} else {
			for i := from; i < to; i++ {
				total += p.chunk.WeightOf(i)
			}
		}
		p.rows, p.weight = p.rows+int64(to-from), total
	}
}

// weighRows sets a slot's outcomes and weights. It divides each weight by the mean so far, so that their scale does not matter.
func (p *Paths) weighRows(s *slot, b *rows.Block) {
	count, total, largest := s.rowsBefore, s.weightBefore, 0.0
	y, weights := s.y[:b.Len()], s.weights[:b.Len()]
	if copy(y, b.Y); p.settings.Loss.Outcome == rows.Binary {
		p.ops.Max(y, y, []float64{0})
	}
	for i := range weights {
		w := b.WeightOf(i)
		if count, total = count+1, total+w; count != total {
			w *= count / total
		}
		if size := math.Abs(y[i] - b.OffsetOf(i)); size > largest {
			largest = size
		}
		weights[i] = w
	}
	s.outcomeSize = largest
}

func (p *Paths) measureColumns(x dense.Matrix) {
	if !p.settings.Loss.HasParams() {
		p.ops.AddSquares(p.columnSizes, x, make([]float64, x.Cols))
	}
	for j, sum := range p.columnSizes {
		p.columnSizes[j] = math.Sqrt(sum / float64(x.Rows))
	}
}

// pack hands one block of the chunk to the lanes.
func (p *Paths) pack(_, index int) {
	size, s := p.BlockRows(), &p.slots[index]
	b := p.chunk.Slice(index*size, min((index+1)*size, p.chunk.Len()))
	s.x.Rows, s.firstStep = b.Len(), p.steps+int64(index*len(s.stepSizes))
	p.weighRows(s, &b)
	dense.Copy(s.x.Columns(s.x.Cols-b.X.Cols, s.x.Cols), b.X)
	for i := range b.Len() {
		s.keys[i] = b.Key(i)
	}
	if loss := &p.settings.Loss; !loss.HasParams() {
		shift, outcomeFactor := s.shift[:b.Len()], 0.0
		if p.ops.MulVec(shift, dense.Wide(s.x), dense.WideVector(p.anchor)); loss.Vector.Residual {
			outcomeFactor = 1
		}
		for i := range shift {
			shift[i] += b.OffsetOf(i) - outcomeFactor*s.y[i]
		}
	}
	p.setRates(s)
	p.lanes.pack(index, s.laneRows)
}

// setRates gives each row its weight times its step's size, over the rows in that step.
func (p *Paths) setRates(s *slot) {
	settings, sizes := p.settings, dense.WideVector(s.stepSizes)
	for i := range sizes {
		sizes[i] = float64(s.firstStep + int64(i) + 1)
	}
	p.ops.Log(sizes, sizes)
	floats.Scale(-settings.Alpha, sizes)
	p.ops.Exp(sizes, sizes)
	full := settings.C / float64(settings.Batch)
	for step, from := 0, 0; from < s.x.Rows; step, from = step+1, from+settings.Batch {
		rate, to := sizes[step]*full, from+settings.Batch
		if to > s.x.Rows {
			to = s.x.Rows
			rate = sizes[step] * settings.C / float64(to-from)
		}
		for i := from; i < to; i++ {
			s.rate[i] = rate * s.weights[i]
		}
	}
}

// averaged returns the number of iterates in each path's mean.
func (p *Paths) averaged() float64 { return float64(max(0, p.steps-int64(p.settings.BurnIn))) }

// moveAnchor puts the anchor on the main path's last iterate.
func (p *Paths) moveAnchor() error {
	if err := p.checkDivergence(); err != nil {
		return err
	}
	s := p.state
	for j := range p.anchor {
		p.lanes.save(j, s)
		by := s.theta[0]
		p.anchor[j] += by
		floats.AddConst(-by, s.theta)
		floats.Add(s.total, s.recent)
		floats.AddConst(-by*p.averaged(), s.total)
		clear(s.recent)
		p.lanes.load(j, s)
	}
	p.lanes.setAnchor(p.anchor)
	return nil
}

// Clone returns a copy.
func (p *Paths) Clone() *Paths {
	c := New(p.settings, p.clustered)
	c.blocks, c.steps, c.rows, c.weight, c.outcomeSize = p.blocks, p.steps, p.rows, p.weight, p.outcomeSize
	c.earlyMeans = p.earlyMeans
	copy(c.anchor, p.anchor)
	copy(c.columnSizes, p.columnSizes)
	for j := range p.anchor {
		p.lanes.save(j, c.state)
		c.lanes.load(j, c.state)
	}
	c.lanes.setAnchor(c.anchor)
	return c
}

// Layout stores or loads p.
func (p *Paths) Layout(c *stored.Codec) {
	for _, count := range []*int64{&p.blocks, &p.steps, &p.rows} {
		stored.Int(c, count, stored.MaxCount)
	}
	c.Float(&p.weight, &p.outcomeSize)
	c.Floats(p.anchor)
	c.Floats(p.columnSizes)
	for _, part := range [][]float64{p.state.theta, p.state.recent, p.state.total} {
		for j := range p.anchor {
			p.lanes.save(j, p.state)
			c.AnyFloats(part[:p.settings.Paths+1]) // the other lanes are padding
			if c.Reading() {
				p.lanes.load(j, p.state)
			}
		}
	}
	if p.layoutEarlyMeans(c); c.Reading() {
		p.lanes.setAnchor(p.anchor)
	}
}
