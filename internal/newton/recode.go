package newton

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// A Recoding replaces the columns of rows by combinations of them that lose nothing.
// Both the old and the new columns include the intercept's.
type Recoding struct {
	// Columns has a row for each new column, which gives it in terms of the old.
	Columns dense.Matrix
	// coefficients turns old coefficients into new ones that predict the same. aliases has
	// a row for each direction of the new coefficients in which no prediction changes.
	coefficients, aliases dense.Matrix
}

// NewRecoding reports whether the new columns determine the old.
func NewRecoding(columns dense.Matrix) (r Recoding, ok bool) {
	// Reducing [Columns' | I] solves Columns' coefficients = I. Each column without a pivot is an alias.
	terms, old := columns.Rows, columns.Cols
	system := dense.New(old, terms+old)
	dense.Copy(system.Columns(0, terms), dense.Transposed(columns))
	dense.Copy(system.Columns(terms, terms+old), dense.Identity(old))
	order := make([]int, terms)
	for j := range order {
		order[j] = j
	}
	pivots := reduce(system, order)
	r = Recoding{columns, dense.New(terms, old), dense.New(0, terms)}
	for i, j := range pivots {
		copy(r.coefficients.Row(j), system.Row(i)[terms:])
	}
	for free := range terms {
		if slices.Contains(pivots, free) {
			continue
		}
		alias := dense.Vector(terms)
		alias[free] = 1
		for i, j := range pivots {
			alias[j] = -system.Row(i)[free]
		}
		r.aliases = dense.WithRow(r.aliases, alias)
	}
	return r, len(pivots) == old
}

// reduce brings m to reduced row echelon form, trying its columns in the given order, and
// returns each row's pivot. It skips zeros, which makes a recoding that only inserts columns cheap.
func reduce(m dense.Matrix, order []int) (pivots []int) {
	const cancelled = 1e-9 // of the column's largest element at the start
	floors := make([]float64, m.Cols)
	for _, j := range order {
		floors[j] = cancelled * floats.Norm(dense.Column(m, j), math.Inf(1))
	}
	for _, j := range order {
		next, best := len(pivots), len(pivots)
		if next == m.Rows {
			break
		}
		for i := next; i < m.Rows; i++ {
			if math.Abs(m.Row(i)[j]) > math.Abs(m.Row(best)[j]) {
				best = i
			}
		}
		if math.Abs(m.Row(best)[j]) <= floors[j] {
			continue
		}
		pivot := slices.Clone(m.Row(best))
		floats.Scale(1/pivot[j], pivot)
		pivot[j] = 1
		copy(m.Row(best), m.Row(next))
		copy(m.Row(next), pivot)
		for i := range m.Rows {
			if factor := m.Row(i)[j]; i != next && factor != 0 {
				floats.AddScaled(m.Row(i), -factor, pivot)
			}
		}
		pivots = append(pivots, j)
	}
	return pivots
}

// OnlyInserts reports whether each old column is one of the new, and the others are zero.
func (r *Recoding) OnlyInserts() bool {
	for j := range r.Columns.Cols {
		if column := dense.Column(r.Columns, j); floats.Norm(column, 1) != 1 || floats.Max(column) != 1 {
			return false
		}
	}
	return true
}

// sparseProduct returns a b, in a time that follows the elements of a that are not zero.
func sparseProduct(a, b dense.Matrix) dense.Matrix {
	out := dense.New(a.Rows, b.Cols)
	for i := range a.Rows {
		for j, factor := range a.Row(i) {
			if factor != 0 && b.Cols > 0 {
				floats.AddScaled(out.Row(i), factor, b.Row(j))
			}
		}
	}
	return out
}

// Coefficients returns new ones that predict what the old ones do.
func (r *Recoding) Coefficients(old []float64) []float64 {
	return dense.Column(sparseProduct(r.coefficients, dense.AsColumn(old)), 0)
}

// Features returns the new features of the rows x. Neither has the intercept's column.
func (r *Recoding) Features(x dense.Matrix, intercept bool) dense.Matrix {
	all := dense.Transposed(sparseProduct(r.Columns, dense.Transposed(WithIntercept(x, r.Columns.Cols))))
	if intercept {
		return all.Columns(1, all.Cols)
	}
	return all
}

