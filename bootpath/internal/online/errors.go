package online

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// sampleErrors hold a random error for each group of witnesses. The outer products
// of the gradients add up to the variance of the forgotten rows' estimated gradient.
type sampleErrors struct {
	gradients dense.Matrix
	// hessians, if there are any, are errors of the Hessian. Each later move adds them to the gradient's.
	hessians []dense.Matrix
}

// fromGroups turns each group's part of an error into a term of its jackknife variance.
func (e sampleErrors) fromGroups(unsampled float64) sampleErrors {
	var gradients, hessians [][]float64
	for k := range witnessGroups {
		gradients = append(gradients, e.gradients.Row(k))
	}
	for _, h := range e.hessians {
		hessians = append(hessians, h.Data)
	}
	for _, parts := range [...][][]float64{gradients, hessians} {
		var sum []float64
		for _, part := range parts {
			if sum == nil {
				sum = make([]float64, len(part))
			}
			floats.Add(sum, part)
		}
		for _, part := range parts {
			floats.AddScaled(part, -1.0/witnessGroups, sum)
			floats.Scale(math.Sqrt(unsampled*witnessGroups/(witnessGroups-1)), part)
		}
	}
	return e
}

// move follows totals whose gradient gains the Hessian times a step, and whose Hessian is multiplied by growth, if that has columns.
func (e *sampleErrors) move(g dense.Algebra, step []float64, growth dense.Matrix) {
	for k, h := range e.hessians {
		if floats.Add(e.gradients.Row(k), g.Apply(h, step)); growth.Cols > 0 {
			e.hessians[k] = g.Product(h, growth)
		}
	}
}

// add takes errors from the same witnesses or from others, and may keep their storage.
func (e *sampleErrors) add(other sampleErrors) {
	if floats.Add(e.gradients.Data, other.gradients.Data); e.hessians == nil {
		e.hessians = other.hessians
		return
	}
	for k, h := range other.hessians {
		floats.Add(e.hessians[k].Data, h.Data)
	}
}

// transformed returns the errors with the scores, as rows, multiplied by one matrix, and the axes by another.
func (e *sampleErrors) transformed(g dense.Algebra, scores, axes dense.Matrix) sampleErrors {
	out := sampleErrors{gradients: g.Product(e.gradients, scores)}
	for _, h := range e.hessians {
		out.hessians = append(out.hessians, g.ProductT(scores, g.Product(h, axes)))
	}
	return out
}

func (e *sampleErrors) clone() sampleErrors {
	out := sampleErrors{dense.Clone(e.gradients), slices.Clone(e.hessians)}
	for k, h := range out.hessians {
		out.hessians[k] = dense.Clone(h)
	}
	return out
}
