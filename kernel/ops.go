package kernel

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

// Assembly cannot be preempted, so one call gets at most this much work: some
// tens of microseconds.
const (
	maxMultiplyAdds = 1 << 21
	maxElements     = 1 << 16
)

// Ops holds a back end's operations on one element type.
type Ops[T Float] struct {
	vector *abi.Set[T]
	scalar *abi.Set[T] // for the columns left over
}

// For returns b's operations on T.
func For[T Float](b Backend) Ops[T] { return Ops[T]{setOf[T](b.kernels), setOf[T](pureGo)} }

func setOf[T Float](b *abi.Backend) *abi.Set[T] {
	if set, ok := any(&b.F32).(*abi.Set[T]); ok {
		return set
	}
	return any(&b.F64).(*abi.Set[T])
}

// A piece is the part of a matrix that one kernel call covers.
type piece struct {
	row, rows, col, cols int
	leftover             bool // narrower than a vector
}

// pieces divides a matrix into calls of bounded length.
func pieces(rows, cols, width int, visit func(piece)) {
	whole := cols &^ (width - 1)
	if whole == cols && rows > 0 && cols > 0 && int64(rows)*int64(cols) <= maxElements {
		visit(piece{rows: rows, cols: cols})
		return
	}
	step := max(1, maxElements/max(1, cols))
	for i := 0; i < rows; i += step {
		n := min(step, rows-i)
		for j := 0; j < whole; j += maxElements {
			visit(piece{i, n, j, min(maxElements, whole-j), false})
		}
		if whole < cols {
			visit(piece{i, n, whole, cols - whole, true})
		}
	}
}

func (o Ops[T]) setFor(p piece) *abi.Set[T] {
	if p.leftover {
		return o.scalar
	}
	return o.vector
}

// AXPY adds factor[i] times row i of x to row i of y.
func (o Ops[T]) AXPY(y Matrix[T], factor []T, x Matrix[T]) {
	if !y.is(len(factor), x.Cols) || !x.is(y.Rows, y.Cols) {
		panic(misfit("AXPY", "y and x of one shape, and a factor for each row", y.named("y"), sized("factor", factor), x.named("x")))
	}
	pieces(x.Rows, x.Cols, o.vector.Width, func(p piece) {
		o.setFor(p).AXPY(y.at(p.row, p.col), x.at(p.row, p.col), &factor[p.row], p.rows, p.cols, y.Stride, x.Stride)
	})
}

// Scale sets row i of y to factor[i] times row i of x. y may be x.
func (o Ops[T]) Scale(y Matrix[T], factor []T, x Matrix[T]) {
	if !y.is(len(factor), x.Cols) || !x.is(y.Rows, y.Cols) {
		panic(misfit("Scale", "y and x of one shape, and a factor for each row", y.named("y"), sized("factor", factor), x.named("x")))
	}
	pieces(x.Rows, x.Cols, o.vector.Width, func(p piece) {
		o.setFor(p).Scale(y.at(p.row, p.col), x.at(p.row, p.col), &factor[p.row], p.rows, p.cols, y.Stride, x.Stride)
	})
}

// Dots sets out[i*step] to the dot product of row i of a and row i of b.
func (o Ops[T]) Dots(out []T, step int, a, b Matrix[T]) {
	column := Matrix[T]{out, a.Rows, 1, step}
	if step <= 0 || !column.is(b.Rows, 1) || !a.is(b.Rows, b.Cols) || !b.is(a.Rows, a.Cols) {
		panic(misfit("Dots", "a and b of one shape, and an element of out for each row, a positive step apart",
			sized("out", out), fmt.Sprint("step is ", step), a.named("a"), b.named("b")))
	}
	for i := 0; a.Cols == 0 && i < a.Rows; i++ {
		out[i*step] = 0
	}
	pieces(a.Rows, a.Cols, o.vector.Width, func(p piece) {
		if p.col == 0 {
			o.setFor(p).Dots(&out[p.row*step], a.at(p.row, 0), b.at(p.row, 0), p.rows, p.cols, step, a.Stride, b.Stride)
			return
		}
		for i := p.row; i < p.row+p.rows; i++ {
			sum := &out[i*step]
			before := *sum
			if p.leftover {
				x, y := a.Row(i)[p.col:], b.Row(i)[p.col:]
				*sum = 0
				for j, v := range x {
					*sum += v * y[j]
				}
			} else {
				o.vector.Dots(sum, a.at(i, p.col), b.at(i, p.col), 1, p.cols, 1, 0, 0)
			}
			*sum += before
		}
	})
}

// MulVec sets out[i] to the dot product of row i of a and v.
func (o Ops[T]) MulVec(out []T, a Matrix[T], v []T) {
	if len(out) < a.Rows || !a.is(a.Rows, len(v)) {
		panic(misfit("MulVec", "an element of out for each row of a, and of v for each column", sized("out", out), a.named("a"), sized("v", v)))
	}
	o.Dots(out, 1, a, Matrix[T]{v, a.Rows, len(v), 0})
}

