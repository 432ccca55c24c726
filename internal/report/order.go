package report

import (
	"slices"
	"strings"

	"github.com/sgdboot/sgdboot/bootpath"
)

// coefficientOrder returns the indices of a result's coefficients as they are to be
// printed. features is the order of those after the intercept, or nil for their own.
func coefficientOrder(res *bootpath.Result, features []int) []int {
	order := make([]int, len(res.Names)-len(features), len(res.Names))
	first := len(order)
	for j := range order {
		order[j] = j
	}
	for _, j := range features {
		order = append(order, first+j)
	}
	return order
}

// marks returns whether each of a result's coefficients is among the indices.
func marks(res *bootpath.Result, indices []int) []bool {
	isMarked := make([]bool, len(res.Names))
	for _, j := range indices {
		isMarked[j] = true
	}
	return isMarked
}

// inOrder rearranges the result's table, which has a line of headings, a line for each coefficient that was not dropped, and a footer.
func (r *Report) inOrder(table string) string {
	if slices.IsSorted(r.order) {
		return table
	}
	lines, isDropped := strings.SplitAfter(table, "\n"), marks(r.result, r.result.Dropped)
	lineOf, next := make([]string, len(r.order)), 1
	for j := range lineOf {
		if !isDropped[j] {
			lineOf[j], next = lines[next], next+1
		}
	}
	sorted := []string{lines[0]}
	for _, j := range r.order {
		sorted = append(sorted, lineOf[j])
	}
	return strings.Join(append(sorted, lines[next:]...), "")
}
