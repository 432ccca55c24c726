package sparse

import (
	"cmp"
	"fmt"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/screen"
	"github.com/sgdboot/sgdboot/kernel"
	"github.com/sgdboot/sgdboot/models"
)

type matrix = kernel.Matrix[float64]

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
		return nil, fmt.Errorf("%w: %w", bootpath.ErrConfig, err)
	}
	if err := source.ReadRows(&t.Rows, 0, rows); err != nil {
		return nil, err
	}
	if len(t.Y) != rows {
		return nil, because(bootpath.ErrShape, "Y has %d elements for %d rows", len(t.Y), rows)
	}
	t.x, t.ops = dense.View(t.X), kernel.For[float64](backend)
	return t, t.checkOutcomes()
}

func (t *table) checkOutcomes() error {
	bad := func(column string, values []float64, i int, rule error) error {
		if i < 0 {
			return nil
		}
		if !screen.InRange(values[i]) {
			rule = bootpath.ErrNotFinite
		}
		return &bootpath.DataError{Row: i, Column: column, Feature: -1, Value: values[i], Err: rule}
	}
	outcome := screen.FirstUnder(-screen.Largest, t.Y)
	if t.logistic {
		outcome = new(screen.Labels).FirstBad(t.Y)
	}
	return cmp.Or(bad("Y", t.Y, outcome, because(bootpath.ErrOutcome, "logistic takes %s", screen.LabelRule)),
		bad("Weight", t.Weight, screen.FirstUnder(0, t.Weight), bootpath.ErrWeight),
		bad("Offset", t.Offset, screen.FirstUnder(-screen.Largest, t.Offset), nil))
}

// checkFeatures takes a pass over x, and finds its first bad value.
func (t *table) checkFeatures() error {
	if i, j := new(screen.Cells).FirstBad(t.ops, t.x); i >= 0 {
		return &bootpath.DataError{Row: i, Column: screen.ColumnName(t.names, j), Feature: j, Value: t.x.Row(i)[j], Err: bootpath.ErrNotFinite}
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
