package bootpath

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
)

// Join returns one result with the coefficients of all the metrics in turn, named metric:term. Its covariance and
// replicates span the metrics, so a ratio of two, a contrast, a joint test or [Simultaneous] intervals over all
// are each one call. Only Predict needs a single metric. N and Clusters are the largest of any metric.
//
// The results may be any selection from one call of [FitMetrics] or [MetricStream.Results]. Fits that were made
// apart are paired too if they have one Config, and the same clusters or the same rows in the same order. If one has an Err, Join returns it.
func (rs Results) Join() (*Result, error) {
	v, err := newJoinedVariance(rs)
	if err != nil {
		return nil, err
	}
	first := rs[0].Result
	r := &Result{Engine: first.Engine, Paths: first.Paths, Kept: first.Kept, Seed: first.Seed, Backend: first.Backend, Precision: first.Precision,
		plan: first.plan, variance: v, deviations: sync.OnceValue(v.deviations)}
	var models []string
	for k, part := range v.parts {
		for _, name := range part.Names {
			r.Names = append(r.Names, rs[k].Name+":"+name)
		}
		for _, j := range part.Dropped {
			r.Dropped = append(r.Dropped, v.starts[k]+j)
		}
		if !slices.Contains(models, part.Model) {
			models = append(models, part.Model)
		}
		r.Estimate, r.terms = append(r.Estimate, part.Estimate...), append(r.terms, part.terms...)
		r.N, r.Clusters, r.Precision = max(r.N, part.N), max(r.Clusters, part.Clusters), min(r.Precision, part.Precision)
	}
	r.Model = strings.Join(models, ", ")
	return r, r.describeSpreads()
}

// joinedVariance takes each metric's own variance from its result, and the covariances between metrics from their scores.
type joinedVariance struct {
	ops   dense.Algebra
	parts []*Result
	// Part k has the coefficients from starts[k] to starts[k+1]-1.
	starts []int
	// joint lines the scores up on first use.
	joint func() *fold.Joint
}

func newJoinedVariance(rs Results) (*joinedVariance, error) {
	if len(rs) == 0 {
		return nil, fault.Because(ErrShape, "there are no results to join")
	}
	v := &joinedVariance{starts: []int{0}}
	var folds []*fold.Variance
	for k, m := range rs {
		scores, err := m.pairedWith(rs[0].Result)
		if err != nil {
			return nil, inMetric(m.Name, err)
		}
		v.parts, v.starts, folds = append(v.parts, m.Result), append(v.starts, v.starts[k]+len(m.Result.Estimate)), append(folds, scores)
	}
	if terms := v.starts[len(rs)]; terms > MaxColumns {
		return nil, fault.Because(ErrConfig, "the metrics have %d coefficients, and no more than %d can be joined", terms, MaxColumns)
	}
	v.ops, v.joint = rs[0].Result.plan.ops, sync.OnceValue(func() *fold.Joint { return fold.Join(folds) })
	return v, nil
}

// pairedWith returns a metric's scores, if its replicates can be paired with those of first.
func (m *MetricResult) pairedWith(first *Result) (*fold.Variance, error) {
	r := m.Result
	if m.Err != nil || r == nil {
		return nil, cmp.Or(m.Err, fault.Because(ErrShape, "its Result is nil"))
	}
	if r.SecondClusters > 0 {
		return nil, oneWayOnly("a joined result")
	}
	own, ok := r.variance.(foldVariance)
	if !ok || r.Kept != r.Paths {
		return nil, fault.Because(ErrConfig, "its Result is not that of a single metric")
	}
	if r.Seed != first.Seed || r.Paths != first.Paths || r.plan.cfg.Multiplier != first.plan.cfg.Multiplier ||
		r.horizon() != first.horizon() || (r.Clusters > 0) != (first.Clusters > 0) {
		return nil, fault.Because(ErrMismatch, "its seed, paths, multipliers, horizon or clustering differ from the first metric's")
	}
	return own.fit.Variance, nil
}

// A piece is the part of some combinations that lies in one metric.
type piece struct {
	part int
	// Row i of a belongs to combination rows[i]. Those that have nothing of the metric are left out.
	rows []int
	a    dense.Matrix
}

