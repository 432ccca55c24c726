package fold

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/internal/team"
	"github.com/sgdboot/sgdboot/kernel"
)

// A Bootstrap holds the settings of the replicates. It does not change.
type Bootstrap struct {
	Backend     kernel.Backend
	Multipliers *kernel.Multipliers
	Paths       int
	Threads     int
	// Precision is that of the products with the multipliers: 32, 64, or zero for a choice by their size.
	Precision int
}

func (b *Bootstrap) ops() dense.Algebra { return dense.Algebra{Ops: kernel.For[float64](b.Backend)} }

// multiply returns, for each path, the sum over the units of (w - 1) times their scores.
func (b *Bootstrap) multiply(scores dense.Matrix, keys []uint64, precision int) dense.Matrix {
	tokens := make([]kernel.Token, len(keys))
	for i, key := range keys {
		tokens[i] = b.Multipliers.Token(key)
	}
	sums := dense.New(scores.Cols, (b.Paths+kernel.Tile)/kernel.Tile*kernel.Tile)
	if precision == 32 {
		multiplyIn(b, sums, narrowed(b.Backend, scores), tokens)
	} else {
		multiplyIn(b, sums, scores, tokens)
	}
	// Lane 0 has the multiplier 1. The paths move up into its place, and leave zeros as padding.
	for j := range sums.Rows {
		lanes := sums.Row(j)
		main := lanes[0]
		copy(lanes, lanes[1:b.Paths+1])
		clear(lanes[b.Paths:])
		floats.AddConst(-main, lanes[:b.Paths])
	}
	return sums.Columns(0, b.Paths)
}

func narrowed(backend kernel.Backend, m dense.Matrix) kernel.Matrix[float32] {
	out := kernel.NewMatrix[float32](m.Rows, m.Cols)
	kernel.Convert(backend, out.Columns(0, dense.Padded(m.Cols)), dense.Wide(m))
	return out
}

// workers returns the team for a job of that many multiply-adds. A short one is not worth waking threads for.
func (b *Bootstrap) workers(work float64) *team.Team {
	if work < cheapWork {
		return team.New(1)
	}
	return team.New(b.Threads)
}

// multiplyIn sets sums to scores' w, with a column for each lane.
func multiplyIn[T kernel.Float](b *Bootstrap, sums dense.Matrix, scores kernel.Matrix[T], tokens []kernel.Token) {
	// A block of units keeps its multipliers for a panel of lanes in the first-level cache.
	const panelLanes, blockUnits = kernel.Tile, 64
	type scratch struct{ sum, w kernel.Matrix[T] }
	ops, workers := kernel.For[T](b.Backend), b.workers(float64(scores.Rows)*float64(scores.Cols*sums.Cols))
	scratches := make([]scratch, workers.Size())
	workers.Run(sums.Cols/panelLanes, func(worker, panel int) {
		s := &scratches[worker]
		if clear(s.sum.Data); s.sum.Data == nil {
			s.sum, s.w = kernel.NewMatrix[T](sums.Rows, panelLanes), kernel.NewMatrix[T](blockUnits, panelLanes)
		}
		for from := 0; from < scores.Rows; from += blockUnits {
			to := min(from+blockUnits, scores.Rows)
			ops.Draw(s.w.Slice(0, to-from), b.Multipliers, tokens[from:to], panel*panelLanes)
			ops.AddOuter(s.sum, scores.Slice(from, to), s.w.Slice(0, to-from))
		}
		kernel.Convert(b.Backend, sums.Columns(panel*panelLanes, (panel+1)*panelLanes), s.sum)
	})
}

// FromMultiplied returns a fold of rows that are known only by Σ (w - 1) S for each path.
//
// The paths' mean square estimates Σ S S'. So without clusters, each path can
// stand for a unit with its share of that. A cluster may have more rows to come,
// which must meet the same multipliers, so there the paths stay as they are.
func FromMultiplied(g dense.Algebra, sums stored.Format1Sums, clustered bool) *Fold {
	multiplied := sums.Multiplied
	f := New(multiplied.Rows, clustered)
	if clustered {
		f.multiplied = multiplied
		return f
	}
	units := dense.Scaled(1/math.Sqrt(float64(multiplied.Cols)), dense.Transposed(multiplied))
	f.squares = g.Gram(units)
	f.useSlots(Slots, false)
	// The units of two shards should not all meet. A stored number tells them apart, and is the same on every back end.
	first := rows.Scramble(math.Float64bits(sums.Totals.Noise))
	for b := range units.Rows {
		floats.Add(f.scores.Row(int((first+uint64(b))%Slots)), units.Row(b))
	}
	return f
}

// IsMultiplied reports whether f holds clusters that are known only by their paths. It then has no Variance.
func (f *Fold) IsMultiplied() bool { return f.multiplied.Cols > 0 }

// Paths returns the number of paths of a fold that IsMultiplied, and otherwise zero.
func (f *Fold) Paths() int { return f.multiplied.Cols }

func (f *Fold) openMultiplied(paths int) dense.Matrix {
	if f.multiplied.Cols == 0 {
		f.multiplied = dense.New(f.Rank(), paths)
	}
	return f.multiplied
}

// Multiply moves the clusters from the slots to the paths, and returns Σ (w - 1) S for each path.
func (f *Fold) Multiply(b *Bootstrap) dense.Matrix {
	f.unpack()
	sums := dense.Clone(b.multiply(f.scores, f.keys.Keys(), 64))
	floats.Add(sums.Data, f.openMultiplied(b.Paths).Data)
	f.Clear()
	f.multiplied = sums
	return sums
}

// Deviations returns the replicates of a fold that IsMultiplied, less the estimate. errors is that of a [Solution].
func (f *Fold) Deviations(b *Bootstrap, influence, errors dense.Matrix) dense.Matrix {
	sums := f.Multiply(b)
	if errors.Rows > 0 {
		floats.Add(sums.Data, dense.Clone(b.multiply(errors, errorKeys(errors.Rows), 64)).Data)
	}
	return b.ops().Product(dense.Scaled(-1, influence), sums)
}
