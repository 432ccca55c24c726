package bootpath

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/screen"
	"github.com/sgdboot/sgdboot/internal/team"
	"github.com/sgdboot/sgdboot/kernel"
)

// The laws of multipliers. Each has mean 1 and variance 1.
const (
	TwoPoint    = kernel.TwoPoint // the fastest, with the least Monte Carlo noise
	Uniform     = kernel.Uniform
	Exponential = kernel.Exponential
	Poisson     = kernel.Poisson
)

// Limits of size. Anything larger is refused with [ErrConfig].
const (
	MaxColumns = 4096
	MaxPaths   = 1 << 17
	MaxBatch   = 1 << 16
	// MaxCells limits paths times coefficients, and a batch's rows times columns.
	MaxCells = 1 << 25
)

// Intercept is the name of the constant term.
const Intercept = "(Intercept)"

// A Config holds the settings of a fit. The zero value is right for real data.
type Config struct {
	// Names labels the columns of X. The default is x1, x2 and so on.
	Names []string
	// NoIntercept leaves out the constant term that regression models get, as coefficient 0.
	NoIntercept bool

	// Paths is the number of bootstrap paths: 1000 by default. The Monte Carlo
	// error of a standard error is 1/sqrt(2*Paths) of it.
	Paths int
	// Seed selects the multipliers. Equal seeds give equal results.
	Seed uint64
	// Multiplier is their law.
	Multiplier kernel.Law

	// Start is the first value of the coefficients, the intercept included: zero
	// by default. In automatic mode it matters only for choosing among minima.
	Start []float64
	// Manual, if not nil, runs the paper's procedure with these settings.
	Manual *SGD
	// Warmup is the least number of rows that an automatic stream solves exactly
	// before it starts to forget rows. The default is 65536, or 200 for each
	// coefficient if that is more, as far as 256 MB holds them.
	Warmup int

	// Batch is the number of rows in a step. Manual mode's default is one.
	Batch int
	// Precision is that of the paths: 64 or 32. Manual mode's default
	// is 32. Automatic mode picks the fastest that the data allows, and keeps the
	// estimate in float64. A model given by its Gradient always uses 64.
	Precision int
	// Threads is the number of goroutines: GOMAXPROCS by default, and at most 256.
	Threads int
	// Backend names the kernels, as [kernel.Open] does.
	Backend string

	// Progress, if not nil, hears from [Fit] how many of the rows a pass has done.
	// It is called on Fit's own goroutine.
	Progress func(stage string, done, total int)
}

// SGD holds the settings of manual mode. Step n moves by C * n^-Alpha times the
// mean gradient of its rows.
type SGD struct {
	// C is positive, and Alpha lies strictly between 1/2 and 1.
	C, Alpha float64
	// Radius, if positive, keeps only the paths whose last iterate is that near the main path's.
	Radius float64
	// BurnIn is the number of first steps left out of the averages.
	BurnIn int
	// PerRow draws a multiplier for each row of a mini-batch, and not one for
	// the step. Rows that have clusters always take their cluster's.
	PerRow bool
}

// A plan is a checked model and Config, with the defaults filled in. It does not change.
type plan struct {
	Config
	loss Loss
	dense.Algebra
	backend     kernel.Backend
	multipliers *kernel.Multipliers

	features int      // columns of X
	width    int      // columns of a stored row: the intercept's, then X's
	terms    []string // names of the coefficients
}

func newPlan(model Model, features int, cfg Config) (*plan, error) {
	if model == nil {
		return nil, because(ErrConfig, "the model is nil")
	}
	loss, err := model.Loss()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	loss.Name = cmp.Or(loss.Name, "custom")
	if err := loss.check(); err != nil {
		return nil, err
	}
	if features < 0 || max(features, len(loss.Params)) > MaxColumns {
		return nil, because(ErrConfig, "%d columns; the limit is %d", cmp.Or(len(loss.Params), features), MaxColumns)
	}
	p := &plan{Config: cfg, loss: loss, features: features, width: features}
	if p.backend, err = kernel.Open(cfg.Backend); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	p.Ops = kernel.For[float64](p.backend)
	p.nameTerms()
	if err := cmp.Or(p.checkSizes(), p.checkMode()); err != nil {
		return nil, err
	}
	p.fillDefaults()
	return p, nil
}

func (p *plan) nameTerms() {
	p.Names = slices.Clone(p.Names)
	if len(p.Names) == 0 {
		for j := range p.features {
			p.Names = append(p.Names, screen.ColumnName(nil, j))
		}
	}
	p.terms = p.Names
	if p.loss.Gradient != nil {
		p.terms = slices.Clone(p.loss.Params)
	}
	if p.NoIntercept = p.NoIntercept || !p.loss.isRegression(); !p.NoIntercept {
		p.terms, p.width = append([]string{Intercept}, p.Names...), p.features+1
	}
}

