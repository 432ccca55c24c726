package bootpath

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/absorb"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
)

// Effects returns a result for each factor, with a coefficient called factor=level for each level. Its methods give their
// intervals, contrasts and ranks. They come from Config.Paths replicates, or 256 if that was zero, which take 8 bytes for each level.
//
// A factor's effects have a weighted mean of zero over the rows. If no chain of rows joins some levels to the
// others, that holds in each group of them, and a contrast across groups has no interval. A level without rows is dropped.
func (a *Absorbed) Effects(ctx context.Context) ([]*Result, error) {
	const effectPaths = 256
	results, _, err := a.effects(ctx, cmp.Or(a.plan.given.Paths, effectPaths), true)
	return results, err
}

// effects returns the slopes' deviations in the same replicates too.
func (a *Absorbed) effects(ctx context.Context, paths int, centred bool) (results []*Result, slopes dense.Matrix, err error) {
	if a.SecondClusters > 0 {
		return nil, slopes, oneWayOnly("the intervals of effects")
	}
	if levels := a.fit.Levels(); levels > maxEffectCells/paths {
		return nil, slopes, fault.Because(ErrConfig, "the effects of %d levels can have at most %d Paths", levels, maxEffectCells/levels)
	}
	all, slopes, err := a.fit.Effects(ctx, paths, centred)
	for k := 0; err == nil && k < len(all); k++ {
		e := all[k]
		r := a.withReplicates(e.Estimate, judgedVariance{a.plan.ops, e.Deviations, newEffectJudge(e).judge, e.Group})
		for level, status := range e.Status {
			if r.Names = append(r.Names, a.factors[k].termName(level)); status == absorb.NoRows {
				r.Dropped = append(r.Dropped, level)
			}
		}
		results, err = append(results, r), r.describeTerms()
	}
	return results, slopes, err
}

// withReplicates returns a result of other coefficients than the slopes. They have no names yet.
func (a *Absorbed) withReplicates(estimate []float64, v judgedVariance) *Result {
	paths := v.deviations.Cols
	return &Result{Model: a.Model, Engine: a.Engine, Estimate: estimate, N: a.N, Clusters: a.Clusters, Paths: paths, Kept: paths, Seed: a.Seed,
		Backend: a.Backend, Precision: a.Precision, plan: a.plan, isCombined: true, variance: v, deviations: func() dense.Matrix { return v.deviations }}
}

// AsColumns returns what [Fit] would give if each level of a lone factor but the first had a column: the intercept, those levels,
// and then the columns of X. The errors of the intercept and the levels come from the replicates, and so vary by 2% with 1000 paths.
func (a *Absorbed) AsColumns(ctx context.Context) (*Result, error) {
	if len(a.factors) != 1 {
		return nil, fault.Because(ErrConfig, "AsColumns needs one factor, and there are %d", len(a.factors))
	}
	results, slopes, err := a.effects(ctx, a.Paths, false)
	if err != nil {
		return nil, err
	}
	effects, levels := results[0], len(results[0].Names)
	for j, s := range a.terms {
		if own := rootMeanSquare(slopes.Row(j)); own > 0 && !s.Undetermined {
			floats.Scale(s.SE/own, slopes.Row(j))
		}
	}
	terms := slices.Concat(effects.terms, a.terms)
	joint := a.withReplicates(slices.Concat(effects.Estimate, a.Estimate), judgedVariance{ops: a.plan.ops, deviations: dense.WithRows(effects.deviations(), slopes),
		judge: func(index []int32, factors []float64) spread { return judgeByTerms(terms, index, factors) }})
	joint.Names, joint.Dropped = slices.Concat([]string{Intercept}, effects.Names[1:], a.Names), effects.Dropped
	for _, j := range a.Dropped {
		joint.Dropped = append(joint.Dropped, levels+j)
	}

	c := &Sparse{Columns: len(terms), Starts: []int{0}}
	add := func(term int, factor float64) {
		c.Indices, c.Values = append(c.Indices, int32(term)), append(c.Values, factor)
	}
	for term := range terms {
		if add(term, 1); term > 0 && term < levels {
			add(0, -1)
		}
		for j := 0; term == 0 && j < len(a.Estimate); j++ {
			if !a.isDropped(j) {
				add(levels+j, -a.fit.Origin[j])
			}
		}
		c.Starts = append(c.Starts, len(c.Indices))
	}
	return joint.Combine(joint.Names, c)
}

// maxEffectCells limits the levels times the paths. They then take 4 GiB.
const maxEffectCells = 1 << 29

func (f *Factor) termName(level int) string {
	if f.Levels == nil {
		return f.Name + "=" + strconv.Itoa(level)
	}
	return f.Name + "=" + f.Levels[level]
}

const (
	whyConfounded = "the rows cannot tell it from the effects of another factor"
	whyApart      = "no chain of rows joins the levels that it compares"
)

// An effectJudge knows which combinations of one factor's effects the rows determine.
type effectJudge struct {
	*absorb.Effects
	// terms holds each level's own spread, whether or not it is confounded.
	terms []spread
}

func newEffectJudge(e *absorb.Effects) effectJudge {
	terms := make([]spread, len(e.Status))
	for level, status := range e.Status {
		switch status {
		case absorb.NoRows:
			terms[level].dropped = true
		case absorb.OnlyZeros:
			terms[level] = spread{Undetermined: true, why: whySeparated}
		case absorb.Alone:
			terms[level] = spread{Undetermined: true, why: whyConfounded}
		case absorb.Estimated:
			terms[level] = spread{SE: rootMeanSquare(e.Deviations.Row(level)), rowsDF: e.DF[level], Undetermined: e.DF[level] == 0}
		}
	}
	return effectJudge{e, terms}
}

func (e effectJudge) judge(index []int32, factors []float64) spread {
	s, inGroups, arbitrary, size := judgeByTerms(e.terms, index, factors), map[int32]float64{}, 0.0, 0.0
	for k, level := range index {
		if !e.terms[level].dropped {
			inGroups[e.Group[level]] += factors[k]
			arbitrary, size = arbitrary+factors[k]*e.Arbitrary[level], max(size, math.Abs(factors[k]))
		}
	}
	const rounding = 1e-9
	uncancelled := 0
	for _, sum := range inGroups {
		if math.Abs(sum) > rounding*size {
			uncancelled++
		}
	}
	switch {
	case s.why != "":
	case uncancelled > 1:
		return spread{Undetermined: true, why: whyApart}
	case math.Abs(arbitrary) > absorb.ArbitraryTolerance*size:
		return spread{Undetermined: true, why: whyConfounded}
	}
	return s
}
