package models

import (
	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
)

// Linear is least squares.
type Linear struct{}

// Loss implements [bootpath.Model]. The score is u - y.
func (Linear) Loss() (bootpath.Loss, error) {
	return bootpath.Loss{Name: "linear", Vector: &bootpath.VectorScore{Shape: kernel.Identity, Gain: 1, Residual: true}}, nil
}
