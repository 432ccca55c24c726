package family

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// Coordinates turn a row x into the vector z that a pass works with.
//
// In white coordinates the mean information is the identity, so that a row's
// leverage can be read from |z|². Reaching them costs as much as the Hessian
// itself. So columns that are not nearly collinear are only centred and scaled,
// and the sums are whitened afterwards.
type Coordinates struct {
	Point
	// Axes has a row for each coefficient: z = Axes' x, with the intercept's 1 in x.
	Axes dense.Matrix
	// Slack is the most by which |z|² can understate its white value, as a factor.
	Slack float64

	// Axes * toBasis is Point.Basis, Point.Basis * fromBasis is Axes, and Axes * toWhite is white.
	// A matrix without columns stands for the identity.
	toBasis, fromBasis, toWhite dense.Matrix

	// The kernel gives (x - centre) * scale, on which theta acts. If there are depths, that is x itself, and Axes is applied next.
	centre, scale, theta []float64
	depths               []int
	intercept            bool
	whiteNoise           bool         // the information is the ScoreSquares
	spread               dense.Matrix // Tuning.Spread, for the kernel's output
	// pull is the gradient of the terms in theta, for a row of weight one.
	pull []float64
	// skew is the factor in [Coordinates.SkewTimes].
	skew float64
}

// NewCoordinates returns coordinates at p whose Slack is at most maxSlack. A maxSlack of 1 asks for white ones.
func NewCoordinates(f Family, g dense.Algebra, p Point, maxSlack float64) *Coordinates {
	return newCoordinates(f, g, p, dense.Matrix{}, maxSlack)
}

// NewLeverageCoordinates is NewCoordinates for a solution of the given total
// weight. They differ for a quantile, whose information is not its Hessian.
func NewLeverageCoordinates(f Family, g dense.Algebra, p Point, weight, maxSlack float64) *Coordinates {
	var toWhite dense.Matrix
	if p.Spread.Cols > 0 {
		// Spread is Basis * L / weight, where L L' is the information.
		if root, ok := g.InverseRoot(g.Gram(dense.Transposed(p.Offsets(g, p.Spread)))); ok {
			toWhite = dense.Scaled(1/math.Sqrt(weight), root)
		}
	}
	return newCoordinates(f, g, p, toWhite, maxSlack)
}

// newCoordinates takes the triangular matrix that leads from p.Basis to white coordinates.
func newCoordinates(f Family, g dense.Algebra, p Point, basisToWhite dense.Matrix, maxSlack float64) *Coordinates {
	terms, traits := len(p.Theta), f.Traits()
	c := &Coordinates{Point: p, Axes: compose(g, p.Basis, basisToWhite), Slack: 1, fromBasis: basisToWhite,
		centre: dense.Vector(terms), scale: dense.Vector(terms), intercept: traits.Intercept, whiteNoise: basisToWhite.Cols > 0}
	if basisToWhite.Cols > 0 {
		c.toBasis = g.InverseUpper(basisToWhite)
	}
	if maxSlack <= 1 || !traits.LinearPredictor || !dense.IsUpper(c.Axes) || !c.standardize(g, maxSlack) {
		clear(c.centre)
		dense.Fill(c.scale, 1)
		c.depths = dense.Depths(nil, c.Axes)
	}
	if c.intercept {
		c.centre[0] = -1 // the kernel reads the intercept's column as zeros
	}
	c.theta = dense.Column(c.ForProducts(dense.AsColumn(p.Theta)), 0)
	if p.Spread.Cols > 0 {
		c.spread = c.ForProducts(p.Spread)
	}
	c.pull = f.pullOnTheta(c)
	return c
}

