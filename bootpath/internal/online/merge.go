package online

import (
	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// Merge adds the rows of another stream with the same settings, and its last rows, which need not fill
// a block. It uses other up, and s too if it fails. rotation is the number of rows that s has had.
func (s *Stream) Merge(other *Stream, rest rows.Block, rotation uint64) error {
	if s.stage != nil && other.stage != nil && s.IsMultiplied() != other.IsMultiplied() {
		return fault.Because(fault.ErrMismatch, "only one of the streams knows its clusters by their paths, as those that began in format 1 do")
	}
	if other.stage != nil {
		other.stage.engine, other.stage.solver.Problem = s.settings.Engine, s.settings.Engine.Problem
	}
	first := s.held.Len()
	s.held.Append(&other.held.Block)
	s.held.Append(&rest)
	for i := first; i < s.held.Len() && !s.held.Clustered; i++ {
		s.held.Keys[i] = fold.RotatedKey(s.held.Keys[i], rotation)
	}
	if other.stage != nil && !other.stage.fold.Clustered() {
		other.stage.fold.Rotate(rotation)
	}

	// The longer stream is nearer to the solution, and has chosen its settings from more rows.
	longer, shorter := s.stage, other.stage
	if longer == nil || shorter != nil && shorter.solver.Counts.Rows > longer.solver.Counts.Rows {
		longer, shorter = shorter, longer
	}
	if s.stage = longer; longer == nil && s.held.Len() < s.refreshAt {
		return nil
	}
	if shorter == nil {
		return s.solveAfresh()
	}
	shorter.adopt(&longer.solver)
	solution, err := s.solve(newton.Goal{Lenient: true}, shorter)
	if err != nil {
		return err
	}
	s.beginStage(solution, s.held.Len() >= s.settings.MaxHeld)
	s.rest()
	return nil
}

// adopt gives s the arbitrary choices of another solver: the scale
// of the weights, the mixture of equations, and the side of a mirrored minimum.
func (s *Stage) adopt(other *newton.Solver) {
	s.close()
	g, solver, theirs := s.engine.Ops(), s.solver, &other.Point
	p, factor := &solver.Point, theirs.WeightScale/s.solver.Point.WeightScale
	scores := dense.Identity(p.Rank())
	if p.Mixing.Cols > 0 || theirs.Mixing.Cols > 0 {
		mixed := func(mixing dense.Matrix) dense.Matrix {
			if mixing.Cols == 0 {
				return dense.Clone(p.Basis)
			}
			return g.Product(mixing, p.Basis)
		}
		scores = dense.Solve(mixed(p.Mixing), mixed(theirs.Mixing))
	}
	floats.Scale(factor, scores.Data)

	t, before := s.closed, s.engine.Family.Information(s.closed)
	t.Gradient, t.Hessian = g.ApplyT(scores, t.Gradient), g.ProductT(scores, t.Hessian)
	if t.HasScoreSquares() {
		t.ScoreSquares = g.Congruent(t.ScoreSquares, scores)
	}
	t.Weight, t.Noise = factor*t.Weight, factor*factor*t.Noise
	s.errors = s.errors.transformed(g, scores, dense.Identity(p.Rank()))
	s.transformFold(scores, before, s.engine.Family.Information(t), s.coordinates.FromBasis())
	if s.unbinnedWeight *= factor; s.bins != nil {
		floats.Scale(factor, s.bins.sums.Data)
	}

	p.WeightScale, p.Mixing = theirs.WeightScale, theirs.Mixing
	solver.Counts.Weight, solver.Counts.Noise = factor*solver.Counts.Weight, factor*factor*solver.Counts.Noise
	if s.engine.Family.Traits().Mirrored && floats.Dot(p.Theta, theirs.Theta) < 0 {
		p.Theta, p.Basis = dense.Plus(p.Theta, -2, p.Theta), dense.Scaled(-1, p.Basis)
	}
	s.restate(solver)
}
