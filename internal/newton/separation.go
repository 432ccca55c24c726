package newton

import "github.com/sgdboot/sgdboot/internal/fault"

// On the way to infinity the loss stops falling, while u keeps moving by about one a step.
const (
	// A step that moves some u by separatedMove may be on that way. One that moves none by settledMove is not.
	separatedMove, settledMove = 0.5, 0.3
	// separatedFlatness is a promised fall in the loss, against that of one typical row, at which the loss is flat.
	separatedFlatness = 1e-10
	// lenientFlatness stops a lenient solver early, while the rows still have enough curvature for others to correct.
	lenientFlatness = 1e-3
)

// flatness is the fall in the loss that the next step promises, against the loss of one typical row.
func (s *Solver) flatness() float64 {
	return s.Line.Decrement / (s.Scales.Outcome * s.Counts.Weight / s.Counts.Rows)
}

// checkSeparation judges an accepted point of a loss with a link. arrival is the step that led to it.
func (s *Solver) checkSeparation(arrival Line) error {
	predictorStillMoves := arrival.Length > 0 && s.Counts.MaxMove > separatedMove
	if lossIsFlat := s.flatness() < separatedFlatness; !lossIsFlat || !predictorStillMoves {
		return nil
	}
	terms := s.LeadingTerms(s.LastStep)
	if s.Problem.Objective.Traits().Intercept && terms == s.Problem.Terms[0] {
		return fault.Because(fault.ErrSeparated, "it takes one value only, so %s has no finite estimate", terms)
	}
	return fault.Because(fault.ErrSeparated,
		"some rows are predicted perfectly by %s, so no finite estimate exists; drop or merge that term, or add a penalty", terms)
}
