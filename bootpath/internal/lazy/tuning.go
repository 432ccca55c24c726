package lazy

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/kernel"
)

// This file holds the steps that tune themselves.

const (
	// A column's step is stepScale / (priorInformation + information)^stepPower, in units of its own x².
	// The power is near a half, so that weak directions keep moving, and averaging removes the noise.
	stepScale, priorInformation, stepPower = 0.5, 4, 0.6
	// maxRowStep limits how much of its own residual a row may remove. A multiplier of 2 then removes no more than all.
	maxRowStep = 0.5
	// maxRowMove limits how far a row moves its own u in any lane, under a log link. One lane's overshoot would grow without end.
	maxRowMove = 2
	// firstScatter is that of the scattered lanes, in units of u. It is small, so that their response can be rescaled.
	firstScatter = 0.1
	// A column that is not zero in denseShare of the first rows is centred, which is all the preconditioning that costs nothing.
	denseShare = 0.5
)

// tuning holds what the first rows decide.
type tuning struct {
	// k is the score's parameter, and curvature is that of a typical row, or 1 if u has a natural unit.
	k, curvature float64
	// spread is the scatter in the outcome's units.
	spread float64
}

// tune chooses the start and the units from the first rows.
func (p *Paths) tune() error {
	s, loss := p.settings, &p.settings.Loss
	p.chooseEveryRow()
	f := family.New(*loss, s.Intercept, p.ops)
	p.tuning = tuning{k: loss.Vector.K, curvature: 1, spread: firstScatter}
	switch traits := f.Traits(); {
	case loss.Shrinks():
		return p.startShrinking(f)
	case traits.Link && s.Intercept && p.columns[0].anchor == 0:
		at := family.Point{Theta: dense.Vector(1), WeightScale: 1}
		if err := f.Start(&at, &p.pending.Block); err != nil {
			return err
		}
		p.columns[0].anchor = at.Theta[0] + p.startForEvents()
	case !traits.Link:
		p.startOnOutcome()
	}
	for slot := range p.columns[:p.everyRow] {
		p.columns[0].anchor += p.columns[slot].centre * p.columns[slot].anchor
	}
	if s.Intercept {
		p.columns[0].start = p.columns[0].anchor
	}
	return nil
}

// startForEvents returns what the first rows' share of events adds to a family's own start. Steps would be slow to reach a rare one.
func (p *Paths) startForEvents() float64 {
	in, v, events := &p.pending, &p.settings.Loss.Vector, 0.0
	for i, y := range in.Y {
		events += max(0, y) * in.Weight[i]
	}
	n := float64(in.Len())
	share := (events*n/floats.Sum(in.Weight) + 0.5) / (n + 1) // half an event keeps it finite
	switch {
	case v.Shape == kernel.Sigmoid && share < 1:
		return math.Log(share/(1-share)) / v.K
	case v.Shape == kernel.Exp && events == 0:
		return math.Log(share)
	}
	return 0
}

// chooseEveryRow gives slots to the columns that are centred, or to all if the loss moves all at every step.
func (p *Paths) chooseEveryRow() {
	s, x, n := p.settings, &p.pendingX, float64(p.pending.Len())
	for term := 0; term < s.terms() && !TakesSparseRows(&s.Loss); term++ {
		p.slotOf(term)
	}
	type total struct{ count, sum float64 }
	totals, dense := map[int32]total{}, []int32(nil)
	for k, feature := range x.Indices {
		totals[feature] = total{totals[feature].count + 1, totals[feature].sum + x.Values[k]}
	}
	for feature, t := range totals {
		if t.count > denseShare*n && s.Intercept {
			dense = append(dense, feature)
		}
	}
	slices.Sort(dense)
	for _, feature := range dense {
		slot := p.slotOf(int(feature) + 1)
		p.columns[slot].centre = totals[feature].sum / n
	}
	p.everyRow = len(p.columns)
}

// startOnOutcome starts the intercept at the outcome's median, and takes the units from its spread.
func (p *Paths) startOnOutcome() {
	s, in, v := p.settings, &p.pending, &p.settings.Loss.Vector
	residuals, share := floats.SubTo(make([]float64, in.Len()), in.Y, in.Offset), 0.5
	if v.Shape == kernel.Positive {
		share = v.Target
	}
	slices.Sort(residuals)
	at := func(share float64) float64 { return residuals[int(share*float64(len(residuals)-1))] }
	if s.Intercept && p.columns[0].anchor == 0 {
		p.columns[0].anchor = at(share)
	}
	// These are the quartiles' and the extremes' distances for a normal outcome, in deviations.
	const quartiles, extremes = 1.349, 5
	deviation := (at(0.75) - at(0.25)) / quartiles
	if deviation == 0 {
		deviation = (at(1) - at(0)) / extremes
	}
	if deviation == 0 {
		deviation = max(1, math.Abs(at(0.5)))
	}
	p.tuning.spread *= deviation
	switch {
	case v.Shape == kernel.Positive:
		const densityPerTail = 0.8 // that of a normal outcome at its median, and too low further out, where steps should be long
		p.tuning.curvature = v.Gain * densityPerTail * min(share, 1-share) / deviation
		// Lanes never quite meet under a score that jumps, and rescaling a small scatter would magnify that noise.
		const wider = 3
		p.tuning.spread *= wider
	case s.Loss.Score != nil:
		const across = 2 // deviations, over which any kink is smoothed
		p.tuning.curvature = math.Abs(p.slopeOfScore(at(0.5), at(0.5), across*deviation))
	default:
		p.tuning.curvature = math.Abs(v.Gain)
	}
	if v.Shape == kernel.Clip && v.K == 0 {
		p.tuning.k = huberThreshold * deviation
	}
	if !(p.tuning.curvature > 0) || !dense.Finite(p.tuning.curvature) {
		p.tuning.curvature = 1
	}
}

