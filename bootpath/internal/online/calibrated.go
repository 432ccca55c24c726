package online

import (
	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
)

// A calibrated estimate follows a smooth loss from a stage's point to another, by the witnesses
// alone. It multiplies what they show by H Hw⁻¹, which is exact if the rows fall into as
// many cells as there are terms. All of it is in the stage's basis.
type calibrated struct {
	stage     *Stage
	evaluator *family.Evaluator
	// then is measured at the stage's point, and now at the offset from it.
	then, now *sampleSums
	offset    []float64
	// inverse is Hw⁻¹ and factor is H Hw⁻¹, or zero and the identity if Hw is not definite.
	inverse, factor dense.Matrix
}

// sampleSums are the witnesses' estimates of the totals of all forgotten rows.
type sampleSums struct {
	at *family.Coordinates
	// groups leave out the rows that were certain to be witnesses, which bring no error.
	groups [witnessGroups]*family.Totals
	all    *family.Totals
	// scores has a row for each witness, times the rows that it stands for.
	scores dense.Matrix
}

// noCurvature, as a share of the weight, stands in for the Hessian along an axis that no forgotten row has.
const noCurvature = 1e-10

func newCalibrated(s *Stage) *calibrated {
	at, rank := s.whiteCoordinates(s.solver.Point), s.solver.Point.Rank()
	c := &calibrated{stage: s, evaluator: s.newEvaluator(at), inverse: dense.New(rank, rank), factor: dense.Identity(rank)}
	if c.then = c.measure(at); s.engine.Family.Traits().Quadratic {
		return c
	}
	// A little of H keeps the factor bounded along axes that few witnesses have. That much of H cannot fall, so it is kept small.
	_, sparseness := s.witnesses.uncertainty(rank)
	share := sparseness * sparseness
	blend := dense.Scaled(1/(1+share), c.then.all.Hessian)
	floats.AddScaled(blend.Data, share/(1+share), s.closed.Hessian.Data)
	if _, inverse, ok := s.engine.Invert(dense.Shifted(blend, noCurvature*s.solver.Counts.Weight), c.factor); ok {
		c.inverse, c.factor = inverse, s.engine.Ops().Product(s.closed.Hessian, inverse)
	}
	return c
}

func (c *calibrated) measure(at *family.Coordinates) *sampleSums {
	sums := &sampleSums{at: at, all: family.NewTotals(at.Rank(), false),
		scores: dense.New(c.stage.witnesses.count(), at.Rank()).Slice(0, 0)}
	for k := range sums.groups {
		group := &c.stage.witnesses.groups[k]
		sums.groups[k] = c.measureGroup(at, group, &sums.scores)
		sums.all.Add(sums.groups[k])
		if certain := group.filtered(func(i int) bool { return group.standsFor[i] == 1 }); len(certain.standsFor) > 0 {
			sums.groups[k].AddDerivatives(-1, c.measureGroup(at, &certain, nil))
		}
	}
	return sums
}

// measureGroup also appends to scores, unless that is nil.
func (c *calibrated) measureGroup(at *family.Coordinates, group *witnessGroup, scores *dense.Matrix) *family.Totals {
	e, f, t := c.evaluator, c.stage.engine.Family, family.NewTotals(at.Rank(), false)
	e.SetCoordinates(at)
	eachBlock(e, group.weighted(), func(int) {
		if e.AddTo(t, !f.Traits().Quadratic); scores != nil {
			factor, m := e.WholeScores()
			*scores = dense.Grown(*scores, scores.Rows+m.Rows)
			c.stage.engine.Ops().Scale(dense.Wide(scores.Slice(scores.Rows-m.Rows, scores.Rows)), factor, dense.Wide(m))
		}
	})
	f.Complete(t, at)
	return t
}

