package fitting

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/table"
)

// isSGD reports whether the user asked for the SGD engine.
func (s *Settings) isSGD() bool { return s.Engine == bootpath.SGDEngine || s.Steps != nil }

// engine returns the one that fits a design.
func (s *Settings) engine(d *table.Design) bootpath.Engine {
	if s.isSGD() || d.IsWide {
		return bootpath.SGDEngine
	}
	return bootpath.ExactEngine
}

// canBeWide is false for the paper's procedure, whose check of convergence needs dense rows, and for models that move every term at every step.
func (s *Settings) canBeWide() bool {
	return s.Steps == nil && HasOutcome(s.Model) && s.Penalty != "nonconvex"
}

// checkNewLevels refuses them where the SGD engine has dense rows, or where they would have no start.
func (s *Settings) checkNewLevels() error {
	if s.Start != nil || s.isSGD() && !s.canBeWide() {
		return errors.New("with these flags a stream needs all its terms from the first row on; declare the levels with --levels")
	}
	return nil
}

// A design that starts with many terms has fewer paths by default, since each takes memory for every term.
const defaultPaths, defaultWidePaths = 1000, 255

// paths leaves the late levels out of account, so that a resumed stream gets the number with which it began.
func (s *Settings) paths(d *table.Design) int {
	if d.IsWide && d.TermCount()-len(d.Late) > table.MaxGrowingTerms {
		return cmp.Or(s.Paths, defaultWidePaths)
	}
	return cmp.Or(s.Paths, defaultPaths)
}

// tableSpec returns the spec with the terms that the engine takes. Only a stream picks the
// self-tuned engine unasked, since a user who gives a table expects its exact fit.
func (j *Job) tableSpec(isStream bool) table.Spec {
	spec, s := j.Spec, &j.Settings
	spec.OmitLoneLevels = s.isSGD() || isStream && s.Penalty != ""
	spec.BaselineTerms = s.Penalty == "" && s.Start == nil // those two refer to the terms that are printed
	spec.AllowsLargeFactor = !isStream && j.canAbsorbUnasked()
	switch {
	case !s.canBeWide():
	case s.isSGD():
		spec.Width = table.Wide
	case isStream && s.Engine == "":
		spec.Width = table.WideIfNeeded
	}
	return spec
}

// adviseOnWidth names the engine that takes more terms.
func (j *Job) adviseOnWidth(err error) error {
	selfTuned := j.Settings
	selfTuned.Steps = nil
	switch {
	case !errors.Is(err, table.ErrTooWide) || j.Selection != nil || !selfTuned.canBeWide():
		return err
	case len(j.Spec.Absorb) > 0:
		return fmt.Errorf("%w; a factor in --absorb takes no terms", err)
	case j.Settings.Steps != nil:
		return fmt.Errorf("%w; --engine sgd without --step takes up to %d terms", err, bootpath.MaxSparseColumns)
	}
	return fmt.Errorf("%w; --engine sgd takes up to %d terms, if it is given from the first row on", err, bootpath.MaxSparseColumns)
}

// noteEngine says so if a stream has taken the SGD engine unasked.
func (j *Job) noteEngine(d *table.Design) {
	if d.IsWide && !j.Settings.isSGD() {
		j.Spec.Notef("the columns make %d terms so far, which leaves the exact engine no room below its limit of %d, "+
			"so this stream uses the self-tuned SGD engine; --engine chooses", d.TermCount(), bootpath.MaxColumns)
	}
}

// checkEngine refuses to go on from a checkpoint with another engine than its own.
func (s *Settings) checkEngine(c *checkpoint) error {
	stored := cmp.Or(c.Settings, new(Settings))
	switch engine := stored.engine(c.Designs[0]); {
	case s.Steps != nil || stored.Steps != nil:
		return checkSameFlags(s.stepFlags(), stored.stepFlags())
	case s.Engine != "" && s.Engine != engine:
		return fmt.Errorf("it was made with --engine %s, and a stream cannot change its engine", engine)
	}
	return nil
}
