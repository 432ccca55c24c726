package sparse

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/team"
	"github.com/sgdboot/sgdboot/kernel"
)

const (
	// stripColumns bounds the width of a block, so that it stays in cache between operations.
	stripColumns = 4096
	// cancelCheckRows is how many rows a pass reads between looks at its context: a few milliseconds' worth at most.
	cancelCheckRows = 1024
)

// A design is the matrix Z = rootWeight * (x - origin) over some of a table's rows.
// Z is computed as it is read, and never stored.
type design struct {
	*outcome
	ctx   context.Context
	table *table
	rows  []int
	// origin is one of the rows, or zero without an intercept. Measured from it,
	// a constant column is exactly zero and a large mean costs no digits.
	origin       []float64
	workers      *team.Team
	panelStorage []float64 // shared by all panels, so only the newest is valid

	// measureColumns sets each column's sum of squares, and its loadings: its
	// regression coefficients on the base, with a row for each column of the base.
	squares  []float64
	loadings matrix
}

func (t *table) newDesign(ctx context.Context, rows []int, cfg *Config) *design {
	z := &design{outcome: t.newOutcome(rows), ctx: ctx, table: t, rows: rows, origin: make([]float64, t.x.Cols),
		workers: team.New(team.SizeFor(cfg.Fit.Threads))}
	if z.normalise(!cfg.Fit.NoIntercept); !cfg.Fit.NoIntercept {
		z.origin = t.x.Row(rows[floats.MaxIdx(z.rootWeight)])
	}
	return z
}

// inPlace reports whether Z is all of x but for the origin, so that blocks need no copying.
func (z *design) inPlace() bool { return z.table.Weight == nil && len(z.rows) == z.table.x.Rows }

// products returns c'Z in one pass. If squares is not nil, that pass also adds
// each column's sum of squares to it. Workers take strips of columns, so their
// number does not change the result.
func (z *design) products(c matrix, squares []float64) (matrix, error) {
	features := len(z.origin)
	out := kernel.NewMatrix[float64](c.Cols, features)
	strips := max(z.workers.Size(), (features+stripColumns-1)/stripColumns)
	width := dense.Padded((features + strips - 1) / strips)
	z.workers.Run((features+width-1)/width, func(_, strip int) {
		from, to := strip*width, min((strip+1)*width, features)
		var part []float64
		if squares != nil {
			part = squares[from:to]
		}
		z.stripProducts(out.Columns(from, to), c, part, from)
	})
	if z.inPlace() {
		sums := make([]float64, c.Cols)
		for i := range c.Rows {
			for l, v := range c.Row(i) {
				sums[l] -= v
			}
		}
		z.ops.AXPY(out, sums, repeated(z.origin, c.Cols))
	}
	return out, z.ctx.Err()
}

func (z *design) stripProducts(out, c matrix, squares []float64, first int) {
	x, origin := z.table.x.Columns(first, first+out.Cols), z.origin[first:first+out.Cols]
	centre, copies := origin, matrix{}
	if !z.inPlace() {
		centre, copies = make([]float64, x.Cols), kernel.NewMatrix[float64](streamRows, x.Cols)
	}
	for i := 0; i < len(z.rows) && (i%cancelCheckRows != 0 || z.ctx.Err() == nil); i += streamRows {
		end := min(i+streamRows, len(z.rows))
		block := x.Slice(i, end)
		if !z.inPlace() {
			block = copies.Slice(0, end-i)
			for r, row := range z.rows[i:end] {
				floats.SubTo(block.Row(r), x.Row(row), origin)
			}
			z.ops.Scale(block, z.rootWeight[i:end], block)
		}
		z.ops.AddOuter(out, c.Slice(i, end), block)
		if squares != nil {
			z.ops.AddSquares(squares, block, centre)
		}
	}
}

// gather sets dst to the listed columns of Z from row first on, each times its
// factor. origin holds the elements of z.origin for those columns.
func (z *design) gather(dst matrix, first int, columns []int, origin, factors []float64) {
	z.table.copyCells(dst, z.rows[first:first+dst.Rows], columns)
	for i, root := range z.rootWeight[first : first+dst.Rows] {
		rescale(dst.Row(i), origin, factors, root)
	}
}

// rescale is not inlined, so that the variables of its loop stay in registers.
//
//go:noinline
func rescale(row, origin, factors []float64, root float64) {
	origin, factors = origin[:len(row)], factors[:len(row)]
	for l, v := range row {
		row[l] = (v - origin[l]) * root * factors[l]
	}
}

// combine returns the sum of the listed columns of Z, each times its factor.
func (z *design) combine(columns []int, factors []float64) []float64 {
	out, origin := make([]float64, len(z.rows)), pick(z.origin, columns)
	terms := kernel.NewMatrix[float64](1, len(columns))
	for i := range out {
		z.gather(terms, i, columns, origin, factors)
		out[i] = floats.Sum(terms.Row(0))
	}
	return out
}

// measureColumns sets z.squares and z.loadings and, from the same pass, returns Z'scores.
func (z *design) measureColumns(base orthogonalSet, scores []float64) ([]float64, error) {
	z.squares = make([]float64, len(z.origin))
	products, err := z.products(append(slices.Clip(base), scores).matrix(len(z.rows)), z.squares)
	z.loadings = products.Slice(0, len(base))
	floats.Scale(1/z.count, products.Data[:len(base)*products.Stride])
	return products.Row(len(base)), err
}

// standardiser returns the factor that gives column j a mean square of one once
// the first baseSize columns of the base are projected out, or zero if they determine it.
func (z *design) standardiser(j, baseSize int) float64 {
	left := z.squares[j] / z.count
	for b := range baseSize {
		loading := z.loadings.Row(b)[j]
		left -= loading * loading
	}
	if left > aliasedShare*z.squares[j]/z.count {
		return 1 / math.Sqrt(left)
	}
	return 0
}

func (z *design) standardisers(baseSize int) []float64 {
	factors := make([]float64, len(z.origin))
	for j := range factors {
		factors[j] = z.standardiser(j, baseSize)
	}
	return factors
}

func (z *design) intercept(cfg *Config) orthogonalSet {
	if cfg.Fit.NoIntercept {
		return nil
	}
	return orthogonalSet{z.rootWeight}
}

// An orthogonalSet holds orthogonal columns, each with a sum of squares of count.
// A search keeps its base in one: the columns that are in every model, which are
// the intercept, the kept columns and the common factors.
type orthogonalSet [][]float64

// extend appends the part of v that is orthogonal to b, unless v is aliased. It overwrites and keeps v.
func (b *orthogonalSet) extend(v []float64, count float64) {
	before := floats.Norm(v, 2)
	b.projectOut(v, count)
	b.projectOut(v, count) // one sweep leaves rounding errors when v is nearly in the span
	if after := floats.Norm(v, 2); after > math.Sqrt(aliasedShare)*before {
		floats.Scale(math.Sqrt(count)/after, v)
		*b = append(*b, v)
	}
}

// projectOut removes from v its part in the span of b.
func (b orthogonalSet) projectOut(v []float64, count float64) {
	for _, column := range b {
		floats.AddScaled(v, -floats.Dot(column, v)/count, column)
	}
}

func (b orthogonalSet) matrix(rows int) matrix {
	m := matrix{Data: make([]float64, rows*len(b)), Rows: rows, Cols: len(b), Stride: len(b)}
	for l, column := range b {
		for i, v := range column {
			m.Data[i*m.Stride+l] = v
		}
	}
	return m
}
