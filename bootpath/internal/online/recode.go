package online

import (
	"github.com/sgdboot/sgdboot/internal/newton"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// Recode returns the same stream in other columns, and with their settings. It uses s up.
// If the loss keeps all columns, the recoding may only insert some.
func (s *Stream) Recode(settings Settings, r *newton.Recoding) (*Stream, error) {
	e, next := settings.Engine, New(settings)
	recode := func(b *rows.Buffer) rows.Buffer { return RecodedRows(b.Block, r, e.Family.Traits().Intercept) }
	if next.held, next.stage = recode(&s.held), s.stage; s.stage == nil {
		next.refreshAt = min(settings.MaxHeld, max(s.refreshAt, settings.Warmup))
		return next, nil
	}
	stage := s.stage
	stage.close()
	for k := range stage.witnesses.groups {
		stage.witnesses.groups[k].rows = recode(&stage.witnesses.groups[k].rows)
	}
	solver := stage.solver.Recoded(e.Problem, r)
	if e.Family.Traits().KeepsAllColumns {
		// A penalty acts on the new coefficients for the forgotten rows too.
		stage.closed.AddDerivatives(-1, stage.penaltyAt(stage.solver.Point))
		solver.KeepAll()
		stage.engine = e
		stage.restate(solver)
		stage.closed.AddDerivatives(1, stage.penaltyAt(solver.Point))
		return next, next.solveAfresh() // the new axes are far from white
	}
	stage.engine = e
	stage.restate(solver)
	next.rest()
	return next, nil
}

// RecodedRows returns a copy of some rows, in other columns.
func RecodedRows(b rows.Block, r *newton.Recoding, intercept bool) (out rows.Buffer) {
	if b.Len() > 0 {
		b.X = r.Features(b.X, intercept)
		out.Append(&b)
	}
	return out
}
