package sparse

import (
	"context"
	"slices"

	"github.com/sgdboot/sgdboot/internal/dense"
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

// layOut views store as a matrix of whole vectors. A narrower one never has a longer stride.
func layOut(store []float64, rows, cols int) matrix {
	stride := max(8, dense.Padded(cols))
	m := matrix{Data: store, Rows: rows, Cols: stride, Stride: stride}
	if stride%64 == 0 {
		m.Stride += 8 // or the rows would crowd into a few cache sets
	}
	return m
}

// newPanel overwrites the previous panel. Its coefficients start at zero. base
// is the start of the surveyed basis.
func (z *design) newPanel(base basis, columns []int) *panel {
	n, free := len(z.rows), len(base)
	x := layOut(nil, n, free+len(columns))
	if n*x.Stride > len(z.store) {
		// Room to grow is nearly free, and touching fresh pages is not.
		room := max(x.Stride, min(2*x.Stride, free+len(z.origin)+16))
		z.store = kernel.NewMatrix[float64](n, room).Data
	}
	x.Data = z.store

	origin, factors := pick(z.origin, columns), make([]float64, len(columns))
	shifts := kernel.NewMatrix[float64](free, x.Cols)
	for l, j := range columns {
		factors[l] = z.standardiser(j, free)
		for b := range free {
			shifts.Row(b)[free+l] = -z.loadings.Row(b)[j] * factors[l]
		}
	}
	along, alongRows := base.matrix(n), matrix{Data: slices.Concat(base...), Rows: free, Cols: n, Stride: n}
	z.workers.Run((n+panelRows-1)/panelRows, func(_, task int) {
		first := task * panelRows
		block := x.Slice(first, min(first+panelRows, n))
		leading := along.Slice(first, first+block.Rows)
		for i := range block.Rows {
			copy(block.Row(i), leading.Row(i))
			clear(block.Row(i)[free+len(columns):])
		}
		z.gather(block.Columns(free, free+len(columns)), first, columns, origin, factors)
		z.ops.AddOuter(block, alongRows.Columns(first, first+block.Rows), shifts)
	})
	p := &panel{outcome: z.outcome, ctx: z.ctx, x: x, free: free, columns: columns, w: make([]float64, x.Cols), u: make([]float64, n)}
	p.admitAll()
	return p
}

func (p *panel) width() int { return p.free + len(p.columns) }

func (p *panel) admitAll() {
	p.out = make([]bool, p.x.Cols)
	for l := p.width(); l < p.x.Cols; l++ {
		p.out[l] = true
	}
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
	p.x, p.columns, p.w = x, fit.support, make([]float64, x.Cols)
	copy(p.w, fit.w)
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
