package family

import (
	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// A user's gradient may be that of no loss, but a set of estimating equations, as for
// instruments. Their Jacobian J is then not symmetric, and may be far from definite.
// Any invertible mixture of the equations has the same root and the same sandwich. With
// the scores' covariance V, the mixture J' V⁻¹ has the Jacobian J' V⁻¹ J, which is
// symmetric and definite. So the solver can treat it as the gradient of a loss nearby.

const (
	// maxSkew is the size of the Jacobian's skew part, in white coordinates, that calls for a new mixture.
	// The solver and the sandwich use that part exactly, and only leverage and the line search ignore it.
	maxSkew = 0.1
	// maxMixingRounds ends a search that mixes again and again, so that the solver can say why it has no answer.
	maxMixingRounds = 60
	// noNoise is a share of the mean variance of the scores that is only rounding.
	noNoise = 1e-12
)

// needsMixing reports whether the totals are far from those of a loss.
func (f *gradient) needsMixing(t *Tuning, p *Progress) bool {
	hessian, squares := p.Totals.Hessian, p.Totals.ScoreSquares
	if t.Settled || t.Rounds >= maxMixingRounds {
		return false
	}
	isSkew := floats.Distance(hessian.Data, dense.SymmetricPart(hessian).Data, 2) > maxSkew*p.Totals.Weight
	if t.Mixing.Cols > 0 || !isSkew {
		return isSkew || t.Mixing.Cols > 0 && !p.Definite
	}
	// Along a direction that no row has a gradient in, the differences are rounding, which is not symmetric either.
	_, allVary := f.ops.InverseRoot(dense.Shifted(squares, -noNoise*p.Totals.Noise/float64(squares.Rows)))
	return allVary
}

// mix sets the mixture for the next pass.
func (f *gradient) mix(t *Tuning, p *Progress) {
	// Differences are accurate only along axes that were already nearly white, and a loss can look skew until then.
	const roundsToWhiten = 2
	if t.Rounds++; t.Rounds <= roundsToWhiten && t.Mixing.Cols == 0 {
		return
	}
	g, rank := f.ops, p.Basis.Cols
	noise := dense.Identity(rank)
	if p.Totals.Noise > 0 {
		noise = dense.Shifted(dense.Scaled(float64(rank)/p.Totals.Noise, p.Totals.ScoreSquares), noNoise)
	}
	root, ok := g.InverseRoot(noise)
	if !ok {
		root = dense.Identity(rank)
	}
	// A row of white scores is to be multiplied by V⁻¹ J.
	white := g.Product(root, g.ProductT(root, dense.Scaled(1/p.Totals.Weight, p.Totals.Hessian)))
	t.Mixing = compose(g, t.Mixing, g.Product(g.Product(p.Basis, white), g.InverseUpper(p.Basis)))
}
