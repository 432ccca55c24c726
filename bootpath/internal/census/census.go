// Package census counts rows and clusters, in bounded memory and for rows in any order.
package census

import (
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/keyindex"
	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

const (
	// exactClusters is the most clusters that are counted exactly. Beyond it a random
	// sample of at most sampledClusters is kept, whose count has a standard error under 0.8%.
	exactClusters, sampledClusters = 1 << 16, 1 << 15
	// maxHalvings keeps the estimated count within an int64.
	maxHalvings = 46
	// Collisions among the sizeBuckets cap the effective number of clusters near
	// a third of their number, where a t quantile is already a normal one.
	sizeBuckets = 1 << 13
)

// A Census describes the rows seen so far. The zero value has seen none.
type Census struct {
	Conventions rows.Conventions
	// Rows counts those of positive weight.
	Rows int64

	// keys holds the clusters whose keys start with that many halvings of zero bits.
	keys     keyindex.Index
	halvings int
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
	// Whether a key is in the sample is random, so the sampled ones are gathered without a branch.
	var sampled [32]uint64
	for part := range slices.Chunk(keys, len(sampled)) {
		count, limit := uint64(0), c.largestSampled()
		for _, key := range part {
			_, above := bits.Sub64(limit, key, 0)
			sampled[count%uint64(len(sampled))] = key
			count += 1 - above
		}
		for _, key := range sampled[:count] {
			c.keys.Add(key)
		}
		for c.keys.Len() > exactClusters || c.halvings > 0 && c.keys.Len() > sampledClusters {
			c.thin(c.halvings + 1)
		}
	}
}

func (c *Census) largestSampled() uint64 { return math.MaxUint64 >> c.halvings }

func (c *Census) thin(halvings int) {
	c.halvings = halvings
	c.keys.Keep(c.largestSampled())
}

// Merge adds the rows of another census. If their conventions disagree, it returns an error and leaves c as it was.
func (c *Census) Merge(other *Census) error {
	if err := c.Conventions.Merge(other.Conventions); err != nil {
		return err
	}
	if other.halvings > c.halvings {
		c.thin(other.halvings)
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
	return &Census{c.Conventions, c.Rows, c.keys.Clone(), c.halvings, slices.Clone(c.sizes)}
}

// Clusters returns their number, which is exact up to 65536.
func (c *Census) Clusters() int64 { return int64(c.keys.Len()) << c.halvings }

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
	hasKeys, hasSizes := c.keys.Len() > 0 || c.sizes != nil, c.sizes != nil
	if s.Bool(&hasKeys); !hasKeys {
		return
	}
	stored.Int(s, &c.halvings, maxHalvings)
	if hasSizes = hasSizes || s.Format() == 1; s.Format() > 1 {
		s.Bool(&hasSizes)
	}
	if hasSizes && s.Reading() {
		c.MeasureSizes()
	}
	s.Floats(c.sizes)
	keys := slices.Sorted(slices.Values(c.keys.Keys()))
	stored.List(s, &keys, s.Uint64)
	if s.Check(!slices.Contains(keys, 0), "key"); s.Reading() && s.OK() {
		c.addKeys(keys)
	}
}
