package bench

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

// An experiment has two arms, and the model has an intercept and a term for the treatment.
type experiment struct {
	model bootpath.Model
	truth []float64
	// outcome turns a standard normal draw into an outcome of arm 0 or 1.
	outcome func(arm int, z float64) float64
	// lift is the ratio of the arms' means or quantiles, less one.
	lift func(theta []float64) float64
	// users, if not zero, is the number who return again and again. Half of a draw's variance is then its user's.
	users int
	// ramp makes the treated share of the rows grow a hundredfold, to a half.
	ramp bool
}

const (
	trueLift       = 0.2
	returningUsers = 2000
)

var experiments = map[string]experiment{
	"mean":             normalMeans(),
	"skewed":           logNormal(models.Linear{}, 1.5, math.Exp(1.5*1.5/2)),
	"conversion":       logisticConversion(0.05),
	"rare":             logisticConversion(0.002),
	"rare-linear":      linearConversion(0.002),
	"median":           latency(0.5),
	"p95":              latency(0.95),
	"users":            withUsers(normalMeans()),
	"users-conversion": withUsers(logisticConversion(0.01)),
	"users-p95":        withUsers(latency(0.95)),
	"ramp":             withRamp(normalMeans()),
}

func withUsers(e experiment) experiment { e.users = returningUsers; return e }
func withRamp(e experiment) experiment  { e.ramp = true; return e }

func inArm(arm int, control float64) float64 { return control * (1 + trueLift*float64(arm)) }

// onOwnScale is an experiment whose intercept is the control's mean or quantile itself.
func onOwnScale(model bootpath.Model, control float64, outcome func(int, float64) float64) experiment {
	return experiment{model: model, truth: []float64{control, trueLift * control}, outcome: outcome,
		lift: func(theta []float64) float64 { return theta[1] / theta[0] }}
}

func normalMeans() experiment {
	return onOwnScale(models.Linear{}, 1, func(arm int, z float64) float64 { return inArm(arm, 1) + z })
}

func logNormal(model bootpath.Model, sigma, control float64) experiment {
	return onOwnScale(model, control, func(arm int, z float64) float64 { return inArm(arm, math.Exp(sigma*z)) })
}

func latency(tau float64) experiment {
	return logNormal(models.Quantile{Tau: tau}, 1, math.Exp(distuv.UnitNormal.Quantile(tau)))
}

func linearConversion(rate float64) experiment {
	limits := [2]float64{distuv.UnitNormal.Quantile(rate), distuv.UnitNormal.Quantile(inArm(1, rate))}
	return onOwnScale(models.Linear{}, rate, func(arm int, z float64) float64 {
		if z < limits[arm] {
			return 1
		}
		return 0
	})
}

func logisticConversion(rate float64) experiment {
	logit := func(p float64) float64 { return math.Log(p / (1 - p)) }
	return experiment{model: models.Logistic{}, truth: []float64{logit(rate), logit(inArm(1, rate)) - logit(rate)},
		outcome: linearConversion(rate).outcome,
		lift:    func(theta []float64) float64 { return (1+math.Exp(-theta[0]))/(1+math.Exp(-theta[0]-theta[1])) - 1 }}
}

// visits returns the generator of one run's rows. A row's X is valid until the next.
func (e *experiment) visits(r *rand.Rand, rows int) func(i int) bootpath.Row {
	x, ofUser := make([]float64, 1), make([]float64, e.users)
	for user := range ofUser {
		ofUser[user] = r.NormFloat64()
	}
	return func(i int) bootpath.Row {
		row, z, share, arm := bootpath.Row{X: x}, r.NormFloat64(), 0.5, 0
		if e.ramp {
			share *= math.Pow(100, float64(i)/float64(rows)-1)
		}
		if e.users > 0 {
			u := r.Float64()
			user := int(u * u * float64(e.users)) // some users come far more often than others
			row.Cluster, z, arm = bootpath.Key(user), (z+ofUser[user])/math.Sqrt2, user%2
		} else if r.Float64() < share {
			arm = 1
		}
		x[0], row.Y = float64(arm), e.outcome(arm, z)
		return row
	}
}
