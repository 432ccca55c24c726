package bootpath

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/bootpath/internal/lazy"
	"github.com/sgdboot/sgdboot/bootpath/internal/online"
	"github.com/sgdboot/sgdboot/bootpath/internal/paths"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/internal/team"
	"github.com/sgdboot/sgdboot/kernel"
)

// A plan is a checked model and Config, with the settings of the engine that they pick. It does not change.
type plan struct {
	// cfg has its defaults filled in, and given is as the caller gave it.
	cfg, given Config
	loss       family.Loss
	rules      rows.Rules
	features   int // columns of X
	// terms names the coefficients. A wide model without Names has none, since they would take more memory than its paths.
	terms   []string
	backend kernel.Backend
	ops     dense.Algebra

	// Either exact is set, or one or both of the others. With both, the first rows decide.
	sgd   *paths.Settings
	lazy  *lazy.Settings
	exact *exact.Engine
}

func newPlan(model Model, features int, cfg Config) (*plan, error) {
	loss, params, err := lossOf(model)
	if err != nil {
		return nil, err
	}
	return planOf(loss, params, features, cfg)
}

func planOf(loss family.Loss, params []string, features int, cfg Config) (p *plan, err error) {
	if err := checkWidth(&loss, max(features, len(params)), cfg.Engine); err != nil || features < 0 {
		return nil, cmp.Or(err, fault.Because(ErrConfig, "%d columns", features))
	}
	p = &plan{cfg: cfg, given: cfg, loss: loss, features: features}
	if p.backend, err = kernel.Open(cfg.Backend); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	p.nameTerms(params)
	if p.cfg.Paths = cmp.Or(cfg.Paths, defaultPaths); p.isWide() {
		p.cfg.Paths = cmp.Or(cfg.Paths, defaultWidePaths)
	}
	if p.cfg.Engine = cmp.Or(cfg.Engine, ExactEngine); cfg.Engine == "" && (cfg.Manual != nil || p.isWide()) {
		p.cfg.Engine = SGDEngine
	}
	if err := cmp.Or(p.checkSizes(), p.checkMode()); err != nil {
		return nil, err
	}
	p.fillDefaults()
	p.pickEngine()
	return p, nil
}

// A wide model has fewer paths, since each takes 8 bytes for every column that is seen.
const defaultPaths, defaultWidePaths = 1000, 255

func (p *plan) isWide() bool { return p.features > MaxColumns }

func checkWidth(loss *family.Loss, columns int, engine Engine) error {
	switch {
	case columns <= MaxColumns:
		return nil
	case engine == ExactEngine:
		return fault.Because(ErrConfig, "%d columns; the exact engine's limit is %d", columns, MaxColumns)
	case !lazy.TakesSparseRows(loss):
		return fault.Because(ErrConfig, "%d columns; %s moves every coefficient at every step, so it cannot take sparse rows, and its limit is %d",
			columns, loss.Name, MaxColumns)
	case columns > MaxSparseColumns:
		return fault.Because(ErrConfig, "%d columns; the limit is %d", columns, MaxSparseColumns)
	}
	return nil
}

// termCount returns the number of coefficients.
func (p *plan) termCount() int {
	if p.terms == nil {
		return p.width()
	}
	return len(p.terms)
}

func (p *plan) termName(j int) string {
	switch feature := j - (p.width() - p.features); {
	case p.terms != nil:
		return p.terms[j]
	case feature < 0:
		return Intercept
	default:
		return rows.ColumnName(nil, feature)
	}
}

func (p *plan) termNames() []string {
	names := make([]string, p.termCount())
	for j := range names {
		names[j] = p.termName(j)
	}
	return names
}

func (p *plan) nameTerms(params []string) {
	c := &p.cfg
	if p.isWide() && len(c.Names) == 0 {
		return
	}
	if c.Names = slices.Clone(c.Names); len(c.Names) == 0 {
		for j := range p.features {
			c.Names = append(c.Names, rows.ColumnName(nil, j))
		}
	}
	if p.terms = c.Names; params != nil {
		p.terms = slices.Clone(params)
	}
	if c.NoIntercept = c.NoIntercept || !p.loss.IsRegression(); !c.NoIntercept {
		p.terms = append([]string{Intercept}, c.Names...)
	}
}

