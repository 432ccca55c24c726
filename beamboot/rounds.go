package beamboot

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/sgdboot/sgdboot/bootpath"
)

// This file holds the steps of one round. The state between rounds is an
// Output, which gains its Summary in the round that folds.

func (o *Output) finished() bool { return len(o.Summary) > 0 }

// summarizeFn gives one summary for each bundle. With PassOn it also emits
// the blocks, if a later round will need them.
type summarizeFn struct {
	Job    string
	PassOn bool

	job    *Job
	warm   *bootpath.WarmStart
	merged bootpath.Summary
}

// StartBundle forgets what a failed bundle left.
func (f *summarizeFn) StartBundle(_ context.Context, _ func(*Output) bool, _, _ func([]byte)) (err error) {
	f.warm, f.merged = nil, bootpath.Summary{}
	f.job, err = findJob(f.Job)
	return err
}

func (f *summarizeFn) ProcessElement(ctx context.Context, block []byte, states func(*Output) bool, _, again func([]byte)) (err error) {
	if f.warm == nil {
		var state Output
		if !states(&state) || state.finished() {
			return nil
		}
		if f.warm, err = f.job.openWarmStart(state.WarmStart); err != nil {
			return err
		}
	}
	if f.PassOn && !f.warm.Polished() {
		again(block)
	}
	// A block has no stable name, and two may be equal. An id need only be unique
	// within a round, which Merge checks.
	rows := f.job.unpack(block)
	summary, err := f.warm.Summarize(ctx, rand.Uint64(), rows)
	if err != nil {
		return describe(err, rows)
	}
	return f.merged.Merge(summary)
}

func (f *summarizeFn) FinishBundle(_ context.Context, _ func(*Output) bool, emit, _ func([]byte)) error {
	stored, err := f.merged.MarshalBinary()
	if err == nil && f.merged.Rows() > 0 {
		emit(stored)
	}
	return err
}

func mergeSummaries(a, b []byte) ([]byte, error) {
	var all bootpath.Summary
	for _, stored := range [][]byte{a, b} {
		var part bootpath.Summary
		if len(stored) == 0 {
			continue // Beam's empty accumulator
		}
		if err := part.UnmarshalBinary(stored); err != nil {
			return nil, err
		}
		if err := all.Merge(&part); err != nil {
			return nil, err
		}
	}
	return all.MarshalBinary()
}

// advanceFn gives the next round's state.
type advanceFn struct{ Job string }

func (f *advanceFn) ProcessElement(state Output, merged func(*[]byte) bool, emit func(Output)) error {
	if state.finished() {
		emit(state)
		return nil
	}
	if !merged(&state.Summary) || !state.finished() {
		return nil // Prism runs on after a failure, and another error would hide its cause
	}
	job, err := findJob(f.Job)
	if err != nil {
		return err
	}
	warm, summary, err := job.open(state)
	if err == nil && !warm.Polished() {
		if warm, err = warm.Polish(summary); err == nil {
			state = Output{}
			state.WarmStart, err = warm.MarshalBinary()
		}
	}
	if err == nil {
		emit(state)
	}
	return err
}

// outputFn fails the pipeline if its Output holds no answer.
type outputFn struct{ Job string }

func (f *outputFn) ProcessElement(state Output) (Output, error) {
	if !state.finished() {
		return state, fmt.Errorf("%w: the solution was still moving after %d passes over the rows", bootpath.ErrNoMinimum, rounds-1)
	}
	job, err := findJob(f.Job)
	if err == nil {
		_, err = job.Result(state)
	}
	return state, err
}
