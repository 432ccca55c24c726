package table

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"regexp"
	"runtime"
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

	outcomes []*outcome
	// hasDesign says that any further level is a late one.
	hasDesign bool

	counts InputCounts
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
func (r *reader) start(rows int64) error {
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
		switch levels := b.levels[i].levels; {
		case j >= len(r.outcomes):
			if err := r.recode(b, j, levels); err != nil {
				return err
			}
		case r.outcomes[j].err == nil:
			b.failures[j] = cmp.Or(b.failures[j], r.recode(b, j, levels))
		default:
			// An outcome that has failed takes no more levels, so its cells can have no code.
			for row := range b.outcomes[j] {
				b.outcomes[j][row] = math.NaN()
			}
		}
	}
	for k, o := range r.outcomes {
		if o.fail(b.failures[k]); !r.hasDesign {
			o.meet(b.of(k), r.features)
		}
	}
	if b.counts.Read > 0 {
		r.total = r.totalLabel(b)
	}
	return cmp.Or(r.checkOutcomes(), r.checkTerms())
}

// recode adds a block's levels to columns[j], and gives its cells the column's codes.
func (r *reader) recode(b *block, j int, levels []level) error {
	c := r.columns[j]
	known := len(c.levels)
	codes, err := c.merge(levels, r)
	cells, stride := b.cells(j)
	for at := 0; at < len(cells); at += stride {
		if !math.IsNaN(cells[at]) {
			cells[at] = codes[int(cells[at])]
		}
	}
	if err != nil || !r.hasDesign || len(c.levels) == known {
		return err
	}
	r.warnOfTwins(c, known)
	return c.checkBurst(known)
}

// maxComparedLevels limits the absorbed levels among which twins are sought. More are identifiers that nobody typed.
const maxComparedLevels = 1 << 16

func (r *reader) warnOfTwins(c *column, from int) {
	if c.isAbsorbed && len(c.levels) > maxComparedLevels {
		return
	}
	place := func(l level) string {
		if l.firstLine == 0 {
			return "in the checkpoint"
		}
		return fmt.Sprint("line ", l.firstLine)
	}
	if a, b, found := c.twins(max(from, c.given)); found {
		r.spec.Notef("warning: column %s has %+q (%s) and %+q (%s), which look alike but count as different levels",
			quote(c.name), a.name, place(a), b.name, place(b))
	}
}

func (r *reader) checkTerms() error {
	terms, mostLevels := len(r.features)-len(r.spec.Absorb), 0
	for _, j := range r.factors {
		if j >= len(r.outcomes) && !r.columns[j].isAbsorbed {
			terms += max(0, len(r.columns[j].levels)-2)
			mostLevels = max(mostLevels, len(r.columns[j].levels))
		}
	}
	if r.spec.allowsLargeFactor() && mostLevels > largeFactorLevels {
		terms -= mostLevels - 1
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
	return &level{name: string(cells[0]), firstLine: b.shared.lines[b.len()-1]}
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

// design returns an encoder for each outcome, with the levels that it has met up to lastLine.
func (r *reader) design(lastLine int64) ([]*encoder, error) {
	for _, c := range r.features {
		if err := cmp.Or(c.checkNumbers(), c.checkRepeats()); err != nil {
			return nil, err
		}
	}
	for _, c := range r.columns {
		r.warnOfTwins(c, 0)
	}
	designs, encoders := make([]*Design, len(r.outcomes)), make([]*encoder, len(r.outcomes))
	for k, o := range r.outcomes {
		o.fail(o.closeOutcome())
		designs[k] = r.describe(k, lastLine)
	}
	r.settleWidth(designs)
	for k, o := range r.outcomes {
		encoders[k] = newEncoder(designs[k], o.column, r.features)
	}
	r.hasDesign = true
	return encoders, cmp.Or(r.checkOutcomes(), r.checkTerms())
}

// describe returns an outcome's design.
func (r *reader) describe(outcome int, lastLine int64) *Design {
	s, o := &r.spec, r.outcomes[outcome]
	d := &Design{Y: Column{o.name, o.order, o.isDeclared}, X: make([]Column, len(r.features)), Weights: s.Weights, Offset: s.Offset,
		NoIntercept: s.NoIntercept, OmitLoneLevels: s.OmitLoneLevels, Version: r.version(), Literals: r.literals}
	d.Cluster, d.SecondCluster = s.clusterColumns()
	for j, c := range r.features {
		if d.X[j] = (Column{c.name, c.order, c.isDeclared}); c.isFactor && c.order == nil {
			d.X[j].Levels = o.levelsUpTo(lastLine, j, c)
		}
	}
	return d
}
