package fitting

import (
	"cmp"
	"context"
	"errors"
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
	// NewRows adds all of the input, even if it starts as one that the checkpoint holds.
	NewRows bool
}

// A pass is a stream under way.
type pass struct {
	*Job
	Streaming
	feed   *table.Feed
	stream *bootpath.Stream
	file   *lockedFile
	// outputErr is the error of Interim. It waits for the end of the block, where the rows so far can be saved.
	outputErr error

	before    table.Counts // in the checkpoint that was resumed
	saved     table.Counts
	savedTime time.Time
	nextLook  int64
}

// Stream fits the rows of in as they come, until it or the context ends.
func (j *Job) Stream(ctx context.Context, in io.Reader, s Streaming) (*report.Report, error) {
	p := &pass{Job: j, Streaming: s, savedTime: time.Now()}
	start := table.Start{LevelRows: int64(cmp.Or(j.Config.Warmup, defaultLevelRows)), WantedAt: cmp.Or(s.Every, math.MaxInt64)}
	var old *checkpoint
	var err error
	if s.Checkpoint != "" {
		if p.file, err = lockFile(s.Checkpoint, j.Spec.Notef); err != nil {
			return nil, err
		}
		defer p.file.unlock()
		if old, err = p.load(&start); err != nil {
			return nil, err
		}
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
			j.Spec.Notef("the checkpoint %s still holds %s", s.Checkpoint, describeRows(p.saved))
		}
		return nil, j.explain(adviseOnOverlap(err))
	}
	counts := p.counts()
	if ctx.Err() != nil {
		j.Spec.Notef("stopped by a signal after %s", describeRows(counts))
	}
	if s.Checkpoint != "" {
		j.Spec.Notef("the checkpoint %s holds %s", s.Checkpoint, describeRows(p.saved))
	}
	if p.outputErr != nil {
		return nil, p.outputErr
	}
	return p.report(&counts)
}

func adviseOnOverlap(err error) error {
	if errors.Is(err, table.ErrUnclearOverlap) {
		return fmt.Errorf("%w. Send the earlier input whole and unchanged, or send only rows that the checkpoint lacks and give --new-rows", err)
	}
	return err
}

// load returns the checkpoint, if there is one, and makes start go on from it.
func (p *pass) load(start *table.Start) (*checkpoint, error) {
	start.History = &table.History{AllNew: p.NewRows}
	old, err := loadCheckpoint(p.file.path)
	if old == nil {
		return nil, err
	}
	start.Design, start.History.Runs, p.before, p.saved = &old.Design, old.Runs, old.Counts, old.Counts
	p.Spec.Notef("the checkpoint %s already holds %s", p.Checkpoint, describeRows(old.Counts))
	if n := old.unrecognisable(); n > 0 && !p.NewRows {
		p.Spec.Notef("%d of its rows were stored in format 1, which cannot recognise them; they count twice if they are sent again", n)
	}
	return old, nil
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
		old.release()
	}
	p.planLook()
	return nil
}

// run adds rows until the input ends or the output fails, and saves them in both cases.
func (p *pass) run() error {
	if p.Checkpoint == "" {
		return p.feed.Each(p.add, nil, func() error { return p.outputErr })
	}
	// Waking more often than a save is due keeps an idle pipe from delaying it much.
	ticker := time.NewTicker(max(time.Millisecond, p.SaveEvery/4))
	defer ticker.Stop()
	err := p.feed.Each(p.add, ticker.C, func() error {
		// The first save comes at once, to show a path that cannot be written.
		if p.outputErr != nil || p.saved.Read > 0 && time.Since(p.savedTime) < p.SaveEvery {
			return p.outputErr
		}
		return p.save()
	})
	if err != nil && !errors.Is(err, p.outputErr) {
		return err
	}
	return p.save()
}

func (p *pass) counts() table.Counts { return p.before.Plus(p.feed.Counts()) }

func (p *pass) save() (err error) {
	if p.counts() == p.saved {
		return nil
	}
	c := checkpoint{Design: p.feed.Design, Counts: p.counts(), Runs: p.feed.Runs()}
	if c.state, err = p.stream.MarshalBinary(); err != nil {
		return err
	}
	defer c.release()
	if err := p.file.replace(c.write); err != nil {
		return fmt.Errorf("saving the checkpoint %s: %w", p.Checkpoint, err)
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
	case err == nil && p.Every > 0 && p.outputErr == nil:
		p.outputErr = p.Interim(r)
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
