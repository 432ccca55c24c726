package sparse

import (
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

func TestInverseHessianMatchesGonum(t *testing.T) {
	testkit.EachBackend(t, func(t *testing.T, backend kernel.Backend) {
		const rows, cols, twin, removed = 150, 40, 20, 7
		ops, random := dense.Algebra{Ops: kernel.For[float64](backend)}, rand.New(rand.NewPCG(3, 3))
		x := mat.NewDense(rows, cols, nil)
		x.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, x)
		x.SetCol(twin, mat.Col(nil, 3, x))

		linear := &outcome{ops: ops, y: make([]float64, rows), count: rows, scratch: make([]float64, rows)}
		p := &pruner{panel: &panel{outcome: linear, ctx: t.Context(), x: dense.Clone(dense.View(x)),
			w: make([]float64, cols), u: make([]float64, rows), excluded: make([]bool, cols)}}
		if p.dropAliased(); !p.excluded[twin] || len(p.included()) != cols-1 {
			t.Fatalf("included %v, want all but %d", p.included(), twin)
		}
		p.refit()
		p.loadInverseHessian()
		p.remove(removed)

		var product, want mat.Dense
		x.SetCol(twin, make([]float64, rows))
		x.SetCol(removed, make([]float64, rows))
		product.Mul(x.T(), x)
		product.Set(twin, twin, 1)
		product.Set(removed, removed, 1)
		if err := want.Inverse(&product); err != nil {
			t.Fatal(err)
		}
		want.Set(twin, twin, 0)
		want.Set(removed, removed, 0)
		for j := range cols {
			for l, v := range p.inverseHessian.Row(j) {
				if !testkit.Near(v, want.At(j, l), 1e-14) {
					t.Fatalf("element %d,%d is %g, want %g", j, l, v, want.At(j, l))
				}
			}
		}
	})
}