// standardize replaces white triangular Axes by a centre and a scale for each column, unless that leaves too much slack.
func (c *Coordinates) standardize(g dense.Algebra, maxSlack float64) bool {
	// The mean information is root'root, so it gives the columns' weighted means and deviations.
	root, first := g.InverseUpper(c.Axes), 0
	if c.intercept {
		first, c.scale[0] = 1, 1/root.Row(0)[0]
	}
	axes := dense.New(root.Rows, root.Rows)
	axes.Row(0)[0] = c.scale[0]
	for j := first; j < root.Rows; j++ {
		c.scale[j] = 1 / floats.Norm(dense.Column(root, j)[first:], 2)
		axes.Row(j)[j] = c.scale[j]
		if c.intercept {
			c.centre[j] = root.Row(0)[j] / root.Row(0)[0]
			axes.Row(0)[j] = -c.centre[j] * c.scale[j]
		}
	}
	toWhite := c.ForProducts(c.Axes)
	slack := squaredSpectralNorm(g, toWhite)
	if !(slack <= maxSlack) {
		return false
	}
	c.Axes, c.Slack, c.toWhite = axes, max(1, slack), toWhite
	c.toBasis, c.fromBasis = compose(g, toWhite, c.toBasis), compose(g, c.fromBasis, g.InverseUpper(toWhite))
	return true
}

// squaredSpectralNorm estimates the largest eigenvalue of t t' by power iteration.
func squaredSpectralNorm(g dense.Algebra, t dense.Matrix) (value float64) {
	// A large eigenvalue stands apart and is found quickly. The margin covers a crowd of middling ones.
	const iterations, margin = 8, 1.15
	v := dense.Vector(t.Rows)
	for j := range v {
		v[j] = rows.Uniform(0, uint64(j)) - 0.5
	}
	for range iterations {
		floats.Scale(1/floats.Norm(v, 2), v)
		v = g.Apply(t, g.ApplyT(t, v))
		value = floats.Norm(v, 2)
	}
	return margin * value
}

// compose returns a b, where a matrix without columns stands for the identity.
func compose(g dense.Algebra, a, b dense.Matrix) dense.Matrix {
	switch {
	case a.Cols == 0:
		return b
	case b.Cols == 0:
		return a
	}
	return g.Product(a, b)
}

// ForProducts restates vectors of coefficients, one to a column, for [Evaluator.Products].
func (c *Coordinates) ForProducts(m dense.Matrix) dense.Matrix {
	out := dense.Clone(m)
	for j := 1; c.intercept && j < m.Rows; j++ {
		floats.AddScaled(out.Row(0), c.centre[j], m.Row(j))
	}
	for j, scale := range c.scale {
		floats.Scale(1/scale, out.Row(j))
	}
	return out
}

// SkewTimes returns the product with a step of what a component's Hessian leaves out of its Jacobian.
// That part is not symmetric, and is in proportion to the gradient. It is zero for any other model.
func (c *Coordinates) SkewTimes(gradient, step []float64) []float64 {
	out := dense.Vector(len(step))
	if c.skew != 0 {
		floats.AddScaled(out, c.skew*floats.Dot(gradient, step), c.pull)
		floats.AddScaled(out, -c.skew*floats.Dot(c.pull, step), gradient)
	}
	return out
}

// WithBandwidth returns the same coordinates with a quantile's bandwidths multiplied by a factor.
func (c *Coordinates) WithBandwidth(factor float64) *Coordinates {
	if c.spread.Cols == 0 {
		return c
	}
	out := *c
	out.spread = dense.Scaled(factor, c.spread)
	return &out
}

// ToBasis returns the change of coordinates from these to the point's basis.
func (c *Coordinates) ToBasis() dense.Matrix { return orIdentity(c.toBasis, c.Rank()) }

// FromBasis returns the inverse of ToBasis.
func (c *Coordinates) FromBasis() dense.Matrix { return orIdentity(c.fromBasis, c.Rank()) }

// Noise restates the Noise of a solution, which is in its basis, in white coordinates.
func (c *Coordinates) Noise(solution *Counts) float64 {
	if c.whiteNoise {
		return solution.Weight * float64(c.Rank())
	}
	return solution.Noise
}

// InBasis returns complete totals that are in these coordinates, in those of the point's basis.
func (c *Coordinates) InBasis(g dense.Algebra, t *Totals) *Totals {
	if c.toBasis.Cols == 0 {
		return t
	}
	return t.Rebased(g, c.toBasis)
}

func orIdentity(m dense.Matrix, n int) dense.Matrix {
	if m.Cols == 0 {
		return dense.Identity(n)
	}
	return m
}
