package bootpath

import "github.com/sgdboot/sgdboot/kernel"

// The laws of multipliers. Each has mean 1 and variance 1.
const (
	TwoPoint    = kernel.TwoPoint // the fastest, with the least Monte Carlo noise
	Uniform     = kernel.Uniform
	Exponential = kernel.Exponential
	Poisson     = kernel.Poisson
)

// Limits of size. Anything larger is refused with [ErrConfig].
const (
	// MaxColumns limits the exact engine, and models that move every coefficient at every step.
	MaxColumns = 4096
	// MaxSparseColumns limits the others. The columns that are seen, times the paths, are limited to about 2^29.
	MaxSparseColumns = 1 << 22
	MaxPaths         = 1 << 17
	MaxBatch         = 1 << 16
	// MaxCells limits paths times coefficients, and a batch's rows times columns.
	MaxCells = 1 << 25
)

// An Engine is a way to fit a model and make its replicates.
type Engine string

// The engines.
const (
	// ExactEngine solves by Newton's method, and computes what the paths tend to. A row costs the square of its width.
	ExactEngine Engine = "exact"
	// SGDEngine moves every path by every row, in one pass. A row costs its values that are not zero, times the paths.
	// Without [Config.Manual] it tunes its own steps, and its intervals hold on average over the coefficients.
	SGDEngine Engine = "sgd"
)

// Intercept is the name of the constant term.
const Intercept = "(Intercept)"

// A Config holds the settings of a fit. The zero value is right for real data.
type Config struct {
	// Names labels the columns of X. The default is x1, x2 and so on.
	Names []string
	// NoIntercept leaves out the constant term that regression models get, as coefficient 0.
	NoIntercept bool

	// Engine, if empty, is the SGD engine with Manual or with over MaxColumns columns, and otherwise the exact one.
	Engine Engine

	// Paths is the number of bootstrap paths: 1000 by default, or 255 with over MaxColumns columns.
	// In manual mode, the
	// Monte Carlo error of a standard error is 1/sqrt(2*Paths) of it. In automatic
	// mode, only the replicates and the intervals that come from them depend on it.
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
	// before it starts to forget rows. The default is 8192, or 200 for each
	// coefficient if that is more, as far as 256 MB holds them.
	Warmup int

	// Horizon is the number of rows near which [Sequential] intervals are narrowest: 100,000 by
	// default. They hold before and after it too. Choose it before the first look, and keep it.
	Horizon int64

	// Batch is the number of rows in a step of manual mode: one by default. Automatic mode takes no steps.
	Batch int
	// Precision is that of the paths: 32 or 64. Manual mode's default is 32.
	// Automatic mode uses it for the replicates alone, and by default takes 32 only
	// where that saves time and costs no accuracy. A model given by its Gradient always uses 64,
	// and one given by a [LaneFunc] uses the function's.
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
