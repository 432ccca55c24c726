package sparse

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
	"github.com/sgdboot/sgdboot/models"
)

type matrix = kernel.Matrix[float64]

// largest bounds every value, as in package bootpath.
const largest = 1e100

// A table is the caller's rows, checked but for the values in x.
type table struct {
	bootpath.Rows
	x        matrix
	names    []string
	logistic bool
	ops      kernel.Ops[float64]
}

func readTable(model bootpath.Model, source bootpath.Source, cfg *Config) (*table, error) {
	t := &table{names: cfg.Fit.Names}
	switch model.(type) {
	case models.Linear, *models.Linear:
	case models.Logistic, *models.Logistic:
		t.logistic = true
	default:
		return nil, because(bootpath.ErrConfig, "columns can be selected only for the linear and logistic models, without a penalty")
	}
	if source == nil {
		return nil, because(bootpath.ErrShape, "the source is nil")
	}
	rows, features := source.Dims()
	if rows == 0 {
		return nil, because(bootpath.ErrTooFewRows, "there are none")
	}
	if features == 0 {
		return nil, because(bootpath.ErrShape, "there are no columns to select from")
	}
	if err := cfg.check(features); err != nil {
		return nil, err
	}
	backend, err := kernel.Open(cfg.Fit.Backend)
	if err != nil {
		return nil, err
	}
	if err := source.ReadRows(&t.Rows, 0, rows); err != nil {
		return nil, err
	}
	if len(t.Y) != rows {
		return nil, because(bootpath.ErrShape, "Y has %d elements for %d rows", len(t.Y), rows)
	}
	t.x, t.ops = rawMatrix(t.X), kernel.For[float64](backend)
	return t, t.checkOutcomes()
}

// rawMatrix shares m's storage if it is dense.
func rawMatrix(m mat.Matrix) matrix {
	x, ok := m.(mat.RawMatrixer)
	if !ok {
		x = mat.DenseCopyOf(m)
	}
	raw := x.RawMatrix()
	return matrix{Data: raw.Data, Rows: raw.Rows, Cols: raw.Cols, Stride: raw.Stride}
}

func (t *table) checkOutcomes() error {
	labels := because(bootpath.ErrOutcome, "logistic takes 0 and 1, or -1 and 1")
	low := 0.0
	if i := slices.IndexFunc(t.Y, func(y float64) bool { return y == 0 || y == -1 }); i >= 0 {
		low = t.Y[i]
	}
	for _, column := range []struct {
		name   string
		values []float64
		allows func(float64) bool
		err    error
	}{
		{"Y", t.Y, func(y float64) bool { return !t.logistic || y == 1 || y == low }, labels},
		{"Weight", t.Weight, func(w float64) bool { return w >= 0 }, bootpath.ErrWeight},
		{"Offset", t.Offset, func(float64) bool { return true }, nil},
	} {
		for i, v := range column.values {
			if !(math.Abs(v) <= largest) {
				column.err = bootpath.ErrNotFinite
			} else if column.allows(v) {
				continue
			}
			return &bootpath.DataError{Row: i, Column: column.name, Feature: -1, Value: v, Err: column.err}
		}
	}
	return nil
}

// checkFeatures takes a pass over x, and finds its first bad value.
func (t *table) checkFeatures() error {
	var squares [1]float64
	for i := range t.x.Rows {
		row := t.x.Row(i)
		if t.ops.MulVec(squares[:], kernel.RowMatrix(row), row); squares[0] <= largest*largest {
			continue
		}
		for j, v := range row {
			if !(math.Abs(v) <= largest) {
				return &bootpath.DataError{Row: i, Column: columnName(t.names, j), Feature: j, Value: v, Err: bootpath.ErrNotFinite}
			}
		}
	}
	return nil
}

// weighted lists the rows of positive weight.
func (t *table) weighted() []int {
	rows := make([]int, 0, t.x.Rows)
	for i := range t.x.Rows {
		if t.Weight == nil || t.Weight[i] > 0 {
			rows = append(rows, i)
		}
	}
	return rows
}

// copyCells copies the listed rows and columns of x to dst.
func (t *table) copyCells(dst matrix, rows, columns []int) {
	for i, row := range rows {
		pickInto(dst.Row(i), t.x.Row(row), columns)
	}
}

// pickInto is bound by cache misses. It is kept apart so that its loop stays in
// registers, and short enough for many misses to overlap.
//
//go:noinline
func pickInto[E any](dst, src []E, list []int) {
	dst = dst[:len(list)]
	for i, at := range list {
		dst[i] = src[at]
	}
}

// pick returns the listed elements of a column, or nil if it is absent.
func pick[E any](column []E, list []int) []E {
	if len(column) == 0 {
		return nil
	}
	out := make([]E, len(list))
	pickInto(out, column, list)
	return out
}
