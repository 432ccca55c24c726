package newton

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// NewSolver returns a solver at start, with a first basis and scales from a
// sample of rows whose weights are positive. The caller may still move its
// Point.Theta, and must then call Restart.
func (p *Problem) NewSolver(sample *rows.Block, start []float64) (Solver, error) {
	terms, traits := len(p.Terms), p.Objective.Traits()
	if sample.Len() == 0 {
		return Solver{}, fault.Because(fault.ErrTooFewRows, "there are none")
	}
	var weight, outcome float64
	for i := range sample.Len() {
		weight, outcome = weight+sample.WeightOf(i), outcome+sample.WeightOf(i)*sample.OutcomeOf(i)
	}
	s := Solver{Problem: p, Point: family.Point{Theta: dense.Vector(terms), WeightScale: float64(sample.Len()) / weight}}
	if copy(s.Point.Theta, start); !dense.Finite(s.Point.WeightScale) {
		return s, fault.Because(fault.ErrWeight, "the weights are too near zero to divide by")
	}
	ones := slices.Repeat([]float64{1}, terms)
	s.Scales = Scales{Peak: ones, Deviation: ones, Outcome: 1}
	if traits.Counts && outcome > 0 {
		s.Scales.Outcome = min(1, outcome/weight)
	}
	if sample.Len() <= terms && (traits.KeepsAllColumns || rowsAreIndependent(p.Ops, WithIntercept(sample.X, terms))) {
		return s, tooFewRows(sample.Len(), terms)
	}
	s.Point.Basis, s.Aliasing.Aliases = dense.Identity(terms), dense.New(terms, 0)
	if traits.LinearPredictor {
		s.chooseBasis(WithIntercept(sample.X, terms))
	}
	if s.Point.Rank() == 0 {
		return s, fault.Because(fault.ErrNoMinimum, "every column is zero")
	}
	if sample.Len() <= s.Point.Rank() {
		return s, tooFewRows(sample.Len(), terms)
	}
	s.Restart(Goal{})
	return s, nil
}

func tooFewRows(rows, terms int) error {
	return fault.Because(fault.ErrTooFewRows, "%d rows for %d coefficients", rows, terms)
}

// rowsAreIndependent reports whether the columns of x clearly fit each of its rows exactly,
// whichever are dropped. For a few wide rows, that is far quicker than finding the aliased columns.
func rowsAreIndependent(g dense.Algebra, x dense.Matrix) bool {
	peak, _ := columnSizes(g, x)
	for j := range peak {
		peak[j] = max(peak[j], tiny)
	}
	for i := range x.Rows {
		floats.Div(x.Row(i), peak)
	}
	gram := g.Gram(dense.Transposed(x))
	_, definite := g.InverseRoot(dense.Shifted(gram, -unresolved*dense.Trace(gram)))
	return definite
}

// chooseBasis drops the aliased columns of x, and makes the others orthonormal. If
// the loss keeps all columns, it only gives those of a regression one scale.
func (s *Solver) chooseBasis(x dense.Matrix) {
	traits := s.Problem.Objective.Traits()
	s.Scales.Peak, s.Scales.Deviation = columnSizes(s.Problem.Ops, x)
	if traits.KeepsAllColumns {
		for j, peak := range s.Scales.Peak {
			if peak > 1/rows.Largest && traits.Shares == family.AlongRow {
				s.Point.Basis.Row(j)[j] = 1 / peak
			}
		}
		return
	}
	// Before any row, every column is aliased.
	s.Aliasing, s.Point.Basis = Aliasing{s.Point.Basis, make([]float64, x.Cols)}, dense.New(x.Cols, 0)
	for j := range x.Cols {
		s.Point.Dropped = append(s.Point.Dropped, j)
	}
	s.revive(x, s.Scales.Peak, s.Scales.Deviation)
	for _, j := range s.Point.Dropped {
		s.Point.Theta[j] = 0
	}
}
