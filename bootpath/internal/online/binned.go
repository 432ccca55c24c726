package online

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
)

// A binned estimate follows a score with kinks from a stage's point to another. Witnesses alone
// would be far too noisy, since few of them cross a kink. But the bins give the regression on the
// features of any function of the residual, and so predict it for each witness at its own move. That is
// exact for a move that all rows share, and for any move if the rows fall into as many cells as there
// are terms. The witnesses' own residuals correct what the regression misses. All is in the stage's basis.
type binned struct {
	stage *Stage
	ops   dense.Algebra

	// These have an element or a row for each witness. weight counts all the rows that it stands
	// for, and dual is its features f times the inverse of Σ weight f f'.
	z, features, dual                               dense.Matrix
	residual, outcome, weight, standsFor, curvature []float64
	// ends holds the number of witnesses up to the end of each group.
	ends [witnessGroups]int
	// These project on the axes, and on the features, that no witness has.
	unseen, unseenFeatures dense.Matrix
	// all holds the forgotten rows, and sampled the witnesses.
	all, sampled *bins

	then, now rampAt
}

// A rampAt is a score at some point, with the change of each witness's residual on the way there.
type rampAt struct {
	family.Ramp
	moves  []float64
	placed placement
}

// A residualFunction returns its mean for residuals that lie evenly within reach of r.
type residualFunction func(r, reach float64) float64

func newBinned(s *Stage) *binned {
	g, rank, standsFor := s.engine.Ops(), s.solver.Point.Rank(), s.witnesses.standsFor()
	b := &binned{stage: s, ops: g, z: dense.New(len(standsFor), rank).Slice(0, 0), standsFor: standsFor, all: s.bins.rebased(g, s.coordinates.ToBasis())}
	e := s.newEvaluator(s.whiteCoordinates(s.solver.Point))
	for k := range b.ends {
		group := &s.witnesses.groups[k]
		eachBlock(e, group.weighted(), func(int) {
			b.z, b.residual = dense.WithRows(b.z, e.Z), append(b.residual, e.Residuals()...)
			b.weight, b.curvature = append(b.weight, e.Weight...), append(b.curvature, e.Curvature...)
		})
		b.outcome, b.ends[k] = append(b.outcome, group.rows.Y...), b.z.Rows
	}
	floats.Div(b.curvature, b.weight)
	b.features = featuresOf(b.z, dense.Matrix{})
	b.sampled = b.binWitnesses(0, b.z.Rows)
	inverse, unseen := regularInverse(g, weightedGram(g, b.features, b.weight))
	b.dual, b.unseenFeatures = g.Product(b.features, inverse), unseen
	if b.unseen = unseen; b.features.Cols > rank {
		_, b.unseen = regularInverse(g, weightedGram(g, b.z, b.weight))
	}
	b.then = b.rampAt(&s.solver.Point.Tuning, dense.Vector(rank))
	return b
}

func (b *binned) binWitnesses(from, to int) *bins {
	out := b.all.empty(b.features.Cols)
	out.addRows(b.ops, b.residual[from:to], b.weight[from:to], b.features.Slice(from, to))
	return out
}

func (b *binned) rampAt(t *family.Tuning, offset []float64) rampAt {
	s := b.stage
	at := rampAt{Ramp: s.engine.Family.Ramp(t, &s.solver.Counts, len(offset)), moves: b.ops.Apply(b.z, offset)}
	b.all.place(&at.placed, at.moves)
	return at
}

// sum returns Σ weight value z over the witnesses.
func (b *binned) sum(values []float64) []float64 {
	return b.ops.ApplyT(b.z, floats.MulTo(make([]float64, len(values)), values, b.weight))
}

// squares returns Σ weight value z z' over the witnesses.
func (b *binned) squares(values []float64) dense.Matrix {
	return weightedGram(b.ops, b.z, floats.MulTo(make([]float64, len(values)), values, b.weight))
}

