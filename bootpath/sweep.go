package bootpath

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/internal/dense"
)

// A sweep is automatic mode's bootstrap pass. It runs the lanes around a
// whitened frame, and at the end of each segment of rows adds to each lane's
//
//	A = H * mean(iterates) - G
//
// where H is the segment's Hessian and G the lane's own weighted gradient sum.
// This is the mean of the iterates, corrected for where they started and ended.
type sweep struct {
	*job
	frame
	tally
	// weight is that of the rows which the frame fits, and pace is the step size times it.
	weight, pace float64

	shape   laneShape
	lanes   lanes
	scratch *laneState
	start   dense.Matrix // the lanes at the start of the segment
	segment *sums
	steps   int64

	sieve      sieve
	chunk      batch
	slots      []*slot
	prepareJob func(worker, slot int)
}

// A slot is one block on its way to the lanes.
type slot struct {
	*gauge
	sums *sums
	rate []float64
	// importance is for the sieve.
	importance []float64
}

// A sieve lets a stream hold rows back, and stop the sweep.
type sieve interface {
	// sift leaves out rows. It runs on any goroutine.
	sift(s *slot)
	// note sees the blocks in order, and reports whether this must be the last.
	note(s *slot) bool
}

const (
	// fullPace suits shuffled rows. Steps much above 1/n inflate the standard errors.
	fullPace = 0.62
	// slowPace suits rows in any order: even sorted ones cannot drag the lanes far.
	slowPace = 0.01
	// segmentBlocks limits a table's segments, so that the drift which sorted rows
	// give every lane does not round away the differences between lanes.
	segmentBlocks = 256
)

func (j *job) newSweep(rank int) *sweep {
	w := &sweep{job: j, tally: j.newTally(rank)}
	w.prepareJob = w.prepare
	return w
}

// safePace limits the pace so that no single row moves a lane out of the range where a link is nearly straight.
func (p *plan) safePace(v *solver, pace float64) float64 {
	if t := &v.seen; p.loss.hasLink() {
		pace = min(pace, 0.25*t.weight/t.jolt, 2*math.Sqrt(t.weight/(t.dispersion(v.rank())*t.reach)))
	}
	return max(1e-6, pace)
}

// aim starts a segment at v's solution. The tally must be in its coordinates.
func (w *sweep) aim(v *solver, pace float64, precision int) {
	shape := laneShape{dim: v.rank(), batch: w.Batch, precision: w.precisionAt(v, precision)}
	if shape.batch == 0 {
		// A power of two divides the block. A small table still gets 32 steps.
		for shape.batch = 64; shape.batch > 1 && float64(32*shape.batch) > v.seen.rows; {
			shape.batch /= 2
		}
	}
	w.frame, w.weight, w.pace = v.frame, v.seen.weight, pace
	w.build(shape)
	w.restartLanes()
}

func (w *sweep) build(shape laneShape) {
	if shape != w.shape {
		w.shape, w.lanes, w.scratch = shape, w.newLanes(shape), w.newLaneState(shape.dim)
		w.start, w.segment = dense.New(shape.dim, w.laneCount()), newSums(shape.dim, w.total.hasMeat())
	}
	w.lanes.aim(w.theta, w.basis, w.k)
	for _, s := range w.slots {
		s.frame = nil
	}
}

// restartLanes puts each lane at its replicate, or nearer at a slow pace.
func (w *sweep) restartLanes() {
	s := w.scratch
	floats.ScaleTo(s.theta.Data, w.pace/fullPace/w.weight, w.pushes.Data)
	clear(s.recent.Data)
	clear(s.total.Data)
	w.lanes.transfer(s, true)
	w.lanes.transfer(s, false) // to learn how they were rounded
	copy(w.start.Data, s.theta.Data)
	w.steps = 0
}

