package fold

import (
	"maps"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/keyindex"
	"github.com/sgdboot/sgdboot/internal/dense"
)

// A Fold holds the scores of some rows, at one point and in one system of coordinates.
type Fold struct {
	clustered bool
	// scores has a row for each slot in use.
	scores dense.Matrix

	// Without clusters, squares holds the lower triangle of Σ S S' over the light
	// rows, and heavy holds the other rows, which are in no slot.
	squares dense.Matrix
	heavy   heavyRows

	// With clusters, either keys numbers their slots, or they are grouped.
	keys    keyindex.Index
	grouped bool
	rows    []float64 // in each slot
	// A cluster's information times its mean z is in moments, and that information in
	// masses. They give the part of its share that a column which is constant within it needs.
	moments dense.Matrix
	masses  []float64
	// shares holds the whole share of each tracked slot.
	shares map[uint16]*share
	// regressors, if it has columns, lets a stream move the slots that have no moments. See [Fold.KeepRegressors].
	regressors    dense.Matrix
	rawRegressors bool

	// multiplied, if it has columns, holds Σ (w - 1) S for each path, over the rows that are in no slot.
	multiplied dense.Matrix
}

// heavyRows are rows that are kept whole.
type heavyRows struct {
	keys   []uint64
	scores dense.Matrix
	// Row i has the share roots[i] roots[i]' or, if there are general ones, general[i].
	roots   dense.Matrix
	general []*share
}

// New returns a fold of no rows.
func New(rank int, clustered bool) *Fold {
	f := &Fold{clustered: clustered, scores: dense.New(0, rank), moments: dense.New(0, rank), shares: map[uint16]*share{},
		heavy: heavyRows{scores: dense.New(0, rank), roots: dense.New(0, rank)}}
	if !clustered {
		f.squares = dense.New(rank, rank)
	}
	return f
}

// Rank returns the number of coordinates.
func (f *Fold) Rank() int { return f.scores.Cols }

// Clustered reports whether the units are clusters.
func (f *Fold) Clustered() bool { return f.clustered }

// Clear makes f a fold of no rows, and keeps the memory of its slots.
func (f *Fold) Clear() {
	for _, m := range []*dense.Matrix{&f.scores, &f.moments, &f.heavy.scores, &f.heavy.roots} {
		clear(m.Data[:m.Rows*m.Stride])
		m.Rows = 0
	}
	clear(f.squares.Data)
	clear(f.multiplied.Data)
	clear(f.shares)
	f.keys.Truncate(0)
	f.grouped, f.rows, f.masses, f.heavy.keys, f.heavy.general = false, f.rows[:0], f.masses[:0], nil, nil
}

// Clone returns a copy.
func (f *Fold) Clone() *Fold {
	c := *f
	c.keys, c.rows, c.masses, c.shares = f.keys.Clone(), slices.Clone(f.rows), slices.Clone(f.masses), maps.Clone(f.shares)
	c.heavy.keys, c.heavy.general = slices.Clone(f.heavy.keys), slices.Clone(f.heavy.general)
	for _, m := range []*dense.Matrix{&c.scores, &c.squares, &c.moments, &c.regressors, &c.multiplied, &c.heavy.scores, &c.heavy.roots} {
		*m = dense.Clone(*m)
	}
	for slot, s := range c.shares {
		c.shares[slot] = s.clone()
	}
	for i, s := range c.heavy.general {
		c.heavy.general[i] = s.clone()
	}
	return &c
}

// useSlots makes that many slots exist.
func (f *Fold) useSlots(count int, withMoments bool) {
	if f.scores = grownToSlots(f.scores, count); f.clustered {
		f.rows = extended(f.rows, count)
	}
	if f.HasRegressors() {
		f.regressors = grownToSlots(f.regressors, count)
	}
	if withMoments {
		f.moments, f.masses = grownToSlots(f.moments, count), extended(f.masses, count)
	}
}

// grownToSlots makes room for all slots once a good part of them is in use, which spares a wide fold its copies.
func grownToSlots(m dense.Matrix, count int) dense.Matrix {
	if isPacked(m) && len(m.Data) < count*m.Stride {
		m = packed(m, count+count/4)
	} else if count > Slots/8 && len(m.Data) < count*m.Stride {
		m = dense.Resized(m, Slots, m.Cols).Slice(0, m.Rows)
	}
	return dense.Grown(m, count)
}

