package models

import (
	"errors"
	"fmt"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
)

// Ridge adds Lambda/2 * Σ theta² to the mean loss of a regression model. The
// coefficients are in the columns' own units, and the intercept is left out.
// Intervals are for the minimiser of the penalised loss, which is biased towards zero.
type Ridge struct {
	Model  bootpath.Model
	Lambda float64
}

// Loss implements [bootpath.Model].
func (r Ridge) Loss() (bootpath.Loss, error) {
	return penalised(r.Model, "ridge", r.Lambda, bootpath.Penalty{Shape: kernel.Identity, Rate: r.Lambda})
}

// NonconvexPenalty is like [Ridge], but adds the paper's Lambda * Σ theta²/(1 + theta²),
// which leaves large coefficients nearly alone.
type NonconvexPenalty struct {
	Model  bootpath.Model
	Lambda float64
}

// Loss implements [bootpath.Model].
func (n NonconvexPenalty) Loss() (bootpath.Loss, error) {
	return penalised(n.Model, "nonconvex", n.Lambda, bootpath.Penalty{Shape: kernel.Bump, Rate: 2 * n.Lambda})
}

func penalised(model bootpath.Model, name string, lambda float64, penalty bootpath.Penalty) (bootpath.Loss, error) {
	if model == nil {
		return bootpath.Loss{}, errors.New("the penalty has no Model")
	}
	loss, err := model.Loss()
	switch {
	case err != nil:
		return loss, err
	case loss.Penalty.Rate != 0:
		return loss, fmt.Errorf("%s has a penalty already", loss.Name)
	case !(lambda >= 0):
		return loss, fmt.Errorf("the penalty's Lambda is %v, and cannot be negative", lambda)
	}
	loss.Name, loss.Penalty = fmt.Sprintf("%s + %s(%g)", loss.Name, name, lambda), penalty
	return loss, nil
}
