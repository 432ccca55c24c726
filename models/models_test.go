package models_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
	"github.com/sgdboot/sgdboot/models"
)

func repeated(n int, values ...float64) []float64 {
	out := make([]float64, n)
	for i := range out {
		out[i] = values[i%len(values)]
	}
	return out
}

// Package bootpath checks each model against an oracle. These fits can be done by hand.
func TestFitsWithClosedForms(t *testing.T) {
	const n = 120
	signs, counting := mat.NewDense(n, 1, repeated(n, 1, -1)), floats.Span(make([]float64, n+1), 0, n)
	line := bootpath.Rows{X: signs, Y: repeated(n, 8, 4, 6, 2)} // 5 + 2x ± 1
	for name, c := range map[string]struct {
		model     bootpath.Model
		rows      bootpath.Rows
		want      []float64
		tolerance float64
	}{
		"linear":   {models.Linear{}, line, []float64{5, 2}, 1e-9},
		"ridge":    {models.Ridge{Model: models.Linear{}, Lambda: 3}, line, []float64{5, 2.0 / (1 + 3)}, 1e-9},
		"logistic": {models.Logistic{}, bootpath.Rows{Y: repeated(n, 1, 0, 0, 0)}, []float64{math.Log(1.0 / 3)}, 1e-6},
		"poisson":  {models.Poisson{}, line, []float64{math.Log(7*3) / 2, math.Log(7.0/3) / 2}, 1e-6},
		// The slope t solves t - 2 + 2 Lambda t / (1 + t²)² = 0.
		"nonconvex": {models.NonconvexPenalty{Model: models.Linear{}, Lambda: 169.0 / 96}, line, []float64{5, 1.5}, 1e-6},
		// The fit is smoothed over a few neighbouring rows, which are 1 apart.
		"median":   {models.Quantile{}, bootpath.Rows{Y: counting}, []float64{60}, 0.01},
		"quantile": {models.Quantile{Tau: 0.25}, bootpath.Rows{Y: counting}, []float64{30}, 0.01},
		// The outlier pulls by K, which three rows balance.
		"huber":     {models.Huber{K: 3}, bootpath.Rows{Y: repeated(n, -1, 0, 1, 1000)}, []float64{1}, 1e-3},
		"component": {models.PrincipalComponent{}, bootpath.Rows{X: mat.NewDense(n, 2, repeated(2*n, 6, 8, -4, 3))}, []float64{0.6, 0.8}, 1e-9},
		// So far apart, the mean is that of the rows' sizes.
		"mixture": {models.Mixture{}, bootpath.Rows{X: mat.NewDense(n, 1, repeated(n, 5, -7))}, []float64{6}, 1e-9},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
				res, err := bootpath.Fit(context.Background(), c.model, c.rows, bootpath.Config{Paths: 63, Backend: b.Name()})
				if err != nil {
					t.Fatal(err)
				}
				if !(floats.Distance(res.Estimate, c.want, math.Inf(1)) <= c.tolerance) {
					t.Errorf("got %v, want %v", res.Estimate, c.want)
				}
			})
		})
	}
}

func TestParametersOutOfRangeAreNamed(t *testing.T) {
	nan := math.NaN()
	for word, bad := range map[string][]bootpath.Model{
		"Tau":         {models.Quantile{Tau: 1}, models.Quantile{Tau: -0.1}, models.Quantile{Tau: nan}, models.Ridge{Model: models.Quantile{Tau: 2}}},
		"threshold K": {models.Huber{K: -1}, models.Huber{K: nan}},
		"Variance":    {models.Mixture{Variance: -1}, models.Mixture{Variance: nan}},
		"Disturbance": {models.Mixture{Disturbance: -1}},
		"Lambda":      {models.Ridge{Model: models.Linear{}, Lambda: -1}, models.NonconvexPenalty{Model: models.Linear{}, Lambda: nan}},
		"no Model":    {models.Ridge{Lambda: 1}, models.NonconvexPenalty{}},
		"already":     {models.NonconvexPenalty{Model: models.Ridge{Model: models.Linear{}, Lambda: 1}, Lambda: 1}},
		"range":       {models.Huber{K: math.Inf(1)}, models.Mixture{Variance: math.Inf(1)}},
	} {
		for _, model := range bad {
			if _, err := bootpath.NewStream(model, 1, bootpath.Config{}); !errors.Is(err, bootpath.ErrConfig) || !strings.Contains(err.Error(), word) {
				t.Errorf("%#v gave %v, want %q", model, err, word)
			}
		}
	}
}
