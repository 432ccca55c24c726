package online

import (
	"math"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// witnessGroups is the number of samples whose spread gives the error of their mean.
// More would give it more degrees of freedom, but each costs a square matrix.
const witnessGroups = 8

// witnesses are a small sample of the forgotten rows, drawn by importance.
type witnesses struct {
	groups [witnessGroups]witnessGroup
	// untilNext is the number of expected witnesses that must pass before the next is taken.
	untilNext float64
	// draws counts those gaps, and taken the rows.
	draws, taken int64
}

type witnessGroup struct {
	rows rows.Buffer
	// standsFor is the number of rows that each stands for.
	standsFor []float64
}

// witnessCount is their number at the start of a stage. It is enough to
// give the Hessian to a few percent, or to a quarter in every direction of wide rows.
func witnessCount(e *exact.Engine) float64 {
	const usual, perTerm, maxBytes = 1750, 16, 32 << 20
	return float64(min(max(usual, perTerm*len(e.Problem.Terms)), maxBytes/rows.BytesPerRow(e.Features)))
}

func (g *witnessGroup) add(b *rows.Block, i int, standsFor float64) {
	g.rows.AppendRow(b, i)
	g.standsFor = append(g.standsFor, standsFor)
}

// add deals the rows to the groups in turn, so that each group has its share of every period.
func (w *witnesses) add(b *rows.Block, i int, standsFor float64) {
	w.groups[w.taken%witnessGroups].add(b, i, standsFor)
	w.taken++
}

// offer takes the witnesses of a block that was just forgotten. rate is their number for each unit of importance.
func (w *witnesses) offer(b *meter, rate float64) {
	if all := b.importance * rate; b.limits.none || all < min(1, w.untilNext) {
		w.untilNext -= all
		return
	}
	block := &b.evaluator.Rows
	for i := range block.Len() {
		expected, hits := b.importanceOf(i)*rate, 0.0
		if !(expected < 1) {
			w.add(block, i, 1)
			continue
		}
		for w.untilNext -= expected; w.untilNext < 0; w.untilNext += w.drawGap() {
			hits++
		}
		if hits > 0 {
			w.add(block, i, hits/expected)
		}
	}
}

// drawGap puts one witness at a random place in each unit, so that no period in the rows can hide from the sample.
func (w *witnesses) drawGap() float64 {
	w.draws++
	return 1 + rows.Uniform(0, uint64(w.draws)) - rows.Uniform(0, uint64(w.draws-1))
}

// thinWitnesses brings them down to their usual number, by their importance at this stage.
func (s *Stage) thinWitnesses() {
	w, rate, all := &s.witnesses, witnessCount(s.engine), 0.0
	var shares [witnessGroups][]float64
	e := s.newEvaluator(s.coordinates)
	for k := range w.groups {
		group := &w.groups[k]
		eachBlock(e, group.rows.Block, func(first int) {
			for i := range e.Rows.Len() {
				share := s.limits.importanceOf(e, i) * group.standsFor[first+i]
				shares[k], all = append(shares[k], share), all+share
			}
		})
	}
	untilNext := rows.Uniform(1, uint64(w.taken))
	for k, group := range w.groups {
		w.groups[k] = witnessGroup{}
		for i, share := range shares[k] {
			chance := share * rate / max(1, all)
			if !(chance < 1) {
				chance = 1
			}
			if untilNext -= chance; untilNext < 0 {
				untilNext++
				w.groups[k].add(&group.rows.Block, i, group.standsFor[i]/chance)
			}
		}
	}
}

// reserve leaves room for about that many more and no others, so that the steady state does not allocate.
func (w *witnesses) reserve(count float64, features int) {
	const margin = 1.1
	room := int(margin*count)/witnessGroups + 1
	for k, group := range w.groups {
		own := witnessGroup{standsFor: append(make([]float64, 0, len(group.standsFor)+room), group.standsFor...)}
		own.rows.ReserveExactly(group.rows.Len()+room, features)
		own.rows.Append(&group.rows.Block)
		w.groups[k] = own
	}
}

func (w *witnesses) merge(other *witnesses) {
	for k := range w.groups {
		w.groups[k].append(&other.groups[k])
	}
}

// snapshot returns a copy that shares the present rows, which neither can change.
func (w *witnesses) snapshot() witnesses {
	c := *w
	for k, group := range w.groups {
		c.groups[k] = witnessGroup{group.rows.Snapshot(), slices.Clip(group.standsFor)}
	}
	return c
}

// uncertainty describes the sample. unsampled is the finite population correction,
// which is zero if every row is a witness. sparseness is the axes for each witness, times that.
func (w *witnesses) uncertainty(rank int) (unsampled, sparseness float64) {
	count, sum, squares := 0.0, 0.0, math.SmallestNonzeroFloat64
	for _, group := range w.groups {
		for _, n := range group.standsFor {
			count, sum, squares = count+1, sum+n, squares+n*n
		}
	}
	unsampled = max(0, 1-sum/squares)
	return unsampled, unsampled * float64(rank) / max(1, count)
}

// weighted returns the rows with the weights of all that they stand for.
func (g *witnessGroup) weighted() rows.Block {
	b := g.rows.Block
	b.Weight = slices.Clone(b.Weight)
	for i, count := range g.standsFor {
		b.Weight[i] *= count
	}
	return b
}

func (w *witnesses) count() (count int) {
	for k := range w.groups {
		count += len(w.groups[k].standsFor)
	}
	return count
}

// standsFor returns that of each witness, group after group.
func (w *witnesses) standsFor() (all []float64) {
	all = make([]float64, 0, w.count())
	for _, group := range w.groups {
		all = append(all, group.standsFor...)
	}
	return all
}

// ofCluster returns the witnesses that belong to one cluster.
func (w *witnesses) ofCluster(key uint64) (own witnessGroup) {
	for k := range w.groups {
		group := &w.groups[k]
		part := group.filtered(func(i int) bool { return group.rows.Keys[i] == key })
		own.append(&part)
	}
	return own
}

func (g *witnessGroup) filtered(keep func(i int) bool) (kept witnessGroup) {
	for i, count := range g.standsFor {
		if keep(i) {
			kept.add(&g.rows.Block, i, count)
		}
	}
	return kept
}

func (g *witnessGroup) append(other *witnessGroup) {
	g.rows.Append(&other.rows.Block)
	g.standsFor = append(g.standsFor, other.standsFor...)
}

const witnessBlockRows = 256

func (s *Stage) newEvaluator(c *family.Coordinates) *family.Evaluator {
	e := family.NewEvaluator(s.engine.Family, s.engine.Ops(), len(c.Theta), witnessBlockRows)
	e.SetCoordinates(c)
	return e
}

// whiteCoordinates are those of p's basis itself, without a bandwidth for each row.
func (s *Stage) whiteCoordinates(p family.Point) *family.Coordinates {
	p.Spread = dense.Matrix{}
	return family.NewCoordinates(s.engine.Family, s.engine.Ops(), p, 1)
}

// eachBlock evaluates the rows a block at a time. visit is given the number of the block's first row.
func eachBlock(e *family.Evaluator, b rows.Block, visit func(first int)) {
	for first := 0; first < b.Len(); first += witnessBlockRows {
		e.Evaluate(b.Slice(first, min(first+witnessBlockRows, b.Len())))
		visit(first)
	}
}
