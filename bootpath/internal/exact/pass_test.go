package exact

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

// logisticPass returns a job of two threads for one column, and a request for a pass at zero.
func logisticPass(t *testing.T, b kernel.Backend) (*Job, *Request) {
	g := dense.Algebra{Ops: kernel.For[float64](b)}
	f := family.New(family.Loss{Outcome: rows.Binary, Vector: family.VectorScore{Shape: kernel.Sigmoid, K: 1, Gain: 1}}, false, g.Ops)
	e := &Engine{Family: f, Problem: &newton.Problem{Objective: f, Ops: g, Terms: []string{"x"}},
		Bootstrap: &fold.Bootstrap{Backend: b, Threads: 1}, Rules: rows.Rules{Outcome: rows.Binary}, Features: 1, Threads: 2}
	zero := family.Point{Theta: dense.Vector(1), Basis: dense.Identity(1), WeightScale: 1, Tuning: family.Tuning{K: 1}}
	return e.NewJob(t.Context(), nil), &Request{Coordinates: family.NewCoordinates(f, g, zero, 1)}
}

func rowsOfOnes(n int) rows.Block {
	return rows.Block{X: dense.AsColumn(slices.Repeat(dense.One, n)), Y: slices.Repeat(dense.One, n)}
}

func tableOf(n int, read Reader) Table {
	return Table{Rows: n, NewReader: func() Reader { return read }}
}

// Each thread sees one spelling of the lower label, so neither can tell which row is the first to disagree.
func TestABadRowIsNamedThoughNoThreadSeesItAsBad(t *testing.T) {
	const n = 20000 // two segments
	block := rowsOfOnes(n)
	block.Y[0], block.Y[n-1] = 0, -1
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		job, r := logisticPass(t, b)
		if r.Check = true; job.segmentRows(n, r) >= n {
			t.Fatal("the table has only one segment")
		}
		// The first segment waits for the last, which makes sure that they are on different threads.
		endIsRead := make(chan struct{})
		reachEnd := sync.OnceFunc(func() { close(endIsRead) })
		_, err := job.Measure(tableOf(n, func(from, to int) (rows.Block, error) {
			if to == n {
				reachEnd()
			}
			if from == 0 {
				<-endIsRead
			}
			return block.Slice(from, to), nil
		}), r)
		if bad, ok := errors.AsType[*rows.DataError](err); !ok || bad.Row != n-1 {
			t.Errorf("got the error %v, want one for row %d", err, n-1)
		}
	})
}

// Only the first pass checks the rows, and a source may give others in the pass that folds.
func TestAFoldRefusesASourceWhoseClustersComeAndGo(t *testing.T) {
	n := ChunkRows(1) + 1 // two chunks of one segment
	plain, clustered := rowsOfOnes(n), rowsOfOnes(n)
	clustered.Keys, clustered.Clustered = slices.Repeat([]uint64{7}, n), true
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		for _, chunks := range [][2]rows.Block{{plain, clustered}, {clustered, plain}} {
			job, r := logisticPass(t, b)
			r.Plan = new(fold.Plan)
			_, err := job.Measure(tableOf(n, func(from, to int) (rows.Block, error) { return chunks[min(from, 1)].Slice(from, to), nil }), r)
			if !errors.Is(err, fault.ErrShape) {
				t.Errorf("with clusters first %t: got the error %v, want %q", chunks[0].Clustered, err, fault.ErrShape)
			}
		}
	})
}
