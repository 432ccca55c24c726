package online

import (
	"context"
	"errors"
	"fmt"

	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/internal/team"
)

// Settings are those of a stream. They do not change.
type Settings struct {
	Engine *exact.Engine
	// Warmup is the number of rows that are held before any is forgotten, and MaxHeld the most that ever are.
	Warmup, MaxHeld int
}

// A Stream is the state of one pass. It belongs to one goroutine at a time.
type Stream struct {
	settings Settings
	job      *exact.Job

	held rows.Buffer
	// refreshAt is the number of held rows that calls for a refresh.
	refreshAt int
	// stage is nil during the warm-up.
	stage *Stage

	// The blocks of chunk are measured side by side, each on its own meter.
	chunk   rows.Block
	at      *family.Coordinates
	meters  []*meter
	workers *team.Team
	measure func(worker, block int)
}

// refreshGrowth is the share by which the rows, or their importance, grow between refreshes.
// A refresh costs as much as tens of thousands of rows, and more of them gain little.
const refreshGrowth = 0.5

// New returns a stream of no rows.
func New(settings Settings) *Stream {
	e := settings.Engine
	s := &Stream{settings: settings, job: e.NewJob(context.Background(), nil), refreshAt: settings.Warmup, workers: team.New(e.Threads)}
	s.measure = s.measureBlock // bound once, because binding allocates
	return s
}

// BlockRows returns the unit in which Consume takes rows. Each block's sums are
// merged, so wide rows come in taller blocks, beside whose work that is small.
// Narrow ones come in short blocks, whose scratch space would otherwise be much of a stream's memory.
func (s *Stream) BlockRows() int {
	const narrowTerms, wideTerms, shortRows, usualRows, tallRows = 8, 48, 128, 256, 1024
	switch terms := len(s.settings.Engine.Problem.Terms); {
	case terms >= wideTerms:
		return tallRows
	case terms < narrowTerms:
		return shortRows
	}
	return usualRows
}

// ChunkBlocks returns the number of blocks that make it worth starting the
// threads: a few hundred microseconds of work, if the rows are wide enough to gain.
func (s *Stream) ChunkBlocks() int {
	const leastWidth, multiplyAdds, mostBlocks = 8, 1 << 22, 32
	e := s.settings.Engine
	if e.Threads == 1 || len(e.Problem.Terms) < leastWidth {
		return 1
	}
	perBlock := s.BlockRows() * len(e.Problem.Terms) * len(e.Problem.Terms)
	return min(mostBlocks, e.Threads*max(1, multiplyAdds/perBlock), max(2, maxMeterBytes/meterBytes(len(e.Problem.Terms), s.BlockRows())))
}

// Consume takes whole blocks of checked rows whose weights are positive.
func (s *Stream) Consume(b rows.Block) error {
	for b.Len() > 0 {
		taken, due := 0, false
		if s.stage == nil {
			taken = min(b.Len(), max(1, (s.refreshAt-s.held.Len()+s.BlockRows()-1)/s.BlockRows())*s.BlockRows())
			s.holdAll(b.Slice(0, taken))
			due = s.held.Len() >= s.refreshAt
		} else {
			taken, due = s.absorb(b, true)
		}
		if b = b.Slice(taken, b.Len()); due {
			if err := s.refresh(); err != nil {
				return err
			}
		}
	}
	return nil
}

// holdAll grows the held rows in few steps, since the warm-up may take much memory.
func (s *Stream) holdAll(b rows.Block) {
	const growth = 8
	if needed := s.held.Len() + b.Len(); needed > cap(s.held.Y) {
		s.held.ReserveExactly(min(growth*needed, max(needed, s.refreshAt+s.BlockRows()))-s.held.Len(), b.X.Cols)
	}
	s.held.Append(&b)
}

