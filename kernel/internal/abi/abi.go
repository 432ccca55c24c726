// Package abi is the contract between package kernel and its back ends.
//
// Nothing here checks its arguments. The caller guarantees that every count is
// positive, that a column count is a whole number of [Set.Width] elements, and
// that outputs overlap inputs only where a kernel says that they may. Strides
// count elements. No alignment is needed, and no kernel touches memory outside
// the ranges in its formula.
package abi

// Float is an element type.
type Float interface{ float32 | float64 }

// Tile is the number of paths that one mask word covers.
const Tile = 64

// The ways in which a product is stored.
const (
	Assign = iota // c = a b
	Add           // c += a b
	Step          // c += a b; sum += c
	Walk          // for each k: c += a[:,k] b[k,:]; sum += c
	Stores
)

// The elementwise functions f(t), some with a parameter k.
const (
	Identity = iota // t
	Sigmoid         // 1 / (1 + exp(-k t))
	Exp             // exp(t)
	Positive        // 1 if t > 0, else 0
	Clip            // t limited to [-k, k]
	Square          // t^2
	Bump            // t / (1 + t^2)^2
	Log             // log(t), for positive normal t
	Shapes
)

// The multiplier laws that are drawn from a uniform variate.
const (
	Uniform = iota
	Exponential
	Poisson
	Laws
)

// HashFactor is the odd constant that finishes a lane's hash.
const HashFactor = 0x9E3779B1

// PoissonCDF holds P(N <= k) for a Poisson variable of mean 1, as far as a
// 23-bit variate resolves it.
var PoissonCDF = func() (cdf [10]float32) {
	mass, total := 0.36787944117144233, 0.0
	for k := range cdf {
		total += mass
		cdf[k] = float32(total)
		mass /= float64(k + 1)
	}
	return cdf
}()

// Product multiplies a (rows by depth) and b (depth by cols):
//
//	c[i*ldc+j] <- sum over k of a[i*rowStep+k*depthStep] * b[k*ldb+j]
//
// sum has the layout of c.
type Product[T Float] func(c, sum, a, b *T, rows, depth, cols, ldc, rowStep, depthStep, ldb int)

// Score takes three terms for each row (shift, target, gain) and computes
//
//	t = u[i*ld+j] + shift[i] + sum over r < i of gram[i*ldg+r] * out[r*ld+j]
//	out[i*ld+j] <- (f(t) - target[i]) * gain[i] * w[i*ldw+j]
//
// The sum is left out if gram is nil. out may be u. A masked kernel reads w[j]
// for every row, and stores zero where bit j of masks[i*ldw:] is clear. cols is
// a whole number of tiles.
type Score[T Float] func(out, u, terms, gram, w *T, masks *uint64, rows, cols, ld, ldg, ldw int, k T)

// Rowwise computes dst[i*ldd+j] <- factor[i] * src[i*lds+j]. dst may be src.
type Rowwise[T Float] func(dst, src, factor *T, rows, cols, ldd, lds int)

// Set holds one back end's kernels for one element type.
type Set[T Float] struct {
	// Width is the number of elements in a vector.
	Width int

	Product [Stores]Product[T]

	// Dots computes out[i*ldo] = sum over j of a[i*lda+j] * b[i*ldb+j].
	Dots func(out, a, b *T, rows, cols, ldo, lda, ldb int)

	// Squares computes out[j] += sum over i of (a[i*lda+j] - centre[j])^2.
	Squares func(out, a, centre *T, rows, cols, lda int)

	// Scale stores its result and AXPY adds it.
	Scale, AXPY Rowwise[T]

	// Map computes dst[j] = f(src[j]) for Sigmoid (k = 1), Exp and Log. dst may be src.
	Map [Shapes]func(dst, src *T, cols int)

	// Dense and Masked store their result. Shrink, which exists for Identity
	// and Bump, is Dense but adds it.
	Dense, Masked, Shrink [Shapes]Score[T]

	// Draw sets w[i*ld+j] to the law's quantile at (h>>9 + 1/2) / 2^23, where
	//
	//	h = (low half of tokens[i] ^ salt j) * high half of tokens[i]
	//	h = (h ^ h>>16) * HashFactor
	//
	// in 32-bit arithmetic. Each salt is repeated to fill the size of a T.
	Draw [Laws]func(w *T, tokens *uint64, salts *uint32, rows, cols, ld int)
}

// Backend holds the kernels of one instruction set.
type Backend struct {
	F32 Set[float32]
	F64 Set[float64]

	// Narrow and Widen convert a matrix. cols is a multiple of F64.Width.
	Narrow func(dst *float32, src *float64, rows, cols, ldd, lds int)
	Widen  func(dst *float64, src *float32, rows, cols, ldd, lds int)
}
