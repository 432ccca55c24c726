package sparse

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	// searchRidge, on the summed logistic loss, keeps standardised coefficients
	// finite while there are enough candidates to separate the outcome.
	searchRidge = 1.0
	// basisShare is the part of the ridge that the basis bears.
	basisShare = 1e-6
	// searchTolerance is a Newton decrement, in deviance, too small to change a choice.
	searchTolerance = 0.05
	maxNewtonSteps  = 60
)

func (p *panel) ridgeOn(l int, ridge float64) float64 {
	switch {
	case !p.logistic:
		return 0
	case l < p.free:
		return basisShare * ridge
	}
	return ridge
}

// objective brings u up to date, and returns the penalised loss.
func (p *panel) objective(ridge float64) float64 {
	p.ops.MulVec(p.u, p.x, p.w)
	loss := p.loss(p.u)
	for l, w := range p.w {
		loss += p.ridgeOn(l, ridge) * w * w
	}
	return loss
}

// dropAliased holds at zero each column that earlier ones determine.
func (p *panel) dropAliased() {
	var skipped []int
	p.inverse, skipped = invert(p.ops, gram(p.ops, p.x, nil), p.out)
	for _, l := range skipped {
		p.out[l], p.w[l] = true, 0
	}
}

// newtonStep returns the step from w, and the fall in the objective that it promises.
func (p *panel) newtonStep(ridge float64) (step []float64, promise float64) {
	scores, gradient := p.scratch, make([]float64, len(p.w))
	copy(scores, p.u)
	p.toScores(scores, 0)
	addRows(p.ops, gradient, p.x, scores)
	for l, w := range p.w {
		gradient[l] += p.ridgeOn(l, ridge) * w
	}
	step = make([]float64, len(p.w))
	p.ops.MulVec(step, p.inverse.matrix, gradient)
	return step, -floats.Dot(step, gradient)
}

// refit minimises the objective, after dropAliased, and leaves the inverse
// Hessian. settled is false if the minimum seems to lie at infinity.
func (p *panel) refit(ridge, tolerance float64) (objective float64, settled bool) {
	objective = p.objective(ridge)
	if !p.logistic {
		step, _ := p.newtonStep(0)
		floats.Add(p.w, step)
		return p.objective(0), true
	}
	for range maxNewtonSteps {
		hessian := gram(p.ops, p.x, p.curvatures(p.u))
		for l := range p.w {
			hessian.Row(l)[l] += p.ridgeOn(l, ridge)
		}
		var flat []int
		p.inverse, flat = invert(p.ops, hessian, p.out)
		step, promise := p.newtonStep(ridge)
		if !(promise > tolerance) || p.ctx.Err() != nil {
			return objective, ridge > 0 || len(flat) == 0 && p.reach(step) < 0.5
		}
		objective = p.lineSearch(step, objective, ridge)
	}
	return objective, false
}

// reach is the most that a step changes any row's log odds. Under separation it
// stays near one however little the step gains.
func (p *panel) reach(step []float64) float64 {
	p.ops.MulVec(p.scratch, p.x, step)
	floats.Div(p.scratch, p.root)
	return floats.Norm(p.scratch, math.Inf(1))
}

// lineSearch halves a step until the objective does not rise by more than its rounding.
func (p *panel) lineSearch(step []float64, before, ridge float64) float64 {
	start := slices.Clone(p.w)
	for length := 1.0; length > 1e-9; length /= 2 {
		floats.AddScaledTo(p.w, start, length, step)
		if after := p.objective(ridge); after <= before*(1+1e-12) {
			return after
		}
	}
	copy(p.w, start)
	return p.objective(ridge)
}

// A pruner removes columns from a refitted panel, cheapest first.
type pruner struct {
	*panel
	size   int     // remove until this many are left,
	charge float64 // and then any that is worth less deviance than this
	// measured holds costs, by column of the table, that the quadratic model got badly wrong.
	measured map[int]float64
}

// cost is the rise in the objective from removing column l.
func (p *pruner) cost(l int) float64 {
	curvature := -p.inverse.diagonal(l)
	if !(curvature > 0) {
		return p.measured[p.columns[l-p.free]]
	}
	return max(p.w[l]*p.w[l]/curvature, p.measured[p.columns[l-p.free]])
}

// removeUpTo follows the quadratic model, and returns the objective that it predicts.
func (p *pruner) removeUpTo(limit int, objective float64) (removed []int, predicted float64) {
	left := p.members()[p.free:]
	for len(removed) < limit && len(left) > 0 {
		cheapest, least := 0, math.Inf(1)
		for i, l := range left {
			if cost := p.cost(l); cost < least {
				cheapest, least = i, cost
			}
		}
		if len(left) <= p.size && p.deviance(objective+least)-p.deviance(objective) >= p.charge {
			break
		}
		l := left[cheapest]
		if p.inverse.diagonal(l) < 0 {
			p.inverse.remove(l, p.w)
		}
		p.out[l], p.w[l], objective = true, 0, objective+least
		removed, left = append(removed, l), slices.Delete(left, cheapest, cheapest+1)
	}
	return removed, objective
}

// pending estimates how many columns are still to go.
func (p *pruner) pending() int {
	left, cheap := p.members()[p.free:], 0
	for _, l := range left {
		if p.cost(l) < p.charge {
			cheap++
		}
	}
	return max(cheap, len(left)-p.size)
}

// prune takes the objective before, and returns it after.
func (p *pruner) prune(objective float64) float64 {
	if !p.logistic {
		p.removeUpTo(math.MaxInt, objective)
		return p.objective(0)
	}
	for limit := math.MaxInt; p.ctx.Err() == nil; {
		w, out := slices.Clone(p.w), slices.Clone(p.out)
		removed, predicted := p.removeUpTo(min(limit, (p.pending()+1)/2), objective)
		if len(removed) == 0 {
			break
		}
		after, _ := p.refit(searchRidge, searchTolerance)
		if after-objective <= 2*(predicted-objective)+1 {
			objective = after
			continue
		}
		// A column that nearly separates the outcome has little curvature, and
		// looks cheap when it is not. Go back and find it by bisection.
		if limit = len(removed) / 2; limit == 0 {
			p.measured[p.columns[removed[0]-p.free]], limit = after-objective, math.MaxInt
		}
		p.w, p.out = w, out
		objective, _ = p.refit(searchRidge, searchTolerance)
	}
	return objective
}
