package models

import (
	"fmt"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
)

// Huber is robust regression: squared loss for residuals up to K, and absolute loss beyond.
type Huber struct {
	// K is in the outcome's units. If it is zero, automatic mode takes
	// 1.345 * 1.4826 times the median absolute residual of all rows, or of a stream's warm-up.
	K float64
}

// Loss implements [bootpath.Model]. The score is u - y, limited to [-K, K].
func (h Huber) Loss() (bootpath.Loss, error) {
	if !(h.K >= 0) {
		return bootpath.Loss{}, fmt.Errorf("the Huber threshold K is %v, and cannot be negative", h.K)
	}
	return bootpath.Loss{Name: "huber", Vector: &bootpath.VectorScore{Shape: kernel.Clip, K: h.K, Gain: 1, Residual: true}}, nil
}
