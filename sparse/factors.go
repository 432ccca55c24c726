package sparse

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
)

const (
	// maxFactors is small because each factor adds a product to the first pass over the table.
	maxFactors = 4
	// Factors are sought in a sample of this size, which costs little beside one pass.
	factorColumns, factorRows = 128, 384
	// With fewer columns than minColumnsForFactors the sample would be much of the
	// table, and a factor would often be made of the very columns that matter.
	minColumnsForFactors = 4 * factorColumns
	// minSpareRows keeps the factors from using more than an eighth of the residual degrees of freedom.
	minSpareRows = 8 * maxFactors
	// A factor's eigenvalue must be noiseMargin times the largest that uncorrelated columns would give.
	noiseMargin = 2
	// factorIterations is enough for power iteration, since such an eigenvalue stands well apart.
	factorIterations = 8
)

// addFactors adds to the base the directions that many columns share. Once those
// are projected out the columns are nearly uncorrelated, and the gradient ranks them well.
func (s *search) addFactors() {
	n, features := len(s.rows), len(s.origin)
	if features < minColumnsForFactors || n < s.firstFactor+s.cfg.Size+minSpareRows {
		return
	}
	columns := s.stratifiedSample(features, factorColumns)
	for _, weights := range s.commonDirections(s.stratifiedSample(n, min(n, factorRows)), columns) {
		s.base.extend(s.combine(columns, weights), s.count)
	}
}

// stratifiedSample draws one number from each of count equal parts of the range below total.
func (s *search) stratifiedSample(total, count int) []int {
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
	if _, err := z.measureColumns(base, z.rootWeight); err != nil {
		return nil // the context is done, as the caller will find
	}
	all := s.stratifiedSample(len(columns), len(columns))
	p := z.newPanel(base, all)
	x := p.x.Columns(p.baseSize, p.width())

	// This is the upper edge of the Marchenko-Pastur law.
	noiseEigenvalue := math.Pow(1+math.Sqrt(float64(x.Cols)/float64(x.Rows)), 2)
	for range maxFactors {
		value, direction := leadingEigen(s.ops, x, directions, factorIterations, s.random)
		if !(value > noiseMargin*noiseEigenvalue) {
			break
		}
		directions = append(directions, direction)
	}
	scales := z.standardisers(len(base))
	for _, direction := range directions {
		floats.Mul(direction, scales)
	}
	return directions
}
