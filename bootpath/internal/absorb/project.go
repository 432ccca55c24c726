package absorb

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// A solve ends when its residual is this share of its lane's length. The slopes' error is of the second
// order in that of the data's lanes, but a column must be left with far less than one that is not aliased.
const dataTolerance, randomTolerance = 1e-10, 1e-5

// blockRows is the number of rows that stay in cache together.
const blockRows = 256

// A projection takes the effects out of lanes. Its matrices have whole cache lines.
type projection struct {
	*design
	// effects holds the last lanes' effects, with a row for each level.
	effects        dense.Matrix
	rightHand      dense.Matrix
	mean, rowValue []float64
}

func (d *design) newProjection(lanes int) *projection {
	return &projection{d, dense.New(d.levels, lanes), dense.New(d.reduced, lanes), dense.Vector(lanes), make([]float64, d.others)}
}

// residualise replaces the lanes z by what the factors leave of them, and returns their weighted squares before.
// fill, if not nil, first writes the rows from from to to-1, which are then still in cache for the rest.
func (p *projection) residualise(ctx context.Context, z dense.Matrix, tolerance float64, fill func(from, to int)) ([]float64, error) {
	g, squares, scratch := p.ops, dense.Vector(z.Cols), make([]float64, blockRows*z.Stride)
	clear(p.effects.Data)
	clear(p.rightHand.Data)
	ready := 0
	for k := range p.groups.count() {
		from, to := p.groups.span(k)
		for ready < to {
			end := min(ready+blockRows, z.Rows)
			if fill != nil {
				fill(ready, end)
			}
			block := z.Slice(ready, end)
			cells := block.Data[:(block.Rows-1)*z.Stride+z.Cols]
			g.Mul(scratch[:len(cells)], cells, cells)
			block.Data = scratch
			g.AddRows(squares, p.weight[ready:end], block)
			if ready = end; ctx.Err() != nil {
				return nil, ctx.Err()
			}
		}
		if p.subtractMean(z, k); p.isLink(k) {
			for i := from; i < to; i++ {
				dense.Fill(p.rowValue, p.weight[i])
				g.SparseUpdate(p.rightHand, p.othersOf(i), p.rowValue, z.Row(i), p.otherLevels[min(i+rowsAhead, z.Rows)*p.others:])
			}
		}
	}
	if p.others == 0 {
		return squares, nil
	}
	limits := floats.ScaleTo(make([]float64, z.Cols), tolerance*tolerance, squares)
	if err := p.system.solve(ctx, g, p.effects.Slice(0, p.reduced), p.rightHand, limits); err != nil {
		return nil, err
	}
	p.subtractOthers(z)
	return squares, ctx.Err()
}

// rowsAhead is how far a scatter looks for the levels to prefetch.
const rowsAhead = 8

// subtractMean moves a group's weighted mean from its rows to its effect.
func (p *projection) subtractMean(z dense.Matrix, group int) {
	from, to := p.groups.span(group)
	if from == to {
		return
	}
	rows, index := z.Slice(from, to), p.counting[:to-from]
	p.ops.SparseProject(p.mean, index, p.weight[from:to], rows)
	floats.Scale(1/p.groupWeight[group], p.mean)
	p.ops.SparseUpdate(rows, index, p.minusOnes[:to-from], p.mean, nil)
	floats.Add(p.effects.Row(p.reduced+group), p.mean)
}

// subtractOthers takes out the other factors' effects. In a group that links nothing, they only change its own effect.
func (p *projection) subtractOthers(z dense.Matrix) {
	for k := range p.groups.count() {
		switch from, to := p.groups.span(k); {
		case p.isLink(k):
			for i := from; i < to; i++ {
				p.subtractOthersOf(z.Row(i), i)
			}
			p.subtractMean(z, k)
		case from < to:
			p.subtractOthersOf(p.effects.Row(p.reduced+k), from)
		}
	}
}

// subtractOthersOf takes one row's other effects from some lanes.
func (p *projection) subtractOthersOf(lanes []float64, row int) {
	for _, level := range p.othersOf(row) {
		floats.Sub(lanes, p.effects.Row(int(level)))
	}
}
