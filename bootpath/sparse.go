package bootpath

import (
	"github.com/sgdboot/sgdboot/bootpath/internal/lazy"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// Sparse holds rows by the values that are not zero. A *Sparse is a gonum matrix, and goes in [Rows].X. It has these fields:
//
//	Columns int       // the width of a row
//	Starts  []int     // row i has the entries from Starts[i] to Starts[i+1]-1
//	Indices []int32   // each entry's column, from zero, in any order; those of one column add up
//	Values  []float64 // each entry's value; nil means that all are 1
type Sparse = rows.Sparse

// This file holds what the engine of package lazy needs from a feed.

// takesLazily reports whether a stream that starts with such rows goes to that engine.
func (p *plan) takesLazily(sparse bool) bool {
	return p.lazy != nil && (p.sgd == nil || sparse)
}

// pushLazily is push for that engine.
func (f *feed) pushLazily(p *plan, b rows.Block) error {
	if f.lazy == nil {
		f.startLazily(p)
	}
	f.seen.Count(&b)
	return f.lazy.Add(&b)
}

func (f *feed) startLazily(p *plan) {
	clustered := f.seen.Conventions.Clustered
	if f.lazy = lazy.New(p.lazy, clustered); clustered && f.seen.Rows == 0 {
		f.seen.MeasureSizes()
	}
}

// checkRoom refuses rows that the engine has no room for.
func (f *feed) checkRoom(p *plan, b *rows.Block) error {
	switch {
	case f.lazy != nil:
		return f.lazy.CheckRoom(b)
	case f.engine == nil && p.takesLazily(b.IsSparse()):
		return lazy.New(p.lazy, false).CheckRoom(b)
	}
	return nil
}

// pushDensified gives sparse rows to an engine for dense ones, a few at a time.
func (f *feed) pushDensified(p *plan, b rows.Block) error {
	const cells = 1 << 15 // stay in cache
	for step := max(1, cells/max(1, p.features)); b.Len() > 0; b = b.Slice(min(step, b.Len()), b.Len()) {
		part := b.Slice(0, min(step, b.Len()))
		if err := f.push(p, part.Densified(&f.densified)); err != nil {
			return err
		}
	}
	return nil
}

// lazyResult turns what that engine returns into a result.
func (f *feed) lazyResult(p *plan) (*Result, error) {
	fit, err := f.lazy.Finish()
	if err != nil {
		return nil, err
	}
	r, err := p.sampledResult(fit.Estimate, replicates{fit.Deviations, fit.RowOf}, f.seen)
	if err != nil {
		return nil, err
	}
	if r.Threshold, r.Precision = p.threshold(fit.K), p.lazy.Precision; p.cfg.Manual == nil {
		if r.Kept < r.Paths/2 {
			return nil, r.tooFewKept()
		}
		for j, row := range fit.RowOf {
			if row < 0 {
				r.Dropped, r.Estimate[j] = append(r.Dropped, j), 0
			}
		}
		if len(r.Dropped) == len(r.Estimate) {
			return nil, fault.Because(ErrNoMinimum, "every column is zero")
		}
	}
	return r, r.describeTerms()
}
