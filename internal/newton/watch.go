package newton

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
)

// A Watch finds in a block what the solver needs beyond the derivatives: the
// rows that vary a dropped column, and how far the last step moved any row's u.
// It does not change, and is safe for concurrent use.
type Watch struct {
	aliasing Aliasing
	// lastStep is for Evaluator.LargestProduct, or nil. Its length in the evaluator's coordinates is lastLength.
	lastStep   []float64
	lastLength float64
}

// NewWatch returns the watch for a pass at s's point, in the given coordinates.
func (s *Solver) NewWatch(c *family.Coordinates) *Watch {
	w := &Watch{aliasing: s.Aliasing}
	if len(s.Point.Dropped) > 0 {
		w.aliasing.Aliases = c.ForProducts(s.Aliasing.Aliases)
	}
	if s.Problem.Objective.Traits().Link && s.Line.Length > 0 {
		w.lastStep = dense.Column(c.ForProducts(dense.AsColumn(s.LastStep)), 0)
		w.lastLength = s.Line.Length * floats.Norm(s.Line.Step, 2) * math.Sqrt(c.Slack)
	}
	return w
}

// Observe adds to t what it finds in e's block.
func (w *Watch) Observe(e *family.Evaluator, t *family.Totals) {
	// Rows that are sorted by a level would fill the room for novel rows with copies of one direction.
	const perDirection = 8
	last, repeats := -1, 0
	w.eachNovel(e, func(row, alias int) {
		if repeats++; alias != last {
			last, repeats = alias, 1
		}
		if repeats <= perDirection {
			t.AddNovel(WithIntercept(e.Rows.X.Slice(row, row+1), w.aliasing.Aliases.Rows).Row(0))
		}
	})
	if w.lastStep == nil {
		return
	}
	// Only a move that could matter is worth measuring.
	if bound := math.Sqrt(e.MaxSquaredNorm()) * w.lastLength; bound < settledMove {
		t.MaxMove = max(t.MaxMove, bound)
		return
	}
	t.MaxMove = max(t.MaxMove, e.LargestProduct(w.lastStep))
}

// EachNovel visits the rows of e's block that vary a dropped column.
func (w *Watch) EachNovel(e *family.Evaluator, visit func(row int)) {
	w.eachNovel(e, func(row, _ int) { visit(row) })
}

func (w *Watch) eachNovel(e *family.Evaluator, visit func(row, alias int)) {
	if len(w.aliasing.Limits) == 0 {
		return
	}
	products := e.Products(w.aliasing.Aliases)
	for i := range products.Rows {
		if alias := w.aliasing.FirstBroken(products.Row(i)); alias >= 0 {
			visit(i, alias)
		}
	}
}
