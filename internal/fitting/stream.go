package fitting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/report"
	"github.com/sgdboot/sgdboot/internal/table"
)

// defaultLevelRows is how many rows give the baselines. A level of one row in ten thousand is nearly sure to be among them.
const defaultLevelRows = 65536

// Streaming holds the settings of one pass.
type Streaming struct {
	// Every, if positive, is the number of rows between calls of Interim. A row counts if any outcome uses it.
	Every   int64
	Interim func(...*report.Report) error
	// History, if not nil, gets the interim reports. Without Every, it gets one whenever the rows have grown by a quarter.
	History *report.History

	// Checkpoint, if not empty, is the file to resume from and to save to, at least every SaveEvery.
	Checkpoint string
	SaveEvery  time.Duration
	// NewRows adds all of the input, even if it starts as one that the checkpoint holds.
	NewRows bool
}

// A pass is a stream under way. It is the [table.Consumer] of its feed.
type pass struct {
	*Job
	Streaming
	feed  *table.Feed
	state state
	file  *lockedFile
	// outputErr is the error of Interim. It waits for the end of the block, where the rows so far can be saved.
	outputErr error

	// failures counts the streams that have failed while others go on.
	failures  int
	hasWarned bool

	before    table.InputCounts // in the checkpoint that was resumed
	saved     table.Counts
	savedTime time.Time
	// isFormat1 says that the file needs saving even if no rows come.
	isFormat1 bool

	rows, nextLook int64
}

// Stream fits the rows of in as they come, until it or the context ends.
func (j *Job) Stream(ctx context.Context, in io.Reader, s Streaming) ([]*report.Report, error) {
	p := &pass{Job: j, Streaming: s, savedTime: time.Now()}
	start := table.Start{LevelRows: int64(cmp.Or(j.Settings.Warmup, defaultLevelRows)), WantedAt: cmp.Or(s.Every, math.MaxInt64)}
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
	if p.feed, err = table.OpenFeed(ctx, in, j.tableSpec(true), start); err != nil {
		return nil, j.adviseOnWidth(err)
	}
	defer p.feed.Close()
	j.noteEngine(p.feed.Designs()[0])
	if err := p.open(old); err != nil {
		return nil, err
	}
	err = p.run()
	if (err != nil || p.failures > 0) && p.saved.Read > 0 {
		j.Spec.Notef("the checkpoint %s still holds %s", s.Checkpoint, describeRows(p.saved))
	}
	if err != nil {
		return nil, j.explain(j.adviseOnWidth(adviseOnOverlap(err)), p.state[0].design)
	}
	counts := p.counts()
	if ctx.Err() != nil {
		j.Spec.Notef("stopped by a signal after %s", describeRows(counts.Counts))
	}
	if s.Checkpoint != "" && p.failures == 0 {
		j.Spec.Notef("the checkpoint %s holds %s", s.Checkpoint, describeRows(p.saved))
	}
	if p.outputErr != nil {
		return nil, p.outputErr
	}
	return p.report(p.state.fits(&counts))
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
	if err := p.Settings.checkEngine(old); err != nil {
		return nil, fmt.Errorf("the checkpoint %s: %w", p.Checkpoint, err)
	}
	start.Designs, start.History.Runs, p.before, p.saved = old.Designs, old.Runs, old.Counts, old.Counts.Counts
	p.rows, p.isFormat1, p.Config.Horizon = old.Counts.Used(), old.Settings == nil, cmp.Or(p.Config.Horizon, old.Horizon)
	p.Spec.Notef("the checkpoint %s already holds %s", p.Checkpoint, describeRows(p.saved))
	if n := old.unrecognisable(); n > 0 && !p.NewRows {
		p.Spec.Notef("%d of its rows were stored in format 1, which cannot recognise them; they count twice if they are sent again", n)
	}
	return old, nil
}

func (p *pass) open(old *checkpoint) error {
	p.state = p.newState(p.feed.Designs())
	p.planLook()
	if old == nil {
		return nil
	}
	var err error
	// Each stream checks its own settings, but cannot know how many others there should be.
	switch {
	case len(old.states) == len(p.state)*len(p.Settings.taus()):
		err = p.state.load(old)
	case p.isFormat1:
		err = errors.New("it was made with other settings: it has one result, and --tau asks for more")
	default:
		err = p.Settings.checkSame(old.Settings)
	}
	if err != nil {
		return fmt.Errorf("the checkpoint %s: %w", p.Checkpoint, err)
	}
	return nil
}

