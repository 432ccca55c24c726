// Package portable implements package abi's kernels in pure Go. It is the back
// end of last resort, and finishes the columns that do not fill a vector.
package portable

import (
	"unsafe"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

// Backend returns the kernels, which take any number of columns.
func Backend() *abi.Backend {
	return &abi.Backend{
		F32: set[float32](), F64: set[float64](),
		Narrow: convert[float32, float64], Widen: convert[float64, float32],
	}
}

func set[T abi.Float]() abi.Set[T] {
	s := abi.Set[T]{
		Width: 1, Dots: dots[T], Squares: squares[T], Scale: scale[T], AXPY: axpy[T],
		Standardize: standardize[T], Scatter: scatter[T], Sqrt: sqrt[T], Largest: largest[T], Expand: expand[T],
	}
	s.SparseProject, s.SparseUpdate = sparseProject[T], sparseUpdate[T]
	for operator := range s.Binary {
		s.Binary[operator] = binary[T](operator)
	}
	for storing := range s.Product {
		s.Product[storing] = product[T](storing)
	}
	s.Network = network[T]()
	s.Product[abi.Walk] = walk[T]
	s.Descend[abi.Identity], s.Descend[abi.Bump] = descend[T](abi.Identity), descend[T](abi.Bump)
	s.Compound, s.Compress, s.Restore = compound[T], compress[T], restore[T]
	s.Outer = func(c, a, b *T, rows, depth, cols, ldc, lda, ldb int) {
		s.Product[abi.Add](c, c, a, b, rows, depth, cols, ldc, 1, lda, ldb)
	}
	for kind := range abi.Shapes {
		s.Map[kind] = func(dst, src *T, cols int) {
			out := row(dst, 0, cols)
			copy(out, row(src, 0, cols))
			applyShape(kind, out, 1)
		}
		s.Dense[kind], s.Masked[kind], s.Shrink[kind] = score[T](kind, false), score[T](kind, true), shrink[T](kind)
	}
	for law := range s.Draw {
		s.Draw[law] = draw[T](law)
	}
	return s
}

// at returns p moved on by i elements. Package kernel has checked the bounds.
func at[E any](p *E, i int) *E {
	return (*E)(unsafe.Add(unsafe.Pointer(p), i*int(unsafe.Sizeof(*p))))
}

// row returns the n elements that start at p[from].
func row[E any](p *E, from, n int) []E {
	return unsafe.Slice(at(p, from), n)
}

func dots[T abi.Float](out, a, b *T, rows, cols, ldo, lda, ldb int) {
	for i := range rows {
		x, y := row(a, i*lda, cols), row(b, i*ldb, cols)
		var s0, s1, s2, s3 T
		for ; len(x) >= 4 && len(y) >= 4; x, y = x[4:], y[4:] {
			s0 += x[0] * y[0]
			s1 += x[1] * y[1]
			s2 += x[2] * y[2]
			s3 += x[3] * y[3]
		}
		for j, v := range x {
			s0 += v * y[j]
		}
		*at(out, i*ldo) = (s0 + s1) + (s2 + s3)
	}
}

func squares[T abi.Float](out, a, centre *T, rows, cols, lda int) {
	sums, c := row(out, 0, cols), row(centre, 0, cols)
	for i := range rows {
		for j, v := range row(a, i*lda, cols) {
			sums[j] += (v - c[j]) * (v - c[j])
		}
	}
}

func scale[T abi.Float](dst, src, factor *T, rows, cols, ldd, lds int) {
	for i, f := range row(factor, 0, rows) {
		out := row(dst, i*ldd, cols)
		for j, v := range row(src, i*lds, cols) {
			out[j] = f * v
		}
	}
}

func axpy[T abi.Float](dst, src, factor *T, rows, cols, ldd, lds int) {
	for i, f := range row(factor, 0, rows) {
		out := row(dst, i*ldd, cols)
		for j, v := range row(src, i*lds, cols) {
			out[j] += f * v
		}
	}
}

func scatter[T abi.Float](dst, src, factor *T, index *uint16, rows, cols, ldd, lds int) {
	for i, target := range row(index, 0, rows) {
		axpy(at(dst, int(target)*ldd), at(src, i*lds), at(factor, i), 1, cols, 0, 0)
	}
}

func standardize[T abi.Float](z, u, norm, x, centre, scale, theta *T, rows, cols, ldz, ldx, lead, tail, _ int) {
	used := cols - abi.CacheLine/int(unsafe.Sizeof(*z)) + tail
	centres, scales, thetas := row(centre, 0, cols), row(scale, 0, cols), row(theta, 0, cols)
	for i := range rows {
		var dot, squares T
		out := row(z, i*ldz, cols)
		for j := range out {
			var v T
			if j >= lead && j < used {
				v = *at(x, i*ldx+j)
			}
			v = (v - centres[j]) * scales[j]
			out[j] = v
			dot += v * thetas[j]
			squares += v * v
		}
		*at(u, i), *at(norm, i) = dot, squares
	}
}

func convert[D, S abi.Float](dst *D, src *S, rows, cols, ldd, lds int) {
	for i := range rows {
		out := row(dst, i*ldd, cols)
		for j, v := range row(src, i*lds, cols) {
			out[j] = D(v)
		}
	}
}
