package bootpath

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// A profile finds the range of a function over the coefficients that lie within some number of standard
// errors of the estimate. That inverts the Wald test of each value of the function. It needs
// no replicates, whose far tails are noise, and is the same however the function is written.
type profile struct {
	f        func([]float64) float64
	estimate float64
	// tangent is the spread of the combination that f is near at the estimate.
	tangent spread
	// unbounded says that the rows behind f have not varied yet.
	unbounded bool

	// The point u stands for the coefficients centre + axes u, and lies |u| standard errors away.
	// axes has a row for each of the terms that f depends on.
	centre []float64
	terms  []int
	axes   dense.Matrix
	theta  []float64
}

func (r *Result) profileOf(f func([]float64) float64) (*profile, error) {
	estimate, tangent, err := r.tangentOf(f)
	if err != nil {
		return nil, err
	}
	slopes, s := tangent.a.Row(0), tangent.spreads[0]
	p := &profile{f: f, estimate: estimate, tangent: s, centre: r.Estimate, terms: r.termsOf(f, slopes), theta: make([]float64, len(slopes))}
	if len(p.terms) == 0 {
		return p, nil
	}
	chosen, termSlopes := dense.New(len(p.terms), len(slopes)), dense.Vector(len(p.terms))
	for i, j := range p.terms {
		chosen.Row(i)[j], termSlopes[i] = 1, slopes[j]
		p.unbounded = p.unbounded || r.terms[j].lacksVariation(r.Estimate[j])
	}
	c, err := r.combine(dense.Gonum(chosen), "the function")
	if err != nil || p.unbounded {
		return p, err
	}
	axes, quietest, err := principalAxes(r.variance.covariance(c.a, c.spreads))
	if err != nil {
		return nil, err
	}
	// An arm with no events yet is a combination of terms that each vary, while it does not.
	g := r.plan.ops
	p.axes, p.unbounded = axes, r.spreadsOf(g.Product(quietest, c.a))[0].constant
	// A combination's own standard error may be scaled up for directions that have no residual.
	if own := floats.Norm(g.ApplyT(p.axes, termSlopes), 2); own > 0 {
		floats.Scale(s.SE/own, p.axes.Data)
	}
	return p, nil
}

// termsOf lists the coefficients that f depends on. A slope can be zero by chance, as
// the denominator's is when the numerator is zero, so it also tries a random point nearby.
func (r *Result) termsOf(f func([]float64) float64, slopes []float64) (terms []int) {
	const perError = 1.0 / 16
	nearby := slices.Clone(r.Estimate)
	for j, s := range r.terms {
		nearby[j] += perError * s.SE * (1 + rows.Uniform(0, uint64(j)))
	}
	value, theta := f(slices.Clone(nearby)), make([]float64, len(nearby))
	for j, slope := range slopes {
		copy(theta, nearby)
		if theta[j] = r.Estimate[j]; slope != 0 || math.Abs(f(theta)-value) > 0 {
			terms = append(terms, j)
		}
	}
	return terms
}

// principalAxes returns a matrix whose product with its transpose is cov, which it overwrites, and as a row the
// combination that varies least. It factors the correlations, so that the units of the coefficients do not matter.
func principalAxes(cov dense.Matrix) (axes, quietest dense.Matrix, err error) {
	se := make([]float64, cov.Rows)
	for i := range se {
		se[i] = math.Sqrt(cov.Row(i)[i])
	}
	for i := range se {
		floats.Div(cov.Row(i), se)
		floats.Scale(1/se[i], cov.Row(i))
	}
	values, axes, ok := dense.Eigen(cov)
	if !ok {
		return axes, quietest, fault.Because(ErrNotFinite, "the covariance of the function's terms")
	}
	quietest = dense.New(1, len(se))
	for i := range se {
		quietest.Row(0)[i] = axes.Row(i)[0] / se[i]
		for k, value := range values {
			axes.Row(i)[k] *= se[i] * math.Sqrt(max(0, value))
		}
	}
	return axes, quietest, nil
}

func (p *profile) at(u []float64) float64 {
	copy(p.theta, p.centre)
	for i, j := range p.terms {
		p.theta[j] += floats.Dot(p.axes.Row(i), u)
	}
	return p.f(p.theta)
}

