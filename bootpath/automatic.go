package bootpath

import (
	"errors"
	"fmt"
	"math"

	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/internal/dense"
)

// automatic is a stream that tunes itself. An ordinary row goes through the
// sweep, and leaves only its quadratic model at the frame. A row for which that
// model cannot be trusted yet waits in the pool: all of the warm-up, and later
// any that is novel or has much influence. Each refresh solves the models and
// the pool together exactly, and releases what has become ordinary.
type automatic struct {
	*job
	pool batch
	due  int // the size of pool that calls for a refresh

	sweep     *sweep // nil during the warm-up
	solved    solver
	precision int
	witnesses witnesses

	// slack multiplies the limits of what is ordinary. It is 1 unless the pool is full.
	slack     float64
	releasing bool
	// grown and importance measure the rows since the last refresh against those before.
	grown, importance float64
	// doubt is why rows were held when they had to be released for want of room.
	doubt string
}

const (
	// refreshGrowth is the share by which the rows, or their information, grow between refreshes.
	refreshGrowth = 0.25

	// Limits of an ordinary row.
	maxLeverage   = 0.02
	maxNoiseShare = 0.1
	maxLinkError  = 0.2 // the standard error of its u
	maxLinkPull   = 0.1 // its effect on its own u
)

func newAutomatic(p *plan) *automatic {
	return &automatic{job: p.newJob(), pool: newBatch(p.width, 0), due: p.Warmup, slack: 1}
}

// maxPool is the number of rows that may be held.
func (p *plan) maxPool() int {
	return max(p.Warmup, min(max(4*p.Warmup, 1<<18), p.rowsIn(maxHeldBytes/2)))
}

