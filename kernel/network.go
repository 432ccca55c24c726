package kernel

import (
	"fmt"
	"math"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

// This file holds the elementwise operations that train a neural network.

// Tanh sets dst[i] = tanh(src[i]), with a relative error of at most 4 ε. No
// result exceeds 1 in size, and NaN stays NaN. dst may be src.
func (o Ops[T]) Tanh(dst, src []T) {
	mustMatch("Tanh", dst, src)
	for j := 0; j < len(src); {
		set, count := o.nextRun(len(src) - j)
		set.Network.Tanh(borrowed(&dst[j]), borrowed(&src[j]), count)
		j += count
	}
}

// TanhBackward sets dst[i] = a[i] * (1 - b[i]²), with operands as for [Ops.Add]. If b
// holds the results of [Ops.Tanh] and a the gradient in them, that is the gradient in its arguments.
func (o Ops[T]) TanhBackward(dst, a, b []T) { o.binary(abi.TanhBackward, dst, a, b) }

// Adam holds the settings of one step of Kingma and Ba's optimiser.
type Adam struct {
	// Step counts from 1. It corrects the moments for having started at zero.
	Step int
	Rate float64
	// Beta1 and Beta2 lie in [0, 1), and Epsilon is positive. The usual values are 0.9, 0.999 and 1e-8.
	Beta1, Beta2, Epsilon float64
}

// Adam takes one step in every element. mean and square start as zeros:
//
//	mean = Beta1 * mean + (1 - Beta1) * gradient
//	square = Beta2 * square + (1 - Beta2) * gradient²
//	theta -= Rate * mean/(1 - Beta1^Step) / (sqrt(square/(1 - Beta2^Step)) + Epsilon)
//
// It panics if a setting is out of range.
func (o Ops[T]) Adam(theta, mean, square, gradient []T, a Adam) {
	n := len(theta)
	if len(mean) != n || len(square) != n || len(gradient) != n {
		panic(misfit("Adam", "equal lengths", sized("theta", theta), sized("mean", mean), sized("square", square), sized("gradient", gradient)))
	}
	if inRange := a.Step >= 1 && min(a.Beta1, a.Beta2) >= 0 && max(a.Beta1, a.Beta2) < 1 && a.Epsilon > 0; !inRange {
		panic(misfit("Adam", "a positive Step and Epsilon, and Beta1 and Beta2 in [0, 1)", fmt.Sprintf("the settings are %+v", a)))
	}
	// Both corrections move into the rate and epsilon, and so cost nothing for each element.
	root := math.Sqrt(1 - math.Pow(a.Beta2, float64(a.Step)))
	factors := [abi.AdamFactors]T{abi.MeanShare: T(1 - a.Beta1), abi.SquareShare: T(1 - a.Beta2),
		abi.MinusRate: T(-a.Rate * root / (1 - math.Pow(a.Beta1, float64(a.Step)))), abi.Epsilon: T(a.Epsilon * root)}
	for j := 0; j < n; {
		set, count := o.nextRun(n - j)
		set.Network.Adam(borrowed(&theta[j]), borrowed(&mean[j]), borrowed(&square[j]), borrowed(&gradient[j]), borrowed(&factors[0]), count)
		j += count
	}
}