// width is the number of columns in a row, with the intercept's.
func (p *plan) width() int {
	if p.cfg.NoIntercept {
		return p.features
	}
	return p.features + 1
}

func (p *plan) checkSizes() error {
	c, terms := &p.cfg, p.termCount()
	maxPaths, maxBatch := min(MaxPaths, MaxCells/max(1, terms)), min(MaxBatch, MaxCells/max(1, p.width()))
	if p.isWide() {
		maxPaths, maxBatch = MaxCells/MaxColumns, MaxCells/MaxColumns
	}
	switch {
	case len(c.Names) != p.features && p.terms != nil:
		return fault.Because(ErrConfig, "%d Names for %d columns", len(c.Names), p.features)
	case terms == 0:
		return fault.Because(ErrConfig, "the model has no coefficients")
	case c.Paths < 0 || c.Paths > maxPaths:
		return fault.Because(ErrConfig, "Paths is %d; with %d coefficients the limit is %d", c.Paths, terms, maxPaths)
	case c.Batch < 0 || c.Batch > maxBatch:
		return fault.Because(ErrConfig, "Batch is %d; the limit is %d", c.Batch, maxBatch)
	case c.Horizon < 0:
		return fault.Because(ErrConfig, "Horizon is %d", c.Horizon)
	case c.Threads < 0:
		return fault.Because(ErrConfig, "Threads is %d", c.Threads)
	case c.Warmup < 0 || c.Warmup > p.rowsIn(maxHeldBytes):
		return fault.Because(ErrConfig, "Warmup is %d; with %d columns the limit is %d", c.Warmup, p.width(), p.rowsIn(maxHeldBytes))
	case c.Start != nil && (len(c.Start) != terms || !dense.Finite(c.Start...)):
		return fault.Because(ErrConfig, "Start needs %d finite numbers, for %v", terms, p.termNames()[:min(terms, 5)])
	}
	return nil
}

func (p *plan) checkMode() error {
	c, v := &p.cfg, &p.loss.Vector
	switch m := c.Manual; {
	case c.Multiplier < TwoPoint || c.Multiplier > Poisson:
		return fault.Because(ErrConfig, "unknown Multiplier %d", c.Multiplier)
	case c.Engine != ExactEngine && c.Engine != SGDEngine:
		return fault.Because(ErrConfig, "unknown Engine %q", c.Engine)
	case c.Engine == ExactEngine && m != nil:
		return fault.Because(ErrConfig, "Manual gives the steps of the SGD engine, and Engine is the exact one")
	case c.Engine == SGDEngine && m == nil && (c.Batch > 1 || !p.loss.IsRegression() && v.Length == nil):
		return fault.Because(ErrConfig, "self-tuned paths take one row a step, of a regression, a mixture or a component; give Manual")
	case c.Precision == 16:
		return fault.Because(ErrConfig, "Precision is 16, but bfloat16 was removed; use 0 or 32")
	case !slices.Contains([]int{0, 32, 64}, c.Precision):
		return fault.Because(ErrConfig, "Precision is %d, and not 32 or 64", c.Precision)
	case m == nil && p.loss.Lanes != nil:
		return fault.Because(ErrConfig, "a LaneGradient needs Manual; give %s a Gradient for automatic mode", p.loss.Name)
	case m == nil && c.Paths < minPaths:
		return fmt.Errorf("%w: %w: automatic mode needs at least %d, and Paths is %d", ErrConfig, ErrTooFewPaths, minPaths, c.Paths)
	case m == nil:
		return nil
	case !(m.C > 0) || !dense.Finite(m.C):
		return fault.Because(ErrConfig, "Manual.C is %v, and must be positive", m.C)
	case !(m.Alpha > 0.5 && m.Alpha < 1):
		return fault.Because(ErrConfig, "Manual.Alpha is %v, and must lie strictly between 1/2 and 1", m.Alpha)
	case !(m.Radius >= 0) || m.BurnIn < 0:
		return fault.Because(ErrConfig, "Manual.Radius is %v and Manual.BurnIn is %d; neither can be negative", m.Radius, m.BurnIn)
	case p.loss.Shrinks() && v.Disturbance == 0 && !slices.ContainsFunc(c.Start, func(t float64) bool { return t != 0 }):
		return fault.Because(ErrConfig, "%s has a saddle at zero, which no path would leave: give a Start", p.loss.Name)
	case v.Shape == kernel.Clip && v.K == 0:
		return fault.Because(ErrConfig, "manual mode has no warm start to choose the threshold of %s from: give K", p.loss.Name)
	}
	return nil
}

