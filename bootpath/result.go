package bootpath

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath/internal/census"
	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/bootpath/internal/paths"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/plain"
	"github.com/sgdboot/sgdboot/kernel"
)

// A Result is a fit with its bootstrap replicates. Its methods are safe for concurrent use.
type Result struct {
	Model string
	// Engine is the one that ran.
	Engine Engine
	// Names, Estimate, SE and P have an element for each coefficient: the
	// intercept, if any, and then the columns of X. P is two-sided, against zero.
	Names           []string
	Estimate, SE, P []float64
	// TermDF holds the degrees of freedom of each coefficient's t quantiles. They
	// are few if it rests on few rows or clusters, and infinite in the paper's procedure.
	TermDF []float64
	// Why is empty for a coefficient that has an interval, and otherwise gives the
	// reason. Such a coefficient has an infinite SE, infinite limits, a P of 1 and a TermDF of 0.
	Why []string
	// Dropped holds the indices of the columns that earlier ones determine or, for self-tuned
	// paths, that no row has. They keep their places above, with an Estimate, SE and TermDF of 0 and a P of 1.
	Dropped []int
	// Separated holds the indices of the coefficients that have no finite estimate, because they
	// predict some rows perfectly. They have no interval, and the others are those of the remaining
	// rows. Their Estimate is only where the search stopped, which still gives the right predictions.
	Separated []int
	// Unconverged holds the indices of the coefficients in which the main path of [Config.Manual] is still
	// moving, or its mean still shows where it started. Their intervals leave that error out. Take larger
	// steps, a longer BurnIn or more rows. Rows that drift have the same effect.
	Unconverged []int

	// Threshold is that of Huber's loss, and zero for another model.
	Threshold float64
	// Grid is the step to which a quantile model found the outcome to be rounded, or zero. If there is
	// one, the fit is the interpolated quantile, which spreads each value evenly over its step.
	Grid float64

	// N counts the rows of positive weight.
	N int64
	// Clusters is zero if the rows have none. Above 65536, or 8192 in a stream, it is an estimate, good to about 1%.
	Clusters int64
	// SecondClusters is the same count for [Rows.SecondCluster].
	SecondClusters int64
	// DF is the least TermDF of the coefficients that have an interval, or 0 if none has.
	DF float64

	// Kept is the number of the Paths that stayed in the main path's basin. Only those are replicates.
	Paths, Kept int
	Seed        uint64
	Backend     string
	// Precision is that of the paths.
	Precision int

	plan       *plan
	aliasing   newton.Aliasing
	separation newton.Separation
	variance   variance
	// terms holds the spread of each coefficient.
	terms []spread
	// deviations returns each kept replicate less the estimate, with a row for each
	// coefficient. The exact engine works them out on first use.
	deviations func() dense.Matrix
	// rowOf is that of the replicates.
	rowOf []int32
	// isCombined says that the coefficients are not those of the model.
	isCombined bool
}

func (r *Result) replicates() replicates { return replicates{r.deviations(), r.rowOf} }

func (r *Result) isDropped(j int) bool { return isListed(r.Dropped, j) }

// isListed searches indices that are in order.
func isListed(indices []int, j int) bool {
	_, found := slices.BinarySearch(indices, j)
	return found
}

// minPaths is the least number of paths from which automatic mode gives intervals.
const minPaths = 10

// exactResult turns what the exact engine returns into a result.
func (p *plan) exactResult(e *exact.Estimate, err error) (*Result, error) {
	if err != nil {
		return nil, err
	}
	r := p.newResult(e.Theta, e.Census)
	r.Dropped, r.aliasing, r.Precision = slices.Sorted(slices.Values(e.Dropped)), e.Aliasing, 64
	r.separation, r.Threshold, r.Grid = e.Separation, p.exact.Family.Threshold(&e.Tuning), e.Tuning.Grid
	if e.Variance == nil {
		r.deviations = func() dense.Matrix { return e.Deviations }
	} else {
		precision := e.Variance.Precision()
		r.Precision, r.deviations = precision, sync.OnceValue(func() dense.Matrix { return e.Variance.Deviations(precision) })
	}
	if p.exact.Family.Traits().Mirrored {
		// A replicate that is further from the estimate than zero is may belong to the other minimum.
		kept := paths.InBasin(r.deviations(), r.deviations(), floats.Norm(r.Estimate, 2))
		if r.Kept, r.deviations = kept.Cols, func() dense.Matrix { return kept }; r.Kept < max(minPaths, r.Paths/2) {
			return nil, r.tooFewKept()
		}
	}
	if r.variance = (foldVariance{p.exact.Family, e}); e.Variance == nil {
		r.variance = newPathVariance(p.ops, r.replicates(), e.Census, e.MaxDF)
	}
	return r, r.describeTerms()
}

// pathResult turns the means of the SGD engine's paths into a result.
func (p *plan) pathResult(estimate []float64, deviations dense.Matrix, seen *census.Census) (*Result, error) {
	r, err := p.sampledResult(estimate, replicates{Matrix: deviations}, seen)
	if err != nil {
		return nil, err
	}
	r.Threshold = p.threshold(p.loss.Vector.K)
	return r, r.describeTerms()
}

