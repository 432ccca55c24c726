package bootpath

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/kernel"
)

// A solver is damped Newton's method turned inside out: the caller measures the
// rows at its frame and passes the sums to advance, until it is done. So the
// rows can be anywhere. It needs no values of the loss, and whitens the basis at
// every point that it accepts, which keeps ill-conditioned columns accurate.
// A copy of a solver is independent of the original.
type solver struct {
	frame
	scales
	annealing

	done bool
	// seen are the totals at the last accepted point, where the Hessian is seen.weight times the identity.
	seen totals
	// tolerance is the squared length, in standard errors, of a step that may be the last.
	tolerance float64
	// lenient accepts a point on the way to infinity, if the loss has stopped falling.
	lenient bool

	// The frame is at from + length * basis * step. A length of zero means that no step is on trial.
	from, step       []float64
	length           float64
	decrement, curve float64 // minus the loss's slope along step at from, and its curvature
	passes, escapes  int

	// prior, if not nil, is the quadratic model at from of rows that are gone.
	// change leads from its first coordinates to the present ones.
	prior  *sums
	change dense.Matrix
}

const (
	exactTolerance = 1e-6
	// polishTolerance is loose because the bootstrap pass gives one more step.
	polishTolerance = 0.05
	maxPasses       = 1000
	maxEscapes      = 8
)

// restart readies v for other rows, from where it is.
func (v *solver) restart(tolerance float64, lenient bool) {
	v.done, v.tolerance, v.lenient, v.passes, v.escapes = false, tolerance, lenient, 0, 0
	v.from, v.step, v.length, v.lastStep = v.theta, dense.Vector(v.rank()), 0, dense.Vector(len(v.theta))
}

// needsMeat reports whether the sums at v's frame must include it.
func (p *plan) needsMeat(v *solver) bool { return v.band > 0 || p.loss.Gradient != nil }

