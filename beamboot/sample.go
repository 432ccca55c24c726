package beamboot

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/sgdboot/sgdboot/internal/rows"
)

// This file draws the warm start's sample. A runner may recompute any stage, with other
// bundles in another order, so the sample depends on nothing but the rows and the seed.
//
// A hash alone would take all the copies of a repeated row or none. So the hashes are
// counted first, and a row that occurs c times gets c times the sampling rate, rounded
// up or down by its hash. A second pass then collects the rows whose hashes were chosen.

const (
	hashBytes = 8
	// One worker counts a partition in memory. With this many, ten billion rows need a few hundred megabytes.
	partitions = 1024
	// hashBatchBytes makes the elements large, and keeps the batches of all partitions within 16 MB.
	hashBatchBytes = 16 << 10
)

// sampleRows is the expected size of the warm start's sample.
func (j *Job) sampleRows() float64 {
	return float64(min(max(1<<16, 200*j.features), (128<<20)/j.rowBytes()))
}

// hashOf returns the hash of one row of a block.
func (j *Job) hashOf(row []byte) uint64 {
	hash := rows.Scramble(j.config.Seed)
	for ; len(row) > 0; row = row[8:] {
		hash = rows.Scramble(hash ^ binary.LittleEndian.Uint64(row))
	}
	return hash
}

// chooseFn counts the hashes of one partition. It gives those of the sample, each followed by its number of copies.
type chooseFn struct{ Job string }

func (f *chooseFn) ProcessElement(_ int, batches func(*[]byte) bool, total func(*int) bool, emit func([]byte)) error {
	job, err := findJob(f.Job)
	var allRows int
	if err != nil || !total(&allRows) {
		return err
	}
	counts := map[uint64]int64{}
	for batch := []byte(nil); batches(&batch); {
		for hash := range slices.Chunk(batch, hashBytes) {
			counts[binary.LittleEndian.Uint64(hash)]++
		}
	}
	var chosen []byte
	rate := min(1, job.sampleRows()/float64(allRows))
	for hash, count := range counts {
		// The conversion stops a fused multiply-add, which only some workers might have.
		if copies := uint64(float64(rate*float64(count)) + rows.Uniform(0, hash)); copies > 0 {
			chosen = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(chosen, hash), copies)
		}
	}
	if len(chosen) > 0 {
		emit(chosen)
	}
	return nil
}

// A pick is a row of the sample, with the number of times that it is there.
type pick struct {
	Hash   uint64
	Copies int
	Row    []byte
}

// collectFn gives the chosen rows, each at most once in a bundle.
type collectFn struct {
	Job    string
	job    *Job
	wanted map[uint64]int
}

// StartBundle forgets what an earlier bundle collected, since that one may have failed.
func (f *collectFn) StartBundle(_ func(*[]byte) bool, _ func(pick)) (err error) {
	f.wanted = nil
	f.job, err = findJob(f.Job)
	return err
}

func (f *collectFn) ProcessElement(block []byte, chosen func(*[]byte) bool, emit func(pick)) error {
	if f.wanted == nil {
		f.wanted = map[uint64]int{}
		for list := []byte(nil); chosen(&list); {
			for pair := range slices.Chunk(list, 2*hashBytes) {
				f.wanted[binary.LittleEndian.Uint64(pair)] = int(binary.LittleEndian.Uint64(pair[hashBytes:]))
			}
		}
	}
	for row := range slices.Chunk(block, f.job.rowBytes()) {
		if hash := f.job.hashOf(row); f.wanted[hash] > 0 {
			emit(pick{hash, f.wanted[hash], slices.Clone(row)})
			delete(f.wanted, hash)
		}
	}
	return nil
}

// sampleOf returns the sample as a block, in the order of its hashes. Several bundles may have picked the same row.
func sampleOf(picks func(*pick) bool) (block []byte) {
	byHash := map[uint64]pick{}
	for p := (pick{}); picks(&p); p = (pick{}) {
		byHash[p.Hash] = p
	}
	for _, hash := range slices.Sorted(maps.Keys(byHash)) {
		block = append(block, bytes.Repeat(byHash[hash].Row, byHash[hash].Copies)...)
	}
	return block
}