// predictor returns a function that regresses f on the features in some bins, and predicts it for each witness at its move.
// f is smoothed over at least the given reach.
func (b *binned) predictor(at *rampAt, f residualFunction, leastReach float64) func(*bins) []float64 {
	// The moves lie between nodes too, so f is tabulated at the nodes that they touch.
	p, first, last := &at.placed, middleNode, middleNode
	if len(p.far) > 0 {
		first, last = int(min(slices.Min(p.inner), slices.Min(p.outer))), int(max(slices.Max(p.inner), slices.Max(p.outer)))
	}
	values := dense.New(last-first+1, nodeCount)
	for index := range nodeCount {
		r, reach := b.all.node(index), max(leastReach, b.all.reach(index))
		for j := range values.Rows {
			values.Row(j)[index] = f(r+b.all.node(first+j), reach)
		}
	}
	return func(from *bins) []float64 {
		table, out := b.ops.Product(values, from.sums), make([]float64, len(p.far))
		if at == &b.then { // no witness has moved
			b.ops.MulVec(out, dense.Wide(b.dual), dense.Wide(table).Row(middleNode-first))
			return out
		}
		for i, far := range p.far {
			dual, atInner, atOuter := b.dual.Row(i), 0.0, 0.0
			inner, outer := table.Row(int(p.inner[i]) - first)[:len(dual)], table.Row(int(p.outer[i]) - first)[:len(dual)]
			for j, v := range dual {
				atInner, atOuter = atInner+v*inner[j], atOuter+v*outer[j]
			}
			out[i] = atInner + far*(atOuter-atInner)
		}
		return out
	}
}

// own returns f of each witness's own residual, after its move.
func (b *binned) own(at *rampAt, f residualFunction, reach float64) []float64 {
	out := make([]float64, len(b.residual))
	for i, r := range b.residual {
		out[i] = f(r+at.moves[i], reach)
	}
	return out
}

// estimate returns a value for each witness, whose weighted sum estimates that of f over all forgotten rows.
func (b *binned) estimate(at *rampAt, f residualFunction, reach float64) []float64 {
	out := b.own(at, f, reach)
	floats.Add(out, b.predictor(at, f, 0)(b.all))
	floats.Sub(out, b.predictor(at, f, reach)(b.sampled))
	return out
}

// smoothing is the reach over which the witnesses' residuals are spread. With
// none, the noise of a step would grow as the root of a move, and swamp a small one.
func (b *binned) smoothing() float64 {
	const resolutions = 2
	return resolutions * unitsPerResolution * b.all.unit
}

func (b *binned) isSmooth() bool { return b.stage.engine.Family.Traits().Smooth }

func (b *binned) scoreReach() float64 {
	if b.isSmooth() {
		return 0
	}
	return b.smoothing()
}

// predictedChange returns a function for each witness's change of score, as some
// bins predict it. For a smooth loss it leaves out the part that the Hessian gives.
func (b *binned) predictedChange(reach float64) func(*bins) []float64 {
	now, then, slope := b.predictor(&b.now, b.now.Mean, reach), b.predictor(&b.then, b.then.Mean, reach), b.predictor(&b.then, b.then.Slope, reach)
	return func(from *bins) []float64 {
		change := now(from)
		if floats.Sub(change, then(from)); b.isSmooth() {
			linear := slope(from)
			floats.Sub(change, floats.MulTo(linear, linear, b.now.moves))
		}
		return change
	}
}

// ownChange is predictedChange from the witnesses' own residuals.
func (b *binned) ownChange() []float64 {
	change := b.own(&b.now, b.now.Mean, b.scoreReach())
	if floats.Sub(change, b.own(&b.then, b.then.Mean, b.scoreReach())); b.isSmooth() {
		floats.Sub(change, floats.MulTo(make([]float64, len(change)), b.curvature, b.now.moves))
	}
	return change
}

// remainderTo returns what the totals at p have beyond the stage's quadratic model. offset leads there.
func (b *binned) remainderTo(p family.Point, offset []float64) *family.Totals {
	s, g := b.stage, b.ops
	b.now = b.rampAt(&p.Tuning, offset)
	change := b.ownChange()
	floats.Add(change, b.predictedChange(0)(b.all))
	floats.Sub(change, b.predictedChange(b.scoreReach())(b.sampled))

	penalty := s.penaltyAt(s.solver.Point)
	r := remainderOf(g, penalty, s.penaltyAt(p), offset)
	if floats.Add(r.Gradient, b.sum(change)); b.isSmooth() {
		slopes := b.estimate(&b.now, b.now.Slope, 0)
		floats.Sub(slopes, b.estimate(&b.then, b.then.Slope, 0))
		floats.Add(r.Hessian.Data, b.squares(slopes).Data)
		return r
	}
	// A step's Hessian is a noisy estimate of a density. It predicts the gradient only where nothing else does.
	hessian := dense.Clone(s.closed.Hessian)
	floats.Sub(hessian.Data, penalty.Hessian.Data)
	floats.Sub(r.Gradient, g.Apply(hessian, dense.Plus(offset, -1, g.Apply(b.unseen, offset))))
	before, after := b.positiveSquares(b.densities(&b.then), b.densities(&b.now), slices.Repeat(dense.One, b.z.Rows))
	floats.Add(r.Hessian.Data, g.Congruent(hessian, s.recolouring(before, after)).Data)
	floats.Sub(r.Hessian.Data, hessian.Data)
	return r
}

