package beamboot

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/sgdboot/sgdboot/bootpath"
)

// This file holds the first and the last of the steps from rows to a warm start. Those between are in sample.go.

// packFn turns rows into blocks. For the sample, it also gives each block's
// number of rows, and the rows' hashes keyed by their partition.
type packFn struct {
	Job    string
	job    *Job
	block  []byte
	hashes [][]byte // for each partition
}

// StartBundle forgets what a failed bundle left.
func (f *packFn) StartBundle(_ func([]byte), _ func(int), _ func(int, []byte)) (err error) {
	f.block, f.hashes = nil, make([][]byte, partitions)
	f.job, err = findJob(f.Job)
	return err
}

func (f *packFn) ProcessElement(row Row, emit func([]byte), size func(int), hashes func(int, []byte)) error {
	if len(row.X) != f.job.features {
		return fmt.Errorf("%w: a row has %d features, and the job has %d", bootpath.ErrShape, len(row.X), f.job.features)
	}
	f.block = appendRow(f.block, &row)
	hash := f.job.hashOf(f.block[len(f.block)-f.job.rowBytes():])
	partition := int(hash % partitions)
	if f.hashes[partition] = binary.LittleEndian.AppendUint64(f.hashes[partition], hash); len(f.hashes[partition]) >= hashBatchBytes {
		hashes(partition, f.hashes[partition])
		f.hashes[partition] = nil
	}
	if len(f.block) >= blockBytes {
		f.emitBlock(emit, size)
		f.block = make([]byte, 0, blockBytes+f.job.rowBytes())
	}
	return nil
}

func (f *packFn) FinishBundle(emit func([]byte), size func(int), hashes func(int, []byte)) {
	f.emitBlock(emit, size)
	for partition, batch := range f.hashes {
		if len(batch) > 0 {
			hashes(partition, batch)
		}
	}
	f.hashes = nil
}

func (f *packFn) emitBlock(emit func([]byte), size func(int)) {
	if len(f.block) > 0 {
		size(len(f.block) / f.job.rowBytes())
		emit(f.block)
	}
	f.block = nil
}

type warmStartFn struct{ Job string }

func (f *warmStartFn) ProcessElement(ctx context.Context, _ []byte, picks func(*pick) bool) (state Output, err error) {
	job, err := findJob(f.Job)
	if err != nil {
		return state, err
	}
	all := sampleOf(picks)
	if len(all) == 0 {
		return state, fmt.Errorf("%w: the input is empty, or an earlier step failed", bootpath.ErrTooFewRows)
	}
	rows := job.unpack(all)
	warm, err := bootpath.NewWarmStart(ctx, job.model, rows, job.config)
	if err != nil {
		return state, describe(err, rows)
	}
	state.WarmStart, err = warm.MarshalBinary()
	return state, err
}
