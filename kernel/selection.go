package kernel

import (
	"math/bits"
	"unsafe"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

// MaxSelectionTiles is the widest [Selection]. The kernels hold a lane's offset in 16 bits.
const MaxSelectionTiles = 1 << 16 / 8 / Tile

// A Selection is a subset of the lanes, such as those whose two-point multiplier
// is not zero. A step can leave the others out: [Selection.Compress] puts the selected
// lanes side by side, and [Selection.Restore] takes them back. It belongs to one goroutine.
type Selection[T Float] struct {
	set          *abi.Set[T]
	picks        []abi.Pick
	lanes, count int
}

// NewSelection returns an empty selection among that many tiles of lanes, from 1 to [MaxSelectionTiles].
func (o Ops[T]) NewSelection(tiles int) *Selection[T] {
	mustFit(tiles > 0 && tiles <= MaxSelectionTiles, "NewSelection: tiles must lie between 1 and MaxSelectionTiles")
	return &Selection[T]{set: o.vector, picks: make([]abi.Pick, tiles*Tile/o.vector.Width), lanes: tiles * Tile}
}

// Select chooses the lanes b for which bit b%64 of masks[b/64] is set.
func (s *Selection[T]) Select(masks []uint64) {
	mustFit(len(masks)*Tile == s.lanes, "Select: masks must have one word for each tile of the Selection")
	width, count, next := uint(s.set.Width), 0, 0
	vectorBits := uint64(1)<<width - 1
	for _, mask := range masks {
		for lane := uint(0); lane < Tile; lane += width {
			chosen := mask >> lane & vectorBits
			s.picks[next] = abi.Pick{Bits: uint16(chosen), Offset: uint16(count * int(unsafe.Sizeof(T(0))))}
			count, next = count+bits.OnesCount64(chosen), next+1
		}
	}
	s.count = count
}

// Cols returns the number of selected lanes, rounded up to whole vectors.
func (s *Selection[T]) Cols() int { return roundUp(s.count, s.set.Width) }

// Compress copies the selected lanes of theta, in their order, to the first columns
// of packed. packed has theta's shape, and its other columns are left with no meaning.
func (s *Selection[T]) Compress(packed, theta Matrix[T]) {
	if !theta.is(packed.Rows, s.lanes) || !packed.is(theta.Rows, s.lanes) {
		panic(misfit("Compress", "packed and theta d×b for the b lanes of the Selection", packed.named("packed"), theta.named("theta")))
	}
	for i, height := 0, maxElements/s.lanes; i < theta.Rows; i += height {
		s.set.Compress(packed.at(i, 0), theta.at(i, 0), &s.picks[0].Bits, min(height, theta.Rows-i), s.lanes, packed.Stride, theta.Stride)
	}
}

// Restore ends a step: it copies the first columns of packed back to the selected
// lanes of theta, and then adds all of theta to sum, which must have theta's stride.
func (s *Selection[T]) Restore(theta, sum, packed Matrix[T]) {
	if !theta.is(packed.Rows, s.lanes) || !packed.is(theta.Rows, s.lanes) || !sumFits(&theta, &sum) {
		panic(misfit("Restore", "theta, sum and packed d×b for the b lanes of the Selection, and one stride for the first two",
			theta.named("theta"), sum.named("sum"), packed.named("packed")))
	}
	for i, height := 0, maxElements/s.lanes; i < theta.Rows; i += height {
		s.set.Restore(packed.at(i, 0), theta.at(i, 0), sum.at(i, 0), &s.picks[0].Bits, min(height, theta.Rows-i), s.lanes, packed.Stride, theta.Stride)
	}
}
