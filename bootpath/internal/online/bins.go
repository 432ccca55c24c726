package online

import (
	"math"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
)

// bins hold the weighted sums of the rows' features by their residuals. A row is shared between the two nearest nodes, so
// that its mean place is kept. The nodes are laid out as floating-point numbers are: evenly
// near zero, and a few percent apart further out.
type bins struct {
	unit float64
	// sums has a row for each node.
	sums dense.Matrix
}

const (
	// There are 2^octaveBits nodes to an octave, and that many octaves on either side of zero.
	octaveBits, octaves = 4, 10
	middleNode          = octaves << octaveBits
	nodeCount           = 2*middleNode + 1
	// unitsPerResolution puts the nearest nodes a standard error apart at a million
	// rows, and the furthest some thirty deviations away from a median.
	unitsPerResolution = 4

	fractionBits = 52 - octaveBits
)

func newBins(ramp family.Ramp, rank int) *bins {
	const leastUnit = 1e-150 // keeps a fit without noise from dividing by zero
	return &bins{max(leastUnit, ramp.Resolution/unitsPerResolution), dense.New(nodeCount, featureCount(rank))}
}

// node returns the residual at a node.
func (b *bins) node(index int) float64 {
	steps := uint64(max(index-middleNode, middleNode-index))
	return math.Copysign(b.unit*(math.Float64frombits(math.Float64bits(1)+steps<<fractionBits)-1), float64(index-middleNode))
}

// reach returns half of the range of residuals that a node stands for.
func (b *bins) reach(index int) float64 { return (b.node(index+1) - b.node(index-1)) / 4 }

// A placement shares each of some residuals between two nodes.
type placement struct {
	// far is the share of the outer node, which is further from zero than the inner one.
	inner, outer []uint16
	far          []float64
}

// place reuses p's storage. A residual beyond the last node goes to that.
func (b *bins) place(p *placement, residuals []float64) {
	const last = middleNode<<fractionBits - 1
	n := len(residuals)
	if cap(p.far) < n {
		*p = placement{make([]uint16, n), make([]uint16, n), make([]float64, n)}
	}
	inner, outer, far, perUnit := p.inner[:n], p.outer[:n], p.far[:n], 1/b.unit
	for i, r := range residuals {
		position := min(last, math.Float64bits(1+float64(math.Abs(r)*perUnit))-math.Float64bits(1))
		sign := 1 - 2*int(math.Float64bits(r)>>63)
		index := middleNode + sign*int(position>>fractionBits)
		inner[i], outer[i], far[i] = uint16(index), uint16(index+sign), float64(int64(position&(1<<fractionBits-1)))/(1<<fractionBits)
	}
	*p = placement{inner, outer, far}
}

// add adds the rows of z, with their weights, where they were placed. It uses p up.
func (b *bins) add(g dense.Algebra, p *placement, weights []float64, z dense.Matrix) {
	g.Mul(p.far, p.far, weights)
	g.ScatterRows(dense.Wide(b.sums), p.outer, p.far, dense.Wide(z))
	g.Sub(p.far, weights, p.far)
	g.ScatterRows(dense.Wide(b.sums), p.inner, p.far, dense.Wide(z))
}

// addRows adds the rows of z at their residuals.
func (b *bins) addRows(g dense.Algebra, residuals, weights []float64, z dense.Matrix) {
	var p placement
	b.place(&p, residuals)
	b.add(g, &p, weights, z)
}

