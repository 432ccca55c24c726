package sparse

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// Limits on one run of SVRG-HT. It only has to find the support, since a refit follows.
const (
	// maxEpochs ends a slow descent, whose time is better spent on new candidates.
	maxEpochs = 8
	// maxSteps shortens the epochs of a tall table, which converge long before they end.
	maxSteps = 256
	// After maxHalvings of the step, a loss that still rises does so by rounding.
	maxHalvings = 16
	// An epoch that gains less than this share of one column's penalty is unlikely to have found a column, and is the last.
	minEpochGainShare = 0.25

	// minBatch spreads the cost of thresholding over enough rows, and minBatches gives an epoch enough steps.
	minBatch, minBatches = 16, 16
	// stepIterations of power iteration give only a rough eigenvalue, but a step that is too long is halved.
	stepIterations = 5
	// maxLogisticCurvature is the largest value of p (1 - p).
	maxLogisticCurvature = 0.25
	// minLogisticCurvature bounds the step when nearly every row is predicted perfectly.
	minLogisticCurvature = 1e-4
)

// Sizes of the working set, which is the k columns that survive thresholding, and of the panel.
const (
	// k is twice the size sought or found, but at least this many more, so that a small model can still change.
	spareForGivenSize, spareForFoundSize = 8, 16
	// minFirstWorkingSize is the least k of the first round, when the size is not given.
	minFirstWorkingSize = 8
	// The first k is at most the number of columns over columnsPerFirstPlace, or
	// cheapWorkingSize if that is more. Its panel is then an eighth of the table.
	columnsPerFirstPlace, cheapWorkingSize = candidatesPerPlace * tableToPanelRatio, 32
	// minRowsPerPlace keeps an automatic size far from a perfect fit, where the criterion falls without limit.
	minRowsPerPlace = 4

	// candidatesPerPlace compete for each open place, since the gradient ranks columns only roughly.
	candidatesPerPlace = 3
	// To save memory the table is tableToPanelRatio times a panel's size, unless the panel has under smallPanelCells (32 MB).
	tableToPanelRatio, smallPanelCells = 8, 1 << 22
)

// minRoundGain is the fall in the criterion, in deviance, that earns another pass
// over the table. A column of pure noise removes this much on average.
const minRoundGain = 1

// A search alternates between one pass over all columns, which ranks them by
// gradient, and SVRG-HT on a panel of the best.
type search struct {
	*design
	cfg    *Config
	random *rand.Rand
	// penalty is the criterion's price of one column, in deviance.
	penalty float64

	base        orthogonalSet
	firstFactor int // where the common factors start in base

	best      model
	objective float64
	residuals []float64 // the scores at best
}

func newSearch(z *design, cfg *Config) *search {
	s := &search{design: z, cfg: cfg, random: newRandom(cfg.Fit.Seed, searchStream), penalty: cfg.penalty(z.count, len(z.origin))}
	s.base = z.intercept(cfg)
	for _, j := range cfg.Keep {
		s.base.extend(z.combine([]int{j}, []float64{1}), z.count)
	}
	s.firstFactor = len(s.base)
	return s
}

// accept makes a panel's fit the best so far.
func (s *search) accept(p *panel, objective float64) {
	s.best, s.objective, s.residuals = p.model(), objective, p.u
	s.toScores(s.residuals, 0)
	s.base.projectOut(s.residuals, s.count)
}

// startFrom makes the fit to the base and the given columns the best so far.
func (s *search) startFrom(support []int) {
	p := s.newPanel(s.base, support)
	p.dropAliased()
	objective := p.refit()
	s.accept(p, objective)
}

// firstGradient returns the gradient at the best fit. Its pass also measures the columns, and checks their values.
func (s *search) firstGradient() ([]float64, error) {
	gradient, err := s.measureColumns(s.base, s.residuals)
	// No value exceeds its distance from the origin plus the size of the origin, so
	// the checker needs a pass of its own only if this bound is too large, or NaN.
	if err == nil && !(math.Sqrt(floats.Sum(s.squares))+floats.Norm(s.origin, 2) <= rows.Largest) {
		err = s.table.checkFeatures()
	}
	return gradient, err
}

func (s *search) gradient() ([]float64, error) {
	products, err := s.products(dense.AsColumn(s.residuals), nil)
	return products.Row(0), err
}

