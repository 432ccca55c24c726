package fold

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
)

// A share is a heavy unit's part of the information: buffer'buffer, plus the
// matrix whose lower triangle sum holds. A small cluster never needs the latter.
type share struct {
	buffer, sum dense.Matrix
	// rows counts those that it holds. A stream may start to track a cluster late.
	rows float64
}

// bufferedRows is the height at which a share's buffer moves to its sum:
// enough for a fast product, and for a small cluster to stay in the smaller form.
func bufferedRows(rank int) int { return max(32, rank/2) }

func newShare(rank int) *share { return &share{buffer: dense.New(0, rank)} }

// addRow adds the share of row i of e's block.
func (s *share) addRow(g dense.Algebra, e *family.Evaluator, i int, kind family.ShareKind) {
	if s.rows++; kind == family.General {
		e.AddHessian(s.openSum(), i)
	} else {
		s.addSquare(g, e.Information[i], e.Z.Row(i))
	}
}

// addSquare adds factor * z z'.
func (s *share) addSquare(g dense.Algebra, factor float64, z []float64) {
	s.buffer = dense.Grown(s.buffer, s.buffer.Rows+1)
	floats.ScaleTo(s.buffer.Row(s.buffer.Rows-1), math.Sqrt(factor), z)
	if s.buffer.Rows >= bufferedRows(len(z)) {
		s.flush(g)
	}
}

func (s *share) openSum() dense.Matrix {
	if s.sum.Cols == 0 {
		s.sum = dense.New(s.buffer.Cols, s.buffer.Cols)
	}
	return s.sum
}

func (s *share) flush(g dense.Algebra) {
	g.AddGram(s.openSum(), s.buffer)
	s.buffer.Rows = 0
}

func (s *share) merge(g dense.Algebra, other *share) {
	if s.rows += other.rows; other.sum.Cols > 0 {
		floats.Add(s.openSum().Data, other.sum.Data)
	}
	for i := range other.buffer.Rows {
		s.addSquare(g, 1, other.buffer.Row(i))
	}
}

func (s *share) clone() *share { return &share{dense.Clone(s.buffer), dense.Clone(s.sum), s.rows} }

// addProduct adds the share times step to score.
func (s *share) addProduct(g dense.Algebra, score, step []float64) {
	g.AddRows(score, g.Apply(s.buffer, step), s.buffer)
	if s.sum.Cols > 0 {
		dense.Mirror(s.sum)
		floats.Add(score, g.Apply(s.sum, step))
	}
}

func (s *share) rebase(g dense.Algebra, change dense.Matrix) {
	if s.buffer = g.Product(s.buffer, change); s.sum.Cols > 0 {
		dense.Mirror(s.sum)
		s.sum = g.Congruent(s.sum, change)
	}
}

func (s *share) trace() float64 {
	sum := dense.Trace(s.sum)
	for i := range s.buffer.Rows {
		sum += floats.Dot(s.buffer.Row(i), s.buffer.Row(i))
	}
	return sum
}

func (s *share) layout(c *stored.Codec, rank int) {
	c.Float(&s.rows)
	c.RowsOf(&s.buffer, rank, bufferedRows(rank))
	hasSum := s.sum.Cols > 0
	if c.Bool(&hasSum); hasSum {
		c.Lower(&s.sum, rank)
	}
}