// sampledResult returns a result whose variance comes from its replicates. Its terms are not described yet.
func (p *plan) sampledResult(estimate []float64, d replicates, seen *census.Census) (*Result, error) {
	if err := seen.CheckClusters(); err != nil {
		return nil, err
	}
	r := p.newResult(estimate, seen)
	r.Engine, r.Precision, r.deviations, r.rowOf = SGDEngine, p.cfg.Precision, func() dense.Matrix { return d.Matrix }, d.rowOf
	if r.Kept = d.Cols; r.Kept == 0 {
		return nil, r.tooFewKept()
	}
	r.variance = newPathVariance(p.ops, d, seen, math.Inf(1))
	return r, nil
}

// threshold returns the score's parameter if that is Huber's threshold, and otherwise zero.
func (p *plan) threshold(k float64) float64 {
	if p.loss.Vector.Shape == kernel.Clip {
		return k
	}
	return 0
}

func (p *plan) newResult(estimate []float64, seen *census.Census) *Result {
	return &Result{Model: p.loss.Name, Engine: ExactEngine, Names: p.termNames(), Estimate: slices.Clip(estimate), N: seen.Rows, Clusters: seen.Clusters(),
		Paths: p.cfg.Paths, Kept: p.cfg.Paths, Seed: p.cfg.Seed, Backend: p.backend.Name(), plan: p}
}

func (r *Result) tooFewKept() error {
	return fault.Because(ErrTooFewPaths, "only %d of %d stayed in the main path's basin", r.Kept, r.Paths)
}

// describeTerms fills in all that follows from the variance.
func (r *Result) describeTerms() error {
	r.terms = r.spreadsOf(allTerms(len(r.Estimate)))
	return r.describeSpreads()
}

// describeSpreads fills in all that follows from the spreads of the terms.
func (r *Result) describeSpreads() error {
	terms := len(r.Estimate)
	r.SE, r.P, r.TermDF, r.Why = make([]float64, terms), slices.Repeat([]float64{1}, terms), make([]float64, terms), make([]string, terms)
	for j, s := range r.terms {
		switch estimate := r.Estimate[j]; {
		case !dense.Finite(estimate, s.SE*s.SE) || math.IsNaN(s.DF):
			return fault.Because(ErrDiverged, "the replicates of %s, or their squares, are not finite; rescale the data", plain.Text(r.Names[j]))
		case r.isDropped(j):
			r.terms[j].dropped = true
		case s.Undetermined:
			if r.SE[j], r.Why[j] = math.Inf(1), r.why(s); s.why == whySeparated {
				r.Separated = append(r.Separated, j)
			}
		default:
			r.SE[j], r.TermDF[j], r.DF = s.SE, s.DF, min(s.DF, cmp.Or(r.DF, s.DF))
			if estimate != 0 {
				r.P[j] = twoSided(estimate/s.SE, s.DF)
			}
		}
	}
	return nil
}

const whySeparated = "it predicts some rows perfectly, and so has no finite estimate"

// spreadsOf returns the spread of each combination, which are the rows of a.
func (r *Result) spreadsOf(a dense.Matrix) []spread {
	spreads := r.variance.of(a)
	for i := range spreads {
		spreads[i].rows = cmp.Or(spreads[i].rows, r.N)
	}
	if !r.separation.Exists() {
		return spreads
	}
	for _, i := range r.separation.Involves(r.plan.ops, writtenOut(a)) {
		spreads[i] = spread{Undetermined: true, why: whySeparated}
	}
	return spreads
}

// why says why a combination has no interval.
func (r *Result) why(s spread) string {
	switch {
	case s.why != "":
		return s.why
	case r.Clusters > 0:
		return "it rests on a single cluster, whose own error no residual can show"
	}
	return "it rests on a single row, whose own error no residual can show"
}

// Covariance returns the covariance of the estimates, whose diagonal is SE squared. A
// coefficient with no interval has an infinite variance, and zeros beside it. In manual
// mode this is the paper's Algorithm 2 over N, multiplied out from the paths' running sums.
func (r *Result) Covariance() *mat.SymDense {
	terms := len(r.Estimate)
	if terms == 0 { // as when factors are absorbed beside no column
		return new(mat.SymDense)
	}
	cov, out := r.variance.covariance(dense.Identity(terms), r.terms), mat.NewSymDense(terms, nil)
	for j := range terms {
		for l := range j + 1 {
			out.SetSym(j, l, cov.Row(l)[j])
			out.RawSymmetric().Data[j*terms+l] = cov.Row(l)[j] // for callers that read the raw matrix whole
		}
		if r.Why[j] != "" {
			out.SetSym(j, j, math.Inf(1))
		}
	}
	return out
}

// Replicates returns the estimates of the kept paths, one to a row. They lack the widening
// for few degrees of freedom that intervals have, and understate the error of a coefficient that has no interval.
func (r *Result) Replicates() *mat.Dense {
	if len(r.Estimate) == 0 {
		return new(mat.Dense)
	}
	terms, deviations := len(r.Estimate), r.replicates()
	out := slices.Repeat(r.Estimate, r.Kept)
	for j, estimate := range r.Estimate {
		for b, deviation := range deviations.of(j) {
			out[b*terms+j] = estimate + deviation
		}
	}
	return mat.NewDense(r.Kept, terms, out)
}
