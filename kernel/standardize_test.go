package kernel_test

import (
	"math"
	"slices"
	"testing"

	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

// restrided copies m into a guarded buffer that ends with its last cell, with NaN between the rows.
func (r *rig[T]) restrided(m kernel.Matrix[T], stride int) kernel.Matrix[T] {
	out := kernel.Matrix[T]{Rows: m.Rows, Cols: m.Cols, Stride: stride}
	if m.Cols > 0 {
		out.Data = r.poisoned((m.Rows-1)*stride + m.Cols)
		for i := range m.Rows {
			copy(out.Row(i), m.Row(i))
		}
	}
	return out
}

func checkStandardize[T kernel.Float](r *rig[T], rows, cols, lead int) {
	source, terms := r.random(rows, cols-lead), r.padded(3, cols)
	wide := terms.Columns(0, paddedCols[T](cols))
	centre, scale, theta := wide.Row(0), wide.Row(1), wide.Row(2)
	var firstU, firstNorm []T
	for _, gap := range []int{0, 1, 19} {
		x, z, u, norm := r.restrided(source, source.Cols+gap), r.padded(rows, cols), r.poisoned(rows), r.poisoned(rows)
		for i := range rows {
			poison(z.Columns(0, len(centre)).Row(i))
		}
		r.Standardize(z, u, norm, x, centre, scale, theta)
		r.expectZeroPadding(z, "z")
		for i := range rows {
			var dot, size, squares float64
			for j, got := range z.Row(i) {
				var v T
				if j >= lead {
					v = source.Row(i)[j-lead]
				}
				if want := (v - centre[j]) * scale[j]; got != want {
					r.Fatalf("%dx%d, lead %d, gap %d: z[%d,%d] = %g, want %g", rows, cols, lead, gap, i, j, got, want)
				}
				term := float64(got) * float64(theta[j])
				dot, size, squares = dot+term, size+math.Abs(term), squares+float64(got)*float64(got)
			}
			// Each term is rounded at most once, here and in the kernel.
			slack := float64(cols+1) * r.epsilon
			if !testkit.Near(float64(u[i]), dot, slack*size) || !testkit.Near(float64(norm[i]), squares, slack*squares) {
				r.Fatalf("%dx%d, lead %d, gap %d: row %d gives %g and %g, want %g and %g", rows, cols, lead, gap, i, u[i], norm[i], dot, squares)
			}
		}
		if gap == 0 {
			firstU, firstNorm = u, norm
		} else if !slices.Equal(u, firstU) || !slices.Equal(norm, firstNorm) {
			r.Fatalf("%dx%d, lead %d: the results depend on the layout of x", rows, cols, lead)
		}
	}
}

func testStandardize[T kernel.Float](r *rig[T]) {
	for lead := range 2 {
		for _, cols := range widths {
			for _, rows := range []int{1, 2, 3, 19} {
				r.bothEnds(func() { checkStandardize(r, rows, cols, lead) })
			}
		}
		r.bothEnds(func() { checkStandardize(r, 20, 4097, lead) }) // more than one call's work
	}
}

func TestStandardizeMatchesFloat64(t *testing.T) {
	everywhere(t, testStandardize[float32], testStandardize[float64])
}

func testStandardizeDegenerate[T kernel.Float](r *rig[T]) {
	u, norm := r.poisoned(2), r.poisoned(2)
	r.Standardize(kernel.NewMatrix[T](2, 0), u, norm, kernel.Matrix[T]{Rows: 2}, nil, nil, nil)
	if zeros := []T{0, 0}; !slices.Equal(u, zeros) || !slices.Equal(norm, zeros) {
		r.Errorf("no columns give %v and %v", u, norm)
	}
	centre, ones := make([]T, paddedCols[T](2)), make([]T, paddedCols[T](2))
	centre[0], ones[0], ones[1] = -1, 1, 1
	r.Standardize(kernel.NewMatrix[T](0, 2), nil, nil, kernel.Matrix[T]{Cols: 1, Stride: 1}, centre, ones, ones)
	r.Standardize(kernel.NewMatrix[T](2, 2), u, norm, kernel.Matrix[T]{Data: []T{3}, Rows: 2, Cols: 1}, centre, ones, ones)
	if !slices.Equal(u, []T{4, 4}) || !slices.Equal(norm, []T{10, 10}) {
		r.Errorf("a repeated row gives %v and %v", u, norm)
	}
	x := r.random(40, 1)
	x.Row(20)[0] = T(math.Inf(1))
	z, u, norm := r.padded(40, 2), r.poisoned(40), r.poisoned(40)
	r.Standardize(z, u, norm, x, centre, ones, ones)
	r.expectZeroPadding(z, "z")
	for i, v := range norm {
		if finite := v < math.MaxFloat32; finite == (i == 20) {
			r.Errorf("with row 20 infinite, row %d has the squared norm %g", i, v)
		}
	}
}

func TestStandardizeTakesDegenerateRows(t *testing.T) {
	everywhere(t, testStandardizeDegenerate[float32], testStandardizeDegenerate[float64])
}
