package bootpath

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// Two-way clusters take three fits of the same rows, each with its own grouping, and one variance made of theirs.

// A grouping says which key the engine takes as a row's cluster.
type grouping int

const (
	byFirst grouping = iota
	bySecond
	byPair
	groupings // their number
	// oneWay is for rows that have no SecondCluster.
	oneWay grouping = -1
)

// pairKey returns the key of the rows that share both clusters. It is part of the stored format.
func pairKey(first, second ClusterKey) ClusterKey {
	return ClusterKey{max(1, rows.Scramble(rows.Scramble(first.hash)^second.hash))}
}

// keys returns the clusters of a grouping, for checked keys. Those of pairs are written to scratch.
func (g grouping) keys(first, second []ClusterKey, scratch *[]ClusterKey) []ClusterKey {
	switch g {
	case bySecond:
		return second
	case byPair:
		*scratch = (*scratch)[:0]
		for i, key := range first {
			*scratch = append(*scratch, pairKey(key, second[i]))
		}
		return *scratch
	default:
		return first
	}
}

func hasKeys(clusters []ClusterKey) bool {
	return slices.ContainsFunc(clusters, func(key ClusterKey) bool { return key.hash != 0 })
}

// checkBothKeys requires two keys in each of count rows. firstRow is the number that an error gives to the first.
func checkBothKeys(first, second []ClusterKey, count, firstRow int) error {
	for k, keys := range [...][]ClusterKey{first, second} {
		if i := slices.Index(keys, ClusterKey{}); i >= 0 || len(keys) < count {
			return fault.Because(ErrShape, "row %d has no %s; two-way clusters need both keys in every row",
				firstRow+max(0, i), [...]string{"Cluster", "SecondCluster"}[k])
		}
	}
	return nil
}

// oneWayOnly is the error of what cannot take two-way clusters.
func oneWayOnly(what string) error {
	return fault.Because(ErrConfig, "%s cannot take two-way clusters, and the rows have a SecondCluster", what)
}

// errTwoWay ends a one-way pass that meets a SecondCluster. A caller that can take
// two-way clusters starts again, so that other sources need no extra read.
var errTwoWay = oneWayOnly("this fit")

func (p *plan) checkTakesTwoWay() error {
	if p.exact == nil {
		return oneWayOnly("the SGD engine")
	}
	return nil
}

func (p *plan) fitTwoWay(ctx context.Context, source Source) (*Result, error) {
	if err := p.checkTakesTwoWay(); err != nil {
		return nil, err
	}
	return eachGrouping(func(g grouping) (*Result, error) {
		return p.exactResult(p.exact.NewJob(ctx, p.cfg.Progress).Fit(p.groupedTable(source, 0, g), nil))
	})
}

// eachGrouping returns the two-way result of the three fits.
func eachGrouping(fit func(grouping) (*Result, error)) (_ *Result, err error) {
	var parts [groupings]*Result
	for g := range groupings {
		if parts[g], err = fit(g); err != nil {
			return nil, err
		}
	}
	return twoWayResult(parts[byFirst], parts[bySecond], parts[byPair])
}

// twoWayResult returns the fit with two-way clusters, given fits of the same rows that are
// clustered by the first key, by the second and by their pair. The estimates are those of first.
func twoWayResult(first, second, both *Result) (*Result, error) {
	for _, other := range []*Result{second, both} {
		if other.N != first.N || len(other.Estimate) != len(first.Estimate) || !slices.Equal(other.Dropped, first.Dropped) {
			return nil, fault.Because(ErrMismatch, "the fits behind two-way clusters differ in their rows or columns")
		}
	}
	v, r := twoWayVariance{first, second, both}, new(*first)
	r.SecondClusters, r.Kept, r.Precision = second.Clusters, min(first.Kept, second.Kept, both.Kept), 64
	r.variance, r.rowOf, r.Separated, r.DF = v, nil, nil, 0
	paths := r.Kept
	r.deviations = sync.OnceValue(func() dense.Matrix { return v.deviations(paths) })
	return r, r.describeTerms()
}

