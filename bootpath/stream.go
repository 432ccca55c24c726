package bootpath

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/kernel"
)

// ErrPanicked is what a [Stream] returns after a panic or [runtime.Goexit] has left some of its rows half added.
var ErrPanicked = errors.New("the model panicked while the stream was adding rows; load a checkpoint or start again")

// A Stream fits a model in one pass, in memory that does not depend on the number of rows.
// Its result is that of all rows together, even if they drift. It is safe for
// concurrent use, keeps none of the caller's slices, and needs no closing.
//
// Rows that are refused leave it as it was. Any other error from Add or Update,
// such as [ErrDiverged], stays: every later call returns it.
//
// A panic in one of the model's functions reaches the caller, whichever goroutine
// it began on. If the stream was taking in rows, every later call returns
// [ErrPanicked] until a checkpoint is loaded. If only Result's copy was at work, the stream is unharmed.
type Stream struct {
	mu      sync.Mutex
	plan    *plan
	state   feeds
	checker rows.Checker
	err     error

	// A wide stream that has gained columns keeps its own list of terms, and the set of its columns.
	terms    []string
	isColumn map[string]bool

	// Add copies its row here, so that the caller's does not escape to the heap.
	x                 []float64
	y, weight, offset [1]float64
	cluster, second   [1]ClusterKey
	indices           []int32
	starts            [2]int
	// pairs is scratch space for two-way clusters.
	pairs []ClusterKey
}

// NewStream returns an empty stream for rows with the given number of features.
func NewStream(model Model, features int, cfg Config) (*Stream, error) {
	p, err := newPlan(model, features, cfg)
	if err != nil {
		return nil, err
	}
	return newStream(p), nil
}

func newStream(p *plan) *Stream {
	s := new(Stream)
	s.set(p, feeds{newFeed()})
	return s
}

func (s *Stream) set(p *plan, state feeds) {
	s.plan, s.state, s.checker.Rules, s.checker.Ops, s.x = p, state, p.rules, p.ops.Ops, slices.Grow(s.x[:0], min(p.features, MaxColumns))
}

// Add adds one row. In the steady state it allocates nothing.
func (s *Stream) Add(row Row) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(row.X) != s.plan.features && row.Indices == nil {
		return fault.Because(ErrShape, "the row has %d features, and the model has %d", len(row.X), s.plan.features)
	}
	y, weight := row.Y, 1.0
	if row.Weight != nil {
		weight = *row.Weight
	}
	if s.plan.loss.Outcome == rows.NoOutcome {
		y = 0
	}
	s.x = append(s.x[:0], row.X...)
	twoWay := row.SecondCluster.hash != 0
	if f := s.state[0]; s.err == nil && f.engine != nil && row.Indices == nil && twoWay == s.state.isTwoWay() &&
		s.checker.IsUsual(s.x, y, weight, row.Offset, row.Cluster.hash != 0, &f.seen.Conventions) {
		s.err = ErrPanicked // stays if pushRow does not return
		err := f.pushRow(s.x, y, weight, row.Offset, row.Cluster.hash)
		if twoWay && err == nil {
			err = cmp.Or(s.state[bySecond].pushRow(s.x, y, weight, row.Offset, row.SecondCluster.hash),
				s.state[byPair].pushRow(s.x, y, weight, row.Offset, pairKey(row.Cluster, row.SecondCluster).hash))
		}
		s.err = err
		return err
	}
	s.y[0], s.weight[0], s.offset[0], s.cluster[0] = y, weight, row.Offset, row.Cluster
	b := rows.Block{X: kernel.RowMatrix(s.x), Weight: s.weight[:], Offset: s.offset[:]}
	if row.Indices != nil {
		s.indices, s.starts[1] = append(s.indices[:0], row.Indices...), len(row.Indices)
		b.X, b.Sparse = dense.Matrix{Rows: 1}, Sparse{Columns: s.plan.features, Starts: s.starts[:], Indices: s.indices, Values: rows.Part(s.x, 0, len(s.x))}
	}
	if setClusters(&b, s.cluster[:]); s.plan.loss.Outcome != rows.NoOutcome {
		b.Y = s.y[:]
	}
	if s.second[0] = row.SecondCluster; twoWay || s.state.isTwoWay() {
		return s.acceptTwoWay(b, s.cluster[:], s.second[:])
	}
	return s.accept(b, 0)
}

