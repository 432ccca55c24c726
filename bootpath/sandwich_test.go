package bootpath_test

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
)

// This file is the oracle of automatic mode. It writes out HC2 and CR2 with a
// dense matrix for every unit, and shares no code with the engine.

// A sandwich is an exact fit. Its vectors are in coordinates where the information is the identity.
type sandwich struct {
	theta []float64
	// influence turns a score into minus its change to the coefficients.
	influence *mat.Dense
	units     []unit
	even      bool
	maxDF     float64
	// termDF, if not nil, is a further limit for each combination.
	termDF func(combination []float64) float64
}

// A unit is a cluster, or a row if there are none.
type unit struct {
	key     uint64
	samples []sample
	// share is A. root is (I - A)^(-1/2), but zero in the directions with the
	// eigenvalue 1, onto which determined projects.
	share, root, determined *mat.Dense
	// score is root times the sum of the gradients.
	score []float64
}

func cells(m mat.Matrix) []float64 { return mat.DenseCopyOf(m).RawMatrix().Data }

func product(factors ...mat.Matrix) *mat.Dense {
	out := factors[0]
	for _, m := range factors[1:] {
		var next mat.Dense
		next.Mul(out, m)
		out = &next
	}
	return out.(*mat.Dense)
}

func times(m *mat.Dense, v []float64) []float64 {
	out := make([]float64, m.RawMatrix().Rows)
	for i := range out {
		out[i] = floats.Dot(m.RawRowView(i), v)
	}
	return out
}

func identity(n int) *mat.Dense {
	return mat.DenseCopyOf(mat.NewDiagDense(n, slices.Repeat([]float64{1}, n)))
}

// spectral factorises a symmetric matrix. What it returns applies a function to the eigenvalues.
func spectral(m mat.Matrix) func(f func(float64) float64) *mat.Dense {
	n, _ := m.Dims()
	var eigen mat.EigenSym
	var vectors mat.Dense
	if !eigen.Factorize(mat.NewSymDense(n, cells(m)), true) {
		panic("the oracle's matrix has no eigenvectors")
	}
	eigen.VectorsTo(&vectors)
	return func(f func(float64) float64) *mat.Dense {
		scaled := mat.DenseCopyOf(vectors.T())
		for j, value := range eigen.RawValues() {
			floats.Scale(f(value), scaled.RawRowView(j))
		}
		return product(&vectors, scaled)
	}
}

func inverseOf(m mat.Matrix) *mat.Dense {
	return spectral(m)(func(v float64) float64 { return 1 / v })
}

func totalWeight(samples []sample) (sum float64) {
	for _, s := range samples {
		sum += s.weight
	}
	return sum
}

func (ref reference) totalGradient(theta []float64, samples []sample) []float64 {
	g := make([]float64, len(theta))
	ref.meanGradient(g, theta, samples)
	return floats.ScaleTo(g, totalWeight(samples), g)
}

func (ref reference) hessianOfRows(theta []float64, samples []sample) *mat.SymDense {
	h := mat.NewSymDense(len(theta), nil)
	for _, s := range samples {
		ref.hessian(h, theta, s)
	}
	return h
}

func (ref reference) totalHessian(theta []float64, samples []sample) *mat.SymDense {
	h := ref.hessianOfRows(theta, samples)
	if ref.penaltyCurvature != nil {
		addToDiagonal(h, 1, func(j int) float64 { return totalWeight(samples) * ref.penaltyCurvature(theta[j]) })
	}
	return h
}

// newton returns the root of the gradient that is near the truth. Further columns start at zero.
func (ref reference) newton(t testing.TB, samples []sample) []float64 {
	t.Helper()
	theta := append(slices.Clone(ref.truth), make([]float64, max(0, len(samples[0].x)-len(ref.truth)))...)
	for range 100 {
		step := times(inverseOf(ref.totalHessian(theta, samples)), ref.totalGradient(theta, samples))
		size := floats.Norm(step, math.Inf(1))
		if floats.AddScaled(theta, -1/max(1, size), step); size < 1e-11 {
			return theta
		}
	}
	t.Fatal("the oracle did not converge")
	return nil
}

func unitsOf(samples []sample) (units []unit) {
	places := map[uint64]int{}
	for i, s := range samples {
		key := cmp.Or(s.cluster.Hash(), uint64(i))
		if _, seen := places[key]; !seen {
			places[key], units = len(units), append(units, unit{key: key})
		}
		units[places[key]].samples = append(units[places[key]].samples, s)
	}
	return units
}

// sandwich fits a smooth model.
func (ref reference) sandwich(t testing.TB, rows bootpath.Rows) *sandwich {
	t.Helper()
	samples := ref.samples(rows)
	theta := ref.newton(t, samples)
	return ref.sandwichAt(theta, samples, ref.totalHessian(theta, samples))
}

// sandwichAt takes the information to be the Hessian.
func (ref reference) sandwichAt(theta []float64, samples []sample, information mat.Matrix) *sandwich {
	toWhite, weight := spectral(information)(func(v float64) float64 { return 1 / math.Sqrt(v) }), totalWeight(samples)
	o := &sandwich{theta, toWhite, unitsOf(samples), ref.evenShares, float64(len(samples) - len(theta)), nil}
	for k := range o.units {
		u := &o.units[k]
		if u.share = product(toWhite, ref.hessianOfRows(theta, u.samples), toWhite); o.even {
			share := totalWeight(u.samples) / weight
			if u.samples[0].cluster.Hash() != 0 {
				share = float64(len(u.samples)) / float64(len(samples)) // a cluster's goes by its rows
			}
			u.share.Scale(share, identity(len(theta)))
		}
		const one = 1 - 1e-9
		apply := spectral(u.share)
		u.root = apply(func(v float64) float64 { return indicator(v < one) / math.Sqrt(1-min(v, one)) })
		u.determined = apply(func(v float64) float64 { return indicator(v >= one) })
		u.score = times(u.root, times(toWhite, ref.totalGradient(theta, u.samples)))
	}
	return o
}

