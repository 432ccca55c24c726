package bootpath_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

// A quantile's Hessian is a kernel estimate, so it has no exact oracle. These tests take the density apart from the rest.

// quantileSandwich returns the oracle at the vertex nearest to the estimate, and requires that vertex to be the minimum.
// Its influence is that of a density of one.
func quantileSandwich(t *testing.T, rows bootpath.Rows, estimate []float64) *sandwich {
	t.Helper()
	samples, d := quantile.samples(rows), len(estimate)
	sizes, order := make([]float64, len(samples)), make([]int, len(samples))
	for i, s := range samples {
		sizes[i] = math.Abs(s.y - s.u(estimate))
	}
	floats.Argsort(sizes, order)
	x, y := mat.NewDense(d, d, nil), make([]float64, d)
	for j, s := range picked(samples, order[:d]) {
		x.SetRow(j, s.x)
		y[j] = s.y - s.offset
	}
	var theta, balance mat.VecDense
	noError(t, theta.SolveVec(x, vector(y)))
	// The rows on the fit take the scores that balance all the others. From here on, y holds a row's score.
	noError(t, balance.SolveVec(x.T(), vector(quantile.totalGradient(cells(&theta), picked(samples, order[d:])))))
	for rank, i := range order {
		s := &samples[i]
		if s.y = indicator(s.u(cells(&theta)) > s.y) - tau; rank < d {
			s.y = -balance.AtVec(rank) / s.weight
			wantNear(t, "the score of a row on the fit", []float64{s.y}, []float64{0.5 - tau}, 0.5)
		}
	}
	leastSquares := reference{
		gradient: func(g, _ []float64, s sample) { floats.ScaleTo(g, s.y, s.x) },
		hessian:  func(h *mat.SymDense, _ []float64, s sample) { addSquare(h, s.weight*s.weight, s.x) },
	}
	o := leastSquares.sandwichAt(cells(&theta), samples, leastSquares.hessianOfRows(estimate, samples))
	o.maxDF = min(o.maxDF, math.Sqrt(tau*(1-tau)*float64(len(samples)*d)))
	design, n := *o, float64(len(samples))
	o.termDF = func(combination []float64) float64 {
		white, _ := design.effects(combination)
		share := min(1, 3*(design.bellMcCaffrey(white)+1)/float64(len(o.units)))
		return math.Sqrt(tau * (1 - tau) * share * n * max(1, share*float64(d)))
	}
	return o
}

// The replicates are linear in the corrected scores, so they give the engine's Hessian away.
func TestQuantilesMatchTheOracleButForTheDensity(t *testing.T) {
	for name, e := range map[string]extras{"plain": {}, "weights": {weights: true, offsets: true}, "clusters": {weights: true, clusters: 9}} {
		t.Run(name, func(t *testing.T) {
			rows := quantile.rows(301, e)
			eachBackend(t, bootpath.Config{Paths: 100}, func(t *testing.T, cfg bootpath.Config) {
				got := fit(t, quantile.model, rows, cfg)
				o := quantileSandwich(t, rows, got.Estimate)
				var change mat.Dense
				noError(t, change.Solve(o.deviations(cfg), deviationsOf(got)))
				o.influence = product(change.T(), o.influence)
				// The loss is smoothed, so the scores of the rows on the fit are only near those of the vertex.
				// A replicate takes the error of each such row whole, and a standard error only its share of the squares.
				want := o.answers(t, cfg)
				want.checkAllButReplicates(t, got, 0.005)
				want.check(t, got, 0.02)
			})
		})
	}
}

// The density is as noisy as a variance from the rows within a bandwidth, however many rows there are.
func TestAQuantileHasFewDegreesOfFreedom(t *testing.T) {
	rows := bootpath.Rows{Y: quantile.rows(900, extras{}).Y}
	cfg := bootpath.Config{Paths: 20, Warmup: 300}
	for _, got := range []*bootpath.Result{fit(t, models.Quantile{Tau: 0.5}, rows, cfg), resultOf(t, streamOf(t, models.Quantile{Tau: 0.5}, rows, cfg))} {
		wantNear(t, "TermDF", got.TermDF, []float64{math.Sqrt(0.25 * 900)}, 1e-12)
	}
}

// trueQuantileErrors knows that the noise is a standard normal.
func trueQuantileErrors(rows bootpath.Rows) (se []float64) {
	inverse := inverseOf(linear.hessianOfRows(linear.truth, linear.samples(rows)))
	for j := range linear.truth {
		se = append(se, math.Sqrt(tau*(1-tau)*inverse.At(j, j))/distuv.UnitNormal.Prob(distuv.UnitNormal.Quantile(tau)))
	}
	return se
}

// One table's estimate of the density is too noisy to show a small bias.
func TestQuantileStandardErrorsAreUnbiased(t *testing.T) {
	skipIfShort(t)
	ratios := map[string][]float64{}
	for seed := range uint64(40) {
		rows, cfg := quantile.rows(4000, extras{seed: seed}), bootpath.Config{Paths: 20, Warmup: 1000}
		for name, res := range map[string]*bootpath.Result{
			"table":  fit(t, quantile.model, rows, cfg),
			"stream": resultOf(t, streamOf(t, quantile.model, rows, cfg)),
			"shards": fitShards(t, quantile.model, span(rows, 0, 1000), cut(rows, 2, false), cfg),
		} {
			ratios[name] = append(ratios[name], floats.DivTo(res.SE, res.SE, trueQuantileErrors(rows))...)
		}
	}
	for name, r := range ratios {
		mean, deviation := stat.MeanStdDev(r, nil)
		if t.Logf("%s: mean %.3f, deviation %.3f", name, mean, deviation); !(math.Abs(mean-1) < 0.03 && deviation < 0.09) {
			t.Errorf("%s: the ratios to the true error run from %.2f to %.2f", name, slices.Min(r), slices.Max(r))
		}
	}
}
