package table

import (
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
)

// The places of levels that have no term.
const (
	baselinePlace = -1
	unknownPlace  = -2
)

// An encoder turns a reader's level codes into the terms of one design.
type encoder struct {
	*Design
	terms   int
	outcome []int // rank by code; nil if numeric
	// places holds each feature's term: one for a number, and one for each code of a factor.
	places     [][]int
	hasFactors bool
}

func newEncoder(d *Design, y *column, features []*column) *encoder {
	e := &encoder{Design: d}
	if d.Y.Levels != nil {
		e.outcome = y.places(d.Y.Levels, 0, 0)
	}
	for j, c := range features {
		places := []int{e.terms}
		if c.isFactor {
			places, e.hasFactors = c.places(d.X[j].Levels, d.baseline(j), e.terms), true
		}
		e.places, e.terms = append(e.places, places), e.terms+d.width(j)
	}
	for _, l := range d.Late {
		e.places[l.Column][features[l.Column].codes[l.Level]], e.terms = e.terms, e.terms+1
	}
	return e
}

// places maps a factor's codes to terms from the given one on, where the first skip levels have none.
func (c *column) places(levels []string, skip, first int) []int {
	places := slices.Repeat([]int{unknownPlace}, len(c.levels))
	for rank, name := range levels {
		if places[c.codes[name]] = first + rank - skip; rank < skip {
			places[c.codes[name]] = baselinePlace
		}
	}
	return places
}

// knows reports whether the design has this level of X[j]. The reader may have coded more since the encoder was made.
func (e *encoder) knows(j, code int) bool {
	return code < len(e.places[j]) && e.places[j][code] != unknownPlace
}

// knownRows returns how many of the first rows have only levels of the design.
func (e *encoder) knownRows(v values) int {
	n := len(v.lines)
	for j, c := range e.X {
		for i := 0; c.Levels != nil && i < n; i++ {
			if !e.knows(j, int(v.x[i*len(e.X)+j])) {
				n = i
			}
		}
	}
	return n
}

// storage makes dst hold n rows of terms, and returns the part of X where their raw cells go.
func (e *encoder) storage(dst *bootpath.Rows, n int) []float64 {
	if e.isSparse() {
		return e.sparseStorage(dst, n)
	}
	var x []float64
	if old, ok := dst.X.(*mat.Dense); ok {
		x = old.RawMatrix().Data
	}
	if x, dst.X = resize(x, n*max(e.terms, len(e.X))), nil; n*e.terms > 0 {
		dst.X = mat.NewDense(n, e.terms, x[:n*e.terms])
	}
	return x[:n*len(e.X)]
}

// expand recodes, in place, rows whose X came from storage.
func (e *encoder) expand(rows *bootpath.Rows) {
	for i := 0; e.outcome != nil && i < len(rows.Y); i++ {
		rows.Y[i] = float64(e.outcome[int(rows.Y[i])])
	}
	if x, ok := rows.X.(*bootpath.Sparse); ok {
		e.compress(x, len(rows.Y))
		return
	}
	if !e.hasFactors || rows.X == nil {
		return
	}
	x, cells := rows.X.(*mat.Dense).RawMatrix().Data, make([]float64, len(e.X))
	for i := range rows.Y {
		// Rows that grow go backwards, so as to overwrite none that is still to be read. They shrink only if a lone level has no term.
		if e.terms > len(cells) {
			i = len(rows.Y) - 1 - i
		}
		copy(cells, x[i*len(cells):(i+1)*len(cells)])
		terms := x[i*e.terms : (i+1)*e.terms]
		clear(terms)
		for j, v := range cells {
			if e.X[j].Levels == nil {
				terms[e.places[j][0]] = v
			} else if place := e.places[j][int(v)]; place >= 0 {
				terms[place] = 1
			}
		}
	}
}

func resize[E any](s []E, n int) []E { return slices.Grow(s[:0], n)[:n] }
