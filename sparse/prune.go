package sparse

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// A pruner does backward elimination on a refitted panel. Near the minimum w the
// objective is quadratic, and with V the inverse Hessian, removing column l
//
//	raises the objective by   w[l]² / V[l][l]
//	moves the minimum to      w - V[l] * w[l] / V[l][l]
//	changes V to              V - V[l] V[l]' / V[l][l]
//
// so that a removal takes O(k²) time for k columns, and no pass over the rows.
type pruner struct {
	*panel
	// Columns go until at most maxSize are left, and then while the cheapest costs less deviance than penalty.
	maxSize int
	penalty float64

	// inverseHessian is V. The rows and columns of excluded columns are zero.
	inverseHessian matrix
	// measuredCost holds, by column of the table, the true costs that the quadratic model badly understated.
	measuredCost map[int]float64
}

// The quadratic model of logistic loss is trusted if a refit finds that the
// objective rose by at most costFactor times its prediction, plus costSlack.
// The slack covers columns that cost next to nothing, where the refit's own tolerance decides the ratio.
const costFactor, costSlack = 2, 1

// Once only compactShare of a panel's columns are left, deleting the rest halves the cost of a Hessian, which repays the copy.
const compactShare = 0.7

// prune removes columns from p, whose objective is given, and returns the objective afterwards.
func (p *panel) prune(objective float64, maxSize int, penalty float64) float64 {
	r := &pruner{panel: p, maxSize: maxSize, penalty: penalty, measuredCost: map[int]float64{}}
	if p.logistic {
		return r.pruneWithRefits(objective)
	}
	r.loadInverseHessian()
	r.removeUpTo(math.MaxInt, objective)
	return p.objective(searchFit)
}

// pruneWithRefits serves a loss that is only nearly quadratic. It removes half
// of the columns that seem due to go, refits, and repeats.
func (p *pruner) pruneWithRefits(objective float64) float64 {
	for limit := math.MaxInt; p.ctx.Err() == nil; {
		if float64(len(p.included())) < compactShare*float64(p.width()) {
			p.compact()
		}
		p.loadInverseHessian()
		w, excluded := slices.Clone(p.w), slices.Clone(p.excluded)
		removed, predicted := p.removeUpTo(min(limit, (p.expectedRemovals()+1)/2), objective)
		if len(removed) == 0 {
			break
		}
		after := p.refit()
		if after-objective <= costFactor*(predicted-objective)+costSlack {
			objective = after
			continue
		}
		// A column that nearly separates the outcome has little curvature, and looks
		// cheap when it is not. Undo the removals and try half as many, until that
		// column goes alone and its true cost is known.
		if limit = len(removed) / 2; limit == 0 {
			p.measuredCost[p.tableColumn(removed[0])], limit = after-objective, math.MaxInt
		}
		p.w, p.excluded = w, excluded
		objective = p.refit()
	}
	return objective
}

// loadInverseHessian takes V from the last refit.
func (p *pruner) loadInverseHessian() {
	included, v := p.included(), p.ops.Gram(p.inverseRoot)
	p.inverseHessian = dense.New(len(p.w), len(p.w))
	for i, l := range included {
		place(p.inverseHessian.Row(l), v.Row(i), included)
	}
}

// cost is the rise in the objective from removing column l.
func (p *pruner) cost(l int) float64 {
	variance := p.inverseHessian.Row(l)[l]
	if !(variance > 0) {
		return p.measuredCost[p.tableColumn(l)]
	}
	return max(p.w[l]*p.w[l]/variance, p.measuredCost[p.tableColumn(l)])
}

// expectedRemovals estimates how many columns are still to go.
func (p *pruner) expectedRemovals() int {
	left, cheap := p.included()[p.baseSize:], 0
	for _, l := range left {
		if p.cost(l) < p.penalty {
			cheap++
		}
	}
	return max(cheap, len(left)-p.maxSize)
}

// removeUpTo removes at most limit columns, cheapest first, and returns the objective that the quadratic model predicts.
func (p *pruner) removeUpTo(limit int, objective float64) (removed []int, predicted float64) {
	left := p.included()[p.baseSize:]
	for len(removed) < limit && len(left) > 0 {
		cheapest, least := 0, math.Inf(1)
		for i, l := range left {
			if cost := p.cost(l); cost < least {
				cheapest, least = i, cost
			}
		}
		if len(left) <= p.maxSize && p.deviance(objective+least)-p.deviance(objective) >= p.penalty {
			break
		}
		p.remove(left[cheapest])
		objective += least
		removed, left = append(removed, left[cheapest]), slices.Delete(left, cheapest, cheapest+1)
	}
	return removed, objective
}

// remove excludes column l, and updates w and V to match.
func (p *pruner) remove(l int) {
	v := p.inverseHessian
	if row := slices.Clone(v.Row(l)); row[l] > 0 {
		factors := floats.ScaleTo(make([]float64, len(row)), -1/row[l], row)
		floats.AddScaled(p.w, p.w[l], factors)
		p.ops.AXPY(v, factors, repeated(row, v.Rows))
	}
	// These are zero already, but for rounding.
	for j := range v.Rows {
		v.Row(l)[j], v.Row(j)[l] = 0, 0
	}
	p.excluded[l], p.w[l] = true, 0
}
