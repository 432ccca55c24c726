package bootpath

import (
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/lapack/lapack64"

	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/internal/dense"
)

// A frame is a point and the coordinates around it: an offset e stands for the
// coefficients theta + basis e. Copies share storage, so its slices and
// matrices are replaced and never changed.
type frame struct {
	theta []float64
	basis dense.Matrix // a row for each coefficient, a column for each direction that the rows identify
	aliasing

	// unit multiplies every weight, so that their squares stay in range.
	unit float64
	// k is the score's parameter or, for a Gradient, the step of its differences.
	k float64

	// A quantile's score is smoothed over a width of smoothing. Its curvature is
	// that score's slope if band is zero. Otherwise it is a kernel estimate, with
	// the bandwidth |spread' x| if spread has columns, and band if not.
	smoothing, band float64
	spread          dense.Matrix

	// lastStep is the change in theta that led here.
	lastStep []float64
}

func (f *frame) rank() int { return f.basis.Cols }

// inverse returns a function from a change of the coefficients to its offset.
func (f *frame) inverse() func(change []float64) []float64 {
	var alive []int
	square := dense.New(f.rank(), f.rank())
	for j := range f.theta {
		if !slices.Contains(f.dropped, j) && len(alive) < f.rank() {
			copy(square.Row(len(alive)), f.basis.Row(j))
			alive = append(alive, j)
		}
	}
	// The basis is triangular but for the order of its rows, so this is accurate at any condition number.
	lu, pivots := dense.Gonum(square).RawMatrix(), make([]int, f.rank())
	lapack64.Getrf(lu, pivots)
	return func(change []float64) []float64 {
		offset := dense.Vector(f.rank())
		for i, j := range alive {
			offset[i] = change[j]
		}
		lapack64.Getrs(blas.NoTrans, lu, blas64.General{Rows: len(offset), Cols: 1, Stride: 1, Data: offset}, pivots)
		return offset
	}
}

func (f *frame) layout(c *codec.Codec, terms int) {
	if c.Reading() {
		f.theta, f.lastStep = dense.Vector(terms), dense.Vector(terms)
	}
	c.Floats(f.theta)
	c.Floats(f.lastStep)
	c.Float(&f.unit, &f.k, &f.smoothing, &f.band)
	layoutSized(c, &f.basis, terms, terms)
	layoutSized(c, &f.spread, terms, terms)
	f.aliasing.layout(c, terms)
	c.Check(f.rank() > 0 && f.rank()+len(f.dropped) == terms && f.unit > 0, "basis")
}
