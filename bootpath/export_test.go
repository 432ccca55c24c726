package bootpath

import (
	"context"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// Hash returns the key of the cluster's multipliers.
func (k ClusterKey) Hash() uint64 { return k.hash }

// Derivatives returns the mean gradient and Hessian that the solver would see at cfg.Start.
func Derivatives(model Model, rows Rows, cfg Config) ([]float64, mat.Matrix, error) {
	j, err := newSourceJob(context.Background(), model, rows, cfg)
	if err != nil {
		return nil, nil, err
	}
	terms := len(j.terms)
	f := frame{theta: j.Start, basis: dense.Identity(terms), unit: 1, k: j.loss.vector().K, lastStep: dense.Vector(terms)}
	if j.loss.Gradient != nil {
		f.k = 1e-5
	}
	s, err := j.measure(table{source: rows}, f, false)
	if err != nil {
		return nil, nil, err
	}
	return dense.Plus(dense.Vector(terms), 1/s.weight, s.gradient), dense.Gonum(dense.Scaled(1/s.weight, s.hessian)), nil
}
