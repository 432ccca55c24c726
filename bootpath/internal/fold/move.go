package fold

import (
	"maps"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
)

// This file brings a fold to other coordinates, or to another point.

// Rebase changes the coordinates: the new axes are the old ones times change.
func (f *Fold) Rebase(g dense.Algebra, change dense.Matrix) { f.Transform(g, change, change, 1) }

// Transform multiplies the scores, as rows, by one matrix, and turns each share A into
// t'A t by another. growth is the factor by which that changes the information of a typical row.
func (f *Fold) Transform(g dense.Algebra, scores, t dense.Matrix, growth float64) {
	f.unpack()
	f.scores, f.heavy.scores = g.Transformed(f.scores, scores), g.Transformed(f.heavy.scores, scores)
	if !f.clustered {
		dense.Mirror(f.squares)
		f.squares = g.Congruent(f.squares, scores)
	}
	if f.multiplied.Cols > 0 {
		f.multiplied = g.ProductT(scores, f.multiplied)
	}
	f.moments, f.heavy.roots = g.Transformed(f.moments, dense.Scaled(math.Sqrt(growth), t)), g.Transformed(f.heavy.roots, t)
	if f.regressors.Cols > 0 && !f.rawRegressors {
		f.regressors = g.Transformed(f.regressors, dense.Scaled(math.Sqrt(growth), t))
	}
	floats.Scale(growth, f.masses)
	for _, s := range f.shares {
		s.rebase(g, t)
	}
	for _, s := range f.heavy.general {
		s.rebase(g, t)
	}
}

// Move brings the scores to a point nearby, by adding each unit's share times
// the step. With few units, that is as large as the scores themselves. Light
// rows are left as they are, and Centre makes up for the light part of clusters.
func (f *Fold) Move(g dense.Algebra, step []float64) {
	if f.unpack(); f.moments.Rows > 0 {
		factors := g.Apply(f.moments, step)
		for slot, mass := range f.masses {
			if factors[slot] /= mass; mass <= 0 || f.shares[uint16(slot)] != nil {
				factors[slot] = 0
			}
		}
		g.AXPY(dense.Wide(f.scores), factors, dense.Wide(f.moments))
	}
	for slot, s := range f.shares {
		s.addProduct(g, f.scores.Row(int(slot)), step)
	}
	if roots := f.heavy.roots; roots.Rows > 0 {
		g.AXPY(dense.Wide(f.heavy.scores), g.Apply(roots, step), dense.Wide(roots))
	}
	for i, s := range f.heavy.general {
		s.addProduct(g, f.heavy.scores.Row(i), step)
	}
}

// ClusterKeys returns those of all clusters, or none if they are grouped.
func (f *Fold) ClusterKeys() []uint64 { return f.keys.Keys() }

// ClusterSquares returns Σ S S' over the slots.
func (f *Fold) ClusterSquares(g dense.Algebra) dense.Matrix {
	f.unpack()
	return g.Gram(f.scores)
}

// LargeClusters returns the keys of the clusters that have a slot of their own, and a heavy share of the rows.
func (f *Fold) LargeClusters() (keys []uint64) {
	if f.IsMultiplied() {
		return nil
	}
	least := heavyShare * floats.Sum(f.rows)
	for slot, key := range f.keys.Keys() {
		if f.rows[slot] > least {
			keys = append(keys, key)
		}
	}
	return keys
}

// AddToCluster adds to the score of one of the LargeClusters.
func (f *Fold) AddToCluster(key uint64, score []float64) {
	floats.Add(f.scores.Row(f.keys.Add(key)), score)
}

// Traces is the part of a Survey that a stream must keep beside its fold. A sum stops growing
// at some millions of rows, but such a group is tracked for its size, or is like all the others.
type Traces [Slots]float32

// Add adds a block of clustered rows.
func (t *Traces) Add(e *family.Evaluator) {
	trace := e.Trace[:len(e.Rows.Keys)]
	for i, key := range e.Rows.Keys {
		t[key%Slots] += float32(trace[i])
	}
}

// Layout stores or loads those that are not zero.
func (t *Traces) Layout(c *stored.Codec) {
	layoutGroups(c, func(group int) bool { return t[group] != 0 }, func(group int) {
		trace := float64(t[group])
		c.AnyFloat(&trace)
		t[group] = float32(trace)
	})
}

// Merge adds those of other rows.
func (t *Traces) Merge(other *Traces) {
	for group, trace := range other {
		t[group] += trace
	}
}

// Retrack returns the groups that a stream should track from now on, and forgets
// the shares of the others. f's coordinates must be nearly white. The
// traces are from earlier coordinates, so they first take those of the tracked shares.
// held, if not nil, is the survey of rows that are still to be added.
func (f *Fold) Retrack(traces *Traces, held *Survey, kind family.ShareKind) GroupSet {
	var all Survey
	for slot, rows := range f.rows {
		group := &all[groupOf(f.slotKey(slot))]
		if group.rows += rows; len(f.shares) == 0 {
			continue
		}
		if s := f.shares[uint16(slot)]; s != nil {
			group.trace += s.trace() * rows / math.Max(1, s.rows)
		}
	}
	for group := range all {
		traces[group] = max(traces[group], float32(all[group].trace))
		all[group].trace = float64(traces[group])
	}
	if held != nil {
		all.Merge(held)
	}
	tracked := all.Heavy(f.Rank(), kind)
	maps.DeleteFunc(f.shares, func(slot uint16, _ *share) bool { return !tracked.has(groupOf(f.slotKey(int(slot)))) })
	return tracked
}

// Two streams number their rows alike. Before they merge, the slots of one are rotated,
// so that its rows meet other multipliers. A row's key holds its rotation above its number.
const (
	numberBits = 40
	// rotatedKeys bounds such keys. Those of shards are random, and nearly all above it.
	rotatedKeys = Slots << numberBits
)

// RotatedKey returns the key that puts a stream's row that many slots further on.
func RotatedKey(key, by uint64) uint64 { return (key + by<<numberBits) % rotatedKeys }

// Rotate moves the slots of unclustered rows as RotatedKey does. f must have no heavy rows.
func (f *Fold) Rotate(by uint64) {
	by %= Slots
	rotated := dense.New(min(Slots, f.scores.Rows+int(by)), f.Rank())
	for slot := range f.scores.Rows {
		copy(rotated.Row((slot+int(by))%Slots), f.scores.Row(slot))
	}
	f.scores = rotated
}
