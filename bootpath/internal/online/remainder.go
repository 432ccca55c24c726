package online

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/exact"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/plain"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// A remainder is what the witnesses say of all forgotten rows, in the basis of
// the last solution. A small one is corrected. A large one means that the rows came in a harmful order.
type remainder struct {
	// gap holds the true gradient and Hessian less those of the quadratic models.
	gap *family.Totals
	// clusterGaps holds the part of that gradient which belongs to each large cluster.
	clusterGaps map[uint64][]float64
	// These are the ScoreSquares of the forgotten rows as they were folded and as they are now, and those of the held rows.
	squaresThen, squaresNow, squaresHeld dense.Matrix
}

const (
	// A correction may move an estimate by maxShift standard errors, and change a standard error by the factor maxRescale.
	maxShift, maxRescale = 2, 1.3
	// A direction with under noiseFloor times the mean variance has none but rounding, and is left alone.
	noiseFloor = 1e-6
	// A standard error under exactFit times the coefficients' size is rounding too.
	exactFit = 1e-11
)

// totalsAt measures rows in memory, in the basis of the point.
func (s *Stream) totalsAt(p family.Point, theta []float64, b rows.Block, scoreSquares bool) *family.Totals {
	p.Theta = theta
	r := &exact.Request{Coordinates: family.NewCoordinates(s.job.Family, s.job.Ops(), p, 1), ScoreSquares: scoreSquares, SkipHessian: scoreSquares}
	sums, _ := s.job.Measure(exact.InMemory(b), r) // nothing can stop a pass over memory without a context
	return sums.Totals
}

func (s *Stream) measureRemainder() *remainder {
	p := s.stage.solver.Point
	p.Tuning = s.job.Family.ForSample(p.Tuning)
	rank, now := p.Rank(), p.Theta
	r := &remainder{family.NewTotals(rank, false), map[uint64][]float64{}, dense.New(rank, rank), dense.New(rank, rank), s.totalsAt(p, now, s.held.Block, true).ScoreSquares}
	// A quantile's witnesses are too noisy to be shared out.
	if s.job.Family.Traits().Smooth {
		for _, key := range s.stage.fold.LargeClusters() {
			r.clusterGaps[key] = dense.Vector(rank)
		}
	}
	moves := dense.New(len(s.witnesses.stages), len(now))
	for i, stage := range s.witnesses.stages {
		floats.SubTo(moves.Row(i), now, stage.theta)
	}
	offsets := p.Offsets(dense.Transposed(moves))
	for i := range s.witnesses.stages {
		stage := &s.witnesses.stages[i]
		forSquares := stage.weighted(0.5)
		floats.Add(r.squaresThen.Data, s.totalsAt(p, stage.theta, forSquares, true).ScoreSquares.Data)
		floats.Add(r.squaresNow.Data, s.totalsAt(p, now, forSquares, true).ScoreSquares.Data)
		if s.job.Family.Traits().Quadratic {
			continue // its models are exact
		}
		forSums, offset := stage.weighted(1), dense.Column(offsets, i)
		r.gap.Add(s.gapOf(p, stage.theta, offset, forSums))
		for key, sum := range r.clusterGaps {
			if own := rowsOfCluster(&forSums, key); own.Len() > 0 {
				floats.Add(sum, s.gapOf(p, stage.theta, offset, own).Gradient)
			}
		}
	}
	return r
}

// gapOf returns the gradient and Hessian of some rows at p, less those of
// their quadratic models from theta. offset leads from there to p, in p's basis.
func (s *Stream) gapOf(p family.Point, theta, offset []float64, b rows.Block) *family.Totals {
	gap, is, then := family.NewTotals(p.Rank(), false), s.totalsAt(p, p.Theta, b, false), s.totalsAt(p, theta, b, false)
	floats.SubTo(gap.Gradient, is.Gradient, dense.Plus(then.Gradient, 1, s.job.Ops().Apply(then.Hessian, offset)))
	floats.SubTo(gap.Hessian.Data, is.Hessian.Data, then.Hessian.Data)
	return gap
}

func rowsOfCluster(b *rows.Block, key uint64) rows.Block {
	var own rows.Buffer
	for i := range b.Len() {
		if b.Key(i) == key {
			own.AppendRow(b, i)
		}
	}
	return own.Block
}

// correctClusters adds to the score of each large cluster what the quadratic models of its rows have missed.
// If clusters come one after another, the estimate moves far, and that is as large as their scores.
func (r *remainder) correctClusters(e *exact.Engine, s *Stage) {
	for key, gap := range r.clusterGaps {
		s.fold.AddToCluster(key, e.Ops().ApplyT(s.coordinates.FromBasis(), gap))
	}
}

