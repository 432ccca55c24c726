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
	// sums has one element or, with two-way clusters, one for each grouping.
	sums []*exact.Sums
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
		*s = Summary{other.digest, other.keys, cloneSums(other.sums)}
		return nil
	}
	ours, theirs := s.sumsBeside(other), other.sumsBeside(s)
	if len(ours) != len(theirs) {
		return fault.Because(ErrMismatch, "one summary has two-way clusters, and the other does not")
	}
	if s.digest != other.digest || !slices.EqualFunc(ours, theirs, (*exact.Sums).HasShapeOf) {
		return fault.Because(ErrMismatch, "the summaries come from different models, seeds or warm starts")
	}
	keys := slices.Concat(s.keys, other.keys)
	slices.SortFunc(keys, func(a, b keyRange) int { return cmp.Compare(a.first, b.first) })
	for i, r := range keys {
		if len(keys) > 1 && keys[(i+1)%len(keys)].first-r.first < r.count {
			return fault.Because(ErrMismatch, "a shard is in both summaries, or two shards have ids that give the same multipliers")
		}
	}
	for i, sums := range ours {
		// All groupings have the same conventions, so only the first can be refused.
		if err := sums.Merge(summaryOps(), theirs[i]); err != nil {
			return err
		}
	}
	s.keys, s.sums = keys, ours
	return nil
}

// sumsBeside returns the sums of s. Shards without rows cannot show that clusters are two-way, so theirs serve for each grouping of other.
func (s *Summary) sumsBeside(other *Summary) []*exact.Sums {
	if len(s.sums) < len(other.sums) && s.Rows() == 0 {
		return cloneSums(slices.Repeat(s.sums, len(other.sums)))
	}
	return s.sums
}

func cloneSums(all []*exact.Sums) []*exact.Sums {
	out := make([]*exact.Sums, len(all))
	for i, sums := range all {
		out[i] = sums.Clone()
	}
	return out
}

// Rows returns the number of rows of positive weight in s.
func (s *Summary) Rows() int64 {
	if s.sums == nil {
		return 0
	}
	return s.sums[0].Census.Rows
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
		rank = s.sums[0].Totals.Rank()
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
		s.sums = []*exact.Sums{{}}
	}
	first := s.sums[0]
	if first.Layout(c, summaryOps(), rank, MaxColumns+1, MaxPaths); !c.Appendix(len(s.sums) > 1) {
		return
	}
	if c.Reading() {
		s.sums = append(s.sums, new(exact.Sums), new(exact.Sums))
	}
	for _, sums := range s.sums[bySecond:] {
		if sums.Layout(c, summaryOps(), rank, MaxColumns+1, MaxPaths); !c.OK() {
			return
		}
		c.Check(sums.Census.Rows == first.Census.Rows && sums.Census.Conventions == first.Census.Conventions, "second cluster")
	}
}
