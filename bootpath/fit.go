package bootpath

import (
	"context"
	"errors"

	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/internal/fault"
)

// Fit fits a model to a table. In automatic mode it solves the table exactly,
// by Newton's method, so the estimates are those of an exact fit and do not
// depend on the order of the rows. A large source is read several times and never
// held in memory. The SGD engine makes one pass in the table's order, as a [Stream] would.
func Fit(ctx context.Context, model Model, source Source, cfg Config) (*Result, error) {
	p, err := planFor(ctx, model, source, cfg)
	if err != nil {
		return nil, err
	}
	res, err := p.fitOneWay(ctx, p.tableOf(source, 0))
	if errors.Is(err, errTwoWay) {
		return p.fitTwoWay(ctx, source)
	}
	return res, err
}

func (p *plan) fitOneWay(ctx context.Context, table exact.Table) (*Result, error) {
	if p.exact == nil {
		return p.fitInOnePass(ctx, table)
	}
	return p.exactResult(p.exact.NewJob(ctx, p.cfg.Progress).Fit(table, nil))
}

func planFor(ctx context.Context, model Model, source Source, cfg Config) (*plan, error) {
	if source == nil {
		return nil, fault.Because(ErrShape, "the source is nil")
	}
	_, features := source.Dims()
	p, err := newPlan(model, features, cfg)
	if err != nil {
		return nil, err
	}
	return p, ctx.Err()
}

func (p *plan) fitInOnePass(ctx context.Context, table exact.Table) (*Result, error) {
	s, read := newStream(p), table.NewReader()
	for from, step := 0, exact.ChunkRows(min(p.features, MaxColumns)); from < table.Rows; from += step {
		chunk, err := read(from, min(from+step, table.Rows))
		if err == nil {
			err = s.accept(chunk, from)
		}
		if err == nil && p.cfg.Progress != nil {
			p.cfg.Progress("bootstrap", from+chunk.Len(), table.Rows)
		}
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return nil, err
		}
	}
	return s.state.finish(p)
}
