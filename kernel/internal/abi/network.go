package abi

// MatMulRows is the most rows that one call of [Network.MatMul] takes.
const MatMulRows = 4

// The places of the factors of [Network.Adam].
const (
	MeanShare = iota
	SquareShare
	MinusRate
	Epsilon
	AdamFactors
)

// Network holds the kernels of a neural network that has its own weights in each lane.
type Network[T Float] struct {
	// Tanh computes dst[j] = tanh(src[j]). dst may be src.
	Tanh func(dst, src *T, cols int)

	// Softmax sets dst[i*ldd+j] to exp(src[i*lds+j]), over the sum of that for all i. dst may be src.
	Softmax func(dst, src *T, rows, cols, ldd, lds int)

	// MatMul multiplies a (rows by depth) and b (depth by width) in each lane l < cols:
	//
	//	c[i*cRow+j*cCol+l] = sum over k of a[i*aRow+k*aCol+l] * b[k*bRow+j*bCol+l]
	MatMul func(c, a, b *T, rows, width, depth, cols, cRow, cCol, aRow, aCol, bRow, bCol int)

	// Adam computes, for each element,
	//
	//	mean += factors[MeanShare] * (gradient - mean)
	//	square += factors[SquareShare] * (gradient^2 - square)
	//	theta += factors[MinusRate] * mean / (sqrt(square) + factors[Epsilon])
	Adam func(theta, mean, square, gradient, factors *T, cols int)
}
