package bootpath

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath/internal/census"
	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/internal/dense"
)

// A variance is what an engine knows of the uncertainty of combinations, which are the rows of a.
type variance interface {
	of(a dense.Matrix) []spread
	// covariance is given the combinations' spreads.
	covariance(a dense.Matrix, spreads []spread) dense.Matrix
}

// A spread is the uncertainty of one combination.
type spread struct {
	SE, DF float64
	// Undetermined says that it has no interval.
	Undetermined bool
	// rowsDF is DF without the limit that a number of paths sets.
	rowsDF float64
	// inflation is SE over the root mean square of the replicates if it comes from them, and otherwise zero.
	inflation float64
}

// foldVariance comes from the scores.
type foldVariance struct{ scores *fold.Variance }

// covariance scales that of the scores to the spreads, which also stand for directions without a residual.
func (v foldVariance) covariance(a dense.Matrix, spreads []spread) dense.Matrix {
	cov, factors := v.scores.Covariance(a), make([]float64, a.Rows)
	for j, s := range spreads {
		if variance := cov.Row(j)[j]; variance > 0 {
			factors[j] = s.SE / math.Sqrt(variance)
		}
	}
	for j, factor := range factors {
		floats.Mul(cov.Row(j), factors)
		floats.Scale(factor, cov.Row(j))
	}
	return cov
}

func (v foldVariance) of(a dense.Matrix) []spread {
	spreads := make([]spread, a.Rows)
	for i, s := range v.scores.Of(a) {
		spreads[i] = spread{SE: s.SE, DF: s.DF, Undetermined: s.Undetermined, rowsDF: s.DF}
	}
	return spreads
}

// pathVariance comes from the replicates, and so has Monte Carlo error.
type pathVariance struct {
	ops        dense.Algebra
	deviations dense.Matrix
	// inflation multiplies the deviations, for few clusters.
	inflation, df, rowsDF float64
}

func newPathVariance(g dense.Algebra, deviations dense.Matrix, seen *census.Census, maxDF float64) pathVariance {
	v := pathVariance{g, deviations, 1, maxDF, maxDF}
	if count := float64(seen.Clusters()); count > 0 {
		v.inflation, v.rowsDF = math.Sqrt(count/(count-1)), min(maxDF, count-1, seen.EffectiveClusters())
		v.df = min(v.rowsDF, float64(deviations.Cols))
	}
	return v
}

func (v pathVariance) of(a dense.Matrix) []spread {
	combined, spreads := combined(v.ops, a, v.deviations), make([]spread, a.Rows)
	for i := range spreads {
		spreads[i] = spread{SE: v.inflation * floats.Norm(combined.Row(i), 2) / math.Sqrt(float64(combined.Cols)),
			DF: v.df, rowsDF: v.rowsDF, inflation: v.inflation}
	}
	return spreads
}

func (v pathVariance) covariance(a dense.Matrix, _ []spread) dense.Matrix {
	// Padding would change how the last columns are rounded, and manual mode keeps its numbers from release to release.
	cov := dense.Matrix{Data: make([]float64, a.Rows*a.Rows), Rows: a.Rows, Cols: a.Rows, Stride: a.Rows}
	v.ops.Covariance(cov, combined(v.ops, a, v.deviations), slices.Repeat([]bool{true}, v.deviations.Cols))
	floats.Scale(v.inflation*v.inflation/float64(v.deviations.Cols), cov.Data)
	return dense.Clone(cov)
}

// combined returns a times the deviations. The coefficients themselves need no product, which would be their cube.
func combined(g dense.Algebra, a, deviations dense.Matrix) dense.Matrix {
	if dense.IsIdentity(a) {
		return deviations
	}
	return g.Product(a, deviations)
}

// rootMeanSquare is the standard error that deviations give by themselves.
func rootMeanSquare(deviations []float64) float64 {
	return floats.Norm(deviations, 2) / math.Sqrt(float64(len(deviations)))
}

// normalDF is the degrees of freedom beyond which t is the normal to six digits.
const normalDF = 1e7

// twoSided returns the P value of t.
func twoSided(t, df float64) float64 {
	const huge = 1e100 // its square would overflow
	if df > normalDF || math.Abs(t) > huge {
		return 2 * distuv.UnitNormal.CDF(-math.Abs(t))
	}
	return 2 * distuv.StudentsT{Sigma: 1, Nu: df}.CDF(-math.Abs(t))
}

// critical returns the number of standard errors on either side of an interval.
func critical(level, df float64) float64 {
	if df > normalDF {
		return -distuv.UnitNormal.Quantile((1 - level) / 2)
	}
	return -distuv.StudentsT{Sigma: 1, Nu: df}.Quantile((1 - level) / 2)
}
