package bench

import (
	"context"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

// This file holds experiments whose population changes as their rows come.

// A driftingOutcome is drawn from the time, between 0 and 1, and the row's treatment and covariate.
type driftingOutcome func(r *rand.Rand, time, treated, x float64) float64

type driftingExperiment struct {
	model   bootpath.Model
	outcome driftingOutcome
	// users, if not zero, is the number of clusters. Each has one treatment.
	users int
}

func driftingExperiments() map[string]driftingExperiment {
	conversion := func(r *rand.Rand, time, treated, x float64) float64 {
		return binaryOutcome(r, -2.2+0.8*time+0.1*treated+0.4*x)
	}
	deploy := func(r *rand.Rand, time, _, _ float64) float64 {
		return 40 * math.Exp(0.26*math.Floor(time+0.7)+0.6*r.NormFloat64())
	}
	return map[string]driftingExperiment{
		"drifting-conversion": {models.Logistic{}, conversion, 0},
		"drifting-users":      {models.Logistic{}, conversion, 10_000},
		"drifting-count": {models.Poisson{}, func(r *rand.Rand, time, treated, x float64) float64 {
			return countOutcome(r, 0.4*math.Floor(1.14-time)+0.1*treated+0.3*x)
		}, 0},
		"drifting-huber": {models.Huber{}, func(r *rand.Rand, time, _, x float64) float64 { return x + (1+time/2)*math.Exp(r.NormFloat64()) }, 0},
		"drifting-p95":   {models.Quantile{Tau: 0.95}, deploy, 0},
		"drifting-median": {models.Quantile{Tau: 0.5}, func(r *rand.Rand, time, treated, x float64) float64 {
			return normalOutcome(r, time/2+(1-time)*treated/2+x/2)
		}, 0},
		// No cell or shared move describes this one, so forgetting widens its slope's interval.
		"drifting-slope": {models.Quantile{Tau: 0.5}, func(r *rand.Rand, time, _, x float64) float64 { return normalOutcome(r, 0.7*time*x) }, 0},
	}
}

// setting takes as the truth the fit to a table that is hundreds of times as long, and so within a twentieth of a standard error.
func (d driftingExperiment) setting() (setting, error) {
	const rows, longer = 50_000, 400
	set := setting{model: d.model, columns: 2, rows: rows, judged: []int{0, 1, 2}, cfg: bootpath.Config{Paths: studyPaths}}
	set.draw = func(r *rand.Rand, x *mat.Dense, rows *bootpath.Rows, _ *bootpath.Config) {
		rows.Cluster = rows.Cluster[:0]
		for i := range rows.Y {
			user, covariate := r.IntN(max(2, d.users)), r.NormFloat64()
			x.SetRow(i, []float64{float64(user % 2), covariate})
			if rows.Y[i] = d.outcome(r, float64(i)/float64(len(rows.Y)), float64(user%2), covariate); d.users > 0 {
				rows.Cluster = append(rows.Cluster, bootpath.Key(user))
			}
		}
	}
	x := mat.NewDense(longer*rows, set.columns, nil)
	population := bootpath.Rows{X: x, Y: make([]float64, longer*rows)}
	set.draw(rand.New(rand.NewPCG(1, 1)), x, &population, nil)
	res, err := bootpath.Fit(context.Background(), d.model, population, bootpath.Config{})
	if err == nil {
		set.truth = res.Estimate
	}
	return set, err
}
