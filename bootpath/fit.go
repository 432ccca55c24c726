package bootpath

import (
	"context"
	"errors"
)

// Fit fits a model to a table. In automatic mode it solves the table exactly,
// by Newton's method, and then makes one bootstrap pass, so the estimates are
// those of an exact fit and do not depend on the order of the rows. A large
// source is read several times and never held in memory. In manual mode it
// makes one pass in the table's order, as a [Stream] would.
func Fit(ctx context.Context, model Model, source Source, cfg Config) (*Result, error) {
	j, err := newSourceJob(ctx, model, source, cfg)
	if err != nil {
		return nil, err
	}
	if j.Manual != nil {
		return j.fitManual(source)
	}
	rows, _ := source.Dims()
	share := 1.0
	if rows > j.tableRows() {
		share = float64(min(j.tableRows(), max(rows/8, j.tableRows()/4))) / float64(rows)
	}
	var seen intake
	sample, err := j.survey(source, &seen, share)
	if err == nil && share < 1 && seen.rows <= int64(j.tableRows()) {
		// Most weights are zero.
		share, seen = 1, intake{}
		sample, err = j.survey(source, &seen, share)
	}
	if err != nil {
		return nil, err
	}
	if share == 1 {
		a := &automatic{job: j, pool: sample}
		return a.conclude(&seen)
	}
	return j.fitLarge(source, sample, &seen)
}

func newSourceJob(ctx context.Context, model Model, source Source, cfg Config) (*job, error) {
	if source == nil {
		return nil, because(ErrShape, "the source is nil")
	}
	_, features := source.Dims()
	p, err := newPlan(model, features, cfg)
	if err != nil {
		return nil, err
	}
	return p.newJobIn(ctx), ctx.Err()
}

func (j *job) fitManual(source Source) (*Result, error) {
	s := newStream(j.plan)
	if err := j.eachChunk("bootstrap", source, s.accept); err != nil {
		return nil, err
	}
	return s.result()
}

// survey checks and counts every row, and returns a random share of them.
func (j *job) survey(source Source, seen *intake, share float64) (batch, error) {
	rows, _ := source.Dims()
	sample, key := newBatch(j.width, min(rows, int(1.05*share*float64(rows))+8)), uint64(0)
	err := j.eachChunk("checking", source, func(in *input, first int) error {
		if err := seen.check(j.plan, in, first); err != nil {
			return err
		}
		seen.count(in)
		if share == 1 {
			sample.take(j.plan, in, 0, rows, &key)
		}
		for i := 0; share > 0 && share < 1 && i < in.x.Rows; i++ {
			if chance(0, int64(first+i)) < share && in.weightOf(i) > 0 {
				sample.take(j.plan, in, i, sample.len()+1, &key)
			}
		}
		return nil
	})
	return sample, err
}

// warmStart solves a sample, and readies the solver to polish that on all rows.
func (j *job) warmStart(sample batch) (v solver, precision int, err error) {
	if v, err = j.newSolver(sample, true); err != nil {
		return v, 0, err
	}
	v.tolerance = polishTolerance
	first := v
	if err = j.solve(&v, table{held: sample}); err == nil {
		precision, err = j.choosePrecision(&v, sample)
	}
	if errors.Is(err, ErrNoMinimum) || errors.Is(err, ErrMassPoint) {
		// All rows may have an answer although the sample has none.
		v, precision, err = first, j.Precision, nil
	} else if j.loss.isQuantile() {
		v.reheat(v.band / v.sparsity / 4)
	}
	v.restart(polishTolerance, false)
	if precision == 0 {
		precision = 64
	}
	return v, precision, err
}

func (j *job) fitLarge(source Source, sample batch, seen *intake) (*Result, error) {
	if err := seen.checkClusters(); err != nil {
		return nil, err
	}
	v, precision, err := j.warmStart(sample)
	if err == nil {
		err = j.solve(&v, table{source: source})
	}
	if err != nil {
		return nil, err
	}
	w, err := j.sweepSource(&v, precision, source, 0)
	if err != nil {
		return nil, err
	}
	return j.concludeTally(&v, w.tally, seen, w.shape.precision)
}

// sweepSource makes the bootstrap pass over checked rows in any order, whose keys start at firstKey.
func (j *job) sweepSource(v *solver, precision int, source Source, firstKey uint64) (*sweep, error) {
	w, rows := j.newSweep(v.rank()), newFeed(j.plan)
	w.aim(v, j.safePace(v, slowPace), precision)
	rows.key = firstKey
	err := j.eachChunk("bootstrap", source, func(in *input, _ int) error { return rows.push(in, w) })
	if err == nil {
		err = w.consume(rows.pending)
	}
	if w.endSegment(); j.loss.isQuantile() {
		clear(w.total.gradient) // its Hessian is too rough for a last step
	}
	return w, err
}
