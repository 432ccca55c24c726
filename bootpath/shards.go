package bootpath

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath/internal/census"
	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// A WarmStart is a solution that the shards of one table share. It does not
// change, and is safe for concurrent use. To fit a table that is in shards:
//
//  1. Call [NewWarmStart] on a random sample of the rows.
//  2. Until it is Polished: Summarize every shard, Merge the summaries, and Polish.
//  3. Summarize every shard and Merge once more, and ask for the Result.
type WarmStart struct {
	plan *plan
	// rounds has one element or, with two-way clusters, one for each grouping. Those differ only in how they fold.
	rounds []*exact.Round
	stored []byte
	digest string
}

const warmStartKind = "sgdbootW"

// NewWarmStart solves a sample, which it holds in memory. Some tens of
// thousands of rows, and a hundred for each column, are enough.
func NewWarmStart(ctx context.Context, model Model, sample Source, cfg Config) (*WarmStart, error) {
	p, err := planFor(ctx, model, sample, cfg)
	if err == nil {
		err = p.checkShardable()
	}
	if err != nil {
		return nil, err
	}
	table, job := p.tableOf(sample, 0), p.exact.NewJob(ctx, cfg.Progress)
	if table.Rows > p.rowsIn(maxHeldBytes) {
		return nil, fault.Because(ErrConfig, "the sample has %d rows; the limit is %d", table.Rows, p.rowsIn(maxHeldBytes))
	}
	all, err := job.Load(table, new(census.Census))
	count := 1
	if errors.Is(err, errTwoWay) {
		count = int(groupings)
		all, err = job.Load(p.groupedTable(sample, 0, byFirst), new(census.Census))
	}
	if err != nil {
		return nil, err
	}
	round, err := job.FirstRound(all)
	if err != nil {
		return nil, err
	}
	return p.warmStartOf(slices.Repeat([]*exact.Round{round}, count))
}

func (p *plan) checkShardable() error {
	if p.exact == nil {
		return fault.Because(ErrConfig, "the SGD engine, in manual mode or not, follows one path through the rows, so it cannot be sharded")
	}
	return nil
}

func (p *plan) warmStartOf(rounds []*exact.Round) (*WarmStart, error) {
	w := &WarmStart{plan: p, rounds: rounds}
	data, err := seal(warmStartKind, MaxStoredBytes, w.layout)
	if err != nil {
		return nil, err
	}
	return w.withStored(data), nil
}

// OpenWarmStart reads what MarshalBinary gave. The other arguments are those of
// NewWarmStart, but for Threads, Backend and Progress.
func OpenWarmStart(data []byte, model Model, features int, cfg Config) (*WarmStart, error) {
	p, err := newPlan(model, features, cfg)
	if err == nil {
		err = p.checkShardable()
	}
	if err != nil {
		return nil, err
	}
	w := &WarmStart{plan: p, rounds: []*exact.Round{p.exact.NewRound()}}
	if err := open(warmStartKind, data, w.layout); err != nil {
		return nil, fmt.Errorf("warm start: %w", err)
	}
	return w.withStored(slices.Clone(data)), nil
}

func (w *WarmStart) withStored(data []byte) *WarmStart {
	digest := sha256.Sum256(data)
	w.stored, w.digest = data, string(digest[:])
	return w
}

func (w *WarmStart) layout(c *stored.Codec) {
	w.plan.layoutSettings(c)
	if w.rounds[0].Layout(c); !c.Appendix(len(w.rounds) > 1) {
		return
	}
	if c.Reading() {
		w.rounds = append(w.rounds, w.plan.exact.NewRound(), w.plan.exact.NewRound())
	}
	for _, round := range w.rounds[bySecond:] {
		round.Layout(c)
		c.Check(round.Folds() == w.Polished(), "second cluster")
	}
}

// MarshalBinary returns the stored form, which holds no rows.
func (w *WarmStart) MarshalBinary() ([]byte, error) { return slices.Clone(w.stored), nil }

// Polished reports whether w solves all the rows, so that summaries will carry their scores.
func (w *WarmStart) Polished() bool { return w.rounds[0].Folds() }

// Summarize reads one shard. Each shard needs its own id, from which its rows'
// multipliers come. A cluster's come from its key, so a cluster may span shards.
func (w *WarmStart) Summarize(ctx context.Context, id uint64, shard Source) (*Summary, error) {
	if shard == nil {
		return nil, fault.Because(ErrShape, "the shard is nil")
	}
	if len(w.rounds) == 1 {
		s, err := w.summarize(ctx, id, shard, oneWay)
		if !errors.Is(err, errTwoWay) {
			return s, err
		}
		if w.Polished() {
			return nil, fault.Because(ErrMismatch, "the shard has a SecondCluster, and those of the earlier rounds had none")
		}
	}
	return w.summarize(ctx, id, shard, byFirst, bySecond, byPair)
}

// summarize makes a pass over the shard for each grouping.
func (w *WarmStart) summarize(ctx context.Context, id uint64, shard Source, each ...grouping) (*Summary, error) {
	count, _ := shard.Dims()
	s := &Summary{digest: w.digest, keys: []keyRange{{rows.Scramble(id), uint64(max(1, count))}}}
	for i, g := range each {
		sums, err := w.round(i).Measure(w.plan.exact.NewJob(ctx, w.plan.cfg.Progress), w.plan.groupedTable(shard, rows.Scramble(id), g))
		if err != nil {
			return nil, err
		}
		s.sums = append(s.sums, sums)
	}
	return s, nil
}

// round returns that of a summary's ith sums. The sample need not have had the clusters that the shards have.
func (w *WarmStart) round(i int) *exact.Round { return w.rounds[min(i, len(w.rounds)-1)] }

// check refuses a summary that is not of this round.
func (w *WarmStart) check(all *Summary, polished bool) error {
	switch {
	case w.Polished() != polished:
		return fault.Because(ErrConfig, "call Polish until the warm start is Polished, and Result only then")
	case all == nil || all.sums == nil:
		return fault.Because(ErrTooFewRows, "there are none")
	case all.digest != w.digest || len(all.sums) < len(w.rounds):
		return fault.Because(ErrMismatch, "the summary comes from another model, seed or warm start")
	}
	for i, sums := range all.sums {
		if err := w.round(i).Check(sums); err != nil {
			return err
		}
	}
	return nil
}

// Polish returns the next warm start, given the merged summaries of all shards at this one.
func (w *WarmStart) Polish(all *Summary) (*WarmStart, error) {
	if err := w.check(all, false); err != nil {
		return nil, err
	}
	rounds := make([]*exact.Round, len(all.sums))
	for i, sums := range all.sums {
		// With the same totals, all groupings take the same step and are polished in the same round.
		own := *sums
		own.Totals = all.sums[0].Totals
		var err error
		if rounds[i], err = w.rounds[0].Next(&own); err != nil {
			return nil, err
		}
	}
	return w.plan.warmStartOf(rounds)
}

// Result returns the fit, given the merged summaries of all shards at a polished warm start.
func (w *WarmStart) Result(all *Summary) (*Result, error) {
	if err := w.check(all, true); err != nil {
		return nil, err
	}
	conclude := func(g grouping) (*Result, error) { return w.plan.exactResult(w.round(int(g)).Conclude(all.sums[g])) }
	if len(all.sums) == 1 {
		return conclude(byFirst)
	}
	return eachGrouping(conclude)
}
