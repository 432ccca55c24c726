package rows

import (
	"slices"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// A Buffer is a Block that owns its rows and can grow. It has every column,
// and only rows of positive weight. The zero value is empty, and takes its
// width from the first rows that it is given.
type Buffer struct{ Block }

// BytesPerRow is the size of a row in a Buffer.
func BytesPerRow(features int) int {
	const otherColumns = 4 // outcome, weight, offset and key
	return 8 * (features + otherColumns)
}

// Reserve makes room for at least that many more rows of the given width.
func (b *Buffer) Reserve(count, features int) {
	if b.Len() == 0 || b.Len()+count > cap(b.Y) {
		b.ReserveExactly(max(count, b.Len()), features) // doubling copies each row once, on average
	}
}

// ReserveExactly is Reserve without spare room.
func (b *Buffer) ReserveExactly(count, features int) {
	n := b.Len()
	if n == 0 {
		b.X.Cols, b.X.Stride = features, features
	}
	if count += n; count > cap(b.Y) || count*features > cap(b.X.Data) {
		b.X.Data, b.Keys = withRoom(b.X.Data, count*features), withRoom(b.Keys, count)
		b.Y, b.Weight, b.Offset = withRoom(b.Y, count), withRoom(b.Weight, count), withRoom(b.Offset, count)
	}
}

func withRoom[E any](column []E, room int) []E { return append(make([]E, 0, room), column...) }

// Resize sets the number of rows, within the room that is reserved.
func (b *Buffer) Resize(n int) {
	b.X.Rows, b.X.Data = n, b.X.Data[:n*b.X.Stride]
	b.Y, b.Weight, b.Offset, b.Keys = b.Y[:n], b.Weight[:n], b.Offset[:n], b.Keys[:n]
}

// AppendRow copies row i of src, with its key.
func (b *Buffer) AppendRow(src *Block, i int) {
	b.AppendValues(src.X.Row(i), src.OutcomeOf(i), src.WeightOf(i), src.OffsetOf(i), src.Key(i))
	b.Clustered = src.Clustered
}

// AppendValues adds one row.
func (b *Buffer) AppendValues(x []float64, y, weight, offset float64, key uint64) {
	if b.Len() == 0 || b.Len() == cap(b.Y) {
		b.Reserve(1, len(x))
	}
	b.X.Rows, b.X.Data = b.X.Rows+1, append(b.X.Data, x...)
	b.Y, b.Weight, b.Offset, b.Keys = append(b.Y, y), append(b.Weight, weight), append(b.Offset, offset), append(b.Keys, key)
}

// Append copies the rows of src whose weight is positive, and returns their
// number. Rows without keys are numbered from src.FirstKey as if the others
// had never been there. src may be a later part of b itself, after Resize.
func (b *Buffer) Append(src *Block) int {
	first := b.Len()
	if src.Len() == 1 || slices.Contains(src.Weight, 0) {
		for i := range src.Len() {
			if src.WeightOf(i) == 0 {
				continue
			}
			if b.AppendRow(src, i); src.Keys == nil {
				b.Keys[b.Len()-1] = src.FirstKey + uint64(b.Len()-1-first)
			}
		}
	} else if src.Len() > 0 {
		b.appendAll(src)
	}
	return b.Len() - first
}

func (b *Buffer) appendAll(src *Block) {
	first := b.Len()
	b.Reserve(src.Len(), src.X.Cols)
	b.Resize(first + src.Len())
	dense.Copy(b.X.Slice(first, b.Len()), src.X)
	copyOr(b.Y[first:], src.Y, 0)
	copyOr(b.Weight[first:], src.Weight, 1)
	copyOr(b.Offset[first:], src.Offset, 0)
	if keys := b.Keys[first:]; copy(keys, src.Keys) == 0 {
		for i := range keys {
			keys[i] = src.FirstKey + uint64(i)
		}
	}
	b.Clustered = src.Clustered
}

func copyOr(dst, src []float64, absent float64) {
	if copy(dst, src) == 0 {
		dense.Fill(dst, absent)
	}
}

// Snapshot returns a Buffer that shares b's present rows. Appending to either leaves the other as it is.
func (b *Buffer) Snapshot() Buffer {
	s := *b
	s.X.Data, s.Keys = slices.Clip(s.X.Data), slices.Clip(s.Keys)
	s.Y, s.Weight, s.Offset = slices.Clip(s.Y), slices.Clip(s.Weight), slices.Clip(s.Offset)
	return s
}
