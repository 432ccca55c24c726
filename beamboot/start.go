package beamboot

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath"
)

// This file holds the steps from rows to a warm start.

// A draw holds the rows of a block that were each kept with the given chance.
type draw struct {
	Chance float64
	Block  []byte
}

// sampleRows is the expected size of the warm start's sample.
func (j *Job) sampleRows() float64 {
	return float64(min(max(1<<16, 200*j.features), (128<<20)/j.rowBytes()))
}

// thin keeps each row of a block with the given chance.
func (j *Job) thin(block []byte, chance float64) (kept []byte) {
	for row := range slices.Chunk(block, j.rowBytes()) {
		if rand.Float64() < chance {
			kept = append(kept, row...)
		}
	}
	return kept
}

// packFn turns rows into blocks, and gives each block's number of rows and a draw
// from it. The total is not known yet, but is at least what this instance has
// seen, so the draws hold the sample and it needs no pass of its own.
type packFn struct {
	Job   string
	job   *Job
	block []byte
	seen  int // a retried bundle adds to it, which only makes the sample a little smaller
}

// StartBundle forgets what a failed bundle left.
func (f *packFn) StartBundle(_ func([]byte), _ func(int), _ func(draw)) (err error) {
	f.block = nil
	f.job, err = findJob(f.Job)
	return err
}

func (f *packFn) ProcessElement(row Row, emit func([]byte), size func(int), offer func(draw)) error {
	if len(row.X) != f.job.features {
		return fmt.Errorf("%w: a row has %d features, and the job has %d", bootpath.ErrShape, len(row.X), f.job.features)
	}
	if f.block = appendRow(f.block, &row); len(f.block) >= blockBytes {
		f.FinishBundle(emit, size, offer)
		f.block = make([]byte, 0, blockBytes+f.job.rowBytes())
	}
	return nil
}

func (f *packFn) FinishBundle(emit func([]byte), size func(int), offer func(draw)) {
	if rows := len(f.block) / f.job.rowBytes(); rows > 0 {
		f.seen += rows
		chance := min(1, f.job.sampleRows()/float64(f.seen))
		size(rows)
		offer(draw{chance, f.job.thin(f.block, chance)})
		emit(f.block)
	}
	f.block = nil
}

// sampleFn thins the draws until every row has had the same chance.
type sampleFn struct{ Job string }

func (f *sampleFn) ProcessElement(d draw, total func(*int) bool, emit func([]byte)) error {
	job, err := findJob(f.Job)
	var rows int
	if err == nil && total(&rows) {
		emit(job.thin(d.Block, job.sampleRows()/float64(rows)/d.Chance))
	}
	return err
}

type warmStartFn struct{ Job string }

func (f *warmStartFn) ProcessElement(ctx context.Context, _ []byte, sample func(*[]byte) bool) (state Output, err error) {
	job, err := findJob(f.Job)
	if err != nil {
		return state, err
	}
	var all, block []byte
	for sample(&block) {
		all = append(all, block...)
	}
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
