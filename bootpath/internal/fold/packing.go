package fold

import (
	"slices"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// A stream's fold lives long, and a process may hold thousands. So while it only takes
// rows it is packed: it has no spare room and, if it is narrow, no padding.

// maxPackedRank is the rank up to which padding takes as much memory as the numbers do.
const maxPackedRank = 4

// Pack frees the memory that f does not need to take rows by a Plan that says Packed.
func (f *Fold) Pack() {
	f.keys.Shrink()
	for _, m := range [...]*dense.Matrix{&f.scores, &f.moments, &f.regressors} {
		if m.Cols <= maxPackedRank && m.Rows > 0 && !isPacked(*m) {
			*m, f.rows, f.masses = packed(*m, m.Rows+m.Rows/16), slices.Clone(f.rows), slices.Clone(f.masses)
		}
	}
}

func isPacked(m dense.Matrix) bool { return m.Stride < dense.Padded(m.Cols) }

// packed returns a copy with room for that many slots.
func packed(m dense.Matrix, room int) dense.Matrix {
	room = min(Slots, room)
	out := dense.Matrix{Data: make([]float64, room*m.Cols, room*m.Cols+dense.Padded(m.Cols)), Rows: m.Rows, Cols: m.Cols, Stride: m.Cols}
	dense.Copy(out, m)
	return out
}

// unpack must come before any work on all the slots.
func (f *Fold) unpack() {
	for _, m := range []*dense.Matrix{&f.scores, &f.moments, &f.regressors} {
		if isPacked(*m) {
			*m = dense.Clone(*m)
		}
	}
}

// scatter adds factor[i] times row i of m to the block's slots. A whole vector is far faster than
// half of one, so in a packed matrix the zeros of m's padding are added to the next slot.
func (w *Folder) scatter(slots dense.Matrix, factor []float64, m dense.Matrix) {
	slots.Data, slots.Cols = slots.Data[:cap(slots.Data)], dense.Padded(slots.Cols)
	w.ops.ScatterRows(slots, w.slots, factor, dense.Wide(m))
}
