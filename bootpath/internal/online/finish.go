package online

import (
	"errors"
	"fmt"
	"math"

	"github.com/sgdboot/sgdboot/bootpath/internal/census"
	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/plain"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// Finish takes the last rows, which need not fill a block, and returns the fit. It uses s up, but for Check.
func (s *Stream) Finish(rest rows.Block, seen *census.Census) (*exact.Estimate, error) {
	if rest.Len() > 0 {
		s.held.ReserveExactly(rest.Len(), rest.X.Cols)
		s.held.Append(&rest)
	}
	if s.stage == nil {
		if s.held.Clustered {
			seen = seen.Recounted(s.held.Keys)
		}
		estimate, err := s.job.Fit(exact.InMemory(s.held.Block), seen)
		if err != nil && !errors.Is(err, fault.ErrTooFewRows) {
			err = fmt.Errorf("%w (the warm-up has %w so far to rule that out)", err, fault.ErrTooFewRows)
		}
		return estimate, err
	}
	if err := seen.CheckClusters(); err != nil {
		return nil, err
	}
	solution, err := s.solve(newton.Goal{})
	if err != nil {
		return nil, err
	}
	s.moveTo(solution, true)

	// The held rows are folded as a table's would be.
	stage, e := s.stage, s.settings.Engine
	whole := fold.NewPlan(fold.Size{Rows: stage.solver.Counts.Rows, Weight: stage.solver.Counts.Weight, Rank: stage.solver.Point.Rank()},
		e.Family.Traits(), nil)
	stage.plan.Weight, stage.plan.HeavyLeverage, stage.plan.Packed, stage.limits.none = whole.Weight, whole.HeavyLeverage, false, true
	s.absorbHeld()
	stage.close()
	g, c := e.Ops(), stage.coordinates
	sums := &exact.Sums{Totals: stage.closed.Rebased(g, c.FromBasis()), Fold: stage.fold, Census: seen.Recounted(stage.fold.ClusterKeys())}
	remainder := exact.Remainder{Gradient: g.ApplyT(c.FromBasis(), solution.gap), Errors: g.Product(stage.errors.gradients, c.FromBasis())}
	return e.Conclude(&stage.solver, c.Theta, c.Axes, sums, remainder)
}

// Check refuses a finished fit if forgetting has more than doubled one of its standard errors.
func (s *Stream) Check(estimate *exact.Estimate, standardErrors []float64) error {
	const (
		maxWidening = 2
		// A standard error under exactFit times the coefficients' size is only rounding.
		exactFit = 1e-11
	)
	for j, forgetting := range estimate.Forgetting {
		se, scales := standardErrors[j], &s.stage.solver.Scales
		if peak := scales.Peak[j]; se == 0 || math.IsInf(se, 1) || peak > 0 && se*peak <= exactFit*scales.Size(estimate.Theta) {
			continue
		}
		if 1-forgetting/(se*se) < 1.0/(maxWidening*maxWidening) {
			return fault.Because(fault.ErrOrdered, "the estimate has moved so far that the forgotten rows leave %s uncertain by %.3g, "+
				"which would more than double its interval; later rows may mend that, or shuffle the rows, or fit them as a table",
				plain.Text(s.settings.Engine.Problem.Terms[j]), math.Sqrt(forgetting))
		}
	}
	return nil
}
