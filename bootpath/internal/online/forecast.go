package online

import (
	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
)

// A forecast estimates the totals of a stage's forgotten rows at other points, and can take the stage to the last of those.
type forecast struct {
	stage *Stage
	// projection turns a change of the coefficients into an offset in the stage's basis.
	projection dense.Matrix
	// A smooth loss has calibrated, and one with kinks has binned. Huber's has both, and prefers the second.
	calibrated *calibrated
	binned     *binned

	// These are of the last point, in the stage's basis. toTarget leads on to that point's own.
	point    family.Point
	offset   []float64
	totals   *family.Totals
	toTarget dense.Matrix
}

// newForecast takes a closed stage.
func newForecast(s *Stage) *forecast {
	f := &forecast{stage: s, projection: s.solver.Projection()}
	if s.engine.Family.Traits().Smooth {
		f.calibrated = newCalibrated(s)
	}
	if s.bins != nil {
		f.binned = newBinned(s)
		f.binned.countTies(s.closed, &f.binned.then)
	}
	return f
}

func (f *forecast) offsetTo(target *family.Point) []float64 {
	return f.stage.engine.Ops().Apply(f.projection, dense.Plus(target.Theta, -1, f.stage.solver.Point.Theta))
}

// startAt returns the totals at a point, in its basis. It is quick at the stage's own, but the stage cannot arrive there.
func (f *forecast) startAt(target *family.Point) *family.Totals {
	if g := f.stage.engine.Ops(); floats.Equal(target.Theta, f.stage.solver.Point.Theta) {
		return f.stage.closed.Rebased(g, g.Product(f.projection, target.Basis))
	}
	return f.at(target)
}

// at returns the totals at a point, in its basis.
func (f *forecast) at(target *family.Point) *family.Totals {
	s, g := f.stage, f.stage.engine.Ops()
	f.point, f.offset, f.totals, f.toTarget = s.solver.Point, f.offsetTo(target), s.closed.Clone(), g.Product(f.projection, target.Basis)
	f.point.Theta = target.Theta
	floats.Add(f.totals.Gradient, g.Apply(s.closed.Hessian, f.offset))
	if f.binned != nil {
		f.point.K, f.point.Grid = target.K, target.Grid
		f.totals.AddDerivatives(1, f.binned.remainderTo(f.point, f.offset))
		f.binned.countTies(f.totals, &f.binned.now)
	} else {
		f.totals.AddDerivatives(1, f.calibrated.remainderTo(f.point, f.offset))
	}
	return f.totals.Rebased(g, f.toTarget)
}

// arrive adds all that the stage holds to the next one, which must be at the last
// point. It uses the stage up. A stage that is final takes only what a result needs.
func (f *forecast) arrive(next *Stage, final bool) {
	s, g := f.stage, f.stage.engine.Ops()
	f.moveErrors(final)
	next.errors.add(s.errors.transformed(g, f.toTarget, f.toTarget))

	toNext := g.Product(f.toTarget, next.coordinates.FromBasis())
	f.moveFold(toNext)
	next.closed.Add(f.totals.Rebased(g, f.toTarget))
	next.takeFold(s)
	if final {
		return
	}
	if f.binned != nil {
		floats.Add(next.bins.sums.Data, f.binned.movedBins(next.bins).rebased(g, toNext).sums.Data)
	}
	next.unbinnedWeight += s.unbinnedWeight
	next.witnesses.merge(&s.witnesses)
	next.witnesses.draws, next.witnesses.taken = next.witnesses.draws+s.witnesses.draws, next.witnesses.taken+s.witnesses.taken
}

func (f *forecast) moveErrors(final bool) {
	var errors sampleErrors
	step, growth := f.offset, dense.Matrix{}
	if f.binned == nil {
		errors = f.calibrated.errors()
		step, growth = f.calibrated.multiples()
	} else if errors.gradients = f.binned.gradientErrors(); !final {
		errors.hessians = f.binned.hessianErrors()
	}
	s := f.stage
	unsampled, _ := s.witnesses.uncertainty(len(f.offset))
	s.errors.move(s.engine.Ops(), step, growth)
	s.errors.add(errors.fromGroups(unsampled))
}
