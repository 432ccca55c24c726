package exact

import (
	"context"

	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// An Engine is a model with its settings. It does not change.
type Engine struct {
	Family    family.Family
	Problem   *newton.Problem
	Bootstrap *fold.Bootstrap
	Rules     rows.Rules
	Features  int
	Start     []float64
	Threads   int
}

// Ops returns the engine's algebra.
func (e *Engine) Ops() dense.Algebra { return e.Problem.Ops }

func (e *Engine) blockRows() int { return family.BlockRows(e.Features + 1) }

// A Job is an engine with the scratch space of its goroutines. It does one thing at a time.
type Job struct {
	*Engine
	ctx context.Context
	// progress, if not nil, hears how many of a table's rows a pass has done.
	progress func(stage string, done, total int)
	workers  []worker
}

// NewJob returns a job that stops when ctx ends. progress may be nil.
func (e *Engine) NewJob(ctx context.Context, progress func(stage string, done, total int)) *Job {
	return &Job{Engine: e, ctx: ctx, progress: progress, workers: make([]worker, e.Threads)}
}

// A Table is rows that can be read again.
type Table struct {
	Rows int
	// NewReader returns a reader for one goroutine.
	NewReader func() Reader
	// held is all the rows, if they are in memory, checked and of positive weight.
	held *rows.Block
}

// A Reader returns rows from to to-1, which stay valid until its next call.
type Reader func(from, to int) (rows.Block, error)

// InMemory returns the table of checked rows whose weights are positive.
func InMemory(b rows.Block) Table {
	read := func(from, to int) (rows.Block, error) { return b.Slice(from, to), nil }
	return Table{Rows: b.Len(), NewReader: func() Reader { return read }, held: &b}
}

// ChunkRows is the number of rows to read at once: whole blocks, which stay in
// the second-level cache from their check to their use.
func ChunkRows(features int) int {
	const chunkBytes = 256 << 10
	block := family.BlockRows(features + 1)
	return max(1, chunkBytes/rows.BytesPerRow(features)/block) * block
}
