package table

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/cespare/xxhash/v2"

	"github.com/sgdboot/sgdboot/bootpath"
)

// A Fingerprint identifies the rows that one run added to a stream. It covers
// the values that reach the fit, so compression, line ends, quotes, unused
// columns and rows that are left out make no difference to it. Checkpoints
// store it, which fixes the bytes that are hashed and the places of the marks.
type Fingerprint struct {
	Counts InputCounts
	// Follows is the number, from 1, of the fingerprint whose rows came just
	// before these in the same input. It is zero if these rows started the input.
	Follows int
	// Marks holds the hash of the first n rows, for each n that [isMark] accepts.
	Marks []uint64
	// Hash is that of all the rows.
	Hash uint64
	// Telling is the number of first rows that no other input would share by chance, or zero if there are too few.
	Telling int64
}

// tellingHash returns the hash of the first rows that chance cannot explain: up to a mark if there is one, or else all.
func (f *Fingerprint) tellingHash() uint64 {
	mark := int64(0)
	for _, hash := range f.Marks {
		if mark = nextMark(mark); mark >= f.Telling {
			return hash
		}
	}
	return f.Hash
}

// JoinRuns returns the runs of two streams as those of one, unless some run of each starts with the same rows.
func JoinRuns(runs, others []Fingerprint) ([]Fingerprint, error) {
	starts := map[uint64]bool{}
	for _, f := range runs {
		if f.Telling > 0 {
			starts[f.tellingHash()] = true
		}
	}
	joined := slices.Clone(runs)
	for _, f := range others {
		if f.Telling > 0 && starts[f.tellingHash()] {
			return nil, errors.New("it holds rows of the same input, which would count twice")
		}
		if f.Follows > 0 {
			f.Follows += len(runs)
		}
		joined = append(joined, f)
	}
	return joined, nil
}

// HasAllRuns reports whether each of the others starts as one of runs does. A run may have grown since it was stored.
func HasAllRuns(runs, others []Fingerprint) bool {
	hashes := map[uint64]bool{}
	for _, f := range runs {
		for _, hash := range f.Marks {
			hashes[hash] = true
		}
	}
	return !slices.ContainsFunc(others, func(f Fingerprint) bool { return len(f.Marks) > 0 && !hashes[f.Marks[len(f.Marks)-1]] })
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
	columns []*column
	// names holds the hash of each level's name, by column and code. Codes and
	// ranks would not do, since they depend on the levels that a stream has met.
	names [][]uint64
	bytes []byte
}

func newRowWriter(columns []*column) *rowWriter {
	return &rowWriter{columns: columns, names: make([][]uint64, len(columns))}
}

// write returns all rows of a block that has some, and the size of one. The next call reuses the storage.
func (w *rowWriter) write(b *block) (rows []byte, size int) {
	const cellBytes = 8
	for j, c := range w.columns {
		for _, l := range c.levels[len(w.names[j]):] {
			w.names[j] = append(w.names[j], xxhash.Sum64String(l.name))
		}
	}
	v, n, features := &b.shared, b.len(), b.shared.features()
	size = cellBytes * (len(w.columns) + (len(v.weights)+len(v.offsets)+len(v.clusters)+len(v.secondClusters))/n)
	w.bytes = resize(w.bytes, n*size)
	rows, at := w.bytes, 0
	put := func(v uint64) {
		binary.LittleEndian.PutUint64(rows[at:], v)
		at += cellBytes
	}
	clusters, secondClusters := hashes(v.clusters), hashes(v.secondClusters)
	for i := range n {
		for k, y := range b.outcomes {
			put(cellBits(y[i], w.names[k]))
		}
		for j, x := range v.x[i*features : (i+1)*features] {
			put(cellBits(x, w.names[len(b.outcomes)+j]))
		}
		if len(v.weights) > 0 {
			put(math.Float64bits(v.weights[i]))
		}
		if len(v.offsets) > 0 {
			put(math.Float64bits(v.offsets[i]))
		}
		if len(clusters) > 0 {
			put(clusters[i])
		}
		if len(secondClusters) > 0 {
			put(secondClusters[i])
		}
	}
	return rows, size
}

// hashes shares the keys' storage. A ClusterKey is its hash and nothing else.
func hashes(keys []bootpath.ClusterKey) []uint64 {
	return unsafe.Slice((*uint64)(unsafe.Pointer(unsafe.SliceData(keys))), len(keys))
}

func cellBits(cell float64, names []uint64) uint64 {
	const missingBits = math.MaxUint64 // Machines differ in the bits that they keep of a NaN.
	switch {
	case math.IsNaN(cell):
		return missingBits
	case names != nil:
		return names[int(cell)]
	}
	return math.Float64bits(cell)
}

// A recorder takes the hashes of a fingerprint.
type recorder struct {
	digest      *xxhash.Digest
	rows        int64
	marks       []uint64
	information information
}

func newRecorder() recorder { return recorder{digest: xxhash.New()} }

// add takes rows of the given size.
func (r *recorder) add(rows []byte, size int) {
	for at := 0; at < len(rows) && !r.information.convinces(); at += size {
		r.information.add(rows[at : at+size])
	}
	for len(rows) > 0 {
		mark := nextMark(r.rows)
		n := int(min(int64(len(rows)/size), mark-r.rows))
		_, _ = r.digest.Write(rows[:n*size]) // It never fails.
		if rows, r.rows = rows[n*size:], r.rows+int64(n); r.rows == mark {
			r.marks = append(r.marks, r.digest.Sum64())
		}
	}
}
