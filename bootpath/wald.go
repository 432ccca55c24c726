package bootpath

import (
	"cmp"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/mathext"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
)

// A Test is the outcome of a joint Wald test, with DF hypotheses.
type Test struct {
	Statistic float64
	DF        int
	P         float64
}

// Wald tests that a theta equals null, or zero if null is nil. Each row of a is
// one hypothesis. P comes from Hotelling's F, since the covariance is itself estimated.
func (r *Result) Wald(a mat.Matrix, null []float64) (Test, error) {
	c, err := r.combine(a, "a")
	if err != nil {
		return Test{}, err
	}
	gaps, q := c.estimates, float64(len(c.estimates))
	if null != nil {
		if len(null) != len(gaps) || !dense.Finite(null...) {
			return Test{}, fault.Because(ErrShape, "null needs %d finite numbers", len(gaps))
		}
		floats.Sub(gaps, null)
	}
	g := r.plan.ops
	root, ok := g.InverseRoot(r.variance.covariance(c.a, c.spreads))
	if !ok || r.Clusters > 0 && q >= float64(min(r.Clusters, cmp.Or(r.SecondClusters, r.Clusters))) {
		return Test{}, fault.Because(ErrShape, "the %d hypotheses repeat one another, or outnumber the degrees of freedom", len(gaps))
	}
	df, err := r.jointDF(c.a, root)
	if err != nil {
		return Test{}, err
	}
	white := g.ApplyT(root, gaps)
	statistic := floats.Dot(white, white)
	if !dense.Finite(statistic) {
		return Test{}, fault.Because(ErrNotFinite, "the statistic, since null is so far away")
	}
	// gonum's Survival is 1 - CDF, which rounds a small P to zero. This is the lower tail of 1/F.
	return Test{statistic, len(gaps), mathext.RegIncBeta((df-q+1)/2, q/2, df/(df+statistic))}, nil
}

// jointDF returns the degrees of freedom of the hypotheses in the rows of a, which root makes uncorrelated.
func (r *Result) jointDF(a, root dense.Matrix) (float64, error) {
	q := float64(a.Rows)
	if v, fromPaths := r.variance.(pathVariance); fromPaths {
		df := min(v.df, float64(r.Kept))
		if df < q {
			return 0, fault.Because(ErrShape, "the %d hypotheses repeat one another, or outnumber the %.0f degrees of freedom", a.Rows, df)
		}
		return df, nil
	}
	// The same hypotheses, made uncorrelated, each have their own degrees of freedom. The noise of their variances adds up.
	uncorrelated := combinations{a: r.plan.ops.ProductT(root, a)}
	uncorrelated.spreads = r.spreadsOf(uncorrelated.a)
	if i := uncorrelated.firstUndetermined(); i >= 0 {
		return 0, r.noInterval("a combination of the hypotheses", &uncorrelated, i)
	}
	noise := 0.0
	for _, s := range uncorrelated.spreads {
		noise += 1 / s.DF
	}
	return max(q, q/noise), nil
}