// twoWayVariance is V₁ + V₂ - V₁₂. That can be
// tiny or negative by chance, so it is never less than V₁ or V₂.
type twoWayVariance struct{ first, second, both *Result }

func (v twoWayVariance) of(a dense.Matrix) []spread {
	spreads, second, both := v.first.spreadsOf(a), v.second.spreadsOf(a), v.both.spreadsOf(a)
	for i, first := range spreads {
		spreads[i] = twoWaySpread(first, second[i], both[i])
	}
	return spreads
}

func twoWaySpread(first, second, both spread) spread {
	for _, s := range [...]spread{first, second, both} {
		if s.Undetermined {
			return s
		}
	}
	// Variances are in units of the larger one-way variance, which keeps their squares in range.
	unit := max(first.SE, second.SE)
	variance := func(s spread) float64 { return math.Pow(s.SE/cmp.Or(unit, 1), 2) }
	v1, v2 := variance(first), variance(second)
	total := max(1, v1+v2-variance(both))
	// Satterthwaite's rule counts noise that the lower limit on the variance removes, so it has a lower limit too.
	df := func(df1, df2 float64) float64 {
		if unit == 0 {
			return min(df1, df2)
		}
		return max(min(df1, df2), total*total/(v1*v1/df1+v2*v2/df2))
	}
	return spread{SE: unit * math.Sqrt(total), DF: df(first.DF, second.DF), rowsDF: df(first.rowsDF, second.rowsDF),
		rows: first.rows, constant: first.constant && second.constant}
}

func (v twoWayVariance) covariance(a dense.Matrix, spreads []spread) dense.Matrix {
	return scaledTo(v.first.plan.ops.Gram(v.root(a)), spreads)
}

// root returns a square f for which f'f is the covariance of the combinations. In coordinates
// where V₁ + V₂ is the identity, it applies the lower limit along each axis of V₁₂. So the covariance
// is positive semidefinite, and depends neither on the units nor on the order of the two keys.
func (v twoWayVariance) root(a dense.Matrix) dense.Matrix {
	const rounding = 1e-15 // of an eigenvalue, as a share of their sum
	g, n := v.first.plan.ops, a.Rows
	first, second, both := v.first.variance.covariance(a, nil), v.second.variance.covariance(a, nil), v.both.variance.covariance(a, nil)
	sum, scale := dense.New(n, n), make([]float64, n)
	for j := range n {
		scale[j] = math.Sqrt(max(0, floats.AddTo(sum.Row(j), first.Row(j), second.Row(j))[j]))
	}
	values, axes, ok := dense.Eigen(scaledTo(sum, slices.Repeat([]spread{{SE: 1}}, n)))
	if !ok {
		return dense.Scaled(math.NaN(), sum)
	}
	// toWhite and fromWhite undo each other, but for the directions that have no variance.
	toWhite, fromWhite, floor := dense.New(n, n), dense.New(n, n), rounding*floats.Sum(values)
	for j := range n {
		for k, value := range values {
			if value > floor && scale[j] > 0 {
				size := scale[j] * math.Sqrt(value)
				toWhite.Row(j)[k], fromWhite.Row(k)[j] = axes.Row(j)[k]/size, axes.Row(j)[k]*size
			}
		}
	}
	shared, turn, ok := dense.Eigen(dense.SymmetricPart(g.Congruent(both, toWhite)))
	if !ok {
		return dense.Scaled(math.NaN(), sum)
	}
	root := g.ProductT(turn, fromWhite)
	for k, v1 := range g.Variances(dense.Transposed(g.Product(toWhite, turn)), first) {
		floats.Scale(math.Sqrt(max(1-shared[k], v1, 1-v1)), root.Row(k))
	}
	// Turning back undoes the signs and the order that the eigenvectors happened to have.
	return g.Product(axes, g.Product(turn, root))
}

// deviations are normal draws with the covariance, since no multipliers give a difference of variances.
func (v twoWayVariance) deviations(paths int) dense.Matrix {
	terms := len(v.first.Estimate)
	draws := normalDraws(terms, paths, v.first.Seed)
	return v.first.plan.ops.ProductT(v.root(dense.Identity(terms)), draws)
}
