package fitting

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/table"
	"github.com/sgdboot/sgdboot/kernel"
	"github.com/sgdboot/sgdboot/models"
)

// Settings decide what a stream's state means. A checkpoint stores them, so that a merge needs no flags.
type Settings struct {
	// Model is linear, logistic, poisson, quantile, huber, mixture or component.
	Model string
	// Taus holds the quantiles of a quantile model, each of which has a result. The default is the median.
	Taus []float64 `json:",omitempty"`
	// K is as in [models.Huber].
	K float64 `json:",omitempty"`
	// Variance is as in [models.Mixture].
	Variance float64 `json:",omitempty"`
	// Penalty is empty, ridge or nonconvex, and Lambda is its size.
	Penalty string  `json:",omitempty"`
	Lambda  float64 `json:",omitempty"`

	// These are as in [bootpath.Config]. Multiplier is the name of a law, or empty.
	Paths             int
	Seed              uint64
	Multiplier        string
	Warmup, Precision int

	// Engine is empty unless the user chose one.
	Engine bootpath.Engine `json:",omitempty"`
	// Steps, if not nil, runs the paper's procedure.
	Steps *Steps    `json:",omitempty"`
	Start []float64 `json:",omitempty"`
}

// Steps are the paper's settings, as in [bootpath.SGD] and [bootpath.Config].
type Steps struct {
	C, Alpha, Radius float64
	Batch, BurnIn    int
}

// HasOutcome reports whether the model of that name is a regression.
func HasOutcome(model string) bool { return model != "mixture" && model != "component" }

// taus returns the quantile of each of an outcome's results, which is zero for another model.
func (s *Settings) taus() []float64 {
	const median = 0.5
	switch {
	case s.Model != "quantile":
		return []float64{0}
	case len(s.Taus) == 0:
		return []float64{median}
	}
	return s.Taus
}

// model is nil for a name that is not known, which package bootpath refuses.
func (s *Settings) model(tau float64) bootpath.Model {
	model := map[string]bootpath.Model{"linear": models.Linear{}, "logistic": models.Logistic{}, "poisson": models.Poisson{},
		"quantile": models.Quantile{Tau: tau}, "huber": models.Huber{K: s.K},
		"mixture": models.Mixture{Variance: s.Variance}, "component": models.PrincipalComponent{}}[s.Model]
	switch s.Penalty {
	case "ridge":
		return models.Ridge{Model: model, Lambda: s.Lambda}
	case "nonconvex":
		return models.NonconvexPenalty{Model: model, Lambda: s.Lambda}
	}
	return model
}

// apply puts the settings of the bootstrap into cfg, for a design.
func (s *Settings) apply(cfg *bootpath.Config, d *table.Design) error {
	cfg.Paths, cfg.Seed, cfg.Precision, cfg.Start = s.paths(d), s.Seed, s.Precision, s.Start
	if cfg.Engine = s.engine(d); cfg.Engine == bootpath.ExactEngine {
		cfg.Warmup = s.Warmup // For the SGD engine, these rows only give the baselines.
	}
	if steps := s.Steps; steps != nil {
		cfg.Batch, cfg.Manual = steps.Batch, &bootpath.SGD{C: steps.C, Alpha: steps.Alpha, Radius: steps.Radius, BurnIn: steps.BurnIn}
	}
	if s.Start != nil {
		terms := d.Terms()
		if HasOutcome(s.Model) && !d.NoIntercept {
			terms = slices.Insert(terms, 0, bootpath.Intercept)
		}
		if len(s.Start) != len(terms) {
			const shown = 12
			return fmt.Errorf("--start has %d numbers for %d terms, which begin %.60q", len(s.Start), len(terms), terms[:min(shown, len(terms))])
		}
	}
	return cfg.Multiplier.UnmarshalText([]byte(cmp.Or(s.Multiplier, kernel.TwoPoint.String())))
}

func flag(name string, value any, isGiven bool) string {
	if !isGiven {
		return "no --" + name
	}
	return fmt.Sprintf("--%s %v", name, value)
}

func commaList(numbers ...float64) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ",")
}

// stepFlags describes the paper's settings as the flags that give them.
func (s *Settings) stepFlags() []string {
	steps := cmp.Or(s.Steps, new(Steps))
	return []string{flag("step", commaList(steps.C, steps.Alpha), s.Steps != nil), flag("batch", steps.Batch, steps.Batch > 1),
		flag("burn-in", steps.BurnIn, steps.BurnIn != 0), flag("radius", steps.Radius, steps.Radius != 0)}
}

// flags describes each setting of the exact engine as the flag that gives it.
func (s *Settings) flags() []string {
	return []string{flag("model", s.Model, true), flag("tau", commaList(s.taus()...), s.Model == "quantile"), flag("k", s.K, s.K != 0),
		flag("variance", s.Variance, s.Variance != 0), flag("start", commaList(s.Start...), s.Start != nil),
		flag("penalty", fmt.Sprint(s.Penalty, ":", s.Lambda), s.Penalty != ""), flag("paths", cmp.Or(s.Paths, defaultPaths), true), flag("seed", s.Seed, true),
		flag("multiplier", s.Multiplier, true), flag("warmup", s.Warmup, s.Warmup != 0), flag("precision", s.Precision, s.Precision != 0)}
}

// checkSame names all the settings in which a checkpoint's differ.
func (s *Settings) checkSame(stored *Settings) error {
	return checkSameFlags(s.flags(), stored.flags())
}

func checkSameFlags(flags, storedFlags []string) error {
	var ours, theirs []string
	for i, flag := range flags {
		if flag != storedFlags[i] {
			ours, theirs = append(ours, flag), append(theirs, storedFlags[i])
		}
	}
	if ours == nil {
		return nil
	}
	return fmt.Errorf("it was made with other settings: %q, and not %q", strings.Join(theirs, " "), strings.Join(ours, " "))
}
