package sparse

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// A fitGoal says which objective to minimise, and how closely. It affects
// logistic loss only, since one Newton step solves least squares exactly.
type fitGoal struct {
	// ridge times the sum of squared coefficients is added to the deviance.
	ridge float64
	// The solver stops when its next step promises to lower the objective by no more than tolerance.
	tolerance float64
}

var (
	// searchFit compares sets of columns. Its ridge keeps the coefficients finite
	// while there are enough candidates to separate the outcome. Its tolerance is
	// small beside minRoundGain, and so rarely changes a choice.
	searchFit = fitGoal{ridge: 1, tolerance: 0.05}
	// finalFit gives the estimates. Its last step is at most 1e-4 standard errors
	// long, and leaves an error of about the square of that.
	finalFit = fitGoal{tolerance: 1e-8}
)

// baseRidgeShare is the part of the ridge that applies to the base. It is enough
// to keep a kept column finite if it separates the outcome, and too little to shrink the intercept.
const baseRidgeShare = 1e-6

// ridgeOn returns the ridge on column l of the panel.
func (p *panel) ridgeOn(l int, goal fitGoal) float64 {
	switch {
	case !p.logistic:
		return 0
	case l < p.baseSize:
		return baseRidgeShare * goal.ridge
	}
	return goal.ridge
}

// objective brings the predictions up to date, and returns the loss plus the ridge.
func (p *panel) objective(goal fitGoal) float64 {
	p.ops.MulVec(p.u, p.x, p.w)
	loss := p.loss(p.u)
	for l, w := range p.w {
		loss += p.ridgeOn(l, goal) * w * w
	}
	return loss
}

// dropAliased excludes each column that earlier ones determine. It leaves the
// inverseRoot of the other columns' Gram matrix, which is the Hessian of least squares.
//
// The solver's own test for aliasing makes several more passes over the rows, to
// tell apart columns that agree in up to seven digits. Selection has no use for both of such a pair.
func (p *panel) dropAliased() {
	p.measureHessian(nil)
	root := p.ops.Orthogonalise(p.hessian, func(l int, _ []float64, unexplained float64) bool {
		if !(unexplained > aliasedShare*p.hessian.Row(l)[l]) {
			p.excluded[l], p.w[l] = true, 0
		}
		return !p.excluded[l]
	})
	if !p.logistic {
		p.inverseRoot = submatrix(root, p.included())
	}
}

// measureHessian sets p.hessian to x' diag(curvatures) x. Nil curvatures stand for ones.
func (p *panel) measureHessian(curvatures []float64) {
	if p.hessian.Cols != p.x.Cols {
		p.hessian, p.hessianScratch = dense.New(p.x.Cols, p.x.Cols), dense.New(panelRows, p.x.Cols)
	}
	clear(p.hessian.Data)
	for from := 0; from < p.x.Rows; from += panelRows {
		to := min(from+panelRows, p.x.Rows)
		p.ops.AddSymmetric(p.hessian, p.x.Slice(from, to), rows.Part(curvatures, from, to), p.hessianScratch)
	}
	dense.Mirror(p.hessian)
}

// gradient returns that of half the objective, along the listed columns. It overwrites the predictions, which must be up to date.
func (p *panel) gradient(columns []int, goal fitGoal) []float64 {
	all, listed := make([]float64, len(p.w)), dense.Vector(len(columns))
	p.toScores(p.u, 0)
	addRows(p.ops, all, p.x, p.u)
	for i, l := range columns {
		listed[i] = all[l] + p.ridgeOn(l, goal)*p.w[l]
	}
	return listed
}

// refit minimises the search's objective over the included columns, and returns
// its value. It leaves the inverseRoot for the pruner. dropAliased must have run.
func (p *panel) refit() float64 {
	if p.logistic {
		// A search goes on from the best point that the solver found, converged or not.
		p.minimise(searchFit)
		return p.objective(searchFit)
	}
	// dropAliased has factorised the normal equations already. The solver would do that
	// again, and a search for hundreds of columns would take about 1.5 times as long.
	included := p.included()
	p.ops.MulVec(p.u, p.x, p.w)
	for i, excess := range p.ops.ApplyT(p.inverseRoot, p.ops.Apply(p.inverseRoot, p.gradient(included, searchFit))) {
		p.w[included[i]] -= excess
	}
	return p.objective(searchFit)
}

