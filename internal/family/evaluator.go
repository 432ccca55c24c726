package family

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// BlockRows is the best number of rows for an Evaluator to take at once: enough to spread
// the cost of its calls, and few enough to stay in cache between them.
func BlockRows(terms int) int {
	const narrow = 32 // up to this width the calls cost as much as a good part of a block's arithmetic
	if terms <= narrow {
		return 768
	}
	return 256
}

// Derivatives hold one value, or one row, for each row of a block.
type Derivatives struct {
	// Z holds the rows in the evaluator's coordinates, and SquaredNorm their |z|².
	// For a model that is given by its gradient, it holds the gradients.
	Z           dense.Matrix
	SquaredNorm []float64

	// Weight is scaled by the point's WeightScale, and the values below include it.
	Weight []float64
	// A row's gradient is Score * z, but for terms in theta, and its Hessian is Curvature * z z'.
	Score, Curvature []float64
	// Noise is the square of the score or, where that is known, its variance.
	Noise []float64
	// Information is the factor of z z' in the row's share of the information, if that is AlongRow.
	Information []float64
	// Trace is the trace of the row's share. Over the total weight, it is the
	// row's leverage. A General share has it only after AddTo.
	Trace []float64
}

// An Evaluator measures one block of rows at a time, in float64. It belongs to one goroutine.
type Evaluator struct {
	Derivatives
	// Rows is the block that was evaluated last.
	Rows rows.Block

	family Family
	ops    dense.Algebra
	at     *Coordinates

	// standard is the kernel's output, which is Z unless the coordinates are white.
	standard, white dense.Matrix
	// scaled is scratch space of the width of Z, and scratch that of the width of a row.
	scaled, scratch, whole, square dense.Matrix
	// argument is that of the score: u, or u - y. outcome is Y with the lower label as zero.
	argument, outcome []float64
	a, b, c           []float64
	// columns lists the vectors above, and storage holds a row for each. A vector may be
	// pointed elsewhere for one block, at ones or at another that is equal, to spare a copy.
	columns       []*[]float64
	storage       dense.Matrix
	ones          []float64
	normsAreWhite bool

	sum, scalar [1]float64
	probe       []float64
}

// NewEvaluator returns an evaluator for blocks of up to the given number of rows.
func NewEvaluator(f Family, g dense.Algebra, terms, blockRows int) *Evaluator {
	e := &Evaluator{family: f, ops: g, standard: dense.New(blockRows, terms), scratch: dense.New(blockRows, terms),
		probe: make([]float64, max(3, terms))}
	e.columns = []*[]float64{&e.SquaredNorm, &e.Weight, &e.Score, &e.Curvature, &e.Noise, &e.Information, &e.Trace,
		&e.argument, &e.outcome, &e.a, &e.b, &e.c}
	e.storage, e.ones = dense.New(len(e.columns), blockRows), slices.Repeat(dense.One, blockRows)
	return e
}

// SetCoordinates sets where the next blocks are measured.
func (e *Evaluator) SetCoordinates(c *Coordinates) {
	if e.at = c; e.scaled.Cols != c.Rank() {
		e.scaled = dense.New(e.scratch.Rows, c.Rank())
	}
	if c.depths != nil && e.white.Cols != c.Rank() {
		e.white = dense.New(e.scratch.Rows, c.Rank())
	}
}

// Evaluate computes the Derivatives of rows whose weights are positive.
func (e *Evaluator) Evaluate(b rows.Block) {
	e.Rows, e.standard.Rows = b, b.Len()
	for i, column := range e.columns {
		*column = e.storage.Row(i)[:b.Len()]
	}
	switch scale := e.at.WeightScale; {
	case b.Weight == nil && scale == 1:
		e.Weight = e.ones[:b.Len()]
	case b.Weight == nil:
		dense.Fill(e.Weight, scale)
	default:
		e.ops.Mul(e.Weight, b.Weight, e.repeated(scale))
	}
	e.family.evaluate(e)
}

// isOnes reports whether a vector has been pointed at the ones.
func (e *Evaluator) isOnes(v []float64) bool { return &v[0] == &e.ones[0] }

// setProduct sets *dst to a times b. It multiplies nothing if either is the ones.
func (e *Evaluator) setProduct(dst *[]float64, a, b []float64) {
	switch {
	case e.isOnes(a):
		*dst = b
	case e.isOnes(b):
		*dst = a
	default:
		e.ops.Mul(*dst, a, b)
	}
}

// repeated returns v as an operand that the elementwise kernels repeat. The next call overwrites it.
func (e *Evaluator) repeated(v float64) []float64 {
	e.scalar[0] = v
	return e.scalar[:]
}

// whiten sets Z and SquaredNorm from e.standard. The kernel has set the norms already if that is Z itself.
func (e *Evaluator) whiten() {
	e.Z, e.normsAreWhite = e.standard, e.at.depths != nil
	if e.normsAreWhite {
		e.Z = e.white.Slice(0, e.Rows.Len())
		e.ops.MulUpper(e.Z, e.standard, e.at.Axes, e.at.depths)
		e.ops.Dots(e.SquaredNorm, 1, dense.Wide(e.Z), dense.Wide(e.Z))
	}
}

