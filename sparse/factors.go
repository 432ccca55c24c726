package sparse

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
)

// Factors are sought in a sample of this size.
const (
	maxFactors    = 4
	factorColumns = 128
	factorRows    = 384
)

// addFactors puts directions that many columns share into the basis. Without
// them the columns are nearly uncorrelated, and the gradient ranks them well.
func (s *search) addFactors() {
	n, features := len(s.rows), len(s.origin)
	if features < 4*factorColumns || n < s.fixed+s.cfg.Size+8*maxFactors {
		return
	}
	columns := s.spreadOver(features, factorColumns)
	for _, weights := range s.commonDirections(s.spreadOver(n, min(n, factorRows)), columns) {
		s.base.extend(s.combine(columns, weights), s.count)
	}
}

// spreadOver draws one number from each of count equal parts of the range below total.
func (s *search) spreadOver(total, count int) []int {
	sample, step := make([]int, count), float64(total)/float64(count)
	for l := range sample {
		from, to := int(float64(l)*step), int(float64(l+1)*step)
		sample[l] = from + s.random.IntN(max(1, to-from))
	}
	return sample
}

// commonDirections returns the principal components of a sample that stand well
// clear of noise, as weights for its columns in their own units.
func (s *search) commonDirections(rows, columns []int) (directions [][]float64) {
	sample := &table{Rows: s.table.subset(pick(s.rows, rows), columns), ops: s.ops}
	sample.Weight = nil // any combination of columns may serve as a factor
	sample.x = dense.View(sample.X)
	z := sample.newDesign(s.ctx, sample.weighted(), s.cfg)
	base := z.intercept(s.cfg)
	if _, err := z.survey(base, z.root); err != nil {
		return nil // the context is done, as the caller will find
	}
	all := s.spreadOver(len(columns), len(columns))
	p := z.newPanel(base, all)
	x := p.x.Columns(p.free, p.width())

	// Twice the edge of the spectrum of uncorrelated columns.
	edge := 2 * math.Pow(1+math.Sqrt(float64(x.Cols)/float64(x.Rows)), 2)
	for range maxFactors {
		value, direction := leadingEigen(s.ops, x, directions, 8, s.random)
		if !(value > edge) {
			break
		}
		directions = append(directions, direction)
	}
	factors := z.standardisers(len(base))
	for _, direction := range directions {
		floats.Mul(direction, factors)
	}
	return directions
}
