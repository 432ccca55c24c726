package models

import (
	"math"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
)

// Poisson is regression with a log link, for counts and other outcomes that are
// not negative. Its intervals hold under over-dispersion.
type Poisson struct{}

// Loss implements [bootpath.Model]. The score is exp(u) - y.
func (Poisson) Loss() (bootpath.Loss, error) {
	return bootpath.Loss{
		Name: "poisson", Outcome: bootpath.NonNegative,
		Vector: &bootpath.VectorScore{Shape: kernel.Exp, Gain: 1},
		Mean:   math.Exp,
	}, nil
}
