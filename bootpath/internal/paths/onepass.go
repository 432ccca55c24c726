package paths

import (
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/kernel"
)

// A penalty or a shrinkage changes every coefficient at every step. At one row a step,
// such models go through kernel.Ops.Descend, which visits theta at most once for each row.

const (
	// onePassRows is the number of rows whose multipliers are drawn together: enough to spread the cost of a call.
	onePassRows = 64
	// onePassTiles is the width of a panel. The kernel goes down narrow strips
	// of theta, which is slower if its rows lie further apart than this.
	onePassTiles = 4
)

// fitsOnePass reports whether the kernel can express the model. It takes a
// disturbance as a shift of the point towards which a plain shrinkage pulls.
func fitsOnePass(v *family.VectorScore) bool {
	return v.Shape <= kernel.Clip && (v.Disturbance == 0 || v.Shrink != 0 && v.ShrinkSquare == 0)
}

func (l *laneSet[T]) packPullRates(b *block[T]) {
	loss := &l.settings.Loss
	plain, square := -(loss.Vector.Shrink + loss.Penalty.Rate), -loss.Vector.ShrinkSquare
	for i, rate := range b.in.rate[:b.in.x.Rows] {
		b.pull.Rates[i] = kernel.PullRate[T]{Plain: T(plain * rate), Square: T(square * rate)}
	}
}

// packCentres completes b.pull, which has its rates.
func (l *laneSet[T]) packCentres(b *block[T]) {
	loss, pull, rows := &l.settings.Loss, &b.pull, b.in.x.Rows
	pull.Shape, pull.Centres = loss.Penalty.Shape, kernel.Matrix[T]{Data: l.centres, Rows: rows, Cols: l.terms}
	if l.settings.Intercept {
		pull.Free = 1
	}
	if l.disturbs() {
		pull.Centres = b.disturbance
		perShrink := T(1 / loss.Vector.Shrink)
		for i := range rows {
			for j, row := 0, pull.Centres.Row(i); j < len(row); j++ {
				row[j] = l.centres[j] + perShrink*row[j]
			}
		}
	}
	if pull.Shape == kernel.Identity && pull.Free == 0 {
		x := b.x.Columns(0, l.paddedTerms(b))
		l.ops.Dots(b.overlaps, 2, x.Slice(1, rows), x.Slice(0, rows-1))
		l.ops.Dots(b.overlaps[1:], 2, x.Slice(1, rows), pull.Centres.Slice(0, rows-1).Columns(0, x.Cols))
		for i := range rows - 1 {
			pull.Rates[i].Overlap, pull.Rates[i].CentreOverlap = b.overlaps[2*i], b.overlaps[2*i+1]
		}
	}
}

// descend takes a step for each of the rows from to to-1.
func (p *panel[T]) descend(b *block[T], from, to int) {
	pull := b.pull
	pull.Rates, pull.Centres = pull.Rates[from:to], pull.Centres.Slice(from, to)
	p.ops.Descend(p.theta, p.sum, b.x.Slice(from, to), p.scoreOf(b, from, to), &pull, p.u)
}
