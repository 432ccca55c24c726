package newton

import (
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/fault"
)

// Separation is a direction in which the loss falls for ever. On the way there the loss
// stops falling, while u keeps moving by about one a step. A far row that is predicted
// well also moves that much. So the test is on the curvature of all rows together. Along
// a separating direction it comes from perfectly predicted rows alone, and falls by a factor
// of about e at each step. Along any other, it has settled by the time that the loss is flat.
const (
	// A step that moves no u by settledMove is not on the way to infinity.
	settledMove = 0.3
	// settledCurvature is the most, as a share, that a last step changes the curvature along a direction that has an estimate.
	settledCurvature = 0.1
	// separatedFlatness is a promised fall in the loss, against that of one typical row, at which the loss is flat.
	separatedFlatness = 1e-10
	// lenientFlatness stops a lenient solver early, while the rows still have enough curvature for others to correct.
	lenientFlatness = 1e-3
	// involvedShare is the share of a combination's variance that separating directions must hold to
	// involve it. They hold about separatedFlatness of it if they do not, and nearly all if they do.
	involvedShare = 1e-4
	// noDispersion, as a share of the outcome's size, is left only if every row is predicted perfectly.
	noDispersion = 1e-6
)

// flatness is the fall in the loss that the next step promises, against the loss of one typical row.
func (s *Solver) flatness() float64 {
	return s.Line.Decrement / (s.Scales.Outcome * s.Counts.Weight / s.Counts.Rows)
}

// restOnFlatAxes clears the parts of a step that promise next to nothing. Otherwise each step
// that a stream takes for its other terms would carry a separated one further towards infinity.
func (s *Solver) restOnFlatAxes(step []float64) {
	for j, along := range step {
		if along*along*s.Counts.Rows/s.Scales.Outcome < lenientFlatness/float64(len(step)) {
			step[j] = 0
		}
	}
}

// mayBeSeparated reports whether a whole step has moved some u far, and left the loss flat.
func (s *Solver) mayBeSeparated(arrival Line) bool {
	return arrival.Length == 1 && s.IsStillMoving() && s.flatness() < separatedFlatness
}

// IsStillMoving reports whether the step to the last accepted point moved some u far. A lenient solver may stop there.
func (s *Solver) IsStillMoving() bool { return s.Counts.MaxMove >= settledMove }

// findSeparation ends the search at a point that mayBeSeparated. The perfectly predicted rows
// count for nothing there, so the terms that are not involved have the estimates of the other rows.
func (s *Solver) findSeparation(shape curvature) error {
	values, vectors, _ := dense.Eigen(shape.mean)
	directions := dense.New(0, s.Point.Rank())
	for j, value := range values {
		if math.Abs(value-1) > settledCurvature {
			directions = dense.WithRow(directions, dense.Column(vectors, j))
		}
	}
	if directions.Rows == 0 {
		return nil
	}
	s.Separation = Separation{s.Problem.Ops.Product(shape.lastBasis, dense.Transposed(directions)), shape.lastBasis}
	involved := s.Separation.Involves(s.Problem.Ops, dense.Identity(len(s.Point.Theta)))
	switch {
	case !shape.definite || s.Counts.Dispersion(s.Point.Rank()) < noDispersion*s.Scales.Outcome:
		return s.SeparationError()
	case len(involved) == s.Point.Rank():
		return fmt.Errorf("%w; if those rows are a factor's baseline, choose another", s.SeparationError())
	}
	return nil
}

// Separate is the test for separation when the rows are forgotten, and so seem quadratic to the solver. gap holds their
// gradient and Hessian at the solution, less those of the Prior. change is the step that led there. It reports whether the search is over.
func (s *Solver) Separate(gap *family.Totals, change []float64) (bool, error) {
	s.Line.Decrement, s.LastStep = floats.Dot(gap.Gradient, gap.Gradient)/s.Counts.Weight, change
	if s.flatness() >= lenientFlatness {
		return false, nil
	}
	mean := dense.Shifted(dense.Scaled(1/s.Counts.Weight, gap.Hessian), 1)
	err := s.findSeparation(curvature{mean: mean, lastBasis: s.Point.Basis, definite: true})
	return err != nil || s.Separation.Exists(), err
}

// SeparationError names the terms that the last step moved most.
func (s *Solver) SeparationError() error {
	terms := s.LeadingTerms(s.LastStep)
	if s.Problem.Objective.Traits().Intercept && terms == s.Problem.Terms[0] {
		return fault.Because(fault.ErrSeparated, "it takes one value only, so %s has no finite estimate", terms)
	}
	return fault.Because(fault.ErrSeparated,
		"some rows are predicted perfectly by %s, so no finite estimate exists; drop or merge that term, or add a penalty", terms)
}

// A Separation holds the directions in which the loss falls for ever. The zero value has none.
type Separation struct {
	// Directions has a change of the coefficients in each column. They are orthonormal in the white Basis.
	Directions, Basis dense.Matrix
}

// Exists reports whether there is any such direction.
func (s *Separation) Exists() bool { return s.Directions.Cols > 0 }

// Involves lists the rows of a, which are combinations of the coefficients, that have no finite estimate.
func (s *Separation) Involves(g dense.Algebra, a dense.Matrix) (involved []int) {
	if !s.Exists() {
		return nil
	}
	along, whole := g.Product(a, s.Directions), g.Product(a, s.Basis)
	for i := range a.Rows {
		if floats.Norm(along.Row(i), 2) > math.Sqrt(involvedShare)*floats.Norm(whole.Row(i), 2) {
			involved = append(involved, i)
		}
	}
	return involved
}
