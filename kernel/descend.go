package kernel

import (
	"unsafe"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

// A Pull is the part of a step that is not along its row, such as a penalty's
// gradient. With t and w as in the step's [Score], row i adds
//
//	(Rates[i].Plain + Rates[i].Square * t²) * w[i,b] * f(theta[j,b] + Centres[i,j])
//
// to theta[j,b], for every coefficient j but the first Free.
type Pull[T Float] struct {
	Shape   Shape // f: Identity or Bump
	Rates   []PullRate[T]
	Centres Matrix[T]
	Free    int
}

// A PullRate holds what one row contributes to a [Pull].
type PullRate[T Float] struct {
	Plain, Square T
	// The overlaps are the inner products of the next row with this one and with its centre.
	// They let two steps share a pass, and are needed if the shape is Identity and Free is zero.
	Overlap, CentreOverlap T
}

// DescendScratch is the number of rows of scratch space that [Ops.Descend] needs.
const DescendScratch = 4

// Descend takes a step for each row of x in turn: it projects the row, adds the
// pull and the row times its score to theta, and adds theta to sum, all in one
// pass over theta. The score has no Gram, and a shape no later than Clip.
// sum has theta's stride. scratch is as wide as theta, and is overwritten.
func (o Ops[T]) Descend(theta, sum, x Matrix[T], s *Score[T], p *Pull[T], scratch Matrix[T]) {
	rows, depth, cols := len(s.Terms), theta.Rows, theta.Cols
	mustFit(s.Shape >= 0 && s.Shape <= Clip && s.Gram.Data == nil, "Descend: the Score must have a Shape from Identity to Clip, and no Gram")
	mustFit((p.Shape == Identity || p.Shape == Bump) && p.Free >= 0 && p.Free <= depth, "Descend: the Pull must be Identity or Bump, with Free from 0 to the rows of theta")
	if depth == 0 || !theta.is(depth, cols) || !sumFits(&theta, &sum) || !x.is(rows, depth) || !scratch.is(abi.DescendScratch, cols) || scratch.Stride < cols ||
		!s.multipliersFit(rows, cols) || len(p.Rates) != rows || !p.Centres.is(rows, depth) {
		panic(misfit("Descend", "theta and sum d×b with one stride and b a multiple of 64, x and Centres n×d for n Terms and Rates, W or Masks n×b, and scratch 4×b",
			theta.named("theta"), sum.named("sum"), x.named("x"), p.Centres.named("Centres"), sized("Terms", s.Terms), sized("Rates", p.Rates),
			s.W.named("W"), sized("Masks", s.Masks), scratch.named("scratch")))
	}
	width := descendWidth[T](depth)
	// An even height pairs the same rows however the calls are cut.
	height := max(2, maxDescendElements/depth/width&^1)
	for j := 0; j < cols; j += width {
		strip := theta.Columns(j, min(j+width, cols))
		for i := 0; i < rows; i += height {
			first := x.Slice(i, min(i+2, rows))
			o.Project(scratch.Slice(0, first.Rows).Columns(0, strip.Cols), first, strip)
			w, masks, ldw, ldm := s.multipliersAt(i, j)
			o.vector.Descend[p.Shape](theta.at(0, j), sum.at(0, j), scratch.at(0, 0), x.at(i, 0), p.Centres.at(i, 0),
				&s.Terms[i].Shift, &p.Rates[i].Plain, w, masks, min(height, rows-i), depth, p.Free, strip.Cols,
				theta.Stride, scratch.Stride, x.Stride, p.Centres.Stride, ldw, ldm, j%Tile/8, int(s.Shape), s.parameter())
		}
	}
}

// DescendsInPairs reports whether [Ops.Descend] lets two steps share a pass where a [PullRate]'s overlaps allow it.
func (o Ops[T]) DescendsInPairs() bool { return o.vector.Width == lineElements[T]() }

// maxDescendElements is the work of one call, at about four multiply-adds for each element of each step.
const maxDescendElements = maxMultiplyAdds / 4

// descendWidth is the number of lanes that go through the rows together. Their theta
// and sum may fill a quarter of the first-level cache, which another hardware thread may share.
// Less than a tile waits for each of its scores, so one tile may fill two thirds.
func descendWidth[T Float](depth int) int {
	lanes := CacheBytes() / (2 * depth * int(unsafe.Sizeof(T(0))))
	if lanes*2/3 < Tile {
		return abi.DescendColumns
	}
	return max(Tile, lanes/4&^(Tile-1))
}
