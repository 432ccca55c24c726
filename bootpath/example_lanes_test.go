package bootpath_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
)

// multinomialLogit is the gradient for the classes 0, 1, 2 and so on in Y. Class 0
// is the reference, and each other class has a coefficient for each column of X.
func multinomialLogit[T kernel.Float](s *bootpath.Step[T]) {
	n, d := s.X.Rows, s.X.Cols
	classes := 1 + s.Theta.Rows/d
	// Row k*n+i of u is for class k and row i. The logits of class 0 stay zero.
	u := s.Scratch(classes * n)
	for k := 1; k < classes; k++ {
		s.Ops.Project(u.Slice(k*n, (k+1)*n), s.X, s.Theta.Slice((k-1)*d, k*d))
	}
	s.Ops.Softmax(u.Stack(classes, n), u.Stack(classes, n))
	for i, y := range s.Y {
		observed := u.Row(int(y)*n + i)
		s.Ops.Sub(observed, observed, []T{1})
	}
	for k := 1; k < classes; k++ {
		residuals := u.Slice(k*n, (k+1)*n)
		s.Ops.Mul(residuals.Flat(), residuals.Flat(), s.Weight.Flat())
		s.Ops.AddOuter(s.Gradient.Slice((k-1)*d, k*d), s.X, residuals)
	}
}

// choices draws one of three classes for each row, with the logits 0, 0.5 + x and -0.5 - 0.5x.
func choices(count int) bootpath.Rows {
	r, x, y := rand.New(rand.NewPCG(1, 0)), mat.NewDense(count, 2, nil), make([]float64, count)
	for i := range y {
		v := r.NormFloat64()
		x.SetRow(i, []float64{1, v})
		bus, train := math.Exp(0.5+v), math.Exp(-0.5-0.5*v)
		switch draw := r.Float64() * (1 + bus + train); {
		case draw < bus:
			y[i] = 1
		case draw < bus+train:
			y[i] = 2
		}
	}
	return bootpath.Rows{X: x, Y: y}
}

// A gradient that is written for all lanes runs in the SGD engine at the speed of the kernels.
func ExampleLaneFunc() {
	model := bootpath.Loss{
		Name: "multinomial logit", Params: []string{"bus", "bus:x", "train", "train:x"},
		LaneGradient: bootpath.LaneFunc[float32](multinomialLogit[float32]),
	}
	cfg := bootpath.Config{Paths: 255, Batch: 16, Manual: &bootpath.SGD{C: 4, Alpha: 0.55, BurnIn: 100, PerRow: true}}
	res, err := bootpath.Fit(context.Background(), model, choices(20000), cfg)
	if err != nil {
		log.Fatal(err)
	}
	for j, name := range res.Names {
		fmt.Printf("%-7s %5.2f, standard error %.2f\n", name, res.Estimate[j], res.SE[j])
	}
	// Output:
	// bus      0.47, standard error 0.02
	// bus:x    0.97, standard error 0.03
	// train   -0.52, standard error 0.02
	// train:x -0.52, standard error 0.03
}
