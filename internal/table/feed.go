package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// A Feed reads an input once, in bounded memory.
type Feed struct {
	Design Design

	reader  *reader
	encoder *encoder
	held    []*block
	end     error // what ended the input, once the held blocks are used
	rows    bootpath.Rows
	ledger  *ledger // nil without a History
}

// A Start says how a feed comes by its design.
type Start struct {
	// Design, if not nil, is that of an earlier run. The spec must name the same columns.
	Design *Design
	// LevelRows is how many rows give the levels that are not known otherwise.
	LevelRows int64
	// WantedAt is the number of rows at which the first result is due. Only levels are waited for beyond it.
	WantedAt int64
	// History, if not nil, makes the feed skip rows that earlier runs added, and fingerprint its own. Earlier runs need Design.
	History *History
}

// OpenFeed reads as far as it must to know the design. The end of the context
// ends the input, as io.EOF would, but for a row that is cut short. The caller
// must close the feed.
func OpenFeed(ctx context.Context, in io.Reader, spec Spec, start Start) (*Feed, error) {
	spec.resumed = start.Design
	r, err := open(ctx, in, spec)
	if err != nil {
		return nil, err
	}
	f := &Feed{reader: r}
	if err := f.settle(start); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Feed) settle(start Start) (err error) {
	r := f.reader
	if start.Design != nil {
		if err := r.resume(start.Design); err != nil {
			return err
		}
	}
	if err := r.start(int(min(headRows, start.LevelRows, start.WantedAt))); err != nil {
		return err
	}
	wanted := int64(0)
	if slices.ContainsFunc(r.columns, func(c *column) bool { return c.isFactor && c.order == nil }) {
		wanted = start.LevelRows
		if start.WantedAt < wanted {
			r.spec.Notef("interim results wait for the first %d rows, which give the factors' levels; --levels or a shorter --warmup avoids that", wanted)
		}
	} else if start.Design == nil {
		wanted = 1
	}
	lastLine := int64(math.MaxInt64)
	for r.counts.Used() < wanted {
		b, err := r.next()
		if f.end = err; isEnd(err) {
			break
		} else if err != nil {
			return err
		}
		if beyond := int(r.counts.Used() - wanted); beyond >= 0 {
			lastLine = b.lines[len(b.lines)-1-beyond]
		}
		b.text, b.lastRow, b.levels = nil, nil, nil
		if len(b.y) > 0 {
			f.held = append(f.held, b)
		}
	}
	if err := r.checkRows(); err != nil && wanted > 0 {
		return err
	}
	if f.encoder, err = r.design(lastLine); err != nil {
		return err
	}
	f.Design = f.encoder.Design
	if h := start.History; h != nil {
		f.ledger = &ledger{writer: newRowWriter(r.columns), matcher: newMatcher(h.Runs), added: newRecorder(), counting: h.AllNew || len(h.Runs) == 0}
	}
	return nil
}

func isEnd(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, context.Canceled) }

func (r *reader) resume(d *Design) error {
	if now := r.describe(); now.roles() != d.roles() {
		return fmt.Errorf("the checkpoint was made with other columns: it has %s; this run has %s", d.roles(), now.roles())
	}
	for j, was := range slices.Concat([]Column{d.Y}, d.X) {
		c := r.columns[j]
		if c.isFactor && was.Levels == nil || c.order != nil && !slices.Equal(c.order, was.Levels) {
			return fmt.Errorf("the checkpoint was made with other levels of column %s: %q", quote(c.name), was.Levels)
		}
		if c.isSettled, c.isFactor = true, was.Levels != nil; c.isFactor {
			c.declare(was.Levels)
		}
	}
	return nil
}

// feedCells bounds the terms that are written out at once.
const feedCells = 1 << 18

// Each passes all new rows to use, in order, and calls rest whenever [Feed.Counts]
// agrees with the rows passed: between blocks, and on a signal from wake while
// it waits. use takes a first part of the rows, and returns how many.
func (f *Feed) Each(use func(bootpath.Rows) (int, error), wake <-chan time.Time, rest func() error) error {
	if f.ledger != nil && !f.ledger.counting {
		if err := f.skipStored(); err != nil {
			return err
		}
	}
	for i, b := range f.held {
		if err := f.pass(b, use); err != nil {
			return err
		}
		f.held[i] = nil
	}
	for f.end == nil {
		if err := rest(); err != nil {
			return err
		}
		select {
		case <-wake:
		case parsed := <-f.reader.queue:
			b := <-parsed
			if f.end = f.reader.admit(b); f.end == nil {
				f.end = f.pass(b, use)
				f.reader.spare.Put(b)
			}
		}
	}
	if isEnd(f.end) {
		return f.reader.checkEnd()
	}
	return f.end
}

func (f *Feed) pass(b *block, use func(bootpath.Rows) (int, error)) error {
	if f.ledger != nil && len(b.y) > 0 {
		f.ledger.added.add(f.ledger.writer.write(b))
	}
	width, step := len(f.Design.X), max(1, feedCells/max(1, f.encoder.terms))
	for from := 0; from < len(b.y); from += step {
		to := min(from+step, len(b.y))
		copy(f.encoder.storage(&f.rows, to-from), b.x[from*width:])
		f.rows.Y, f.rows.Weight, f.rows.Offset = b.y[from:to], rows.Part(b.weights, from, to), rows.Part(b.offsets, from, to)
		f.rows.Cluster = rows.Part(b.clusters, from, to)
		f.encoder.expand(&f.rows)
		for done := 0; done < to-from; {
			var left bootpath.Rows
			err := f.rows.ReadRows(&left, done, to-from)
			taken, useErr := use(left)
			if err = cmp.Or(err, useErr); err != nil {
				return f.Design.locate(err, func(row int) (int64, error) { return b.lines[from+done+row], nil })
			}
			done += taken
		}
	}
	return nil
}

// Close stops the reading.
func (f *Feed) Close() { f.reader.close() }
