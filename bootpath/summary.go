package bootpath

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/kernel"
)

// A Summary is what some shards contribute to one round of a [WarmStart]. The
// zero value holds none. Summaries merge in any order and grouping, with the
// same result up to rounding.
type Summary struct {
	digest string // of the warm start
	keys   []keyRange
	sums   *exact.Sums
}

// A keyRange holds the keys of one shard's multipliers. It may wrap around.
type keyRange struct{ first, count uint64 }

// summaryOps merges summaries, which know no Config.
func summaryOps() dense.Algebra {
	return dense.Algebra{Ops: kernel.For[float64](kernel.Available()[0])}
}

// Merge adds other to s. It refuses, with [ErrMismatch] and no change to s, a
// summary from another warm start, and a shard that s already holds.
func (s *Summary) Merge(other *Summary) error {
	if other == nil || other.sums == nil {
		return nil
	}
	if s.sums == nil {
		*s = Summary{other.digest, other.keys, other.sums.Clone()}
		return nil
	}
	if s.digest != other.digest || !s.sums.HasShapeOf(other.sums) {
		return fault.Because(ErrMismatch, "the summaries come from different models, seeds or warm starts")
	}
	keys := slices.Concat(s.keys, other.keys)
	slices.SortFunc(keys, func(a, b keyRange) int { return cmp.Compare(a.first, b.first) })
	for i, r := range keys {
		if len(keys) > 1 && keys[(i+1)%len(keys)].first-r.first < r.count {
			return fault.Because(ErrMismatch, "a shard is in both summaries, or two shards have ids that give the same multipliers")
		}
	}
	if err := s.sums.Merge(summaryOps(), other.sums); err != nil {
		return err
	}
	s.keys = keys
	return nil
}

// Rows returns the number of rows of positive weight in s.
func (s *Summary) Rows() int64 {
	if s.sums == nil {
		return 0
	}
	return s.sums.Census.Rows
}

const summaryKind = "sgdbootM"

// MarshalBinary returns the stored form. Guard it as you do the data. In a round
// of polishing it may hold raw rows: those that vary a column which the sample
// did not. In the last round it holds the scores of single clusters and of heavy rows, which reveal them.
func (s *Summary) MarshalBinary() ([]byte, error) { return seal(summaryKind, MaxStoredBytes, s.layout) }

// UnmarshalBinary replaces s. On an error, which matches [ErrCheckpoint], s is unchanged.
func (s *Summary) UnmarshalBinary(data []byte) error {
	var read Summary
	if err := open(summaryKind, data, read.layout); err != nil {
		return fmt.Errorf("summary: %w", err)
	}
	*s = read
	return nil
}

func (s *Summary) layout(c *stored.Codec) {
	rank := 0
	if s.sums != nil {
		rank = s.sums.Totals.Rank()
	}
	if stored.Int(c, &rank, MaxColumns+1); rank == 0 {
		return
	}
	c.String(&s.digest)
	stored.List(c, &s.keys, func(r *keyRange) {
		c.Uint64(&r.first)
		c.Uint64(&r.count)
	})
	if c.Reading() {
		s.sums = new(exact.Sums)
	}
	s.sums.Layout(c, summaryOps(), rank, MaxColumns+1, MaxPaths)
}
