package bootpath

import (
	"cmp"
	"context"
	"sync"

	"github.com/sgdboot/sgdboot/internal/team"
)

// A job is a plan with the goroutines and scratch space to carry it out. It does one thing at a time.
type job struct {
	*plan
	crew *team.Team
	// report hears how far a pass is, and can stop it.
	report  func(stage string, done, total int) error
	readers []reader
}

// A reader is one worker's scratch space.
type reader struct {
	gauge *gauge
	rows  Rows
	block batch
}

func (p *plan) newJob() *job {
	return &job{plan: p, crew: team.New(p.Threads), readers: make([]reader, p.Threads),
		report: func(string, int, int) error { return nil }}
}

// newJobIn returns a job that honours ctx and reports progress.
func (p *plan) newJobIn(ctx context.Context) *job {
	j := p.newJob()
	j.report = func(stage string, done, total int) error {
		if p.Progress != nil {
			p.Progress(stage, done, total)
		}
		return ctx.Err()
	}
	return j
}

// A table is rows that can be read again: held in memory, or else in a checked source.
type table struct {
	held   batch
	source Source
}

func (t *table) len() int {
	if t.source == nil {
		return t.held.len()
	}
	rows, _ := t.source.Dims()
	return rows
}

// chunkRows is the number of rows that are read at once. Sums are added chunk
// by chunk, in order, so that the number of threads does not change their rounding.
func (p *plan) chunkRows() int {
	return max(1, min(4096, p.rowsIn(4<<20))/p.blockRows()) * p.blockRows()
}

// readChunk returns a view of source's rows that start at from. It uses the storage of dst.
func (p *plan) readChunk(source Source, dst *Rows, from int) (input, error) {
	rows, _ := source.Dims()
	want := min(rows-from, p.chunkRows())
	if err := source.ReadRows(dst, from, from+want); err != nil {
		return input{}, err
	}
	in, err := p.view(dst)
	if err == nil && in.x.Rows != want {
		err = because(ErrShape, "the source gave %d rows when asked for %d", in.x.Rows, want)
	}
	return in, err
}

// eachChunk visits a source in order, reading one chunk ahead. first is the number of the chunk's first row.
func (j *job) eachChunk(stage string, source Source, visit func(in *input, first int) error) error {
	var chunks [2]struct {
		dst Rows
		in  input
		err error
	}
	rows, _ := source.Dims()
	read := func(from int) {
		if c := &chunks[from/j.chunkRows()%2]; from < rows {
			c.in, c.err = j.readChunk(source, &c.dst, from)
		}
	}
	var reading sync.WaitGroup
	defer reading.Wait()
	read(0)
	for from := 0; from < rows; from += j.chunkRows() {
		reading.Wait()
		if next := from + j.chunkRows(); j.Threads > 1 && next < rows {
			reading.Go(func() { read(next) })
		} else {
			read(next)
		}
		c := &chunks[from/j.chunkRows()%2]
		err := c.err
		if err == nil {
			err = visit(&c.in, from)
		}
		if err == nil {
			err = j.report(stage, from+c.in.x.Rows, rows)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// measure returns the complete sums of a table at a frame.
func (j *job) measure(t table, f frame, meat bool) (*sums, error) {
	rows, size := t.len(), j.chunkRows()
	chunks := (rows + size - 1) / size
	parts := make([]*sums, min(chunks, j.Threads*max(1, 4-f.rank()/100)))
	errs := make([]error, len(parts))
	total := newSums(f.rank(), meat)
	for first := 0; first < chunks; first += len(parts) {
		count := min(len(parts), chunks-first)
		j.crew.Run(count, func(worker, i int) {
			if parts[i] == nil {
				parts[i] = newSums(f.rank(), meat)
			}
			errs[i] = j.measureChunk(&j.readers[worker], &t, (first+i)*size, &f, parts[i])
		})
		if err := cmp.Or(cmp.Or(errs...), j.report("solving", min(rows, (first+count)*size), rows)); err != nil {
			return nil, err
		}
		for _, part := range parts[:count] {
			total.add(part)
			part.clear()
		}
	}
	j.complete(total, &f)
	return total, nil
}

func (j *job) measureChunk(r *reader, t *table, from int, f *frame, s *sums) error {
	if r.gauge == nil {
		r.gauge, r.block = j.newGauge(), newBatch(j.width, 0)
	}
	if r.gauge.frame != f {
		r.gauge.aim(f)
	}
	add := func(block batch) {
		if block.len() > 0 {
			r.gauge.read(block)
			r.gauge.add(s)
			r.gauge.addSearch(s)
		}
	}
	if t.source == nil {
		for end := min(from+j.chunkRows(), t.len()); from < end; from += j.blockRows() {
			add(t.held.slice(from, min(end, from+j.blockRows())))
		}
		return nil
	}
	in, err := j.readChunk(t.source, &r.rows, from)
	for next, key := 0, uint64(from); err == nil && next < in.x.Rows; {
		r.block.truncate(0)
		next = r.block.take(j.plan, &in, next, j.blockRows(), &key)
		add(r.block)
	}
	return err
}
