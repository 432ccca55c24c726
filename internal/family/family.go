package family

import (
	"math"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/kernel"
)

// A Family is one kind of loss. It does not change, and is safe for concurrent use.
type Family interface {
	Objective

	// Start moves p.Theta to where Newton's method should begin on the given
	// rows, and sets p's Tuning. p.Theta holds the user's start.
	Start(p *Point, sample *rows.Block) error
	// Resume readies the Tuning of a solution for more rows. forgotten says that
	// the earlier rows will count through their totals alone.
	Resume(t *Tuning, forgotten bool)
	// NewTotals returns zeros, with the optional parts that Tune needs at this Tuning.
	NewTotals(rank int, t *Tuning) *Totals
	// Complete turns what evaluators have added into the totals of the whole loss.
	Complete(t *Totals, c *Coordinates)
	// Information returns the matrix of t against which leverage is measured.
	Information(t *Totals) dense.Matrix
	// MaxDF limits the degrees of freedom, for noise in the Hessian that the scores do not show.
	MaxDF(rows float64, rank int) float64
	// Judge limits them further for one combination of the coefficients, or says why it has no interval.
	Judge(t *Tuning, s Support) (maxDF float64, why string)
	// Threshold returns the size beyond which residuals are clipped, or zero if they are not.
	Threshold(t *Tuning) float64
	// Ramp describes the score of a family that HasRamp, at a solution with the given counts.
	Ramp(t *Tuning, solution *Counts, rank int) Ramp
	// Retune updates the settings that a stream cannot leave to Tune, since they rest on all its
	// rows. shareWithin gives the share of their weight whose residuals are under a given size.
	Retune(t *Tuning, shareWithin func(size float64) float64) (changed bool)

	// evaluate fills in e's Derivatives for its block.
	evaluate(e *Evaluator)
	// addHessian adds the Hessian of rows from to to-1 of e's block to sum: all of it if
	// it is Unsymmetric, and otherwise the lower triangle.
	addHessian(e *Evaluator, sum dense.Matrix, from, to int)
	// addForTuning adds to t what only Tune needs.
	addForTuning(e *Evaluator, t *Totals)
	// pullOnTheta returns the vector of which each row's gradient holds a multiple:
	// theta for a model that shrinks, or the penalty's gradient. It is nil if there is none. It also sets c's skew.
	pullOnTheta(c *Coordinates) []float64
	// wholeScores returns e's gradients with their terms in theta, as factors and rows.
	wholeScores(e *Evaluator) ([]float64, dense.Matrix)
}

// An Objective is the part of a Family that Newton's method needs.
type Objective interface {
	Traits() *Traits
	// Tune hears of each point that the solver accepts. It may change t, and says what comes next.
	Tune(t *Tuning, p *Progress) (Action, error)
}

// Traits are the properties of a loss that other packages act on.
type Traits struct {
	Name string
	// Intercept says that coefficient 0 has a column of ones, which the rows do not hold.
	Intercept bool

	// Convex losses have no saddle, and Quadratic ones are solved by one Newton step.
	Convex, Quadratic bool
	// Smooth losses have a Hessian that predicts their gradient well enough for a last step that is not checked.
	Smooth bool
	// HasRamp says that the score has kinks, and changes with the residual as a [Ramp] does.
	HasRamp bool
	// Unsymmetric says that the Hessian may be the Jacobian of estimating equations.
	Unsymmetric bool
	// Link says that u has a natural unit, over which the curvature changes
	// severalfold. Only such losses can be separated.
	Link bool
	// Counts says that the outcome is not negative, so that the size of the loss follows its mean.
	Counts bool
	// MinDispersion is the least variance that a row's score can be taken to have, however well the row is fitted.
	MinDispersion float64
	// Exponential says that the curvature has no upper bound, so that one row can swamp all the others.
	Exponential bool
	// Mirrored says that -theta is a minimum if theta is.
	Mirrored bool

	// KeepsAllColumns says that the loss identifies even the columns that the rows do not, so that none is dropped.
	KeepsAllColumns bool
	// LinearPredictor says that the loss sees theta through u = x'theta, so that
	// coefficients have the units of their columns. Otherwise nothing is known of it beforehand.
	LinearPredictor bool

	// Shares says how a row's share of the information is known.
	Shares ShareKind
	// MaxLeverage is the leverage up to which a row's quadratic model can stand for it in a stream.
	MaxLeverage float64
}