func (a *automatic) consume(rows batch) error {
	for rows.len() > 0 {
		var refresh bool
		if a.sweep == nil {
			block := rows.slice(0, min(rows.len(), a.blockRows()))
			a.pool.addAll(block)
			rows, refresh = rows.slice(block.len(), rows.len()), a.pool.len() >= a.due
		} else {
			rows, refresh = a.sweep.absorb(rows)
		}
		if refresh {
			if err := a.refresh(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *automatic) sift(s *slot) {
	t, rank := &a.solved.seen, float64(a.solved.rank())
	// A row is held if its value of any of four measures, each over its limit, exceeds 1.
	leverage, noise := 1/(maxLeverage*t.weight*a.slack), 1/(maxNoiseShare*a.slack*t.noise+1e-300)
	var linkError, linkPull float64
	if a.loss.hasLink() {
		linkError = t.dispersion(int(rank)) / (maxLinkError * maxLinkError * t.weight * a.slack)
		if a.loss.Outcome == Binary {
			// Separated rows have no noise, but say nothing of u either.
			linkError = max(linkError, 1/(maxLinkError*maxLinkError*t.weight*a.slack))
		}
		linkPull = 1 / (maxLinkPull * t.weight * a.slack)
	}
	perRow, perLeverage, perNoise := 1/(3*t.rows), 1/(3*t.weight*rank), 1/(3*t.noise+1e-300)
	quantile, scores := a.loss.isQuantile(), s.noiseScores()
	var products dense.Matrix
	if len(a.solved.dropped) > 0 {
		products = s.products(a.solved.aliases)
	}
	for i, w := range s.weight {
		size, push := s.size[i], w*math.Abs(scores[i])
		information := w * math.Abs(s.curve[i]) * size
		s.importance[i] = perRow + perLeverage*information + perNoise*push*push*size
		if quantile {
			// What the row would count for if it lay on the quantile; a limit of 0.02 on leverage again.
			information, s.importance[i] = w*size/(16*s.width[i]), 3*perRow/2+3*perNoise*push*push*size/2
		}
		ordinary := information*leverage <= 1 && push*push*size*noise <= 1 && size*linkError <= 1 && push*size*linkPull <= 1
		if !ordinary || products.Cols > 0 && a.solved.isNovel(products.Row(i)) {
			s.leaveOut(i)
			s.importance[i] = -1
		}
	}
}

func (a *automatic) note(s *slot) bool {
	for i, importance := range s.importance[:s.rows.len()] {
		if importance < 0 {
			a.pool.add(&s.rows, i)
			continue
		}
		a.importance += importance
		if a.witnesses.credit -= importance; a.witnesses.credit <= 0 {
			a.witnesses.take(a.plan, &s.rows, i, importance)
		}
	}
	if a.releasing {
		return false
	}
	a.grown += float64(s.rows.len())
	due := a.pool.len() >= a.due || max(a.importance, a.grown/a.solved.seen.rows) >= refreshGrowth
	for j, h := 0, a.sweep.segment.hessian; j < h.Rows && !due; j++ {
		due = h.Row(j)[j] > 2*refreshGrowth*a.solved.seen.weight
	}
	return due
}

// solveAll returns the solution for every row so far. It leaves the frame as it is.
func (a *automatic) solveAll(lenient bool) (solver, error) {
	v := a.solved
	if a.sweep == nil {
		var err error
		if v, err = a.newSolver(a.pool, lenient); err != nil {
			return v, err
		}
	} else {
		a.sweep.endSegment()
		if !a.sweep.total.isFinite() {
			return v, because(ErrDiverged, "the sums overflowed; rescale the data")
		}
		v.restart(exactTolerance, lenient)
		v.prior, v.change = a.sweep.total, dense.Identity(v.rank())
		a.widen(&v, a.pool.x)
		if a.loss.isQuantile() {
			v.reheat(0.1)
		}
	}
	return v, a.solve(&v, table{held: a.pool})
}

// moveTo puts the sweep at a solution from solveAll.
func (a *automatic) moveTo(v solver, pace float64) (err error) {
	if a.sweep == nil {
		if a.precision, err = a.choosePrecision(&v, a.pool); err != nil {
			return err
		}
		a.sweep = a.newSweep(v.rank())
		a.sweep.sieve = a
	} else {
		a.sweep.tally = tally{v.prior, a.ProductT(v.change, a.sweep.pushes)}
	}
	v.prior, v.change = nil, dense.Matrix{}
	a.solved = v
	a.sweep.aim(&v, pace, a.precision)
	return nil
}

func (a *automatic) refresh() error {
	full := a.pool.len() >= a.maxPool()
	if full {
		if _, err := a.solveAll(false); errors.Is(err, ErrSeparated) {
			a.doubt = err.Error()
		}
	}
	v, err := a.solveAll(true)
	if err == nil && a.sweep == nil && !full && a.loss.Gradient != nil && a.bends(&v, a.pool) {
		a.due = min(a.maxPool(), 2*a.pool.len()) // the warm-up goes on
		return nil
	}
	if err == nil {
		pace := fullPace
		if full {
			pace = a.safePace(&v, pace)
		}
		err = a.moveTo(v, pace)
	}
	switch {
	case err != nil && (full || errors.Is(err, ErrDiverged) && a.sweep != nil):
		return fmt.Errorf("%w (with %d rows held, the most that a stream may)", err, a.pool.len())
	case err == nil:
		a.releaseOrdinary(full)
	case a.sweep != nil:
		// Later rows may bring an answer. Until then the old frame serves.
		t := &a.solved.seen
		growth := 1 + a.grown/t.rows
		t.rows, t.weight, t.noise = t.rows*growth, t.weight*growth, t.noise*growth
		a.sweep.aim(&a.solved, a.sweep.pace, a.precision)
	}
	a.grown, a.importance, a.due = 0, 0, min(a.maxPool(), 2*a.pool.len()+64)
	return nil
}

// releaseOrdinary sifts the pool, with more and more slack if it must make room.
func (a *automatic) releaseOrdinary(makeRoom bool) {
	a.witnesses.open(a.plan, a.solved.theta)
	a.releasing = true
	for a.slack = 1; a.slack == 1 || makeRoom && a.pool.len() > a.maxPool()/2 && a.slack < 1e200; a.slack *= 8 * a.slack {
		held := a.pool
		a.pool = newBatch(a.width, 0)
		_ = a.sweep.release(held) // only a context can stop it, and a stream has none
	}
	a.slack, a.releasing = 1, false
}

func (a *automatic) finish(rest batch, seen *intake) (*Result, error) {
	if a.pool.len() == 0 {
		a.pool = rest
	} else {
		a.pool.addAll(rest)
	}
	res, err := a.conclude(seen)
	if err != nil && a.sweep == nil && !errors.Is(err, ErrTooFewRows) {
		err = fmt.Errorf("%w (the warm-up has %w so far to rule that out)", err, ErrTooFewRows)
	}
	return res, err
}

// conclude solves all rows and releases the whole pool. A table in memory is a stream that is all pool.
func (a *automatic) conclude(seen *intake) (*Result, error) {
	if err := seen.checkClusters(); err != nil {
		return nil, err
	}
	v, err := a.solveAll(false)
	if err == nil {
		err = a.moveTo(v, a.safePace(&v, fullPace))
	}
	if err != nil {
		return nil, err
	}
	w := a.sweep
	w.sieve = nil
	if err := w.release(a.pool); err != nil {
		return nil, err
	}
	if a.loss.isQuantile() {
		clear(w.total.gradient)
	}
	if len(a.witnesses.groups) > 0 {
		if err := a.correct(&w.tally); err != nil {
			if a.doubt != "" {
				err = fmt.Errorf("%w; %w", err, doubted(a.doubt))
			}
			return nil, err
		}
	}
	return a.concludeTally(&a.solved, w.tally, seen, w.shape.precision)
}

// doubted is a stored ErrSeparated.
type doubted string

func (d doubted) Error() string { return "when rows were last set aside, " + string(d) }
func (doubted) Unwrap() error   { return ErrSeparated }

func (a *automatic) layout(c *codec.Codec) {
	a.pool.layout(c)
	codec.Int(c, &a.due, a.maxPool())
	started := a.sweep != nil
	if c.Bool(&started); !started {
		return
	}
	a.solved.layout(c, len(a.terms))
	codec.Int(c, &a.precision, 64)
	c.Float(&a.grown, &a.importance)
	c.String(&a.doubt)
	a.witnesses.layout(c, a.plan)
	if c.Check(a.solved.seen.rows > 0 && a.solved.seen.weight > 0 && (len(a.solved.dropped) == 0 || !a.loss.actsOnTheta()), "total"); !c.OK() {
		return
	}
	if c.Reading() {
		a.sweep = a.newSweep(0)
		a.sweep.sieve = a
	}
	a.sweep.layout(c, &a.solved)
}
