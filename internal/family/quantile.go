package family

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// quantile is the family of quantile regression. Its score is a step function,
// which Newton's method cannot use. So it minimises the loss with a sigmoid in
// place of the step, at narrower and narrower smoothing. It then estimates the
// curvature, which is the density of the residuals at zero, with a kernel.
//
// That curvature sits on the few rows near the fit, and says nothing of how
// much a row pulls the fit to itself. Leverage is therefore that of least
// squares on the weighted rows, whose information is the ScoreSquares.
type quantile struct {
	index
	tau float64
}

func newQuantile(common base) *quantile {
	f := &quantile{*newIndex(common), common.loss.Vector.Target}
	f.traits.Smooth, f.traits.Link = false, false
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

func (f *quantile) Start(p *Point, sample *rows.Block) error {
	err := f.startAtMedian(p, sample)
	p.Sparsity = 4 * p.Scale // about right for the middle of a bell-shaped density
	f.restart(&p.Tuning, firstSmoothing*p.Sparsity)
	return err
}

func (f *quantile) restart(t *Tuning, smoothing float64) {
	t.Smoothing, t.Bandwidth, t.Spread, t.LastNearKink, t.Rounds = smoothing, 0, dense.Matrix{}, 0, 0
}

// Resume smooths a table's rows over a part of the sample's standard error, which is how far the solution will move.
func (f *quantile) Resume(t *Tuning, forgotten bool) {
	if forgotten {
		f.restart(t, streamSmoothing*t.Sparsity)
	} else {
		f.restart(t, t.Bandwidth/4)
	}
}

func (f *quantile) ForSample(t Tuning) Tuning {
	f.restart(&t, streamSmoothing*t.Sparsity)
	return t
}

func (f *quantile) NewTotals(rank int, t *Tuning) *Totals { return NewTotals(rank, t.Bandwidth > 0) }
func (f *quantile) Information(t *Totals) dense.Matrix    { return t.ScoreSquares }

// MaxDF counts the rows within a bandwidth of the quantile. The density is as noisy as a variance from that many.
func (f *quantile) MaxDF(rows float64, rank int) float64 {
	return min(rows-float64(rank), math.Sqrt(f.tau*(1-f.tau)*rows*float64(rank)))
}

func (f *quantile) evaluate(e *Evaluator) {
	f.project(e)
	f.ops.Div(e.Score, e.argument, e.repeated(e.at.Smoothing))
	f.ops.Sigmoid(e.Score, e.Score)
	f.setDensity(e)
	f.ops.Sub(e.Score, e.Score, e.repeated(f.tau))
	f.weigh(e)
	// The score's variance is known, which is steadier than its square.
	f.ops.Mul(e.Noise, e.Weight, e.Weight)
	f.ops.Mul(e.Noise, e.Noise, e.repeated(f.loss.Vector.Gain*f.loss.Vector.Gain*f.tau*(1-f.tau)))
	e.Information = e.Noise
	f.ops.Mul(e.Trace, e.Information, e.SquaredNorm)
}

// setDensity sets the Curvature to a logistic kernel of the residuals. e.Score holds the smoothed step.
func (f *quantile) setDensity(e *Evaluator) {
	width, step, tail := e.a, e.Score, searchTail
	if e.at.Bandwidth == 0 {
		dense.Fill(width, e.at.Smoothing)
	} else {
		f.setBandwidths(e, width)
		step, tail = e.b, densityTail
		f.ops.Div(step, e.argument, width)
		f.ops.Sigmoid(step, step)
	}
	// The density is step (1 - step) / width + tail / (|residual| + width).
	f.ops.Sub(e.Curvature, dense.One, step)
	f.ops.Mul(e.Curvature, e.Curvature, step)
	f.ops.Div(e.Curvature, e.Curvature, width)
	f.ops.Mul(e.c, e.argument, dense.MinusOne)
	f.ops.Max(e.c, e.c, e.argument)
	f.ops.Add(e.c, e.c, width)
	f.ops.Div(e.c, e.repeated(tail), e.c)
	f.ops.Add(e.Curvature, e.Curvature, e.c)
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

func (f *quantile) addForTuning(e *Evaluator, t *Totals) {
	f.index.addForTuning(e, t)
	count, reach := 0, kinkReach*e.at.Smoothing
	for _, residual := range e.argument {
		if math.Abs(residual) <= reach {
			count++
		}
	}
	t.NearKink += float64(count)
}

func (f *quantile) Tune(t *Tuning, p *Progress) (Action, error) {
	if t.Bandwidth > 0 {
		return f.refineBandwidth(t, p)
	}
	n, rank, near := p.Totals.Rows, float64(p.Basis.Cols), p.Totals.NearKink
	// The smoothed loss is solved when the step would move the rows near the kink by a small part of the smoothing.
	solved := p.Decrement <= t.Smoothing*(0.1+1e-3*near)*p.Totals.Weight/n
	if !solved && !p.StepIsRounding {
		return Step, nil
	}
	if enoughForDensity := min(n/2, 3*math.Sqrt(rank*n)); p.HeldRows == n && near >= enoughForDensity {
		t.Sparsity = 2 * kinkReach * t.Smoothing * n / near
	}
	// Smoothing over half a percent of the rows moves an estimate by 0.03 standard
	// errors. A table in memory goes further, since its passes are cheap.
	narrow := t.Smoothing <= narrowSmoothing*t.Scale
	fewNearKink := near <= 1.5*rank+min(0.005*n, 10*math.Sqrt(rank*n))
	tiedAtKink := near > t.LastNearKink/2 && near < p.HeldRows/2
	t.LastNearKink = near
	if found := fewNearKink && (narrow || p.Polishing) || tiedAtKink && narrow; !found && t.Smoothing > collapsed*t.Scale {
		t.Smoothing /= narrowing
		return Remeasure, nil
	}
	if !fewNearKink && near > rank+hallSheather(f.tau, n)*n {
		return Stop, fault.Because(fault.ErrMassPoint,
			"%.0f of %.0f rows lie exactly on the fitted quantile %g, so it has no standard error; try another quantile", near, n, f.tau)
	}
	t.Bandwidth = math.Sqrt(f.tau*(1-f.tau)*rank/n) * t.Sparsity
	return Remeasure, nil
}

// hallSheather is Hall and Sheather's bandwidth for 95% intervals, as a probability.
func hallSheather(tau, n float64) float64 {
	z, q := distuv.UnitNormal.Quantile(0.975), distuv.UnitNormal.Quantile(tau)
	density := distuv.UnitNormal.Prob(q)
	return math.Cbrt(z * z * 1.5 * density * density / (2*q*q + 1) / n)
}

// refineBandwidth gives each row the standard error of its own fitted value as
// bandwidth, and repeats until that agrees with the curvature that it gives.
// One bandwidth for all would be too narrow for a small level with a thin tail.
func (f *quantile) refineBandwidth(t *Tuning, p *Progress) (Action, error) {
	settled := t.Rounds > 0 && p.Drift < settledDrift
	if t.Rounds++; t.Rounds == maxBandwidthRounds && p.Growth >= settledDrift {
		return Stop, fault.Because(fault.ErrMassPoint, "along %s, too many rows lie exactly on the fitted quantile or too few beyond it", p.LeadingTerms(p.Grown))
	}
	const noiseFloor = 1e-12 // a penalty identifies directions that have no noise
	squares := dense.Shifted(p.Totals.ScoreSquares, noiseFloor*p.Totals.Noise)
	root, ok := f.ops.InverseRoot(squares)
	if !ok || !p.Definite {
		return Stop, fault.Because(fault.ErrNoMinimum, "the density at the quantile cannot be estimated along %s", p.LeadingTerms(p.Grown))
	}
	t.Spread = dense.Scaled(1/p.Totals.Weight, f.ops.Product(p.Basis, f.ops.Product(squares, root)))
	if settled || t.Rounds == maxBandwidthRounds {
		return Stop, nil
	}
	return Remeasure, nil
}
