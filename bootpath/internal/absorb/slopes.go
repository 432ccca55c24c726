package absorb

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
)

// Errors are those of the slopes. A slope with a DF of zero has no interval, and zeros in Covariance.
type Errors struct {
	Covariance dense.Matrix
	DF         []float64
}

// unitSums has a row for each unit and a column for each slope. With p for a row's influence on a slope and w for its weight:
type unitSums struct {
	// score adds up w p residual, and length w p².
	score, length dense.Matrix
	// leverages is that of the score. A single row has one for all slopes.
	leverages []leverage
	perUnit   int
	lanes     int
}

func (s *unitSums) leverage(unit, slope int) leverage {
	return s.leverages[unit*s.perUnit+min(slope, s.perUnit-1)]
}

// Errors scales each unit's score for each slope so that its square has no bias if the errors are alike.
// For rows that is HC2. For clusters it is CR2, if a slope's influence has one leverage within the cluster.
func (f *Fit) Errors(ctx context.Context) (*Errors, error) {
	if f.cluster != nil && f.clusters < 2 {
		return nil, fault.Because(fault.ErrTooFewClusters, "the rows that can be fitted have only one")
	}
	slopes, units := len(f.Slopes), f.units()
	if slopes == len(f.Dropped) {
		return &Errors{dense.New(slopes, slopes), make([]float64, slopes)}, nil
	}
	s := &unitSums{score: packed(units.count(), slopes), length: packed(units.count(), slopes), perUnit: slopes}
	if f.cluster == nil {
		s.perUnit = 1
	}
	s.leverages = make([]leverage, units.count()*s.perUnit)
	r, sizes := f.newRandomLanes(slopesStream), f.evenSizes()
	for wanted := 1; s.lanes < wanted; wanted = lanesFor(s.concentration()) {
		if err := r.next(ctx, sizes, nil, 0); err != nil {
			return nil, err
		}
		if s.add(ctx, r, &units, sizes); ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return s.errors(f.ops), nil
}

func packed(rows, cols int) dense.Matrix {
	return dense.Matrix{Data: make([]float64, rows*cols), Rows: rows, Cols: cols, Stride: cols}
}

// add takes a batch of lanes. The first also gives the scores and the lengths.
func (s *unitSums) add(ctx context.Context, r *randomLanes, units *grouping, sizes []float64) {
	g, width, slopes, inverse := r.ops, r.width, len(r.Slopes), dense.Resized(r.inverse, r.z.Cols, r.z.Cols)
	z, influence := dense.New(blockRows, r.z.Cols), dense.New(blockRows, r.z.Cols)
	// sums adds up the rows' parts for one cluster.
	parts, sums, squares := dense.New(blockRows, 2*width), dense.New(slopes, 2*width), make([]float64, 2*max(slopes, blockRows))
	unit, weights := 0, make([]float64, blockRows)
	for from := 0; from < len(units.rows) && ctx.Err() == nil; from += blockRows {
		block := units.rows[from:min(from+blockRows, len(units.rows))]
		n := len(block)
		for k, i := range block {
			copy(z.Row(k), r.z.Row(int(i)))
			weights[k] = r.weight[i]
		}
		r.split(parts.Slice(0, n), z.Slice(0, n), block, sizes)
		if r.cluster == nil {
			if r.addLeverages(s.leverages[from:from+n], parts.Slice(0, n), squares); s.lanes > 0 {
				continue
			}
		}
		g.Project(influence.Slice(0, n), z.Slice(0, n), inverse)
		g.Scale(influence.Slice(0, n), weights[:n], influence.Slice(0, n))
		for at := 0; at < n; {
			_, end := units.span(unit)
			to := min(end-from, n)
			for k := at; k < to && s.lanes == 0; k++ {
				score, length, residual, inverseWeight := s.score.Row(unit), s.length.Row(unit), r.residual[block[k]], 1/weights[k]
				for j, p := range influence.Row(k)[:slopes] {
					score[j], length[j] = score[j]+p*residual, length[j]+p*p*inverseWeight
				}
			}
			if r.cluster != nil {
				g.AddOuter(sums, influence.Slice(at, to).Columns(0, slopes), parts.Slice(at, to))
			}
			if at = to; from+to < end {
				break
			}
			if unit++; r.cluster != nil {
				r.addLeverages(s.leverages[(unit-1)*slopes:unit*slopes], sums, squares)
				clear(sums.Data)
			}
		}
	}
	s.lanes += width
}

// slopeTotals add up, over the units with a residual, the squared corrected scores t² and the lengths q. c is a unit's inflation.
type slopeTotals struct {
	// These are Σ t², Σ t⁴, and Σ of the square of the correction's part in t².
	variance, fourths, corrections float64
	// These are Σ q, Σ q², and Σ q over the other units.
	length, lengthSquares, hidden float64
	// These are Σ (1-1/c), which adds up the leverages, Σ q(c-1) and the sum of its squares.
	leverage, excess, excessSquares float64
}

func (s *unitSums) totals() []slopeTotals {
	totals := make([]slopeTotals, s.score.Cols)
	for unit := range s.score.Rows {
		lengths := s.length.Row(unit)
		for j, score := range s.score.Row(unit) {
			t, l, q := &totals[j], s.leverage(unit, j), lengths[j]
			if !l.hasResidual() {
				t.hidden += q
				continue
			}
			c, squared := l.inflation(s.lanes), score*score
			t.variance, t.fourths, t.corrections = t.variance+c*squared, t.fourths+square(c*squared), t.corrections+square((c-1)*squared)
			t.length, t.lengthSquares = t.length+q, t.lengthSquares+q*q
			t.leverage, t.excess, t.excessSquares = t.leverage+1-1/c, t.excess+q*(c-1), t.excessSquares+square(q*(c-1))
		}
	}
	return totals
}

func (s *unitSums) concentration() (largest float64) {
	for _, t := range s.totals() {
		if t.variance > 0 {
			largest = max(largest, t.corrections/square(t.variance))
		}
	}
	return largest
}

// errors takes the degrees of freedom from Bell and McCaffrey's rule, as it is if the units' residuals are correlated in proportion to their leverages.
func (s *unitSums) errors(g dense.Algebra) *Errors {
	slopes := s.score.Cols
	e, factors := &Errors{dense.New(slopes, slopes), make([]float64, slopes)}, make([]float64, slopes)
	for j, t := range s.totals() {
		if t.length > 0 && t.hidden <= maxHiddenShare*(t.length+t.hidden) {
			pairs := max(0, square(t.excess)/max(1, t.leverage)-t.excessSquares)
			if factors[j], e.DF[j] = (t.length+t.hidden)/t.length, square(t.length)/(t.lengthSquares+pairs); t.variance > 0 {
				e.DF[j] = min(e.DF[j], fold.FewEventsDF(t.fourths/square(t.variance), float64(s.score.Rows)))
			}
			e.DF[j] = max(1, e.DF[j])
		}
	}
	corrected := dense.New(blockRows, slopes)
	for from := 0; from < s.score.Rows; from += blockRows {
		block := corrected.Slice(0, min(blockRows, s.score.Rows-from))
		for k := range block.Rows {
			row := block.Row(k)
			for j := range row {
				if row[j] = 0; s.leverage(from+k, j).hasResidual() {
					row[j] = factors[j] * s.leverage(from+k, j).inflation(s.lanes)
				}
			}
			g.Sqrt(row, row)
			floats.Mul(row, s.score.Row(from+k))
		}
		g.AddGram(e.Covariance, block)
	}
	dense.Mirror(e.Covariance)
	return e
}