func (p *plan) checkSizes() error {
	p.Paths = cmp.Or(p.Paths, 1000)
	switch dim := len(p.terms); {
	case len(p.Names) != p.features:
		return because(ErrConfig, "%d Names for %d columns", len(p.Names), p.features)
	case dim == 0:
		return because(ErrConfig, "the model has no coefficients")
	case p.Paths < 0 || p.Paths > min(MaxPaths, MaxCells/dim):
		return because(ErrConfig, "Paths is %d; with %d coefficients the limit is %d", p.Paths, dim, min(MaxPaths, MaxCells/dim))
	case p.Batch < 0 || p.Batch > min(MaxBatch, MaxCells/max(1, p.width)):
		return because(ErrConfig, "Batch is %d; the limit is %d", p.Batch, min(MaxBatch, MaxCells/max(1, p.width)))
	case p.Threads < 0:
		return because(ErrConfig, "Threads is %d", p.Threads)
	case p.Warmup < 0 || p.Warmup > p.rowsIn(maxHeldBytes):
		return because(ErrConfig, "Warmup is %d; with %d columns the limit is %d", p.Warmup, p.width, p.rowsIn(maxHeldBytes))
	case p.Start != nil && (len(p.Start) != dim || !dense.Finite(p.Start...)):
		return because(ErrConfig, "Start needs %d finite numbers, for %v", dim, p.terms[:min(dim, 5)])
	}
	return nil
}

func (p *plan) checkMode() error {
	switch m := p.Manual; {
	case p.Multiplier < TwoPoint || p.Multiplier > Poisson:
		return because(ErrConfig, "unknown Multiplier %d", p.Multiplier)
	case p.Precision == 16:
		return because(ErrConfig, "Precision is 16, but bfloat16 was removed; use 0 or 32")
	case !slices.Contains([]int{0, 32, 64}, p.Precision):
		return because(ErrConfig, "Precision is %d, and not 32 or 64", p.Precision)
	case m == nil:
		return nil
	case !(m.C > 0) || !dense.Finite(m.C):
		return because(ErrConfig, "Manual.C is %v, and must be positive", m.C)
	case !(m.Alpha > 0.5 && m.Alpha < 1):
		return because(ErrConfig, "Manual.Alpha is %v, and must lie strictly between 1/2 and 1", m.Alpha)
	case !(m.Radius >= 0) || m.BurnIn < 0:
		return because(ErrConfig, "Manual.Radius is %v and Manual.BurnIn is %d; neither can be negative", m.Radius, m.BurnIn)
	case p.loss.shrinks() && p.loss.vector().Disturbance == 0 && !slices.ContainsFunc(p.Start, func(t float64) bool { return t != 0 }):
		return because(ErrConfig, "%s has a saddle at zero, which no path would leave: give a Start", p.loss.Name)
	case p.loss.hasShape(kernel.Clip) && p.loss.Vector.K == 0:
		return because(ErrConfig, "manual mode has no warm start to choose the threshold of %s from: give K", p.loss.Name)
	}
	return nil
}

const (
	warmupBytes  = 256 << 20
	maxHeldBytes = 1 << 30
)

// rowsIn is the number of stored rows that fill the given memory.
func (p *plan) rowsIn(bytes int) int { return bytes / (8 * (dense.Padded(p.width) + 4)) }

// tableRows is the size up to which a table is held in memory.
func (p *plan) tableRows() int {
	return min(max(1<<16, 200*len(p.terms)), p.rowsIn(warmupBytes))
}

func (p *plan) fillDefaults() {
	p.Threads = team.SizeFor(p.Threads)
	p.Start = p.vectorOf(p.Start)
	p.multipliers = kernel.NewMultipliers(p.Multiplier, p.Seed, p.Paths+1)
	if p.loss.Vector != nil {
		p.loss.Vector = new(*p.loss.Vector)
	}
	if p.loss.Gradient != nil {
		p.Precision = 64
	}
	if p.Manual != nil {
		p.Manual = new(*p.Manual)
		p.Batch, p.Precision = cmp.Or(p.Batch, 1), cmp.Or(p.Precision, 32)
	} else {
		p.Warmup = cmp.Or(p.Warmup, p.tableRows())
	}
}

// vectorOf copies coefficients into a padded vector.
func (p *plan) vectorOf(theta []float64) []float64 {
	v := dense.Vector(len(p.terms))
	copy(v, theta)
	return v
}

// firstFeature is the index of X's first column in a stored row.
func (p *plan) firstFeature() int { return p.width - p.features }

// blockRows is the number of rows that are prepared together: whole steps, and
// few enough to stay in cache.
func (p *plan) blockRows() int {
	batch := max(1, p.Batch)
	return max(1, 256/batch) * batch
}
