// Package beamboot fits a model to a bounded Apache Beam PCollection of rows.
//
// It warm-starts on a sample, polishes that solution on all rows with the main
// path alone, and then runs the bootstrap paths on each bundle and merges their
// summaries. Bundles may have any size and order, and may be retried. Rows get
// fresh multipliers in each run, so standard errors repeat only up to Monte
// Carlo error, unless the rows have clusters.
package beamboot

import (
	"fmt"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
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

// rounds is the most passes of polishing. A pipeline's graph cannot loop, so it
// holds them all. Each group of rounds gets the rows only if the one before has not finished.
const rounds, group = 48, 3

// Fit turns a bounded, globally windowed PCollection<Row> into a PCollection<Output>
// of one element. The pipeline fails, with the cause, if a row is bad or no answer exists.
func (j *Job) Fit(s beam.Scope, rows beam.PCollection) beam.PCollection {
	s = s.Scope("beamboot.Fit")
	name := j.name
	blocks, sizes := beam.ParDo2(s, &packFn{Job: name}, rows)
	sample := beam.ParDo(s, &sampleFn{Job: name}, blocks, beam.SideInput{Input: stats.Sum(s, sizes)})
	warm := beam.ParDo(s, &warmStartFn{Job: name}, beam.Impulse(s), beam.SideInput{Input: sample})
	summarize := func(s beam.Scope, blocks beam.PCollection, fn *summarizeFn) (merged beam.SideInput, again beam.PCollection) {
		summaries, again := beam.ParDo2(s, fn, blocks, beam.SideInput{Input: warm})
		return beam.SideInput{Input: beam.Combine(s, mergeSummaries, summaries)}, again
	}
	unpolished := blocks
	for round := range rounds {
		scope, passOn := s.Scope(fmt.Sprint("polish", round+1)), (round+1)%group == 0
		merged, again := summarize(scope, unpolished, &summarizeFn{Job: name, PassOn: passOn})
		if passOn {
			unpolished = again
		}
		warm = beam.ParDo(scope, &polishFn{Job: name}, warm, merged)
	}
	merged, _ := summarize(s.Scope("paths"), blocks, &summarizeFn{Job: name, Last: true})
	return beam.ParDo(s, &outputFn{Job: name}, warm, merged)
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
