package bootpath

import (
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/screen"
	"github.com/sgdboot/sgdboot/internal/team"
)

// manual runs the paper's procedure. Lane 0 is the main path.
type manual struct {
	*plan
	crew    *team.Team
	shape   laneShape
	lanes   lanes
	scratch *laneState

	anchor              []float64
	blocks, steps, rows int64
	weight              float64 // of all rows
	// outcome and columns are the sizes of the data, against which a path is judged to have diverged.
	outcome float64
	columns []float64

	chunk   batch
	slots   []manualSlot
	packJob func(worker, slot int)
}

type manualSlot struct {
	laneRows
	sizes []float64
}

func newManual(p *plan, clustered bool) *manual {
	m := &manual{plan: p, crew: team.New(p.Threads), anchor: p.vectorOf(p.Start), columns: make([]float64, len(p.terms))}
	m.shape = laneShape{dim: len(p.terms), batch: p.Batch, precision: p.Precision, perStep: p.Batch > 1 && !p.Manual.PerRow && !clustered}
	m.lanes, m.scratch, m.packJob = p.newLanes(m.shape), p.newLaneState(m.shape.dim), m.packBlock
	m.lanes.aim(m.anchor, dense.Matrix{}, p.loss.vector().K)
	return m
}

// nextPause is the number of blocks after which the anchor moves and the paths
// are checked: often while they travel, and then at a fixed interval.
func (m *manual) nextPause() int64 {
	const first, interval = 8, 1024
	if m.blocks >= interval {
		return (m.blocks/interval + 1) * interval
	}
	return max(first, int64(1)<<bits.Len64(uint64(m.blocks)))
}

func (m *manual) consume(rows batch) error {
	for size := m.blockRows(); rows.len() > 0; rows = rows.slice(m.chunk.len(), rows.len()) {
		pause := m.nextPause()
		m.chunk = rows.slice(0, min(rows.len(), int(pause-m.blocks)*size))
		count := (m.chunk.len() + size - 1) / size
		if m.blocks == 0 {
			m.measureColumns(rows.slice(0, min(size, rows.len())))
		}
		m.weighRows()
		for len(m.slots) < count {
			m.slots = append(m.slots, manualSlot{laneRows{shift: make([]float64, size), rate: make([]float64, size)}, dense.Vector(size / m.Batch)})
		}
		m.lanes.reserve(count)
		m.crew.Run(count, m.packJob)
		m.lanes.run(m.crew, count)
		m.blocks += int64(count)
		m.steps += int64((m.chunk.len() + m.Batch - 1) / m.Batch)
		if m.blocks == pause {
			if err := m.moveAnchor(); err != nil {
				return err
			}
		}
	}
	return nil
}

// weighRows divides each weight by the mean so far, so that their scale does not matter.
func (m *manual) weighRows() {
	rows, total, outcome := float64(m.rows), m.weight, m.outcome
	for i := range m.chunk.tags {
		t := &m.chunk.tags[i]
		if rows, total = rows+1, total+t.weight; rows != total {
			t.weight *= rows / total
		}
		if size := math.Abs(t.y - t.offset); size > outcome {
			outcome = size
		}
	}
	m.rows, m.weight, m.outcome = int64(rows), total, outcome
}

func (m *manual) measureColumns(rows batch) {
	if m.loss.Gradient == nil {
		m.AddSquares(m.columns, rows.x, make([]float64, m.width))
	}
	for j, sum := range m.columns {
		m.columns[j] = math.Sqrt(sum / float64(rows.len()))
	}
}

func (m *manual) packBlock(_, slot int) {
	size, s := m.blockRows(), &m.slots[slot]
	s.rows = m.chunk.slice(slot*size, min((slot+1)*size, m.chunk.len()))
	s.z, s.firstStep, s.restart = s.rows.x, m.steps+int64(slot*len(s.sizes)), int64(m.Manual.BurnIn)
	m.shifts(s.shift, &s.rows, m.anchor)

	sizes := dense.WideVector(s.sizes)
	for i := range sizes {
		sizes[i] = float64(s.firstStep + int64(i) + 1)
	}
	m.Log(sizes, sizes)
	floats.Scale(-m.Manual.Alpha, sizes)
	m.Exp(sizes, sizes)
	full := m.Manual.C / float64(m.Batch)
	for step, from := 0, 0; from < s.rows.len(); step, from = step+1, from+m.Batch {
		rate, to := sizes[step]*full, from+m.Batch
		if to > s.rows.len() {
			to = s.rows.len()
			rate = sizes[step] * m.Manual.C / float64(to-from)
		}
		for i := from; i < to; i++ {
			s.rate[i] = rate * s.rows.tags[i].weight
		}
	}
	m.lanes.pack(slot, s.laneRows)
}

