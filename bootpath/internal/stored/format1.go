package stored

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// In format 1 the default engine ran SGD paths around its solution. What they
// left of the rows is, for each path, the sum of the scores times the path's
// multipliers less one. This file reads that state into totals and such sums,
// from which package fold goes on.

// Format1Setting returns a setting of format 1 in today's words. Paths that
// had bfloat16 products were stored in float32, and load as that or as the default.
func Format1Setting(stored, ours string) string {
	if stored != "precision 16" {
		return stored
	}
	if ours == "precision 0" {
		return ours
	}
	return "precision 32"
}

// format1Goal reads a solver's tolerance. Huber's threshold was fixed by the first rows.
func (c *Codec) format1Goal(s *newton.Solver) {
	const exactTolerance = 1e-6
	var tolerance float64
	c.Float(&tolerance)
	s.Goal.Polishing, s.Point.Settled, s.Point.Tied, s.Drift = tolerance > exactTolerance, true, true, 1
}

// Format1Precision skips the precision that the paths had.
func (c *Codec) Format1Precision() { Int(c, new(int), 64) }

// Format1Sums are what the paths left of some rows, in the basis of their solver.
type Format1Sums struct {
	Totals *family.Totals
	// Multiplied has a column for each path.
	Multiplied dense.Matrix
}

// format1Sums reads the sums of finished segments of rows.
func (c *Codec) format1Sums(rank, paths int) (s Format1Sums) {
	c.Totals(&s.Totals, rank)
	s.Multiplied = dense.Scaled(-1, c.format1Lanes(rank, paths))
	return s
}

// format1Lanes reads a value for each coordinate and lane, and returns each path's less the main one's.
func (c *Codec) format1Lanes(rank, paths int) dense.Matrix {
	var lanes dense.Matrix
	c.Matrix(&lanes, rank, paths+1)
	for j := range lanes.Rows {
		floats.AddConst(-lanes.Row(j)[0], lanes.Row(j))
	}
	return dense.Clone(lanes.Columns(1, paths+1))
}

// Format1Sweep reads a stream's paths in the middle of a segment, and finishes that segment.
func (c *Codec) Format1Sweep(f family.Family, s *newton.Solver, paths int) Format1Sums {
	var weight, pace float64 // the paths' step size was pace / weight
	var steps int64
	c.Float(&weight, &pace)
	Int(c, &steps, MaxCount)
	Int(c, new(int64), MaxCount) // the rows in a step
	c.Format1Precision()
	c.Check(weight > 0 && pace > 0, "step")

	rank, g := s.Point.Rank(), s.Problem.Ops
	sums := c.format1Sums(rank, paths)
	var segment *family.Totals
	c.Totals(&segment, rank)
	lanes := make([]dense.Matrix, 4)
	for i := range lanes {
		lanes[i] = c.format1Lanes(rank, paths)
	}
	c.Check(!slices.ContainsFunc(lanes, func(m dense.Matrix) bool { return !dense.Finite(m.Data...) }), "number")
	if !c.OK() || steps == 0 {
		return sums
	}
	// Over a segment with the Hessian H, a path moves by -step * (H * mean iterate + multiplied scores).
	first, moved, recentSum, meanIterate := lanes[0], lanes[1], lanes[2], lanes[3]
	floats.Sub(moved.Data, first.Data)
	floats.Add(meanIterate.Data, recentSum.Data)
	floats.Sub(meanIterate.Data, moved.Data) // the sums hold the iterates after each step, and not those before
	floats.Scale(-1/float64(steps), meanIterate.Data)
	dense.Mirror(segment.Hessian) // format 1 took every Hessian to be symmetric
	f.Complete(segment, family.NewCoordinates(f, g, s.Point, 1))
	g.AddOuter(sums.Multiplied, segment.Hessian, meanIterate)
	floats.AddScaled(sums.Multiplied.Data, -weight/pace, moved.Data)
	sums.Totals.Add(segment)
	return sums
}

// Format1Summary reads the sums of a shard. Those of a round of polishing have no paths.
func (c *Codec) Format1Summary(rank, maxTerms, maxPaths int) (s Format1Sums) {
	var paths, terms int
	if Int(c, &paths, maxPaths); paths > 0 {
		return c.format1Sums(rank, paths)
	}
	Int(c, &terms, maxTerms)
	if c.Totals(&s.Totals, rank); terms > 0 {
		var novel rows.Buffer
		c.Buffer(&novel, terms, false, false)
		s.Totals.Novel = dense.Clone(novel.X)
	}
	return s
}