// absorb takes some blocks from the front of rows, and returns the other rows.
func (w *sweep) absorb(rows batch) (rest batch, stopped bool) {
	size := w.blockRows()
	count := min(w.chunkBlocks(), (rows.len()+size-1)/size)
	for len(w.slots) < count {
		w.slots = append(w.slots, &slot{gauge: w.newGauge(), rate: make([]float64, size), importance: make([]float64, size)})
	}
	w.lanes.reserve(count)
	w.chunk = rows
	w.crew.Run(count, w.prepareJob)
	taken := 0
	for ; taken < count && !stopped; taken++ {
		s := w.slots[taken]
		w.segment.add(s.sums)
		w.steps += int64((s.rows.len() + w.shape.batch - 1) / w.shape.batch)
		stopped = w.sieve != nil && w.sieve.note(s)
	}
	w.lanes.run(w.crew, taken)
	w.chunk = batch{}
	return rows.slice(min(rows.len(), taken*size), rows.len()), stopped
}

func (w *sweep) prepare(_, index int) {
	s, size := w.slots[index], w.blockRows()
	if s.frame == nil {
		s.aim(&w.frame)
		s.sums = newSums(w.rank(), w.total.hasMeat())
	}
	s.read(w.chunk.slice(index*size, min((index+1)*size, w.chunk.len())))
	if w.sieve != nil {
		w.sieve.sift(s)
	}
	s.sums.clear()
	s.add(s.sums)
	floats.ScaleTo(s.rate[:s.rows.len()], w.pace/w.weight, s.weight)
	w.lanes.pack(index, laneRows{rows: s.rows, z: s.z, shift: s.shift, rate: s.rate, firstStep: w.steps + int64(index*size/w.shape.batch)})
}

// endSegment moves the segment into the tally, and starts the next.
func (w *sweep) endSegment() {
	if w.steps == 0 {
		return
	}
	w.complete(w.segment, &w.frame)
	s := w.scratch
	w.lanes.transfer(s, false)
	moved, mean := s.theta, s.total
	floats.Sub(moved.Data, w.start.Data)
	// The lanes add up the iterates after each step, and the gradients were taken at those before.
	floats.Add(mean.Data, s.recent.Data)
	floats.Sub(mean.Data, moved.Data)
	for j := range moved.Rows {
		floats.AddConst(-moved.Row(j)[0], moved.Row(j))
		floats.AddConst(-mean.Row(j)[0], mean.Row(j))
	}
	floats.Scale(1/float64(w.steps), mean.Data)
	w.AddOuter(w.pushes, w.segment.hessian, mean)
	floats.AddScaled(w.pushes.Data, w.weight/w.pace, moved.Data)
	w.total.add(w.segment)
	w.segment.clear()
	w.restartLanes()
}

// consume takes a table's rows in its own order.
func (w *sweep) consume(rows batch) error {
	size := w.blockRows()
	for rows.len() > 0 {
		room := (segmentBlocks*size/w.shape.batch - int(w.steps)) * w.shape.batch
		part := rows.slice(0, min(room, rows.len()))
		rest, _ := w.absorb(part)
		if rows = rows.slice(part.len()-rest.len(), rows.len()); part.len()-rest.len() == room {
			w.endSegment()
		}
	}
	return nil
}

// release takes rows that were held in memory, shuffled, as a segment of their own.
func (w *sweep) release(held batch) error {
	for rows := held.shuffled(w.Seed); rows.len() > 0; {
		rows, _ = w.absorb(rows)
		if err := w.report("bootstrap", held.len()-rows.len(), held.len()); err != nil {
			return err
		}
	}
	w.endSegment()
	return nil
}

// layout stores a sweep that is aimed at v.
func (w *sweep) layout(c *codec.Codec, v *solver) {
	shape := w.shape
	c.Float(&w.weight, &w.pace)
	codec.Int(c, &w.steps, maxCount)
	codec.Int(c, &shape.batch, w.blockRows())
	codec.Int(c, &shape.precision, 64)
	c.Check(shape.batch > 0 && w.blockRows()%max(1, shape.batch) == 0 && w.weight > 0 && w.pace > 0, "step")
	w.tally.layout(c, v.rank(), w.Paths)
	if c.Check(w.total.hasMeat() == w.loss.isQuantile(), "sum"); !c.OK() {
		return
	}
	if c.Reading() {
		shape.dim, shape.precision, w.frame = v.rank(), w.precisionAt(v, shape.precision), v.frame
		w.build(shape)
	}
	w.segment.layout(c, v.rank())
	layoutPaths(c, w.start, w.Paths)
	layoutLanes(c, w.lanes, w.scratch, w.Paths)
}
