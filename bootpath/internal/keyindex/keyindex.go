// Package keyindex numbers keys that are already good hashes. It is looked up
// for every row, where Go's map would cost more than the rest of the row's work.
package keyindex

import (
	"math"
	"slices"
)

// An Index numbers its keys from zero, in the order in which they were added.
// Zero is not a key. The zero value is empty.
type Index struct {
	keys []uint64
	// cells is a hash table with linear probing.
	cells []cell
}

type cell struct {
	// The key is in two halves so that a cell takes 12 bytes and not 16.
	low, high uint32
	number    int32
}

const (
	// lowBits are left out of a key's place, since callers group keys by them.
	lowBits = 13
	// cellsPerKey keeps most lookups to one probe, and so their branches predictable.
	cellsPerKey = 3
)

// Len returns the number of keys.
func (x *Index) Len() int { return len(x.keys) }

// Keys returns the keys, by number. The caller must not change them.
func (x *Index) Keys() []uint64 { return x.keys }

// Add returns the number of a key, which it adds if it is new.
func (x *Index) Add(key uint64) int {
	if len(x.cells) <= cellsPerKey*len(x.keys) {
		x.grow()
	}
	c := x.find(key)
	if c.low|c.high == 0 {
		*c = cell{uint32(key), uint32(key >> 32), int32(len(x.keys))}
		x.keys = append(x.keys, key)
	}
	return int(c.number)
}

// find returns the cell that holds the key, or the empty one where it belongs.
func (x *Index) find(key uint64) *cell {
	for at := key >> lowBits; ; at++ {
		c := &x.cells[at&uint64(len(x.cells)-1)]
		if held := uint64(c.high)<<32 | uint64(c.low); held == key || held == 0 {
			return c
		}
	}
}

func (x *Index) grow() {
	const firstCells = 64
	x.cells = make([]cell, max(firstCells, 4*len(x.cells)))
	for number, key := range x.keys {
		*x.find(key) = cell{uint32(key), uint32(key >> 32), int32(number)}
	}
}

// Keep removes the keys above a limit, and numbers the others afresh.
func (x *Index) Keep(limit uint64) {
	keys := x.keys
	x.keys = keys[:0]
	clear(x.cells)
	for _, key := range keys {
		if key <= limit {
			x.Add(key)
		}
	}
}

// Truncate removes all but the first n keys.
func (x *Index) Truncate(n int) {
	x.keys = x.keys[:n]
	x.Keep(math.MaxUint64)
}

// Clone returns a copy.
func (x *Index) Clone() Index { return Index{slices.Clone(x.keys), slices.Clone(x.cells)} }