// Update adds all of rows or, if one is bad, none.
func (s *Stream) Update(rows Rows) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := oneWay
	if hasKeys(rows.SecondCluster) || s.state.isTwoWay() {
		g = byFirst
	}
	b, err := s.plan.groupedBlock(rows, g, 0, nil)
	if err != nil {
		return err
	}
	if g != oneWay {
		return s.acceptTwoWay(b, rows.Cluster, rows.SecondCluster)
	}
	return s.accept(b, 0)
}

// accept checks and adds rows. firstRow is the number that an error gives to the first.
func (s *Stream) accept(b rows.Block, firstRow int) error {
	if s.err != nil || b.Len() == 0 {
		return s.err
	}
	conventions := s.state[0].seen.Conventions
	if err := s.checker.Check(&b, firstRow, &conventions); err != nil {
		return err
	}
	if err := s.state[0].checkRoom(s.plan, &b); err != nil {
		return err
	}
	s.state[0].seen.Conventions = conventions
	s.err = ErrPanicked // stays if push does not return
	s.err = s.state[0].push(s.plan, b)
	return s.err
}

// Rows returns the number of rows added, not counting those of weight zero.
func (s *Stream) Rows() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state[0].seen.Rows + int64(s.state[0].uncounted)
}

// Result returns the fit to all rows so far, and leaves the stream as it is. It
// works on a copy, so rows can be added meanwhile. Until there is an answer
// the error matches [ErrTooFewRows].
//
// To look again and again, use [Sequential] intervals. If the rows have drifted so far that
// forgetting would more than double an interval, the error matches [ErrOrdered]; later rows may clear it.
func (s *Stream) Result() (*Result, error) {
	p, state, err := s.snapshot()
	if err != nil {
		return nil, err
	}
	res, err := state.finish(p)
	if errors.Is(err, ErrDiverged) && p.exact == nil {
		s.mu.Lock()
		s.err = err
		s.mu.Unlock()
	}
	return res, err
}

func (s *Stream) snapshot() (p *plan, state feeds, err error) {
	err = s.whenFlushed(func() { p, state = s.plan, s.state.clone() })
	return p, state, err
}

// whenFlushed calls read once the engine has had all whole blocks, so that the state does not depend on the threads.
func (s *Stream) whenFlushed(read func()) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = ErrPanicked // stays if flush does not return
		s.err = s.state.flush()
	}
	if s.err == nil {
		read()
	}
	return s.err
}

const checkpointKind = "sgdbootS"

// MarshalBinary returns a checkpoint. Going on from it gives the same bits as
// never stopping, on the same back end, and it loads on any other.
//
// A checkpoint holds raw rows: those that do not fill a block yet and, in
// automatic mode, the warm-up, unusual rows and a small sample. Guard it as you do the data.
func (s *Stream) MarshalBinary() (data []byte, err error) {
	layout := func(c *stored.Codec) { s.state.layout(c, s.plan) }
	if err := s.whenFlushed(func() { data, err = seal(checkpointKind, MaxStoredBytes, layout) }); err != nil {
		return nil, err
	}
	return data, err
}

// UnmarshalBinary replaces the stream's state by a checkpoint's. The stream must
// come from [NewStream], with the same model and Config but for Threads,
// Backend and Progress. On an error, [ErrCheckpoint] or [ErrMismatch], it is unchanged.
func (s *Stream) UnmarshalBinary(data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.plan == nil {
		return fault.Because(ErrConfig, "a checkpoint loads into a stream made by NewStream")
	}
	state := feeds{newFeed()}
	if err := open(checkpointKind, data, func(c *stored.Codec) { state.layout(c, s.plan) }); err != nil {
		return fmt.Errorf("checkpoint: %w", err)
	}
	s.state, s.err = state, nil
	return nil
}
