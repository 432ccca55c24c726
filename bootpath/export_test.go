package bootpath

import (
	"context"
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
)

// Hash returns the key of the cluster's multipliers.
func (k ClusterKey) Hash() uint64 { return k.hash }

// Derivatives returns the mean gradient and Hessian that the solver would see at cfg.Start.
func Derivatives(model Model, rows Rows, cfg Config) ([]float64, mat.Matrix, error) {
	p, err := planFor(context.Background(), model, rows, cfg)
	if err != nil {
		return nil, nil, err
	}
	terms := len(p.terms)
	at := family.Point{Theta: p.cfg.Start, Basis: dense.Identity(terms), WeightScale: 1, Tuning: family.Tuning{K: p.loss.Vector.K}}
	if p.loss.Gradient != nil {
		at.K = 1e-5
	}
	request := &exact.Request{Coordinates: family.NewCoordinates(p.exact.Family, p.ops, at, 1)}
	sums, err := p.exact.NewJob(context.Background(), nil).Measure(p.tableOf(rows, 0), request)
	if err != nil {
		return nil, nil, err
	}
	t := sums.Totals
	return dense.Plus(dense.Vector(terms), 1/t.Weight, t.Gradient), dense.Gonum(dense.Scaled(1/t.Weight, t.Hessian)), nil
}

// FitMetricsWithin is FitMetrics with a limit of its own on the copy of the source.
var FitMetricsWithin = fitMetrics

// FixOrigins makes new streams alike until the test ends, so that their checkpoints can be compared.
func FixOrigins(t testing.TB) {
	random := newOrigin
	newOrigin = func() uint64 { return 1 }
	t.Cleanup(func() { newOrigin = random })
}

// Forgetting returns the part of each standard error that is due to forgotten rows.
func Forgetting(r *Result) []float64 {
	out := make([]float64, len(r.SE))
	for j, variance := range r.variance.(foldVariance).fit.Forgetting {
		out[j] = math.Sqrt(variance)
	}
	return out
}
