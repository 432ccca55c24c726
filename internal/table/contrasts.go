package table

import (
	"cmp"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath"
)

// Restate returns a result with the terms that a narrow design would have, in their order.
func (d *Design) Restate(res *bootpath.Result) (*bootpath.Result, error) {
	if !d.HasBaselineTerms && len(d.Late) == 0 {
		return res, nil
	}
	first := len(res.Names) - d.TermCount()
	terms := d.termsByColumn(first)
	// baselines holds each column's, or -1, and constant lists all of them, since the intercept takes over their effects.
	baselines, constant := slices.Repeat([]int{-1}, len(d.X)), []int(nil)
	firstLevels := make([]int, len(d.X))
	for j, own := range terms {
		if d.HasBaselineTerms && d.X[j].Levels != nil && !d.isConstant(j) && len(own) > 0 {
			firstLevels[j], baselines[j], terms[j] = own[0], seenBaseline(own, res.Dropped), own[1:]
			constant = append(constant, baselines[j])
		}
		if !d.X[j].IsDeclared {
			slices.SortFunc(terms[j], func(a, b int) int { return cmp.Compare(res.Names[a], res.Names[b]) })
		}
	}

	a, names := &bootpath.Sparse{Columns: len(res.Names), Starts: []int{0}}, []string(nil)
	add := func(term int, sign float64, others ...int) {
		a.Indices, a.Values = append(a.Indices, int32(term)), append(a.Values, 1)
		for _, other := range others {
			a.Indices, a.Values = append(a.Indices, int32(other)), append(a.Values, sign)
		}
		a.Starts, names = append(a.Starts, len(a.Indices)), append(names, res.Names[term])
	}
	if first > 0 {
		add(0, 1, constant...)
	}
	for j, own := range terms {
		for _, term := range own {
			switch {
			case d.isConstant(j):
				add(term, 1, constant...)
			case baselines[j] < 0:
				add(term, 0)
			case baselines[j] == term:
				add(term, -1, firstLevels[j]) // that level has no rows, so this one is dropped
			default:
				add(term, -1, baselines[j])
			}
		}
	}
	return res.Combine(names, a)
}

// termsByColumn lists each column's terms as they are stored, numbered from first on.
func (d *Design) termsByColumn(first int) [][]int {
	terms, next := make([][]int, len(d.X)), first
	for j := range d.X {
		for range d.width(j) {
			terms[j], next = append(terms[j], next), next+1
		}
	}
	for _, l := range d.Late {
		terms[l.Column], next = append(terms[l.Column], next), next+1
	}
	return terms
}

// seenBaseline returns a factor's first term. If that was declared but has no row, the last with rows stands in, as on the exact engine.
func seenBaseline(terms, dropped []int) int {
	isSeen := func(term int) bool {
		_, isDropped := slices.BinarySearch(dropped, term)
		return !isDropped
	}
	for i := len(terms) - 1; i > 0 && !isSeen(terms[0]); i-- {
		if isSeen(terms[i]) {
			return terms[i]
		}
	}
	return terms[0]
}