func (j *job) solve(v *solver, t table) error {
	for !v.done {
		s, err := j.measure(t, v.frame, j.needsMeat(v))
		if err == nil {
			err = j.advance(v, s)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// widen adds the directions that the rows x bring to life, and reports whether there were any.
func (p *plan) widen(v *solver, x dense.Matrix) bool {
	before := v.rank()
	if p.extend(&v.frame, x); v.rank() == before {
		return false
	}
	v.theta, v.step, v.length = v.from, dense.Vector(v.rank()), 0
	p.rebasePrior(v, dense.Resized(dense.Identity(before), before, v.rank()))
	return true
}

func (p *plan) rebasePrior(v *solver, t dense.Matrix) {
	if v.prior != nil {
		v.prior, v.change = p.rebased(v.prior, t), p.Product(v.change, t)
	}
}

// priorHere returns the prior at the frame's point.
func (p *plan) priorHere(v *solver) *sums {
	if v.prior == nil {
		return nil
	}
	here := *v.prior
	here.gradient = dense.Plus(here.gradient, v.length, p.Apply(here.hessian, v.step))
	return &here
}

// advance takes the complete sums at v's frame, and may change them.
func (p *plan) advance(v *solver, s *sums) error {
	if v.passes++; v.passes > maxPasses {
		return because(ErrNoMinimum, "the solver was still moving along %s after %d passes", p.leadingTerms(v, v.lastStep), maxPasses)
	}
	if p.widen(v, s.novel.x) {
		return nil
	}
	fresh, prior := s.rows, p.priorHere(v)
	if prior != nil {
		s.add(prior)
	}
	if s.rows <= float64(v.rank()) {
		return because(ErrTooFewRows, "%.0f rows for %d coefficients", s.rows, v.rank())
	}
	if v.length > 0 && !p.accepts(v, s) {
		return p.backtrack(v, s)
	}
	if !s.isFinite() {
		return because(ErrDiverged, "the gradient of %s is not finite at the start; rescale the data or give another Start", p.loss.Name)
	}
	if v.length == 0 && p.loss.hasShape(kernel.Exp) && p.disarm(v, s, prior) {
		return nil
	}
	stepped, whole, before := v.length > 0, v.length == 1, v.decrement
	v.from, v.prior, v.length = v.theta, prior, 0
	shape, err := p.whiten(v, s)
	if err != nil {
		return err
	}
	if p.loss.isQuantile() {
		return p.anneal(v, shape, fresh)
	}

	negligible := v.decrement == 0 || whole && v.decrement > before/4 && v.isUnder(1e-9, p.Apply(v.basis, v.step))
	near := negligible || v.decrement <= v.tolerance*v.seen.dispersion(v.rank())
	// One step solves least squares, and a warm start has already measured its noise.
	near = near || v.tolerance == polishTolerance && p.loss.isLeastSquares() && v.decrement <= v.seen.noise/float64(v.rank())/100
	if p.loss.hasLink() {
		// On the way to infinity the loss stops falling while u keeps moving by about one a step.
		flat := v.decrement / (v.outcome * s.weight / s.rows)
		if v.lenient && flat < 1e-3 && shape.definite {
			v.done = true
			return nil
		}
		if stepped && s.move > 0.5 && flat < 1e-10 {
			return p.separation(v)
		}
		near = near && (stepped && s.move < 0.3 || v.decrement == 0)
	}
	switch {
	case near && !shape.definite:
		return p.escape(v, shape.weakest, shape.saddle)
	case near && shape.drift < 2:
		p.try(v, 1)
		v.from, v.prior, v.length, v.done = v.theta, p.priorHere(v), 0, true
	default:
		p.try(v, 1)
	}
	return nil
}

func (p *plan) try(v *solver, length float64) {
	v.length, v.lastStep = length, p.Apply(v.basis, v.step)
	floats.Scale(length, v.lastStep)
	v.theta = dense.Plus(v.from, 1, v.lastStep)
}

// accepts judges a step by the slopes and curvatures at its ends. It passes if
// a convex loss is still falling, or if the loss is near a cubic and has not risen again by much.
func (p *plan) accepts(v *solver, s *sums) bool {
	if !s.isFinite() {
		return false
	}
	slope := floats.Dot(s.gradient, v.step)
	// The slopes of a tiny step are mostly rounding.
	tiny := v.isUnder(1e-14, v.lastStep) || !p.loss.isQuantile() && s.move < 5 &&
		(v.isUnder(1e-9, v.lastStep) || v.decrement <= exactTolerance*v.seen.dispersion(v.rank()))
	if tiny || p.loss.isConvex() && slope <= 0 {
		return true
	}
	curve := floats.Dot(p.Apply(s.hessian, v.step), v.step)
	surprise := slope + v.decrement - v.length*(v.curve+curve)/2
	return slope <= v.decrement/2 && math.Abs(surprise) <= 0.3*v.decrement
}

func (p *plan) backtrack(v *solver, s *sums) error {
	factor := 0.1
	if slope := floats.Dot(s.gradient, v.step); s.isFinite() {
		factor = min(0.5, max(0.1, v.decrement/(v.decrement+max(0, slope))))
	}
	// A step that is too long by many powers of ten need not try each.
	if limit := 100 * max(1, v.size(v.from)); s.move > limit && dense.Finite(s.move) {
		factor = min(factor, limit/s.move)
	}
	if !(v.length*factor > 1e-290) {
		return because(ErrNoMinimum, "no step along %s lowers the loss", p.leadingTerms(v, p.Apply(v.basis, v.step)))
	}
	p.try(v, v.length*factor)
	return nil
}

// escape leaves a saddle along a direction of negative curvature.
func (p *plan) escape(v *solver, direction []float64, saddle bool) error {
	if v.escapes++; !saddle || v.escapes > maxEscapes {
		return because(ErrNoMinimum, "the loss is flat, or has a saddle, along %s", p.leadingTerms(v, direction))
	}
	// The size of one row's noise is the loss's own unit of distance.
	length := math.Sqrt(v.seen.dispersion(v.rank()))
	if length < 1e-8 {
		length = 1
	}
	v.theta = dense.Plus(v.from, 0.3*length, direction)
	v.from = v.theta
	if v.prior != nil {
		return because(ErrOrdered, "later rows turned the minimum into a saddle along %s", p.leadingTerms(v, direction))
	}
	return nil
}

func (v *solver) layout(c *codec.Codec, terms int) {
	v.frame.layout(c, terms)
	v.scales.layout(c, terms)
	v.annealing.layout(c)
	v.seen.layout(c)
	if c.Reading() {
		v.from, v.step = dense.Vector(terms), dense.Vector(v.rank())
	}
	c.Bool(&v.done)
	c.Bool(&v.lenient)
	c.Floats(v.from)
	c.Floats(v.step)
	c.Float(&v.tolerance, &v.length, &v.decrement, &v.curve)
	codec.Int(c, &v.passes, maxPasses)
	codec.Int(c, &v.escapes, maxEscapes)
}

// disarm moves a warm start away from a new row whose exp(u) swamps all the
// others, since whitening by that row's Hessian would destroy the basis.
func (p *plan) disarm(v *solver, s, prior *sums) bool {
	size := floats.Norm(s.gradient, 2)
	if v.seen.rows == 0 || size == 0 {
		return false
	}
	along := floats.ScaleTo(dense.Vector(v.rank()), 1/size, s.gradient)
	curve := floats.Dot(p.Apply(s.hessian, along), along)
	if !(curve > 1e6*s.weight) {
		return false
	}
	// That row's |z| is curve / size, and its u must fall by log(curve / weight).
	v.step, v.prior = floats.ScaleTo(along, -math.Log(curve/s.weight/1e3)*size/curve, along), prior
	p.try(v, 1)
	v.from, v.prior, v.length = v.theta, p.priorHere(v), 0
	return true
}