// shifts sets dst[i] to the argument of row i's score at theta.
func (p *plan) shifts(dst []float64, rows *batch, theta []float64) {
	if p.loss.Gradient != nil {
		return
	}
	dst = dst[:rows.len()]
	p.MulVec(dst, dense.Wide(rows.x), dense.WideVector(theta))
	outcome := 0.0
	if p.loss.vector().Residual {
		outcome = 1
	}
	for i := range dst {
		dst[i] += rows.tags[i].offset - outcome*rows.tags[i].y
	}
}

func (m *manual) averaged() float64 { return float64(max(0, m.steps-int64(m.Manual.BurnIn))) }

// moveAnchor puts the anchor on the main path's last iterate.
func (m *manual) moveAnchor() error {
	s := m.scratch
	m.lanes.transfer(s, false)
	if err := m.checkPaths(s); err != nil {
		return err
	}
	for j := range m.anchor {
		by := s.theta.Row(j)[0]
		m.anchor[j] += by
		floats.AddConst(-by, s.theta.Row(j))
		floats.Add(s.total.Row(j), s.recent.Row(j))
		floats.AddConst(-by*m.averaged(), s.total.Row(j))
	}
	clear(s.recent.Data)
	m.lanes.transfer(s, true)
	m.lanes.aim(m.anchor, dense.Matrix{}, m.loss.vector().K)
	return nil
}

// checkPaths looks for a last iterate or an average that is not finite, or that
// predicts a thousand times more than anything in the data: a path can blow up
// and come back without overflowing. With a Radius, only the main path must pass.
func (m *manual) checkPaths(s *laneState) error {
	scale := 1 + m.outcome
	for j, size := range m.columns {
		scale += math.Abs(m.Start[j]) * size
		if m.loss.Outcome == NoOutcome {
			scale += size * size
		}
	}
	lanes := m.Paths + 1
	if m.Manual.Radius > 0 {
		lanes = 1
	}
	for j, size := range m.columns {
		limit := 1e3*scale/size + math.Abs(m.Start[j])
		if m.loss.Gradient != nil {
			limit = 1e8 * (scale + math.Abs(m.Start[j]))
		}
		for b := range lanes {
			far := math.Abs(m.anchor[j] + s.theta.Row(j)[b])
			if m.averaged() > 0 {
				far = max(far, math.Abs(m.anchor[j]+(s.total.Row(j)[b]+s.recent.Row(j)[b])/m.averaged()))
			}
			if !(far <= min(limit, screen.Largest)) {
				return because(ErrDiverged, "path %d reached %.3g in %s within %d steps; lower Manual.C, or use automatic mode", b, far, m.terms[j], m.steps)
			}
		}
	}
	return nil
}

func (m *manual) finish(rest batch, seen *intake) (*Result, error) {
	if err := m.consume(rest); err != nil {
		return nil, err
	}
	if m.averaged() == 0 {
		return nil, because(ErrTooFewRows, "%d steps so far, with a burn-in of %d", m.steps, m.Manual.BurnIn)
	}
	s := m.scratch
	m.lanes.transfer(s, false)
	if err := m.checkPaths(s); err != nil {
		return nil, err
	}
	estimate, deviations := make([]float64, len(m.terms)), dense.New(len(m.terms), m.Paths)
	for j := range estimate {
		last, sums := s.theta.Row(j), s.total.Row(j)
		floats.Add(sums, s.recent.Row(j))
		estimate[j] = m.anchor[j] + sums[0]/m.averaged()
		for b := range m.Paths {
			deviations.Row(j)[b] = (sums[b+1] - sums[0]) / m.averaged()
		}
		floats.AddConst(-last[0], last)
	}
	keep := slices.Repeat([]bool{true}, m.Paths)
	if m.Manual.Radius > 0 {
		inBasin(keep, s.theta.Columns(1, m.Paths+1), m.Manual.Radius)
	}
	return m.newResult(seen, outcome{estimate: estimate, deviations: deviations, keep: keep, precision: m.Precision})
}

func (m *manual) layout(c *codec.Codec) {
	codec.Int(c, &m.blocks, maxCount)
	codec.Int(c, &m.steps, maxCount)
	codec.Int(c, &m.rows, maxCount)
	c.Float(&m.weight, &m.outcome)
	c.Floats(m.anchor)
	c.Floats(m.columns)
	layoutLanes(c, m.lanes, m.scratch, m.Paths)
	if c.Reading() {
		m.lanes.aim(m.anchor, dense.Matrix{}, m.loss.vector().K)
	}
}