// densities returns the slope of each witness's mean score. It is smoothed over a few standard errors of
// the witness's fitted value at the least, or that of a rare level would rest on a row or two.
func (b *binned) densities(at *rampAt) []float64 {
	// The smoothings go up by factors of four, as far as the bins reach, and each witness is between two of them.
	const standardErrors, factor, lastScale = 4, 4, 4
	s, least := b.stage, b.smoothing()/2
	scales := b.ops.Variances(b.z, s.closed.ScoreSquares)
	for i, variance := range scales {
		reach := standardErrors * math.Sqrt(max(0, variance)) / s.solver.Counts.Weight
		scales[i] = min(lastScale, math.Log(max(1, reach/least))/math.Log(factor))
	}
	out := make([]float64, len(scales))
	for scale := 0.0; len(scales) > 0 && scale < 1+floats.Max(scales); scale++ {
		for i, density := range b.predictor(at, at.Slope, least*math.Pow(factor, scale))(b.all) {
			out[i] += density * max(0, 1-math.Abs(scales[i]-scale))
		}
	}
	return out
}

// positiveSquares returns Σ weight factor value z z' at both points, for values that cannot be negative, as a regression can.
func (b *binned) positiveSquares(first, second, factors []float64) (before, after dense.Matrix) {
	const leastShare = 0.02 // of the first mean
	least := max(0, leastShare*floats.Dot(first, b.weight)/floats.Sum(b.weight))
	for i, factor := range factors {
		first[i], second[i] = factor*max(least, first[i]), factor*max(least, second[i])
	}
	return b.squares(first), b.squares(second)
}

// scoreSquares returns those of the forgotten rows at both points.
func (b *binned) scoreSquares() (then, now dense.Matrix) {
	squares := func(at *rampAt) []float64 {
		return b.predictor(at, func(r, reach float64) float64 { return at.Mean(r, reach) * at.Mean(r, reach) }, 0)(b.all)
	}
	return b.positiveSquares(squares(&b.then), squares(&b.now), floats.DivTo(make([]float64, len(b.weight)), b.weight, b.standsFor))
}

// weightWithin returns a function for the weight of the forgotten rows whose residuals at the offset are under a given size.
func (b *binned) weightWithin(offset []float64) func(size float64) float64 {
	at := b.rampAt(&b.stage.solver.Point.Tuning, offset)
	return func(size float64) float64 {
		step := family.Ramp{Height: 0.5}
		inside := func(r, reach float64) float64 { return step.Mean(r+size, reach) - step.Mean(r-size, reach) }
		return floats.Dot(b.weight, b.estimate(&at, inside, b.smoothing()))
	}
}

// eachGroup visits the bins of each group of witnesses, whose numbers go from from to to-1.
func (b *binned) eachGroup(visit func(k, from, to int, group *bins)) {
	from := 0
	for k, to := range b.ends {
		visit(k, from, to, b.binWitnesses(from, to))
		from = to
	}
}

// gradientErrors returns each group's part in the error of the last remainder.
func (b *binned) gradientErrors() dense.Matrix {
	// Rows of format 1 are in the bins only by their witnesses, which were a quarter as many at the least.
	ownFactor := 1 + 2*b.stage.unbinnedWeight/b.stage.closed.Weight
	errors, own, predict := dense.New(witnessGroups, b.z.Cols), b.ownChange(), b.predictedChange(b.scoreReach())
	b.eachGroup(func(k, from, to int, group *bins) {
		excess := predict(group)
		floats.Scale(-1, excess)
		floats.AddScaled(excess[from:to], ownFactor, own[from:to])
		copy(errors.Row(k), b.sum(excess))
	})
	return errors
}

