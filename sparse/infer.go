package sparse

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
)

const (
	// defaultShare gives selection and the intervals the same number of rows.
	defaultShare = 0.5
	// minHeldOutUnits is the fewest rows or clusters among which the bootstrap can see any variation.
	minHeldOutUnits = 2
)

// An Inference holds intervals after selection.
//
// They are for the coefficients of the model that has the selected columns and
// no others: what a fit to those columns would give on endless rows. If a column
// that matters was missed, these differ from the full model's coefficients.
type Inference struct {
	// Selection comes from one part of the rows.
	Selection *Selection
	// Result comes from the other. Its terms are the intercept, if any, and then
	// Selection.Columns. With nothing chosen or kept it has the intercept alone.
	Result *bootpath.Result
	// HeldOut lists the rows behind Result, ascending.
	HeldOut []int
}

// Infer selects columns on a random part of the rows, as [Select] does, and
// fits them to the rest with [bootpath.Fit]. A cluster goes whole to one side.
// No row is used for both, since intervals from the rows that chose the columns
// cover far less often than they claim.
//
// The split depends on cfg.Fit.Seed. Trying seeds until a result pleases undoes its protection.
func Infer(ctx context.Context, model bootpath.Model, source bootpath.Source, cfg Config) (*Inference, error) {
	t, err := readTable(model, source, &cfg)
	if err != nil {
		return nil, err
	}
	choosing, heldOut, err := t.split(cmp.Or(cfg.Share, defaultShare), cfg.Fit.Seed)
	if err != nil {
		return nil, err
	}
	selection, err := t.selectOn(ctx, choosing, &cfg)
	if err != nil {
		return nil, err
	}
	if len(selection.Columns) == 0 && cfg.Fit.NoIntercept {
		return nil, fault.Because(bootpath.ErrConfig, "no column stands out from noise, and without an intercept nothing is left to fit")
	}
	cfg.Fit.Names = selection.Names
	result, err := bootpath.Fit(ctx, model, t.subset(heldOut, selection.Columns), cfg.Fit)
	if err != nil {
		return nil, fmt.Errorf("fitting %d columns to the %d rows that selection left: %w", len(selection.Columns), len(heldOut), err)
	}
	return &Inference{selection, result, heldOut}, nil
}

// split divides the rows of positive weight, by whole clusters if they have any.
func (t *table) split(share float64, seed uint64) (choosing, heldOut []int, err error) {
	rows := t.weighted()
	unitOf, units, err := t.units(rows)
	if err != nil {
		return nil, nil, err
	}
	if units <= minHeldOutUnits {
		kind := bootpath.ErrTooFewRows
		if units < len(rows) {
			kind = bootpath.ErrTooFewClusters
		}
		return nil, nil, fault.Because(kind, "%d cannot be divided between selection and intervals", units)
	}
	taken := min(max(1, int(math.Round(share*float64(units)))), units-minHeldOutUnits)
	rank := newRandom(seed, splitStream).Perm(units)
	for i, row := range rows {
		if rank[unitOf[i]] < taken {
			choosing = append(choosing, row)
		} else {
			heldOut = append(heldOut, row)
		}
	}
	return choosing, heldOut, nil
}

// units numbers the clusters of the listed rows. Without clusters each row is its own.
func (t *table) units(rows []int) (unitOf []int, count int, err error) {
	var none bootpath.ClusterKey
	clustered := slices.ContainsFunc(t.Cluster, func(key bootpath.ClusterKey) bool { return key != none })
	if clustered && slices.Contains(t.Cluster, none) {
		return nil, 0, fault.Because(bootpath.ErrShape, "row %d has no Cluster, and others have", slices.Index(t.Cluster, none))
	}
	unitOf = make([]int, len(rows))
	numbers := map[bootpath.ClusterKey]int{}
	for i, row := range rows {
		unitOf[i] = count
		if clustered {
			if number, seen := numbers[t.Cluster[row]]; seen {
				unitOf[i] = number
				continue
			}
			numbers[t.Cluster[row]] = count
		}
		count++
	}
	return unitOf, count, nil
}

func (t *table) subset(rows, columns []int) bootpath.Rows {
	out := bootpath.Rows{Y: pick(t.Y, rows), Weight: pick(t.Weight, rows), Offset: pick(t.Offset, rows), Cluster: pick(t.Cluster, rows)}
	if len(columns) > 0 {
		x := mat.NewDense(len(rows), len(columns), nil)
		t.copyCells(dense.View(x), rows, columns)
		out.X = x
	}
	return out
}

// Note says, in two lines, what was selected and what the intervals are for.
func (f *Inference) Note() string {
	return fmt.Sprintf("%s\nIntervals come from the other %d rows, and are for the model with these terms only.",
		f.Selection.summary(), len(f.HeldOut))
}

// String returns the Note and the table of coefficients.
func (f *Inference) String() string { return f.Note() + "\n\n" + f.Result.String() }
