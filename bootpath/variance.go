package bootpath

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath/internal/census"
	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
)

// A variance is what an engine knows of the uncertainty of combinations, which are the rows of a. That may be allTerms.
type variance interface {
	of(a dense.Matrix) []spread
	// covariance is given the combinations' spreads. With none, it is not scaled to them.
	covariance(a dense.Matrix, spreads []spread) dense.Matrix
}

// A spread is the uncertainty of one combination.
type spread struct {
	SE, DF float64
	// Undetermined says that it has no interval. why gives the reason, unless that is a single unit.
	Undetermined bool
	why          string
	// rowsDF is DF without the limit that a number of paths sets.
	rowsDF float64
	// inflation is SE over the root mean square of the replicates if it comes from them, and otherwise zero.
	inflation float64
	// rows is the number of rows in the fit, which is the clock of sequential intervals.
	rows int64
	// constant says that the rows behind it all lie on the fit, so that SE is zero but for rounding.
	constant bool
	// dropped marks the coefficient of a dropped column, which is zero by definition.
	dropped bool
}

// foldVariance comes from the scores.
type foldVariance struct {
	model family.Family
	fit   *exact.Estimate
}

func (v foldVariance) covariance(a dense.Matrix, spreads []spread) dense.Matrix {
	return scaledTo(v.fit.Variance.Covariance(a), spreads)
}

// scaledTo scales the covariance of the scores to the spreads, which also stand for directions without a residual.
func scaledTo(cov dense.Matrix, spreads []spread) dense.Matrix {
	factors := make([]float64, len(spreads))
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
	for i, s := range v.fit.Variance.Of(writtenOut(a)) {
		if s.Undetermined {
			spreads[i].Undetermined = true
			continue
		}
		maxDF, why := v.model.Judge(&v.fit.Tuning, family.Support{Rows: s.Rows, SE: s.SE, DesignSE: s.DesignSE,
			AllRows: float64(v.fit.Census.Rows), Rank: float64(len(v.fit.Theta) - len(v.fit.Dropped))})
		if df := min(s.DF, maxDF); why == "" {
			spreads[i] = spread{SE: s.SE, DF: df, rowsDF: df, constant: s.Constant}
		} else {
			spreads[i] = spread{Undetermined: true, why: why}
		}
	}
	return spreads
}

// pathVariance comes from the replicates, and so has Monte Carlo error.
type pathVariance struct {
	ops        dense.Algebra
	deviations replicates
	// inflation multiplies the deviations, for few clusters.
	inflation, df, rowsDF float64
}

func newPathVariance(g dense.Algebra, deviations replicates, seen *census.Census, maxDF float64) pathVariance {
	v := pathVariance{g, deviations, 1, maxDF, maxDF}
	if count := float64(seen.Clusters()); count > 0 {
		v.inflation, v.rowsDF = math.Sqrt(count/(count-1)), min(maxDF, count-1, seen.EffectiveClusters())
		v.df = min(v.rowsDF, float64(deviations.Cols))
	}
	return v
}

func (v pathVariance) of(a dense.Matrix) []spread {
	combined, spreads := v.deviations.combined(v.ops, a), make([]spread, a.Rows)
	for i := range spreads {
		spreads[i] = spread{SE: v.inflation * floats.Norm(combined.of(i), 2) / math.Sqrt(float64(combined.Cols)),
			DF: v.df, rowsDF: v.rowsDF, inflation: v.inflation}
	}
	return spreads
}

func (v pathVariance) covariance(a dense.Matrix, _ []spread) dense.Matrix {
	// Padding would change how the last columns are rounded, and manual mode keeps its numbers from release to release.
	cov := dense.Matrix{Data: make([]float64, a.Rows*a.Rows), Rows: a.Rows, Cols: a.Rows, Stride: a.Rows}
	v.ops.Covariance(cov, v.deviations.combined(v.ops, a).Matrix, slices.Repeat([]bool{true}, v.deviations.Cols))
	floats.Scale(v.inflation*v.inflation/float64(v.deviations.Cols), cov.Data)
	return dense.Clone(cov)
}

// rootMeanSquare is the standard error that deviations give by themselves.
func rootMeanSquare(deviations []float64) float64 {
	return floats.Norm(deviations, 2) / math.Sqrt(float64(max(1, len(deviations))))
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
	const (
		// gonum's t quantile loses its digits in the far tails, and fails there when df is large.
		farTail = 1e-4
		// newtonSteps from the normal quantile leave only rounding, at any df.
		newtonSteps = 12
	)
	student, tail := distuv.StudentsT{Sigma: 1, Nu: df}, (1-level)/2
	t := -distuv.UnitNormal.Quantile(tail)
	switch {
	case df > normalDF:
		return t
	case tail > farTail:
		return -student.Quantile(tail)
	}
	// The logarithm of the tail is concave in that of t, so Newton's method cannot fail.
	for range newtonSteps {
		beyond := student.CDF(-t)
		t *= math.Exp(math.Log(beyond/tail) * beyond / (t * student.Prob(t)))
	}
	return t
}
