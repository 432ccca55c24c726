package bootpath

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
)

// A WarmStart is a solution that the shards of one table share. It does not
// change, and is safe for concurrent use. To fit a table that is in shards:
//
//  1. Call [NewWarmStart] on a random sample of the rows.
//  2. Until it is Polished: Summarize every shard, Merge the summaries, and Polish.
//  3. Summarize every shard and Merge once more, and ask for the Result.
//
// Only the last round runs the paths. The others cost a tenth as much or less.
type WarmStart struct {
	plan      *plan
	solver    solver
	precision int
	stored    []byte
	digest    string
}

const warmStartKind = "sgdbootW"

// NewWarmStart solves a sample, which it holds in memory. Some tens of
// thousands of rows, and a hundred for each column, are enough.
func NewWarmStart(ctx context.Context, model Model, sample Source, cfg Config) (*WarmStart, error) {
	j, err := newSourceJob(ctx, model, sample, cfg)
	if err != nil {
		return nil, err
	}
	if j.Manual != nil {
		return nil, because(ErrConfig, "manual mode follows one path through the rows, so it cannot be sharded")
	}
	if rows, _ := sample.Dims(); rows > j.rowsIn(maxHeldBytes) {
		return nil, because(ErrConfig, "the sample has %d rows; the limit is %d", rows, j.rowsIn(maxHeldBytes))
	}
	rows, err := j.survey(sample, new(intake), 1)
	if err != nil {
		return nil, err
	}
	w := &WarmStart{plan: j.plan}
	if w.solver, w.precision, err = j.warmStart(rows); err != nil {
		return nil, err
	}
	return w.seal(codec.Seal(warmStartKind, w.layout)), nil
}

// OpenWarmStart reads what MarshalBinary gave. The other arguments are those of
// NewWarmStart, but for Threads, Backend and Progress.
func OpenWarmStart(data []byte, model Model, features int, cfg Config) (*WarmStart, error) {
	p, err := newPlan(model, features, cfg)
	if err != nil {
		return nil, err
	}
	w := &WarmStart{plan: p}
	if err := open(warmStartKind, data, w.layout); err != nil {
		return nil, fmt.Errorf("warm start: %w", err)
	}
	return w.seal(append([]byte(nil), data...)), nil
}

func (w *WarmStart) seal(stored []byte) *WarmStart {
	digest := sha256.Sum256(stored)
	w.stored, w.digest = stored, string(digest[:])
	return w
}

func (w *WarmStart) layout(c *codec.Codec) {
	w.plan.layoutSettings(c)
	w.solver.layout(c, len(w.plan.terms))
	codec.Int(c, &w.precision, 64)
	c.Check(len(w.solver.dropped) == 0 || !w.plan.loss.actsOnTheta(), "aliasing")
}

// MarshalBinary returns the stored form, which holds no rows.
func (w *WarmStart) MarshalBinary() ([]byte, error) { return append([]byte(nil), w.stored...), nil }

// Polished reports whether w solves all the rows, so that summaries will carry the paths.
func (w *WarmStart) Polished() bool { return w.solver.done }

// Summarize reads one shard. Each shard needs its own id, from which its rows'
// multipliers come. A cluster's come from its key, so a cluster may span shards.
func (w *WarmStart) Summarize(ctx context.Context, id uint64, shard Source) (*Summary, error) {
	if shard == nil {
		return nil, because(ErrShape, "the shard is nil")
	}
	j, s := w.plan.newJobIn(ctx), &Summary{digest: w.digest}
	if _, err := j.survey(shard, &s.seen, 0); err != nil {
		return nil, err
	}
	s.keys = []keyRange{{scramble(id), uint64(max(1, s.seen.rows))}}
	if !w.Polished() {
		var err error
		if s.total, err = j.measure(table{source: shard}, w.solver.frame, j.needsMeat(&w.solver)); err != nil {
			return nil, err
		}
		return s, nil
	}
	swept, err := j.sweepSource(&w.solver, w.precision, shard, s.keys[0].first)
	if err != nil {
		return nil, err
	}
	s.tally, s.paths = swept.tally, j.Paths
	return s, nil
}

// check refuses a summary that is not of this round.
func (w *WarmStart) check(all *Summary, polished bool) error {
	paths, meat := 0, w.plan.needsMeat(&w.solver)
	if polished {
		paths, meat = w.plan.Paths, w.plan.loss.isQuantile()
	}
	switch {
	case w.Polished() != polished:
		return because(ErrConfig, "call Polish until the warm start is Polished, and Result only then")
	case all == nil || all.total == nil:
		return because(ErrTooFewRows, "there are none")
	case all.digest != w.digest || all.paths != paths || len(all.total.gradient) != w.solver.rank() || all.total.hasMeat() != meat ||
		all.total.novel.len() > 0 && all.total.novel.x.Cols != w.plan.width:
		return because(ErrMismatch, "the summary comes from another model, seed or warm start")
	case w.solver.passes > 0 && w.solver.seen.rows != float64(all.seen.rows):
		return because(ErrMismatch, "the summary has %d rows and the last round had %.0f: a shard is missing or extra", all.seen.rows, w.solver.seen.rows)
	}
	return nil
}

// Polish returns the next warm start, given the merged summaries of all shards at this one.
func (w *WarmStart) Polish(all *Summary) (*WarmStart, error) {
	if err := w.check(all, false); err != nil {
		return nil, err
	}
	next, total := *w, newSums(w.solver.rank(), all.total.hasMeat())
	total.add(all.total)
	next.solver.seen.rows = total.rows
	if err := w.plan.advance(&next.solver, total); err != nil {
		return nil, err
	}
	return next.seal(codec.Seal(warmStartKind, next.layout)), nil
}

// Result returns the fit, given the merged summaries of all shards at a polished warm start.
func (w *WarmStart) Result(all *Summary) (*Result, error) {
	if err := w.check(all, true); err != nil {
		return nil, err
	}
	return w.plan.concludeTally(&w.solver, all.tally, &all.seen, w.plan.precisionAt(&w.solver, w.precision))
}
