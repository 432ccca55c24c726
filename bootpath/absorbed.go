package bootpath

import (
	"cmp"
	"context"
	"math"
	"sync"

	"github.com/sgdboot/sgdboot/bootpath/internal/absorb"
	"github.com/sgdboot/sgdboot/bootpath/internal/census"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/plain"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/kernel"
)

// A Factor gives every row a level, each of which has an effect of its own.
type Factor struct {
	Name string
	// Level holds each row's, numbered from zero and below [MaxLevels].
	Level []int32
	// Levels, if not nil, names the levels. Otherwise their numbers do.
	Levels []string
}

// MaxLevels limits those of an absorbed factor.
const MaxLevels = 1 << 24

// An Absorbed is a fit beside factors. Its Result has a coefficient for each column of X, and no intercept.
// It cannot Predict, and its replicates are normal draws with the slopes' covariance.
type Absorbed struct {
	*Result
	factors []Factor
	fit     *absorb.Fit
}

// FitAbsorbed fits a linear or Poisson model with an effect for every level of some factors, as if each level
// had a column. Its time and memory follow the rows, however many levels there are. A column that the
// factors determine is dropped. Its errors are corrected for the leverage of the factors too.
func FitAbsorbed(ctx context.Context, model Model, table Rows, factors []Factor, cfg Config) (*Absorbed, error) {
	cfg.Engine, cfg.NoIntercept = cmp.Or(cfg.Engine, ExactEngine), false
	p, err := planFor(ctx, model, table, cfg)
	if err != nil {
		return nil, err
	}
	if err := table.checkLengths(len(table.Y)); err != nil {
		return nil, err
	}
	second := table.SecondCluster
	if table.SecondCluster = nil; hasKeys(second) {
		if err := checkBothKeys(table.Cluster, second, len(table.Y), 0); err != nil {
			return nil, err
		}
	}
	problem, err := p.absorbedProblem(&table, factors)
	if err != nil {
		return nil, err
	}
	a := new(Absorbed)
	if a.fit, err = problem.Solve(ctx); err != nil {
		return nil, err
	}
	for _, f := range factors {
		a.factors = append(a.factors, Factor{Name: f.Name, Levels: append([]string(nil), f.Levels...)})
	}
	slopesBy := func(g grouping) (*Result, error) {
		setClusters(problem.Rows, g.keys(table.Cluster, second, new([]ClusterKey)))
		return p.slopesResult(ctx, a.fit, problem.Rows)
	}
	if hasKeys(second) {
		a.Result, err = eachGrouping(slopesBy)
	} else {
		a.Result, err = slopesBy(oneWay)
	}
	if err != nil {
		return nil, err
	}
	return a, nil
}

func (p *plan) slopesResult(ctx context.Context, fit *absorb.Fit, b *rows.Block) (*Result, error) {
	if b.Clustered {
		fit.SetClusters(b.Keys)
	}
	errors, err := fit.Errors(ctx)
	if err != nil {
		return nil, err
	}
	r := p.newResult(fit.Slopes, new(census.Census))
	for i := range b.Len() {
		if b.WeightOf(i) > 0 {
			r.N++
		}
	}
	r.Names, r.Dropped, r.Clusters, r.Precision, r.isCombined = r.Names[1:], fit.Dropped, int64(fit.Clusters()), 64, true
	v := slopeVariance{p.ops, errors, fit.Dropped, fit.Separated}
	r.variance, r.deviations = v, sync.OnceValue(func() dense.Matrix { return v.draw(r.Paths, r.Seed) })
	return r, r.describeTerms()
}

// checkAbsorbs refuses what has no fit with absorbed factors.
func (p *plan) checkAbsorbs() error {
	loss, v := &p.loss, &p.loss.Vector
	isPlain := loss.IsRegression() && loss.Score == nil && !loss.ActsOnTheta() && v.Target == 0
	switch {
	case p.cfg.Engine != ExactEngine || p.given.Start != nil:
		return fault.Because(ErrConfig, "absorbed factors are solved exactly, so they take neither the SGD engine nor a Start")
	case loss.Outcome == rows.Binary:
		return fault.Because(ErrConfig, "%s cannot absorb factors, because effects from few rows a level bias its slopes; "+
			"fit a linear model, or give the levels columns if each has many rows", loss.Name)
	case !isPlain || v.Shape != kernel.Identity && (v.Shape != kernel.Exp || v.Residual || loss.Outcome == rows.Real):
		return fault.Because(ErrConfig, "%s cannot absorb factors; only the linear and Poisson models can, without a penalty", loss.Name)
	}
	return nil
}

