package models

import (
	"cmp"
	"fmt"
	"math"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
)

// Mixture is the even mixture of two spherical Gaussians with the means theta
// and -theta. Both are minima; [bootpath.Config.Start] chooses between them.
type Mixture struct {
	// Variance is that of each component, and is known. Zero stands for 1.
	Variance float64
	// Disturbance is the variance of the noise that manual mode adds to each
	// row's gradient, as the paper does to escape saddles. Automatic mode needs none.
	Disturbance float64
}

// Loss implements [bootpath.Model]. The gradient is (theta - tanh(u/Variance) x) / Variance.
func (m Mixture) Loss() (bootpath.Loss, error) {
	variance := cmp.Or(m.Variance, 1)
	if !(variance > 0 && m.Disturbance >= 0) {
		return bootpath.Loss{}, fmt.Errorf("the mixture's Variance is %v and its Disturbance %v; neither can be negative", m.Variance, m.Disturbance)
	}
	return bootpath.Loss{Name: "mixture", Outcome: bootpath.NoOutcome, Vector: &bootpath.VectorScore{
		// tanh(t) is 2 sigmoid(2t) - 1.
		Shape: kernel.Sigmoid, K: 2 / variance, Target: 0.5, Gain: -2 / variance,
		Shrink: 1 / variance, Disturbance: m.Disturbance,
		Length: func(eigenvalue float64) float64 { return math.Sqrt(eigenvalue - variance) },
	}}, nil
}
