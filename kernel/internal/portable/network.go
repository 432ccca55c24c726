package portable

import (
	"math"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

func network[T abi.Float]() abi.Network[T] {
	return abi.Network[T]{Tanh: tanh[T], Softmax: softmax[T], MatMul: matMul[T], Adam: adam[T]}
}

func tanh[T abi.Float](dst, src *T, cols int) {
	out := row(dst, 0, cols)
	for j, v := range row(src, 0, cols) {
		out[j] = T(math.Tanh(float64(v)))
	}
}

func softmax[T abi.Float](dst, src *T, rows, cols, ldd, lds int) {
	for j := range cols {
		largest, sum := *at(src, j), 0.0
		for i := range rows {
			largest = max(largest, *at(src, i*lds+j))
		}
		for i := range rows {
			e := math.Exp(float64(*at(src, i*lds+j) - largest))
			*at(dst, i*ldd+j), sum = T(e), sum+e
		}
		for i := range rows {
			*at(dst, i*ldd+j) *= T(1 / sum)
		}
	}
}

func matMul[T abi.Float](c, a, b *T, rows, width, depth, cols, cRow, cCol, aRow, aCol, bRow, bCol int) {
	for i := range rows {
		for j := range width {
			sums := row(c, i*cRow+j*cCol, cols)
			clear(sums)
			for k := range depth {
				x, y := row(a, i*aRow+k*aCol, cols), row(b, k*bRow+j*bCol, cols)
				for lane := range sums {
					sums[lane] += x[lane] * y[lane]
				}
			}
		}
	}
}

func adam[T abi.Float](theta, mean, square, gradient, factors *T, cols int) {
	f := row(factors, 0, abi.AdamFactors)
	t, m, v := row(theta, 0, cols), row(mean, 0, cols), row(square, 0, cols)
	for j, g := range row(gradient, 0, cols) {
		m[j] += f[abi.MeanShare] * (g - m[j])
		v[j] += f[abi.SquareShare] * (g*g - v[j])
		t[j] += f[abi.MinusRate] * (m[j] / (T(math.Sqrt(float64(v[j]))) + f[abi.Epsilon]))
	}
}
