package paths

import "github.com/sgdboot/sgdboot/kernel"

// Half of the two-point multipliers are zero. If the rows of a step share one, the
// step is taken by the other lanes alone, which are put side by side for it.

const (
	// minLiveBatch is the step from which halving the arithmetic pays for moving the lanes.
	minLiveBatch = 16
	// liveTiles is the width of a panel. The live lanes are rounded up to whole vectors, which wastes more of a narrow one.
	liveTiles = 8
)

func (p *panel[T]) stepLiveLanes(b *block[T], from, to int) {
	p.live.Select(p.score.Masks[:p.tiles])
	p.live.Compress(p.packed, p.theta)
	// Lane 0 is always live and stays the first, so p.w holds the multipliers of the packed lanes too.
	theta := p.packed.Columns(0, p.live.Cols())
	if p.set.method == byCrossProducts {
		p.addByCrossProducts(b, from, theta)
	} else {
		x, u := b.x.Slice(from, to), p.u.Slice(0, to-from).Columns(0, theta.Cols)
		p.ops.Project(u, x, theta)
		s, tiles := *p.scoreOf(b, from, to), wholeTiles(u)
		s.W, s.Masks = repeatedRow(p.w, tiles), nil
		p.ops.Score(tiles, tiles, &s)
		p.ops.AddOuter(theta, x, u)
	}
	p.live.Restore(p.theta, p.sum, p.packed)
}

// wholeTiles widens a view of a panel's scratch space for the score kernels. Nothing reads the extra lanes.
func wholeTiles[T kernel.Float](m kernel.Matrix[T]) kernel.Matrix[T] {
	return m.Columns(0, (m.Cols+kernel.Tile-1)/kernel.Tile*kernel.Tile)
}

// repeatedRow returns the first row of w in the shape of like.
func repeatedRow[T kernel.Float](w, like kernel.Matrix[T]) kernel.Matrix[T] {
	return kernel.Matrix[T]{Data: w.Data, Rows: like.Rows, Cols: like.Cols}
}
