package absorb

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// A Problem is a checked table with its factors.
type Problem struct {
	Ops     dense.Algebra
	Rows    *rows.Block
	Factors []Factor
	// IsPoisson chooses that model in place of least squares.
	IsPoisson bool
	Seed      uint64
}

// A Fit is a solution, with what its errors need.
type Fit struct {
	// Slopes is zero for the columns in Dropped, and has no meaning for those in Separated.
	Slopes             []float64
	Dropped, Separated []int
	// Origin is the row from which the columns are measured, so that effects that are not centred are predictions for it.
	Origin []float64

	*design
	seed uint64
	// z holds what the factors leave of the columns, and then one lane for the outcome.
	z dense.Matrix
	// columnEffects holds what they took from each column, and levelEffects the model's own.
	columnEffects dense.Matrix
	levelEffects  []float64
	// inverse is that of the columns' information, with zeros for the dropped ones.
	inverse dense.Matrix
	// dependsOn lists, for each dropped column, the earlier ones that determine it.
	dependsOn map[int][]int
	// residual times the design's weight is a row's score. sampleWeight is the caller's.
	residual, sampleWeight []float64
	// cluster holds each row's, from 0 to clusters-1, or is nil.
	cluster  []int32
	clusters int
	// hasRows marks the levels that the caller's rows have, some of which a Poisson fit leaves out.
	hasRows []bool
}

// Solve fits the model.
func (p *Problem) Solve(ctx context.Context) (*Fit, error) {
	keep := make([]bool, p.Rows.Len())
	for i := range keep {
		keep[i] = p.Rows.WeightOf(i) > 0
	}
	if !slices.Contains(keep, true) {
		return nil, fault.Because(fault.ErrTooFewRows, "no row has a positive weight")
	}
	if p.IsPoisson {
		return p.solvePoisson(ctx, keep)
	}
	f := p.newFit(keep)
	f.setWeights(f.sampleWeight)
	for i, row := range f.source {
		f.residual[i] = p.Rows.Y[row] - p.Rows.OffsetOf(int(row))
	}
	dense.Fill(f.levelEffects[f.reduced:], f.residual[0])
	floats.AddConst(-f.residual[0], f.residual) // a far origin would cost digits
	step, err := f.regress(ctx, p.Rows.X)
	if err != nil {
		return nil, err
	}
	f.take(step, 1)
	return f, nil
}

func (p *Problem) newFit(keep []bool) *Fit {
	d, columns := newDesign(p.Ops, p.Factors, keep), p.Rows.X.Cols
	f := &Fit{design: d, seed: p.Seed, Slopes: dense.Vector(columns), z: dense.New(d.rows(), dense.Padded(columns+1)),
		levelEffects: make([]float64, d.levels), residual: make([]float64, d.rows()), sampleWeight: d.sorted(p.Rows.Weight, 1), hasRows: make([]bool, d.levels)}
	if columns > 0 {
		f.Origin = slices.Clone(p.Rows.X.Row(int(d.source[0])))
	}
	floats.Scale(1/floats.Max(f.sampleWeight), f.sampleWeight)
	for k, factor := range p.Factors {
		for i, level := range factor.Level {
			if p.Rows.WeightOf(i) > 0 {
				f.hasRows[d.firstLevel[k]+int(level)] = true
			}
		}
	}
	return f
}

// SetClusters takes a key for each of the caller's rows. Without that, each row is a unit of its own.
func (f *Fit) SetClusters(keys []uint64) {
	numbers := make(map[uint64]int32, min(f.groups.count(), f.rows()))
	f.cluster = make([]int32, f.rows())
	var last uint64
	for i, row := range f.source {
		key := keys[row]
		if i > 0 && key == last { // as it mostly is, since clusters tend to hold whole groups
			f.cluster[i] = f.cluster[i-1]
			continue
		}
		number, isKnown := numbers[key]
		if !isKnown {
			number = int32(len(numbers))
			numbers[key] = number
		}
		f.cluster[i], last = number, key
	}
	f.clusters = len(numbers)
}

// A regression holds the slopes and the effects of one weighted least-squares fit.
type regression struct{ slopes, effects []float64 }

