package family

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// Totals describe the loss of some rows near a point. They add across rows, so
// that memory, files, shards and streams can share one solver. Below, a row has
// the weighted score s and the coordinates z.
type Totals struct {
	Counts
	Gradient []float64
	// Row j of the Hessian holds the derivatives of element j of the Gradient.
	Hessian dense.Matrix
	// HessianIsReused says that it was not measured, and is that of an earlier point.
	HessianIsReused bool
	// ScoreSquares is Σ s² z z', if it has columns.
	ScoreSquares dense.Matrix
	// Residuals is there while a threshold is being chosen.
	Residuals *Histogram
	// Novel holds some rows that vary a column which is dropped so far, with the intercept's column.
	Novel dense.Matrix

	// Until they are complete, the totals of a model that shrinks also hold the
	// sum of the factors of theta, and Σ w u z.
	shrinkage float64
	weightedU []float64
}

// Counts are the totals that are single numbers.
type Counts struct {
	Rows, Weight float64
	// Noise is Σ s² |z|², the trace of the ScoreSquares.
	Noise float64
	// NearKink counts the rows that a quantile's smoothing reaches, and NextStep those within one step of its grid beyond.
	NearKink, NextStep float64
	// MaxSquaredNorm bounds the white |z|² of any row.
	MaxSquaredNorm float64
	// MaxMove bounds the change in any row's u from the step that led to the point.
	MaxMove float64
}

// Dispersion is the variance of the score of one unit of weight in a typical
// direction, if the mean Hessian is the identity.
func (c *Counts) Dispersion(rank int) float64 { return c.Noise / c.Weight / float64(rank) }

// MaxNovelRows bounds the novel rows of one pass. Another pass finds any others.
const MaxNovelRows = 4096

// NewTotals returns zeros.
func NewTotals(rank int, scoreSquares bool) *Totals {
	t := &Totals{Gradient: dense.Vector(rank), weightedU: dense.Vector(rank), Hessian: dense.New(rank, rank)}
	if scoreSquares {
		t.ScoreSquares = dense.New(rank, rank)
	}
	return t
}

// Rank returns the number of coordinates.
func (t *Totals) Rank() int { return len(t.Gradient) }

// HasScoreSquares reports whether t keeps them.
func (t *Totals) HasScoreSquares() bool { return t.ScoreSquares.Cols > 0 }

// Clear makes t the totals of no rows.
func (t *Totals) Clear() {
	t.Counts, t.shrinkage = Counts{}, 0
	clear(t.Gradient)
	clear(t.weightedU)
	clear(t.Hessian.Data)
	clear(t.ScoreSquares.Data)
	t.Novel = dense.Matrix{}
	if t.Residuals != nil {
		*t.Residuals = Histogram{}
	}
}

// Clone returns a copy.
func (t *Totals) Clone() *Totals {
	out := NewTotals(t.Rank(), t.HasScoreSquares())
	if t.Residuals != nil {
		out.Residuals = new(Histogram)
	}
	out.Add(t)
	return out
}

// Add adds the totals of other rows, at the same point and in the same coordinates.
func (t *Totals) Add(other *Totals) {
	t.Counts = Counts{t.Rows + other.Rows, t.Weight + other.Weight, t.Noise + other.Noise, t.NearKink + other.NearKink, t.NextStep + other.NextStep,
		max(t.MaxSquaredNorm, other.MaxSquaredNorm), max(t.MaxMove, other.MaxMove)}
	t.shrinkage += other.shrinkage
	floats.Add(t.Gradient, other.Gradient)
	floats.Add(t.weightedU, other.weightedU)
	floats.Add(t.Hessian.Data, other.Hessian.Data)
	if t.HasScoreSquares() && other.HasScoreSquares() {
		floats.Add(t.ScoreSquares.Data, other.ScoreSquares.Data)
	}
	if t.Residuals != nil && other.Residuals != nil {
		t.Residuals.merge(other.Residuals)
	}
	for i := range other.Novel.Rows {
		t.AddNovel(other.Novel.Row(i))
	}
}

// AddNovel keeps a copy of a row, if there is room.
func (t *Totals) AddNovel(row []float64) {
	if t.Novel.Rows == 0 {
		t.Novel = dense.New(0, len(row))
	}
	if t.Novel.Rows < MaxNovelRows {
		t.Novel = dense.WithRow(t.Novel, row)
	}
}

// Unfinished returns the sums that [Family.Complete] uses up, so that they can be stored.
func (t *Totals) Unfinished() (shrinkage *float64, weightedU []float64) {
	return &t.shrinkage, t.weightedU
}

// IsFinite reports whether nothing has overflowed.
func (t *Totals) IsFinite() bool {
	return !slices.ContainsFunc([][]float64{{t.Noise, t.Weight}, t.Gradient, t.Hessian.Data, t.ScoreSquares.Data},
		func(values []float64) bool { return !dense.Finite(values...) })
}

// Rebased returns complete totals after a change of coordinates: the new axes are the old ones times change.
func (t *Totals) Rebased(g dense.Algebra, change dense.Matrix) *Totals {
	out := &Totals{Counts: t.Counts, Gradient: g.ApplyT(change, t.Gradient), Hessian: g.Congruent(t.Hessian, change),
		HessianIsReused: t.HessianIsReused, Residuals: t.Residuals, Novel: t.Novel, weightedU: dense.Vector(change.Cols)}
	if t.HasScoreSquares() {
		out.ScoreSquares = g.Congruent(t.ScoreSquares, change)
		out.Noise = dense.Trace(out.ScoreSquares)
	} else if before, after := dense.Trace(t.Hessian), dense.Trace(out.Hessian); before > 0 && after > 0 {
		out.Noise *= after / before // as if the ScoreSquares were a multiple of the Hessian
	}
	return out
}

// PenaltyTotals returns the part of complete totals that a penalty has added, for rows of the given weight.
func PenaltyTotals(f Family, g dense.Algebra, p Point, weight float64) *Totals {
	t := NewTotals(p.Rank(), false)
	if traits := f.Traits(); traits.KeepsAllColumns && traits.Shares == AlongRow {
		t.Weight, p.Spread = weight, dense.Matrix{}
		f.Complete(t, NewCoordinates(f, g, p, 1))
	}
	return t
}

// AddDerivatives adds a multiple of other's gradient and Hessian.
func (t *Totals) AddDerivatives(factor float64, other *Totals) {
	floats.AddScaled(t.Gradient, factor, other.Gradient)
	floats.AddScaled(t.Hessian.Data, factor, other.Hessian.Data)
}
