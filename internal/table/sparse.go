package table

import (
	"slices"

	"github.com/sgdboot/sgdboot/bootpath"
)

// This file holds what differs for the self-tuned SGD engine, which takes millions of terms. Its rows list only
// their own levels, and a new level's term follows all others, so neither costs more as the levels grow many.

// A Width says which engine the terms are for.
type Width int

const (
	// Narrow terms are at most [bootpath.MaxColumns], in dense rows.
	Narrow Width = iota
	// Wide terms are at most [bootpath.MaxSparseColumns], and their design says [Design.IsWide].
	Wide
	// WideIfNeeded leaves the choice to the rows that give the baselines.
	WideIfNeeded
)

// MaxGrowingTerms is the most terms with which a stream that may meet more levels starts narrow.
// A stream cannot change its engine, so this leaves the levels room to double.
const MaxGrowingTerms = bootpath.MaxColumns / 2

// A LateLevel is one that X[Column] of a wide design met after the baselines were fixed.
type LateLevel struct {
	Column int
	Level  string
}

// needsWidth reports whether the terms are too many for dense rows, or may well become so.
func (d *Design) needsWidth() bool {
	if slices.ContainsFunc(d.X, func(c Column) bool { return c.Levels != nil && !c.IsDeclared }) {
		return d.TermCount() > MaxGrowingTerms
	}
	return d.TermCount() > bootpath.MaxColumns
}

// settleWidth makes the designs of all outcomes wide or narrow together.
func (r *reader) settleWidth(designs []*Design) {
	isWide := r.spec.Width == Wide || r.spec.Width == WideIfNeeded && slices.ContainsFunc(designs, (*Design).needsWidth)
	if r.spec.Width = Narrow; isWide {
		r.spec.Width = Wide
	}
	for _, d := range designs {
		d.IsWide, d.OmitLoneLevels, d.HasBaselineTerms = isWide, d.OmitLoneLevels || isWide, isWide && r.spec.BaselineTerms
	}
}

// LateTerms returns the names of the terms that a wide design has beyond an earlier state of it.
func (d *Design) LateTerms(earlier *Design) (names []string) {
	for _, l := range d.Late[len(earlier.Late):] {
		names = append(names, termName(d.X[l.Column].Name, l.Level))
	}
	return names
}

// appendLevels gives a wide design a term for each level in v that it lacks, in the
// order of the rows. Its cost does not depend on the old levels.
func (e *encoder) appendLevels(v values, features []*column) {
	grown := *e.Design
	for at, cell := range v.x {
		j := at % len(features)
		c, code := features[j], int(cell)
		if !c.isFactor || e.knows(j, code) {
			continue
		}
		for len(e.places[j]) <= code {
			e.places[j] = append(e.places[j], unknownPlace)
		}
		if len(grown.X[j].Levels) == 0 && !grown.hasAllLevels(j) {
			// An outcome that had no value in the first rows meets its baseline only now.
			grown.X = slices.Clone(grown.X)
			grown.X[j].Levels, e.places[j][code] = []string{c.levels[code].name}, baselinePlace
			continue
		}
		// Earlier designs share this array, but do not reach the part that is written.
		grown.Late = append(grown.Late, LateLevel{j, c.levels[code].name})
		e.places[j][code], e.terms = e.terms, e.terms+1
	}
	e.Design = &grown
}

// isSparse is false for a few numeric columns, which have no zeros to skip.
func (e *encoder) isSparse() bool { return e.IsWide && (e.hasFactors || e.terms > bootpath.MaxColumns) }

// sparseStorage is storage for sparse rows, whose raw cells lie where their values will.
func (e *encoder) sparseStorage(dst *bootpath.Rows, n int) []float64 {
	x, ok := dst.X.(*bootpath.Sparse)
	if !ok {
		x = new(bootpath.Sparse)
	}
	x.Columns, x.Values, dst.X = e.terms, resize(x.Values, n*len(e.X)), x
	return x.Values
}

// compress turns the raw cells of sparseStorage into n sparse rows.
func (e *encoder) compress(x *bootpath.Sparse, n int) {
	cells := x.Values
	x.Starts, x.Indices, x.Values = append(x.Starts[:0], 0), x.Indices[:0], cells[:0]
	for i := range n {
		for j, v := range cells[i*len(e.X) : (i+1)*len(e.X)] {
			place := 0
			if e.X[j].Levels == nil {
				place = e.places[j][0]
			} else {
				place, v = e.places[j][int(v)], 1
			}
			if place >= 0 && v != 0 {
				x.Indices, x.Values = append(x.Indices, int32(place)), append(x.Values, v)
			}
		}
		x.Starts = append(x.Starts, len(x.Indices))
	}
}
