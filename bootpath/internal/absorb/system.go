package absorb

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
)

// A system is D'W D for the other factors, once the largest is eliminated. It is a diagonal plus
// sparse terms, of which term k is scaled[k] values[k]', with the entries from starts[k] to starts[k+1]-1.
type system struct {
	diagonal       []float64
	starts         []int
	index          []uint32
	values, scaled []float64
	// termOf holds the term that takes out each group's mean, or -1 if the group links nothing.
	termOf []int
	// preconditioner holds the inverse of the whole diagonal, or zero for a level that no group links to another.
	preconditioner []float64
}

// setWeights takes positive weights for the rows, and keeps the slice.
func (d *design) setWeights(weight []float64) {
	s := &d.system
	d.weight, d.groupWeight = weight, make([]float64, d.groups.count())
	*s = system{diagonal: make([]float64, d.reduced), starts: append(s.starts[:0], 0), index: s.index[:0], values: s.values[:0], scaled: s.scaled[:0]}
	s.index, s.values = slices.Grow(s.index, len(d.otherLevels)), slices.Grow(s.values, len(d.otherLevels))
	s.scaled = slices.Grow(s.scaled, len(d.otherLevels))
	s.termOf = slices.Repeat([]int{-1}, d.groups.count())
	entryOf := slices.Repeat([]int{-1}, d.reduced)
	for k := range d.groups.count() {
		from, to := d.groups.span(k)
		if d.groupWeight[k] = floats.Sum(weight[from:to]); !d.isLink(k) {
			continue
		}
		for i := from; i < to; i++ {
			if d.others == 1 {
				s.diagonal[d.otherLevels[i]] += weight[i]
				continue
			}
			for _, level := range d.othersOf(i) {
				s.index, s.values = append(s.index, level), append(s.values, 1)
			}
			s.endTerm(weight[i])
		}
		first := len(s.index)
		for i := from; i < to; i++ {
			for _, level := range d.othersOf(i) {
				if entryOf[level] < first {
					entryOf[level], s.index, s.values = len(s.index), append(s.index, level), append(s.values, 0)
				}
				s.values[entryOf[level]] += weight[i]
			}
		}
		s.termOf[k] = len(s.starts) - 1
		s.endTerm(-1 / d.groupWeight[k])
	}
	s.setPreconditioner()
}

func (s *system) endTerm(factor float64) {
	for _, v := range s.values[len(s.scaled):] {
		s.scaled = append(s.scaled, factor*v)
	}
	s.starts = append(s.starts, len(s.index))
}

func (s *system) setPreconditioner() {
	const rounding = 1e-13 // of the terms that cancel
	whole, positive := slices.Clone(s.diagonal), slices.Clone(s.diagonal)
	for entry, level := range s.index {
		whole[level] += s.scaled[entry] * s.values[entry]
		positive[level] += max(0, s.scaled[entry]) * s.values[entry]
	}
	for level, v := range whole {
		if whole[level] = 0; v > rounding*positive[level] {
			whole[level] = 1 / v
		}
	}
	s.preconditioner = whole
}

// apply sets out to the system times p.
func (s *system) apply(g dense.Algebra, out, p dense.Matrix, along []float64) {
	g.Scale(out, s.diagonal, p)
	for k, from := range s.starts[:len(s.starts)-1] {
		to := s.starts[k+1]
		g.SparseProject(along, s.index[from:to], s.values[from:to], p)
		g.SparseUpdate(out, s.index[from:to], s.scaled[from:to], along, s.index[to:])
	}
}

// solve adds the solution to x by conjugate gradients, for each lane of the residual, which it uses up.
// A lane is done when its preconditioned squared residual is under its limit.
func (s *system) solve(ctx context.Context, g dense.Algebra, x, residual dense.Matrix, limits []float64) error {
	// Exact arithmetic would end within as many steps as there are levels, and a chain of levels needs them all.
	const stepsPerLevel, leastSteps = 4, 1000
	direction, product, perLane := dense.New(x.Rows, x.Cols), dense.New(x.Rows, x.Cols), dense.New(4, x.Cols)
	size, next, factor, along := perLane.Row(0), perLane.Row(1), perLane.Row(2), perLane.Row(3)
	g.Scale(direction, s.preconditioner, residual)
	laneDots(size, direction, residual)
	for range leastSteps + stepsPerLevel*x.Rows {
		if err := ctx.Err(); err != nil {
			return err
		}
		if !dense.Finite(size...) {
			break
		}
		if floats.Max(floats.SubTo(next, size, limits)) <= 0 {
			return nil
		}
		s.apply(g, product, direction, along)
		laneDots(factor, direction, product)
		for lane, curvature := range factor {
			if factor[lane], next[lane] = 0, 0; size[lane] > limits[lane] {
				factor[lane] = size[lane] / curvature
			}
		}
		for level, inverse := range s.preconditioner {
			at, r, p, q := x.Row(level)[:len(factor)], residual.Row(level)[:len(factor)], direction.Row(level)[:len(factor)], product.Row(level)[:len(factor)]
			for lane, step := range factor {
				at[lane], r[lane] = at[lane]+step*p[lane], r[lane]-step*q[lane]
				next[lane] += inverse * r[lane] * r[lane]
			}
		}
		for lane, was := range size {
			if size[lane] = next[lane]; was > limits[lane] {
				factor[lane] = next[lane] / was
			}
		}
		for level, inverse := range s.preconditioner {
			r, p := residual.Row(level)[:len(factor)], direction.Row(level)[:len(factor)]
			for lane, kept := range factor {
				p[lane] = inverse*r[lane] + kept*p[lane]
			}
		}
	}
	return fault.Because(fault.ErrNoMinimum, "the solve for the absorbed effects did not converge; too few rows link their levels, or the weights differ too widely")
}

// laneDots sets out to the dot products of the columns of a and b.
func laneDots(out []float64, a, b dense.Matrix) {
	clear(out)
	for i := range a.Rows {
		left, right := a.Row(i)[:len(out)], b.Row(i)[:len(out)]
		for lane := range out {
			out[lane] += left[lane] * right[lane]
		}
	}
}
