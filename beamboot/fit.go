// Package beamboot fits a model to a bounded Apache Beam PCollection of rows.
//
// It warm-starts on a sample, polishes that solution on all rows, and then folds
// the scores of each bundle and merges their summaries. Bundles may have any size
// and order, and may be retried or recomputed: the sample depends only on the rows
// and the seed, so estimates and standard errors repeat up to rounding. Rows without
// clusters are grouped and multiplied afresh in each run, so their replicates and
// estimated degrees of freedom vary.
package beamboot

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/transforms/stats"

	"github.com/sgdboot/sgdboot/bootpath"
)

// A Row is one element of the input.
type Row struct {
	X []float64
	Y float64
	// Weight is 1 if nil.
	Weight *float64
	Offset float64
	// Cluster is set in every row, or in none. A cluster may span bundles.
	Cluster string
}

// An Output is the one element that [Job.Fit] gives. [Job.Result] opens it.
type Output struct{ WarmStart, Summary []byte }

// A Job is a model with its settings.
type Job struct {
	name     string
	model    bootpath.Model
	features int
	config   bootpath.Config
}

var jobs sync.Map

// Define returns a job for rows with that many features. Workers find it by
// name, so call Define while the program initialises, as with Beam's own
// registrations. It panics if the name is taken. Threads defaults to one, since
// the runner supplies the parallelism.
func Define(name string, model bootpath.Model, features int, cfg bootpath.Config) *Job {
	if cfg.Threads == 0 {
		cfg.Threads = 1
	}
	job := &Job{name, model, features, cfg}
	if _, taken := jobs.LoadOrStore(name, job); taken {
		panic(fmt.Sprintf("beamboot: the job %q is defined twice", name))
	}
	return job
}

// findJob is how a step gets its job on a worker.
func findJob(name string) (*Job, error) {
	job, ok := jobs.Load(name)
	if !ok {
		return nil, fmt.Errorf("this worker has no job %q: call beamboot.Define while the program initialises", name)
	}
	return job.(*Job), nil
}

func init() {
	beam.RegisterType(reflect.TypeFor[Row]())
	beam.RegisterType(reflect.TypeFor[Output]())
	beam.RegisterType(reflect.TypeFor[pick]())
	register.DoFn4x1[Row, func([]byte), func(int), func(int, []byte), error](&packFn{})
	register.DoFn4x1[int, func(*[]byte) bool, func(*int) bool, func([]byte), error](&chooseFn{})
	register.DoFn3x1[[]byte, func(*[]byte) bool, func(pick), error](&collectFn{})
	register.DoFn3x2[context.Context, []byte, func(*pick) bool, Output, error](&warmStartFn{})
	register.DoFn5x1[context.Context, []byte, func(*Output) bool, func(Output), func([]byte), error](&summarizeFn{})
	register.DoFn3x1[Output, func(*Output) bool, func(Output), error](&advanceFn{})
	register.DoFn1x2[Output, Output, error](&outputFn{})
	register.Function2x2(mergeSummaries)
	register.Emitter1[[]byte]()
	register.Emitter1[int]()
	register.Emitter1[pick]()
	register.Emitter1[Output]()
	register.Emitter2[int, []byte]()
	register.Iter1[[]byte]()
	register.Iter1[int]()
	register.Iter1[pick]()
	register.Iter1[Output]()
}

// rounds is the most passes over the rows: they polish, and then one folds. A
// pipeline's graph cannot loop, so it holds them all. Each group of rounds gets
// the rows only if the one before has not finished.
const rounds, group = 51, 3

// Fit turns a bounded PCollection<Row> into a PCollection<Output> of one element, for
// all its windows together. The pipeline fails, with the cause, if a row is bad or no
// answer exists. Like Beam's own transforms, Fit panics where [Job.TryFit] returns an error.
func (j *Job) Fit(s beam.Scope, rows beam.PCollection) beam.PCollection {
	return beam.Must(j.TryFit(s, rows))
}

// TryFit is [Job.Fit], but returns an error that matches [bootpath.ErrConfig] if the
// rows are in sliding windows, which would count a row once for each window that holds it.
func (j *Job) TryFit(s beam.Scope, rows beam.PCollection) (beam.PCollection, error) {
	if fn := rows.WindowingStrategy().Fn; fn.Kind == window.SlidingWindows && fn.Size != fn.Period {
		return beam.PCollection{}, fmt.Errorf("beamboot: %w: the rows are in sliding windows of %v every %v, so a row would count "+
			"once for each window that holds it; fit the rows from before that WindowInto", bootpath.ErrConfig, fn.Size, fn.Period)
	}
	s = s.Scope("beamboot.Fit")
	// What FinishBundle emits is in the global window, so everything must be. This
	// also drops the input's trigger, which could make a sum fire before it is whole.
	rows = beam.WindowInto(s, window.NewGlobalWindows(), rows)
	blocks, sizes, hashes := beam.ParDo3(s, &packFn{Job: j.name}, rows)
	chosen := beam.ParDo(s, &chooseFn{Job: j.name}, beam.GroupByKey(s, hashes), beam.SideInput{Input: stats.Sum(s, sizes)})
	sample := beam.ParDo(s, &collectFn{Job: j.name}, blocks, beam.SideInput{Input: chosen})
	state := beam.ParDo(s, &warmStartFn{Job: j.name}, beam.Impulse(s), beam.SideInput{Input: sample})
	for round := 1; round <= rounds; round++ {
		scope, passOn := s.Scope(fmt.Sprint("round", round)), round%group == 0 && round < rounds
		summaries, again := beam.ParDo2(scope, &summarizeFn{Job: j.name, PassOn: passOn}, blocks, beam.SideInput{Input: state})
		if passOn {
			blocks = again
		}
		state = beam.ParDo(scope, &advanceFn{Job: j.name}, state, beam.SideInput{Input: beam.Combine(scope, mergeSummaries, summaries)})
	}
	return beam.ParDo(s, &outputFn{Job: j.name}, state), nil
}

// Result returns the fit that an Output holds.
func (j *Job) Result(out Output) (*bootpath.Result, error) {
	warm, summary, err := j.open(out)
	if err != nil {
		return nil, err
	}
	return warm.Result(summary)
}

func (j *Job) openWarmStart(stored []byte) (*bootpath.WarmStart, error) {
	return bootpath.OpenWarmStart(stored, j.model, j.features, j.config)
}

func (j *Job) open(out Output) (*bootpath.WarmStart, *bootpath.Summary, error) {
	var summary bootpath.Summary
	if err := summary.UnmarshalBinary(out.Summary); err != nil {
		return nil, nil, err
	}
	warm, err := j.openWarmStart(out.WarmStart)
	return warm, &summary, err
}
