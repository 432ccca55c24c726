package bootpath_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

// A reference is a model written out again from its formulas, with data that suits it.
type reference struct {
	name  string
	model bootpath.Model
	// truth generates the rows, and start is where manual mode begins.
	truth, start []float64
	regression   bool // it has an intercept, and takes offsets
	smoothConvex bool
	// loss and gradient are of one sample. Oja's rule has no loss.
	loss     func(theta []float64, s sample) float64
	gradient func(g, theta []float64, s sample)
	// hessian adds a sample's, times its weight, to the upper triangle of h. It leaves out the penalty's.
	hessian func(h *mat.SymDense, theta []float64, s sample)
	// penaltyCurvature, if not nil, is the penalty's second derivative at one coefficient.
	penaltyCurvature func(t float64) float64
	// evenShares says that a unit's share of the information is taken to be the same in every direction.
	evenShares bool
	// draw fills in x, which arrives as independent normals, and returns y.
	draw func(r *rand.Rand, x []float64, u float64) float64
}

// A sample is a row, with the intercept's 1 in x if the model has one.
type sample struct {
	x                 []float64
	y, offset, weight float64
	cluster           bootpath.ClusterKey
}

func (s sample) u(theta []float64) float64 { return floats.Dot(s.x, theta) + s.offset }

const features = 3

func sigmoid(u float64) float64 { return 1 / (1 + math.Exp(-u)) }

