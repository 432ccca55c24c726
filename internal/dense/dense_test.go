package dense_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

func random(rows, cols int) dense.Matrix {
	m, r := dense.New(rows, cols), rand.New(rand.NewPCG(uint64(rows), uint64(cols)))
	for i := range rows * cols {
		m.Row(i / cols)[i%cols] = r.NormFloat64()
	}
	return m
}

func product(factors ...mat.Matrix) *mat.Dense {
	var out mat.Dense
	out.Product(factors...)
	return &out
}

func wantMatrix(t *testing.T, what string, got dense.Matrix, want mat.Matrix) {
	t.Helper()
	if !mat.EqualApprox(dense.Gonum(got), want, 1e-9) {
		t.Errorf("%s, %d by %d, differs from gonum's", what, got.Rows, got.Cols)
	}
	for i := range got.Rows {
		if floats.Norm(dense.Wide(got).Row(i)[got.Cols:], 1) != 0 {
			t.Fatalf("%s, %d by %d, wrote to its padding", what, got.Rows, got.Cols)
		}
	}
}

// eachSize straddles the edges of a vector and of a strip.
func eachSize(t *testing.T, test func(t *testing.T, g dense.Algebra, n int)) {
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		for _, n := range []int{1, 7, 8, 9, 32, 33, 70} {
			test(t, dense.Algebra{Ops: kernel.For[float64](b)}, n)
		}
	})
}

func TestProductsMatchGonum(t *testing.T) {
	eachSize(t, func(t *testing.T, g dense.Algebra, n int) {
		a, h, v := random(n+3, n), random(n, n), random(1, n)
		ga, gh, gv := dense.Gonum(a), dense.Gonum(h), dense.Gonum(v)
		wantMatrix(t, "Mul", g.Product(a, h), product(ga, gh))
		wantMatrix(t, "MulT", g.ProductT(a, a), product(ga.T(), ga))
		wantMatrix(t, "Congruent", g.Congruent(h, dense.Transposed(a)), product(ga, gh, ga.T()))
		for what, c := range map[string][2][]float64{
			"Apply":     {g.Apply(a, v.Row(0)), product(gv, ga.T()).RawRowView(0)},
			"ApplyT":    {g.ApplyT(h, v.Row(0)), product(gv, gh).RawRowView(0)},
			"Variances": {g.Variances(v, h), product(gv, gh, gv.T()).RawRowView(0)},
		} {
			if !floats.EqualApprox(c[0], c[1], 1e-9) {
				t.Errorf("%s of size %d: got %v, want %v", what, n, c[0], c[1])
			}
		}
		gram := dense.New(n, n)
		g.AddLower(gram, a, a)
		dense.Mirror(gram)
		wantMatrix(t, "AddLower", gram, product(ga.T(), ga))
	})
}

func TestInverseRootIsTheInverseCholeskyFactor(t *testing.T) {
	eachSize(t, func(t *testing.T, g dense.Algebra, n int) {
		a := random(2*n+3, n)
		var gram mat.SymDense
		var cholesky mat.Cholesky
		var want mat.TriDense
		gram.SymOuterK(1, dense.Gonum(a).T())
		if !cholesky.Factorize(&gram) || want.InverseTri(cholesky.RawU()) != nil {
			t.Fatal("gonum cannot factorise the matrix")
		}
		root, ok := g.InverseRoot(g.ProductT(a, a))
		wantMatrix(t, "InverseRoot", root, &want)
		white := dense.New(a.Rows, n)
		g.MulUpper(white, a, root, dense.Depths(nil, root))
		wantMatrix(t, "MulUpper", white, product(dense.Gonum(a), &want))
		if _, indefinite := g.InverseRoot(dense.Shifted(g.ProductT(a, a), -1e3)); !ok || indefinite {
			t.Errorf("size %d: ok is %t for a definite matrix, and %t for a negative one", n, ok, indefinite)
		}
	})
}

func TestOrthogonaliseRejectsTheLaterVector(t *testing.T) {
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		g, a := dense.Algebra{Ops: kernel.For[float64](b)}, random(10, 4)
		for i := range a.Rows {
			a.Row(i)[2] = 2*a.Row(i)[0] - a.Row(i)[1]
		}
		var rejected []int
		out := g.Orthogonalise(g.ProductT(a, a), func(j int, _ []float64, squared float64) bool {
			if squared < 1e-9 {
				rejected = append(rejected, j)
			}
			return squared >= 1e-9
		})
		if !slices.Equal(rejected, []int{2}) || !floats.EqualApprox(out.Row(2), []float64{-2, 1, 1, 0}, 1e-12) {
			t.Errorf("rejected %v, with the remainder %v", rejected, out.Row(2))
		}
		vectors := g.Product(a, dense.Transposed(out))
		wantMatrix(t, "the inner products", g.ProductT(vectors, vectors), mat.NewDiagDense(4, []float64{1, 1, 0, 1}))
	})
}

func TestEigen(t *testing.T) {
	h := dense.New(2, 2)
	dense.Gonum(h).Copy(mat.NewDense(2, 2, []float64{1, 2, 2, 1}))
	values, vectors, ok := dense.Eigen(h)
	if !ok || !floats.EqualApprox(values, []float64{-1, 3}, 1e-12) || !testkit.Near(floats.Sum(dense.Column(vectors, 0)), 0, 1e-12) {
		t.Errorf("got %v, %v, %t", values, vectors, ok)
	}
	if _, _, ok := dense.Eigen(dense.Shifted(h, math.NaN())); ok {
		t.Error("NaN was factorised")
	}
}

func TestFinite(t *testing.T) {
	if !dense.Finite() || !dense.Finite(math.MaxFloat64, math.MaxFloat64) || dense.Finite(1, math.NaN()) || dense.Finite(math.Inf(1), math.Inf(-1)) {
		t.Error("Finite misjudged a list")
	}
}