// remainderTo returns what the totals at p have beyond the stage's quadratic model. offset leads there.
func (c *calibrated) remainderTo(p family.Point, offset []float64) *family.Totals {
	s := c.stage
	if c.offset, c.now = offset, c.measure(s.whiteCoordinates(p)); s.engine.Family.Traits().Quadratic {
		return family.NewTotals(p.Rank(), false)
	}
	g, hessian := s.engine.Ops(), s.closed.Hessian
	r := c.calibrate(remainderOf(g, c.then.all, c.now.all, offset))
	// The stage's own gradient gives its part of the remainder that is linear in the offset.
	floats.Add(r.Gradient, c.then.at.SkewTimes(dense.Plus(s.closed.Gradient, -1, c.then.all.Gradient), offset))
	moved := dense.Shifted(hessian, noCurvature*s.solver.Counts.Weight)
	floats.Add(moved.Data, r.Hessian.Data)
	if _, definite := g.InverseRoot(moved); !definite && s.engine.Family.Traits().Convex {
		// The curvature has fallen by more than the witnesses can resolve. A congruence cannot take it under zero.
		r.Hessian = g.Congruent(hessian, congruence(g, c.then.all.Hessian, c.now.all.Hessian, noCurvature))
		floats.Sub(r.Hessian.Data, hessian.Data)
	}
	return r
}

// remainderOf returns the gradient and Hessian of some rows now, less those of their quadratic model then.
func remainderOf(g dense.Algebra, then, now *family.Totals, offset []float64) *family.Totals {
	r := family.NewTotals(then.Rank(), false)
	r.AddDerivatives(1, now)
	r.AddDerivatives(-1, then)
	floats.Sub(r.Gradient, g.Apply(then.Hessian, offset))
	return r
}

func (c *calibrated) calibrate(r *family.Totals) *family.Totals {
	e := c.stage.engine
	if r.Gradient, r.Hessian = e.Ops().Apply(c.factor, r.Gradient), e.Ops().Product(c.factor, r.Hessian); !e.Family.Traits().Unsymmetric {
		r.Hessian = dense.SymmetricPart(r.Hessian)
	}
	return r
}

// excess returns a function for the remainder of some witnesses, less their part of that of all.
func (c *calibrated) excess() func(then, now *family.Totals) *family.Totals {
	g := c.stage.engine.Ops()
	all := remainderOf(g, c.then.all, c.now.all, c.offset)
	gradient, hessian := g.Apply(c.inverse, all.Gradient), g.Product(c.inverse, all.Hessian)
	return func(then, now *family.Totals) *family.Totals {
		r := remainderOf(g, then, now, c.offset)
		floats.Sub(r.Gradient, g.Apply(then.Hessian, gradient))
		floats.Sub(r.Hessian.Data, g.Product(then.Hessian, hessian).Data)
		return c.calibrate(r)
	}
}

// multiples returns what H is multiplied by, for the change of the gradient and for the new Hessian.
func (c *calibrated) multiples() (step []float64, growth dense.Matrix) {
	g := c.stage.engine.Ops()
	all := remainderOf(g, c.then.all, c.now.all, c.offset)
	return dense.Plus(c.offset, 1, g.Apply(c.inverse, all.Gradient)), dense.Shifted(g.Product(c.inverse, all.Hessian), 1)
}

// errors returns each group's part in the error of the last remainder.
func (c *calibrated) errors() (e sampleErrors) {
	e.gradients = dense.New(witnessGroups, len(c.offset))
	if c.stage.engine.Family.Traits().Quadratic {
		return e
	}
	excess := c.excess()
	for k, then := range c.then.groups {
		r := excess(then, c.now.groups[k])
		copy(e.gradients.Row(k), r.Gradient)
		e.hessians = append(e.hessians, r.Hessian)
	}
	return e
}

// correctClusters adds to the score of each large cluster what its share of the information does not predict.
// If clusters come one after another, the estimate moves far, and that is as large as their scores. It reports whether there are any.
func (c *calibrated) correctClusters() bool {
	s, keys := c.stage, c.stage.fold.LargeClusters()
	if len(keys) == 0 || s.engine.Family.Traits().Quadratic {
		return len(keys) > 0
	}
	excess := c.excess()
	for _, key := range keys {
		own := s.witnesses.ofCluster(key)
		r := excess(c.measureGroup(c.then.at, &own, nil), c.measureGroup(c.now.at, &own, nil))
		s.fold.AddToCluster(key, s.engine.Ops().ApplyT(s.coordinates.FromBasis(), r.Gradient))
	}
	return true
}
