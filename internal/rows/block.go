// Package rows holds the form in which every engine takes data, a [Block], and
// the rules that its values must obey.
package rows

import "github.com/sgdboot/sgdboot/internal/dense"

// A Block is a view of some rows. A column that is nil is absent.
type Block struct {
	// X holds the features, without the intercept's column. It need not be padded.
	X                 dense.Matrix
	Y, Weight, Offset []float64
	// Sparse, if it has Starts, holds the features, and X then has no columns.
	Sparse Sparse

	// Keys select the rows' multipliers. They are the hashes of the clusters if
	// the block is Clustered, and otherwise the numbers of the rows. Without
	// Keys, the rows are numbered from FirstKey.
	Keys      []uint64
	FirstKey  uint64
	Clustered bool
}

// Len returns the number of rows.
func (b *Block) Len() int { return b.X.Rows }

// Slice returns a view of rows from to to-1.
func (b *Block) Slice(from, to int) Block {
	return Block{X: b.X.Slice(from, to), Y: Part(b.Y, from, to), Weight: Part(b.Weight, from, to), Offset: Part(b.Offset, from, to),
		Sparse: SliceOf(&b.Sparse, from, to), Keys: Part(b.Keys, from, to), FirstKey: b.FirstKey + uint64(from), Clustered: b.Clustered}
}

// Key returns the key of row i.
func (b *Block) Key(i int) uint64 {
	if b.Keys == nil {
		return b.FirstKey + uint64(i)
	}
	return b.Keys[i]
}

// WeightOf returns the weight of row i.
func (b *Block) WeightOf(i int) float64 { return valueOr(b.Weight, i, 1) }

// OutcomeOf returns the outcome of row i, or zero if the rows have none.
func (b *Block) OutcomeOf(i int) float64 { return valueOr(b.Y, i, 0) }

// OffsetOf returns the offset of row i.
func (b *Block) OffsetOf(i int) float64 { return valueOr(b.Offset, i, 0) }

func valueOr(column []float64, i int, absent float64) float64 {
	if column == nil {
		return absent
	}
	return column[i]
}

// Part returns rows from to to-1 of a column, or nil if the column is absent.
func Part[E any](column []E, from, to int) []E {
	if len(column) == 0 {
		return nil
	}
	return column[from:to]
}

// Scramble is a bijection that spreads neighbouring numbers evenly:
// MurmurHash3's finaliser. Stored keys depend on it.
func Scramble(h uint64) uint64 {
	h += 0x2545f4914f6cdd1d
	h = (h ^ h>>33) * 0xff51afd7ed558ccd
	h = (h ^ h>>33) * 0xc4ceb9fe1a85ec53
	return h ^ h>>33
}

// Uniform returns a number in [0, 1) that looks random in its two arguments.
func Uniform(seed, index uint64) float64 {
	return float64(Scramble(Scramble(seed)+index)>>11) * 0x1p-53
}
