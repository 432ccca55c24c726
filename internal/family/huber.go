package family

import (
	"math"

	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// huber is an index family whose score is clipped at a threshold. It narrows
// that threshold to the user's or, without one, until it agrees with the
// residuals of the fit that it gives.
type huber struct{ index }

const (
	// thresholdPerMedian turns the median size of the residuals into Huber's
	// threshold: 1.4826 makes it a normal deviation, and 1.345 of those keep 95% efficiency.
	thresholdPerMedian = 1.345 * 1.4826
	// outerCurvature, times K over the residual, is the curvature beyond the
	// threshold. The true one is zero, but a level with no row inside needs a finite step.
	outerCurvature = 0.02
	// narrowing is the factor by which a width shrinks between solves. Newton's
	// method still converges from the solution at that many times the width.
	narrowing = 5
	// collapsed is the share of the residuals' first scale under which a width is only rounding.
	collapsed = 1e-10
	// settledChange is a relative change of the threshold that moves no estimate by a hundredth of its error.
	settledChange = 1e-4
	// maxThresholdRounds ends a cycle between neighbouring residuals, any of which will do.
	maxThresholdRounds = 40
)

func (f *huber) Start(p *Point, sample *rows.Block) error {
	err := f.startAtMedian(p, sample)
	p.K = max(f.loss.Vector.K, thresholdPerMedian*p.Scale)
	return err
}

func (f *huber) choosesThreshold(t *Tuning) bool { return f.loss.Vector.K == 0 && !t.Settled }

func (f *huber) Threshold(t *Tuning) float64 { return t.K }

// Resume has Tune choose the threshold again, unless some rows are gone. Retune then does.
func (f *huber) Resume(t *Tuning, forgotten bool) { t.Settled, t.Rounds = forgotten, 0 }

func (f *huber) NewTotals(rank int, t *Tuning) *Totals {
	totals := NewTotals(rank, false)
	if f.choosesThreshold(t) {
		totals.Residuals = new(Histogram)
	}
	return totals
}

func (f *huber) evaluate(e *Evaluator) {
	f.project(e)
	k := e.at.K
	f.ops.Min(e.Score, e.argument, e.repeated(k))
	f.ops.Max(e.Score, e.Score, e.repeated(-k))
	f.ops.Sub(e.Score, e.Score, f.target(e))
	for i, t := range e.argument {
		if e.Curvature[i] = 1; math.Abs(t) > k {
			e.Curvature[i] = outerCurvature * k / math.Abs(t)
		}
	}
	f.weigh(e)
	f.setShares(e)
}

func (f *huber) addForTuning(e *Evaluator, t *Totals) {
	if f.index.addForTuning(e, t); t.Residuals != nil {
		t.Residuals.add(e.argument, e.Weight, e.at.K/thresholdPerMedian)
	}
}

func (f *huber) Tune(t *Tuning, p *Progress) (Action, error) {
	switch given := f.loss.Vector.K; {
	case !p.Converged:
		return Step, nil
	case given > 0 && t.K > given:
		t.K = max(given, t.K/narrowing)
		return Remeasure, nil
	case p.Totals.Residuals == nil:
		return Stop, nil
	}
	next := thresholdPerMedian * p.Totals.Residuals.median()
	falling := next < t.K*(1-1.0/maxThresholdRounds)
	if t.Rounds++; !(next > collapsed*t.Scale) || t.Rounds == maxThresholdRounds && falling {
		return Stop, fault.Because(fault.ErrMassPoint, "about half of the residuals or more are zero, so they give %s no scale; give its threshold", f.loss.Name)
	}
	if t.Settled = math.Abs(next-t.K) < settledChange*t.K || t.Rounds == maxThresholdRounds; t.Settled {
		return Stop, nil
	}
	t.K = next
	return Remeasure, nil
}