// run adds rows until the input ends or the output fails, and saves them in both cases.
func (p *pass) run() error {
	var wake <-chan time.Time
	if p.Checkpoint != "" {
		// Waking more often than a save is due keeps an idle pipe from delaying it much.
		ticker := time.NewTicker(max(time.Millisecond, p.SaveEvery/4))
		defer ticker.Stop()
		wake = ticker.C
	}
	if err := p.feed.Each(p, wake); err != nil && !errors.Is(err, p.outputErr) {
		return err
	}
	p.takeFailures()
	return p.save()
}

// Room implements [table.Consumer].
func (p *pass) Room() int64 { return p.nextLook - p.rows }

// Add implements [table.Consumer].
func (p *pass) Add(outcome int, rows bootpath.Rows) error { return p.state[outcome].add(rows) }

// Recode implements [table.Consumer].
func (p *pass) Recode(outcome int, d *table.Design) error {
	if err := p.Settings.checkNewLevels(); err != nil {
		return err
	}
	return p.state[outcome].recode(d)
}

// Passed implements [table.Consumer]. It takes the interim results that are due.
func (p *pass) Passed(rows int64) {
	if p.rows += rows; p.rows < p.nextLook {
		return
	}
	p.planLook()
	p.takeFailures()
	reports, err := p.report(p.state.fits(nil))
	if err != nil && p.Every > 0 {
		// More rows may bring an answer. An error that stays comes again at the end.
		for line := range strings.SplitSeq(err.Error(), "\n") {
			p.Spec.Notef("no result at %d rows: %s", p.rows, line)
		}
	}
	if len(reports) > 0 && p.History != nil {
		p.History.Add(reports...)
	}
	if p.Every > 0 && p.outputErr == nil {
		p.outputErr = p.Interim(reports...)
	}
}

// Rest implements [table.Consumer].
func (p *pass) Rest() error {
	if p.takeFailures(); p.failures > 0 && !p.hasWarned {
		p.warnOfFailure()
	}
	// The first save comes at once, to show a path that cannot be written.
	if p.outputErr != nil || p.saved.Read > 0 && time.Since(p.savedTime) < p.SaveEvery {
		return p.outputErr
	}
	return p.save()
}

// takeFailures gives the streams the errors that the feed found in their outcomes, and counts all that have one.
func (p *pass) takeFailures() {
	p.failures = 0
	for k, o := range p.state {
		for i := range o.errs {
			if o.errs[i] = cmp.Or(p.feed.Err(k), o.errs[i]); o.errs[i] != nil {
				p.failures++
			}
		}
	}
}

// warnOfFailure speaks at once, since the end of a live stream may be days away.
func (p *pass) warnOfFailure() {
	var first error
	for _, o := range p.state {
		first = cmp.Or(first, cmp.Or(o.errs...))
	}
	consequence := "the other results go on"
	if p.hasWarned = true; p.Checkpoint != "" {
		consequence += ", but the checkpoint is no longer saved"
	}
	p.Spec.Notef("warning: %v; %s", first, consequence)
}

func (p *pass) counts() table.InputCounts { return p.before.Plus(p.feed.Counts()) }

// save leaves the checkpoint alone once a stream has failed, so that the mended input can complete all of them.
func (p *pass) save() error {
	c := checkpoint{Settings: &p.Settings, Horizon: p.Config.Horizon, Counts: p.counts()}
	if p.Checkpoint == "" || p.failures > 0 || c.Counts.Counts == p.saved && !p.isFormat1 {
		return nil
	}
	defer c.release()
	if err := p.state.store(&c); err != nil {
		if p.takeFailures(); p.failures < len(p.state)*len(p.Settings.taus()) {
			return nil //nolint:nilerr // The error stays with its stream, and the others go on.
		}
		return err
	}
	c.Runs = p.feed.Runs()
	if err := p.file.replace(c.write); err != nil {
		return fmt.Errorf("saving the checkpoint %s: %w", p.Checkpoint, err)
	}
	p.saved, p.savedTime, p.isFormat1 = c.Counts.Counts, time.Now(), false
	return nil
}

// planLook sets the number of rows at which the next interim result is due.
func (p *pass) planLook() {
	switch n := p.rows; {
	case p.Every > 0:
		p.nextLook = n - n%p.Every + p.Every
	case p.History != nil:
		p.nextLook = max(1000, n+n/4)
	default:
		p.nextLook = math.MaxInt64
	}
}
