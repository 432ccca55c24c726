package bootpath

import (
	"cmp"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath/internal/lazy"
	"github.com/sgdboot/sgdboot/bootpath/internal/online"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/plain"
)

// AddColumns appends columns that were zero in all rows so far, such as a new arm or period. Later rows
// must have them. A checkpoint then loads into a stream that was made with all the columns.
// It is for regression models, on the exact engine, on self-tuned paths, or with sparse rows in manual mode.
// After an error the stream is unchanged.
func (s *Stream) AddColumns(names ...string) error {
	if isLazy, err := s.addLazyColumns(names); isLazy {
		return err
	}
	return s.recode(func(p *plan) ([]string, mat.Matrix) { return p.withColumns(names) })
}

// addLazyColumns reports whether the stream has the engine of package lazy, whose state does not depend on the columns that no row has.
func (s *Stream) addLazyColumns(names []string) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.plan
	if s.state[0].lazy == nil && !p.takesLazily(false) || s.err != nil {
		return false, nil
	}
	if !lazy.TakesSparseRows(&p.loss) {
		return true, fault.Because(ErrConfig, "%s moves every coefficient at every step, so its paths cannot take new columns", p.loss.Name)
	}
	widen := s.widenAfresh
	if p.isWide() && p.cfg.Start == nil {
		widen = s.widenInPlace
	}
	next, err := widen(names)
	if err != nil {
		return true, err
	}
	if s.set(next, s.state); s.state[0].lazy != nil {
		s.state[0].lazy.SetSettings(next.lazy)
	}
	return true, nil
}

// widenAfresh returns the plan with more columns. The defaults stay what they were, whatever the new width.
func (s *Stream) widenAfresh(names []string) (*plan, error) {
	p, cfg := s.plan, s.plan.given
	cfg.Names, cfg.Engine, cfg.Paths = slices.Concat(p.termNames()[p.width()-p.features:], names), SGDEngine, p.cfg.Paths
	if cfg.Start != nil {
		cfg.Start = append(slices.Clone(p.cfg.Start), make([]float64, len(names))...)
	}
	next, err := planOf(p.loss, nil, len(cfg.Names), cfg)
	if err != nil {
		return nil, err
	}
	return next, checkNew(cfg.Names, p.features)
}

// widenInPlace is widenAfresh in a time that does not depend on the old columns, since a wide stream may gain some with every row.
func (s *Stream) widenInPlace(names []string) (*plan, error) {
	next := *s.plan
	first := next.width() - next.features
	if s.isColumn == nil {
		s.terms, s.isColumn = next.termNames(), map[string]bool{}
		for _, name := range s.terms[first:] {
			s.isColumn[name] = true
		}
	}
	if i := slices.IndexFunc(names, func(name string) bool { return s.isColumn[name] }); i >= 0 {
		return nil, repeatedColumn(names[i])
	}
	if err := cmp.Or(checkNew(names, 0), checkWidth(&next.loss, next.features+len(names), SGDEngine)); err != nil {
		return nil, err
	}
	for _, name := range names {
		s.terms, s.isColumn[name] = append(s.terms, name), true // earlier plans do not reach the part that is written
	}
	next.features, next.terms, next.cfg.Names, next.rules.Names = len(s.terms)-first, s.terms, s.terms[first:], s.terms[first:]
	next.lazy = new(*next.lazy)
	next.lazy.Features, next.lazy.Terms, next.lazy.TermName = next.features, next.terms, next.termName
	return &next, nil
}

func repeatedColumn(name string) error {
	return fault.Because(ErrConfig, "the column %s is there already", plain.Text(name))
}

// checkNew refuses names, from the given one on, that are there already.
func checkNew(names []string, first int) error {
	added := map[string]int{}
	for i, name := range names[first:] {
		added[name] = first + i
	}
	for i, name := range names {
		if at, found := added[name]; found && at != i {
			return repeatedColumn(name)
		}
	}
	return nil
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
		var state feeds
		if next, r, err = s.plan.recoded(columns(s.plan)); err == nil {
			if state, err = s.state.mapped(func(_ grouping, f *feed) (*feed, error) { return f.recoded(next, r) }); err == nil {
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
	if p.exact == nil || !p.loss.IsRegression() {
		return nil, nil, fault.Because(ErrConfig, "this change of columns needs a regression model on the exact engine")
	}
	cfg := p.given
	cfg.Names, cfg.Start, cfg.Engine = names, nil, ExactEngine
	next, err := planOf(p.loss, nil, len(names), cfg)
	if err != nil {
		return nil, nil, err
	}
	kept := 0
	for kept < min(len(names), p.features) && names[kept] == p.cfg.Names[kept] {
		kept++
	}
	if err := checkNew(names, kept); err != nil {
		return nil, nil, err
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