// improve runs rounds, from the gradient at the best fit, until one gains less than minRoundGain.
func (s *search) improve(gradient []float64) (err error) {
	scales := s.standardisers(len(s.base))
	for _, j := range s.cfg.Keep {
		scales[j] = 0
	}
	for {
		size := s.workingSize()
		floats.Mul(gradient, scales)
		p := s.newPanel(s.base, s.candidates(gradient, size))
		p.resume(s.best)
		s.descend(p, size)
		p.compact()
		p.dropAliased()
		objective := p.refit()
		objective = s.prune(p, objective)

		gain, grown := s.deviance(s.objective)-s.deviance(objective), len(p.included())-p.baseSize-len(s.best.support)
		if s.cfg.Size == 0 {
			gain -= s.penalty * float64(grown)
		} else if grown > 0 {
			gain = math.Inf(1) // a model nearer to the given size always wins
		}
		if gain > 0 {
			s.accept(p, objective)
		}
		if !(gain >= minRoundGain) {
			return s.ctx.Err()
		}
		if gradient, err = s.gradient(); err != nil {
			return err
		}
	}
}

// prune cuts a refitted panel down to the given size or, without one, to the columns that are worth their penalty.
func (s *search) prune(p *panel, objective float64) float64 {
	if s.cfg.Size > 0 {
		return p.prune(objective, s.cfg.Size, math.Inf(-1))
	}
	// One column over the limit shows the caller that the limit was in the way.
	return p.prune(objective, MaxSize+1, s.penalty)
}

// workingSize is the k of SVRG-HT. It must be well above the size sought, or
// false columns that got in early could not be displaced.
func (s *search) workingSize() int {
	room, features := len(s.rows)-len(s.base), len(s.origin)
	if size := s.cfg.Size; size > 0 {
		return min(max(2*size, size+spareForGivenSize), features, room-1)
	}
	size := len(s.best.support)
	k := max(2*size, size+spareForFoundSize)
	if size == 0 {
		// Finding a column among d takes about 2 log d rows. Allow twice that for each.
		recoverable := int(s.count / (4 * math.Log(float64(features+1))))
		affordable := max(cheapWorkingSize, features/columnsPerFirstPlace)
		k = max(minFirstWorkingSize, min(recoverable, affordable, MaxSize))
	}
	return max(1, size, min(k, features, room/minRowsPerPlace))
}

// candidates returns the support and the columns with the largest gradient, ascending. It overwrites gradient.
func (s *search) candidates(gradient []float64, size int) []int {
	for _, j := range s.best.support {
		gradient[j] = math.Inf(1)
	}
	// Whatever the memory, a quarter more columns than places are needed for thresholding to have a choice.
	affordable := max(len(gradient)/tableToPanelRatio, smallPanelCells/len(s.rows), size+size/4)
	taken := len(s.best.support)
	top := thresholder{size: min(taken+candidatesPerPlace*(size-taken), affordable)}
	top.apply(gradient)
	return top.support
}

// descend runs SVRG-HT on a panel, and excludes the columns that it leaves at zero.
func (s *search) descend(p *panel, size int) {
	if size >= len(p.columns) {
		return
	}
	// With a batch near the working size, its noise and the curvature limit the step about equally.
	batch := max(1, min(max(minBatch, 3*size/4), p.x.Rows/minBatches))
	d := &descent{outcome: s.outcome, x: p.x, baseSize: p.baseSize, batch: batch, random: s.random,
		w: p.w, threshold: thresholder{size: size}, u: p.u, snapshotStep: make([]float64, len(p.w))}
	d.threshold.apply(d.w[d.baseSize:])
	loss, start := d.snapshot(), slices.Clone(d.w)

	d.step = s.firstStep(p, batch)
	for epochs, halvings := 0, 0; epochs < maxEpochs && halvings < maxHalvings && s.ctx.Err() == nil; {
		d.epoch(min(d.batches(), maxSteps))
		after := d.snapshot()
		gain := s.deviance(loss) - s.deviance(after)
		if !(gain >= 0) {
			copy(d.w, start)
			d.threshold.apply(d.w[d.baseSize:])
			d.snapshot()
			d.step, halvings = d.step/2, halvings+1
			continue
		}
		if gain < minEpochGainShare*s.penalty {
			break
		}
		copy(start, d.w)
		loss, epochs = after, epochs+1
	}
	for l := p.baseSize; l < len(p.w); l++ {
		p.excluded[l] = p.w[l] == 0
	}
}

// firstStep returns 1 / (curvature * (lambda + trace/batch)), from the top
// eigenvalue and the trace of the panel's second moment. p.u must be up to date.
func (s *search) firstStep(p *panel, batch int) float64 {
	// Twice as many rows as columns are enough for a rough eigenvalue.
	lambda, _ := leadingEigen(s.ops, thinned(p.x, 2*p.x.Cols), nil, stepIterations, s.random)
	n := float64(p.x.Rows)
	meanSquare := s.count / n
	step := 1 / (max(lambda, meanSquare) + meanSquare*float64(p.width())/float64(batch))
	if s.logistic {
		// The mean curvature is doubled because it may grow during the descent.
		step /= max(minLogisticCurvature, min(maxLogisticCurvature, 2*floats.Sum(s.curvatures(p.u))/n))
	}
	return step
}
