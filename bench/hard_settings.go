package bench

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

// hardSetting returns a population that is not the paper's. A table has as
// many rows as a stream's warm-up, and a stream at least ten times that.
func (s Study) hardSetting() (set setting, err error) {
	if d, ok := driftingExperiments()[s.Model]; ok && s.Method != "paper" {
		return d.setting()
	}
	slopes := []float64{0.5, -0.5, 0.25, 0}
	heavyTailed := func(r *rand.Rand, u float64, _ []float64) float64 {
		return u + distuv.StudentsT{Sigma: 1, Nu: 3, Src: r}.Rand()
	}
	switch s.Model {
	case "median":
		set = regression(models.Quantile{Tau: 0.5}, 1, slopes, ignoringRow(normalOutcome))
	case "quantile90":
		set = regression(models.Quantile{Tau: 0.9}, 1, slopes, ignoringRow(normalOutcome))
		set.truth[0] += distuv.UnitNormal.Quantile(0.9)
	case "huber":
		set = regression(models.Huber{}, 1, slopes, heavyTailed)
	case "t3":
		set = regression(models.Linear{}, 1, slopes, heavyTailed)
	case "heteroskedastic":
		set = regression(models.Linear{}, 1, slopes, func(r *rand.Rand, u float64, x []float64) float64 {
			return u + math.Exp(x[0]/2)*r.NormFloat64()
		})
	case "rare":
		set = regression(models.Logistic{}, -4.87, slopes, ignoringRow(binaryOutcome))
	case "overdispersed":
		set = regression(models.Poisson{}, 0.5, slopes, func(r *rand.Rand, u float64, _ []float64) float64 {
			return countOutcome(r, u+math.Log(r.ExpFloat64()))
		})
	case "collinear":
		set = collinear(slopes)
	case "correlated":
		set = correlated(s.Toeplitz)
	case "clusters":
		set = clustered(slopes)
	case "two-way", "two-way-calm":
		set = twoWay(slopes, s.Model == "two-way")
	case "few-treated":
		set = fewTreated()
	case "wide":
		set = regression(models.Linear{}, 1, slices.Repeat(slopes, 50), ignoringRow(normalOutcome))
		for j := 2; j < len(set.truth); j++ {
			set.judged = append(set.judged, j)
		}
	case "component":
		set = component()
	case "instruments":
		set = instruments()
	case "td":
		set = temporalDifferences()
	case "dose":
		set = doseResponse()
	default:
		return set, fmt.Errorf("unknown model %q", s.Model)
	}
	if s.Method == "paper" {
		return set, errors.New("only gmm and logistic have the paper's step sizes")
	}
	set.cfg.Paths, set.warmup = studyPaths, max(shortWarmup, 100*set.columns)
	if set.rows = set.warmup; s.Stream {
		set.rows *= 10
		if s.Model == "dose" {
			set.rows *= 4 // its curve keeps the warm-up going to about 65,536 rows
		}
	}
	return set, nil
}

func ignoringRow(f outcome) func(*rand.Rand, float64, []float64) float64 {
	return func(r *rand.Rand, u float64, _ []float64) float64 { return f(r, u) }
}

// regression has standard normal columns, and judges the first slope.
func regression(model bootpath.Model, intercept float64, slopes []float64, draw func(r *rand.Rand, u float64, x []float64) float64) setting {
	return setting{model: model, columns: len(slopes), truth: append([]float64{intercept}, slopes...), judged: []int{1},
		draw: func(r *rand.Rand, x *mat.Dense, rows *bootpath.Rows, _ *bootpath.Config) {
			for i := range rows.Y {
				row := x.RawRowView(i)
				fillNormal(r, row, 1)
				rows.Y[i] = draw(r, intercept+floats.Dot(row, slopes), row)
			}
		}}
}

// collinear makes the second column nearly the first, so that X has a condition number of 1e6.
func collinear(slopes []float64) setting {
	return regression(models.Logistic{}, 0, slopes, func(r *rand.Rand, _ float64, x []float64) float64 {
		x[1] = x[0] + 2e-6*x[1]
		return binaryOutcome(r, floats.Dot(x, slopes))
	})
}

