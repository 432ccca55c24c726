package bootpath

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/kernel"
)

// A gauge measures one block of rows at a frame, in float64. It belongs to one goroutine.
type gauge struct {
	*plan
	*frame
	depths []int

	rows batch
	// For each row: its gradient is weight * score * z, and its Hessian weight * curve * z z'.
	z                    dense.Matrix
	weight, score, curve []float64
	shift                []float64 // the score's argument
	size                 []float64 // |z|²
	width                []float64 // a quantile's bandwidth

	a, b      []float64
	scratch   dense.Matrix
	gradients dense.Matrix // from a Gradient, in the model's coordinates
	probe     []float64
}

func (p *plan) newGauge() *gauge {
	rows, terms := p.blockRows(), len(p.terms)
	g := &gauge{plan: p, z: dense.New(rows, terms), scratch: dense.New(rows, terms), probe: make([]float64, max(3, terms))}
	columns := dense.New(8, rows)
	for i, column := range []*[]float64{&g.weight, &g.score, &g.curve, &g.shift, &g.size, &g.width, &g.a, &g.b} {
		*column = columns.Row(i)
	}
	if p.loss.Gradient != nil {
		g.gradients = dense.New(rows, terms)
	}
	return g
}

// aim sets the frame, which must not change while the gauge uses it.
func (g *gauge) aim(f *frame) {
	g.frame, g.depths, g.z.Cols = f, dense.Depths(g.depths[:0], f.basis), f.rank()
}

// read computes each row's values. Zeroing a weight before add leaves that row out.
func (g *gauge) read(rows batch) {
	n := rows.len()
	g.rows, g.z.Rows = rows, n
	for _, column := range [...]*[]float64{&g.weight, &g.score, &g.curve, &g.shift, &g.size, &g.width, &g.a, &g.b} {
		*column = (*column)[:n]
	}
	for i := range g.weight {
		g.weight[i] = rows.tags[i].weight * g.unit
	}
	x := rows.x
	if g.loss.Gradient != nil {
		x = g.gradients.Slice(0, n)
		for i := range n {
			g.loss.Gradient(x.Row(i), g.theta, rows.x.Row(i), rows.tags[i].y)
			g.score[i], g.curve[i] = 1, 0
		}
	} else {
		g.shifts(g.shift, &rows, g.theta)
		g.differentiate()
	}
	g.MulUpper(g.z, x, g.basis, g.depths)
	g.Dots(g.size, 1, dense.Wide(g.z), dense.Wide(g.z))
}

// products returns the rows' products with the columns of m. The next call overwrites them.
func (g *gauge) products(m dense.Matrix) dense.Matrix {
	out := g.scratch.Slice(0, g.rows.len()).Columns(0, m.Cols)
	g.Project(dense.Wide(out), g.rows.x, dense.Wide(m))
	return out
}

// leaveOut makes row i harmless to every sum and path, even if its values overflowed.
func (g *gauge) leaveOut(i int) {
	g.weight[i], g.score[i], g.curve[i], g.shift[i], g.size[i] = 0, 0, 0, 0, 0
	clear(g.z.Row(i))
}

// noiseScores returns the scores by which noise is judged. A quantile's variance is known in advance.
func (g *gauge) noiseScores() []float64 {
	if !g.loss.isQuantile() {
		return g.score
	}
	v := g.loss.Vector
	for i := range g.b {
		g.b[i] = v.Gain * math.Sqrt(v.Target*(1-v.Target))
	}
	return g.b
}

// add adds the rows to s, which [plan.complete] must finish.
func (g *gauge) add(s *sums) {
	t, scores, size := s.totals, g.noiseScores()[:len(g.weight)], g.size[:len(g.weight)]
	factor, score := g.a[:len(g.weight)], g.score[:len(g.weight)]
	for i, w := range g.weight {
		if w == 0 {
			factor[i] = 0
			continue
		}
		push := w * math.Abs(scores[i])
		t.rows, t.weight, t.noise = t.rows+1, t.weight+w, t.noise+push*push*size[i]
		if push*size[i] > t.jolt {
			t.jolt = push * size[i]
		}
		if size[i] > t.reach {
			t.reach = size[i]
		}
		factor[i] = w * score[i]
	}
	s.totals = t
	g.addAlong(s.gradient, factor)

	if g.loss.Gradient != nil {
		g.addDifferences(s.hessian)
	} else {
		g.addSquares(s.hessian, floats.MulTo(factor, g.weight, g.curve))
	}
	if s.hasMeat() {
		floats.MulTo(factor, g.weight, scores)
		g.addSquares(s.meat, floats.MulTo(factor, factor, factor))
	}
	if v := g.loss.vector(); g.loss.shrinks() {
		floats.MulTo(factor, g.weight, g.shift)
		s.shrinkage += v.Shrink*floats.Sum(g.weight) + v.ShrinkSquare*floats.Dot(factor, g.shift)
		g.addAlong(s.along, factor)
	}
}

// addAlong adds Σ factor z to sum.
func (g *gauge) addAlong(sum, factor []float64) {
	g.AddOuter(kernel.RowMatrix(dense.WideVector(sum)), dense.AsColumn(factor), dense.Wide(g.z))
}

// addSquares adds Σ factor z z' to the lower triangle of sum.
func (g *gauge) addSquares(sum dense.Matrix, factor []float64) {
	scaled := g.scratch.Slice(0, g.z.Rows).Columns(0, g.z.Cols)
	g.Scale(dense.Wide(scaled), factor, dense.Wide(g.z))
	g.AddLower(sum, g.z, scaled)
}

// addSearch adds to s what only the solver needs.
func (g *gauge) addSearch(s *sums) {
	if g.loss.hasLink() {
		g.MulVec(g.a, dense.Wide(g.rows.x), dense.WideVector(g.lastStep))
		s.move = max(s.move, floats.Max(g.a), -floats.Min(g.a))
	}
	if g.loss.isQuantile() {
		for _, t := range g.shift {
			if math.Abs(t) <= bandReach*g.smoothing {
				s.inBand++
			}
		}
	}
	if len(g.dropped) > 0 {
		products := g.products(g.aliases)
		for i := range products.Rows {
			if g.isNovel(products.Row(i)) {
				s.addNovel(&g.rows, i)
			}
		}
	}
}
