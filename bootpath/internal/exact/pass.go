package exact

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sgdboot/sgdboot/bootpath/internal/census"
	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/internal/team"
)

// A pass cuts a table into segments, whose number does not depend on the
// threads. Each is summed alone, and the sums are merged in order. So any number
// of threads rounds in the same way.
type pass struct {
	job         *Job
	table       Table
	request     *Request
	segmentRows int
	parts       []part // for each worker

	rowsDone atomic.Int64
	failed   atomic.Bool

	mu     sync.Mutex
	turn   sync.Cond // signals a rise of merged
	merged int
	total  *Sums
	err    error
}

// A worker is one goroutine's scratch space, which lasts from pass to pass.
type worker struct {
	evaluator *family.Evaluator
	folder    *fold.Folder
	blockRows int
	checker   rows.Checker
	positive  rows.Buffer
}

// A part is what one worker holds during one pass.
type part struct {
	read Reader
	sums *Sums
	// census is not merged segment by segment, since its order does not matter.
	census census.Census
}

// errDisagree stands for rows whose conventions differ between segments.
var errDisagree = fault.Because(fault.ErrShape, "the source gave rows with and without clusters")

// Measure makes one pass. Its totals are complete, and in the request's coordinates.
func (j *Job) Measure(t Table, r *Request) (*Sums, error) {
	p := &pass{job: j, table: t, request: r, segmentRows: j.segmentRows(t.Rows, r)}
	p.turn.L, p.parts = &p.mu, make([]part, j.threadsFor(r))
	team.New(len(p.parts)).Run(max(1, (t.Rows+p.segmentRows-1)/p.segmentRows), p.runSegment)
	if r.Check && p.err == nil {
		p.total.Census = &p.parts[0].census
		for i := 1; i < len(p.parts); i++ {
			p.err = cmp.Or(p.err, p.total.Census.Merge(&p.parts[i].census))
		}
	}
	if p.err != nil && r.Check && j.ctx.Err() == nil {
		p.err = cmp.Or(j.firstBadRow(t), p.err)
	}
	if p.err != nil {
		return nil, p.err
	}
	j.Family.Complete(p.total.Totals, r.Coordinates)
	return p.total, j.report(r.Stage, t.Rows, t.Rows)
}

// segmentRows makes a segment's work some twenty times that of merging its sums.
// Segments are equal, and come in even numbers, so that two threads finish together.
func (j *Job) segmentRows(tableRows int, r *Request) int {
	const (
		// A fold's merge costs its slots, and a narrow row's work is mostly not in the Hessian.
		foldingRows, solvingRows = 32 * fold.Slots, 2 * fold.Slots
		narrow                   = 48
		leastRows                = 1024
	)
	size := solvingRows
	switch {
	case r.Plan != nil:
		size = foldingRows
	case tableRows > foldingRows:
		size = foldingRows / 4 // there may be a survey to merge, and the segments are many anyway
	}
	size = max(leastRows, size*narrow/(narrow+r.Coordinates.Rank()))
	count := (tableRows + size - 1) / size
	if count > 1 {
		count += count % 2
	}
	return (tableRows/max(1, count)/j.blockRows() + 1) * j.blockRows()
}

// threadsFor limits the threads so that their sums take bounded memory.
func (j *Job) threadsFor(r *Request) int {
	const budget = 96 << 20
	rank := dense.Padded(r.Coordinates.Rank())
	vectors := 3*rank + 4*j.blockRows()
	if r.Plan != nil {
		vectors += r.Plan.Vectors(rank)
	}
	return min(j.Threads, max(2, budget/8/rank/vectors))
}

func (j *Job) report(stage string, done, total int) error {
	if j.progress != nil && stage != "" && done > 0 && j.ctx.Err() == nil {
		j.progress(stage, done, total)
	}
	return j.ctx.Err()
}

func (p *pass) runSegment(worker, segment int) {
	part := &p.parts[worker]
	// The turn must pass on even if a user's function panics, or the other workers would wait for ever.
	err := errors.New("a segment did not finish")
	defer func() { p.mergeInTurn(segment, part, err) }()
	from := segment * p.segmentRows
	err = p.sumRows(worker, from, min(from+p.segmentRows, p.table.Rows))
}

