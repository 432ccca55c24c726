package bootpath_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath"
)

// meanGradient sets g to the weighted mean of the samples' gradients.
func (ref reference) meanGradient(g, theta []float64, samples []sample) {
	one, weight := make([]float64, len(g)), 0.0
	clear(g)
	for _, s := range samples {
		ref.gradient(one, theta, s)
		floats.AddScaled(g, s.weight, one)
		weight += s.weight
	}
	floats.Scale(1/weight, g)
}

func (ref reference) meanLoss(theta []float64, samples []sample) float64 {
	var sum, weight float64
	for _, s := range samples {
		sum, weight = sum+s.weight*ref.loss(theta, s), weight+s.weight
	}
	return sum / weight
}

func (ref reference) jacobian(theta []float64, samples []sample) *mat.Dense {
	out := mat.NewDense(len(theta), len(theta), nil)
	fd.Jacobian(out, func(g, at []float64) { ref.meanGradient(g, at, samples) }, theta, &fd.JacobianSettings{Formula: fd.Central})
	return out
}

// exact returns the estimates of an ordinary fit, with sandwich standard errors.
func (ref reference) exact(t *testing.T, rows bootpath.Rows) *bootpath.Result {
	t.Helper()
	samples := ref.samples(rows)
	solve := ref.newton
	if ref.name == quantile.name {
		solve = solveQuantile
	}
	theta, bread := solve(t, samples)
	d, n := len(theta), float64(len(samples))

	// A row without a cluster is a cluster of its own.
	sums, g, weight := map[bootpath.ClusterKey][]float64{}, make([]float64, d), 0.0
	for i, s := range samples {
		if rows.Cluster == nil {
			s.cluster = bootpath.Key(i)
		}
		if sums[s.cluster] == nil {
			sums[s.cluster] = make([]float64, d)
		}
		ref.gradient(g, theta, s)
		floats.AddScaled(sums[s.cluster], s.weight, g)
		weight += s.weight
	}
	meat := mat.NewSymDense(d, nil)
	for _, sum := range sums {
		meat.SymRankOne(meat, 1/(weight*weight), mat.NewVecDense(d, sum))
	}
	var inverse, sandwich mat.Dense
	noError(t, inverse.Inverse(bread))
	sandwich.Product(&inverse, meat, inverse.T())
	correction := n / (n - float64(d))
	if k := float64(len(sums)); rows.Cluster != nil {
		correction = k / (k - 1)
	}
	res := &bootpath.Result{Estimate: theta}
	for j := range d {
		res.SE = append(res.SE, math.Sqrt(correction*sandwich.At(j, j)))
	}
	return res
}

// newton returns the root of the mean gradient that is near the truth, and the Jacobian there.
func (ref reference) newton(t *testing.T, samples []sample) ([]float64, *mat.Dense) {
	theta, g := slices.Clone(ref.truth), mat.NewVecDense(len(ref.truth), nil)
	for range 50 {
		jacobian := ref.jacobian(theta, samples)
		ref.meanGradient(g.RawVector().Data, theta, samples)
		var step mat.VecDense
		noError(t, step.SolveVec(jacobian, g))
		if floats.Sub(theta, step.RawVector().Data); step.Norm(2) < 1e-8 {
			return theta, jacobian
		}
	}
	t.Fatal("the reference fit did not converge")
	return nil, nil
}

// solveQuantile is Hunter and Lange's reweighted least squares. The curvature
// is the true one, of a normal noise whose spread is read from the residuals.
func solveQuantile(t *testing.T, samples []sample) ([]float64, *mat.Dense) {
	d := len(quantile.truth)
	theta := slices.Clone(quantile.truth)
	moments := func(factor func(sample) float64) *mat.Dense {
		sum := mat.NewDense(d, d, nil)
		for _, s := range samples {
			f := s.weight * factor(s)
			for j, v := range s.x {
				floats.AddScaled(sum.RawRowView(j), f*v, s.x)
			}
		}
		return sum
	}
	for range 300 {
		closeness := func(s sample) float64 { return 1 / (1e-7 + math.Abs(s.y-s.u(theta))) }
		right := make([]float64, d)
		for _, s := range samples {
			floats.AddScaled(right, s.weight*(closeness(s)*(s.y-s.offset)+2*tau-1), s.x)
		}
		noError(t, mat.NewVecDense(d, theta).SolveVec(moments(closeness), mat.NewVecDense(d, right)))
	}
	var residuals, weights []float64
	for _, s := range samples {
		residuals, weights = append(residuals, s.y-s.u(theta)), append(weights, s.weight)
	}
	density := distuv.UnitNormal.Prob(distuv.UnitNormal.Quantile(tau)) / stat.StdDev(residuals, nil) / floats.Sum(weights)
	return theta, moments(func(sample) float64 { return density })
}

func TestDerivativesMatchFiniteDifferences(t *testing.T) {
	eachReference(t, func(t *testing.T, ref reference) {
		if ref.name == quantile.name {
			t.Skip("its loss is not smooth")
		}
		rows := ref.rows(300, extras{weights: true, offsets: true})
		samples, theta := ref.samples(rows), ref.start
		if ref.loss == nil {
			// Oja's rule is no gradient, and its Jacobian is symmetric only where it rests.
			theta = ref.exact(t, rows).Estimate
		}
		gradient := make([]float64, len(theta))
		if ref.meanGradient(gradient, theta, samples); ref.loss != nil {
			slopes := fd.Gradient(nil, func(at []float64) float64 { return ref.meanLoss(at, samples) }, theta, &fd.Settings{Formula: fd.Central})
			wantNear(t, "the reference's gradient", gradient, slopes, 1e-8)
		}
		eachBackend(t, bootpath.Config{Start: theta}, func(t *testing.T, cfg bootpath.Config) {
			g, hessian, err := bootpath.Derivatives(ref.model, rows, cfg)
			noError(t, err)
			wantNear(t, "gradient", g, gradient, 1e-12)
			tolerance := 1e-7 // the error of a central difference
			if ref.name == huber.name {
				tolerance = 0.01 // the engine gives a row beyond K up to 0.02 of the curvature within
			}
			wantNear(t, "Hessian", mat.DenseCopyOf(hessian).RawMatrix().Data, ref.jacobian(theta, samples).RawMatrix().Data, tolerance)
		})
	})
}
