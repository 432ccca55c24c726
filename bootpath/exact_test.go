package bootpath_test

import (
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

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
		analytic, weight := cells(ref.totalHessian(theta, samples)), floats.Sum(rows.Weight)
		// Beyond its threshold, Huber's curvature is a convention and no derivative.
		if floats.Scale(1/weight, analytic); ref.name != huber.name {
			wantNear(t, "the reference's Hessian", analytic, cells(ref.jacobian(theta, samples)), 1e-7)
		}
		eachBackend(t, bootpath.Config{Start: theta}, func(t *testing.T, cfg bootpath.Config) {
			g, hessian, err := bootpath.Derivatives(ref.model, rows, cfg)
			noError(t, err)
			wantNear(t, "gradient", g, gradient, 1e-12)
			wantNear(t, "Hessian", cells(hessian), analytic, max(1e-12, ref.differenceError()))
		})
	})
}
