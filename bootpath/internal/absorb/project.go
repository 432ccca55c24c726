package absorb

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// A solve ends when its residual is this share of its lane's length. The slopes' error is of the second
// order in that of the data's lanes, but a column must be left with far less than one that is not aliased.
const dataTolerance, randomTolerance = 1e-10, 1e-5

// blockRows is the number of rows that stay in cache together.
const blockRows = 256

// A projection finds the effects of lanes, which need not be stored. Its matrices have whole cache lines.
type projection struct {
	*design
	// effects holds the last lanes' effects, with a row for each level.
	effects, rightHand dense.Matrix
	// The rest is scratch space.
	squares, sum, rowValue, ones []float64
	rowLevels                    []uint32
}

func (d *design) newProjection(lanes int) *projection {
	return &projection{design: d, effects: dense.New(d.levels, lanes), rightHand: dense.New(d.reduced, lanes),
		sum: dense.Vector(lanes), rowValue: make([]float64, d.others), ones: slices.Repeat(dense.One, d.others+1)}
}

// solve sets the effects, and returns the lanes' weighted squares. lanesOf gives the rows from from to to-1, a block at a time.
func (p *projection) solve(ctx context.Context, tolerance float64, lanesOf func(from, to int) dense.Matrix) ([]float64, error) {
	g, squares := p.ops, dense.Vector(p.effects.Cols)
	clear(p.effects.Data)
	clear(p.rightHand.Data)
	for from := 0; from < p.rows(); from += blockRows {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		z := lanesOf(from, min(from+blockRows, p.rows()))
		p.addSums(z, from)
		cells := z.Data[:(z.Rows-1)*z.Stride+z.Cols]
		p.squares = append(p.squares[:0], cells...)
		g.Mul(p.squares, cells, cells)
		z.Data = p.squares
		g.AddRows(squares, p.weight[from:from+z.Rows], z)
	}

	s, others, groups := &p.system, p.effects.Slice(0, p.reduced), p.effects.Slice(p.reduced, p.levels)
	for k, term := range s.termOf {
		if term >= 0 {
			from, to := s.starts[term], s.starts[term+1]
			g.SparseUpdate(p.rightHand, s.index[from:to], s.scaled[from:to], groups.Row(k), s.index[to:])
		}
	}
	if p.others > 0 {
		if err := s.solve(ctx, g, others, p.rightHand, floats.ScaleTo(make([]float64, len(squares)), tolerance*tolerance, squares)); err != nil {
			return nil, err
		}
	}
	// A group's effect is its mean, less that of its rows' other effects.
	for k, term := range s.termOf {
		first, end := p.groups.span(k)
		if first == end {
			continue
		}
		if floats.Scale(1/p.groupWeight[k], groups.Row(k)); term < 0 {
			for _, level := range p.othersOf(first) {
				floats.Sub(groups.Row(k), others.Row(int(level)))
			}
			continue
		}
		from, to := s.starts[term], s.starts[term+1]
		g.SparseProject(p.sum, s.index[from:to], s.scaled[from:to], others)
		floats.Add(groups.Row(k), p.sum)
	}
	return squares, ctx.Err()
}

// addSums adds a block's weighted rows to their groups, and those of the links to their other levels too.
func (p *projection) addSums(z dense.Matrix, firstRow int) {
	const rowsAhead = 8 // whose levels are prefetched
	for from, end := firstRow, firstRow+z.Rows; from < end; {
		group := int(p.groupOf[from])
		to := min(end, int(p.groups.starts[group+1]))
		p.ops.SparseProject(p.sum, p.counting[from-firstRow:to-firstRow], p.weight[from:to], z)
		floats.Add(p.effects.Row(p.reduced+group), p.sum)
		for i := from; i < to && p.system.termOf[group] >= 0; i++ {
			for k := range p.rowValue {
				p.rowValue[k] = p.weight[i]
			}
			p.ops.SparseUpdate(p.rightHand, p.othersOf(i), p.rowValue, z.Row(i-firstRow), p.otherLevels[min(i+rowsAhead, p.rows())*p.others:])
		}
		from = to
	}
}

// subtractEffects takes all their effects from the lanes of some rows.
func (p *projection) subtractEffects(lanes dense.Matrix, rows []int32) {
	// A first loop does nothing but load the effects, so that their cache misses overlap.
	data, stride, last, loaded := p.effects.Data, p.effects.Stride, p.effects.Cols-1, 0.0
	for _, row := range rows {
		for _, level := range p.othersOf(int(row)) {
			loaded += data[int(level)*stride] + data[int(level)*stride+last]
		}
	}
	p.sum[0] = loaded
	for k, row := range rows {
		p.rowLevels = append(append(p.rowLevels[:0], uint32(p.reduced)+uint32(p.groupOf[row])), p.othersOf(int(row))...)
		p.ops.SparseProject(p.sum, p.rowLevels, p.ones, p.effects)
		floats.Sub(lanes.Row(k), p.sum)
	}
}
