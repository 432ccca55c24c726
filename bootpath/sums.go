package bootpath

import (
	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/kernel"
)

// sums describe the loss of some rows near a frame's point, in its coordinates.
// They add across rows, so memory, files, streams and shards share one solver.
// Below, a row has weight w, score s and coordinates z.
type sums struct {
	totals
	gradient []float64
	hessian  dense.Matrix
	meat     dense.Matrix // Σ (w s)² z z', if it has columns

	// What [plan.complete] needs for a model that shrinks.
	shrinkage float64
	along     []float64 // Σ w u z

	novel batch // some rows that break an alias
}

type totals struct {
	rows, weight float64
	noise        float64 // Σ (w s)² |z|²
	inBand       float64 // rows that a quantile's smoothing reaches
	// The largest w |s| |z|², |z|², and change in u from the frame's last step.
	jolt, reach, move float64
}

// maxNovel bounds the novel rows of one pass. Another pass finds any others.
const maxNovel = 4096

func newSums(rank int, meat bool) *sums {
	s := &sums{gradient: dense.Vector(rank), along: dense.Vector(rank), hessian: dense.New(rank, rank)}
	if meat {
		s.meat = dense.New(rank, rank)
	}
	return s
}

func (s *sums) hasMeat() bool { return s.meat.Cols > 0 }

func (s *sums) clear() {
	s.totals, s.shrinkage = totals{}, 0
	clear(s.gradient)
	clear(s.along)
	clear(s.hessian.Data)
	clear(s.meat.Data)
	s.novel.truncate(0)
}

func (s *sums) add(o *sums) {
	s.totals = totals{s.rows + o.rows, s.weight + o.weight, s.noise + o.noise, s.inBand + o.inBand,
		max(s.jolt, o.jolt), max(s.reach, o.reach), max(s.move, o.move)}
	s.shrinkage += o.shrinkage
	floats.Add(s.gradient, o.gradient)
	floats.Add(s.along, o.along)
	floats.Add(s.hessian.Data, o.hessian.Data)
	if s.hasMeat() && o.hasMeat() {
		floats.Add(s.meat.Data, o.meat.Data)
	}
	for i := range o.novel.len() {
		s.addNovel(&o.novel, i)
	}
}

func (s *sums) addNovel(rows *batch, i int) {
	if s.novel.tags == nil {
		s.novel = newBatch(rows.x.Cols, 1)
	}
	if s.novel.len() < maxNovel {
		s.novel.add(rows, i)
	}
}

func (s *sums) isFinite() bool {
	return dense.Finite(s.noise, s.weight) && dense.Finite(s.gradient...) && dense.Finite(s.hessian.Data...) && dense.Finite(s.meat.Data...)
}

// dispersion is the variance of one unit of weight in a typical direction, if
// the mean Hessian is the identity.
func (t *totals) dispersion(rank int) float64 { return t.noise / t.weight / float64(rank) }

// complete turns what gauges have added into the sums of the whole loss: it
// fills in the upper triangles, and adds the terms that act on theta itself.
func (p *plan) complete(s *sums, f *frame) {
	dense.Mirror(s.hessian)
	dense.Mirror(s.meat)
	if !p.loss.actsOnTheta() || p.loss.Gradient != nil {
		return
	}
	first, second := dense.Vector(len(f.theta)), dense.Vector(len(f.theta))
	for j, t := range f.theta {
		first[j], second[j] = s.shrinkage*t, s.shrinkage
		if penalty := p.loss.Penalty; penalty.Rate != 0 && j >= p.firstFeature() {
			slope, curve := penalty.slopes(t)
			first[j], second[j] = s.weight*slope, s.weight*curve
		}
	}
	floats.Add(s.gradient, p.ApplyT(f.basis, first))
	scaled := dense.New(f.basis.Rows, f.rank())
	p.Scale(scaled, second, f.basis)
	p.AddOuter(s.hessian, f.basis, scaled)
	if square := p.loss.vector().ShrinkSquare; square != 0 {
		// The derivative of u² theta is symmetric only at a solution; take its symmetric part.
		theta := p.ApplyT(f.basis, f.theta)
		floats.Scale(square, theta)
		p.AddOuter(s.hessian, kernel.RowMatrix(theta), kernel.RowMatrix(s.along))
		p.AddOuter(s.hessian, kernel.RowMatrix(s.along), kernel.RowMatrix(theta))
	}
	s.shrinkage = 0
	clear(s.along)
}

// rebased returns complete sums in the coordinates basis * t.
func (p *plan) rebased(s *sums, t dense.Matrix) *sums {
	out := &sums{totals: s.totals, gradient: p.ApplyT(t, s.gradient), along: dense.Vector(t.Cols), hessian: p.Congruent(s.hessian, t)}
	if s.hasMeat() {
		out.meat = p.Congruent(s.meat, t)
		out.noise = dense.Trace(out.meat)
	} else if before, after := dense.Trace(s.hessian), dense.Trace(out.hessian); before > 0 && after > 0 {
		out.noise *= after / before // as if the meat were a multiple of the Hessian
	}
	return out
}

// layout stores sums that hold no novel rows.
func (s *sums) layout(c *codec.Codec, rank int) {
	meat := s.hasMeat()
	if c.Bool(&meat); c.Reading() {
		// Refuse a rank that the bytes cannot hold before making room for it.
		*s = *newSums(c.Room(rank, rank), meat)
	}
	s.totals.layout(c)
	// A step on trial may overflow, and the solver must hear of it.
	c.AnyFloat(&s.shrinkage)
	c.AnyFloats(s.gradient)
	c.AnyFloats(s.along)
	for _, m := range []dense.Matrix{s.hessian, s.meat} {
		for i := range m.Rows {
			c.AnyFloats(m.Row(i))
		}
	}
}

func (t *totals) layout(c *codec.Codec) {
	c.Float(&t.rows, &t.weight, &t.inBand)
	c.AnyFloat(&t.noise, &t.jolt, &t.reach, &t.move)
	c.Check(min(t.rows, t.weight) >= 0, "total")
}
