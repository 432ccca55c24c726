package table

import (
	"fmt"
	"slices"

	"golang.org/x/text/unicode/norm"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
)

// A Design says how columns become terms. A stream keeps it in its checkpoint.
type Design struct {
	Y                        Column
	X                        []Column
	Cluster, Weights, Offset string
	NoIntercept              bool

	// Version names the rules by which cells are read. A stream keeps those that it began with.
	Version int `json:",omitempty"`
	// Literals lists, by column, the words such as NA and NULL that the user declared to be real values.
	Literals map[string][]string `json:",omitempty"`
}

// A Column is a factor if it has Levels. The first is the baseline.
type Column struct {
	Name   string
	Levels []string
}

// baseline returns how many of the first levels of X[j] have no term.
func (d *Design) baseline(j int) int {
	isFactor := func(c Column) bool { return c.Levels != nil }
	// A lone level keeps its term, so that the fit reports it as dropped.
	if len(d.X[j].Levels) == 1 || d.NoIntercept && j == slices.IndexFunc(d.X, isFactor) {
		return 0
	}
	return 1
}

// Terms returns the names of the features: a numeric column's own, or column=level.
func (d *Design) Terms() (names []string) {
	for j, c := range d.X {
		if c.Levels == nil {
			names = append(names, c.Name)
			continue
		}
		for _, level := range c.Levels[d.baseline(j):] {
			names = append(names, c.Name+"="+level)
		}
	}
	return names
}

// Find returns the indices of the terms of a column, or of the one term of that name.
func (d *Design) Find(name string) ([]int, error) {
	name = norm.NFC.String(name)
	var found []int
	var columns []string
	term := 0
	for j, c := range d.X {
		for range max(1, len(c.Levels)-d.baseline(j)) {
			if c.Name == name {
				found = append(found, term)
			}
			term++
		}
		columns = append(columns, c.Name)
	}
	if found != nil {
		return found, nil
	}
	if term = slices.Index(d.Terms(), name); term >= 0 {
		return []int{term}, nil
	}
	return nil, unknownColumn(name, columns)
}

func (d *Design) roles() string {
	names := make([]string, len(d.X))
	for j, c := range d.X {
		names[j] = c.Name
	}
	return fmt.Sprintf("y %q, x %q, cluster %q, weights %q, offset %q", d.Y.Name, names, d.Cluster, d.Weights, d.Offset)
}

// An encoder turns level codes into the design's terms.
type encoder struct {
	Design
	terms   int
	outcome []int // rank by code; nil if numeric
	// places holds each feature's term: one for a number, and one for each
	// code of a factor, where the baseline's is negative.
	places     [][]int
	hasFactors bool
}

func newEncoder(d Design, columns []*column) *encoder {
	e := &encoder{Design: d, outcome: columns[0].ranks()}
	for j, c := range columns[1:] {
		places, width := []int{e.terms}, 1
		if c.isFactor {
			skip := d.baseline(j)
			places, width, e.hasFactors = c.ranks(), len(c.order)-skip, true
			for code, rank := range places {
				if places[code] = e.terms + rank - skip; rank < skip {
					places[code] = -1
				}
			}
		}
		e.places, e.terms = append(e.places, places), e.terms+width
	}
	return e
}

// storage makes dst hold n rows of terms, and returns the part of X where their raw cells go.
func (e *encoder) storage(dst *bootpath.Rows, n int) []float64 {
	var x []float64
	if old, ok := dst.X.(*mat.Dense); ok {
		x = old.RawMatrix().Data
	}
	if x, dst.X = resize(x, n*e.terms), nil; len(x) > 0 {
		dst.X = mat.NewDense(n, e.terms, x)
	}
	return x[:n*len(e.X)]
}

// expand recodes, in place, rows whose X came from storage.
func (e *encoder) expand(rows *bootpath.Rows) {
	for i := 0; e.outcome != nil && i < len(rows.Y); i++ {
		rows.Y[i] = float64(e.outcome[int(rows.Y[i])])
	}
	if !e.hasFactors || rows.X == nil {
		return
	}
	x, cells := rows.X.(*mat.Dense).RawMatrix().Data, make([]float64, len(e.X))
	// Rows only grow, so going backwards overwrites none that is still to be read.
	for i := len(rows.Y) - 1; i >= 0; i-- {
		copy(cells, x[i*len(cells):])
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
