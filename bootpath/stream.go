package bootpath

import (
	"errors"
	"fmt"
	"sync"

	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/kernel"
)

// A Stream fits a model in one pass, in memory that does not depend on the
// number of rows but for a sample that grows with its logarithm. It is safe for
// concurrent use, keeps none of the caller's slices, and needs no closing.
//
// Rows that are refused leave it as it was. Any other error from Add or Update,
// such as [ErrDiverged], stays: every later call returns it.
type Stream struct {
	plan *plan

	mu sync.Mutex
	streamState
	err error

	// Add copies its row here, so that the caller's does not escape to the heap.
	x       []float64
	values  [3]float64
	cluster [1]ClusterKey
}

type streamState struct {
	seen intake
	feed
	mode mode // nil until there is a row
}

// A mode turns a stream's rows into a result.
type mode interface {
	consumer
	// finish takes the last rows, which need not fill a block. The mode cannot go on afterwards.
	finish(rest batch, seen *intake) (*Result, error)
	layout(c *codec.Codec)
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
	return &Stream{plan: p, streamState: streamState{feed: newFeed(p)}, x: make([]float64, p.features)}
}

// Add adds one row. In the steady state it allocates nothing.
func (s *Stream) Add(row Row) error {
	if len(row.X) != s.plan.features {
		return because(ErrShape, "the row has %d features, and the model has %d", len(row.X), s.plan.features)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	copy(s.x, row.X)
	s.values, s.cluster[0] = [3]float64{row.Y, 1, row.Offset}, row.Cluster
	if row.Weight != nil {
		s.values[1] = *row.Weight
	}
	in := input{x: kernel.RowMatrix(s.x), weight: s.values[1:2], offset: s.values[2:3], cluster: s.cluster[:]}
	if s.plan.loss.Outcome != NoOutcome {
		in.y = s.values[:1]
	}
	return s.accept(&in, 0)
}

// Update adds all of rows or, if one is bad, none.
func (s *Stream) Update(rows Rows) error {
	in, err := s.plan.view(&rows)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.accept(&in, 0)
}

func (s *Stream) accept(in *input, firstRow int) error {
	if s.err != nil || in.x.Rows == 0 {
		return s.err
	}
	if err := s.seen.check(s.plan, in, firstRow); err != nil {
		return err
	}
	s.seen.count(in)
	if s.mode == nil {
		s.start(s.plan)
	}
	s.err = s.push(in, s.mode)
	return s.err
}

func (s *streamState) start(p *plan) {
	if p.Manual != nil {
		s.mode = newManual(p, s.seen.clustered)
	} else {
		s.mode = newAutomatic(p)
	}
}

// Rows returns the number of rows added, not counting those of weight zero.
func (s *Stream) Rows() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen.rows
}

// Result returns the fit to all rows so far, and leaves the stream as it is. It
// works on a copy, so rows can be added meanwhile. Until there is an answer
// the error matches [ErrTooFewRows].
//
// Each interval holds for one look. Looking again and again, and stopping when
// one excludes zero, gives more false positives than the level says.
func (s *Stream) Result() (*Result, error) {
	data, err := s.MarshalBinary()
	if err != nil {
		return nil, err
	}
	state, err := loadStream(s.plan, data)
	if err != nil {
		return nil, err
	}
	res, err := state.result()
	if errors.Is(err, ErrDiverged) && s.plan.Manual != nil {
		s.mu.Lock()
		s.err = err
		s.mu.Unlock()
	}
	return res, err
}

func (s *streamState) result() (*Result, error) {
	if s.seen.rows == 0 {
		return nil, because(ErrTooFewRows, "there are none")
	}
	return s.mode.finish(s.pending, &s.seen)
}

const checkpointKind = "sgdbootS"

// MarshalBinary returns a checkpoint. Going on from it gives the same bits as
// never stopping, on the same back end, and it loads on any other.
//
// A checkpoint holds raw rows: those that do not fill a block yet and, in
// automatic mode, the warm-up, unusual rows and a small sample. Guard it as you do the data.
func (s *Stream) MarshalBinary() ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil && s.mode != nil {
		s.err = s.flush(s.mode)
	}
	if s.err != nil {
		return nil, s.err
	}
	return codec.Seal(checkpointKind, func(c *codec.Codec) { s.layout(c, s.plan) }), nil
}

// UnmarshalBinary replaces the stream's state by a checkpoint's. The stream must
// come from [NewStream], with the same model and Config but for Threads,
// Backend and Progress. On an error, [ErrCheckpoint] or [ErrMismatch], it is unchanged.
func (s *Stream) UnmarshalBinary(data []byte) error {
	if s.plan == nil {
		return because(ErrConfig, "a checkpoint loads into a stream made by NewStream")
	}
	state, err := loadStream(s.plan, data)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streamState, s.err = *state, nil
	return nil
}

func loadStream(p *plan, data []byte) (*streamState, error) {
	state := &streamState{feed: newFeed(p)}
	if err := open(checkpointKind, data, func(c *codec.Codec) { state.layout(c, p) }); err != nil {
		return nil, fmt.Errorf("checkpoint: %w", err)
	}
	return state, nil
}

func (s *streamState) layout(c *codec.Codec, p *plan) {
	p.layoutSettings(c)
	s.seen.layout(c)
	c.Uint64(&s.key)
	s.pending.layout(c)
	c.Check(s.pending.len() < p.blockRows(), "buffer")
	started := s.mode != nil
	c.Bool(&started)
	if c.Check(started || s.seen.rows == 0 && s.pending.len() == 0, "count"); started && c.OK() {
		if c.Reading() {
			s.start(p)
		}
		s.mode.layout(c)
	}
}
