package models

import (
	"math"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
)

// Logistic is logistic regression, for the labels 0 and 1, or -1 and 1.
type Logistic struct{}

// Loss implements [bootpath.Model]. The score is sigmoid(u) - y.
func (Logistic) Loss() (bootpath.Loss, error) {
	return bootpath.Loss{
		Name: "logistic", Outcome: bootpath.Binary,
		Vector: &bootpath.VectorScore{Shape: kernel.Sigmoid, K: 1, Gain: 1},
		Mean:   func(u float64) float64 { return 1 / (1 + math.Exp(-u)) },
	}, nil
}
