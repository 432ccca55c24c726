package bench

import (
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

// A LongRun feeds the same rows to a stream at the default precision and to one
// in float64. Its tags are the flags of "bench drift".
type LongRun struct {
	Rows    float64 `default:"1e9" help:"Rows to generate."`
	Dummies bool    `help:"Fit a logistic model to two dummies, whose repeated values round alike, in place of a linear one."`
	Method  string  `default:"auto" enum:"paper,auto" help:"paper or auto."`
}

// Drift is the largest gap between the two fits, over the coefficients.
type Drift struct {
	Estimate float64 `json:"estimate_in_standard_errors"`
	SE       float64 `json:"standard_error_relative"`
	// Truth is how far the default fit is from the generating values, in standard errors.
	Truth float64 `json:"from_truth_in_standard_errors"`
}

// Run uses one tile of paths. Both streams have the same multipliers, so their gap is all rounding.
func (l LongRun) Run() (drift Drift, err error) {
	const block = 4096
	truth, r := []float64{-1, 0.5, 0.25}, rand.New(rand.NewPCG(9, 9))
	model, draw := bootpath.Model(models.Linear{}), normalOutcome
	if l.Dummies {
		model, draw = models.Logistic{}, binaryOutcome
	}
	var streams [2]*bootpath.Stream
	for i, precision := range []int{0, 64} {
		cfg := bootpath.Config{Paths: 63, Precision: precision, Threads: 1}
		if l.Method == "paper" {
			cfg.Manual = &bootpath.SGD{C: stepC, Alpha: stepAlpha}
		}
		if streams[i], err = bootpath.NewStream(model, 2, cfg); err != nil {
			return drift, err
		}
	}
	x := make([]float64, 2*block)
	rows := bootpath.Rows{X: mat.NewDense(block, 2, x), Y: make([]float64, block)}
	for done := 0.0; done < l.Rows; done += block {
		for i := range rows.Y {
			bits := r.Uint64()
			a, b := float64(bits>>40)/(1<<23)-1, float64(bits&(1<<24-1))/(1<<23)-1
			if l.Dummies {
				a, b = float64(bits&1), float64(bits>>1&(bits>>2)&1)
			}
			x[2*i], x[2*i+1], rows.Y[i] = a, b, draw(r, truth[0]+truth[1]*a+truth[2]*b)
		}
		for _, s := range streams {
			if err := s.Update(rows); err != nil {
				return drift, err
			}
		}
	}
	var fits [2]*bootpath.Result
	for i, s := range streams {
		if fits[i], err = s.Result(); err != nil {
			return drift, err
		}
	}
	for j, se := range fits[1].SE {
		drift.Estimate = max(drift.Estimate, math.Abs(fits[0].Estimate[j]-fits[1].Estimate[j])/se)
		drift.SE = max(drift.SE, math.Abs(fits[0].SE[j]/se-1))
		drift.Truth = max(drift.Truth, math.Abs(fits[0].Estimate[j]-truth[j])/se)
	}
	return drift, nil
}