// effects returns each unit's t for the combination, whose squares add up to the variance.
func (o *sandwich) effects(combination []float64) (white, effects []float64) {
	white = times(mat.DenseCopyOf(o.influence.T()), combination)
	for _, u := range o.units {
		effects = append(effects, floats.Dot(white, u.score))
	}
	return white, effects
}

// spread returns the standard error and the degrees of freedom of a
// combination. They are infinite and zero if it has no interval.
func (o *sandwich) spread(combination []float64) (se, df float64) {
	a, effects := o.effects(combination)
	var second, fourth, determined float64
	count := float64(len(o.units))
	for k, u := range o.units {
		square := effects[k] * effects[k]
		second, fourth = second+square, fourth+square*square
		determined += floats.Dot(a, times(u.determined, a)) / floats.Dot(a, a)
	}
	if determined > 0.1 {
		return math.Inf(1), 0
	}
	if df = min(o.bellMcCaffrey(a), 2/max(0, fourth/(second*second)-1/count), count-1, o.maxDF); o.termDF != nil {
		df = min(df, o.termDF(combination))
	}
	return math.Sqrt(second / (1 - determined)), max(1, df)
}

// bellMcCaffrey takes a combination in white coordinates.
func (o *sandwich) bellMcCaffrey(a []float64) float64 {
	var mean, variance, evenSquares float64
	outer := mat.NewSymDense(len(a), nil)
	for _, u := range o.units {
		p := times(u.root, a)
		b := times(u.share, p)
		q, length := floats.Dot(p, b), floats.Dot(b, b)
		mean, variance = mean+q-length, variance+q*q-2*q*length
		addSquare(outer, 1, b)
		evenSquares += float64(len(u.samples) * len(u.samples))
	}
	if o.even {
		// Even shares count as the effective number of units, by their rows.
		return math.Pow(o.maxDF+float64(len(a)), 2) / evenSquares
	}
	return mean * mean / (variance + floats.Dot(cells(outer), cells(outer)))
}

// resultFor describes the combinations in the rows of a.
func (o *sandwich) resultFor(a *mat.Dense) *bootpath.Result {
	res := &bootpath.Result{Estimate: times(a, o.theta)}
	for j := range res.Estimate {
		se, df := o.spread(a.RawRowView(j))
		res.SE, res.TermDF = append(res.SE, se), append(res.TermDF, df)
	}
	return res
}

func (o *sandwich) result() *bootpath.Result { return o.resultFor(identity(len(o.theta))) }

// exact returns the oracle's estimates, standard errors and degrees of freedom.
func (ref reference) exact(t testing.TB, rows bootpath.Rows) *bootpath.Result {
	t.Helper()
	return ref.sandwich(t, rows).result()
}

// covariance is that of the combinations in the rows of a. One without an interval has zeros beside its infinite variance.
func (o *sandwich) covariance(a *mat.Dense) *mat.Dense {
	se := o.resultFor(a).SE
	scaled := mat.NewDense(len(se), len(o.units), nil)
	for j := range se {
		if _, effects := o.effects(a.RawRowView(j)); !math.IsInf(se[j], 1) {
			floats.ScaleTo(scaled.RawRowView(j), se[j]/floats.Norm(effects, 2), effects)
		}
	}
	cov := product(scaled, scaled.T())
	for j := range se {
		cov.Set(j, j, se[j]*se[j])
	}
	return cov
}

// wald tests that a theta is null. The hypotheses are made uncorrelated in
// their order, and Hotelling's F takes the harmonic mean of their degrees of freedom.
func (o *sandwich) wald(t testing.TB, a *mat.Dense, null []float64) (statistic, p float64) {
	t.Helper()
	var cholesky mat.Cholesky
	var root mat.TriDense
	if !cholesky.Factorize(mat.NewSymDense(len(null), cells(o.covariance(a)))) {
		t.Fatal("the hypotheses repeat one another")
	}
	cholesky.LTo(&root)
	noError(t, root.InverseTri(&root))
	gaps := times(mat.DenseCopyOf(&root), floats.SubTo(make([]float64, len(null)), times(a, o.theta), null))
	statistic, q, noise := floats.Dot(gaps, gaps), float64(len(null)), 0.0
	for _, df := range o.resultFor(product(&root, a)).TermDF {
		noise += 1 / df
	}
	df := max(q, q/noise)
	return statistic, distuv.F{D1: q, D2: df - q + 1}.Survival(statistic * (df - q + 1) / (df * q))
}

// deviations returns -Σ (w - 1) H⁻¹ S for each path, one to a row.
func (o *sandwich) deviations(cfg bootpath.Config) *mat.Dense {
	multipliers, sums := kernel.NewMultipliers(cfg.Multiplier, cfg.Seed, cfg.Paths+1), mat.NewDense(cfg.Paths, len(o.theta), nil)
	for b := range cfg.Paths {
		for _, u := range o.units {
			floats.AddScaled(sums.RawRowView(b), 1-multipliers.At(u.key, b+1), u.score)
		}
	}
	return product(sums, o.influence.T())
}
