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

// summarizeFn gives one summary for each bundle, beside the warm start that it was
// made at. With PassOn it also emits the blocks, if a later round will need them.
type summarizeFn struct {
	Job    string
	PassOn bool

	job    *Job
	warm   *bootpath.WarmStart
	merged bootpath.Summary
}

// StartBundle forgets what a failed bundle left.
func (f *summarizeFn) StartBundle(_ context.Context, _ func(*Output) bool, _ func(Output), _ func([]byte)) (err error) {
	f.warm, f.merged = nil, bootpath.Summary{}
	f.job, err = findJob(f.Job)
	return err
}

func (f *summarizeFn) ProcessElement(ctx context.Context, block []byte, states func(*Output) bool, _ func(Output), again func([]byte)) (err error) {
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
	// within a round, which Merge checks. It picks the rows' slots in the fold, and no later round depends on it.
	rows := f.job.unpack(block)
	summary, err := f.warm.Summarize(ctx, rand.Uint64(), rows)
	if err != nil {
		return describe(err, rows)
	}
	return f.merged.Merge(summary)
}

func (f *summarizeFn) FinishBundle(_ context.Context, _ func(*Output) bool, emit func(Output), _ func([]byte)) (err error) {
	if f.merged.Rows() == 0 {
		return nil
	}
	var part Output
	if part.WarmStart, err = f.warm.MarshalBinary(); err != nil {
		return err
	}
	if part.Summary, err = f.merged.MarshalBinary(); err == nil {
		emit(part)
	}
	return err
}

// mergeSummaries keeps either warm start, since Merge refuses summaries of different ones.
func mergeSummaries(a, b Output) (merged Output, err error) {
	var all bootpath.Summary
	for _, stored := range []Output{a, b} {
		var part bootpath.Summary
		if len(stored.Summary) == 0 {
			continue // Beam's empty accumulator
		}
		if err := part.UnmarshalBinary(stored.Summary); err != nil {
			return merged, err
		}
		if err := all.Merge(&part); err != nil {
			return merged, err
		}
		merged.WarmStart = stored.WarmStart
	}
	merged.Summary, err = all.MarshalBinary()
	return merged, err
}

// advanceFn gives the next round's state. It goes on from the warm start that
// came with the summaries. Its own input may have been recomputed since, from
// sums that were rounded in another order, and the summaries would not match that.
type advanceFn struct{ Job string }

func (f *advanceFn) ProcessElement(previous Output, merged func(*Output) bool, emit func(Output)) error {
	var state Output
	if !merged(&state) || len(state.WarmStart) == 0 {
		// If the fit has not finished, a step failed. Prism runs on after that, and another error would hide its cause.
		if previous.finished() {
			emit(previous)
		}
		return nil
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