func (p *pass) mergeInTurn(segment int, part *part, err error) {
	if err != nil {
		p.failed.Store(true)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.merged < segment {
		p.turn.Wait()
	}
	p.merged++
	defer p.turn.Broadcast()
	switch p.err = cmp.Or(p.err, err); {
	case p.failed.Load():
	case p.total == nil:
		p.total, part.sums = part.sums, nil
	case p.total.Fold != nil && part.sums.Fold != nil && p.total.Fold.Clustered() != part.sums.Fold.Clustered():
		p.err = errDisagree
	default:
		p.err = p.total.Merge(p.job.Ops(), part.sums)
	}
}

// sumRows sums one segment into the worker's part.
func (p *pass) sumRows(worker, from, end int) error {
	j, r, w, part := p.job, p.request, &p.job.workers[worker], &p.parts[worker]
	if part.read == nil {
		part.read = p.table.NewReader()
		w.prepare(j.Engine, r, min(j.blockRows(), p.table.Rows))
		if r.Check && r.Plan != nil && r.Plan.Multiplied {
			part.census.MeasureSizes()
		}
	}
	if part.sums == nil {
		part.sums = j.newSums(r)
	} else {
		part.sums.clear()
	}
	for step := ChunkRows(j.Features); from < end && !p.failed.Load(); from += step {
		chunk, err := part.read(from, min(from+step, end))
		if err == nil && r.Check {
			err = w.checker.Check(&chunk, from, &part.census.Conventions)
		}
		if err != nil {
			return err
		}
		if err := w.addChunk(chunk, r, part); err != nil {
			return err
		}
		stage, done := r.Stage, int(p.rowsDone.Add(int64(chunk.Len())))
		if worker > 0 || done == p.table.Rows {
			stage = "" // only the caller's goroutine reports, and Measure reports the end
		}
		if err := j.report(stage, done, p.table.Rows); err != nil {
			return err
		}
	}
	if f := part.sums.Fold; f != nil {
		if w.folder.Flush(f); r.Plan.Multiplied && f.Clustered() {
			f.Multiply(j.Bootstrap)
		}
	}
	return nil
}

func (j *Job) newSums(r *Request) *Sums {
	return &Sums{Totals: j.Family.NewTotals(r.Coordinates.Rank(), &r.Coordinates.Tuning)}
}

func (w *worker) prepare(e *Engine, r *Request, blockRows int) {
	if w.evaluator == nil || w.blockRows < blockRows {
		w.blockRows, w.checker = blockRows, rows.Checker{Rules: e.Rules, Ops: e.Ops().Ops}
		w.evaluator = family.NewEvaluator(e.Family, e.Ops(), len(e.Problem.Terms), blockRows)
		w.folder = fold.NewFolder(w.evaluator, e.Family.Traits().Shares, e.Bootstrap, blockRows)
	}
	if w.evaluator.SetCoordinates(r.Coordinates); r.Plan != nil {
		w.folder.SetPlan(r.Plan)
	}
}

func (w *worker) addChunk(chunk rows.Block, r *Request, part *part) error {
	if slices.Contains(chunk.Weight, 0) {
		w.positive.Resize(0)
		w.positive.Append(&chunk)
		chunk = w.positive.Block
	}
	if chunk.Len() == 0 {
		return nil
	}
	e, s := w.evaluator, part.sums
	if r.Check {
		part.census.Count(&chunk)
	}
	if r.Survey && chunk.Clustered && s.Survey == nil {
		s.Survey = new(fold.Survey)
	}
	if r.Plan != nil && s.Fold == nil {
		s.Fold = fold.New(r.Coordinates.Rank(), chunk.Clustered)
	}
	if s.Fold != nil && s.Fold.Clustered() != chunk.Clustered {
		return errDisagree
	}
	for from := 0; from < chunk.Len(); from += w.blockRows {
		e.Evaluate(chunk.Slice(from, min(from+w.blockRows, chunk.Len())))
		if e.AddTo(s.Totals, !r.SkipHessian); r.Watch != nil {
			r.Watch.Observe(e, s.Totals)
		}
		if s.Survey != nil && chunk.Clustered {
			s.Survey.Add(e)
		}
		if s.Fold != nil {
			w.folder.Prepare()
			w.folder.AddTo(s.Fold)
		}
	}
	return nil
}

// eachChecked visits a table's chunks in order, and adds their conventions to seen. It stops at the first bad row.
func (j *Job) eachChecked(t Table, stage string, seen *rows.Conventions, visit func(*rows.Block)) error {
	read, checker := t.NewReader(), rows.Checker{Rules: j.Rules, Ops: j.Ops().Ops}
	for from, step := 0, ChunkRows(j.Features); from < t.Rows; from += step {
		chunk, err := read(from, min(from+step, t.Rows))
		if err == nil {
			err = checker.Check(&chunk, from, seen)
		}
		if err == nil {
			visit(&chunk)
			err = j.report(stage, from+chunk.Len(), t.Rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// firstBadRow returns the error that reading in order would meet first. Threads and samples meet errors in another order.
func (j *Job) firstBadRow(t Table) error {
	return j.eachChecked(t, "", new(rows.Conventions), func(*rows.Block) {})
}
