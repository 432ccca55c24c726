package table

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"slices"
	"sync"
)

// A reader parses chunks in parallel, and hands over their blocks in order.
type reader struct {
	parser
	spec   Spec
	chunks chunker
	head   []chunk // read, but not parsed yet

	queue  chan chan *block
	spare  sync.Pool
	cancel context.CancelFunc
	closed chan struct{}

	counts Counts
	gaps   []int64 // missing cells, for each field
	total  *level  // the last row's label, if that row looks like a sum
	// quotesNumbers says that the file quotes every cell, and that no warning has said so yet.
	quotesNumbers bool
}

// open reads the header. The caller must close the reader.
func open(ctx context.Context, in io.Reader, spec Spec) (*reader, error) {
	r := &reader{spec: spec, closed: make(chan struct{})}
	r.dialect = dialect{decimal: cmp.Or(spec.Decimal, '.'), missing: spec.Missing}
	r.spare.New = func() any { return new(block) }
	r.chunks.delimiters = usualDelimiters
	if spec.Delimiter != 0 {
		r.chunks.delimiters = string([]byte{spec.Delimiter})
	}
	ctx, r.cancel = context.WithCancel(ctx)
	if _, ok := in.(Pipe); ok {
		r.chunks.interrupted = func() error { return awaitSignal(ctx) }
	}
	var err error
	if r.chunks.in, err = decode(interruptible{ctx, in}); err == nil {
		err = r.readHeader()
	}
	if err == nil {
		err = r.assignRoles()
	}
	if err != nil {
		r.cancel()
		return nil, err
	}
	r.gaps = make([]int64, len(r.names))
	return r, nil
}

func (r *reader) close() {
	r.cancel()
	close(r.closed)
}

// maxParsers bounds the memory in flight. More would only wait for the one goroutine that reads.
const maxParsers = 16

// start infers the types from at most the given number of rows, and sets the parsers going.
func (r *reader) start(rows int) error {
	if err := r.infer(rows); err != nil {
		return err
	}
	r.queue = make(chan chan *block, 2*min(runtime.GOMAXPROCS(0), maxParsers))
	go func() {
		for ended := false; !ended; {
			b, parsed := r.spare.Get().(*block), make(chan *block, 1)
			var err error
			if len(r.head) > 0 {
				b.chunk, r.head[0], r.head = r.head[0], chunk{}, r.head[1:]
			} else {
				b.chunk, err = r.chunks.next(b.text)
			}
			if ended = err != nil; ended {
				parsed <- &block{err: err}
			} else {
				go func() {
					r.parse(b)
					parsed <- b
				}()
			}
			select {
			case r.queue <- parsed:
			case <-r.closed:
				return
			}
		}
	}()
	return nil
}

// next returns the next block, or io.EOF.
func (r *reader) next() (*block, error) {
	b := <-<-r.queue
	return b, r.admit(b)
}

// admit counts a block, and recodes its factors by the columns' dictionaries.
func (r *reader) admit(b *block) error {
	if b.err != nil {
		return b.err
	}
	r.warnOfQuotedNA(b)
	r.counts = r.counts.Plus(b.counts)
	for field, n := range b.missing {
		r.gaps[field] += n
	}
	for i, j := range r.factors {
		codes, err := r.columns[j].merge(b.levels[i].levels)
		if err != nil {
			return err
		}
		values, stride := b.cells(j, len(r.featureFields))
		for at := 0; at < len(values); at += stride {
			values[at] = codes[int(values[at])]
		}
	}
	if b.counts.Read > 0 {
		r.total = r.totalLabel(b)
	}
	return r.checkTerms()
}

func (r *reader) checkTerms() error {
	terms := len(r.columns) - 1
	for _, j := range r.factors {
		if j > 0 {
			terms += max(0, len(r.columns[j].levels)-2)
		}
	}
	return r.spec.checkTerms(terms)
}

var totalWord = regexp.MustCompile(`(?i)^(grand )?(totals?|sum):?$`)

func (r *reader) totalLabel(b *block) *level {
	if b.lastRow == nil {
		return nil
	}
	cells, end := r.split(nil, b.lastRow, 0)
	if !totalWord.Match(cells[0]) || len(bytes.Trim(b.lastRow[end:], usualDelimiters+" \r\n")) > 0 {
		return nil
	}
	return &level{name: string(cells[0]), firstLine: b.lines[len(b.lines)-1]}
}

// checkEnd refuses a spreadsheet's row of totals, which would pass for a gross outlier.
func (r *reader) checkEnd() error {
	if r.total == nil {
		return nil
	}
	for _, c := range r.columns {
		if code, ok := c.codes[r.total.name]; ok && c.field == 0 && c.levels[code].rows > 1 {
			return nil
		}
	}
	return cellError(r.total.firstLine, r.names[0], r.total.name, "starts the last row, which looks like a sum of the others; delete it")
}

// design fixes the factors' levels as those seen up to lastLine.
func (r *reader) design(lastLine int64) (*encoder, error) {
	for _, c := range r.columns {
		if err := c.close(lastLine); err != nil {
			return nil, err
		}
		if a, b, found := c.twins(); found && a.firstLine > 0 {
			r.spec.Notef("warning: column %s has %+q (line %d) and %+q (line %d), which look alike but count as different levels",
				quote(c.name), a.name, a.firstLine, b.name, b.firstLine)
		}
	}
	if err := r.columns[0].checkOutcome(); err != nil {
		return nil, err
	}
	return newEncoder(r.describe(), r.columns), nil
}

func (r *reader) describe() Design {
	columns := make([]Column, len(r.columns))
	for j, c := range r.columns {
		columns[j] = Column{c.name, c.order}
	}
	return Design{columns[0], columns[1:], r.spec.Cluster, r.spec.Weights, r.spec.Offset, r.spec.NoIntercept, r.version(), r.literals}
}

// checkRows explains an input that has no row to use.
func (r *reader) checkRows() error {
	switch {
	case r.counts.Used() > 0:
		return nil
	case r.counts.Read == 0:
		return errors.New("there are no rows below the header")
	case r.counts.Missing == 0:
		return fmt.Errorf("every weight in column %s is zero", quote(r.spec.Weights))
	}
	most := slices.Max(r.gaps)
	return fmt.Errorf("no row can be used: column %s is missing in %d of %d rows",
		quote(r.names[slices.Index(r.gaps, most)]), most, r.counts.Read)
}