func (p *plan) absorbedProblem(table *Rows, factors []Factor) (*absorb.Problem, error) {
	b, err := p.blockOf(table, p.loss.Outcome)
	if err = cmp.Or(p.checkAbsorbs(), err); err == nil {
		b, err = denseRows(b, 0, new([]float64))
	}
	if err == nil {
		err = (&rows.Checker{Rules: p.rules, Ops: p.ops.Ops}).Check(&b, 0, new(rows.Conventions))
	}
	switch {
	case err != nil:
		return nil, err
	case len(factors) == 0:
		return nil, fault.Because(ErrConfig, "there is no factor to absorb")
	case b.Len() >= math.MaxInt32:
		return nil, fault.Because(ErrShape, "%d rows; with absorbed factors the limit is %d", b.Len(), math.MaxInt32-1)
	}
	problem := &absorb.Problem{Ops: p.ops, Rows: &b, IsPoisson: p.loss.Vector.Shape == kernel.Exp, Seed: p.cfg.Seed}
	for _, f := range factors {
		levels, err := f.countLevels(b.Len())
		if err != nil {
			return nil, err
		}
		problem.Factors = append(problem.Factors, absorb.Factor{Level: f.Level, Levels: levels})
	}
	return problem, nil
}

func (f *Factor) countLevels(count int) (int, error) {
	if len(f.Level) != count {
		return 0, fault.Because(ErrShape, "the factor %s has %d elements for %d rows", plain.Text(f.Name), len(f.Level), count)
	}
	levels, limit := len(f.Levels), MaxLevels
	if levels > 0 {
		limit = min(limit, levels)
	}
	for i, level := range f.Level {
		if level < 0 || int(level) >= limit {
			return 0, &DataError{Row: i, Column: f.Name, Feature: -1, Value: float64(level), Err: fault.Because(ErrShape, "a level is from 0 to %d", limit-1)}
		}
		levels = max(levels, int(level)+1)
	}
	return levels, nil
}

// slopeVariance gives a combination the fewest degrees of freedom of its slopes.
type slopeVariance struct {
	ops dense.Algebra
	*absorb.Errors
	dropped, separated []int
}

func (v slopeVariance) of(a dense.Matrix) []spread {
	if a.Rows == 0 {
		return nil
	}
	a = writtenOut(a)
	spreads := make([]spread, a.Rows)
	for i, variance := range v.ops.Variances(a, v.Covariance) {
		s := spread{SE: math.Sqrt(max(0, variance)), DF: math.Inf(1)}
		for j, factor := range a.Row(i) {
			switch {
			case factor == 0 || isListed(v.dropped, j):
			case isListed(v.separated, j):
				s.DF, s.why = 0, whySeparated
			default:
				s.DF = min(s.DF, v.DF[j])
			}
		}
		if s.rowsDF = s.DF; s.DF == 0 {
			s = spread{Undetermined: true, why: s.why}
		}
		spreads[i] = s
	}
	return spreads
}

func (v slopeVariance) covariance(a dense.Matrix, spreads []spread) dense.Matrix {
	return scaledTo(v.ops.Congruent(v.Covariance, dense.Transposed(a)), spreads)
}

// draw returns normal deviations with the covariance.
func (v slopeVariance) draw(paths int, seed uint64) dense.Matrix {
	normals := normalDraws(len(v.DF), paths, seed)
	// The root is that of the correlations, since the slopes may be in very unequal units.
	inverse, deviations := dense.New(normals.Rows, normals.Rows), dense.New(normals.Rows, normals.Rows)
	for j := range normals.Rows {
		if variance := v.Covariance.Row(j)[j]; variance > 0 {
			deviations.Row(j)[j], inverse.Row(j)[j] = math.Sqrt(variance), 1/math.Sqrt(variance)
		}
	}
	return v.ops.Product(v.ops.Product(deviations, v.ops.Power(v.ops.Congruent(v.Covariance, inverse), 0.5)), normals)
}
