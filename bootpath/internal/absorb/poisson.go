package absorb

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/fault"
)

// solvePoisson leaves out the zeros that the model can fit exactly, since they have no finite solution and tell nothing of the rest.
func (p *Problem) solvePoisson(ctx context.Context, keep []bool) (*Fit, error) {
	for _, factor := range p.Factors {
		hasEvent := make([]bool, factor.Levels)
		for i, level := range factor.Level {
			hasEvent[level] = hasEvent[level] || keep[i] && p.Rows.Y[i] > 0
		}
		for i, level := range factor.Level {
			keep[i] = keep[i] && hasEvent[level]
		}
	}
	if !slices.Contains(keep, true) {
		return nil, fault.Because(fault.ErrSeparated, "every outcome is zero")
	}
	var first *Fit
	for {
		f := p.newFit(keep)
		separated, err := f.iterate(ctx, p)
		if err != nil {
			return nil, err
		}
		if first == nil {
			first = &Fit{Dropped: f.Dropped}
		}
		for _, row := range separated {
			keep[row] = false
		}
		if len(separated) == 0 {
			f.markSeparated(first.Dropped)
			return f, nil
		}
	}
}

// markSeparated names the columns that only the separated rows told apart.
func (f *Fit) markSeparated(alwaysDropped []int) {
	for _, j := range f.Dropped {
		if !slices.Contains(alwaysDropped, j) {
			f.Separated = append(append(f.Separated, j), f.dependsOn[j]...)
		}
	}
	slices.Sort(f.Separated)
	f.Separated, f.Dropped = slices.Compact(f.Separated), alwaysDropped
}

// iterate runs Newton's method, and returns the zeros whose predictor is still falling when the loss is flat.
func (f *Fit) iterate(ctx context.Context, p *Problem) (separated []int32, err error) {
	const (
		maxSteps = 200
		// A last step of this squared length, in standard errors, leaves only its square.
		converged = 1e-8
		// A separated row's predictor falls by about 1 at every step.
		stillFalling = -0.1
		// No variance is taken to be under this share of the mean outcome's square, so that an exact fit ends.
		leastDispersion = 1e-10
	)
	n, y, offset := f.rows(), f.sorted(p.Rows.Y, 0), f.sorted(p.Rows.Offset, 0)
	u, mean, move, weight := make([]float64, n), make([]float64, n), make([]float64, n), make([]float64, n)
	// The first step starts from the outcomes themselves, as R's does.
	typical := floats.Dot(y, f.sampleWeight) / floats.Sum(f.sampleWeight)
	for i := range u {
		u[i] = (y[i] + typical) / 2
	}
	f.ops.Log(u, u)
	loss := f.poissonLoss(mean, u, y)
	for step := range maxSteps {
		for i, m := range mean {
			if weight[i], f.residual[i] = f.sampleWeight[i]*m/typical, y[i]/m-1; step == 0 {
				f.residual[i] += u[i] - offset[i]
			}
		}
		f.setWeights(weight)
		copy(move, f.residual)
		r, err := f.regress(ctx, p.Rows.X)
		if err != nil {
			return nil, err
		}
		floats.Sub(move, f.residual)
		if step == 0 {
			f.take(r, 1)
			loss = f.poissonLoss(mean, floats.AddTo(u, move, offset), y)
			continue
		}
		var decrement, dispersion float64
		for i, w := range weight {
			// Measuring the noise by the outcome keeps one row with a tiny mean from standing for all.
			decrement, dispersion = decrement+w*square(move[i]), dispersion+w*square(y[i]-mean[i])/(mean[i]*max(y[i], mean[i]))/float64(n)
		}
		if decrement < converged*max(dispersion, leastDispersion) {
			f.take(r, 1)
			for i, change := range move {
				if y[i] == 0 && change < stillFalling {
					separated = append(separated, f.source[i])
				}
			}
			return separated, nil
		}
		var share float64
		share, loss = f.searchLine(mean, u, move, y, loss)
		f.take(r, share)
	}
	return nil, fault.Because(fault.ErrNoMinimum, "the Poisson fit with absorbed factors did not converge in %d steps", maxSteps)
}

// searchLine moves u by the largest halving of move that does not raise the loss.
func (f *Fit) searchLine(mean, u, move, y []float64, loss float64) (share, next float64) {
	const rounding, leastShare = 1e-11, 1e-12
	from := slices.Clone(u)
	for share = 1; ; share /= 2 {
		next = f.poissonLoss(mean, floats.AddScaledTo(u, from, share, move), y)
		if next <= loss+rounding*math.Abs(loss) || share < leastShare {
			return share, next
		}
	}
}

// poissonLoss sets the means too.
func (f *Fit) poissonLoss(mean, u, y []float64) (loss float64) {
	const leastMean = 1e-100 // keeps the weights positive
	f.ops.Exp(mean, u)
	for i, w := range f.sampleWeight {
		loss, mean[i] = loss+w*(mean[i]-y[i]*u[i]), max(mean[i], leastMean)
	}
	return loss
}
