package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/team"
)

// Looks describes experiments that are watched as their rows arrive. Its tags are the flags of "bench sequential".
type Looks struct {
	Setting string `required:"" help:"mean, skewed, conversion, rare, rare-linear, median, p95, users, users-conversion, users-p95 or ramp."`
	Reps    int    `default:"1000" help:"Runs."`
	Horizon int64  `default:"10000" help:"Config.Horizon."`
	Rows    int    `default:"40000" help:"Rows in a run."`
	Looks   int    `default:"50" help:"Looks in a run, evenly spaced in the logarithm of the rows, from 20 rows on."`
	Seed    uint64 `help:"Selects the rows."`
}

// Misses holds the share of the runs in which a 95% interval missed the truth at some look.
type Misses struct {
	// Control, Effect and Lift are for the sequential intervals of the intercept, the treatment's term and the ratio of the arms less one.
	Control float64 `json:"control"`
	Effect  float64 `json:"effect"`
	Lift    float64 `json:"lift"`
	// Normal is for the treatment's ordinary interval, which holds for one look only.
	Normal float64 `json:"normal"`
	// Bounded is the share of the runs whose lift had finite limits at the last look. An interval that says nothing cannot miss.
	Bounded float64 `json:"bounded"`
}

const (
	firstLook = 20
	// looksWarmup is short, so that most of a run's rows are forgotten.
	looksWarmup = 4096
)

// Run carries out the study on all cores. done, if not nil, is called after each run, from any goroutine.
func (l Looks) Run(ctx context.Context, done func()) (Misses, error) {
	e, known := experiments[l.Setting]
	switch {
	case !known:
		return Misses{}, fmt.Errorf("unknown setting %q", l.Setting)
	case l.Reps < 1 || l.Looks < 2 || l.Rows < firstLook:
		return Misses{}, fmt.Errorf("the study needs at least 1 run, 2 looks and %d rows", firstLook)
	}
	var mu sync.Mutex
	var sum Misses
	var failure error
	team.New(team.SizeFor(0)).Run(l.Reps, func(_, rep int) {
		if ctx.Err() != nil {
			return
		}
		run, err := l.watch(&e, rand.New(rand.NewPCG(l.Seed, uint64(rep)*0x9e3779b97f4a7c15)))
		mu.Lock()
		defer mu.Unlock()
		sum = Misses{sum.Control + run.Control, sum.Effect + run.Effect, sum.Lift + run.Lift, sum.Normal + run.Normal, sum.Bounded + run.Bounded}
		if err != nil {
			failure = err
		}
		if done != nil {
			done()
		}
	})
	n := float64(l.Reps)
	return Misses{sum.Control / n, sum.Effect / n, sum.Lift / n, sum.Normal / n, sum.Bounded / n}, errors.Join(failure, ctx.Err())
}

// watch makes one run, and returns a one for each interval that missed.
func (l Looks) watch(e *experiment, r *rand.Rand) (run Misses, err error) {
	s, err := bootpath.NewStream(e.model, 1, bootpath.Config{Horizon: l.Horizon, Warmup: looksWarmup, Threads: 1})
	if err != nil {
		return run, err
	}
	next, added := e.visits(r, l.Rows), 0
	for look := range l.Looks {
		until := int(math.Round(firstLook * math.Pow(float64(l.Rows)/firstLook, float64(look)/float64(l.Looks-1))))
		for ; added < until && err == nil; added++ {
			err = s.Add(next(added))
		}
		var res *bootpath.Result
		if run.Bounded = 0; err == nil {
			res, err = s.Result()
		}
		if err == nil {
			err = e.judge(res, &run)
		}
		if isTooEarly(err) {
			err = nil
		}
		if err != nil {
			return run, err
		}
	}
	return run, nil
}

// isTooEarly reports whether err is how a look says that it has no interval yet. A lift is not finite while the control's mean is zero.
func isTooEarly(err error) bool {
	kinds := []error{bootpath.ErrTooFewRows, bootpath.ErrSeparated, bootpath.ErrOrdered, bootpath.ErrNoInterval, bootpath.ErrNotFinite}
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

func (e *experiment) judge(res *bootpath.Result, run *Misses) error {
	note := func(missed *float64, c bootpath.Interval, truth float64) {
		if !(c.Lower <= truth && truth <= c.Upper) {
			*missed = 1
		}
	}
	if len(res.Dropped) > 0 {
		return nil // all rows so far are in one arm
	}
	sequential, err := res.Intervals(bootpath.Sequential, level)
	if err != nil {
		return err
	}
	normal, err := res.Intervals(bootpath.Normal, level)
	if err != nil {
		return err
	}
	note(&run.Control, sequential[0], e.truth[0])
	note(&run.Effect, sequential[1], e.truth[1])
	note(&run.Normal, normal[1], e.truth[1])
	lift, err := res.SequentialIntervalOf(e.lift, level)
	if err != nil {
		return err
	}
	if note(&run.Lift, lift, e.lift(e.truth)); !math.IsInf(lift.Upper-lift.Lower, 1) {
		run.Bounded = 1
	}
	return nil
}