// Recoded returns the same solution in new columns. Each axis of its basis is the same function
// of a row as before, so totals keep their meaning. The new directions are dropped.
func (s *Solver) Recoded(problem *Problem, r *Recoding) Solver {
	terms, out := r.Columns.Rows, *s
	out.Problem, out.Scales.Peak, out.Scales.Deviation = problem, dense.Vector(terms), dense.Vector(terms)
	for j := range terms {
		for old, factor := range r.Columns.Row(j) {
			out.Scales.Peak[j] += math.Abs(factor) * s.Scales.Peak[old]
			out.Scales.Deviation[j] += math.Abs(factor) * s.Scales.Deviation[old]
		}
	}
	out.recodeAliases(r)
	carry := func(changes dense.Matrix) dense.Matrix {
		return out.withoutDropped(sparseProduct(r.coefficients, changes))
	}
	p := &out.Point
	p.Theta, p.Basis = dense.Column(carry(dense.AsColumn(p.Theta)), 0), carry(p.Basis)
	if p.Spread.Cols > 0 {
		p.Spread = carry(p.Spread)
	}
	out.Restart(s.Goal)
	out.Done = s.Done
	return out
}

// recodeAliases adds the aliases of the recoding to the old ones. Of the columns in an alias, it drops the last.
func (s *Solver) recodeAliases(r *Recoding) {
	// A column for each old alias follows its limit through the reduction.
	terms, old := r.Columns.Rows, len(s.Point.Dropped)
	aliases := dense.WithRows(dense.Transposed(sparseProduct(r.coefficients, s.Aliasing.Aliases)), r.aliases)
	aliases = dense.Resized(aliases, aliases.Rows, terms+old)
	for a, limit := range s.Aliasing.Limits {
		aliases.Row(a)[terms+a] = limit
	}
	order := make([]int, terms)
	for j := range order {
		order[j] = terms - 1 - j
	}
	pivots, kept := reduce(aliases, order), dense.New(0, terms)
	s.Point.Dropped, s.Aliasing.Limits = nil, nil
	for a, j := range slices.Backward(pivots) {
		alias := aliases.Row(a)[:terms]
		limit := floats.Norm(aliases.Row(a)[terms:], 1) + limitFactor*rounding*s.Scales.Size(alias)
		kept, s.Point.Dropped, s.Aliasing.Limits = dense.WithRow(kept, alias), append(s.Point.Dropped, j), append(s.Aliasing.Limits, limit)
	}
	s.Aliasing.Aliases = dense.Transposed(kept)
}

// withoutDropped returns changes of the coefficients, one to a column, that
// leave the dropped ones at zero and do the same to every row so far.
func (s *Solver) withoutDropped(changes dense.Matrix) dense.Matrix {
	out, dropped := dense.Clone(changes), dense.New(0, changes.Cols)
	if len(s.Point.Dropped) == 0 {
		return out
	}
	for _, j := range s.Point.Dropped {
		dropped = dense.WithRow(dropped, changes.Row(j))
	}
	floats.Sub(out.Data, sparseProduct(s.Aliasing.Aliases, dropped).Data)
	for _, j := range s.Point.Dropped {
		clear(out.Row(j))
	}
	return out
}

// Projection returns the matrix that turns any change of the coefficients into an
// offset in s's basis, which does the same to every row so far. Its own rows span those rows.
func (s *Solver) Projection() dense.Matrix {
	return s.Point.Offsets(s.Problem.Ops, s.withoutDropped(dense.Identity(len(s.Point.Theta))))
}

// Include widens s's basis to the directions that another solver's rows have. s must not have a step on trial.
func (s *Solver) Include(other *Solver) {
	// The aliases' limits are for rows of the real size.
	span, size := other.Projection(), 0.0
	for j, peak := range other.Scales.Peak {
		if peak > 0 {
			size = max(size, floats.Norm(dense.Column(span, j), math.Inf(1))/peak)
		}
	}
	s.Widen(dense.Scaled(1/max(size, tiny), span))
}

// KeepAll gives each dropped column an axis, for a loss that identifies them all. The columns must have been zero so far.
func (s *Solver) KeepAll() {
	p, rank := &s.Point, s.Point.Rank()
	p.Basis, p.Spread = dense.Resized(p.Basis, p.Basis.Rows, p.Basis.Rows), dense.Matrix{}
	for a, j := range p.Dropped {
		p.Basis.Row(j)[rank+a] = 1
	}
	p.Dropped, s.Aliasing = nil, Aliasing{Aliases: dense.New(p.Basis.Rows, 0)}
	s.Line.Step = dense.Vector(p.Rank())
}