// huberThreshold, in deviations, keeps 95% efficiency.
const huberThreshold = 1.345

// startShrinking starts a mixture or a component on the leading axis of the first rows, on the side of the user's start.
func (p *Paths) startShrinking(f family.Family) error {
	in := p.pending.Block
	in.Sparse = p.pendingX
	in.Sparse.Columns = p.settings.Features
	sample, at := in.Densified(new([]float64)), family.Point{Theta: dense.Vector(len(p.columns)), WeightScale: float64(in.Len()) / floats.Sum(in.Weight)}
	copy(at.Theta, p.settings.Start)
	if err := f.Start(&at, &sample); err != nil {
		return err
	}
	v, shrinkage := &p.settings.Loss.Vector, 0.0
	for i := range sample.Len() {
		u := floats.Dot(sample.X.Row(i), at.Theta)
		shrinkage += math.Abs(v.Shrink+v.ShrinkSquare*u*u) / float64(sample.Len())
	}
	for slot, t := range at.Theta {
		p.columns[slot].anchor, p.columns[slot].start = t, t
	}
	p.tuning.curvature = max(shrinkage, 1/rows.Largest)
	return nil
}

func (p *Paths) slopeOfScore(u, y, reach float64) float64 {
	p.probe = [2]float64{u - reach, u + reach}
	p.settings.Loss.Score(p.probe[:], y)
	return (p.probe[1] - p.probe[0]) / (2 * reach)
}

// curvatureAt returns that of a row of weight one, and a bound that holds nearby too.
func (p *Paths) curvatureAt(u, y float64) (curvature, bound float64) {
	switch v := &p.settings.Loss.Vector; {
	case p.settings.Loss.Shrinks():
		return 0, math.Abs(v.Gain) * max(1, v.K/4)
	case v.Shape == kernel.Sigmoid:
		tail := math.Exp(-math.Abs(v.K * u))
		return v.Gain * v.K * tail / ((1 + tail) * (1 + tail)), v.Gain * v.K / 4
	case v.Shape == kernel.Exp:
		const maxExponent = 240
		mean := v.Gain * math.Exp(min(u, maxExponent))
		return mean, mean
	case p.settings.Loss.Score != nil && p.settings.Loss.Outcome != rows.Real:
		const reach = 0.5 // of the natural unit of u
		curvature = math.Abs(p.slopeOfScore(u, y, reach))
		return curvature, curvature
	}
	return p.tuning.curvature, p.tuning.curvature
}

// setTunedSteps gives each entry its column's step, at the curvature that the anchors give.
func (p *Paths) setTunedSteps() {
	b, loss := &p.block, &p.settings.Loss
	b.k, p.units, p.bounds = p.tuning.k, resized(p.units, len(b.x)), resized(p.bounds, len(b.y))
	if loss.ActsOnTheta() {
		b.pull, b.anchors = resized(b.pull, len(b.x)), resized(b.anchors, len(b.x))
	}
	for i, weight := range b.rate {
		for entry := b.starts[i]; entry < b.starts[i+1]; entry++ {
			c := p.touch(i, entry)
			// Each iterate weighs as much as its number.
			b.earlier[entry], p.units[entry] = c.count*(c.count-1)/2, p.tuning.curvature*(c.squares+c.size*c.size)/(c.count+1)
			if c.lastRow = float64(p.rows + int64(i) + 1); loss.ActsOnTheta() {
				b.pull[entry], b.anchors[entry] = p.pullOn(c), c.anchor
			}
		}
		var curvature float64
		curvature, p.bounds[i] = p.curvatureAt(b.shift[i], b.y[i])
		for entry := b.starts[i]; entry < b.starts[i+1]; entry++ {
			c, gained := &p.columns[b.slots[entry]], curvature*b.x[entry]*b.x[entry]
			if loss.Shrinks() {
				gained, p.units[entry] = p.tuning.curvature, p.tuning.curvature
			} else if loss.ActsOnTheta() {
				gained, p.units[entry] = gained+b.pull[entry], p.units[entry]+b.pull[entry]
			}
			c.information, p.units[entry] = c.information+weight*gained, max(p.units[entry], leastUnit)
			b.step[entry] = priorInformation + c.information/p.units[entry]
		}
	}
	p.power(b.step, -stepPower)
	p.limitSteps()
}

// leastUnit keeps a step within the range of float32.
const leastUnit = 1e-30

// pullOn returns the rate of the penalty for a row that touches a column. It stands for the rows between too.
func (p *Paths) pullOn(c *column) float64 {
	switch loss := &p.settings.Loss; {
	case loss.Shrinks():
		return 1
	case c.term == 0 && p.settings.Intercept:
		return 0
	default:
		return loss.Penalty.Rate * c.lastRow / c.count
	}
}

// limitSteps puts the steps in their columns' units, and shortens those of a row that would overshoot.
func (p *Paths) limitSteps() {
	b, loss := &p.block, &p.settings.Loss
	unbounded := loss.Vector.Shape == kernel.Exp || loss.Score != nil && loss.Outcome != rows.Real
	b.limit = b.limit[:0]
	for i, bound := range p.bounds {
		effect := 0.0
		for entry := b.starts[i]; entry < b.starts[i+1]; entry++ {
			b.step[entry] *= stepScale / p.units[entry]
			effect += b.step[entry] * b.x[entry] * b.x[entry]
		}
		if b.rate[i] /= max(1, b.rate[i]*bound*effect/maxRowStep); unbounded {
			b.limit = append(b.limit, maxRowMove/max(effect, leastUnit))
		}
	}
}