// Slack is the most by which SquaredNorm and Trace can understate their white values, as a factor.
func (e *Evaluator) Slack() float64 {
	if e.normsAreWhite {
		return 1
	}
	return e.at.Slack
}

// Residuals returns the argument of each row's score, for a family that HasRamp.
func (e *Evaluator) Residuals() []float64 { return e.argument }

// MaxSquaredNorm returns the largest SquaredNorm.
func (e *Evaluator) MaxSquaredNorm() float64 { return e.ops.Largest(e.SquaredNorm) }

// WhitenNorms makes SquaredNorm and Trace exact, at about the cost of the block's Hessian.
func (e *Evaluator) WhitenNorms() {
	if e.normsAreWhite {
		return
	}
	white := dense.Wide(e.Products(e.at.toWhite))
	e.ops.Dots(e.SquaredNorm, 1, white, white)
	if e.normsAreWhite = true; e.family.Traits().Shares == AlongRow {
		e.setProduct(&e.Trace, e.Information, e.SquaredNorm)
	}
}

// Products returns the rows' products with the columns of m, which comes from
// [Coordinates.ForProducts]. The next call on e overwrites them.
func (e *Evaluator) Products(m dense.Matrix) dense.Matrix {
	out := e.scratch.Slice(0, e.Rows.Len()).Columns(0, m.Cols)
	e.ops.Project(dense.Wide(out), e.standard, dense.Wide(m))
	return out
}

// LargestProduct returns the largest size of a row's product with v, which is a column from [Coordinates.ForProducts].
func (e *Evaluator) LargestProduct(v []float64) float64 {
	e.ops.MulVec(e.a, dense.Wide(e.standard), dense.WideVector(v))
	e.ops.Mul(e.b, e.a, dense.MinusOne)
	return max(e.ops.Largest(e.a), e.ops.Largest(e.b))
}

// LeaveOut makes the given rows harmless to every sum, even if their values overflowed.
func (e *Evaluator) LeaveOut(left []int) {
	if len(left) == 0 {
		return
	}
	for i, column := range e.columns {
		own := e.storage.Row(i)[:len(*column)]
		copy(own, *column)
		*column = own
	}
	for _, i := range left {
		for _, column := range e.columns {
			(*column)[i] = 0
		}
		clear(e.Z.Row(i))
	}
}

// AddTo adds the block to t, which [Family.Complete] must finish. It leaves out the Hessian unless asked.
func (e *Evaluator) AddTo(t *Totals, hessian bool) {
	t.Rows += float64(e.Rows.Len())
	if e.isOnes(e.Weight) {
		t.Weight += float64(e.Rows.Len())
	} else {
		t.Weight += floats.Sum(e.Weight)
	}
	t.Noise += e.ops.Dot(e.sum[:], e.Noise, e.SquaredNorm)
	t.MaxSquaredNorm = max(t.MaxSquaredNorm, e.Slack()*e.MaxSquaredNorm())
	e.ops.AddRows(dense.WideVector(t.Gradient), e.Score, dense.Wide(e.Z))
	if hessian {
		e.family.addHessian(e, t.Hessian, 0, e.Rows.Len())
	}
	if t.HasScoreSquares() {
		e.AddSquares(t.ScoreSquares, e.Z, e.Noise)
	}
	e.family.addForTuning(e, t)
}

// AddHessian adds the symmetric part of row i's Hessian to the lower triangle of sum. It is for General shares.
func (e *Evaluator) AddHessian(sum dense.Matrix, i int) {
	if clear(e.square.Data); e.square.Cols != sum.Cols {
		e.square = dense.New(sum.Rows, sum.Cols)
	}
	e.family.addHessian(e, e.square, i, i+1)
	for j := range sum.Rows {
		for k := range j + 1 {
			sum.Row(j)[k] += (e.square.Row(j)[k] + e.square.Row(k)[j]) / 2
		}
	}
}

// AddSquares adds Σ factor z z' to the lower triangle of sum, over the rows z of a block. A nil factor stands for ones.
func (e *Evaluator) AddSquares(sum, z dense.Matrix, factor []float64) {
	if factor != nil && e.isOnes(factor) {
		factor = nil
	}
	e.ops.AddSymmetric(sum, z, factor, e.scaled)
}

// WholeScores returns each row's whole gradient, its terms in theta included, as factor[i] times row i of m.
func (e *Evaluator) WholeScores() (factor []float64, m dense.Matrix) { return e.family.wholeScores(e) }

// setOutcome sets it to Y, with the lower label of a binary outcome as zero.
func (e *Evaluator) setOutcome(kind rows.Outcome) {
	switch {
	case e.Rows.Y == nil:
		clear(e.outcome)
	case kind == rows.Binary:
		e.ops.Max(e.outcome, e.Rows.Y, e.repeated(0))
	default:
		e.outcome = e.Rows.Y
	}
}
