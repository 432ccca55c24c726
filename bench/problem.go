package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

var started = time.Now()

func wallSeconds() float64 { return time.Since(started).Seconds() }

// clockFor returns CPU seconds for one thread, as the peers use, and wall seconds for more.
func clockFor(threads int) func() float64 {
	if threads == 1 {
		return cpuSeconds
	}
	return wallSeconds
}

func sigmoid(u float64) float64 { return 1 / (1 + math.Exp(-u)) }

// An outcome draws y given the linear predictor.
type outcome func(r *rand.Rand, u float64) float64

func normalOutcome(r *rand.Rand, u float64) float64 { return u + r.NormFloat64() }

func binaryOutcome(r *rand.Rand, u float64) float64 {
	if r.Float64() < sigmoid(u) {
		return 1
	}
	return 0
}

func countOutcome(r *rand.Rand, u float64) float64 {
	return distuv.Poisson{Lambda: math.Exp(u), Src: r}.Rand()
}

type timedModel struct {
	name    string
	model   bootpath.Model
	outcome outcome
}

var timedModels = []timedModel{
	{"linear", models.Linear{}, normalOutcome},
	{"logistic", models.Logistic{}, binaryOutcome},
	{"poisson", models.Poisson{}, countOutcome},
	{"quantile", models.Quantile{}, normalOutcome},
	{"huber", models.Huber{K: 1.345}, normalOutcome},
	{"mixture", models.Mixture{}, nil},
	{"component", models.PrincipalComponent{}, nil},
	{"ridge", models.Ridge{Model: models.Linear{}, Lambda: 0.01}, normalOutcome},
	{"nonconvex", models.NonconvexPenalty{Model: models.Logistic{}, Lambda: 0.01}, binaryOutcome},
}

// logisticByGradient is what a user would write for logistic regression without an intercept.
func logisticByGradient(d int) timedModel {
	loss := bootpath.Loss{Name: "gradient", Gradient: func(g, theta, x []float64, y float64) {
		floats.ScaleTo(g, sigmoid(floats.Dot(x, theta))-y, x)
	}}
	for j := range d {
		loss.Params = append(loss.Params, fmt.Sprint("b", j))
	}
	return timedModel{loss.Name, loss, binaryOutcome}
}

// A problem is the one that the peers time: x ~ N(0, I/d), and the coefficients (0, 1, ..., 1).
type problem struct {
	timedModel
	x     *mat.Dense
	y     []float64
	truth []float64
}

func newProblem(name string, n, d int) (problem, error) {
	if n < 1 || d < 1 || d > bootpath.MaxColumns || n > (1<<29)/d {
		return problem{}, fmt.Errorf("%d rows of %d columns are too few or too many", n, d)
	}
	all := append(slices.Clip(timedModels), logisticByGradient(d))
	at := slices.IndexFunc(all, func(m timedModel) bool { return m.name == name })
	if at < 0 {
		return problem{}, fmt.Errorf("unknown model %q", name)
	}
	r := rand.New(rand.NewPCG(1, 1))
	p := problem{all[at], mat.NewDense(n, d, nil), make([]float64, n), slices.Repeat([]float64{1}, d)}
	p.truth[0] = 0
	for i := range n {
		row := p.x.RawRowView(i)
		fillNormal(r, row, 1/math.Sqrt(float64(d)))
		if p.outcome != nil {
			p.y[i] = p.outcome(r, floats.Dot(row, p.truth))
		} else {
			row[0] += math.Copysign(1.5, r.NormFloat64())
		}
	}
	if p.outcome == nil {
		clear(p.truth)
		p.truth[0] = 1
	}
	return p, nil
}

func (p *problem) rows(from, to int) bootpath.Rows {
	return bootpath.Rows{X: p.x.Slice(from, to, 0, len(p.truth)), Y: p.y[from:to]}
}

func fillNormal(r *rand.Rand, values []float64, deviation float64) {
	for j := range values {
		values[j] = deviation * r.NormFloat64()
	}
}
