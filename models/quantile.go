package models

import (
	"cmp"
	"fmt"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
)

// Quantile is quantile regression. If the outcome is rounded, automatic mode fits
// the interpolated quantile, and gives the step in [bootpath.Result.Grid].
type Quantile struct {
	// Tau lies strictly between 0 and 1. Zero stands for the median, 0.5.
	Tau float64
}

// Loss implements [bootpath.Model]. The score is 1{u > y} - Tau.
func (q Quantile) Loss() (bootpath.Loss, error) {
	tau := cmp.Or(q.Tau, 0.5)
	if !(tau > 0 && tau < 1) {
		return bootpath.Loss{}, fmt.Errorf("the quantile's Tau is %v, and must lie strictly between 0 and 1", tau)
	}
	return bootpath.Loss{
		Name:   fmt.Sprintf("quantile(%g)", tau),
		Vector: &bootpath.VectorScore{Shape: kernel.Positive, Gain: 1, Target: tau, Residual: true},
	}, nil
}
