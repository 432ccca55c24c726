package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/sgdboot/sgdboot/bootpath"
)

// A Feed reads an input once, in bounded memory.
type Feed struct {
	reader   *reader
	encoders []*encoder // for each outcome
	held     []*block
	end      error // what ended the input, once the held blocks are used
	rows     bootpath.Rows
	scratch  values
	ledger   *ledger // nil without a History
}

// OpenFeed reads as far as it must to know the designs. The end of the context
// ends the input, as io.EOF would, but for a row that is cut short. The caller
// must close the feed.
func OpenFeed(ctx context.Context, in io.Reader, spec Spec, start Start) (*Feed, error) {
	spec.resumed = start.Designs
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

func isEnd(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, context.Canceled) }

// Designs returns that of each outcome, with the levels of the rows that were passed on.
func (f *Feed) Designs() []*Design {
	designs := make([]*Design, len(f.encoders))
	for k, e := range f.encoders {
		designs[k] = e.Design
	}
	return designs
}

// Err returns the error for which an outcome gets no more rows, or nil.
func (f *Feed) Err(outcome int) error { return f.reader.outcomes[outcome].err }

// A Consumer takes the rows of a feed. Where it counts rows, they are those that any outcome uses.
type Consumer interface {
	// Room returns how many rows, at least one, may come before the next call of Passed.
	Room() int64
	// Add takes some rows of one outcome. After an error the outcome gets no more, and the feed ends if it was the last.
	Add(outcome int, rows bootpath.Rows) error
	// Recode gives an outcome another design, because its next rows have new levels. An error is as for Add.
	Recode(outcome int, d *Design) error
	// Passed says that every outcome has had its share of so many more rows.
	Passed(rows int64)
	// Rest is called whenever [Feed.Counts] agrees with the rows passed. An error ends the feed.
	Rest() error
}

// Each passes all new rows to c, in order. It rests between blocks, and on a signal from wake while it waits.
func (f *Feed) Each(c Consumer, wake <-chan time.Time) error {
	if f.ledger != nil && !f.ledger.counting {
		if err := f.skipStored(); err != nil {
			return err
		}
	}
	for i, b := range f.held {
		if err := f.pass(b, c); err != nil {
			return err
		}
		f.held[i] = nil
	}
	for f.end == nil {
		if err := c.Rest(); err != nil {
			return err
		}
		select {
		case <-wake:
		case parsed := <-f.reader.queue:
			b := <-parsed
			if f.end = f.reader.admit(b); f.end == nil {
				f.end = f.pass(b, c)
				f.reader.spare.Put(b)
			}
		}
	}
	if isEnd(f.end) {
		return f.reader.checkEnd()
	}
	return f.end
}

func (f *Feed) pass(b *block, c Consumer) error {
	if f.ledger != nil && b.len() > 0 {
		f.ledger.added.add(f.ledger.writer.write(b))
	}
	for from, to := 0, 0; from < b.len(); from = to {
		to = from + int(min(int64(b.len()-from), c.Room()))
		for k, o := range f.reader.outcomes {
			if o.err == nil {
				o.fail(f.passOutcome(k, b.of(k).slice(from, to).withOutcome(&f.scratch), c))
			}
		}
		if err := f.reader.checkOutcomes(); err != nil {
			return err
		}
		c.Passed(int64(to - from))
	}
	return nil
}

// rowsAtOnce bounds the cells that are written out together, to 2 MiB.
func rowsAtOnce(width int) int { return max(1, 1<<18/max(1, width)) }

// passOutcome adds a level's term at the very row that first has it, so that the division into blocks and runs
// does not matter. A wide design gets those of all the rows at once, since its engine does not care when they come.
func (f *Feed) passOutcome(outcome int, v values, c Consumer) error {
	if e := f.encoders[outcome]; e.IsWide && len(v.lines) > 0 {
		if known := e.knownRows(v); known < len(v.lines) {
			e.appendLevels(v, f.reader.features)
			if err := c.Recode(outcome, e.Design); err != nil {
				return newLevelError(v.lines[known], err)
			}
		}
		return f.passKnown(outcome, v, c)
	}
	for len(v.lines) > 0 {
		e := f.encoders[outcome]
		n := e.knownRows(v.slice(0, min(len(v.lines), rowsAtOnce(e.terms))))
		if n == 0 {
			if err := c.Recode(outcome, f.addLevels(outcome, v.slice(0, 1))); err != nil {
				return newLevelError(v.lines[0], err)
			}
			continue
		}
		if err := f.passKnown(outcome, v.slice(0, n), c); err != nil {
			return err
		}
		v = v.slice(n, len(v.lines))
	}
	return nil
}

func newLevelError(line int64, err error) error {
	return fmt.Errorf("line %d has a new level, whose term cannot be added: %w", line, err)
}

// passKnown passes rows whose levels the design has.
func (f *Feed) passKnown(outcome int, v values, c Consumer) error {
	e := f.encoders[outcome]
	copy(e.storage(&f.rows, len(v.lines)), v.x)
	v.assign(&f.rows)
	e.expand(&f.rows)
	return e.locate(c.Add(outcome, f.rows), func(row int) (int64, error) { return v.lines[row], nil })
}

// addLevels gives an outcome's design the levels of one row.
func (f *Feed) addLevels(outcome int, row values) *Design {
	r, e := f.reader, f.encoders[outcome]
	d := e.Design
	for j, c := range r.features {
		if code := int(row.x[j]); c.isFactor && !e.knows(j, code) {
			d = d.withLevel(j, c.levels[code].name)
		}
	}
	f.encoders[outcome] = newEncoder(d, r.outcomes[outcome].column, r.features)
	return d
}

// Close stops the reading.
func (f *Feed) Close() { f.reader.close() }
