package online

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// What a row may do and still be forgotten. Its family limits its leverage.
const (
	// maxNoiseShare is its part in the variance of the whole fit.
	maxNoiseShare = 0.1
	// Under a link, the curvature changes with u. So the standard error of the row's
	// u must be under maxLinkError, and its own effect on u under maxLinkEffect.
	maxLinkError, maxLinkEffect = 0.2, 0.1
)

// limits tell ordinary rows from those to hold, and measure a row's importance.
type limits struct {
	// none lets every row pass.
	none bool
	// These bound a row's Trace, its Noise times |z|², its |z|², and the product of the last two.
	trace, noise, squaredNorm, squaredEffect float64
	// A row's importance is a third each of its shares of the rows, the information and the noise.
	perRow, perTrace, perNoise float64
	// A step changes only for rows near it. If focus is positive, the last third goes to residuals within about that size.
	focus float64
}

// setLimits sets them to the given multiple of the usual ones.
func (s *Stage) setLimits(raised float64) {
	const noNoise = 1e-300
	traits, counts, rank := s.engine.Family.Traits(), &s.solver.Counts, s.solver.Point.Rank()
	noise := s.coordinates.Noise(counts) + noNoise
	s.limits = limits{trace: raised * traits.MaxLeverage * counts.Weight, noise: raised * maxNoiseShare * noise,
		squaredNorm: math.MaxFloat64, squaredEffect: math.Inf(1), perRow: 1 / (3 * counts.Rows), perNoise: 1 / (3 * noise)}
	if traits.Shares == family.AlongRow {
		s.limits.perTrace = 1 / (3 * counts.Weight * float64(rank))
	}
	if !traits.Smooth {
		const resolutions = 4 // covers the usual moves
		ramp := s.ramp()
		s.limits.focus = resolutions*ramp.Resolution + ramp.HalfWidth
		s.limits.perNoise /= min(1, math.Pi/2*ramp.Mass*s.limits.focus/ramp.Resolution)
	}
	if traits.Link {
		dispersion := max(counts.Dispersion(rank), traits.MinDispersion, noNoise)
		s.limits.squaredNorm = raised * maxLinkError * maxLinkError * counts.Weight / dispersion
		effect := raised * maxLinkEffect * counts.Weight
		s.limits.squaredEffect = effect * effect
	}
}

// allow is false for NaN.
func (l *limits) allow(trace, noise, squaredNorm float64) bool {
	return trace <= l.trace && noise <= l.noise && squaredNorm <= l.squaredNorm && noise*squaredNorm <= l.squaredEffect
}

// A meter measures one block at a stage, on any goroutine.
type meter struct {
	ops       dense.Algebra
	evaluator *family.Evaluator
	folder    *fold.Folder
	// coordinates are those that totals was made for.
	coordinates *family.Coordinates
	limits      *limits

	// totals and importance are those of the block's ordinary rows. heldRows lists the others, in order.
	totals     *family.Totals
	importance float64
	heldRows   []int
	// If the stage has bins, placed is where the rows' features go.
	placed   placement
	features dense.Matrix

	noise   []float64
	holdRow func(int)
}

// maxMeterBytes limits the memory of a stream's meters.
const maxMeterBytes = 64 << 20

// meterBytes counts three square matrices and four blocks.
func meterBytes(terms, blockRows int) int { return 8 * dense.Padded(terms) * (3*terms + 4*blockRows) }

func newMeter(e *exact.Engine, blockRows int) *meter {
	b := &meter{ops: e.Ops(), evaluator: family.NewEvaluator(e.Family, e.Ops(), len(e.Problem.Terms), blockRows),
		heldRows: make([]int, 0, 2*blockRows), noise: make([]float64, blockRows)}
	b.folder = fold.NewFolder(b.evaluator, e.Family.Traits().Shares, e.Bootstrap, blockRows)
	b.holdRow = func(i int) { b.heldRows = append(b.heldRows, i) }
	return b
}

func (b *meter) measure(s *Stage, at *family.Coordinates, block rows.Block) {
	e := b.evaluator
	if b.coordinates != at {
		b.coordinates, b.limits, b.totals = at, &s.limits, s.newTotals()
		e.SetCoordinates(at)
	}
	e.Evaluate(block)
	if b.heldRows = b.heldRows[:0]; !b.limits.none {
		s.watch.EachNovel(e, b.holdRow)
		b.findUnusual()
	}
	slices.Sort(b.heldRows)
	b.heldRows = slices.Compact(b.heldRows)
	e.LeaveOut(b.heldRows)
	b.totals.Clear()
	e.AddTo(b.totals, true)
	b.totals.Rows -= float64(len(b.heldRows))
	b.importance = b.limits.perRow*b.totals.Rows + b.limits.perTrace*floats.Sum(e.Trace) + b.limits.perNoise*b.totals.Noise
	if b.limits.focus > 0 {
		b.importance = 0
		for i := range block.Len() {
			b.importance += b.importanceOf(i)
		}
	}
	if s.bins != nil {
		s.bins.place(&b.placed, e.Residuals())
		b.features = featuresOf(e.Z, b.features)
	}
	b.folder.SetPlan(&s.plan)
	b.folder.Prepare()
}

// findUnusual adds to heldRows those that exceed a limit.
func (b *meter) findUnusual() {
	e := b.evaluator
	noise, slack := b.noise[:len(e.Noise)], e.Slack()
	b.ops.Mul(noise, e.Noise, e.SquaredNorm)
	if b.limits.allow(slack*b.ops.Largest(e.Trace), slack*b.ops.Largest(noise), slack*e.MaxSquaredNorm()) {
		return
	}
	e.WhitenNorms()
	for i, norm := range e.SquaredNorm {
		if !b.limits.allow(e.Trace[i], e.Noise[i]*norm, norm) {
			b.holdRow(i)
		}
	}
}

func (b *meter) importanceOf(i int) float64 { return b.limits.importanceOf(b.evaluator, i) }

// importanceOf returns that of row i of e's block, which is zero if it was held.
func (l *limits) importanceOf(e *family.Evaluator, i int) float64 {
	if e.Weight[i] == 0 {
		return 0
	}
	noise := l.perNoise * e.Noise[i] * e.SquaredNorm[i]
	if l.focus > 0 {
		distance := e.Residuals()[i] / l.focus
		noise /= (1 + distance*distance) * (1 + distance*distance)
	}
	return l.perRow + l.perTrace*e.Trace[i] + noise
}