func (v *joinedVariance) piecesOf(a dense.Matrix) (pieces []piece) {
	for k := range v.parts {
		own := a.Columns(v.starts[k], v.starts[k+1])
		p := piece{part: k, a: dense.New(0, own.Cols)}
		for i := range own.Rows {
			if floats.Norm(own.Row(i), 1) > 0 {
				p.rows, p.a = append(p.rows, i), dense.WithRow(p.a, own.Row(i))
			}
		}
		if p.rows != nil {
			pieces = append(pieces, p)
		}
	}
	return pieces
}

func (v *joinedVariance) of(a dense.Matrix) []spread {
	own := make([][]spread, a.Rows)
	for _, p := range v.piecesOf(a) {
		for i, s := range v.parts[p.part].spreadsOf(p.a) {
			own[p.rows[i]] = append(own[p.rows[i]], s)
		}
	}
	spreads := make([]spread, a.Rows)
	for i, parts := range own {
		switch k := slices.IndexFunc(parts, func(s spread) bool { return s.Undetermined }); {
		case k >= 0:
			spreads[i] = parts[k]
		case len(parts) == 0:
			spreads[i] = spread{DF: math.Inf(1), rowsDF: math.Inf(1)}
		case len(parts) == 1:
			spreads[i] = parts[0]
		default:
			spreads[i] = v.across(a.Slice(i, i+1), parts)
		}
	}
	return spreads
}

// across returns the spread of one combination of several metrics, given that of its piece in each.
func (v *joinedVariance) across(a dense.Matrix, parts []spread) spread {
	// cancelled is the share of the pieces' variances under which what is left of them is only rounding.
	const cancelled = 1e-13
	var changes []float64
	var own, unscored, noise float64
	s := spread{rows: math.MaxInt64}
	for i, p := range v.piecesOf(a) {
		part, t := parts[i], v.joint().Changes(p.part, p.a).Row(0)
		if changes == nil {
			changes = make([]float64, len(t))
		}
		floats.Add(changes, t)
		// What a metric's variance has beyond its scores is taken to be independent of the other metrics.
		variance := part.SE * part.SE
		own, unscored, noise = own+variance, unscored+max(0, variance-floats.Dot(t, t)), noise+variance/part.DF
		s.rows, s.constant = min(s.rows, part.rows), s.constant || part.constant
	}
	variance := floats.Dot(changes, changes) + unscored
	// The metrics share their units, so the noise in their variances is averaged, and not added as Satterthwaite's is.
	// A difference may also rest on the few units in which they disagree.
	if s.SE, s.DF = math.Sqrt(variance), parts[0].DF; own > 0 {
		s.DF = min(own/noise, v.joint().DF(changes))
	}
	s.rowsDF, s.constant = s.DF, s.constant || variance <= cancelled*own
	return s
}

func (v *joinedVariance) covariance(a dense.Matrix, spreads []spread) dense.Matrix {
	cov, pieces := dense.New(a.Rows, a.Rows), v.piecesOf(a)
	var changes dense.Matrix
	for _, p := range pieces {
		part := v.parts[p.part]
		own := part.variance.covariance(p.a, part.spreadsOf(p.a))
		if len(pieces) > 1 {
			t := v.joint().Changes(p.part, p.a)
			if changes.Rows == 0 {
				changes = dense.New(a.Rows, t.Cols)
			}
			// The products of the changes will include this metric's with themselves, in place of which it has its own.
			scored := v.ops.Gram(dense.Transposed(t))
			for i, row := range p.rows {
				floats.Add(changes.Row(row), t.Row(i))
				floats.Sub(own.Row(i), scored.Row(i))
			}
		}
		for i, row := range p.rows {
			for l, column := range p.rows {
				cov.Row(row)[column] += own.Row(i)[l]
			}
		}
	}
	if changes.Rows > 0 {
		floats.Add(cov.Data, v.ops.Gram(dense.Transposed(changes)).Data)
	}
	return scaledTo(cov, spreads)
}

// deviations stacks the metrics' replicates.
func (v *joinedVariance) deviations() dense.Matrix {
	all := dense.New(v.starts[len(v.parts)], v.parts[0].Paths)
	for k, part := range v.parts {
		own := part.deviations
		if v.joint().Regrouped(k) {
			own = func() dense.Matrix { return v.joint().Deviations(k) }
		}
		dense.Copy(all.Slice(v.starts[k], v.starts[k+1]), own())
	}
	return all
}
