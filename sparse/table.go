package sparse

import (
	"fmt"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/kernel"
	"github.com/sgdboot/sgdboot/models"
)

type matrix = kernel.Matrix[float64]

// A table is the caller's rows. readTable checks all of their values but those
// in x, where a pass of its own would be a large part of the time of selection.
type table struct {
	bootpath.Rows
	x        matrix
	checker  rows.Checker
	logistic bool
	ops      dense.Algebra
}

func readTable(model bootpath.Model, source bootpath.Source, cfg *Config) (*table, error) {
	t := &table{checker: rows.Checker{Rules: rows.Rules{Names: cfg.Fit.Names, Outcome: rows.Real, TakesOffset: true}}}
	switch model.(type) {
	case models.Linear, *models.Linear:
		t.checker.Model = "linear"
	case models.Logistic, *models.Logistic:
		t.checker.Model = "logistic"
		t.logistic, t.checker.Outcome = true, rows.Binary
	default:
		return nil, fault.Because(bootpath.ErrConfig, "columns can be selected only for the linear and logistic models, without a penalty")
	}
	if source == nil {
		return nil, fault.Because(bootpath.ErrShape, "the source is nil")
	}
	n, features := source.Dims()
	if n == 0 {
		return nil, fault.Because(bootpath.ErrTooFewRows, "there are none")
	}
	if features == 0 {
		return nil, fault.Because(bootpath.ErrShape, "there are no columns to select from")
	}
	if err := cfg.check(features); err != nil {
		return nil, err
	}
	backend, err := kernel.Open(cfg.Fit.Backend)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", bootpath.ErrConfig, err)
	}
	if err := source.ReadRows(&t.Rows, 0, n); err != nil {
		return nil, err
	}
	if len(t.Y) != n {
		return nil, fault.Because(bootpath.ErrShape, "Y has %d elements for %d rows", len(t.Y), n)
	}
	if slices.ContainsFunc(t.SecondCluster, func(key bootpath.ClusterKey) bool { return key != bootpath.ClusterKey{} }) {
		return nil, fault.Because(bootpath.ErrConfig, "selection cannot take two-way clusters, and the rows have a SecondCluster")
	}
	t.checker.Ops = kernel.For[float64](backend)
	t.x, t.ops = dense.View(t.X), dense.Algebra{Ops: t.checker.Ops}
	// Clusters matter only to the split, which checks them.
	block := rows.Block{X: t.x, Y: t.Y, Weight: t.Weight, Offset: t.Offset}
	return t, t.checker.CheckOtherColumns(&block, 0, new(rows.Conventions))
}

// checkFeatures takes a pass over x, and returns an error for its first bad value.
func (t *table) checkFeatures() error { return t.checker.CheckFeatures(t.x, 0) }

// weighted lists the rows of positive weight.
func (t *table) weighted() []int {
	list := make([]int, 0, t.x.Rows)
	for i := range t.x.Rows {
		if t.Weight == nil || t.Weight[i] > 0 {
			list = append(list, i)
		}
	}
	return list
}

// copyCells copies the listed rows and columns of x to dst.
func (t *table) copyCells(dst matrix, rowList, columns []int) {
	for i, row := range rowList {
		pickInto(dst.Row(i), t.x.Row(row), columns)
	}
}

// pickInto sets dst[i] = src[list[i]]. It waits on cache misses. It is not inlined,
// so that its loop stays in registers and is short enough for many misses to overlap.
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