// The sizes of a stream's warm-up. The default is part of a checkpoint's settings.
const (
	// The default has leastWarmup rows, or warmupPerTerm for each coefficient, as far as warmupBytes holds them.
	leastWarmup, warmupPerTerm, warmupBytes = 1 << 13, 200, 256 << 20
	// format1Warmup was leastWarmup in format 1.
	format1Warmup = 1 << 16
	// A stream may hold heldPerWarmup times its warm-up, or leastHeld rows, within half of maxHeldBytes.
	heldPerWarmup, leastHeld, maxHeldBytes = 4, 1 << 18, 1 << 30
)

// rowsIn is the number of held rows that are sure to fit the given memory.
func (p *plan) rowsIn(bytes int) int { return bytes / rows.BytesPerRow(dense.Padded(p.width())) }

func (p *plan) fillDefaults() {
	c := &p.cfg
	if c.Threads = team.SizeFor(c.Threads); c.Start != nil || !p.isWide() {
		c.Start = dense.Vector(p.termCount())
		copy(c.Start, p.given.Start)
	}
	if p.loss.Gradient != nil {
		c.Precision = 64
	} else if p.loss.Lanes != nil {
		c.Precision = p.loss.Lanes.Precision()
	}
	if c.Manual != nil {
		c.Manual = new(*c.Manual)
	}
	if c.Engine == SGDEngine {
		c.Batch, c.Precision = cmp.Or(c.Batch, 1), cmp.Or(c.Precision, 32)
	} else {
		c.Warmup = cmp.Or(c.Warmup, p.defaultWarmup(leastWarmup))
	}
}

func (p *plan) defaultWarmup(least int) int {
	return min(max(least, warmupPerTerm*len(p.terms)), p.rowsIn(warmupBytes))
}

func (p *plan) pickEngine() {
	c := &p.cfg
	p.ops = dense.Algebra{Ops: kernel.For[float64](p.backend)}
	p.rules = rows.Rules{Model: p.loss.Name, Names: c.Names, Outcome: p.loss.Outcome, TakesOffset: p.loss.IsRegression()}
	multipliers := kernel.NewMultipliers(c.Multiplier, c.Seed, c.Paths+1)
	if c.Engine == SGDEngine {
		p.pickPaths(multipliers)
		return
	}
	f := family.New(p.loss, !c.NoIntercept, p.ops.Ops)
	p.exact = &exact.Engine{Family: f, Problem: &newton.Problem{Objective: f, Ops: p.ops, Terms: p.terms},
		Bootstrap: &fold.Bootstrap{Backend: p.backend, Multipliers: multipliers, Paths: c.Paths, Threads: c.Threads, Precision: c.Precision},
		Rules:     p.rules, Features: p.features, Start: c.Start, Threads: c.Threads}
}

func (p *plan) pickPaths(multipliers *kernel.Multipliers) {
	c, m := &p.cfg, cmp.Or(p.cfg.Manual, new(SGD))
	s := paths.Settings{Loss: p.loss, Terms: p.terms, Features: p.features, Intercept: !c.NoIntercept, Start: c.Start,
		Paths: c.Paths, Batch: c.Batch, Precision: c.Precision, Threads: c.Threads, Seed: c.Seed, Law: c.Multiplier,
		Multipliers: multipliers, Backend: p.backend, C: m.C, Alpha: m.Alpha, Radius: m.Radius, BurnIn: m.BurnIn, PerRow: m.PerRow}
	if c.Manual != nil && !p.isWide() {
		p.sgd = &s
	}
	if c.Manual == nil || lazy.TakesSparseRows(&p.loss) {
		if p.lazy = (&lazy.Settings{Settings: s, TermName: p.termName}); c.Manual != nil && p.loss.ActsOnTheta() {
			p.lazy.Precision = 64 // under a ridge the lanes have no anchors
		}
	}
}

func (p *plan) streamSettings() online.Settings {
	warmup := p.cfg.Warmup
	return online.Settings{Engine: p.exact, Warmup: warmup, MaxHeld: max(warmup, min(max(heldPerWarmup*warmup, leastHeld), p.rowsIn(maxHeldBytes/2)))}
}
