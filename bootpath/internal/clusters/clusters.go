// Package clusters counts clusters and measures how unequal they are, in
// bounded memory, for rows in any order.
package clusters

import (
	"maps"
	"math"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
)

const (
	// maxKeys bounds the keys kept. Past it the count has a standard error of about 0.5%.
	maxKeys = 1 << 16
	// Collisions among the buckets cap Effective near a third of their number,
	// where a t quantile is already a normal one.
	buckets = 1 << 13
)

// A Sketch summarises the clusters seen. The zero value has seen none.
type Sketch struct {
	// keys holds the keys whose top "halvings" bits are zero: a random sample of the clusters.
	keys     map[uint64]struct{}
	halvings int
	// sizes adds up weights by bucket, each cluster with a random sign.
	sizes []float64
	last  uint64
}

func (s *Sketch) allocate() {
	if s.keys == nil {
		s.keys, s.sizes = map[uint64]struct{}{}, make([]float64, buckets)
	}
}

// Add counts a row. Its key is a hash, and not zero.
func (s *Sketch) Add(key uint64, weight float64) {
	s.allocate()
	s.sizes[key>>1%buckets] += weight * float64(int(key&1)*2-1)
	if key != s.last {
		s.last = key
		s.keep(key)
	}
}

func (s *Sketch) sampled(key uint64) bool { return key <= math.MaxUint64>>s.halvings }

func (s *Sketch) keep(key uint64) {
	if s.sampled(key) {
		s.keys[key] = struct{}{}
	}
	for len(s.keys) > maxKeys {
		s.thin(s.halvings + 1)
	}
}

func (s *Sketch) thin(halvings int) {
	s.halvings = halvings
	maps.DeleteFunc(s.keys, func(key uint64, _ struct{}) bool { return !s.sampled(key) })
}

// Merge adds the rows that other has seen.
func (s *Sketch) Merge(other *Sketch) {
	if other.keys == nil {
		return
	}
	s.allocate()
	if other.halvings > s.halvings {
		s.thin(other.halvings)
	}
	for key := range other.keys {
		s.keep(key)
	}
	for i, size := range other.sizes {
		s.sizes[i] += size
	}
}

// A Census is what a Sketch knows.
type Census struct {
	// Count is exact up to 65536.
	Count int64
	// Effective is (Σm²)²/Σm⁴ over the clusters' sizes m: Count if they are equal.
	Effective float64
}

// Census returns the zero value if there are no clusters.
func (s *Sketch) Census() Census {
	if s.keys == nil {
		return Census{}
	}
	largest := max(slices.Max(s.sizes), -slices.Min(s.sizes), math.SmallestNonzeroFloat64)
	var second, fourth float64
	for _, size := range s.sizes {
		square := (size / largest) * (size / largest)
		second, fourth = second+square, fourth+square*square
	}
	return Census{int64(len(s.keys)) << s.halvings, max(1, second*second/max(1, fourth))}
}

// Layout stores or loads s.
func (s *Sketch) Layout(c *codec.Codec) {
	seen := s.keys != nil
	if c.Bool(&seen); !seen {
		return
	}
	s.allocate()
	codec.Int(c, &s.halvings, 46)
	c.Floats(s.sizes)
	keys := slices.Sorted(maps.Keys(s.keys))
	codec.List(c, &keys, c.Uint64)
	for i := 0; c.Reading() && i < len(keys); i++ {
		s.keep(keys[i])
	}
}
