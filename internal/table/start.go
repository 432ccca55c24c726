package table

import (
	"fmt"
	"math"
	"slices"
)

// A Start says how a feed comes by its designs.
type Start struct {
	// Designs, if not nil, are those of an earlier run. The spec must name the same columns.
	Designs []*Design
	// LevelRows is how many rows give the baselines that are not known otherwise.
	LevelRows int64
	// WantedAt is the number of rows at which the first result is due. If it is less, it stands in for LevelRows.
	WantedAt int64
	// History, if not nil, makes the feed skip rows that earlier runs added, and fingerprint its own. Earlier runs need Designs.
	History *History
}

func (f *Feed) settle(start Start) (err error) {
	if start.Designs != nil {
		err = f.resume(start.Designs)
	}
	if err == nil {
		err = f.reader.start(min(start.LevelRows, start.WantedAt))
	}
	if err == nil && start.Designs == nil {
		err = f.readDesigns(start)
	}
	if h := start.History; h != nil {
		f.ledger = &ledger{writer: newRowWriter(f.reader.columns), matcher: newMatcher(h.Runs), added: newRecorder(), counting: h.AllNew || len(h.Runs) == 0}
	}
	return err
}

// readDesigns holds the first rows, which give the baselines.
func (f *Feed) readDesigns(start Start) (err error) {
	r, wanted, lastLine := f.reader, int64(1), int64(math.MaxInt64)
	if slices.ContainsFunc(r.columns, func(c *column) bool { return c.isFactor && c.order == nil }) {
		wanted = min(start.LevelRows, start.WantedAt)
	}
	for r.counts.Used() < wanted || r.counts.Used() < start.LevelRows && r.needsMoreRows() {
		b, err := r.next()
		if f.end = err; isEnd(err) {
			break
		} else if err != nil {
			return err
		}
		if beyond := r.counts.Used() - wanted; beyond >= 0 && beyond < int64(b.len()) {
			lastLine = b.shared.lines[b.len()-1-int(beyond)]
		}
		if b.len() > 0 {
			f.held = append(f.held, b.from(0))
		}
	}
	if r.counts.Used() == 0 {
		return r.checkRows(0)
	}
	if f.encoders, err = r.design(lastLine); err != nil {
		return err
	}
	for _, c := range r.features {
		late := slices.IndexFunc(c.levels, func(l level) bool { return l.firstLine > lastLine })
		if late >= 0 && err == nil {
			err = c.checkBurst(late)
		}
	}
	return err
}

// needsMoreRows reports whether a design would be refused for a reason that more rows may remove:
// a text outcome lacks its second value, or the levels of a factor have not begun to repeat.
func (r *reader) needsMoreRows() bool {
	return slices.ContainsFunc(r.outcomes, func(o *outcome) bool { return o.err == nil && o.isFactor && len(o.levels) < 2 }) ||
		slices.ContainsFunc(r.features, func(c *column) bool { return c.checkRepeats() != nil })
}

// resume takes the columns' types and levels from a checkpoint.
func (f *Feed) resume(designs []*Design) error {
	r := f.reader
	if outcomes := Outcomes(designs); !slices.Equal(outcomes, r.spec.outcomes) {
		return fmt.Errorf("the checkpoint was made with other columns: it has y %q; this run has y %q", outcomes, r.spec.outcomes)
	}
	for k, was := range designs {
		d, o := r.describe(k, 0), r.outcomes[k]
		if d.roles() != was.roles() {
			return fmt.Errorf("the checkpoint was made with other columns: it has %s; this run has %s", was.roles(), d.roles())
		}
		var err error
		d.Y, err = o.resume(was.Y)
		for j := 0; err == nil && j < len(d.X); j++ {
			d.X[j], err = r.features[j].resume(was.X[j])
		}
		for i := 0; err == nil && i < len(was.Late); i++ {
			err = r.resumeLate(was.Late[i])
		}
		if err != nil {
			return err
		}
		o.order, d.OmitLoneLevels, d.IsWide, d.Late, d.HasBaselineTerms = d.Y.Levels, was.OmitLoneLevels, was.IsWide, was.Late, was.HasBaselineTerms
		f.encoders = append(f.encoders, newEncoder(d, o.column, r.features))
	}
	if r.hasDesign, r.spec.Width = true, Narrow; designs[0].IsWide {
		r.spec.Width = Wide
	}
	return nil
}

// resumeLate takes a late level from a checkpoint.
func (r *reader) resumeLate(l LateLevel) error {
	if l.Column < 0 || l.Column >= len(r.features) || !r.features[l.Column].isFactor {
		return fmt.Errorf("the checkpoint is damaged: its level %s belongs to no factor", quote(l.Level))
	}
	c := r.features[l.Column]
	if c.isDeclared {
		return fmt.Errorf("the checkpoint was made with other levels of column %s: it also has %s", quote(c.name), quote(l.Level))
	}
	c.give([]string{l.Level})
	return nil
}

// resume takes the column's type and levels from a checkpoint, and returns them as declared if they now are.
func (c *column) resume(was Column) (Column, error) {
	if c.isFactor && was.Levels == nil || c.order != nil && !slices.Equal(c.order, was.Levels) {
		return was, fmt.Errorf("the checkpoint was made with other levels of column %s: %q", quote(c.name), was.Levels)
	}
	c.isSettled, c.isFactor = true, was.Levels != nil
	if was.IsDeclared = was.IsDeclared || c.isDeclared; was.IsDeclared {
		c.declare(was.Levels)
	} else {
		c.give(was.Levels)
	}
	return was, nil
}
