package sparse

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/kernel"
)

// A panel is a contiguous copy of a basis and a few columns, with a fit to them.
// The columns are standardised and at right angles to the basis.
type panel struct {
	*outcome
	ctx     context.Context
	x       matrix // the basis, the columns, and zeros up to a whole vector
	free    int    // the size of the basis
	columns []int  // their places in the table

	w, u    []float64 // coefficients and predictions
	out     []bool    // columns of x that are held at zero
	inverse inverse   // of the Hessian, over the others
}

// A scaling says how a panel was made: column l is factors[l] * (Z[l] + basis * shifts[:,l]).
type scaling struct {
	shifts  matrix
	factors []float64
}

// layOut views store as a matrix of whole vectors. A narrower one never has a longer stride.
func layOut(store []float64, rows, cols int) matrix {
	stride := max(8, padded(cols))
	m := matrix{Data: store, Rows: rows, Cols: stride, Stride: stride}
	if stride%64 == 0 {
		m.Stride += 8 // or the rows would crowd into a few cache sets
	}
	return m
}

// newPanel overwrites the previous panel. Its coefficients start at zero.
func (z *design) newPanel(base basis, columns []int) (*panel, scaling) {
	n, free := len(z.rows), len(base)
	x := layOut(nil, n, free+len(columns))
	z.reserve(x.Cols)
	x.Data = z.store
	origin := pick(z.origin, columns)
	z.workers.Run((n+panelRows-1)/panelRows, func(_, task int) {
		first := task * panelRows
		block := x.Slice(first, min(first+panelRows, n))
		for i := range block.Rows {
			clear(block.Row(i)[free+len(columns):])
		}
		base.write(block, first)
		z.gather(block.Columns(free, free+len(columns)), columns, origin, first)
	})
	p := &panel{outcome: z.outcome, ctx: z.ctx, x: x, free: free, columns: columns, w: make([]float64, x.Cols), u: make([]float64, n)}
	p.admitAll()
	return p, p.standardise()
}

// reserve makes room for a panel of the given width.
func (z *design) reserve(cols int) {
	if size := len(z.rows) * layOut(nil, 0, cols).Stride; size > len(z.store) {
		z.store = kernel.NewMatrix[float64](1, size).Data
	}
}

func (p *panel) width() int { return p.free + len(p.columns) }

func (p *panel) admitAll() {
	p.out = make([]bool, p.x.Cols)
	for l := p.width(); l < p.x.Cols; l++ {
		p.out[l] = true
	}
}

func (p *panel) standardise() scaling {
	x := p.x
	products, squares, zeros := kernel.NewMatrix[float64](p.free, x.Cols), make([]float64, x.Cols), make([]float64, x.Cols)
	for i := 0; i < x.Rows; i += streamRows {
		block := x.Slice(i, min(i+streamRows, x.Rows))
		p.ops.AddOuter(products, block.Columns(0, p.free), block)
		p.ops.AddSquares(squares, block, zeros)
	}
	factors := inverseScales(squares, products, p.count)
	for l := range p.free {
		factors[l] = 1
		floats.Scale(-1/p.count, products.Row(l))
		clear(products.Row(l)[:p.free])
	}
	shift := make([]float64, x.Cols)
	for i := range x.Rows {
		row := x.Row(i)
		p.ops.Project(kernel.RowMatrix(shift), kernel.RowMatrix(row[:p.free]), products)
		for l, factor := range factors[:len(row)] {
			row[l] = (row[l] + shift[l]) * factor
		}
	}
	return scaling{products.Columns(p.free, p.width()), factors[p.free:p.width()]}
}

// members lists the columns of x that are not out.
func (p *panel) members() (list []int) {
	for l, out := range p.out {
		if !out {
			list = append(list, l)
		}
	}
	return list
}

// compact drops the columns that are out, in place. It spoils the inverse.
func (p *panel) compact() {
	members := p.members()
	x := layOut(p.x.Data, p.x.Rows, len(members))
	for i := range x.Rows {
		from, to := p.x.Row(i), x.Row(i)
		for l, old := range members {
			to[l] = from[old]
		}
		clear(to[len(members):])
	}
	fit := p.model()
	p.x, p.columns, p.w = x, fit.support, append(fit.w, make([]float64, x.Cols-len(members))...)
	p.admitAll()
}

// A model is a panel's fit without the panel.
type model struct {
	support []int
	w       []float64 // of the basis, and then of the support
}

func (p *panel) model() model {
	members := p.members()
	m := model{w: pick(p.w, members)}
	for _, l := range members[p.free:] {
		m.support = append(m.support, p.columns[l-p.free])
	}
	return m
}

// resume starts from m, whose support is among the panel's ascending columns.
func (p *panel) resume(m model) {
	copy(p.w[:p.free], m.w)
	for s, j := range m.support {
		l, _ := slices.BinarySearch(p.columns, j)
		p.w[p.free+l] = m.w[p.free+s]
	}
}
