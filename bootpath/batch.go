package bootpath

import (
	"math/rand/v2"

	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/internal/dense"
)

// A batch owns checked rows of positive weight. x includes the intercept's column.
type batch struct {
	x    dense.Matrix
	tags []tag
}

// A tag is all of a row but its features.
type tag struct {
	y, weight, offset float64
	key               uint64 // of its multipliers
}

func newBatch(width, capacity int) batch {
	b := batch{x: dense.New(capacity, width), tags: make([]tag, 0, capacity)}
	b.x.Rows = 0
	return b
}

func (b *batch) len() int { return len(b.tags) }

func (b *batch) slice(from, to int) batch { return batch{b.x.Slice(from, to), b.tags[from:to]} }

func (b *batch) truncate(rows int) { b.x.Rows, b.tags = rows, b.tags[:rows] }

// grow appends rows whose contents the caller must set.
func (b *batch) grow(rows int) {
	rows += b.len()
	if rows > cap(b.tags) {
		bigger := newBatch(b.x.Cols, max(rows, 2*cap(b.tags)))
		copy(bigger.x.Data, b.x.Data[:b.len()*b.x.Stride])
		copy(bigger.tags[:b.len()], b.tags)
		*b = bigger
	}
	b.truncate(rows)
}

// add appends row i of src, which may be b itself after truncate.
func (b *batch) add(src *batch, i int) {
	last := b.len()
	b.grow(1)
	copy(b.x.Row(last), src.x.Row(i))
	b.tags[last] = src.tags[i]
}

func (b *batch) addAll(src batch) {
	for i := range src.len() {
		b.add(&src, i)
	}
}

// take appends rows of in, from the given one, until b holds limit rows. A row
// without a cluster is keyed by *key, which counts the rows taken. It returns
// the first row not looked at.
func (b *batch) take(p *plan, in *input, from, limit int, key *uint64) int {
	n := b.len()
	b.grow(min(limit-n, in.x.Rows-from))
	first, binary, next := p.firstFeature(), p.loss.Outcome == Binary, *key
	for ; from < in.x.Rows && n < len(b.tags); from++ {
		t := &b.tags[n]
		t.y, t.weight, t.offset, t.key = 0, in.weightOf(from), 0, next
		if t.weight == 0 {
			continue
		}
		if in.y != nil {
			if t.y = in.y[from]; binary && t.y < 0 {
				t.y = 0
			}
		}
		if in.offset != nil {
			t.offset = in.offset[from]
		}
		if in.cluster != nil && in.cluster[from].hash != 0 {
			t.key = in.cluster[from].hash
		}
		row := b.x.Row(n)
		if first > 0 {
			row[0] = 1
		}
		copy(row[first:], in.x.Row(from))
		n, next = n+1, next+1
	}
	*key = next
	b.truncate(n)
	return from
}

// shuffled returns b's rows in an order that depends on seed alone.
func (b *batch) shuffled(seed uint64) batch {
	out := newBatch(b.x.Cols, b.len())
	for _, i := range rand.New(rand.NewPCG(seed, uint64(b.len()))).Perm(b.len()) {
		out.add(b, i)
	}
	return out
}

func (b *batch) weight() (sum float64) {
	for i := range b.tags {
		sum += b.tags[i].weight
	}
	return sum
}

func (b *batch) layout(c *codec.Codec) {
	if rows := c.Len(b.len(), b.x.Cols+4); c.Reading() {
		b.truncate(0)
		b.grow(rows)
	}
	for i := range b.tags {
		t := &b.tags[i]
		c.Floats(b.x.Row(i))
		c.Float(&t.y, &t.weight, &t.offset)
		c.Uint64(&t.key)
		c.Check(t.weight > 0, "weight")
	}
}
