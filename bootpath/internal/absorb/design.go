package absorb

import (
	"slices"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// A Factor gives each row's level, from 0 to Levels-1.
type Factor struct {
	Level  []int32
	Levels int
}

// A design holds the factors of some rows, sorted by the one with most levels, which is the eliminated one.
// The levels of all factors are numbered together, with the eliminated factor's last.
type design struct {
	ops dense.Algebra
	// source holds each row's number in the caller's table.
	source []int32
	// firstLevel holds the number of each factor's first level, and levelCounts how many it has.
	firstLevel, levelCounts []int
	eliminated              int
	// groups lists the rows of each level of the eliminated factor.
	groups  grouping
	groupOf []int32
	// Each row has the given number of other factors, and their levels are in otherLevels.
	others      int
	otherLevels []uint32
	// reduced is the number of the other factors' levels, and levels that of all.
	reduced, levels int

	weight []float64
	// groupWeight adds up the weights of each group.
	groupWeight []float64
	system      system
	// counting holds 0, 1, 2 and so on, for a block. It is an argument of the sparse kernels.
	counting [blockRows]uint32
}

// A grouping lists rows by a key. Those with the key k are rows[starts[k]:starts[k+1]].
type grouping struct{ starts, rows []int32 }

func (g *grouping) count() int { return len(g.starts) - 1 }

func (g *grouping) span(k int) (from, to int) { return int(g.starts[k]), int(g.starts[k+1]) }

// groupBy sorts the numbers of the rows by their keys, leaving out those that keep, if given, does not mark.
func groupBy(keys []int32, count int, keep []bool) grouping {
	starts := make([]int32, count+2)
	for i, key := range keys {
		if keep == nil || keep[i] {
			starts[key+2]++
		}
	}
	for k := 2; k < len(starts); k++ {
		starts[k] += starts[k-1]
	}
	rows := make([]int32, starts[count+1])
	for i, key := range keys {
		if keep == nil || keep[i] {
			rows[starts[key+1]] = int32(i)
			starts[key+1]++
		}
	}
	return grouping{starts[:count+1], rows}
}

func newDesign(g dense.Algebra, factors []Factor, keep []bool) *design {
	d := &design{ops: g, others: len(factors) - 1, firstLevel: make([]int, len(factors))}
	for _, f := range factors {
		d.levelCounts = append(d.levelCounts, f.Levels)
	}
	d.eliminated = slices.Index(d.levelCounts, slices.Max(d.levelCounts))
	largest := factors[d.eliminated]
	d.groups = groupBy(largest.Level, largest.Levels, keep)
	d.source = d.groups.rows
	d.otherLevels = make([]uint32, len(d.source)*d.others)
	column := 0
	for k, f := range factors {
		if k == d.eliminated {
			continue
		}
		for i, row := range d.source {
			d.otherLevels[i*d.others+column] = uint32(d.reduced) + uint32(f.Level[row])
		}
		d.firstLevel[k], d.reduced, column = d.reduced, d.reduced+f.Levels, column+1
	}
	d.firstLevel[d.eliminated], d.levels = d.reduced, d.reduced+largest.Levels

	d.groupOf = make([]int32, len(d.source))
	for k := range d.groups.count() {
		for i := d.groups.starts[k]; i < d.groups.starts[k+1]; i++ {
			d.groupOf[i] = int32(k)
		}
	}
	for i := range d.counting {
		d.counting[i] = uint32(i)
	}
	return d
}

func (d *design) rows() int { return len(d.source) }

// othersOf returns the levels of a row, but for the eliminated one.
func (d *design) othersOf(i int) []uint32 { return d.otherLevels[i*d.others : (i+1)*d.others] }

// levelsOf returns each row's level of one factor, from zero.
func (d *design) levelsOf(factor int) []int32 {
	if factor == d.eliminated {
		return d.groupOf
	}
	levels, column := make([]int32, d.rows()), factor
	if factor > d.eliminated {
		column--
	}
	for i := range levels {
		levels[i] = int32(int(d.othersOf(i)[column]) - d.firstLevel[factor])
	}
	return levels
}

// isLink reports whether a group's rows differ in another factor. Only those tell of that factor's effects.
func (d *design) isLink(group int) bool {
	from, to := d.groups.span(group)
	levels := d.otherLevels[from*d.others : to*d.others]
	return to > from && !slices.Equal(levels[d.others:], levels[:len(levels)-d.others])
}

// sorted returns the caller's values in the design's order, or the default for each row if there are none.
func (d *design) sorted(values []float64, absent float64) []float64 {
	out := make([]float64, d.rows())
	for i, row := range d.source {
		if out[i] = absent; values != nil {
			out[i] = values[row]
		}
	}
	return out
}

// components returns a number for each level, which two levels share if a chain of rows joins them.
func (d *design) components() []int32 {
	parent := make([]int32, d.levels)
	if d.others == 0 {
		return parent // a lone factor's levels can all be compared
	}
	for level := range parent {
		parent[level] = int32(level)
	}
	root := func(level int32) int32 {
		for parent[level] != level {
			parent[level] = parent[parent[level]]
			level = parent[level]
		}
		return level
	}
	for k := range d.groups.count() {
		from, to := d.groups.span(k)
		for _, level := range d.otherLevels[from*d.others : to*d.others] {
			parent[root(int32(d.reduced+k))] = root(int32(level))
		}
	}
	for level := range parent {
		parent[level] = root(int32(level))
	}
	return parent
}
