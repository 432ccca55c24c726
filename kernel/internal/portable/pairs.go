package portable

import (
	"math"
	"slices"
	"sync"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

// EmulatePairs gives b bfloat16 products, by unpacking the operands for its float32 products.
func EmulatePairs(b *abi.Backend) {
	b.Pair = pair
	for _, storing := range []int{abi.Assign, abi.Step} {
		product := b.F32.Product[storing]
		b.PairProduct[storing] = func(c, sum, a, pairs *float32, rows, depth, cols, ldc, rowStep, depthStep, ldb int) {
			buffer := buffers.Get().(*[]float32)
			defer buffers.Put(buffer)
			*buffer = slices.Grow(*buffer, 2*depth*(rows+cols))
			left, right := (*buffer)[:2*depth*rows], (*buffer)[2*depth*rows:2*depth*(rows+cols)]
			for k := range depth {
				unpack(left[2*k*rows:(2*k+2)*rows], at(a, k*depthStep), rowStep)
				unpack(right[2*k*cols:(2*k+2)*cols], at(pairs, k*ldb), 1)
			}
			product(c, sum, &left[0], &right[0], rows, 2*depth, cols, ldc, 1, rows, cols)
		}
	}
}

var buffers = sync.Pool{New: func() any { return new([]float32) }}

// unpack fills the first half of dst with low halves, and the second with high ones.
func unpack(dst []float32, pairs *float32, step int) {
	low, high := dst[:len(dst)/2], dst[len(dst)/2:]
	for j := range low {
		bits := math.Float32bits(*at(pairs, j*step))
		low[j], high[j] = math.Float32frombits(bits<<16), math.Float32frombits(bits&^0xffff)
	}
}

func pair(dst, low, high *float32, rows, cols, ldd, lds int) {
	for i := range rows {
		out, upper := row(dst, i*ldd, cols), row(high, i*lds, cols)
		for j, v := range row(low, i*lds, cols) {
			out[j] = math.Float32frombits(toBFloat16(v) | toBFloat16(upper[j])<<16)
		}
	}
}

// toBFloat16 rounds to the nearest, and ties to even.
func toBFloat16(v float32) uint32 {
	bits := math.Float32bits(v)
	if bits&^(1<<31) > 0x7f800000 {
		return 0x7fc0 // rounding could turn a NaN into a number
	}
	return (bits + 0x7fff + bits>>16&1) >> 16
}