// Support is what the rows give to one combination of the coefficients.
type Support struct {
	// Rows is the number that it rests on in effect, out of AllRows that fit Rank coefficients.
	Rows, AllRows, Rank float64
	// SE is its standard error. DesignSE is what that would be if the information were the
	// Hessian. It is zero if the information does not identify every coefficient.
	SE, DesignSE float64
}

// A ShareKind is a form in which a row's share of the information is known.
type ShareKind int

// The forms of a share.
const (
	AlongRow ShareKind = iota // Derivatives.Information times z z'
	General                   // a matrix, from Evaluator.AddHessian
	Even                      // about the same in every direction, and in proportion to the row's weight
)

// usualMaxLeverage keeps the error from forgetting a row near one percent of a standard error.
const usualMaxLeverage = 0.02

// Progress describes a point that the solver has accepted.
type Progress struct {
	// Totals are in the coordinates of Basis, where the mean Hessian is the identity.
	Totals *Totals
	Basis  dense.Matrix
	// HeldRows is the number of rows that were measured. The others count through a prior.
	HeldRows float64

	// Decrement is twice the fall in the loss that Newton's step promises.
	Decrement float64
	// StepIsRounding says that the step is too short to change the coefficients.
	StepIsRounding bool
	// Converged says that the step may be the last, if the loss is smooth.
	Converged bool
	// Polishing says that passes are costly, so that a looser solution will do.
	Polishing bool

	Definite bool
	// Drift is the largest factor, up or down, by which the curvature along an
	// axis has changed since the last point. Growth is the largest factor up.
	Drift, Growth float64
	// Grown is the axis along which it grew most, as a change of the coefficients.
	Grown []float64
	// LeadingTerms names the terms that do the most in such a change.
	LeadingTerms func(change []float64) string
}

// An Action is what the solver does after a point that it has accepted.
type Action int

// The actions.
const (
	Step      Action = iota // try Newton's step
	Remeasure               // stay, since the Tuning has changed
	Stop
)

// New returns the family of a checked loss.
func New(loss Loss, intercept bool, ops kernel.Ops[float64]) Family {
	common := base{loss: loss, ops: dense.Algebra{Ops: ops}, traits: Traits{Name: loss.Name, Intercept: intercept,
		Smooth: true, KeepsAllColumns: loss.ActsOnTheta(), MaxLeverage: usualMaxLeverage}}
	switch {
	case loss.Gradient != nil:
		return newGradient(common)
	case loss.Vector.Shape == kernel.Positive:
		return newQuantile(common)
	case loss.Vector.Shape == kernel.Clip:
		common.traits.HasRamp = true
		return &huber{*newIndex(common)}
	}
	return newIndex(common)
}

// base holds what all families have, and the methods that most of them share.
type base struct {
	loss   Loss
	ops    dense.Algebra
	traits Traits
}

func (f *base) Traits() *Traits { return &f.traits }

func (f *base) Tune(_ *Tuning, p *Progress) (Action, error) {
	if p.Converged {
		return Stop, nil
	}
	return Step, nil
}

func (f *base) Judge(*Tuning, Support) (maxDF float64, why string) { return math.Inf(1), "" }

func (f *base) Resume(*Tuning, bool)                       {}
func (f *base) NewTotals(rank int, _ *Tuning) *Totals      { return NewTotals(rank, false) }
func (f *base) Information(t *Totals) dense.Matrix         { return t.Hessian }
func (f *base) MaxDF(rows float64, rank int) float64       { return rows - float64(rank) }
func (f *base) Threshold(*Tuning) float64                  { return 0 }
func (f *base) Ramp(*Tuning, *Counts, int) Ramp            { return Ramp{} }
func (f *base) Retune(*Tuning, func(float64) float64) bool { return false }
func (f *base) addForTuning(*Evaluator, *Totals)           {}
