package kernel

import "github.com/sgdboot/sgdboot/kernel/internal/abi"

// A Shape is an elementwise function f(t), which may take a parameter k.
type Shape int

// The shapes. [Ops.Shrink] takes Identity and Bump, and [Ops.Score] all but Bump.
const (
	Identity Shape = abi.Identity // t
	Sigmoid  Shape = abi.Sigmoid  // 1 / (1 + exp(-k t)), as accurate as [Ops.Sigmoid]; a k of zero stands for 1
	Exp      Shape = abi.Exp      // exp(t), as accurate as [Ops.Exp]
	Positive Shape = abi.Positive // 1 if t > 0, else 0
	Clip     Shape = abi.Clip     // t limited to [-k, k]
	Square   Shape = abi.Square   // t²
	Bump     Shape = abi.Bump     // t / (1 + t²)²
)

// A Term holds what one row contributes to a [Score].
type Term[T Float] struct{ Shift, Target, Gain T }

// A Score describes the elementwise part of a step:
//
//	out[i,b] = (f(u[i,b] + Terms[i].Shift) - Terms[i].Target) * Terms[i].Gain * w[i,b]
type Score[T Float] struct {
	Shape Shape
	K     T
	Terms []Term[T]

	// W holds the multipliers w. With Masks, it needs its first row only.
	W Matrix[T]

	// Masks, if not nil, gives w[i,b] = W[0,b] where bit b%64 of
	// Masks[i*MaskStride+b/64] is set. Elsewhere the result is zero.
	Masks      []uint64
	MaskStride int

	// Gram, if it has data, makes each row a step of its own although u was
	// projected before the first: Gram[i,r] * out[r,b] is added to u[i,b] for
	// every r < i. Gram[i,r] is the inner product of the two rows.
	Gram Matrix[T]
}

// Score computes s from u. out and u have one stride, and may be the same.
func (o Ops[T]) Score(out, u Matrix[T], s *Score[T]) {
	kernels := &o.vector.Dense
	if s.Masks != nil {
		kernels = &o.vector.Masked
	}
	mustFit(s.Shape >= 0 && s.Shape < Bump, "Score: the Shape is unknown, or is Bump")
	runScore("Score", kernels[s.Shape], &out, &u, s)
}

// Shrink is like [Ops.Score] but adds to out, and takes neither Masks nor Gram.
// With a row for each coefficient it applies a penalty's gradient.
func (o Ops[T]) Shrink(out, theta Matrix[T], s *Score[T]) {
	mustFit((s.Shape == Identity || s.Shape == Bump) && s.Masks == nil && s.Gram.Data == nil, "Shrink: the Shape must be Identity or Bump, with neither Masks nor Gram")
	runScore("Shrink", o.vector.Shrink[s.Shape], &out, &theta, s)
}

func (s *Score[T]) multipliersFit(rows, cols int) bool {
	if s.Masks == nil {
		return s.W.is(rows, cols)
	}
	return len(s.W.Data) >= cols && uint64(s.MaskStride) < 1<<31 && int64(rows-1)*int64(s.MaskStride)+int64(cols/Tile) <= int64(len(s.Masks))
}

// multipliersAt returns the multipliers from row i and lane j on, the masks of that lane's tile if there are any, and their strides.
func (s *Score[T]) multipliersAt(i, j int) (w *T, masks *uint64, ldw, ldm int) {
	if s.Masks == nil {
		return s.W.at(i, j), nil, s.W.Stride, 0
	}
	return &s.W.Data[j], &s.Masks[i*s.MaskStride+j/Tile], 0, s.MaskStride
}

// parameter returns K, or its default.
func (s *Score[T]) parameter() T {
	if s.K == 0 && s.Shape == Sigmoid {
		return 1
	}
	return s.K
}

func runScore[T Float](operation string, kernel abi.Score[T], out, u *Matrix[T], s *Score[T]) {
	rows, cols := len(s.Terms), u.Cols
	ok := out.is(rows, cols) && u.is(rows, cols) && out.Stride == u.Stride && (rows < 2 || u.Stride >= cols) && cols%Tile == 0 && s.multipliersFit(rows, cols)
	var gram *T
	height, ldg := rows, 0
	if len(s.Gram.Data) > 0 {
		ok = ok && s.Gram.is(rows, rows)
		gram, ldg = &s.Gram.Data[0], s.Gram.Stride
	} else {
		height = min(rows, maxElements/Tile)
	}
	if !ok {
		panic(misfit(operation, "out, its input and W n×b for n Terms and b a multiple of 64, one stride for the first two, and any Masks and Gram to match",
			out.named("out"), u.named("the input"), sized("Terms", s.Terms), s.W.named("W"), sized("Masks", s.Masks), s.Gram.named("Gram")))
	}
	k, width := s.parameter(), cols
	if int64(height)*int64(cols) > maxElements {
		width = max(Tile, maxElements/height&^(Tile-1))
	}
	for i := 0; i < rows; i += height {
		for j := 0; j < cols; j += width {
			w, masks, ldw, ldm := s.multipliersAt(i, j)
			kernel(out.at(i, j), u.at(i, j), &s.Terms[i].Shift, gram, w, masks,
				min(height, rows-i), min(width, cols-j), u.Stride, ldg, max(ldw, ldm), k)
		}
	}
}
