package models

import (
	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
)

// PrincipalComponent is the leading unit eigenvector of the rows' second
// moment, by Oja's rule. Centre the rows first if you want that of their
// covariance. [bootpath.Config.Start] chooses its sign, and cannot be zero in manual mode.
type PrincipalComponent struct{}

// Loss implements [bootpath.Model]. The gradient is u² theta - u x.
func (PrincipalComponent) Loss() (bootpath.Loss, error) {
	return bootpath.Loss{Name: "principal component", Outcome: bootpath.NoOutcome, Vector: &bootpath.VectorScore{
		Shape: kernel.Identity, Gain: -1, ShrinkSquare: 1,
		Length: func(float64) float64 { return 1 },
	}}, nil
}
