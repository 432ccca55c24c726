package fold

import (
	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
)

// When a stream's estimate moves, the scores of treated clusters move otherwise than those of
// the rest. A cluster's moments follow that, but groups have none, and neither has a model without
// a linear predictor. Their slots add up regressors instead, from which the change of a row's score can be predicted.

// KeepRegressors must come before any row of a clustered stream. A row's regressors are its information
// times its z, or, if the shares are General, its weight times one and each of its features.
func (f *Fold) KeepRegressors(kind family.ShareKind, features int) {
	switch kind {
	case family.AlongRow:
		f.regressors = dense.New(0, f.Rank())
	case family.General:
		f.regressors, f.rawRegressors = dense.New(0, 1+features), true
	case family.Even:
	}
}

// HasRegressors reports whether the slots add them up.
func (f *Fold) HasRegressors() bool { return f.regressors.Cols > 0 && (f.grouped || f.rawRegressors) }

// Regressors returns those of e's block, as factors and rows. Raw ones go to scratch.
func Regressors(e *family.Evaluator, kind family.ShareKind, scratch dense.Matrix) (factor []float64, m dense.Matrix) {
	if kind == family.AlongRow {
		return e.Information, e.Z
	}
	scratch.Rows = e.Rows.Len()
	dense.Copy(scratch.Columns(1, scratch.Cols), e.Rows.X)
	for i := range scratch.Rows {
		scratch.Row(i)[0] = 1
	}
	return e.Weight, scratch
}

func (w *Folder) addRegressors(f *Fold) {
	if f.rawRegressors && w.regressors.Cols == 0 {
		w.regressors = dense.New(cap(w.slots), f.regressors.Cols)
	}
	factor, m := Regressors(w.e, w.kind, w.regressors)
	w.scatter(f.regressors, factor, m)
}

// MoveByRegression adds to the score of each slot its regressors times some coefficients, for the part of its rows that is in no share.
func (f *Fold) MoveByRegression(g dense.Algebra, coefficients dense.Matrix) {
	f.unpack()
	changes := g.Product(f.regressors, coefficients)
	for slot, s := range f.shares {
		floats.Scale(max(0, 1-s.rows/max(1, f.rows[slot])), changes.Row(int(slot)))
	}
	floats.Add(f.scores.Data[:len(changes.Data)], changes.Data)
}

// LayoutRegressors stores or loads those of a fold that keeps them.
func (f *Fold) LayoutRegressors(c *stored.Codec) {
	if f.HasRegressors() {
		c.Matrix(&f.regressors, f.scores.Rows, f.regressors.Cols)
	}
}