// minimise runs Newton's method on the included columns, after dropAliased. It
// reports false if the solver finds no minimum, as when the columns separate the
// outcome. The coefficients are then the last that it accepted.
func (p *panel) minimise(goal fitGoal) (converged bool) {
	included := p.included()
	if len(included) == 0 {
		p.inverseRoot = dense.New(0, 0)
		return true
	}
	solver := p.newSolver(pick(p.w, included), goal)
	for !solver.Done && p.ctx.Err() == nil {
		if solver.Advance(p.totalsAt(solver, included, goal)) != nil {
			break
		}
	}
	place(p.w, solver.Line.From, included)
	// In the solver's basis the Hessian is the total weight times the identity.
	p.inverseRoot = dense.Transposed(solver.Point.Basis)
	floats.Scale(1/math.Sqrt(p.count), p.inverseRoot.Data)
	return solver.Done && !solver.Separation.Exists()
}

// newSolver returns a solver at start, with the identity as its first basis.
func (p *panel) newSolver(start []float64, goal fitGoal) *newton.Solver {
	loss := &panelLoss{tolerance: goal.tolerance, traits: family.Traits{Convex: true, Quadratic: !p.logistic,
		// Smooth lets the solver end with a step that it does not measure. A search
		// forgoes that, since the pruner needs the Hessian at the coefficients themselves.
		Smooth: goal == finalFit,
		// With a ridge there is always a minimum, so the test for separation could only be wrong.
		Link: p.logistic && goal.ridge == 0}}
	// The solver's messages are never shown, so the terms need no names.
	problem := &newton.Problem{Objective: loss, Ops: p.ops, Terms: make([]string, len(start))}
	// The columns are standardised and free of aliases, so the solver needs no sample from which to learn a basis and scales.
	ones := slices.Repeat([]float64{1}, len(start))
	solver := &newton.Solver{Problem: problem, Point: family.Point{Theta: start, Basis: dense.Identity(len(start))},
		Scales: newton.Scales{Peak: ones, Deviation: ones, Outcome: 1}}
	solver.Restart(newton.Goal{})
	return solver
}

// totalsAt moves the panel to the solver's point, and measures half of the objective there, in the solver's basis.
func (p *panel) totalsAt(solver *newton.Solver, included []int, goal fitGoal) *family.Totals {
	place(p.w, solver.Point.Theta, included)
	if p.ops.MulVec(p.u, p.x, p.w); p.logistic {
		p.measureHessian(p.curvatures(p.u))
	}
	t := &family.Totals{Counts: family.Counts{Rows: float64(p.x.Rows), Weight: p.count},
		Gradient: p.gradient(included, goal), Hessian: submatrix(p.hessian, included)}
	for i, l := range included {
		t.Hessian.Row(i)[i] += p.ridgeOn(l, goal)
	}
	if solver.Problem.Objective.Traits().Link {
		t.MaxMove = p.largestMove(solver.LastStep, included)
	}
	if solver.Passes > 0 { // until then the basis is the identity
		t = t.Rebased(p.ops, solver.Point.Basis)
	}
	// A score's variance is taken to equal its curvature, as it does in a logistic model.
	t.Noise = dense.Trace(t.Hessian)
	return t
}

// largestMove returns the most that a change in the coefficients of the listed columns changes any row's log odds.
func (p *panel) largestMove(change []float64, columns []int) float64 {
	all := make([]float64, len(p.w))
	place(all, change, columns)
	p.ops.MulVec(p.scratch, p.x, all)
	p.ops.Div(p.scratch, p.scratch, p.rootWeight)
	return floats.Norm(p.scratch, math.Inf(1))
}

// A panelLoss describes a panel's objective to the solver, and tells it when to stop.
type panelLoss struct {
	traits    family.Traits
	tolerance float64
}

func (f *panelLoss) Traits() *family.Traits { return &f.traits }

// Tune stops at the tolerance. The solver sees half of the deviance, so its
// Decrement is the fall in the whole deviance that the next step promises.
func (f *panelLoss) Tune(_ *family.Tuning, p *family.Progress) (family.Action, error) {
	gainIsSmall := p.Decrement <= f.tolerance || p.StepIsRounding
	// The gain is also small on the way to infinity. Only the solver can tell that from a minimum.
	mayBeSeparated := f.traits.Link && !p.Converged
	if f.traits.Quadratic || gainIsSmall && !mayBeSeparated {
		return family.Stop, nil
	}
	return family.Step, nil
}
