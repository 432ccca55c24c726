package family

import (
	"math"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// quantile is the family of quantile regression. Its score is a step function,
// which Newton's method cannot use. So it minimises the loss with a sigmoid in
// place of the step, at narrower and narrower smoothing. It then estimates the
// curvature, which is the density of the residuals at zero, with a kernel.
//
// A rounded outcome is taken to lie evenly over its step h, which gives the interpolated
// quantile of grouped data. The step function then becomes the ramp clip((u - y)/h + 1/2, 0, 1).
//
// The curvature sits on the few rows near the fit, and says nothing of how
// much a row pulls the fit to itself. Leverage is therefore that of least
// squares on the weighted rows, whose information is the ScoreSquares.
type quantile struct {
	index
	tau float64
}

func newQuantile(common base) *quantile {
	f := &quantile{*newIndex(common), common.loss.Vector.Target}
	f.traits.Smooth, f.traits.Link, f.traits.HasRamp = false, false, true
	// This leaves about ten rows beyond the quantile in the row's direction.
	f.traits.MaxLeverage = 0.1 * f.tau * (1 - f.tau)
	return f
}

const (
	// kinkReach is how many widths of smoothing from zero a residual counts as near the kink.
	kinkReach = 6
	// A kernel's tail, over the residual's size, keeps the Hessian definite where no
	// row is near the kink. The search needs more of it than the last estimate can bear.
	searchTail, densityTail = 5e-3, 1e-4

	// Smoothings to start from, as shares of the sparsity: on new rows, and
	// on a stream, whose held rows are too few for a narrower one.
	firstSmoothing, streamSmoothing = 0.25, 0.1
	// narrowSmoothing, as a share of the residuals' scale, is as far as a table in memory goes.
	narrowSmoothing = 1e-4

	// maxBandwidthRounds limits the updates of the bandwidth. Three or four are usual.
	maxBandwidthRounds = 10
	// settledDrift is a change in the density between rounds that is within its own noise.
	// Ties make each round's density larger than the last, and a few are not worth following.
	settledDrift = 1.3
)

func (f *quantile) NewTotals(rank int, t *Tuning) *Totals { return NewTotals(rank, t.Bandwidth > 0) }
func (f *quantile) Information(t *Totals) dense.Matrix    { return t.ScoreSquares }

// MaxDF counts the rows within a bandwidth of the quantile. The density is as noisy as a variance from that many.
func (f *quantile) MaxDF(rows float64, rank int) float64 {
	return min(rows-float64(rank), math.Sqrt(f.tau*(1-f.tau)*rows*float64(rank)))
}

// Judge treats the rows behind a combination as a table of their own, with their share of the coefficients.
func (f *quantile) Judge(t *Tuning, s Support) (maxDF float64, why string) {
	const (
		// With less than one row to expect beyond the quantile, the fit is only the most extreme row, whatever tau is.
		leastBeyond = 0.95
		// The slope of a normal column rests on a third of the rows, and MaxDF allows for that.
		usualConcentration = 3
	)
	variance := f.tau * (1 - f.tau)
	if s.Rows*min(f.tau, 1-f.tau) < leastBeyond {
		return 0, "too few of its rows lie in the tail beyond the quantile"
	}
	// The standard errors differ by the sparsity. One that the smoothing spans is that of an atom.
	if s.SE < s.DesignSE*f.loss.Vector.Gain*variance*2*kinkReach*t.Smoothing {
		return 0, "its rows lie exactly on the fitted quantile, which is a mass point"
	}
	share := min(1, usualConcentration*s.Rows/s.AllRows)
	return max(1, math.Sqrt(variance*share*s.AllRows*max(1, share*s.Rank))), ""
}

func (f *quantile) evaluate(e *Evaluator) {
	f.project(e)
	if e.at.Grid > 0 {
		f.setRamp(e)
	} else {
		f.ops.Div(e.Score, e.argument, e.repeated(e.at.Smoothing))
		f.ops.Sigmoid(e.Score, e.Score)
	}
	f.setDensity(e)
	f.ops.Sub(e.Score, e.Score, e.repeated(f.tau))
	f.weigh(e)
	// The score's variance is known, which is steadier than its square.
	f.ops.Mul(e.Noise, e.Weight, e.Weight)
	f.ops.Mul(e.Noise, e.Noise, e.repeated(f.loss.Vector.Gain*f.loss.Vector.Gain*f.tau*(1-f.tau)))
	e.Information = e.Noise
	f.ops.Mul(e.Trace, e.Information, e.SquaredNorm)
}

// setRamp sets the Score to the mean of the smoothed step over one step of the grid. With
// softplus(t) = max(t, 0) + log(1 + exp(-|t|)), that is the ramp, and a rounding of each of its two corners.
func (f *quantile) setRamp(e *Evaluator) {
	grid, smoothing := e.at.Grid, e.at.Smoothing
	for corner, into := range [...][]float64{e.a, e.b} {
		f.ops.Add(into, e.argument, e.repeated((0.5-float64(corner))*grid))
		f.setMagnitudes(e.c, into)
		f.ops.Div(into, e.c, e.repeated(-smoothing))
		f.ops.Exp(into, into)
		f.ops.Add(into, into, dense.One)
	}
	f.ops.Div(e.a, e.a, e.b)
	f.ops.Log(e.a, e.a)
	f.ops.Mul(e.a, e.a, e.repeated(smoothing))
	f.ops.Min(e.Score, e.argument, e.repeated(grid/2))
	f.ops.Max(e.Score, e.Score, e.repeated(-grid/2))
	f.ops.Add(e.Score, e.Score, e.a)
	f.ops.Div(e.Score, e.Score, e.repeated(grid))
	f.ops.Add(e.Score, e.Score, e.repeated(0.5))
}

func (f *quantile) setMagnitudes(dst, values []float64) {
	f.ops.Mul(dst, values, dense.MinusOne)
	f.ops.Max(dst, dst, values)
}

// setDensity sets the Curvature to a logistic kernel of the residuals. e.Score holds the smoothed step.
func (f *quantile) setDensity(e *Evaluator) {
	width, size, grid, tail := e.a, e.c, e.at.Grid, searchTail
	if e.at.Bandwidth == 0 {
		dense.Fill(width, e.at.Smoothing)
	} else {
		f.setBandwidths(e, width)
		tail = densityTail
	}
	f.setMagnitudes(size, e.argument)
	// below sets dst to the kernel's mass below the given distance from each residual.
	below := func(dst []float64, distance float64) {
		f.ops.Sub(dst, e.repeated(distance), size)
		f.ops.Div(dst, dst, width)
		f.ops.Sigmoid(dst, dst)
	}
	if step := e.Score; grid > 0 {
		below(e.Curvature, grid/2)
		below(e.b, -grid/2)
		f.ops.Sub(e.Curvature, e.Curvature, e.b)
		f.ops.Div(e.Curvature, e.Curvature, e.repeated(grid))
		f.ops.Add(width, width, e.repeated(grid))
	} else {
		if e.at.Bandwidth > 0 {
			step = e.b
			below(step, 0)
		}
		f.ops.Sub(e.Curvature, dense.One, step)
		f.ops.Mul(e.Curvature, e.Curvature, step)
		f.ops.Div(e.Curvature, e.Curvature, width)
	}
	// The tail is tail / (|residual| + width).
	f.ops.Add(size, size, width)
	f.ops.Div(size, e.repeated(tail), size)
	f.ops.Add(e.Curvature, e.Curvature, size)
}

func (f *quantile) setBandwidths(e *Evaluator, width []float64) {
	if e.at.spread.Cols == 0 {
		dense.Fill(width, e.at.Bandwidth)
		return
	}
	const leastWidth = 1e-150 // keeps a row of zeros from dividing by zero
	products := dense.Wide(e.Products(e.at.spread))
	f.ops.Dots(width, 1, products, products)
	f.ops.Sqrt(width, width)
	f.ops.Add(width, width, e.repeated(leastWidth))
}
