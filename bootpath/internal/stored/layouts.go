package stored

import (
	"slices"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// This file lays out the types of the packages below this one.

// Vector moves a vector of known length, whose elements must be finite.
func (c *Codec) Vector(v *[]float64, n int) {
	if c.reading {
		*v = dense.Vector(n)
	}
	c.Floats(*v)
}

// Matrix moves a matrix of known shape. Its elements may have overflowed.
func (c *Codec) Matrix(m *dense.Matrix, rows, cols int) {
	if c.reading {
		*m = dense.New(c.Room(rows, cols), cols)
	}
	for i := range m.Rows {
		c.AnyFloats(m.Row(i))
	}
}

// RowsOf moves a matrix of known width, and at most limit rows.
func (c *Codec) RowsOf(m *dense.Matrix, cols, limit int) {
	count := m.Rows
	Int(c, &count, limit)
	c.Matrix(m, count, cols)
}

// columnsOf moves a finite matrix with the given number of rows, and at most as many columns.
func (c *Codec) columnsOf(m *dense.Matrix, rows int) {
	cols := m.Cols
	if Int(c, &cols, rows); cols == 0 && c.reading {
		*m = dense.New(rows, 0)
		return
	}
	c.Matrix(m, rows, cols)
	c.Check(dense.Finite(m.Data...), "number")
}

// Buffer moves rows with the given number of features. In format 1 a row
// started with a one if the model has an intercept.
func (c *Codec) Buffer(b *rows.Buffer, features int, intercept, clustered bool) {
	if count := c.Len(b.Len(), rows.BytesPerRow(features)/8); c.reading {
		*b = rows.Buffer{}
		b.Reserve(count, features)
		b.Resize(count)
		b.Clustered = clustered
	}
	for i := range b.Len() {
		if c.format == 1 && intercept {
			c.Float(new(float64))
		}
		c.Floats(b.X.Row(i))
		c.Float(&b.Y[i], &b.Weight[i], &b.Offset[i])
		c.Uint64(&b.Keys[i])
		c.Check(b.Weight[i] > 0 && (b.Keys[i] != 0 || !clustered), "row")
	}
}

// Totals moves totals of known rank, without their novel rows. A step on trial
// may overflow, and the solver must hear of it, so they need not be finite.
func (c *Codec) Totals(totals **family.Totals, rank int) {
	hasSquares := !c.reading && (*totals).HasScoreSquares()
	if c.Bool(&hasSquares); c.reading {
		*totals = family.NewTotals(c.Room(rank, rank), hasSquares)
	}
	t := *totals
	c.counts(&t.Counts)
	shrinkage, weightedU := t.Unfinished()
	c.AnyFloat(shrinkage)
	c.AnyFloats(t.Gradient)
	c.AnyFloats(weightedU)
	for _, m := range []dense.Matrix{t.Hessian, t.ScoreSquares} {
		for i := range m.Rows {
			c.AnyFloats(m.Row(i))
		}
	}
	if c.format > 1 {
		Optional(c, &t.Residuals, c.histogram)
	}
}

// Optional moves whether a pointer is nil and, if not, what it points to.
func Optional[V any](c *Codec, pointer **V, layout func(*V)) {
	present := *pointer != nil
	if c.Bool(&present); present && c.reading {
		*pointer = new(V)
	}
	if present {
		layout(*pointer)
	}
}

func (c *Codec) histogram(h *family.Histogram) {
	for i := range h {
		c.AnyFloat(&h[i].Weight, &h[i].Least, &h[i].Most)
	}
}

func (c *Codec) counts(n *family.Counts) {
	c.Float(&n.Rows, &n.Weight, &n.NearKink)
	if c.AnyFloat(&n.Noise); c.format == 1 {
		c.AnyFloat(new(float64)) // the largest influence of a row, which limited the paths' steps
	} else {
		c.Float(&n.NextStep)
	}
	c.AnyFloat(&n.MaxSquaredNorm, &n.MaxMove)
	c.Check(min(n.Rows, n.Weight) >= 0, "total")
}

// maxRounds is above the rounds of any family's tuning.
const maxRounds = newton.MaxPasses

// Solver moves a solver without a prior. Its Problem must be set.
func (c *Codec) Solver(s *newton.Solver) {
	terms, p, line := len(s.Problem.Terms), &s.Point, &s.Line
	c.Vector(&p.Theta, terms)
	c.Vector(&s.LastStep, terms)
	c.Float(&p.WeightScale, &p.K, &p.Smoothing, &p.Bandwidth)
	c.columnsOf(&p.Basis, terms)
	c.columnsOf(&p.Spread, terms)
	c.aliasing(s)
	c.Check(p.Rank() > 0 && p.Rank()+len(p.Dropped) == terms && p.WeightScale > 0, "basis")
	c.Check(p.Spread.Cols == 0 || p.Spread.Cols == p.Rank(), "bandwidth")

	c.Vector(&s.Scales.Peak, terms)
	c.Vector(&s.Scales.Deviation, terms)
	c.Float(&s.Scales.Outcome, &p.Scale, &p.Sparsity, &p.LastNearKink)
	Int(c, &p.Rounds, maxRounds)
	c.counts(&s.Counts)

	c.Bool(&s.Done, &s.Goal.Lenient)
	c.Vector(&line.From, terms)
	c.Vector(&line.Step, p.Rank())
	if c.format == 1 {
		c.format1Goal(s)
	} else {
		c.Bool(&s.Goal.Polishing, &p.Settled, &p.Tied)
		c.AnyFloat(&s.Drift)
		c.Float(&p.Grid)
		c.columnsOf(&p.Mixing, terms)
		c.columnsOf(&s.Separation.Directions, terms)
		c.columnsOf(&s.Separation.Basis, terms)
		c.Check(p.Grid >= 0 && (p.Mixing.Cols == 0 || p.Mixing.Cols == terms), "setting")
	}
	c.Float(&line.Length, &line.Decrement, &line.Curvature)
	Int(c, &s.Passes, newton.MaxPasses)
	Int(c, &s.Escapes, newton.MaxEscapes)
}

func (c *Codec) aliasing(s *newton.Solver) {
	terms, dropped, a := len(s.Problem.Terms), &s.Point.Dropped, &s.Aliasing
	List(c, dropped, func(j *int) { Int(c, j, terms-1) })
	List(c, &a.Limits, func(limit *float64) { c.Float(limit) })
	c.columnsOf(&a.Aliases, terms)
	distinct := len(slices.Compact(slices.Sorted(slices.Values(*dropped))))
	c.Check(len(a.Limits) == len(*dropped) && a.Aliases.Cols == len(*dropped) && distinct == len(*dropped) &&
		(distinct == 0 || !s.Problem.Objective.Traits().KeepsAllColumns), "aliasing")
}

// Lower moves the lower triangle of a square matrix.
func (c *Codec) Lower(m *dense.Matrix, n int) {
	if c.reading {
		n = c.Room(n, n/2)
		*m = dense.New(n, n)
	}
	for i := range m.Rows {
		c.AnyFloats(m.Row(i)[:i+1])
	}
}
