package kernel

import (
	"math"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

// stripBytes limits the strip of z that AddSymmetric goes over again and again,
// so that it stays in the first-level cache. It is a constant, and not the
// CPU's own figure, because it decides the order of the additions.
const stripBytes = 24 << 10

// AddSymmetric adds the sum over i of factor[i] * z_i z_i' to the lower triangle
// of h, where z_i is row i of z. A nil factor stands for ones. It adds the same
// sum to some cells of the upper triangle, and leaves the others alone.
//
// h is z.Cols square. scratch is at least as large as z in both directions, and
// its cells are overwritten. With a nil factor it may be empty, which is slower for
// a wide z. All three must be padded with zeros as by [NewMatrix], and their padding stays zero.
func (o Ops[T]) AddSymmetric(h, z Matrix[T], factor []T, scratch Matrix[T]) {
	n := z.Cols
	hasScratch := scratch.Rows >= z.Rows && scratch.Cols >= n && scratch.isPadded(scratch.Rows, scratch.Cols)
	if !h.isPadded(n, n) || !z.isPadded(z.Rows, n) || factor != nil && (len(factor) != z.Rows || !hasScratch) {
		panic(misfit("AddSymmetric", "padded matrices: h d×d, z n×d and, with n factors, scratch at least n×d",
			h.named("h"), z.named("z"), sized("factor", factor), scratch.named("scratch")))
	}
	if n == 0 || z.Rows == 0 {
		return
	}
	cols := roundUp(n, o.vector.Width)
	width := min(cols, abi.OuterVectors*o.vector.Width)
	// Passes of equal depth avoid a thin last one.
	maxDepth := stripBytes / cacheLine * lineElements[T]() / width
	passes := (z.Rows + maxDepth - 1) / maxDepth
	depth := (z.Rows + passes - 1) / passes
	// Each strip is scaled into the start of scratch. One of several is packed
	// tightly, and an only strip keeps to scratch's rows, and so out of its padding.
	packed, stride := width < cols && hasScratch, scratch.Stride
	if packed {
		stride = width
	}
	for k := 0; k < z.Rows; k += depth {
		rows := z.Slice(k, min(k+depth, z.Rows))
		for j := 0; j < cols; j += width {
			strip := rows.Columns(j, min(j+width, cols))
			if factor != nil {
				o.vector.Scale(&scratch.Data[0], &strip.Data[0], &factor[k], strip.Rows, strip.Cols, stride, strip.Stride)
				strip.Data, strip.Stride = scratch.Data, stride
			} else if packed {
				for i := range strip.Rows {
					copy(scratch.Data[i*stride:], strip.Row(i))
				}
				strip.Data, strip.Stride = scratch.Data, stride
			}
			o.addBelowDiagonal(&h, &rows, &strip, j)
		}
	}
	// A padding cell has had zeros added, but zero times infinity is NaN.
	h.clearPadding(cols-o.vector.Width, n)
	// A factor that is not finite spoils scratch's padding too, and shows in h[0,0].
	if corner := float64(h.Data[0]); packed || factor != nil && (math.IsNaN(corner) || math.IsInf(corner, 0)) {
		clear(scratch.Data[:(depth-1)*stride+width])
	}
}

// addBelowDiagonal adds z' strip to the columns of h that start at column j,
// from the diagonal down. It leaves out the vectors that lie above the diagonal.
func (o Ops[T]) addBelowDiagonal(h, z, strip *Matrix[T], j int) {
	vector := o.vector.Width
	for i := j; i < h.Rows; {
		rows, cols := vector, min(i-j+vector, strip.Cols)
		if cols == strip.Cols {
			rows = maxSymmetricRows
		}
		rows = min(rows, h.Rows-i)
		o.vector.Outer(h.at(i, j), &z.Data[i], &strip.Data[0], rows, z.Rows, cols, h.Stride, z.Stride, strip.Stride)
		i += rows
	}
}

// maxSymmetricRows keeps a call within maxMultiplyAdds: a strip holds at most
// stripBytes/4 elements. It is a multiple of every kernel's block height.
const maxSymmetricRows = maxMultiplyAdds / (stripBytes / 4) &^ 15
