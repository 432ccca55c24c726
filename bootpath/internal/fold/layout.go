package fold

import (
	"maps"
	"math"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/dense"
)

// maxPaths bounds the paths of a stored fold, far above what a Config allows.
const maxPaths = 1 << 24

// Layout stores or loads a fold of known rank.
func Layout(c *stored.Codec, fold **Fold, rank int, clustered bool) {
	switch {
	case !c.Reading():
	case clustered: // a few clusters take less room than any square matrix
		*fold = New(rank, true)
	default:
		*fold = New(c.Room(rank, rank/2), false)
	}
	f := *fold
	c.RowsOf(&f.scores, rank, Slots)
	if clustered {
		f.layoutClusters(c, rank)
	} else {
		c.Lower(&f.squares, rank)
		f.heavy.layout(c, rank)
	}
}

func (h *heavyRows) layout(c *stored.Codec, rank int) {
	stored.List(c, &h.keys, c.Uint64)
	c.Matrix(&h.scores, len(h.keys), rank)
	c.RowsOf(&h.roots, rank, len(h.keys))
	stored.List(c, &h.general, func(s **share) { layoutShare(c, s, rank) })
	c.Check(h.roots.Rows+len(h.general) == len(h.keys) && min(h.roots.Rows, len(h.general)) == 0, "count")
}

func layoutShare(c *stored.Codec, s **share, rank int) {
	if c.Reading() {
		*s = new(share)
	}
	(*s).layout(c, rank)
}

func (f *Fold) layoutClusters(c *stored.Codec, rank int) {
	slots, keys := f.scores.Rows, f.keys.Keys()
	c.Bool(&f.grouped)
	stored.List(c, &keys, c.Uint64)
	for i := 0; c.Reading() && i < min(len(keys), Slots) && keys[i] != 0; i++ {
		f.keys.Add(keys[i])
	}
	c.Check(f.keys.Len() == len(keys) && (f.grouped && len(keys) == 0 && slots == Slots || !f.grouped && len(keys) == slots), "key")
	c.Vector(&f.rows, slots)
	c.RowsOf(&f.moments, rank, len(keys))
	c.Vector(&f.masses, f.moments.Rows)
	c.Check(f.moments.Rows == 0 || f.moments.Rows == slots, "count")

	tracked := slices.Sorted(maps.Keys(f.shares))
	stored.List(c, &tracked, func(slot *uint16) {
		number := int(*slot)
		stored.Int(c, &number, math.MaxUint16)
		s := f.shares[uint16(number)]
		if c.Check(number < slots, "slot"); c.OK() {
			layoutShare(c, &s, rank)
			f.shares[uint16(number)] = s
		}
	})

	paths := f.multiplied.Cols
	if stored.Int(c, &paths, maxPaths); paths > 0 {
		c.Matrix(&f.multiplied, rank, paths)
		c.Check(!f.grouped && dense.Finite(f.multiplied.Data...), "path")
	}
}
