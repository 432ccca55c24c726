package bootpath

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/plain"
)

// witnesses are a small sample of the rows that a stream has forgotten, drawn
// by importance. They show how far the quadratic models, each made at the
// estimate of its day, are from the loss at the last estimate. A small gap is
// corrected. A large one means that the rows came in a harmful order.
type witnesses struct {
	groups []witnessGroup
	// credit is the importance left to pass before the next row is taken.
	credit float64
	drawn  int64
}

// A witnessGroup holds the witnesses of one frame.
type witnessGroup struct {
	theta []float64
	rows  batch
	odds  []float64 // the number of rows that each stands for
}

// Limits of a correction: to an estimate, in standard errors, and to a standard error, as a factor.
const (
	maxShift   = 2
	maxRescale = 1.3
)

// witnessRate is the number of witnesses for each unit of importance.
func (p *plan) witnessRate() float64 {
	return float64(min(max(512, 2*len(p.terms)), p.rowsIn(4<<20))) / refreshGrowth
}

func (ws *witnesses) open(p *plan, theta []float64) {
	expected := int(1.25 * refreshGrowth * p.witnessRate())
	ws.groups = append(ws.groups, witnessGroup{theta, newBatch(p.width, expected), make([]float64, 0, expected)})
	ws.draw(p)
}

// draw makes the gaps exponential, so that no period in the rows can hide from the sample.
func (ws *witnesses) draw(p *plan) {
	ws.drawn++
	ws.credit = -math.Log1p(-chance(0, ws.drawn)) / p.witnessRate()
}

func (ws *witnesses) take(p *plan, rows *batch, i int, importance float64) {
	group := &ws.groups[len(ws.groups)-1]
	group.rows.add(rows, i)
	group.odds = append(group.odds, -1/math.Expm1(-importance*p.witnessRate()))
	ws.draw(p)
}

// weighted returns the rows with their weights times odds to the given power.
func (g *witnessGroup) weighted(power float64) batch {
	rows := batch{g.rows.x, append([]tag(nil), g.rows.tags...)}
	for i, odds := range g.odds {
		rows.tags[i].weight *= math.Pow(odds, power)
	}
	return rows
}

// testimony is what the witnesses say of all forgotten rows.
type testimony struct {
	gap              *sums        // the true gradient and Hessian less the models'
	meatThen, meatIs dense.Matrix // of the scores that the paths saw, and of the true ones
}

func (a *automatic) hear(f frame) testimony {
	if a.loss.isQuantile() {
		f.smoothing, f.band = 0.1*a.solved.sparsity, 0 // a narrow band would hold too few witnesses
	}
	now, offsetOf := f.theta, f.inverse()
	at := func(theta []float64, rows batch, meat bool) *sums {
		f.theta = theta
		s, _ := a.measure(table{held: rows}, f, meat) // rows in memory cannot fail
		return s
	}
	held := at(now, a.pool, true).meat
	t := testimony{newSums(f.rank(), false), held, dense.Scaled(1, held)}
	for i := range a.witnesses.groups {
		g := &a.witnesses.groups[i]
		linear, square := g.weighted(1), g.weighted(0.5)
		floats.Add(t.meatThen.Data, at(g.theta, square, true).meat.Data)
		floats.Add(t.meatIs.Data, at(now, square, true).meat.Data)

		is, then := at(now, linear, false), at(g.theta, linear, false)
		modelled := dense.Plus(then.gradient, 1, a.Apply(then.hessian, offsetOf(dense.Plus(now, -1, g.theta))))
		floats.Add(t.gap.gradient, dense.Plus(is.gradient, -1, modelled))
		floats.Add(t.gap.hessian.Data, is.hessian.Data)
		floats.Sub(t.gap.hessian.Data, then.hessian.Data)
	}
	return t
}

// correct brings the final tally in line with the witnesses, or refuses it.
func (a *automatic) correct(t *tally) error {
	f := &a.solved.frame
	said := a.hear(*f)
	rootThen, okThen := a.InverseRoot(t.total.hessian)
	floats.Add(t.total.gradient, said.gap.gradient)
	floats.Add(t.total.hessian.Data, said.gap.hessian.Data)
	rootIs, okIs := a.InverseRoot(t.total.hessian)
	if !okThen || !okIs || !t.total.isFinite() || !dense.Finite(said.meatIs.Data...) || !dense.Finite(t.pushes.Row(0)[:a.Paths+1]...) {
		return because(ErrOrdered, "the loss of the earlier rows has changed its shape by the last estimate; shuffle the rows, or fit them as a table")
	}
	// Directions without noise, and noise that is only rounding, are left alone.
	floor := 1e-6*dense.Trace(said.meatIs)/float64(f.rank()) + 1e-300
	meatThen, meatIs := dense.Shifted(said.meatThen, floor), dense.Shifted(said.meatIs, floor)
	inverse := func(root dense.Matrix) dense.Matrix { return a.Product(a.Product(f.basis, root), dense.Transposed(root)) }
	inverseIs := inverse(rootIs)
	then, is := a.Variances(inverse(rootThen), meatThen), a.Variances(inverseIs, meatIs)
	shifts := a.Apply(inverseIs, said.gap.gradient)
	for j, shift := range shifts {
		deviation, factor := math.Sqrt(is[j]), math.Sqrt(is[j]/then[j])
		if deviation*a.solved.peak[j] <= 1e-11*a.solved.size(f.theta) && a.solved.peak[j] > 0 {
			continue
		}
		if math.Abs(shift) > maxShift*deviation || max(factor, 1/factor) > maxRescale {
			return because(ErrOrdered, "the estimate moved as the rows came, and %s would be off by %.1f standard errors, with its standard error off by a factor of %.2f; shuffle the rows, or fit them as a table",
				plain.Text(a.terms[j]), math.Abs(shift)/deviation, factor)
		}
	}
	whiteThen, okThen := a.InverseRoot(meatThen)
	whiteIs, okIs := a.InverseRoot(meatIs)
	if okThen && okIs {
		t.pushes = a.Product(a.Product(a.Product(meatIs, whiteIs), dense.Transposed(whiteThen)), t.pushes)
	}
	return nil
}

func (ws *witnesses) layout(c *codec.Codec, p *plan) {
	c.Float(&ws.credit)
	codec.Int(c, &ws.drawn, maxCount)
	codec.List(c, &ws.groups, func(g *witnessGroup) {
		if !c.OK() {
			return
		}
		if c.Reading() {
			g.theta, g.rows = dense.Vector(len(p.terms)), newBatch(p.width, 0)
		}
		c.Floats(g.theta)
		g.rows.layout(c)
		codec.List(c, &g.odds, func(odds *float64) { c.Float(odds) })
		c.Check(len(g.odds) == g.rows.len(), "sample")
	})
	c.Check(len(ws.groups) > 0, "sample")
}
