package beamboot

import (
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/sgdboot/sgdboot/bootpath"
)

func init() {
	beam.RegisterType(reflect.TypeFor[Row]())
	beam.RegisterType(reflect.TypeFor[Output]())
	register.DoFn3x1[Row, func([]byte), func(int), error](&packFn{})
	register.DoFn3x1[[]byte, func(*int) bool, func([]byte), error](&sampleFn{})
	register.DoFn3x2[context.Context, []byte, func(*[]byte) bool, []byte, error](&warmStartFn{})
	register.DoFn5x1[context.Context, []byte, func(*[]byte) bool, func([]byte), func([]byte), error](&summarizeFn{})
	register.DoFn2x2[[]byte, func(*[]byte) bool, []byte, error](&polishFn{})
	register.DoFn2x2[[]byte, func(*[]byte) bool, Output, error](&outputFn{})
	register.Function2x2(mergeSummaries)
	register.Emitter1[[]byte]()
	register.Emitter1[int]()
	register.Iter1[[]byte]()
	register.Iter1[int]()
}

// A jobName is how a step carries its job to a worker.
type jobName string

func (name jobName) find() (*Job, error) {
	job, ok := jobs.Load(string(name))
	if !ok {
		return nil, fmt.Errorf("this worker has no job %q: call beamboot.Define while the program initialises", string(name))
	}
	return job.(*Job), nil
}

// packFn turns rows into blocks, and gives each block's number of rows.
type packFn struct {
	Job   string
	job   *Job
	block []byte
}

// StartBundle forgets what a failed bundle left.
func (f *packFn) StartBundle(_ func([]byte), _ func(int)) (err error) {
	f.block = nil
	f.job, err = jobName(f.Job).find()
	return err
}

func (f *packFn) ProcessElement(row Row, emit func([]byte), size func(int)) error {
	if len(row.X) != f.job.features {
		return fmt.Errorf("%w: a row has %d features, and the job has %d", bootpath.ErrShape, len(row.X), f.job.features)
	}
	if f.block = appendRow(f.block, &row); len(f.block) >= blockBytes {
		f.FinishBundle(emit, size)
		f.block = make([]byte, 0, blockBytes+f.job.rowBytes())
	}
	return nil
}

func (f *packFn) FinishBundle(emit func([]byte), size func(int)) {
	if len(f.block) > 0 {
		size(len(f.block) / f.job.rowBytes())
		emit(f.block)
	}
	f.block = nil
}

// sampleFn keeps each row with the same chance.
type sampleFn struct{ Job string }

func (f *sampleFn) ProcessElement(block []byte, total func(*int) bool, emit func([]byte)) error {
	job, err := jobName(f.Job).find()
	if err != nil {
		return err
	}
	var rows int
	var kept []byte
	if !total(&rows) || rows == 0 {
		return nil
	}
	wanted := min(max(1<<16, 200*job.features), (128<<20)/job.rowBytes())
	for ; len(block) > 0; block = block[job.rowBytes():] {
		if rand.IntN(rows) < wanted {
			kept = append(kept, block[:job.rowBytes()]...)
		}
	}
	emit(kept)
	return nil
}

type warmStartFn struct{ Job string }

func (f *warmStartFn) ProcessElement(ctx context.Context, _ []byte, sample func(*[]byte) bool) ([]byte, error) {
	job, err := jobName(f.Job).find()
	if err != nil {
		return nil, err
	}
	var all, block []byte
	for sample(&block) {
		all = append(all, block...)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%w: the input is empty, or an earlier step failed", bootpath.ErrTooFewRows)
	}
	rows := job.unpack(all)
	warm, err := bootpath.NewWarmStart(ctx, job.model, rows, job.config)
	if err != nil {
		return nil, describe(err, rows)
	}
	return warm.MarshalBinary()
}

// summarizeFn gives one summary for each bundle. With PassOn it also emits
// the blocks, unless there is nothing left to polish.
type summarizeFn struct {
	Job          string
	PassOn, Last bool

	job    *Job
	warm   *bootpath.WarmStart
	merged bootpath.Summary
}

// StartBundle forgets what a failed bundle left.
func (f *summarizeFn) StartBundle(_ context.Context, _ func(*[]byte) bool, _, _ func([]byte)) (err error) {
	f.warm, f.merged = nil, bootpath.Summary{}
	f.job, err = jobName(f.Job).find()
	return err
}

func (f *summarizeFn) ProcessElement(ctx context.Context, block []byte, warm func(*[]byte) bool, _, again func([]byte)) (err error) {
	if f.warm == nil {
		var stored []byte
		if !warm(&stored) {
			return nil // Prism runs on after a failure, and another error would hide its cause
		}
		if f.warm, err = f.job.openWarmStart(stored); err != nil {
			return err
		}
	}
	switch polished := f.warm.Polished(); {
	case f.Last && !polished:
		return fmt.Errorf("%w: the solution was still moving after %d passes over the rows", bootpath.ErrNoMinimum, rounds)
	case !f.Last && polished:
		return nil
	case f.PassOn:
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

func (f *summarizeFn) FinishBundle(_ context.Context, _ func(*[]byte) bool, emit, _ func([]byte)) error {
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

type polishFn struct{ Job string }

func (f *polishFn) ProcessElement(stored []byte, merged func(*[]byte) bool) ([]byte, error) {
	state := Output{WarmStart: stored}
	if !merged(&state.Summary) || len(state.Summary) == 0 {
		return stored, nil
	}
	job, err := jobName(f.Job).find()
	if err != nil {
		return nil, err
	}
	warm, summary, err := job.open(state)
	if err == nil {
		warm, err = warm.Polish(summary)
	}
	if err != nil {
		return nil, err
	}
	return warm.MarshalBinary()
}

// outputFn fails the pipeline if its Output holds no answer.
type outputFn struct{ Job string }

func (f *outputFn) ProcessElement(stored []byte, merged func(*[]byte) bool) (Output, error) {
	out := Output{WarmStart: stored}
	merged(&out.Summary)
	job, err := jobName(f.Job).find()
	if err == nil {
		_, err = job.Result(out)
	}
	return out, err
}
