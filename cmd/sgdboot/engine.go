package main

import (
	"errors"
	"math"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/fitting"
)

// engineFlags choose the engine, and hold the settings of the paper's procedure.
type engineFlags struct {
	Engine *string   `enum:"exact,sgd" placeholder:"NAME" help:"exact or sgd. Default: exact, but sgd with --step or for a stream that is too wide."`
	Step   []float64 `placeholder:"C,ALPHA" help:"Run the paper's procedure, whose step n has the size C * n^-ALPHA. Without it, sgd tunes itself."`
	Batch  *int      `placeholder:"ROWS" help:"The rows in a step. Default: 1."`
	BurnIn *int      `placeholder:"STEPS" help:"The first steps, which are left out of the averages. Default: 0."`
	Radius *float64  `placeholder:"R" help:"Keep only the paths that end this near the main path. Default: keep all."`
	Start  []float64 `placeholder:"T" help:"The first value of each term, the intercept first. Default: zeros."`
}

func (e *engineFlags) is(engine bootpath.Engine) bool {
	return e.Engine != nil && bootpath.Engine(*e.Engine) == engine
}

func isNotFinite(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }

// check refuses values out of range, and flags that the engine would ignore.
func (e *engineFlags) check() error {
	switch {
	case e.Start != nil && (len(e.Start) == 0 || slices.ContainsFunc(e.Start, isNotFinite)):
		return errors.New("--start must give a finite number for each term")
	case e.Step == nil && (e.Batch != nil || e.BurnIn != nil || e.Radius != nil):
		return errors.New("--batch, --burn-in and --radius need --step")
	case e.Step == nil:
		return nil
	case e.is(bootpath.ExactEngine):
		return errors.New("--step needs --engine sgd, since the exact engine takes no steps")
	case len(e.Step) != 2 || !(e.Step[0] > 0 && e.Step[1] > 0.5 && e.Step[1] < 1) || isNotFinite(e.Step[0]):
		return errors.New("--step must be C,ALPHA, with C positive and ALPHA strictly between 0.5 and 1")
	case e.Batch != nil && *e.Batch < 1:
		return errors.New("--batch must be positive")
	case e.BurnIn != nil && *e.BurnIn < 0:
		return errors.New("--burn-in cannot be negative")
	case e.Radius != nil && (*e.Radius <= 0 || isNotFinite(*e.Radius)):
		return errors.New("--radius must be positive and finite")
	}
	return nil
}

// checkEngine refuses an engine's flags where they do not suit the model's.
func (f *fitCommand) checkEngine(hasSeveralMinima bool) error {
	switch e := &f.Engine; {
	case f.Select != "" && (e.is(bootpath.SGDEngine) || e.Step != nil):
		return errors.New("--select needs the exact engine")
	case e.Step == nil && e.Start != nil && !hasSeveralMinima:
		return errors.New("--start needs --step, or a model with several minima to choose from")
	case e.Step != nil && f.Model == "huber" && f.K == nil:
		return errors.New("--model huber needs --k with --step, since there is no first fit to choose it from")
	case e.Step != nil && !fitting.HasOutcome(f.Model) && !slices.ContainsFunc(e.Start, func(t float64) bool { return t != 0 }):
		return errors.New("--step needs a --start other than zero for this model, since no path would leave that saddle")
	}
	return nil
}

func (e *engineFlags) apply(s *fitting.Settings) {
	if s.Engine, s.Start = bootpath.Engine(orZero(e.Engine)), e.Start; e.Step != nil {
		s.Steps = &fitting.Steps{C: e.Step[0], Alpha: e.Step[1], Batch: max(1, orZero(e.Batch)), BurnIn: orZero(e.BurnIn), Radius: orZero(e.Radius)}
	}
}

// orZero returns the value of a flag, or zero if it was not given.
func orZero[T any](flag *T) (value T) {
	if flag != nil {
		value = *flag
	}
	return value
}