// extended appends zeros to v until it has at least n elements.
func extended(v []float64, n int) []float64 { return append(v, make([]float64, max(0, n-len(v)))...) }

// group merges the clusters into their groups.
func (f *Fold) group(g dense.Algebra) {
	if f.grouped {
		return
	}
	if f.scores.Rows == 0 {
		f.grouped = true
		f.useSlots(Slots, false)
		return
	}
	f.unpack()
	clusters := *f
	*f = *New(f.Rank(), true)
	f.regressors, f.rawRegressors = dense.New(0, clusters.regressors.Cols), clusters.rawRegressors
	f.group(g)
	f.mergeClusters(g, &clusters)
}

// Merge adds a fold of other rows, at the same point and in the same coordinates. That must not be packed.
func (f *Fold) Merge(g dense.Algebra, other *Fold) {
	f.unpack()
	if other.multiplied.Cols > 0 {
		floats.Add(f.openMultiplied(other.multiplied.Cols).Data, other.multiplied.Data)
	}
	if f.clustered {
		f.mergeClusters(g, other)
		return
	}
	f.useSlots(other.scores.Rows, false)
	addMatrix(g, f.scores, other.scores)
	f.mergeRows(g, other.squares, &other.heavy)
}

func addMatrix(g dense.Algebra, sum, m dense.Matrix) {
	size := m.Rows * m.Stride
	g.Add(sum.Data[:size], sum.Data[:size], m.Data[:size])
}

func (f *Fold) mergeRows(g dense.Algebra, squares dense.Matrix, heavy *heavyRows) {
	addMatrix(g, f.squares, squares)
	f.heavy.keys = append(f.heavy.keys, heavy.keys...)
	f.heavy.scores, f.heavy.roots = dense.WithRows(f.heavy.scores, heavy.scores), dense.WithRows(f.heavy.roots, heavy.roots)
	for _, s := range heavy.general {
		f.heavy.general = append(f.heavy.general, s.clone())
	}
}

func (f *Fold) mergeClusters(g dense.Algebra, other *Fold) {
	slots := make([]uint16, other.scores.Rows)
	if other.grouped {
		f.group(g)
		for group := range slots {
			slots[group] = uint16(group)
		}
	} else if !f.findSlots(slots, other.keys.Keys(), other.moments.Rows > 0) {
		f.group(g)
		f.findSlots(slots, other.keys.Keys(), false)
	}
	ones := slices.Repeat(dense.One, len(slots))
	if other.grouped {
		addMatrix(g, f.scores, other.scores)
	} else {
		g.ScatterRows(dense.Wide(f.scores), slots, ones, dense.Wide(other.scores))
	}
	for i, slot := range slots {
		f.rows[slot] += other.rows[i]
	}
	if regressors := other.regressors; f.HasRegressors() {
		if !other.HasRegressors() {
			regressors = other.moments
		}
		g.ScatterRows(dense.Wide(f.regressors), slots[:regressors.Rows], ones[:regressors.Rows], dense.Wide(regressors))
	}
	if !f.grouped && other.moments.Rows > 0 {
		g.ScatterRows(dense.Wide(f.moments), slots, ones, dense.Wide(other.moments))
		for i, slot := range slots {
			f.masses[slot] += other.masses[i]
		}
	}
	for _, i := range slices.Sorted(maps.Keys(other.shares)) {
		if f.shares[slots[i]] == nil {
			f.shares[slots[i]] = newShare(f.Rank())
		}
		f.shares[slots[i]].merge(g, other.shares[i])
	}
}

// findSlots sets the slot of each cluster, and reports whether they all have one.
// If not, the caller must empty or group the slots.
func (f *Fold) findSlots(slots []uint16, keys []uint64, withMoments bool) bool {
	slots = slots[:len(keys)]
	if f.grouped {
		for i, key := range keys {
			slots[i] = groupOf(key)
		}
		return true
	}
	for i, key := range keys {
		slots[i] = uint16(f.keys.Add(key))
	}
	if f.keys.Len() > Slots {
		f.keys.Truncate(f.scores.Rows)
		return false
	}
	f.useSlots(f.keys.Len(), withMoments || f.moments.Rows > 0)
	return true
}

// slotKey returns the key of a slot's multipliers.
func (f *Fold) slotKey(slot int) uint64 {
	if f.clustered && !f.grouped {
		return f.keys.Keys()[slot]
	}
	return uint64(slot)
}
