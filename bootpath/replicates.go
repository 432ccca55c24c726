package bootpath

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// replicates hold each kept replicate less the estimate, with a row for each coefficient.
// If rowOf is not nil, it gives each coefficient's row, or -1 if no path has moved it.
type replicates struct {
	dense.Matrix
	rowOf []int32
}

// of returns the deviations of one coefficient, or nil if they are all zero.
func (d replicates) of(j int) []float64 {
	switch {
	case d.rowOf == nil:
		return d.Row(j)
	case d.rowOf[j] < 0:
		return nil
	}
	return d.Row(int(d.rowOf[j]))
}

// normalDraws returns standard normal numbers, from which replicates with a given covariance are made.
func normalDraws(terms, paths int, seed uint64) dense.Matrix {
	random, draws := rand.New(rand.NewPCG(rows.Scramble(seed), 0)), dense.New(terms, paths)
	for j := range terms {
		for b := range paths {
			draws.Row(j)[b] = random.NormFloat64()
		}
	}
	return draws
}

// allTerms stands for the identity, as the combinations that are the coefficients themselves. The matrix would be their square.
func allTerms(terms int) dense.Matrix { return dense.Matrix{Rows: terms} }

func isAllTerms(a dense.Matrix) bool { return a.Cols == 0 }

// writtenOut returns a, or the identity that it stands for.
func writtenOut(a dense.Matrix) dense.Matrix {
	if isAllTerms(a) {
		return dense.Identity(a.Rows)
	}
	return a
}

// combined returns the replicates of the combinations in the rows of a.
func (d replicates) combined(g dense.Algebra, a dense.Matrix) replicates {
	switch {
	case isAllTerms(a):
		return d
	case d.rowOf == nil && dense.IsIdentity(a):
		return d
	case d.rowOf == nil:
		return replicates{Matrix: g.Product(a, d.Matrix)}
	}
	out := dense.New(a.Rows, d.Cols)
	for i := range a.Rows {
		for j, factor := range a.Row(i) {
			if row := d.of(j); factor != 0 && row != nil {
				floats.AddScaled(out.Row(i), factor, row)
			}
		}
	}
	return replicates{Matrix: out}
}