// regress fits the residual, and replaces it by what is left. The first call reads the columns from x.
// Later ones start from what the last left of them, which differs only by effects.
func (f *Fit) regress(ctx context.Context, x dense.Matrix) (regression, error) {
	g, columns, isFirst := f.ops, len(f.Slopes), f.columnEffects.Data == nil
	p := f.newProjection(f.z.Cols)
	squares, err := p.solve(ctx, dataTolerance, func(from, to int) dense.Matrix {
		if isFirst && columns > 0 {
			f.readColumns(x, from, to)
		}
		for i := from; i < to; i++ {
			f.z.Row(i)[columns] = f.residual[i]
		}
		return f.z.Slice(from, to)
	})
	if err != nil {
		return regression{}, err
	}
	outcomeEffects := dense.Column(p.effects, columns)
	if isFirst {
		f.columnEffects = p.effects
	} else {
		floats.Add(f.columnEffects.Data, p.effects.Data)
	}

	var block [blockRows]int32
	gram, scratch := dense.New(f.z.Cols, f.z.Cols), dense.New(blockRows, f.z.Cols)
	for from := 0; from < f.rows() && ctx.Err() == nil; from += blockRows {
		to := min(from+blockRows, f.rows())
		for k := range to - from {
			block[k] = int32(from + k)
		}
		p.subtractEffects(f.z.Slice(from, to), block[:to-from])
		g.AddSymmetric(gram, f.z.Slice(from, to), f.weight[from:to], scratch)
	}
	if dense.Mirror(gram); isFirst {
		f.findAliased(gram, squares)
	}
	f.invert(gram)
	r := regression{g.Apply(f.inverse, gram.Row(columns)[:columns]), outcomeEffects}
	mix := dense.Vector(f.z.Cols)
	copy(mix, r.slopes)
	floats.Sub(r.effects, g.Apply(f.columnEffects, mix))
	floats.Scale(-1, mix)
	mix[columns] = 1
	g.MulVec(f.residual, f.z, mix)
	return r, ctx.Err()
}

// readColumns copies some rows of x into z. They lie anywhere in x, so a first loop has their cache misses overlap.
func (f *Fit) readColumns(x dense.Matrix, from, to int) {
	last := x.Cols - 1
	for i, row := range f.source[from:to] {
		f.z.Data[(from+i)*f.z.Stride] = x.Data[int(row)*x.Stride] + x.Data[int(row)*x.Stride+last]
	}
	for i := from; i < to; i++ {
		floats.SubTo(f.z.Row(i)[:x.Cols], x.Row(int(f.source[i])), f.Origin)
	}
}

// findAliased drops each column of which the factors and the earlier columns leave nothing. squares are from before the factors.
func (f *Fit) findAliased(gram dense.Matrix, squares []float64) {
	const leastLeft, leastPart = 1e-7 * 1e-7, 1e-6 * 1e-6 // squared shares of a column's length
	const rounding = 1e-12                                // of the squares that Gram-Schmidt takes from
	f.dependsOn = map[int][]int{}
	f.ops.Orthogonalise(f.ofColumns(gram), func(j int, remainder []float64, squared float64) bool {
		if squared > leastLeft*squares[j] && squared > rounding*gram.Row(j)[j] {
			return true
		}
		f.Dropped = append(f.Dropped, j)
		for l, factor := range remainder[:j] {
			if factor*factor*gram.Row(l)[l] > leastPart*squares[j] {
				f.dependsOn[j] = append(f.dependsOn[j], l)
			}
		}
		return false
	})
}

// ofColumns returns a copy of gram without the outcome's lane.
func (f *Fit) ofColumns(gram dense.Matrix) dense.Matrix {
	return dense.Clone(gram.Slice(0, len(f.Slopes)).Columns(0, len(f.Slopes)))
}

func (f *Fit) invert(gram dense.Matrix) {
	var left []int
	root := f.ops.Orthogonalise(f.ofColumns(gram), func(j int, _ []float64, squared float64) bool {
		if slices.Contains(f.Dropped, j) || !(squared > 0) {
			left = append(left, j)
			return false
		}
		return true
	})
	for _, j := range left {
		clear(root.Row(j))
	}
	f.inverse = f.ops.ProductT(root, root)
}

func (f *Fit) take(r regression, share float64) {
	floats.AddScaled(f.Slopes, share, r.slopes)
	floats.AddScaled(f.levelEffects, share, r.effects)
}

// Clusters returns their number among the rows that were fitted, or zero.
func (f *Fit) Clusters() int { return f.clusters }

// Levels returns their number in all factors.
func (f *Fit) Levels() int { return f.levels }

// units returns the rows of each cluster, or each row by itself.
func (f *Fit) units() grouping {
	if f.cluster != nil {
		return groupBy(f.cluster, f.clusters, nil)
	}
	starts := counting(f.rows() + 1)
	return grouping{starts, starts[:f.rows()]}
}

// counting returns the numbers from 0 to n-1.
func counting(n int) []int32 {
	numbers := make([]int32, n)
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers
}

func square(v float64) float64 { return v * v }
