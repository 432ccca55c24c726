package bootpath

import (
	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/bootpath/internal/dense"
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
