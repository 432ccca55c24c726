package bootpath

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath/internal/census"
	"github.com/sgdboot/sgdboot/bootpath/internal/paths"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/plain"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/kernel"
)

// Lanes are the outcome of your own optimiser, run once in each lane with
// that lane's [kernel.Multipliers]. Only Estimates and Rows are needed.
type Lanes[T kernel.Float] struct {
	// Estimates has a column for each lane, and a row for each coefficient, or for anything else that each lane
	// has worked out, such as a prediction. Lane 0, whose multiplier is 1, is the estimate, and the others are replicates.
	Estimates kernel.Matrix[T]
	// Names labels the rows of Estimates. The default is theta1, theta2 and so on.
	Names []string
	// Rows is the number of rows of data.
	Rows int64
	// ClusterSizes holds the rows, or the total weight, of each cluster, if the multipliers
	// were drawn by cluster. Few or unequal clusters give few degrees of freedom.
	ClusterSizes []float64

	// Radius, if positive, keeps only the lanes whose column of Last is that near lane 0's.
	// Last holds the last iterates, and is Estimates by default.
	Radius float64
	Last   kernel.Matrix[T]

	// Horizon is as in [Config].
	Horizon int64
	// Model and Seed only label the result.
	Model string
	Seed  uint64
}

// Result returns a result like that of [Config.Manual], which shares no memory with l.
// It knows no model, so use [Result.IntervalOf] in place of [Result.Predict]. But if the rows do
// not identify the coefficients, as with a neural network, let each lane predict and give those as Estimates.
// A kept lane that is not finite gives [ErrDiverged].
func (l Lanes[T]) Result() (*Result, error) {
	if l.Last.Rows == 0 {
		l.Last = l.Estimates
	}
	if err := l.check(); err != nil {
		return nil, err
	}
	p, err := l.plan()
	if err != nil {
		return nil, err
	}
	estimate, deviations := fromLaneZero(p.backend, l.Estimates)
	if j := slices.IndexFunc(estimate, func(v float64) bool { return !dense.Finite(v) }); j >= 0 {
		return nil, fault.Because(ErrDiverged, "%s is %v in lane 0", plain.Text(p.terms[j]), estimate[j])
	}
	if !slices.ContainsFunc(deviations.Data, func(v float64) bool { return v != 0 }) {
		return nil, fault.Because(ErrTooFewPaths, "every lane equals lane 0; multiply each gradient by its lane's multiplier")
	}
	if l.Radius > 0 {
		_, offsets := fromLaneZero(p.backend, l.Last)
		deviations = paths.InBasin(deviations, offsets, l.Radius)
	}
	return p.pathResult(estimate, deviations, l.census())
}

func (l *Lanes[T]) check() error {
	terms, lanes := l.Estimates.Rows, l.Estimates.Cols
	switch badSize := slices.IndexFunc(l.ClusterSizes, func(size float64) bool { return !(size > 0) || math.IsInf(size, 1) }); {
	case terms < 1 || terms > MaxColumns || lanes > MaxPaths+1:
		return fault.Because(ErrShape, "Estimates is %d×%d; it needs 1 to %d rows, and at most %d lanes", terms, lanes, MaxColumns, MaxPaths+1)
	case lanes < 2:
		return fault.Because(ErrTooFewPaths, "Estimates has %d lanes, and so no replicate", lanes)
	case l.Last.Cols != lanes:
		return fault.Because(ErrShape, "Last has %d lanes, and Estimates has %d", l.Last.Cols, lanes)
	case !isFilled(l.Estimates) || !isFilled(l.Last):
		return fault.Because(ErrShape, "the Data and Stride of Estimates or Last do not fill its shape")
	case len(l.Names) != 0 && len(l.Names) != terms:
		return fault.Because(ErrShape, "%d Names for %d rows of Estimates", len(l.Names), terms)
	case l.Rows < max(1, int64(len(l.ClusterSizes))):
		return fault.Because(ErrTooFewRows, "Rows is %d, and must be positive and cover the %d ClusterSizes", l.Rows, len(l.ClusterSizes))
	case badSize >= 0:
		return fault.Because(ErrConfig, "cluster %d has the size %v, which must be positive and finite", badSize, l.ClusterSizes[badSize])
	case !(l.Radius >= 0) || l.Horizon < 0:
		return fault.Because(ErrConfig, "Radius is %v and Horizon is %d; neither can be negative", l.Radius, l.Horizon)
	}
	return nil
}

// isFilled reports whether m has rows, and data of its own for each.
func isFilled[T kernel.Float](m kernel.Matrix[T]) bool {
	return m.Rows > 0 && m.Stride >= m.Cols && len(m.Data) >= m.Cols && (len(m.Data)-m.Cols)/m.Stride >= m.Rows-1
}

// plan returns what a result needs of a plan. It has no engine.
func (l *Lanes[T]) plan() (*plan, error) {
	backend, err := kernel.Open("")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	names := slices.Clone(l.Names)
	for len(names) < l.Estimates.Rows {
		names = append(names, fmt.Sprint("theta", len(names)+1))
	}
	return &plan{cfg: Config{Paths: l.Estimates.Cols - 1, Precision: family.PrecisionOf[T](), Seed: l.Seed, Horizon: l.Horizon},
		loss: family.Loss{Name: cmp.Or(l.Model, "custom"), Outcome: rows.NoOutcome}, terms: names,
		backend: backend, ops: dense.Algebra{Ops: kernel.For[float64](backend)}}, nil
}

// census counts each cluster as one row of its whole weight, which gives the degrees of freedom that the engine would.
func (l *Lanes[T]) census() *census.Census {
	seen := new(census.Census)
	if count := len(l.ClusterSizes); count > 0 {
		clusters := rows.Block{X: dense.New(count, 0), Weight: l.ClusterSizes, Keys: make([]uint64, count), Clustered: true}
		for i := range clusters.Keys {
			clusters.Keys[i] = Key(i).hash
		}
		seen.Conventions.Clustered = true
		seen.MeasureSizes()
		seen.Count(&clusters)
	}
	seen.Rows = l.Rows
	return seen
}

// fromLaneZero returns lane 0, and each other lane less that one.
func fromLaneZero[T kernel.Float](backend kernel.Backend, m kernel.Matrix[T]) (first []float64, offsets dense.Matrix) {
	first, offsets = make([]float64, m.Rows), dense.New(m.Rows, m.Cols-1)
	kernel.Convert(backend, offsets, m.Columns(1, m.Cols))
	for j := range first {
		first[j] = float64(m.Row(j)[0])
		floats.AddConst(-first[j], offsets.Row(j))
	}
	return first, offsets
}
