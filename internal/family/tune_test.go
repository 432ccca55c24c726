package family

import (
	"errors"
	"fmt"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

// These tests make the solver's Progress by hand, since rows reach some of these states only by rounding.

var (
	// Tune never calls the gradient.
	byGradient = Loss{Gradient: func(_, _, _ []float64, _ float64) {}}
	median     = Loss{Vector: VectorScore{Shape: kernel.Positive, Gain: 1, Target: 0.5, Residual: true}}
	ownHuber   = Loss{Vector: VectorScore{Shape: kernel.Clip, Gain: 1, Residual: true}}
)

func eachFamily(t *testing.T, loss Loss, test func(*testing.T, Family)) {
	t.Helper()
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) { test(t, New(loss, false, kernel.For[float64](b))) })
}

func twoByTwo(cells ...float64) dense.Matrix {
	return dense.Clone(dense.View(mat.NewDense(2, 2, cells)))
}

// solved returns a converged point of two coefficients. The scores have the variance 1 along the first axis.
func solved(secondVariance float64) *Progress {
	const n = 100
	totals := &Totals{Counts: Counts{Rows: n, Weight: n, Noise: n * (1 + secondVariance)}, Gradient: dense.Vector(2),
		Hessian: twoByTwo(n, 0, 0, n), ScoreSquares: twoByTwo(n, 0, 0, n*secondVariance)}
	return &Progress{Totals: totals, Basis: dense.Identity(2), HeldRows: n, Converged: true, Definite: true, Drift: 1, Growth: 1,
		LeadingTerms: func(change []float64) string { return fmt.Sprint(change) }}
}

func TestAValleyHasNeitherGradientNorCurvature(t *testing.T) {
	// Whitening a curvature that is only rounding makes a very long axis, along which the coefficients cancel.
	flat := twoByTwo(1, 1e6, 0, -1e6)
	eachFamily(t, byGradient, func(t *testing.T, f Family) {
		for name, c := range map[string]struct {
			basis    dense.Matrix
			variance float64
			want     error
		}{
			"a valley":                    {flat, 0, fault.ErrNoMinimum},
			"nearly collinear terms":      {flat, 1, nil},
			"a term that fits exactly":    {dense.Identity(2), 0, nil},
			"such a term in a small unit": {twoByTwo(1, 0, 0, 1e-6), 0, nil},
		} {
			p := solved(c.variance)
			p.Basis = c.basis
			if action, err := f.Tune(new(Tuning), p); action != Stop || !errors.Is(err, c.want) {
				t.Errorf("%s: got action %d and the error %v, want a stop and %v", name, action, err, c.want)
			}
		}
	})
}

// skewed returns a solved point whose Jacobian is far from symmetric.
func skewed(secondVariance float64) *Progress {
	p := solved(secondVariance)
	p.Totals.Hessian.Row(0)[1], p.Totals.Hessian.Row(1)[0] = p.Totals.Weight/2, -p.Totals.Weight/2
	return p
}

func TestEquationsAreMixedOnlyIfTheyStaySkewOnWhiteAxes(t *testing.T) {
	eachFamily(t, byGradient, func(t *testing.T, f Family) {
		var tuning Tuning
		for round, wantMixed := range []bool{false, false, true} {
			action, err := f.Tune(&tuning, skewed(1))
			if mixed := tuning.Mixing.Cols > 0; err != nil || action != Remeasure || mixed != wantMixed {
				t.Errorf("round %d: got action %d, mixed %t and the error %v, want another pass and mixed %t", round, action, mixed, err, wantMixed)
			}
		}
	})
}

func TestSkewAlongADirectionWithoutGradientsIsIgnored(t *testing.T) {
	eachFamily(t, byGradient, func(t *testing.T, f Family) {
		for _, variance := range []float64{0, 1e-20} {
			if action, err := f.Tune(new(Tuning), skewed(variance)); action != Stop || err != nil {
				t.Errorf("variance %g: got action %d and the error %v, want a stop", variance, action, err)
			}
		}
	})
}

// The totals of forgotten rows are those of the old mixture, and cannot be added to those of another.
func TestTheMixtureIsKeptOnceRowsAreForgotten(t *testing.T) {
	eachFamily(t, byGradient, func(t *testing.T, f Family) {
		for _, forgotten := range []bool{false, true} {
			tuning := Tuning{Mixing: dense.Identity(2)}
			f.Resume(&tuning, forgotten)
			_, err := f.Tune(&tuning, skewed(1))
			if kept := dense.IsIdentity(tuning.Mixing); err != nil || kept != forgotten {
				t.Errorf("forgotten is %t, but kept is %t, with the error %v", forgotten, kept, err)
			}
		}
	})
}

func TestADensityThatKeepsGrowingOnTiesIsAMassPoint(t *testing.T) {
	const last = maxBandwidthRounds - 1
	eachFamily(t, median, func(t *testing.T, f Family) {
		for name, c := range map[string]struct {
			tuning Tuning
			growth float64
			action Action
			want   error
		}{
			"growing on ties":      {Tuning{Rounds: last, Tied: true}, 2, Stop, fault.ErrMassPoint},
			"with rounds to go":    {Tuning{Rounds: last - 1, Tied: true}, 2, Remeasure, nil},
			"falling on ties":      {Tuning{Rounds: last, Tied: true}, 0.5, Stop, nil},
			"growing without ties": {Tuning{Rounds: last}, 2, Remeasure, nil},
			"growing on a grid":    {Tuning{Rounds: last, Tied: true, Grid: 1}, 2, Remeasure, nil},
		} {
			p := solved(1)
			c.tuning.Bandwidth, p.Drift, p.Growth = 1, 2, c.growth
			if action, err := f.Tune(&c.tuning, p); action != c.action || !errors.Is(err, c.want) {
				t.Errorf("%s: got action %d and the error %v, want %d and %v", name, action, err, c.action, c.want)
			}
		}
	})
}

func TestHubersThresholdMustSettleAboveZero(t *testing.T) {
	eachFamily(t, ownHuber, func(t *testing.T, f Family) {
		for name, c := range map[string]struct {
			// next is the threshold that the residuals call for, after a fit with the threshold k.
			next func(k float64) float64
			want error
		}{
			"steady":            {func(float64) float64 { return 0.5 }, nil},
			"in a narrow cycle": {func(k float64) float64 { return 1.999 - k }, nil},
			"zero":              {func(float64) float64 { return 0 }, fault.ErrMassPoint},
			"steady rounding":   {func(float64) float64 { return 1e-15 }, fault.ErrMassPoint},
			// This one is still far above rounding when the rounds run out.
			"falling slowly": {func(k float64) float64 { return 0.9 * k }, fault.ErrMassPoint},
		} {
			tuning, action, err := Tuning{K: 1, Scale: 1}, Remeasure, error(nil)
			for round := 0; round < maxThresholdRounds && action == Remeasure; round++ {
				p := solved(1)
				p.Totals.Residuals = new(Histogram)
				p.Totals.Residuals.add([]float64{c.next(tuning.K) / thresholdPerMedian}, dense.One, 1)
				action, err = f.Tune(&tuning, p)
			}
			if action != Stop || !errors.Is(err, c.want) {
				t.Errorf("%s: got action %d and the error %v at the threshold %g, want a stop and %v", name, action, err, tuning.K, c.want)
			}
		}
	})
}
