package bootpath

import (
	"cmp"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/internal/dense"
)

// A Summary is what some shards contribute to one round of a [WarmStart]. The
// zero value holds none. Summaries merge in any order and grouping, with the
// same result up to rounding.
type Summary struct {
	digest string // of the warm start
	keys   []keyRange
	seen   intake
	paths  int // zero in a round of polishing
	tally
}

// A keyRange holds the keys of one shard's multipliers. It may wrap around.
type keyRange struct{ first, count uint64 }

// Merge adds other to s. It refuses, with [ErrMismatch] and no change to s, a
// summary from another warm start, and a shard that s already holds.
func (s *Summary) Merge(other *Summary) error {
	if other == nil || other.total == nil {
		return nil
	}
	rank := len(other.total.gradient)
	if s.total != nil && (s.digest != other.digest || s.paths != other.paths || len(s.total.gradient) != rank ||
		s.total.novel.len() > 0 && other.total.novel.len() > 0 && s.total.novel.x.Cols != other.total.novel.x.Cols) {
		return because(ErrMismatch, "the summaries come from different models, seeds or warm starts")
	}
	keys := slices.Concat(s.keys, other.keys)
	slices.SortFunc(keys, func(a, b keyRange) int { return cmp.Compare(a.first, b.first) })
	for i, r := range keys {
		if len(keys) > 1 && keys[(i+1)%len(keys)].first-r.first < r.count {
			return because(ErrMismatch, "a shard is in both summaries, or two shards have ids that give the same multipliers")
		}
	}
	if err := s.seen.merge(&other.seen); err != nil {
		return err
	}
	if s.total == nil {
		s.digest, s.paths, s.total = other.digest, other.paths, newSums(rank, other.total.hasMeat())
		s.pushes = dense.New(other.pushes.Rows, other.pushes.Cols)
	}
	s.keys = keys
	s.total.add(other.total)
	floats.Add(s.pushes.Data, other.pushes.Data)
	return nil
}

// Rows returns the number of rows of positive weight in s.
func (s *Summary) Rows() int64 { return s.seen.rows }

const summaryKind = "sgdbootM"

// MarshalBinary returns the stored form. In a round of polishing it may hold raw
// rows: those that vary a column which the sample did not.
func (s *Summary) MarshalBinary() ([]byte, error) { return codec.Seal(summaryKind, s.layout), nil }

// UnmarshalBinary replaces s. On an error, which matches [ErrCheckpoint], s is unchanged.
func (s *Summary) UnmarshalBinary(data []byte) error {
	var read Summary
	if err := open(summaryKind, data, read.layout); err != nil {
		return fmt.Errorf("summary: %w", err)
	}
	*s = read
	return nil
}

func (s *Summary) layout(c *codec.Codec) {
	rank, width := 0, 0
	if s.total != nil {
		rank, width = len(s.total.gradient), s.total.novel.x.Cols
	}
	if codec.Int(c, &rank, MaxColumns+1); rank == 0 {
		return
	}
	c.String(&s.digest)
	codec.List(c, &s.keys, func(r *keyRange) {
		c.Uint64(&r.first)
		c.Uint64(&r.count)
	})
	s.seen.layout(c)
	if codec.Int(c, &s.paths, MaxPaths); s.paths > 0 {
		s.tally.layout(c, rank, s.paths)
		return
	}
	if codec.Int(c, &width, MaxColumns+1); c.Reading() {
		s.total = new(sums)
	}
	if s.total.layout(c, rank); width == 0 {
		return
	}
	if c.Reading() {
		s.total.novel = newBatch(width, 0)
	}
	s.total.novel.layout(c)
}
