// Package abi is the contract between package kernel and its back ends.
//
// Nothing here checks its arguments. The caller guarantees that every count is
// positive, that a column count is a whole number of [Set.Width] elements, and
// that outputs overlap inputs only where a kernel says that they may. Strides
// count elements. No alignment is needed, and no kernel touches memory outside
// the ranges in its formula, except to prefetch it. No kernel keeps a pointer.
package abi

// Float is an element type.
type Float interface{ float32 | float64 }

// Tile is the number of paths that one mask word covers.
const Tile = 64

// CacheLine is the number of bytes to which the rows of a matrix are padded.
const CacheLine = 64

// OuterVectors is the width, in vectors, of the widest block that [Set.Outer]
// holds in registers.
const OuterVectors = 3

// ExpandColumns is the unit in which the columns of [Set.Expand] come. It is a
// whole number of vectors, and of bytes of a mask, on every back end.
const ExpandColumns = 16

// The elementwise operations on two operands, a and b.
const (
	Plus         = iota // a + b
	Minus               // a - b
	Times               // a * b
	Over                // a / b
	Minimum             // b if b < a, else a
	Maximum             // b if b > a, else a
	TanhBackward        // a * (1 - b^2)
	Operators
)

// These flags say which operands of [Set.Binary] are one element, repeated.
const (
	RepeatA = 1 << iota
	RepeatB
)

// The ways in which a product is stored.
const (
	Assign = iota // c = a b
	Add           // c += a b
	Step          // c += a b; sum += c
	Walk          // for each k: c += a[:,k] b[k,:]; sum += c
	Scaled        // c += a b + sum * f, for the row f that follows the last of b; sum may be c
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

	Network Network[T]

	Product [Stores]Product[T]

	// Descend exists for Identity and Bump.
	Descend  [Shapes]Descend[T]
	Compound Compound[T]
	Compress Compress[T]
	Restore  Restore[T]

	// Outer computes c[i*ldc+j] += sum over k of a[k*lda+i] * b[k*ldb+j]. Unlike
	// Product, it is fast for a thin c too, because it may split a sum into parts.
	Outer func(c, a, b *T, rows, depth, cols, ldc, lda, ldb int)

	// Standardize computes, for j < cols,
	//
	//	z[i*ldz+j] = (x[i*ldx+j] - centre[j]) * scale[j]
	//	u[i] = sum over j of z[i*ldz+j] * theta[j]
	//	norm[i] = sum over j of z[i*ldz+j]^2
	//
	// cols is a whole number of cache lines. The first lead cells of a row of x,
	// and all but the first tail cells of its last line, count as zero whatever
	// they hold, but must be readable. x may be z. The kernel may prefetch the
	// memory that lies ahead elements beyond what it reads of x.
	Standardize func(z, u, norm, x, centre, scale, theta *T, rows, cols, ldz, ldx, lead, tail, ahead int)

	// Scatter computes dst[index[i]*ldd+j] += factor[i] * src[i*lds+j], in order of i.
	Scatter func(dst, src, factor *T, index *uint16, rows, cols, ldd, lds int)

	// SparseProject computes u[j] = sum over i of values[i] * theta[index[i]*ld+j].
	SparseProject func(u, theta, values *T, index *uint32, rows, cols, ld int)

	// SparseUpdate computes theta[index[i]*ld+j] += values[i] * step[j], in order
	// of i. Meanwhile it may prefetch the row later[i], which need not exist.
	SparseUpdate func(theta, step, values *T, index, later *uint32, rows, cols, ld int)

	// Binary computes dst[j] from a[j] and b[j], or from a[0] and b[0] as the
	// flags in repeats say. dst may be a or b.
	Binary [Operators]func(dst, a, b *T, cols, repeats int)

	// Sqrt computes dst[j] = sqrt(src[j]). dst may be src.
	Sqrt func(dst, src *T, cols int)

	// Largest sets out[1] to NaN if any src[j] is NaN. Otherwise it sets out[1]
	// to +Inf, and out[0] to the largest src[j].
	Largest func(out, src *T, cols int)

	// Expand sets w[i*ld+j] to 2 where bit j of masks[i*ldm:] is set, and to 0
	// elsewhere. Assembly takes cols in multiples of ExpandColumns.
	Expand func(w *T, masks *uint64, rows, cols, ld, ldm int)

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
