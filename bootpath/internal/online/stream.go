package online

import (
	"context"
	"errors"
	"fmt"

	"github.com/sgdboot/sgdboot/bootpath/internal/census"
	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/newton"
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
	stage     *Stage
	witnesses witnesses
	// separation is why rows were held, if they had to be forgotten for want of room.
	separation string

	// The blocks of chunk are measured side by side, each on its own meter.
	chunk   rows.Block
	meters  []*meter
	workers *team.Team
	measure func(worker, block int)
}

// refreshGrowth is the share by which the rows, or their information, grow between refreshes.
const refreshGrowth = 0.25

// New returns a stream of no rows.
func New(settings Settings) *Stream {
	e := settings.Engine
	s := &Stream{settings: settings, job: e.NewJob(context.Background(), nil), refreshAt: settings.Warmup, workers: team.New(e.Threads)}
	s.measure = s.measureBlock // bound once, because binding allocates
	return s
}

// BlockRows returns the unit in which Consume takes rows. Each block's sums are
// merged, so wide rows come in taller blocks, beside whose work that is small.
func (s *Stream) BlockRows() int {
	const wideTerms, usualRows, tallRows = 48, 256, 1024
	if len(s.settings.Engine.Problem.Terms) >= wideTerms {
		return tallRows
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
// returns the number of rows taken. If mayStop, it stops after a block that makes a refresh due.
func (s *Stream) absorb(b rows.Block, mayStop bool) (taken int, due bool) {
	count := min(s.ChunkBlocks(), (b.Len()+s.BlockRows()-1)/s.BlockRows())
	for len(s.meters) < count {
		s.meters = append(s.meters, newMeter(s.settings.Engine, s.BlockRows()))
	}
	s.chunk = b
	s.workers.Run(count, s.measure)
	s.chunk = rows.Block{}
	for _, meter := range s.meters[:count] {
		block := &meter.evaluator.Rows
		for _, i := range meter.heldRows {
			s.held.AppendRow(block, i)
		}
		s.stage.add(meter)
		s.witnesses.offer(meter)
		if taken += block.Len(); mayStop {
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
	s.meters[block].measure(s.stage, s.chunk.Slice(from, min(from+s.BlockRows(), s.chunk.Len())))
}

// solve returns the solution for every row so far. It leaves the stage where it is.
func (s *Stream) solve(goal newton.Goal) (*exact.State, error) {
	state, table := &exact.State{Census: new(census.Census)}, exact.InMemory(s.held.Block)
	if s.stage == nil {
		if _, _, err := s.job.Begin(state, table, goal); err != nil {
			return nil, err
		}
		return state, s.job.Solve(state, table)
	}
	if !s.stage.close() {
		return nil, fault.Because(fault.ErrDiverged, "the sums overflowed; rescale the data")
	}
	state.Solver = s.stage.solver
	solver := &state.Solver
	solver.Restart(goal)
	solver.SetPrior(s.stage.closed)
	if len(solver.Point.Dropped) > 0 {
		solver.Widen(newton.WithIntercept(s.held.X, len(solver.Point.Theta)))
	}
	s.job.Family.Resume(&solver.Point.Tuning, true)
	return state, s.job.Solve(state, table)
}

// solveLeniently stops on the way to infinity, since later rows may give the loss a minimum. One very
// far row makes the way to an ordinary minimum look the same, so the warm-up is followed to the end.
func (s *Stream) solveLeniently() (*exact.State, error) {
	solution, err := s.solve(newton.Goal{Polishing: s.stage == nil, Lenient: true})
	if err == nil && s.stage == nil && solution.Solver.IsStillMoving() {
		if strict, err := s.solve(newton.Goal{}); err == nil && !strict.Solver.Separation.Exists() {
			return strict, nil
		}
	}
	return solution, err
}

// refresh begins a new stage, and forgets the held rows that have become ordinary.
func (s *Stream) refresh() error {
	full := s.held.Len() >= s.settings.MaxHeld
	if full {
		strict, err := s.solve(newton.Goal{})
		if err == nil && strict.Solver.Separation.Exists() {
			err = strict.Solver.SeparationError()
		}
		if errors.Is(err, fault.ErrSeparated) {
			s.separation = err.Error()
		}
	}
	switch solution, err := s.solveLeniently(); {
	case err == nil && (s.stage != nil || full || !s.isFarFromQuadratic(&solution.Solver)):
		s.moveTo(solution)
		s.witnesses.beginStage(s.settings.Engine, solution.Solver.Point.Theta)
		s.release(full)
		s.job = s.settings.Engine.NewJob(context.Background(), nil) // the old one's scratch space points into the forgotten rows
	case err != nil && (full || errors.Is(err, fault.ErrDiverged) && s.stage != nil):
		return fmt.Errorf("%w (with %d rows held, the most that a stream may)", err, s.held.Len())
	case s.stage != nil:
		s.stage.stay() // later rows may bring an answer
	}
	// A few more rows than double keep a nearly empty hold from refreshing at every row.
	const spareRows = 64
	s.refreshAt = min(s.settings.MaxHeld, 2*s.held.Len()+spareRows)
	return nil
}

func (s *Stream) moveTo(solution *exact.State) {
	if s.stage == nil {
		s.stage = firstStage(s.settings.Engine, solution, s.held.Clustered)
	} else {
		s.stage.moveTo(solution)
	}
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
	c.held, c.refreshAt, c.witnesses, c.separation = s.held.Snapshot(), s.refreshAt, s.witnesses.clone(), s.separation
	if s.stage != nil {
		c.stage = s.stage.clone()
	}
	return c
}

// Finish takes the last rows, which need not fill a block, and returns the fit. It uses s up.
func (s *Stream) Finish(rest rows.Block, seen *census.Census) (*exact.Estimate, error) {
	if rest.Len() > 0 {
		s.held.ReserveExactly(rest.Len(), rest.X.Cols)
		s.held.Append(&rest)
	}
	if s.stage == nil {
		estimate, err := s.job.Fit(exact.InMemory(s.held.Block), seen)
		if err != nil && !errors.Is(err, fault.ErrTooFewRows) {
			err = fmt.Errorf("%w (the warm-up has %w so far to rule that out)", err, fault.ErrTooFewRows)
		}
		return estimate, err
	}
	if err := seen.CheckClusters(); err != nil {
		return nil, err
	}
	solution, err := s.solve(newton.Goal{})
	if err != nil {
		return nil, err
	}
	stage, e := s.stage, s.settings.Engine
	stage.moveTo(solution)
	r := s.measureRemainder()
	r.recolour(e, stage)
	r.correctClusters(e, stage)

	// The held rows are folded as a table's would be.
	whole := fold.NewPlan(fold.Size{Rows: stage.solver.Counts.Rows, Weight: stage.solver.Counts.Weight, Rank: stage.solver.Point.Rank()},
		e.Family.Traits(), nil)
	stage.plan.Weight, stage.plan.HeavyLeverage, stage.limits.none = whole.Weight, whole.HeavyLeverage, true
	s.absorbHeld()
	stage.close()
	if err := r.check(e, stage); err != nil {
		if s.separation != "" {
			err = fmt.Errorf("%w; %w", err, storedSeparation(s.separation))
		}
		return nil, err
	}
	c := stage.coordinates
	sums := &exact.Sums{Totals: stage.closed.Rebased(e.Ops(), c.FromBasis()), Fold: stage.fold, Census: seen}
	return e.Conclude(&stage.solver, c.Theta, c.Axes, sums, r.gap.Rebased(e.Ops(), c.FromBasis()))
}

// storedSeparation is the text of an ErrSeparated.
type storedSeparation string

func (s storedSeparation) Error() string { return "when rows were last set aside, " + string(s) }
func (storedSeparation) Unwrap() error   { return fault.ErrSeparated }
