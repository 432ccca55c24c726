package absorb

import (
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// A Status says whether a level has an estimate, or why not.
type Status uint8

// The statuses.
const (
	Estimated Status = iota
	// NoRows is that of a level that no row of positive weight has.
	NoRows
	// OnlyZeros is that of a Poisson level whose effect is minus infinity.
	OnlyZeros
	// Alone is that of the only level in its connected group, which has nothing to be compared with.
	Alone
)

// Effects are those of one factor. In each group of levels that rows connect, their weighted mean over the rows is zero.
type Effects struct {
	// DF is zero for an effect that rests on a row or a cluster that leaves no residual.
	Estimate, DF []float64
	Status       []Status
	// Deviations has a row for each level, with each replicate less the estimate.
	Deviations dense.Matrix
	// Group numbers the connected groups. A combination is confounded unless that of Arbitrary is zero.
	Group     []int32
	Arbitrary []float64

	first int
	// share is a level's in its group's weight.
	share []float64
	// length is an effect's variance if each row's weighted error has the variance 1, and hidden the part from rows without a residual.
	length, hidden []float64
}

// ArbitraryTolerance is far above the solve's error, and far below the random effects, of size one, that give Arbitrary.
const ArbitraryTolerance = 1e-5

// Effects returns those of every factor, and the slopes' deviations in the same replicates. Those
// come from a wild bootstrap whose multipliers are normal. Only a lone factor can do without centring.
func (f *Fit) Effects(ctx context.Context, paths int, centred bool) (all []*Effects, slopes dense.Matrix, err error) {
	all, slopes = f.newEffects(paths, centred), dense.New(len(f.Slopes), paths)
	r := f.newRandomLanes(effectsStream)
	if err := f.findArbitrary(ctx, r, all); err != nil {
		return nil, slopes, err
	}
	inflation, err := r.measureRows(ctx, all)
	if err != nil {
		return nil, slopes, err
	}
	sizes := f.correctedResiduals(inflation)
	for from := 0; from < paths; from += r.width {
		if err := r.next(ctx, sizes, f.cluster, f.clusters); err != nil {
			return nil, slopes, err
		}
		for j := range slopes.Rows {
			copy(slopes.Row(j)[from:], r.slopes.Row(j))
		}
		r.eachEffect(all, func(e *Effects, level int, lanes []float64) { copy(e.Deviations.Row(level)[from:], lanes) })
	}
	units := f.units()
	for factor, e := range all {
		f.judge(e, factor, &units)
	}
	return all, slopes, ctx.Err()
}

func (f *Fit) newEffects(paths int, centred bool) (all []*Effects) {
	components := f.components()
	for factor, count := range f.levelCounts {
		first := f.firstLevel[factor]
		e := &Effects{Estimate: make([]float64, count), DF: make([]float64, count), Status: make([]Status, count), Deviations: dense.New(count, paths),
			Group: make([]int32, count), Arbitrary: make([]float64, count), first: first, share: make([]float64, count), length: make([]float64, count), hidden: make([]float64, count)}
		for i, level := range f.levelsOf(factor) {
			e.share[level] += f.sampleWeight[i]
		}
		numbers, weights := map[int32]int32{}, []float64(nil)
		for level, component := range components[first : first+count] {
			if _, isKnown := numbers[component]; !isKnown {
				numbers[component], weights = int32(len(weights)), append(weights, 0)
			}
			e.Group[level] = numbers[component]
			weights[e.Group[level]] += e.share[level]
		}
		for level, weight := range e.share {
			switch groupWeight := weights[e.Group[level]]; {
			case !f.hasRows[first+level]:
				e.Status[level] = NoRows
			case weight == 0:
				e.Status[level] = OnlyZeros
			case !centred:
				e.share[level] = 0
			case weight == groupWeight:
				e.Status[level], e.share[level] = Alone, 1
			default:
				e.share[level] /= groupWeight
			}
		}
		copy(e.Estimate, f.levelEffects[first:])
		e.centre(dense.AsColumn(e.Estimate))
		all = append(all, e)
	}
	return all
}

// centre subtracts its group's mean from each level's lanes.
func (e *Effects) centre(lanes dense.Matrix) {
	groups := 0
	for _, group := range e.Group {
		groups = max(groups, int(group)+1)
	}
	means := packed(groups, lanes.Cols)
	for level, group := range e.Group {
		floats.AddScaled(means.Row(int(group)), e.share[level], lanes.Row(level))
	}
	for level, group := range e.Group {
		floats.Sub(lanes.Row(level), means.Row(int(group)))
	}
}

// findArbitrary fits rows that are made of random effects. What it fails to recover of them, no rows could determine.
func (f *Fit) findArbitrary(ctx context.Context, r *randomLanes, all []*Effects) error {
	if f.others < 2 {
		return nil // two factors determine each other's effects within a connected group
	}
	sums, lanes := make([]float64, f.rows()), dense.New(blockRows, r.width)
	for factor, e := range all {
		for level := range e.Arbitrary {
			e.Arbitrary[level] = r.source.NormFloat64()
		}
		for i, level := range f.levelsOf(factor) {
			sums[i] += e.Arbitrary[level]
		}
	}
	_, err := r.projection.solve(ctx, dataTolerance, func(from, to int) dense.Matrix {
		for k, sum := range sums[from:to] {
			lanes.Row(k)[0] = sum
		}
		return lanes.Slice(0, to-from)
	})
	if err != nil {
		return err
	}
	for _, e := range all {
		floats.Sub(e.Arbitrary, dense.Column(r.projection.effects, 0)[e.first:][:len(e.Arbitrary)])
		e.centre(dense.AsColumn(e.Arbitrary))
	}
	return nil
}

// eachEffect visits the centred effects of the last batch.
func (r *randomLanes) eachEffect(all []*Effects, visit func(e *Effects, level int, lanes []float64)) {
	effects := r.projection.effects
	r.ops.AddOuter(effects, dense.Transposed(r.columnEffects), dense.Scaled(-1, r.slopes))
	for _, e := range all {
		own := effects.Slice(e.first, e.first+len(e.Estimate))
		e.centre(own)
		for level := range own.Rows {
			visit(e, level, own.Row(level))
		}
	}
}

// measureRows sets the effects' lengths and hidden parts, and returns each row's inflation, or zero if it has no residual.
func (r *randomLanes) measureRows(ctx context.Context, all []*Effects) ([]float64, error) {
	const leastLanes = 64 // give a row's correction to a quarter of itself, which the rows of a level average
	sizes, leverages, parts := r.evenSizes(), make([]leverage, r.rows()), dense.New(blockRows, 2*r.width)
	lanes, squares, numbers := max(leastLanes, r.width), make([]float64, 2*blockRows), counting(r.rows())
	for range lanes / r.width {
		if err := r.next(ctx, sizes, nil, 0); err != nil {
			return nil, err
		}
		for from := 0; from < r.rows(); from += blockRows {
			to := min(from+blockRows, r.rows())
			r.split(parts.Slice(0, to-from), r.z.Slice(from, to), numbers[from:to], sizes)
			r.addLeverages(leverages[from:to], parts.Slice(0, to-from), squares)
		}
		r.eachEffect(all, func(e *Effects, level int, lanes []float64) { e.length[level] += floats.Dot(lanes, lanes) })
	}
	inflation := make([]float64, r.rows())
	for i, l := range leverages {
		if l.hasResidual() {
			inflation[i], sizes[i] = l.inflation(lanes), 0
		}
	}
	for batch := 0; batch < lanes/r.width && floats.Max(sizes) > 0; batch++ {
		if err := r.next(ctx, sizes, nil, 0); err != nil {
			return nil, err
		}
		r.eachEffect(all, func(e *Effects, level int, lanes []float64) { e.hidden[level] += floats.Dot(lanes, lanes) })
	}
	return inflation, nil
}

// correctedResiduals leaves out the leverage of a group that lies in one cluster, since the other effects do not see its mean.
func (f *Fit) correctedResiduals(inflation []float64) []float64 {
	sizes := make([]float64, f.rows())
	for k := range f.groups.count() {
		from, to := f.groups.span(k)
		isNested := f.cluster != nil
		for i := from; i < to && isNested; i++ {
			isNested = f.cluster[i] == f.cluster[from]
		}
		for i := from; i < to; i++ {
			if isNested {
				inflation[i] *= max(0, 1-f.weight[i]/f.groupWeight[k])
			}
			sizes[i] = f.residual[i] * math.Sqrt(inflation[i])
		}
	}
	return sizes
}

// judge sets each effect's degrees of freedom from the units that tell of it, and widens its replicates if those are few.
func (f *Fit) judge(e *Effects, factor int, units *grouping) {
	tells := make([]float64, f.rows())
	for k := range f.groups.count() {
		if from, to := f.groups.span(k); factor == f.eliminated || f.isLink(k) {
			copy(tells[from:to], f.weight[from:to])
		}
	}
	type sums struct{ weight, rowSquares, unitSquares, inUnit float64 }
	totals, levels := make([]sums, len(e.Estimate)), f.levelsOf(factor)
	for unit := range units.count() {
		from, to := units.span(unit)
		for _, i := range units.rows[from:to] {
			t := &totals[levels[i]]
			t.weight, t.rowSquares, t.inUnit = t.weight+tells[i], t.rowSquares+square(tells[i]), t.inUnit+tells[i]
		}
		for _, i := range units.rows[from:to] {
			t := &totals[levels[i]]
			t.unitSquares, t.inUnit = t.unitSquares+square(t.inUnit), 0
		}
	}
	const rounding = 1e-9
	for level, t := range totals {
		if all, hidden := square(t.weight), e.hidden[level]/e.length[level]; t.unitSquares < (1-rounding)*all && hidden <= maxHiddenShare {
			// The rows' own correction knows nothing of their clusters.
			floats.Scale(math.Sqrt((all-t.rowSquares)/(all-t.unitSquares)/(1-hidden)), e.Deviations.Row(level))
			e.DF[level] = max(1, all/t.unitSquares-1)
		}
	}
}
