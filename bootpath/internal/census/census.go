// Package census counts rows and clusters, in bounded memory and for rows in any order.
package census

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/keyindex"
	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

const (
	// exactClusters is the most clusters that are counted exactly, which takes 16 bytes or more for each.
	exactClusters = 1 << 16
	// Collisions among the sizeBuckets cap the effective number of clusters near
	// a third of their number, where a t quantile is already a normal one.
	sizeBuckets = 1 << 13
)

// A Census describes the rows seen so far. The zero value has seen none.
type Census struct {
	Conventions rows.Conventions
	// Rows counts those of positive weight.
	Rows int64

	// Sketched gives up the exact count from the start, which saves a stream time and memory. Its fold knows up to 8192 clusters anyway.
	Sketched bool

	// keys holds the clusters until they are too many, and a sketch then takes its place.
	keys   keyindex.Index
	sketch *sketch
	// sizes, if not nil, adds up weights by bucket, each cluster with a random sign.
	sizes []float64
}

// MeasureSizes makes c keep what EffectiveClusters needs. It must come before any row.
func (c *Census) MeasureSizes() { c.sizes = make([]float64, sizeBuckets) }

// ForgetSizes undoes MeasureSizes.
func (c *Census) ForgetSizes() { c.sizes = nil }

// Count adds checked rows. The checker has added their conventions.
func (c *Census) Count(b *rows.Block) {
	if !slices.Contains(b.Weight, 0) {
		c.countPositive(b)
		return
	}
	for i, w := range b.Weight {
		if row := b.Slice(i, i+1); w > 0 {
			c.countPositive(&row)
		}
	}
}

func (c *Census) countPositive(b *rows.Block) {
	if c.Rows += int64(b.Len()); !b.Clustered {
		return
	}
	for i := 0; c.sizes != nil && i < len(b.Keys); i++ {
		key := b.Keys[i]
		c.sizes[key>>1%sizeBuckets] += b.WeightOf(i) * float64(int(key&1)*2-1)
	}
	c.addKeys(b.Keys)
}

func (c *Census) addKeys(keys []uint64) {
	if c.Sketched && len(keys) > 0 {
		c.useSketch()
	}
	if c.sketch != nil {
		c.sketch.add(keys)
		return
	}
	for _, key := range keys {
		c.keys.Add(key)
	}
	if c.keys.Len() > exactClusters {
		c.useSketch()
	}
}

// Recounted returns a copy of a Sketched census that counts the given keys of all its clusters.
func (c *Census) Recounted(keys []uint64) *Census {
	if !c.Sketched || len(keys) == 0 {
		return c
	}
	out := &Census{Conventions: c.Conventions, Rows: c.Rows}
	out.addKeys(keys)
	return out
}

func (c *Census) useSketch() {
	if c.sketch == nil {
		c.sketch = new(sketch)
		c.sketch.add(c.keys.Keys())
		c.keys = keyindex.Index{}
	}
}

// Merge adds the rows of another census. If their conventions disagree, it returns an error and leaves c as it was.
func (c *Census) Merge(other *Census) error {
	if err := c.Conventions.Merge(other.Conventions); err != nil {
		return err
	}
	if other.sketch != nil {
		c.useSketch()
		c.sketch.merge(other.sketch)
	}
	c.addKeys(other.keys.Keys())
	if c.Rows += other.Rows; other.sizes != nil {
		if c.sizes == nil {
			c.MeasureSizes()
		}
		floats.Add(c.sizes, other.sizes)
	}
	return nil
}

// Clone returns a copy.
func (c *Census) Clone() *Census {
	clone := *c
	if clone.keys, clone.sizes = c.keys.Clone(), slices.Clone(c.sizes); c.sketch != nil {
		clone.sketch = new(*c.sketch)
	}
	return &clone
}

// Clusters returns their number, which is exact up to 65536 unless c is Sketched.
func (c *Census) Clusters() int64 {
	if c.sketch != nil {
		return c.sketch.count()
	}
	return int64(c.keys.Len())
}

// EffectiveClusters returns (Σm²)²/Σm⁴ over the clusters' weights m, which is their number if they are equal.
func (c *Census) EffectiveClusters() float64 {
	if c.sizes == nil {
		return float64(c.Clusters())
	}
	largest := max(floats.Norm(c.sizes, math.Inf(1)), math.SmallestNonzeroFloat64)
	var second, fourth float64
	for _, size := range c.sizes {
		square := (size / largest) * (size / largest)
		second, fourth = second+square, fourth+square*square
	}
	return max(1, second*second/max(1, fourth))
}

// CheckClusters refuses rows that are all in one cluster.
func (c *Census) CheckClusters() error {
	if c.Conventions.Clustered && c.Clusters() < 2 {
		return fault.Because(fault.ErrTooFewClusters, "every row is in the same cluster, so nothing shows how clusters vary")
	}
	return nil
}

// Layout stores or loads c.
func (c *Census) Layout(s *stored.Codec) {
	seen := &c.Conventions
	s.Bool(&seen.SawZero, &seen.SawMinusOne, &seen.Clustered, &seen.Unclustered)
	stored.Int(s, &c.Rows, stored.MaxCount)
	hasKeys, hasSizes, halvings := c.Clusters() > 0 || c.sizes != nil, c.sizes != nil, 0
	if s.Bool(&hasKeys); !hasKeys {
		return
	}
	if s.Format() == 1 {
		stored.Int(s, &halvings, maxZeros)
		hasSizes = true
	} else {
		s.Bool(&hasSizes)
		stored.Optional(s, &c.sketch, func(k *sketch) { k.layout(s) })
	}
	if hasSizes && s.Reading() {
		c.MeasureSizes()
	}
	s.Floats(c.sizes)
	keys := slices.Sorted(slices.Values(c.keys.Keys()))
	stored.List(s, &keys, s.Uint64)
	if s.Check(!slices.Contains(keys, 0) && len(keys) <= exactClusters && (c.sketch == nil || len(keys) == 0), "key"); !s.Reading() || !s.OK() {
		return
	}
	for _, key := range keys {
		c.keys.Add(key)
	}
	if halvings > 0 {
		c.useSketch()
		c.sketch.fillBelow(halvings)
	}
}
