package demo

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/report"
	"github.com/sgdboot/sgdboot/internal/table"
	"github.com/sgdboot/sgdboot/models"
)

const mixtureTitle = `The SGD engine, on a loss with two minima (the mixture of Zhong, Kuffner and Lahiri 2023).
Each simulated row is noise around (2, 0, 0, 0, 0) or around its mirror image. Either one is a right answer.`

// These are the settings of the paper's Table 1, with a burn-in of a tenth.
const (
	mixtureColumns, mixtureSignal           = 5, 2
	mixtureSteps, mixtureBatch, mixtureSeed = 4000, 5, 2023
	mixturePaths, basinRadius               = 500, 1
)

// nearRidge is a start so close to the plane between the two basins that the first multipliers decide where a path ends.
var nearRidge = []float64{1, 2, -2, 2, -2}

func mixtureRows() bootpath.Rows {
	random, x := rand.New(rand.NewPCG(mixtureSeed, 0)), mat.NewDense(mixtureSteps*mixtureBatch, mixtureColumns, nil)
	for i := range mixtureSteps * mixtureBatch {
		row := x.RawRowView(i)
		for j := range row {
			row[j] = random.NormFloat64()
		}
		row[0] += mixtureSignal * float64(2*random.IntN(2)-1)
	}
	return bootpath.Rows{X: x}
}

// runPaths runs the paper's procedure. A radius of zero keeps every path.
func runPaths(ctx context.Context, rows bootpath.Rows, radius float64) (*report.Report, error) {
	res, err := bootpath.Fit(ctx, models.Mixture{}, rows, bootpath.Config{Paths: mixturePaths, Batch: mixtureBatch, Multiplier: bootpath.Exponential,
		Start: nearRidge, Manual: &bootpath.SGD{C: 0.5, Alpha: 47.0 / 92, BurnIn: mixtureSteps / 10, Radius: radius}})
	reports, err := report.New([]report.Fit{{Result: res, Err: err, Counts: &table.Counts{Read: mixtureSteps * mixtureBatch}}}, bootpath.Normal, 0.95)
	if err != nil {
		return nil, err
	}
	return reports[0], nil
}

// fitMixture runs the same paths with and without the basin filter.
func fitMixture(ctx context.Context) (*report.Report, error) {
	rows := mixtureRows()
	r, err := runPaths(ctx, rows, basinRadius)
	if err != nil {
		return nil, err
	}
	unfiltered, err := runPaths(ctx, rows, 0)
	if err != nil {
		return nil, err
	}
	t, all := r.Terms[0], unfiltered.Terms[0]
	r.Notes = []string{"",
		fmt.Sprintf("Every row moved the main path and %d randomly reweighted copies, from a start near the ridge between the minima.", r.Paths),
		fmt.Sprintf("The main path found the minimum at %s = %.0f. The basin filter kept the %d copies that ended within %d of it,",
			t.Name, math.Copysign(mixtureSignal, t.Estimate), r.Kept, basinRadius),
		fmt.Sprintf("and left out the %d that fell into the other basin. The 95%% interval for %s is %.3f to %.3f.", r.Paths-r.Kept, t.Name, t.Lower, t.Upper),
		fmt.Sprintf("Without the filter it would be %.3f to %.3f, which is %.0f times as wide.", all.Lower, all.Upper, all.SE/t.SE),
	}
	return r, nil
}