// AddSquares adds to out[j] the sum over rows i of (a[i,j] - centre[j])².
func (o Ops[T]) AddSquares(out []T, a Matrix[T], centre []T) {
	if !a.is(a.Rows, len(out)) || len(centre) != len(out) {
		panic(misfit("AddSquares", "an element of out and of centre for each column of a",
			sized("out", out), a.named("a"), sized("centre", centre)))
	}
	pieces(a.Rows, a.Cols, o.vector.Width, func(p piece) {
		o.setFor(p).Squares(&out[p.col], a.at(p.row, p.col), &centre[p.col], p.rows, p.cols, a.Stride)
	})
}

// Covariance sets cov[j,l] to the sum of e[j,b]*e[l,b] over the lanes b with
// keep[b]. The other lanes may hold anything. It allocates a copy of e.
func (o Ops[T]) Covariance(cov, e Matrix[T], keep []bool) {
	if !cov.is(e.Rows, e.Rows) || !e.is(e.Rows, len(keep)) {
		panic(misfit("Covariance", "cov d×d, e d×b and keep of length b", cov.named("cov"), e.named("e"), sized("keep", keep)))
	}
	kept := NewMatrix[T](e.Cols, e.Rows)
	for j := range e.Rows {
		for b, v := range e.Row(j) {
			if keep[b] {
				*kept.at(b, j) = v
			}
		}
		clear(cov.Row(j))
	}
	o.AddOuter(cov, kept, kept)
}

func (o Ops[T]) mapShape(operation string, kind int, dst, src []T) {
	mustMatch(operation, dst, src)
	pieces(1, len(src), o.vector.Width, func(p piece) { o.setFor(p).Map[kind](&dst[p.col], &src[p.col], p.cols) })
}

// Exp sets dst[i] = exp(src[i]), with a relative error of at most 4 ε, where ε
// is 2^-23 or 2^-52. A result under twice the smallest normal number may be
// flushed to zero. Overflow gives +Inf, and NaN stays NaN. dst may be src.
func (o Ops[T]) Exp(dst, src []T) { o.mapShape("Exp", abi.Exp, dst, src) }

// Sigmoid sets dst[i] = 1/(1+exp(-src[i])), with a relative error of at most
// (4 + |src[i]|/4) ε. Below -40 in float32, and -300 in float64, the result
// lies between zero and the value there. NaN stays NaN. dst may be src.
func (o Ops[T]) Sigmoid(dst, src []T) { o.mapShape("Sigmoid", abi.Sigmoid, dst, src) }

// Log sets dst[i] = log(src[i]), with a relative error of at most 4 ε. Its
// special cases are those of [math.Log]. dst may be src.
func (o Ops[T]) Log(dst, src []T) {
	mustMatch("Log", dst, src)
	smallest := 0x1p-1022
	if unsafe.Sizeof(T(0)) == 4 {
		smallest = 0x1p-126
	}
	from := 0
	for i, v := range src {
		if x := float64(v); !(x >= smallest && x <= math.MaxFloat64) {
			o.mapShape("Log", abi.Log, dst[from:i], src[from:i])
			// Scaled, because math.Log mishandles subnormal numbers on amd64.
			dst[i], from = T(math.Log(x*0x1p64)-64*math.Ln2), i+1
		}
	}
	o.mapShape("Log", abi.Log, dst[from:], src[from:])
}

// Convert copies src to dst, rounding to the nearest if D is the narrower type.
func Convert[D, S Float](b Backend, dst Matrix[D], src Matrix[S]) {
	if !dst.is(src.Rows, src.Cols) || !src.is(dst.Rows, dst.Cols) {
		panic(misfit("Convert", "one shape", dst.named("dst"), src.named("src")))
	}
	pieces(src.Rows, src.Cols, b.kernels.F64.Width, func(p piece) {
		kernels := b.kernels
		if p.leftover {
			kernels = pureGo
		}
		to, from := unsafe.Pointer(dst.at(p.row, p.col)), unsafe.Pointer(src.at(p.row, p.col))
		switch dstSize, srcSize := unsafe.Sizeof(D(0)), unsafe.Sizeof(S(0)); {
		case dstSize < srcSize:
			kernels.Narrow((*float32)(to), (*float64)(from), p.rows, p.cols, dst.Stride, src.Stride)
		case dstSize > srcSize:
			kernels.Widen((*float64)(to), (*float32)(from), p.rows, p.cols, dst.Stride, src.Stride)
		default:
			for i := p.row; i < p.row+p.rows; i++ {
				copy(dst.Row(i)[p.col:], unsafe.Slice((*D)(unsafe.Pointer(src.at(i, p.col))), p.cols))
			}
		}
	})
}
