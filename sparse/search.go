package sparse

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/screen"
)

const (
	maxEpochs   = 8
	maxHalvings = 16
	// maxSteps shortens the epochs of a tall table, which converge long before they end.
	maxSteps = 256
	// smallPanel is a number of cells that any table can afford.
	smallPanel = 1 << 22
)

// A search alternates between one pass over all columns, which ranks them by
// gradient, and SVRG-HT on a panel of the best.
type search struct {
	*design
	cfg    *Config
	random *rand.Rand
	charge float64

	base  basis
	fixed int // how much of base is not factors

	best      model
	objective float64
	residuals []float64 // the scores at best
}

func newSearch(z *design, cfg *Config) *search {
	s := &search{design: z, cfg: cfg, random: newRandom(cfg.Fit.Seed, searchStream), charge: cfg.charge(z.count, len(z.origin))}
	s.base = z.intercept(cfg)
	for _, j := range cfg.Keep {
		s.base.extend(z.combine([]int{j}, []float64{1}), z.count)
	}
	s.fixed = len(s.base)
	return s
}

// accept makes a panel's fit the best so far.
func (s *search) accept(p *panel, objective float64) {
	s.best, s.objective, s.residuals = p.model(), objective, p.u
	s.toScores(s.residuals, 0)
	s.base.project(s.residuals, s.count)
}

// startFrom fits the basis and a support.
func (s *search) startFrom(support []int) {
	p := s.newPanel(s.base, support)
	p.dropAliased()
	objective, _ := p.refit(searchRidge, searchTolerance)
	s.accept(p, objective)
}

// firstGradient also surveys the columns, and checks them.
func (s *search) firstGradient() ([]float64, error) {
	gradient, err := s.survey(s.base, s.residuals)
	// A value over the limit is either far from the origin, or the origin is near the limit.
	if err == nil && !(math.Sqrt(floats.Sum(s.squares))+floats.Norm(s.origin, 2) <= screen.Largest) {
		err = s.table.checkFeatures()
	}
	return gradient, err
}

func (s *search) gradient() ([]float64, error) {
	products, err := s.products(dense.AsColumn(s.residuals), nil)
	return products.Row(0), err
}

// improve runs rounds, from the gradient at the best fit, until one gains next to nothing.
func (s *search) improve(gradient []float64) (err error) {
	factors := s.standardisers(len(s.base))
	for _, j := range s.cfg.Keep {
		factors[j] = 0
	}
	for {
		size := s.workingSize()
		floats.Mul(gradient, factors)
		p := s.newPanel(s.base, s.candidates(gradient, size))
		p.resume(s.best)
		s.descend(p, size)
		p.compact()
		p.dropAliased()
		objective, _ := p.refit(searchRidge, searchTolerance)
		objective = s.pruner(p).prune(objective)

		gain, grown := s.deviance(s.objective)-s.deviance(objective), len(p.members())-p.free-len(s.best.support)
		if s.cfg.Size == 0 {
			gain -= s.charge * float64(grown)
		} else if grown > 0 {
			gain = math.Inf(1)
		}
		if gain > 0 {
			s.accept(p, objective)
		}
		if !(gain >= 1) {
			return s.ctx.Err()
		}
		if gradient, err = s.gradient(); err != nil {
			return err
		}
	}
}

func (s *search) pruner(p *panel) *pruner {
	if s.cfg.Size > 0 {
		return &pruner{p, s.cfg.Size, math.Inf(-1), map[int]float64{}}
	}
	return &pruner{p, MaxSize + 1, s.charge, map[int]float64{}}
}

// workingSize is the k of SVRG-HT. It must be well above the size sought, or
// false columns that got in early could not be displaced.
func (s *search) workingSize() int {
	room, features := len(s.rows)-len(s.base), len(s.origin)
	if size := s.cfg.Size; size > 0 {
		return min(max(2*size, size+8), features, room-1)
	}
	size := len(s.best.support)
	k := max(2*size, size+16)
	if size == 0 {
		// As many as the rows can tell apart, short of copying much of a tall table.
		k = max(8, min(int(s.count/(4*math.Log(float64(features+1)))), max(32, features/24), MaxSize))
	}
	return max(1, size, min(k, features, room/4))
}

// candidates returns the support and the columns of steepest gradient, which it overwrites.
func (s *search) candidates(gradient []float64, size int) []int {
	for _, j := range s.best.support {
		gradient[j] = math.Inf(1)
	}
	affordable := max(len(gradient)/8, smallPanel/len(s.rows), size+size/4)
	// Three columns compete for each place that is open.
	top := thresholder{size: min(3*size-2*len(s.best.support), affordable)}
	top.apply(gradient)
	return top.support
}

// descend runs SVRG-HT on a panel, and marks the columns that it leaves at zero as out.
func (s *search) descend(p *panel, size int) {
	if size >= len(p.columns) {
		return
	}
	n := p.x.Rows
	d := &descent{outcome: s.outcome, x: p.x, free: p.free, batch: max(1, min(max(16, 3*size/4), n/16)), random: s.random,
		w: p.w, keep: thresholder{size: size}, u: p.u, drift: make([]float64, len(p.w))}
	d.keep.apply(d.w[d.free:])
	loss, start := d.snapshot(), slices.Clone(d.w)

	lambda, _ := leadingEigen(s.ops, thinned(p.x, 2*p.x.Cols), nil, 5, s.random)
	meanSquare := s.count / float64(n)
	d.step = 1 / (max(lambda, meanSquare) + meanSquare*float64(p.width())/float64(d.batch))
	if s.logistic {
		d.step /= max(1e-4, min(0.25, 2*floats.Sum(s.curvatures(d.u))/float64(n)))
	}
	for epochs, halvings := 0, 0; epochs < maxEpochs && halvings < maxHalvings && s.ctx.Err() == nil; {
		d.epoch(min(d.batches(), maxSteps))
		after := d.snapshot()
		gain := s.deviance(loss) - s.deviance(after)
		if !(gain >= 0) {
			copy(d.w, start)
			d.keep.apply(d.w[d.free:])
			d.snapshot()
			d.step, halvings = d.step/2, halvings+1
			continue
		}
		if gain < s.charge/4 {
			break
		}
		copy(start, d.w)
		loss, epochs = after, epochs+1
	}
	for l := p.free; l < len(p.w); l++ {
		p.out[l] = p.w[l] == 0
	}
}