func indicator(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func regression(name string, model bootpath.Model, loss, score, curvature func(u, y float64) float64, draw func(*rand.Rand, []float64, float64) float64) reference {
	return reference{name: name, model: model, regression: true, smoothConvex: true, draw: draw,
		truth: []float64{0.3, 0.6, -0.4, 0}, start: []float64{0.1, 0.2, 0, -0.1},
		loss:     func(theta []float64, s sample) float64 { return loss(s.u(theta), s.y) },
		gradient: func(g, theta []float64, s sample) { floats.ScaleTo(g, score(s.u(theta), s.y), s.x) },
		hessian: func(h *mat.SymDense, theta []float64, s sample) {
			addSquare(h, s.weight*curvature(s.u(theta), s.y), s.x)
		},
	}
}

func vector(v []float64) *mat.VecDense { return mat.NewVecDense(len(v), v) }

func addSquare(h *mat.SymDense, factor float64, v []float64) { h.SymRankOne(h, factor, vector(v)) }

func addToDiagonal(h *mat.SymDense, from int, value func(j int) float64) {
	for j := from; j < h.SymmetricDim(); j++ {
		h.SetSym(j, j, h.At(j, j)+value(j))
	}
}

func addNormal(r *rand.Rand, _ []float64, u float64) float64 { return u + r.NormFloat64() }

func addUneven(r *rand.Rand, x []float64, u float64) float64 {
	return u + (0.3+math.Abs(x[0]))*r.NormFloat64()
}

func (ref reference) rough() reference {
	ref.smoothConvex = false
	return ref
}

func (ref reference) penalised(name string, model bootpath.Model, penalty, slope, curvature func(t float64) float64) reference {
	plain := ref
	ref.name, ref.model, ref.penaltyCurvature = name, model, curvature
	ref.loss = func(theta []float64, s sample) float64 {
		sum := plain.loss(theta, s)
		for _, t := range theta[1:] {
			sum += penalty(t)
		}
		return sum
	}
	ref.gradient = func(g, theta []float64, s sample) {
		plain.gradient(g, theta, s)
		for j, t := range theta[1:] {
			g[j+1] += slope(t)
		}
	}
	return ref
}

func expectileScore(u, y float64) float64 { return math.Abs(0.7-indicator(u > y)) * (u - y) }

// waveGradient is that of least squares for wave, which has more parameters than columns.
func waveGradient(g, theta, x []float64, y float64) {
	bend := x[0] * theta[2] / math.Sqrt(1+x[0]*x[0]*theta[2]*theta[2])
	r := wave(theta, x) - y
	g[0], g[1], g[2], g[3], g[4] = r, r*bend, r*theta[1]*x[0]*(1-bend*bend)*math.Sqrt(1-bend*bend), r*x[1], r*x[2]
}

func waveHessian(h *mat.SymDense, theta []float64, s sample) {
	x, t := s.x[0], theta[2]*s.x[0]
	root, r := math.Sqrt(1+t*t), s.weight*(wave(theta, s.x)-s.y)
	first, second := math.Pow(root, -3), -3*t*math.Pow(root, -5)
	addSquare(h, s.weight, []float64{1, t / root, theta[1] * x * first, s.x[1], s.x[2]})
	h.SetSym(1, 2, h.At(1, 2)+r*x*first)
	h.SetSym(2, 2, h.At(2, 2)+r*theta[1]*x*x*second)
}

func wave(theta, x []float64) float64 {
	t := theta[2] * x[0]
	return theta[0] + theta[1]*t/math.Sqrt(1+t*t) + theta[3]*x[1] + theta[4]*x[2]
}

const (
	tau             = 0.7
	huberK          = 1.2
	mixtureVariance = 1.5
)

var (
	linear = regression("linear", models.Linear{},
		func(u, y float64) float64 { return (u - y) * (u - y) / 2 },
		func(u, y float64) float64 { return u - y },
		func(_, _ float64) float64 { return 1 }, addUneven)
	logistic = regression("logistic", models.Logistic{},
		func(u, y float64) float64 { return math.Log1p(math.Exp(u)) - y*u },
		func(u, y float64) float64 { return sigmoid(u) - y },
		func(u, _ float64) float64 { return sigmoid(u) * sigmoid(-u) },
		func(r *rand.Rand, _ []float64, u float64) float64 { return indicator(r.Float64() < sigmoid(u)) })
	poisson = regression("poisson", models.Poisson{},
		func(u, y float64) float64 { return math.Exp(u) - y*u },
		func(u, y float64) float64 { return math.Exp(u) - y },
		func(u, _ float64) float64 { return math.Exp(u) },
		func(r *rand.Rand, _ []float64, u float64) float64 {
			return distuv.Poisson{Lambda: math.Exp(u) * (0.5 + r.Float64()), Src: r}.Rand()
		})
	quantile = regression("quantile", models.Quantile{Tau: tau},
		func(u, y float64) float64 { return max(tau*(y-u), (1-tau)*(u-y)) },
		func(u, y float64) float64 { return indicator(u > y) - tau }, nil, addNormal).rough()
	huber = regression("huber", models.Huber{K: huberK},
		func(u, y float64) float64 {
			inner := min(math.Abs(u-y), huberK)
			return inner * (math.Abs(u-y) - inner/2)
		},
		func(u, y float64) float64 { return min(huberK, max(-huberK, u-y)) },
		func(u, y float64) float64 {
			if size := math.Abs(u - y); size > huberK {
				return 0.02 * huberK / size // the engine's convention, where the true curvature is zero
			}
			return 1
		}, addUneven)
	ridge = linear.penalised("ridge", models.Ridge{Model: models.Linear{}, Lambda: 0.3},
		func(t float64) float64 { return 0.15 * t * t }, func(t float64) float64 { return 0.3 * t }, func(float64) float64 { return 0.3 })
	bumped = logistic.penalised("nonconvex", models.NonconvexPenalty{Model: models.Logistic{}, Lambda: 0.05},
		func(t float64) float64 { return 0.05 * t * t / (1 + t*t) },
		func(t float64) float64 { return 0.1 * t / (1 + t*t) / (1 + t*t) },
		func(t float64) float64 { return 0.1 * (1 - 3*t*t) / ((1 + t*t) * (1 + t*t) * (1 + t*t)) }).rough()
	byScore = regression("score", bootpath.Loss{Name: "expectile", Score: func(u []float64, y float64) {
		for i := range u {
			u[i] = expectileScore(u[i], y)
		}
	}}, func(u, y float64) float64 { return expectileScore(u, y) * (u - y) / 2 }, expectileScore,
		func(u, y float64) float64 { return math.Abs(0.7 - indicator(u > y)) }, addUneven)

	mixture = reference{name: "mixture", model: models.Mixture{Variance: mixtureVariance},
		truth: []float64{2, 0.5, 0}, start: []float64{1, 1, -0.5},
		loss: func(theta []float64, s sample) float64 {
			return floats.Dot(theta, theta)/(2*mixtureVariance) - math.Log(math.Cosh(s.u(theta)/mixtureVariance))
		},
		gradient: func(g, theta []float64, s sample) {
			floats.AddScaledTo(g, theta, -math.Tanh(s.u(theta)/mixtureVariance), s.x)
			floats.Scale(1/mixtureVariance, g)
		},
		evenShares: true,
		hessian: func(h *mat.SymDense, theta []float64, s sample) {
			addToDiagonal(h, 0, func(int) float64 { return s.weight / mixtureVariance })
			addSquare(h, -s.weight/math.Pow(mixtureVariance*math.Cosh(s.u(theta)/mixtureVariance), 2), s.x)
		},
		draw: func(r *rand.Rand, x []float64, _ float64) float64 {
			floats.Scale(math.Sqrt(mixtureVariance), x)
			floats.AddScaled(x, float64(2*r.IntN(2)-1), []float64{2, 0.5, 0})
			return 0
		}}
	component = reference{name: "component", model: models.PrincipalComponent{},
		truth: []float64{0.8, 0.6, 0}, start: []float64{0.6, 0.5, 0.4},
		gradient: func(g, theta []float64, s sample) {
			u := s.u(theta)
			floats.AddScaled(floats.ScaleTo(g, u*u, theta), -u, s.x)
		},
		evenShares: true,
		// This is the symmetric part of the Jacobian. The rest adds up to zero where the rule rests.
		hessian: func(h *mat.SymDense, theta []float64, s sample) {
			u := s.u(theta)
			addToDiagonal(h, 0, func(int) float64 { return s.weight * u * u })
			h.RankTwo(h, s.weight*u, vector(theta), vector(s.x))
			addSquare(h, -s.weight, s.x)
		},
		draw: func(r *rand.Rand, x []float64, _ float64) float64 {
			floats.Scale(0.4, x)
			floats.AddScaled(x, 0.7*r.NormFloat64(), []float64{0.8, 0.6, 0})
			return 0
		}}
	byGradient = reference{name: "gradient", model: bootpath.Loss{Name: "wave", Gradient: waveGradient, Params: []string{"a", "b", "c", "d", "e"}},
		truth: []float64{0.5, 2, 1, -0.5, 0}, start: []float64{0.3, 1.5, 0.8, 0, 0},
		loss:     func(theta []float64, s sample) float64 { return math.Pow(wave(theta, s.x)-s.y, 2) / 2 },
		gradient: func(g, theta []float64, s sample) { waveGradient(g, theta, s.x, s.y) },
		hessian:  waveHessian,
		draw: func(r *rand.Rand, x []float64, _ float64) float64 {
			return wave([]float64{0.5, 2, 1, -0.5, 0}, x) + 0.3*r.NormFloat64()
		}}
)

// eachReference runs test for every model, or with -short for one of each kind of step.
func eachReference(t *testing.T, test func(*testing.T, reference)) {
	all := []reference{logistic, mixture, linear, poisson, quantile, huber, ridge, bumped, byScore, component, byGradient}
	for _, ref := range all[:shortOr(2, len(all))] {
		t.Run(ref.name, func(t *testing.T) { test(t, ref) })
	}
}

// extras are the optional columns of generated rows.
type extras struct {
	weights, offsets bool
	clusters         int // rows of one cluster lie far apart, and share part of their noise
	seed             uint64
}

func (ref reference) rows(n int, e extras) bootpath.Rows {
	r := rand.New(rand.NewPCG(1+e.seed, 2))
	x, effects := mat.NewDense(n, features, nil), make([]float64, max(1, e.clusters))
	rows := bootpath.Rows{X: x, Y: make([]float64, n)}
	for k := range e.clusters {
		effects[k] = 0.5 * r.NormFloat64()
	}
	for i := range n {
		row, u := x.RawRowView(i), effects[i%len(effects)]
		for j := range row {
			row[j] = r.NormFloat64()
		}
		if ref.regression {
			row[2] = 0.5*row[2] + 0.4*row[0]
			u += ref.truth[0] + floats.Dot(row, ref.truth[1:])
		}
		if e.offsets && ref.regression {
			rows.Offset = append(rows.Offset, r.Float64()-0.3)
			u += rows.Offset[i]
		}
		if e.weights {
			rows.Weight = append(rows.Weight, 2+6*r.Float64())
		}
		if e.clusters > 0 {
			rows.Cluster = append(rows.Cluster, bootpath.Key(i%e.clusters))
		}
		rows.Y[i] = ref.draw(r, row, u)
	}
	return rows
}

func (ref reference) samples(rows bootpath.Rows) []sample {
	out := make([]sample, len(rows.Y))
	for i := range out {
		row := rowOf(rows, i)
		out[i] = sample{x: row.X, y: row.Y, offset: row.Offset, weight: 1, cluster: row.Cluster}
		if ref.regression {
			out[i].x = append([]float64{1}, row.X...)
		}
		if row.Weight != nil {
			out[i].weight = *row.Weight
		}
	}
	return out
}
