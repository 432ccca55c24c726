package bench

import (
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/integrate/quad"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

const (
	paperBatch = 5
	paperAlpha = 47.0 / 92
	// The paper does not state the disturbance. This variance matches its oracle widths.
	paperDisturbance = 0.1
	shortWarmup      = 4096
	studyPaths       = 255
)

func (s Study) setting() (set setting, err error) {
	steps, c := 4000, 0.5
	switch s.Model {
	case "gmm":
		set, err = s.mixtureSetting(steps * paperBatch)
	case "logistic":
		steps, c = 8000, 1
		set, err = s.logisticSetting(steps * paperBatch)
	case "panel", "panel-poisson":
		return s.panelSetting()
	default:
		return s.hardSetting()
	}
	set.rows, set.warmup, set.judged = steps*paperBatch, shortWarmup, []int{0}
	set.cfg = bootpath.Config{NoIntercept: true, Paths: studyPaths}
	if s.Method == "paper" {
		set.cfg.Paths, set.cfg.Batch = 500, paperBatch
		set.cfg.Manual = &bootpath.SGD{C: c, Alpha: paperAlpha, Radius: 1}
		if s.BurnIn {
			set.cfg.Manual.BurnIn = steps / 10
			set.oracle /= math.Sqrt(0.9)
		}
	}
	return set, err
}

// uniformAround draws a point from the cube with the given centre and half side.
func uniformAround(r *rand.Rand, centre []float64, half float64) []float64 {
	point := make([]float64, len(centre))
	for j, c := range centre {
		point[j] = c + half*(2*r.Float64()-1)
	}
	return point
}

func (s Study) mixtureSetting(n int) (setting, error) {
	if s.D < 1 || s.D > 1000 || !(s.Signal > 0 && s.Signal < 100) {
		return setting{}, fmt.Errorf("gmm needs d from 1 to 1000 and a signal between 0 and 100, and has %d and %v", s.D, s.Signal)
	}
	set := setting{model: models.Mixture{Disturbance: paperDisturbance}, columns: s.D, truth: make([]float64, s.D), mirrored: true}
	set.truth[0] = s.Signal
	set.draw = func(r *rand.Rand, x *mat.Dense, _ *bootpath.Rows, cfg *bootpath.Config) {
		fillNormal(r, x.RawMatrix().Data, 1)
		for i := range n {
			x.RawRowView(i)[0] += s.Signal * float64(2*r.IntN(2)-1)
		}
		cfg.Start = uniformAround(r, make([]float64, s.D), 5)
	}
	// Along the first axis the Hessian and the noise are integrals over that coordinate alone.
	mean := func(f func(x, tanh float64) float64) float64 {
		return quad.Fixed(func(e float64) float64 {
			return f(s.Signal+e, math.Tanh(s.Signal*(s.Signal+e))) * distuv.UnitNormal.Prob(e)
		}, -10, 10, 400, nil, 0)
	}
	hessian := mean(func(x, tanh float64) float64 { return 1 - x*x*(1-tanh*tanh) })
	noise := mean(func(x, tanh float64) float64 { return (s.Signal - x*tanh) * (s.Signal - x*tanh) })
	if s.Method == "paper" {
		noise += paperDisturbance
	}
	set.oracle = math.Sqrt(noise/float64(n)) / hessian
	return set, nil
}

// fillCorrelated draws normals whose correlation is rho to the power of their distance.
func fillCorrelated(r *rand.Rand, row []float64, rho float64) {
	fillNormal(r, row, 1)
	for j := 1; j < len(row); j++ {
		row[j] = rho*row[j-1] + math.Sqrt(1-rho*rho)*row[j]
	}
}

// logisticSetting draws rows with replacement from 1000 fixed ones.
func (s Study) logisticSetting(n int) (setting, error) {
	const size, d = 1000, 10
	if !(s.Lambda >= 0 && s.Lambda <= 1 && math.Abs(s.Toeplitz) <= 0.9) {
		return setting{}, fmt.Errorf("logistic needs lambda from 0 to 1 and a correlation within 0.9, and has %v and %v", s.Lambda, s.Toeplitz)
	}
	r := rand.New(rand.NewPCG(2023, 1))
	fixed, labels := mat.NewDense(size, d, nil), make([]float64, size)
	for i := range labels {
		row := fixed.RawRowView(i)
		fillCorrelated(r, row, s.Toeplitz)
		labels[i] = binaryOutcome(r, row[0]+row[1])
	}
	set := setting{model: models.NonconvexPenalty{Model: models.Logistic{}, Lambda: s.Lambda}, columns: d, truth: make([]float64, d)}
	set.draw = func(r *rand.Rand, x *mat.Dense, rows *bootpath.Rows, cfg *bootpath.Config) {
		for i := range n {
			pick := r.IntN(size)
			copy(x.RawRowView(i), fixed.RawRowView(pick))
			rows.Y[i] = labels[pick]
		}
		cfg.Start = uniformAround(r, set.truth, 2)
	}

	// The target comes from plain gradient descent, as in the paper, and not from the code under test.
	theta, gradients, mean := set.truth, mat.NewDense(size, d, nil), make([]float64, d)
	for moving := true; moving; {
		clear(mean)
		for i, y := range labels {
			row, g := fixed.RawRowView(i), gradients.RawRowView(i)
			floats.ScaleTo(g, sigmoid(floats.Dot(row, theta))-y, row)
			for j, t := range theta {
				g[j] += 2 * s.Lambda * t / ((1 + t*t) * (1 + t*t))
			}
			floats.AddScaled(mean, 1.0/size, g)
		}
		floats.AddScaled(theta, -0.5, mean)
		moving = floats.Norm(mean, 2) > 1e-10
	}
	hessian := mat.NewSymDense(d, nil)
	for j, t := range theta {
		hessian.SetSym(j, j, 2*s.Lambda*(1-3*t*t)/((1+t*t)*(1+t*t)*(1+t*t)))
	}
	for i := range labels {
		p := sigmoid(floats.Dot(fixed.RawRowView(i), theta))
		hessian.SymRankOne(hessian, p*(1-p)/size, fixed.RowView(i))
	}
	var influence mat.Dense
	if err := influence.Solve(hessian, gradients.T()); err != nil {
		return set, err
	}
	set.oracle = floats.Norm(influence.RawRowView(0), 2) / math.Sqrt(float64(size*n))
	return set, nil
}