// hessianErrors is gradientErrors for the Hessian.
func (b *binned) hessianErrors() (errors []dense.Matrix) {
	if !b.isSmooth() && b.features.Cols == b.z.Cols {
		return nil // without products, the slope of a step comes afresh from the witnesses at each move
	}
	reach := b.scoreReach()
	own, now, then := b.own(&b.now, b.now.Slope, reach), b.predictor(&b.now, b.now.Slope, reach), b.predictor(&b.then, b.then.Slope, reach)
	floats.Sub(own, b.own(&b.then, b.then.Slope, reach))
	b.eachGroup(func(_, from, to int, group *bins) {
		excess := then(group)
		floats.Sub(excess, now(group))
		floats.Add(excess[from:to], own[from:to])
		errors = append(errors, b.squares(excess))
	})
	return errors
}

// scoreChanges returns each witness's change of score as the bins predict it, for all the rows that it stands for.
func (b *binned) scoreChanges() dense.Matrix {
	changes, out := b.predictedChange(0)(b.all), dense.New(b.z.Rows, b.z.Cols)
	b.ops.Scale(dense.Wide(out), floats.MulTo(changes, changes, b.weight), dense.Wide(b.z))
	return out
}

// countTies sets the counts by which a quantile finds that it lies on an atom, from the witnesses at some point.
func (b *binned) countTies(t *family.Totals, at *rampAt) {
	// Bins blur an atom, so the fit is only near it. Outcomes with many digits tie less often than leastTies.
	const nearShare, leastTies = 0.25, 5
	type tie struct{ witnesses, rows float64 }
	ties := map[float64]tie{}
	t.NearKink, t.NextStep = 0, 0
	for i, r := range b.residual {
		switch size := math.Abs(r + at.moves[i]); {
		case at.HalfWidth == 0 && size <= nearShare*b.all.unit:
			next := tie{ties[b.outcome[i]].witnesses + 1, ties[b.outcome[i]].rows + b.standsFor[i]}
			if ties[b.outcome[i]] = next; next.witnesses >= leastTies {
				t.NearKink = max(t.NearKink, next.rows)
			}
		case size <= at.HalfWidth:
			t.NearKink += b.standsFor[i]
		case size <= 3*at.HalfWidth:
			t.NextStep += b.standsFor[i]
		}
	}
}

// movedBins returns the forgotten rows by their residuals at the last point, on the nodes of other bins.
func (b *binned) movedBins(like *bins) *bins {
	g, p, count := b.ops, &b.now.placed, b.features.Cols
	all, missed := like.empty(count), like.empty(count)
	all.addShifted(g, b.all.with(g.Product(b.all.sums, b.unseenFeatures)), 0)
	missed.addRows(g, floats.AddTo(make([]float64, b.z.Rows), b.residual, b.now.moves), b.weight, b.features)

	// The witnesses whose moves touch a node carry their predictions that far.
	type share struct {
		witness int
		weight  float64
	}
	var touching [nodeCount][]share
	for i, far := range p.far {
		touching[p.inner[i]] = append(touching[p.inner[i]], share{i, (1 - far) * b.weight[i]})
		touching[p.outer[i]] = append(touching[p.outer[i]], share{i, far * b.weight[i]})
	}
	carried := dense.New(b.all.sums.Rows, count)
	for index, shares := range touching {
		if shares == nil {
			continue
		}
		duals, features := dense.New(len(shares), count), dense.New(len(shares), count)
		for i, s := range shares {
			copy(duals.Row(i), b.dual.Row(s.witness))
			floats.ScaleTo(features.Row(i), s.weight, b.features.Row(s.witness))
		}
		part := g.ProductT(duals, features)
		g.Project(dense.Wide(carried), b.all.sums, dense.Wide(part))
		all.addShifted(g, b.all.with(carried), b.all.node(index))
		g.Project(dense.Wide(carried), b.sampled.sums, dense.Wide(dense.Scaled(-1, part)))
		missed.addShifted(g, b.all.with(carried), b.all.node(index))
	}
	floats.Add(all.sums.Data, missed.smoothed(g, b.smoothing()).Data)
	return all
}
