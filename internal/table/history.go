package table

import (
	"context"
	"errors"
	"slices"
)

// Rows that may equal stored ones by chance are held until they differ, since
// a pipe cannot be rewound. These limits keep that memory flat. The first is
// enough for an outcome that is 1 once in 10,000 rows, and the second is 32 MiB.
const (
	maxDoubtfulRows  = 1 << 16
	maxDoubtfulCells = 1 << 22
)

// A History keeps a stream from adding the same input twice.
type History struct {
	// Runs identifies the rows that earlier runs added.
	Runs []Fingerprint
	// AllNew says that the input is to be added without comparing it to them.
	AllNew bool
}

// A ledger tracks which of a feed's rows are stored already, and which are added.
type ledger struct {
	writer  *rowWriter
	matcher *matcher
	added   recorder
	// counting is false until the input is known to hold no more stored rows.
	counting bool
}

// skipStored reads past the rows that earlier runs added, and leaves any new ones that it has read in f.held.
func (f *Feed) skipStored() error {
	m, spec := f.ledger.matcher, &f.reader.spec
	verdict, err := f.compare()
	stopped := verdict == undecided && m.seen.rows > 0
	switch {
	case err != nil:
		return err
	case stopped && errors.Is(f.end, context.Canceled):
		spec.Notef("the signal came while the input still agreed with an earlier one, so none of its %d rows was added", f.reader.counts.Read)
		return nil
	case stopped, verdict == different && f.held == nil:
		return m.unclear()
	}
	f.ledger.counting = true
	if m.last > 0 {
		spec.Notef("the input starts with %d rows that the checkpoint already holds; they are skipped, and any after them are added", m.skipped.Read)
	} else if verdict == different && m.agreed == 0 {
		spec.Notef("the input does not start as an earlier one did, so all its rows are added")
	}
	if m.agreed > 0 {
		spec.Notef("usable rows %d to %d equal the start of an earlier input, as they may by chance; later rows differ, so all of them are added",
			m.skipped.Used()+1, m.skipped.Used()+m.agreed)
	}
	return nil
}

// compare reads until the rows differ from all stored runs, or the input ends.
// It holds the rows since the last run that it recognised, for as long as they may be new.
func (f *Feed) compare() (verdict, error) {
	m, mayHold := f.ledger.matcher, int64(min(maxDoubtfulRows, maxDoubtfulCells/len(f.reader.columns)))
	for {
		b, err := f.reader.next()
		if f.end = err; isEnd(err) {
			f.held = nil
			return undecided, nil
		} else if err != nil {
			return undecided, err
		} else if b.len() == 0 {
			continue
		}
		text, size := f.ledger.writer.write(b)
		verdict, firstNew := undecided, 0
		for i := 0; i < b.len() && verdict != different; i++ {
			if verdict = m.add(text[i*size : (i+1)*size]); verdict == recognised {
				f.held, firstNew = nil, i+1
			}
		}
		if m.mayBeNew() && m.seen.rows <= mayHold {
			f.held = append(f.held, b.from(firstNew))
		} else {
			f.held = nil
			f.reader.spare.Put(b)
		}
		if verdict == different {
			return different, nil
		}
	}
}

// Counts describes the rows read so far, which may be more than were passed on. It leaves out those that earlier runs added.
func (f *Feed) Counts() InputCounts {
	if f.ledger == nil {
		return f.reader.counts
	} else if !f.ledger.counting {
		return InputCounts{}
	}
	return f.reader.counts.combine(f.ledger.matcher.skipped, Counts.beyond)
}

// Runs returns the runs of the feed's [History], with this one's rows so far.
func (f *Feed) Runs() []Fingerprint {
	m, added, counts := f.ledger.matcher, &f.ledger.added, f.Counts()
	runs := slices.Clone(m.stored)
	if added.rows > 0 {
		run := Fingerprint{Counts: counts, Follows: m.last, Marks: added.marks, Hash: added.digest.Sum64()}
		if added.information.convinces() {
			run.Telling = added.information.rows
		}
		return append(runs, run)
	}
	if m.last > 0 {
		// The input has grown only by rows that are left out, and these must not be counted again either.
		runs[m.last-1].Counts = runs[m.last-1].Counts.Plus(counts)
	}
	return runs
}