// correlated has 100 dense columns in unequal units, away from zero, and judges all of them.
func correlated(rho float64) setting {
	const columns, deviation = 100, 0.15
	unit := func(j int) float64 { return math.Pow(10, float64(j%4-1)) }
	slopes, standard := make([]float64, columns), make([]float64, columns)
	fillNormal(rand.New(rand.NewPCG(1, 1)), standard, deviation)
	for j, slope := range standard {
		slopes[j] = slope / unit(j)
	}
	set := regression(models.Logistic{}, -floats.Sum(standard), slopes, func(r *rand.Rand, _ float64, x []float64) float64 {
		fillCorrelated(r, x, rho)
		u := floats.Dot(x, standard)
		for j := range x {
			x[j] = (x[j] + 1) * unit(j)
		}
		return binaryOutcome(r, u)
	})
	for j := 2; j <= columns; j++ {
		set.judged = append(set.judged, j)
	}
	return set
}

// clustered scatters 200 clusters with lognormal sizes. Half the variance of
// the first column, and of the error, is shared within a cluster.
func clustered(slopes []float64) setting {
	const count = 200
	set := regression(models.Linear{}, 1, slopes, nil)
	set.draw = func(r *rand.Rand, x *mat.Dense, rows *bootpath.Rows, _ *bootpath.Config) {
		var sizes, column, shock [count]float64
		for k := range count {
			sizes[k], column[k], shock[k] = math.Exp(r.NormFloat64()), r.NormFloat64(), r.NormFloat64()
		}
		pick := distuv.NewCategorical(sizes[:], r)
		rows.Cluster = rows.Cluster[:0]
		for i := range rows.Y {
			k, row := int(pick.Rand()), x.RawRowView(i)
			fillNormal(r, row, 1)
			row[0] += column[k]
			rows.Y[i], rows.Cluster = normalOutcome(r, 1+floats.Dot(row, slopes)+shock[k]), append(rows.Cluster, bootpath.Key(k))
		}
	}
	return set
}

// fewTreated scatters 3000 clusters, of which five have a treatment. Half the error's variance is shared within a cluster.
func fewTreated() setting {
	const count, treated = 3000, 5
	slopes := []float64{0.5, -0.5}
	set := regression(models.Linear{}, 1, slopes, nil)
	set.draw = func(r *rand.Rand, x *mat.Dense, rows *bootpath.Rows, _ *bootpath.Config) {
		shock := make([]float64, count)
		fillNormal(r, shock, 1)
		rows.Cluster = rows.Cluster[:0]
		for i := range rows.Y {
			k, row := r.IntN(count), x.RawRowView(i)
			if row[0], row[1] = 0, r.NormFloat64(); k < treated {
				row[0] = 1
			}
			rows.Y[i], rows.Cluster = normalOutcome(r, 1+floats.Dot(row, slopes)+shock[k]), append(rows.Cluster, bootpath.Key(k))
		}
	}
	return set
}

// component has variance 3 along the truth, and 1 across it.
func component() setting {
	axis := []float64{0.5, 0.5, 0.5, -0.5, 0}
	return setting{model: models.PrincipalComponent{}, columns: len(axis), truth: axis, mirrored: true, judged: []int{0},
		draw: func(r *rand.Rand, x *mat.Dense, rows *bootpath.Rows, _ *bootpath.Config) {
			for i := range rows.Y {
				fillNormal(r, x.RawRowView(i), 1)
				floats.AddScaled(x.RawRowView(i), math.Sqrt2*r.NormFloat64(), axis)
			}
		}}
}

// doseResponse fits the Emax curve by its gradient, and judges the half-effective dose.
func doseResponse() setting {
	curve := func(theta []float64, dose float64) (mean, share float64) {
		share = dose / (theta[2] + dose)
		return theta[0] + theta[1]*share, share
	}
	loss := bootpath.Loss{Name: "emax", Params: []string{"base", "effect", "half"}, Gradient: func(g, theta, x []float64, y float64) {
		mean, share := curve(theta, x[0])
		g[0], g[1], g[2] = mean-y, (mean-y)*share, (y-mean)*theta[1]*share/(theta[2]+x[0])
	}}
	truth := []float64{1, 4, 2}
	return setting{model: loss, cfg: bootpath.Config{Start: []float64{0, 1, 1}}, columns: 1, truth: truth, judged: []int{2},
		draw: func(r *rand.Rand, x *mat.Dense, rows *bootpath.Rows, _ *bootpath.Config) {
			for i := range rows.Y {
				x.Set(i, 0, 10*r.Float64())
				mean, _ := curve(truth, x.At(i, 0))
				rows.Y[i] = normalOutcome(r, mean)
			}
		}}
}
