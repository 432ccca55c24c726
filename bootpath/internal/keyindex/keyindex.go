// Package keyindex numbers keys that are already good hashes. It is looked up
// for every row, where Go's map would cost more than the rest of the row's work.
package keyindex

import "slices"

// An Index numbers its keys from zero, in the order in which they were added. The zero value is empty.
type Index struct {
	keys []uint64
	// cells is a hash table with linear probing. A cell holds a key's number plus one, or zero if it is empty.
	cells []uint32
}

const (
	// lowBits are left out of a key's place, since callers group keys by them.
	lowBits = 13
	// cellsPerKey keeps most lookups to one probe, and so their branches predictable.
	// An index that is at rest for long makes do with leastCellsPerKey.
	cellsPerKey, leastCellsPerKey = 8, 2
)

// Len returns the number of keys.
func (x *Index) Len() int { return len(x.keys) }

// Keys returns the keys, by number. The caller must not change them.
func (x *Index) Keys() []uint64 { return x.keys }

// Add returns the number of a key, which it adds if it is new.
func (x *Index) Add(key uint64) int {
	if len(x.cells) == 0 {
		x.rehash(cellsPerKey)
	}
	cell := x.find(key)
	if *cell != 0 {
		return int(*cell - 1)
	}
	x.keys = append(x.keys, key)
	if *cell = uint32(len(x.keys)); len(x.cells) < leastCellsPerKey*len(x.keys) {
		x.rehash(cellsPerKey)
	}
	return len(x.keys) - 1
}

// find returns the cell that holds the key, or the empty one where it belongs.
func (x *Index) find(key uint64) *uint32 {
	for at := key >> lowBits; ; at++ {
		if cell := &x.cells[at&uint64(len(x.cells)-1)]; *cell == 0 || x.keys[*cell-1] == key {
			return cell
		}
	}
}

func (x *Index) rehash(perKey int) {
	size := 64
	for size < perKey*len(x.keys) {
		size *= 2
	}
	x.cells = make([]uint32, size)
	x.fill()
}

func (x *Index) fill() {
	for number, key := range x.keys {
		*x.find(key) = uint32(number + 1)
	}
}

// Shrink gives up spare memory, at some cost in speed.
func (x *Index) Shrink() {
	const smallCells = 1 << 14 // not worth the speed
	if len(x.cells) >= 2*leastCellsPerKey*len(x.keys) && len(x.cells) > smallCells {
		x.keys = slices.Clone(x.keys)
		x.rehash(leastCellsPerKey)
	}
}

// Truncate removes all but the first n keys.
func (x *Index) Truncate(n int) {
	x.keys = x.keys[:n]
	clear(x.cells)
	x.fill()
}

// Clone returns a copy.
func (x *Index) Clone() Index { return Index{slices.Clone(x.keys), slices.Clone(x.cells)} }
