package sparse

import (
	"context"
	"slices"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/kernel"
)

// A panel is a contiguous copy of the base and of a few of the table's columns,
// with a fit to them. Those columns are standardised, and orthogonal to the base.
type panel struct {
	*outcome
	ctx      context.Context
	x        matrix // the base, the columns, and zeros up to a whole vector
	baseSize int    // the number of columns of the base
	columns  []int  // the table's index of each column after the base

	w, u     []float64 // coefficients and predictions
	excluded []bool    // columns of x whose coefficients are held at zero

	// hessian is the last one measured, over all the columns of x and without the ridge.
	hessian, hessianScratch matrix
	// inverseRoot' inverseRoot is the inverse Hessian at the last refit, over the included columns.
	inverseRoot matrix
}

const (
	// vectorWidth is the number of values in the widest vector, and in a cache line.
	vectorWidth = 8
	// Rows whose stride is a multiple of conflictStride compete for a few cache sets.
	conflictStride = 64
)

// layOut views storage as a matrix that is padded to whole vectors. Fewer columns
// never give a longer stride, so a panel can be compacted in place.
func layOut(storage []float64, rows, cols int) matrix {
	stride := max(vectorWidth, dense.Padded(cols))
	m := matrix{Data: storage, Rows: rows, Cols: stride, Stride: stride}
	if stride%conflictStride == 0 {
		m.Stride += vectorWidth
	}
	return m
}

// newPanel overwrites the previous panel. Its coefficients start at zero. base
// must be the base that measureColumns saw, or its first columns.
func (z *design) newPanel(base orthogonalSet, columns []int) *panel {
	n, baseSize := len(z.rows), len(base)
	x := layOut(nil, n, baseSize+len(columns))
	if n*x.Stride > len(z.panelStorage) {
		// Reserve room for a panel twice as wide, if the table could fill one. Unused
		// pages cost nothing, and a second allocation would fault all of its pages in again.
		room := max(x.Stride, min(2*x.Stride, baseSize+len(z.origin)+2*vectorWidth))
		z.panelStorage = kernel.NewMatrix[float64](n, room).Data
	}
	x.Data = z.panelStorage

	origin, factors := pick(z.origin, columns), make([]float64, len(columns))
	shifts := kernel.NewMatrix[float64](baseSize, x.Cols)
	for l, j := range columns {
		factors[l] = z.standardiser(j, baseSize)
		for b := range baseSize {
			shifts.Row(b)[baseSize+l] = -z.loadings.Row(b)[j] * factors[l]
		}
	}
	along, alongRows := base.matrix(n), matrix{Data: slices.Concat(base...), Rows: baseSize, Cols: n, Stride: n}
	z.workers.Run((n+panelRows-1)/panelRows, func(_, task int) {
		first := task * panelRows
		block := x.Slice(first, min(first+panelRows, n))
		leading := along.Slice(first, first+block.Rows)
		for i := range block.Rows {
			copy(block.Row(i), leading.Row(i))
			clear(block.Row(i)[baseSize+len(columns):])
		}
		z.gather(block.Columns(baseSize, baseSize+len(columns)), first, columns, origin, factors)
		z.ops.AddOuter(block, alongRows.Columns(first, first+block.Rows), shifts)
	})
	p := &panel{outcome: z.outcome, ctx: z.ctx, x: x, baseSize: baseSize, columns: columns, w: make([]float64, x.Cols), u: make([]float64, n)}
	p.includeAll()
	return p
}

func (p *panel) width() int { return p.baseSize + len(p.columns) }

// tableColumn returns the index in the table of column l of x, which is not in the base.
func (p *panel) tableColumn(l int) int { return p.columns[l-p.baseSize] }

// includeAll excludes only the padding.
func (p *panel) includeAll() {
	p.excluded = make([]bool, p.x.Cols)
	for l := p.width(); l < p.x.Cols; l++ {
		p.excluded[l] = true
	}
}

// included lists the columns of x that are not excluded.
func (p *panel) included() (list []int) {
	for l, excluded := range p.excluded {
		if !excluded {
			list = append(list, l)
		}
	}
	return list
}

// compact deletes the excluded columns, in place. The others keep their order, so inverseRoot stays valid.
func (p *panel) compact() {
	included := p.included()
	x := layOut(p.x.Data, p.x.Rows, len(included))
	for i := range x.Rows {
		from, to := p.x.Row(i), x.Row(i)
		for l, old := range included {
			to[l] = from[old]
		}
		clear(to[len(included):])
	}
	fit := p.model()
	p.x, p.columns, p.w = x, fit.support, make([]float64, x.Cols)
	copy(p.w, fit.w)
	p.includeAll()
}

// A model is a panel's fit without the panel.
type model struct {
	support []int
	w       []float64 // of the base, and then of the support
}

func (p *panel) model() model {
	included := p.included()
	m := model{w: pick(p.w, included)}
	for _, l := range included[p.baseSize:] {
		m.support = append(m.support, p.tableColumn(l))
	}
	return m
}

// resume sets the coefficients to those of m. The panel's columns must be ascending, and include m's support.
func (p *panel) resume(m model) {
	copy(p.w[:p.baseSize], m.w)
	for s, j := range m.support {
		l, _ := slices.BinarySearch(p.columns, j)
		p.w[p.baseSize+l] = m.w[p.baseSize+s]
	}
}
