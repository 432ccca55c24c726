package fitting

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/report"
	"github.com/sgdboot/sgdboot/internal/table"
)

// defaultLevelRows is the least of the engine's default warm-ups.
const defaultLevelRows = 65536

// Streaming holds the settings of one pass.
type Streaming struct {
	// Every, if positive, is the number of rows between calls of Interim.
	Every   int64
	Interim func(*report.Report) error
	// History, if not nil, gets the interim reports. Without Every, it gets one whenever the rows have grown by a quarter.
	History *report.History

	// Checkpoint, if not empty, is the file to resume from and to save to, at least every SaveEvery.
	Checkpoint string
	SaveEvery  time.Duration
}

// A pass is a stream under way.
type pass struct {
	*Job
	Streaming
	feed   *table.Feed
	stream *bootpath.Stream

	before    table.Counts // in the checkpoint that was resumed
	saved     table.Counts
	savedTime time.Time
	nextLook  int64
}

// Stream fits the rows of in as they come, until it or the context ends.
func (j *Job) Stream(ctx context.Context, in io.Reader, s Streaming) (*report.Report, error) {
	p := &pass{Job: j, Streaming: s, savedTime: time.Now()}
	var old *checkpoint
	var err error
	if s.Checkpoint != "" {
		if old, err = loadCheckpoint(s.Checkpoint); err != nil {
			return nil, err
		}
	}
	start := table.Start{LevelRows: int64(cmp.Or(j.Config.Warmup, defaultLevelRows)), WantedAt: cmp.Or(s.Every, math.MaxInt64)}
	if old != nil {
		start.Design, p.before, p.saved = &old.Design, old.Counts, old.Counts
		j.Spec.Notef("the checkpoint %s already holds %d rows; the input's rows are added to them", s.Checkpoint, old.Counts.Used())
	}
	if p.feed, err = table.OpenFeed(ctx, in, j.Spec, start); err != nil {
		return nil, err
	}
	defer p.feed.Close()
	if err := p.open(old); err != nil {
		return nil, err
	}
	if err := p.run(); err != nil {
		if p.saved.Read > 0 {
			j.Spec.Notef("the checkpoint %s still holds %d rows", s.Checkpoint, p.saved.Used())
		}
		return nil, j.explain(err)
	}
	if ctx.Err() != nil {
		j.Spec.Notef("stopped by a signal after %d rows", p.stream.Rows())
	}
	if s.Checkpoint != "" {
		j.Spec.Notef("the checkpoint %s holds %d rows", s.Checkpoint, p.saved.Used())
	}
	counts := p.counts()
	return p.report(&counts)
}

func (p *pass) open(old *checkpoint) (err error) {
	cfg := p.config(&p.feed.Design)
	if p.stream, err = bootpath.NewStream(p.Model, len(cfg.Names), cfg); err != nil {
		return err
	}
	if old != nil {
		if err := p.stream.UnmarshalBinary(old.state); err != nil {
			return fmt.Errorf("the checkpoint %s: %w", p.Checkpoint, err)
		}
	}
	p.planLook()
	return nil
}

func (p *pass) run() error {
	if p.Checkpoint == "" {
		return p.feed.Each(p.add, nil, func() error { return nil })
	}
	// Waking more often than a save is due keeps an idle pipe from delaying it much.
	ticker := time.NewTicker(max(time.Millisecond, p.SaveEvery/4))
	defer ticker.Stop()
	err := p.feed.Each(p.add, ticker.C, func() error {
		// The first save comes at once, to show a path that cannot be written.
		if p.saved.Read > 0 && time.Since(p.savedTime) < p.SaveEvery {
			return nil
		}
		return p.save()
	})
	if err != nil {
		return err
	}
	return p.save()
}

func (p *pass) counts() table.Counts { return p.before.Plus(p.feed.Counts()) }

func (p *pass) save() (err error) {
	c := checkpoint{Design: p.feed.Design, Counts: p.counts()}
	if c.Counts == p.saved {
		return nil
	}
	if c.state, err = p.stream.MarshalBinary(); err != nil {
		return err
	}
	if err := c.save(p.Checkpoint); err != nil {
		return err
	}
	p.saved, p.savedTime = c.Counts, time.Now()
	return nil
}

// planLook sets the number of rows at which the next interim result is due.
func (p *pass) planLook() {
	switch n := p.stream.Rows(); {
	case p.Every > 0:
		p.nextLook = n - n%p.Every + p.Every
	case p.History != nil:
		p.nextLook = max(1000, n+n/4)
	default:
		p.nextLook = math.MaxInt64
	}
}

// add takes rows up to the next interim result.
func (p *pass) add(rows bootpath.Rows) (int, error) {
	n := int(min(int64(len(rows.Y)), p.nextLook-p.stream.Rows()))
	var first bootpath.Rows
	if err := rows.ReadRows(&first, 0, n); err != nil {
		return 0, err
	}
	if err := p.stream.Update(first); err != nil || p.stream.Rows() < p.nextLook {
		return n, err
	}
	p.planLook()
	r, err := p.report(nil)
	switch {
	case err != nil && p.Every > 0:
		// More rows may bring an answer. An error that stays comes again from Update.
		p.Spec.Notef("no result at %d rows: %v", p.stream.Rows(), err)
	case err == nil && p.Every > 0:
		return n, p.Interim(r)
	}
	return n, nil
}

func (p *pass) report(counts *table.Counts) (*report.Report, error) {
	res, err := p.stream.Result()
	if err != nil {
		return nil, p.explain(err)
	}
	r, err := report.New(res, p.feed.Design.Y, counts, p.Interval, p.Level)
	if err == nil && counts == nil && p.History != nil {
		p.History.Add(r)
	}
	return r, err
}