// withFloor returns the sum of the matrices, with every direction given at least the noise floor.
func (r *remainder) withFloor(matrices ...dense.Matrix) dense.Matrix {
	const noNoise = 1e-300
	sum := dense.Identity(r.squaresNow.Rows)
	floats.Scale(noiseFloor*(dense.Trace(r.squaresNow)+dense.Trace(r.squaresHeld))/float64(sum.Rows)+noNoise, sum.Data)
	for _, m := range matrices {
		floats.Add(sum.Data, m.Data)
	}
	return sum
}

// recolour gives the folded scores the spread that their rows have at the last solution.
func (r *remainder) recolour(e *exact.Engine, s *Stage) {
	g, now := e.Ops(), r.withFloor(r.squaresNow)
	rootThen, okThen := g.InverseRoot(r.withFloor(r.squaresThen))
	rootNow, okNow := g.InverseRoot(now)
	if okThen && okNow {
		inBasis := g.Product(rootThen, dense.Transposed(g.Product(now, rootNow)))
		s.fold.Recolour(g, e.Bootstrap, g.Product(g.Product(s.coordinates.ToBasis(), inBasis), s.coordinates.FromBasis()))
	}
}

// check refuses a remainder that is too large to trust. The stage must hold all rows, closed.
func (r *remainder) check(e *exact.Engine, s *Stage) error {
	g, solver, corrected := e.Ops(), &s.solver, dense.Clone(s.closed.Hessian)
	floats.Add(corrected.Data, r.gap.Hessian.Data)
	_, influenceThen, okThen := e.Invert(s.closed.Hessian, solver.Point.Basis)
	_, influenceNow, okNow := e.Invert(corrected, solver.Point.Basis)
	if !okThen || !okNow || !s.closed.IsFinite() || !r.gap.IsFinite() || !dense.Finite(r.squaresNow.Data...) {
		return fault.Because(fault.ErrOrdered,
			"the loss of the earlier rows has changed its shape by the last estimate; shuffle the rows, or fit them as a table")
	}
	then := g.Variances(influenceThen, r.withFloor(r.squaresThen, r.squaresHeld))
	now := g.Variances(influenceNow, r.withFloor(r.squaresNow, r.squaresHeld))
	separated := solver.Separation.Involves(g, dense.Identity(len(now)))
	for j, shift := range g.Apply(influenceNow, r.gap.Gradient) {
		deviation, factor, peak := math.Sqrt(now[j]), math.Sqrt(now[j]/then[j]), solver.Scales.Peak[j]
		if slices.Contains(separated, j) || peak > 0 && deviation*peak <= exactFit*solver.Scales.Size(solver.Point.Theta) {
			continue
		}
		if math.Abs(shift) > maxShift*deviation || max(factor, 1/factor) > maxRescale {
			return fault.Because(fault.ErrOrdered, "the estimate moved as the rows came, and %s would be off by %.1f standard errors, "+
				"with its standard error off by a factor of %.2f; shuffle the rows, or fit them as a table",
				plain.Text(e.Problem.Terms[j]), math.Abs(shift)/deviation, factor)
		}
	}
	return nil
}

// isFarFromQuadratic reports whether the warm-up must go on, because the Hessian of the held
// rows still changes much within the uncertainty of their solution. Rows with a linear
// predictor are judged one by one. Nothing is known of another loss beforehand, so this
// moves the solution by one standard error along every axis at once, and measures again.
func (s *Stream) isFarFromQuadratic(solver *newton.Solver) bool {
	const (
		probes = 4
		// maxChange is the share by which the curvature may change in any direction.
		maxChange = 0.2
	)
	if s.job.Family.Traits().LinearPredictor {
		return false
	}
	p, offset := solver.Point, dense.Vector(solver.Point.Rank())
	deviation := math.Sqrt(solver.Counts.Dispersion(p.Rank()) / solver.Counts.Weight)
	for probe := range uint64(probes) {
		for axis := range offset {
			offset[axis] = math.Copysign(deviation, rows.Uniform(probe, uint64(axis))-0.5)
		}
		t := s.totalsAt(p, dense.Plus(p.Theta, 1, s.job.Ops().Apply(p.Basis, offset)), s.held.Block, false)
		changes, _, ok := dense.Eigen(dense.Shifted(dense.Scaled(1/t.Weight, dense.SymmetricPart(t.Hessian)), -1))
		if !ok || floats.Norm(changes, math.Inf(1)) > maxChange {
			return true
		}
	}
	return false
}