// absorb measures some blocks from the front of b, and adds them to the stage. It
// returns the number of rows taken. If they areNew, and not held ones, it stops after a block that makes a refresh due.
func (s *Stream) absorb(b rows.Block, areNew bool) (taken int, due bool) {
	count := min(s.ChunkBlocks(), (b.Len()+s.BlockRows()-1)/s.BlockRows())
	for len(s.meters) < count {
		s.meters = append(s.meters, newMeter(s.settings.Engine, s.BlockRows()))
	}
	if s.chunk, s.at = b, s.stage.coordinates; areNew {
		s.at = s.stage.forNewRows
	}
	s.workers.Run(count, s.measure)
	s.chunk = rows.Block{}
	for _, meter := range s.meters[:count] {
		block := &meter.evaluator.Rows
		for _, i := range meter.heldRows {
			s.held.AppendRow(block, i)
		}
		s.stage.add(meter)
		if taken += block.Len(); areNew {
			s.stage.newRows += float64(block.Len())
			if due = s.held.Len() >= s.refreshAt || s.stage.hasGrown(); due {
				break
			}
		}
	}
	for _, meter := range s.meters[:count] {
		meter.evaluator.Rows = rows.Block{} // a stream keeps none of the caller's slices
	}
	return taken, due
}

func (s *Stream) measureBlock(_, block int) {
	from := block * s.BlockRows()
	s.meters[block].measure(s.stage, s.at, s.chunk.Slice(from, min(from+s.BlockRows(), s.chunk.Len())))
}

// refresh follows the growth of the rows.
func (s *Stream) refresh() error {
	if s.stage != nil && s.held.Len() == 0 && s.stage.isSteady() {
		s.stage.stay()
		s.rest()
		return nil
	}
	return s.solveAfresh()
}

// solveAfresh begins a new stage, and forgets the held rows that have become ordinary.
func (s *Stream) solveAfresh() error {
	full := s.held.Len() >= s.settings.MaxHeld
	switch solution, err := s.solveLeniently(); {
	case err == nil && (s.stage != nil || full || !s.isFarFromQuadratic(&solution.Solver)):
		s.beginStage(solution, full)
	case err != nil && (full || errors.Is(err, fault.ErrDiverged) && s.stage != nil):
		return fmt.Errorf("%w (with %d rows held, the most that a stream may)", err, s.held.Len())
	case s.stage != nil:
		s.stage.stay() // later rows may bring an answer
	}
	s.rest()
	return nil
}

// rest frees the memory of a refresh, and plans the next.
func (s *Stream) rest() {
	e := s.settings.Engine
	if s.job = e.NewJob(context.Background(), nil); s.stage != nil { // the old job's scratch space points into the forgotten rows
		s.stage.fold.Pack()
		s.stage.witnesses.reserve(refreshGrowth*witnessCount(e), e.Features)
	}
	// A few more rows than double keep a nearly empty hold from refreshing at every row.
	const spareRows = 64
	s.refreshAt = min(s.settings.MaxHeld, 2*s.held.Len()+spareRows)
}

// beginStage moves to a solution, and forgets what it can.
func (s *Stream) beginStage(o *solution, makeRoom bool) {
	s.moveTo(o, false)
	s.stage.thinWitnesses()
	s.release(makeRoom)
}

// moveTo replaces the stage by one at the solution. One that is final can only give a result.
func (s *Stream) moveTo(o *solution, final bool) {
	next := newStage(s.settings.Engine, o.Solver)
	for _, f := range o.forecasts {
		f.arrive(next, final)
	}
	if s.stage == nil {
		next.startFold(s.held.Clustered)
	}
	next.retrack(o.Survey)
	s.stage = next
}

// release forgets the held rows that are ordinary. To make room, it raises the limits of that until half are gone.
func (s *Stream) release(makeRoom bool) {
	const mostRaised = 1e200 // beyond it, the limits would overflow
	for raised := 1.0; raised == 1 || makeRoom && s.held.Len() > s.settings.MaxHeld/2 && raised < mostRaised; raised *= 8 * raised {
		s.stage.setLimits(raised)
		s.absorbHeld()
	}
	s.stage.setLimits(1)
	s.stage.close()
	s.stage.newRows, s.stage.newImportance = 0, 0
}

func (s *Stream) absorbHeld() {
	held := s.held.Block
	for s.held = (rows.Buffer{}); held.Len() > 0; {
		taken, _ := s.absorb(held, false)
		held = held.Slice(taken, held.Len())
	}
}

// Clone returns a copy that shares the rows which neither can change.
func (s *Stream) Clone() *Stream {
	c := New(s.settings)
	c.held, c.refreshAt = s.held.Snapshot(), s.refreshAt
	if s.stage != nil {
		c.stage = s.stage.clone()
	}
	return c
}