// within returns the range of f within that many standard errors. Beyond a pole, f comes
// back from the other infinity, so a pole on either side leaves no limit on both.
func (p *profile) within(radius float64) Interval {
	if !p.unbounded {
		below, poleBelow := p.farthest(-1, radius)
		above, poleAbove := p.farthest(1, radius)
		if !poleBelow && !poleAbove {
			return Interval{p.estimate, p.estimate - below, p.estimate + above}
		}
	}
	return Interval{p.estimate, math.Inf(-1), math.Inf(1)}
}

// farthest returns how far f moves from its estimate in the direction of sign, within the radius. It is the
// method of Frank and Wolfe: head for the point of the ball that is best for the present tangent.
func (p *profile) farthest(sign, radius float64) (move float64, pole bool) {
	const (
		maxSteps = 200
		// settled is the share of the move that the tangent may still promise at the end.
		settled = 1e-10
		// Differences lose their direction within a few steps of a pole, so the search may end that far from one.
		nearPole = 32 * differenceStep
	)
	moveAt := func(u []float64) float64 { return sign * (p.at(u) - p.estimate) }
	u := make([]float64, len(p.terms))
	for step := 0; step < maxSteps && !math.IsInf(move, 1); step++ {
		slopes := gradient(moveAt, u)
		length := floats.Norm(slopes, 2)
		var targets [][]float64
		if length > 0 && dense.Finite(length) {
			targets = append(targets, floats.ScaleTo(make([]float64, len(u)), radius/length, slopes))
		}
		if step == 0 {
			targets = append(targets, endsOfAxes(len(u), radius)...) // f may be flat at the estimate, or rise both ways
		} else if radius*length-floats.Dot(slopes, u) <= settled*move {
			break
		}
		before, from := move, u
		for _, target := range targets {
			if next, value := bestTowards(moveAt, from, target); value > move {
				u, move = next, value
			}
		}
		if move == before {
			break
		}
	}
	least := move
	for _, step := range endsOfAxes(len(u), nearPole) {
		floats.Add(step, u)
		least = min(least, moveAt(step))
	}
	if math.IsInf(move, 1) || math.IsNaN(least) {
		return math.Inf(1), false // f overflows, or runs to the edge of its domain as a logarithm does
	}
	// Only beside a pole does f outrun its tangent, and then lose half of that within a tiny step.
	return move, move > radius*p.tangent.SE && least < move/2
}

func endsOfAxes(size int, radius float64) (ends [][]float64) {
	for k := range 2 * size {
		ends = append(ends, make([]float64, size))
		ends[k][k/2] = radius * float64(1-k%2*2)
	}
	return ends
}

// bestTowards returns the best of the points that lie all, half, a quarter and so on of the way to the target.
func bestTowards(f func([]float64) float64, from, target []float64) (best []float64, value float64) {
	const halvings = 40
	value, u := math.Inf(-1), slices.Clone(target)
	for range halvings {
		if v := f(u); v > value {
			best, value = slices.Clone(u), v
		}
		floats.Add(u, from)
		floats.Scale(0.5, u)
	}
	return best, value
}

// differenceStep, in standard errors, keeps most digits of a difference.
const differenceStep = 1e-5

// gradient takes central differences.
func gradient(f func([]float64) float64, u []float64) []float64 {
	slopes, near := make([]float64, len(u)), slices.Clone(u)
	for k, centre := range u {
		near[k] = centre + differenceStep
		up := f(near)
		near[k] = centre - differenceStep
		slopes[k], near[k] = (up-f(near))/(2*differenceStep), centre
	}
	return slopes
}

// distanceTo returns the least number of standard errors within which f can equal null.
func (p *profile) distanceTo(null float64) float64 {
	// Beyond farthestSought, every p-value is zero. The bisections leave ten digits.
	const farthestSought, bisections = 1 << 40, 34
	reaches := func(radius float64) bool {
		c := p.within(radius)
		return c.Lower <= null && null <= c.Upper
	}
	near, far := 0.0, 1.0
	for ; !reaches(far); near, far = far, 2*far {
		if far > farthestSought {
			return math.Inf(1)
		}
	}
	for range bisections {
		if middle := (near + far) / 2; reaches(middle) {
			far = middle
		} else {
			near = middle
		}
	}
	return near
}
