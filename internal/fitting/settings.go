package fitting

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
	"github.com/sgdboot/sgdboot/models"
)

// Settings decide what a stream's state means. A checkpoint stores them, so that a merge needs no flags.
type Settings struct {
	// Model is linear, logistic, poisson, quantile or huber.
	Model string
	// Taus holds the quantiles of a quantile model, each of which has a result. The default is the median.
	Taus []float64 `json:",omitempty"`
	// K is as in [models.Huber].
	K float64 `json:",omitempty"`
	// Penalty is empty, ridge or nonconvex, and Lambda is its size.
	Penalty string  `json:",omitempty"`
	Lambda  float64 `json:",omitempty"`

	// These are as in [bootpath.Config]. Multiplier is the name of a law, or empty.
	Paths             int
	Seed              uint64
	Multiplier        string
	Warmup, Precision int
}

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
		"quantile": models.Quantile{Tau: tau}, "huber": models.Huber{K: s.K}}[s.Model]
	switch s.Penalty {
	case "ridge":
		return models.Ridge{Model: model, Lambda: s.Lambda}
	case "nonconvex":
		return models.NonconvexPenalty{Model: model, Lambda: s.Lambda}
	}
	return model
}

// apply puts the settings of the bootstrap into cfg.
func (s *Settings) apply(cfg *bootpath.Config) error {
	cfg.Paths, cfg.Seed, cfg.Warmup, cfg.Precision = s.Paths, s.Seed, s.Warmup, s.Precision
	return cfg.Multiplier.UnmarshalText([]byte(cmp.Or(s.Multiplier, kernel.TwoPoint.String())))
}

// flags describes each setting as the flag that gives it.
func (s *Settings) flags() []string {
	flag := func(name string, value any, isGiven bool) string {
		if !isGiven {
			return "no --" + name
		}
		return fmt.Sprintf("--%s %v", name, value)
	}
	taus := strings.ReplaceAll(strings.Trim(fmt.Sprint(s.taus()), "[]"), " ", ",")
	return []string{flag("model", s.Model, true), flag("tau", taus, s.Model == "quantile"), flag("k", s.K, s.K != 0),
		flag("penalty", fmt.Sprint(s.Penalty, ":", s.Lambda), s.Penalty != ""), flag("paths", s.Paths, true), flag("seed", s.Seed, true),
		flag("multiplier", s.Multiplier, true), flag("warmup", s.Warmup, s.Warmup != 0), flag("precision", s.Precision, s.Precision != 0)}
}

// checkSame names all the settings in which a checkpoint's differ.
func (s *Settings) checkSame(stored *Settings) error {
	var ours, theirs []string
	storedFlags := stored.flags()
	for i, flag := range s.flags() {
		if flag != storedFlags[i] {
			ours, theirs = append(ours, flag), append(theirs, storedFlags[i])
		}
	}
	if ours == nil {
		return nil
	}
	return fmt.Errorf("it was made with other settings: %q, and not %q", strings.Join(theirs, " "), strings.Join(ours, " "))
}
