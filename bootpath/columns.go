package bootpath

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath/internal/online"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/plain"
)

// AddColumns appends columns that were zero in all rows so far, such as a new arm or period. Later rows
// must have them. A checkpoint then loads into a stream that was made with all the columns.
// It is for regression models in automatic mode. After an error the stream is unchanged.
func (s *Stream) AddColumns(names ...string) error {
	return s.recode(func(p *plan) ([]string, mat.Matrix) { return p.withColumns(names) })
}

// Recode replaces the columns by others that determine them, as a factor with another
// baseline does. That lets streams merge which have met their levels in different orders.
//
// Row i of from gives new column i in the rows so far. Its first element is a constant, and
// the others are multiples of the old columns. With a penalty, columns can only be
// reordered and inserted. Otherwise it is as [Stream.AddColumns].
func (s *Stream) Recode(names []string, from mat.Matrix) error {
	return s.recode(func(*plan) ([]string, mat.Matrix) { return names, from })
}

func (s *Stream) recode(columns func(*plan) ([]string, mat.Matrix)) (err error) {
	flushErr := s.whenFlushed(func() {
		var next *plan
		var r recoding
		var state *feed
		if next, r, err = s.plan.recoded(columns(s.plan)); err == nil {
			if state, err = s.state.recoded(next, r); err == nil {
				s.set(next, state)
			}
		}
	})
	return cmp.Or(flushErr, err)
}

// withColumns returns the arguments of Recode that append some columns.
func (p *plan) withColumns(added []string) (names []string, from mat.Matrix) {
	if names = slices.Concat(p.cfg.Names, added); len(names) == 0 || len(names) > MaxColumns {
		return names, nil
	}
	m := mat.NewDense(len(names), 1+p.features, nil)
	for j := range p.features {
		m.Set(j, 1+j, 1)
	}
	return names, m
}

type recoding = *newton.Recoding

// recoded returns the plan for other columns.
func (p *plan) recoded(names []string, from mat.Matrix) (*plan, recoding, error) {
	if p.sgd != nil || !p.loss.IsRegression() {
		return nil, nil, fault.Because(ErrConfig, "columns can change only for a regression model in automatic mode")
	}
	cfg := p.given
	cfg.Names, cfg.Start = names, nil
	next, err := planOf(p.loss, nil, len(names), cfg)
	if err != nil {
		return nil, nil, err
	}
	for i, name := range names {
		if slices.Index(names, name) < i && !slices.Equal(names[:i+1], p.cfg.Names[:min(i+1, p.features)]) {
			return nil, nil, fault.Because(ErrConfig, "the column %s is there already", plain.Text(name))
		}
	}
	columns, err := p.termsFrom(from, len(names))
	if err != nil {
		return nil, nil, err
	}
	switch r, ok := newton.NewRecoding(columns); {
	case !ok:
		return nil, nil, fault.Because(ErrShape, "the new columns do not determine the old ones")
	case p.loss.ActsOnTheta() && !r.OnlyInserts():
		return nil, nil, fault.Because(ErrConfig, "a penalty depends on the columns, so they can only be reordered and inserted")
	default:
		copy(next.cfg.Start, r.Coefficients(p.cfg.Start))
		return next, &r, nil
	}
}

// termsFrom restates Recode's matrix in the model's terms, which have a column of ones only if there is an intercept.
func (p *plan) termsFrom(from mat.Matrix, features int) (dense.Matrix, error) {
	all := dense.New(1+features, 1+p.features)
	if all.Row(0)[0] = 1; features > 0 {
		if isNil(from) {
			return all, fault.Because(ErrShape, "from is nil")
		}
		if rows, cols := from.Dims(); rows != features || cols != all.Cols {
			return all, fault.Because(ErrShape, "from is %d by %d, and not %d by %d", rows, cols, features, all.Cols)
		}
		dense.Copy(all.Slice(1, all.Rows), dense.View(from))
	}
	switch {
	case !dense.Finite(all.Data...):
		return all, fault.Because(ErrNotFinite, "an element of from")
	case !p.cfg.NoIntercept:
		return all, nil
	case involves(all.Slice(1, all.Rows), 0):
		return all, fault.Because(ErrShape, "without an intercept, a new column cannot have a constant")
	}
	return dense.Clone(all.Slice(1, all.Rows).Columns(1, all.Cols)), nil
}

// recoded returns a copy of a flushed feed, in the columns of the next plan.
func (f *feed) recoded(next *plan, r recoding) (out *feed, err error) {
	if out = f.clone(); f.engine == nil {
		return out, nil
	}
	out.pending = online.RecodedRows(f.pending.Block, r, !next.cfg.NoIntercept)
	if out.online, err = out.online.Recode(next.streamSettings(), r); err != nil {
		return nil, err
	}
	out.useEngine()
	return out, out.flush() // blocks may have become shorter
}