// addShifted adds other bins, with shift added to their residuals. It shares each sum among three nodes
// by Lagrange's weights, which keeps its spread too. With two, the bins would blur more at every stage.
func (b *bins) addShifted(g dense.Algebra, other *bins, shift float64) {
	var residuals [nodeCount]float64
	for index := range residuals {
		residuals[index] = max(b.node(0), min(b.node(nodeCount-1), other.node(index)+shift))
	}
	var p placement
	var nodes [3][nodeCount]uint16
	var weights [3][nodeCount]float64
	b.place(&p, residuals[:])
	for i, r := range residuals {
		nearest := int(p.inner[i])
		if p.far[i] > 0.5 {
			nearest = int(p.outer[i])
		}
		first := max(0, min(nodeCount-3, nearest-1))
		at := [3]float64{b.node(first), b.node(first + 1), b.node(first + 2)}
		for k := range at {
			one, another := at[(k+1)%3], at[(k+2)%3]
			nodes[k][i], weights[k][i] = uint16(first+k), (r-one)/(at[k]-one)*(r-another)/(at[k]-another)
		}
	}
	for k := range nodes {
		g.ScatterRows(dense.Wide(b.sums), nodes[k][:], weights[k][:], dense.Wide(other.sums))
	}
}

// smoothed returns the sums with each spread evenly over the given reach on either side.
func (b *bins) smoothed(g dense.Algebra, reach float64) dense.Matrix {
	var edges [nodeCount + 1]float64
	for index := range edges {
		edges[index] = (b.node(index-1) + b.node(index)) / 2
	}
	edges[0], edges[nodeCount] = math.Inf(-1), math.Inf(1)
	shares := dense.New(nodeCount, nodeCount)
	for from := range nodeCount {
		centre := b.node(from)
		for to := range nodeCount {
			if low, high := edges[to]-centre, edges[to+1]-centre; low < reach && high > -reach {
				shares.Row(to)[from] = (min(high, reach) - max(low, -reach)) / (2 * reach)
			}
		}
	}
	return g.Product(shares, b.sums)
}

// with returns bins of the same nodes with other sums.
func (b *bins) with(sums dense.Matrix) *bins { return &bins{b.unit, sums} }

func (b *bins) empty(features int) *bins { return b.with(dense.New(nodeCount, features)) }

// A row's features are its z and, if that is short, all products of two of its elements. Those tell how
// each column lies within each level of a factor, and make the bins exact for a move of any one level.
// Beyond maxProductRank they would cost more than the rest of a row's work, and outnumber what witnesses can fit.
const maxProductRank = 12

func featureCount(rank int) int {
	if rank > maxProductRank {
		return rank
	}
	return rank + rank*(rank+1)/2
}

// featuresOf returns those of the rows z. It reuses the storage of scratch.
func featuresOf(z, scratch dense.Matrix) dense.Matrix {
	count := featureCount(z.Cols)
	if count == z.Cols {
		return z
	}
	if scratch.Cols != count || len(scratch.Data) < z.Rows*scratch.Stride {
		scratch = dense.New(z.Rows, count)
	}
	scratch.Rows = z.Rows
	for i := range z.Rows {
		row, features := z.Row(i), scratch.Row(i)
		next := 0
		for j, v := range row {
			features[j] = v
			for _, other := range row[:j+1] {
				features[len(row)+next] = v * other
				next++
			}
		}
	}
	return scratch
}

// rebased returns the bins in other coordinates, whose axes are the old ones times change.
func (b *bins) rebased(g dense.Algebra, change dense.Matrix) *bins {
	before, after := change.Rows, change.Cols
	if after > maxProductRank {
		return b.with(g.Product(dense.Clone(b.sums.Columns(0, before)), change))
	}
	all := dense.Resized(change, featureCount(before), featureCount(after))
	eachPair(before, func(from, j, k int) {
		eachPair(after, func(to, l, m int) {
			if all.Row(from)[to] = change.Row(j)[l] * change.Row(k)[m]; j != k {
				all.Row(from)[to] += change.Row(k)[l] * change.Row(j)[m]
			}
		})
	})
	return b.with(g.Product(b.sums, all))
}

// eachPair visits the products among the features.
func eachPair(rank int, visit func(feature, j, k int)) {
	for j := range rank {
		for k := range j + 1 {
			visit(rank+j*(j+1)/2+k, j, k)
		}
	}
}
