package table

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"

	"github.com/cespare/xxhash/v2"
)

// A Fingerprint identifies the rows that one run added to a stream. It covers
// the values that reach the fit, so compression, line ends, quotes, unused
// columns and rows that are left out make no difference to it. Checkpoints
// store it, which fixes the bytes that are hashed and the places of the marks.
type Fingerprint struct {
	Counts Counts
	// Follows is the number, from 1, of the fingerprint whose rows came just
	// before these in the same input. It is zero if these rows started the input.
	Follows int
	// Marks holds the hash of the first n rows, for each n that [isMark] accepts.
	Marks []uint64
	// Hash is that of all the rows.
	Hash uint64
}

// markBits gives four marks each time that the rows double. That places a
// difference within a quarter of the rows, and a billion rows need only 115 marks.
const markBits = 3

// isMark accepts the numbers of at most markBits significant bits: 1 to 8, 10, 12, 14, 16, 20, 24 and so on.
func isMark(n int64) bool { return n == nextMark(n-1) }

// nextMark returns the least mark above n.
func nextMark(n int64) int64 {
	spacing := int64(1) << max(0, bits.Len64(uint64(n))-markBits)
	return n - n%spacing + spacing
}

// A rowWriter writes rows as the bytes that are hashed, which are the same on every machine.
type rowWriter struct {
	// ranks recodes each factor by its order, since its codes depend on which level a run met first.
	ranks [][]int
	bytes []byte
}

func newRowWriter(columns []*column) *rowWriter {
	w := new(rowWriter)
	for _, c := range columns {
		w.ranks = append(w.ranks, c.ranks())
	}
	return w
}

// write returns all rows of a block that has some, and the size of one. The next call reuses the storage.
func (w *rowWriter) write(b *block) (rows []byte, size int) {
	const cellBytes = 8
	n, features := len(b.y), len(w.ranks)-1
	size = cellBytes * (len(b.y) + len(b.x) + len(b.weights) + len(b.offsets) + len(b.clusters)) / n
	w.bytes = resize(w.bytes, n*size)
	rows, at := w.bytes, 0
	put := func(v uint64) {
		binary.LittleEndian.PutUint64(rows[at:], v)
		at += cellBytes
	}
	// A ClusterKey is its hash and nothing else.
	clusters := unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(b.clusters))), len(b.clusters))
	for i, y := range b.y {
		put(cellBits(y, w.ranks[0]))
		for j, x := range b.x[i*features : (i+1)*features] {
			put(cellBits(x, w.ranks[j+1]))
		}
		if len(b.weights) > 0 {
			put(math.Float64bits(b.weights[i]))
		}
		if len(b.offsets) > 0 {
			put(math.Float64bits(b.offsets[i]))
		}
		if len(clusters) > 0 {
			put(clusters[i])
		}
	}
	return rows, size
}

func cellBits(cell float64, ranks []int) uint64 {
	if ranks != nil {
		return uint64(ranks[int(cell)])
	}
	return math.Float64bits(cell)
}

// A recorder takes the hashes of a fingerprint.
type recorder struct {
	digest *xxhash.Digest
	rows   int64
	marks  []uint64
}

func newRecorder() recorder { return recorder{digest: xxhash.New()} }

// add takes rows of the given size.
func (r *recorder) add(rows []byte, size int) {
	for len(rows) > 0 {
		mark := nextMark(r.rows)
		n := int(min(int64(len(rows)/size), mark-r.rows))
		_, _ = r.digest.Write(rows[:n*size]) // It never fails.
		if rows, r.rows = rows[n*size:], r.rows+int64(n); r.rows == mark {
			r.marks = append(r.marks, r.digest.Sum64())
		}
	}
}
