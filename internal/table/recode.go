package table

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// withLevel returns a copy in which X[j] has one more level, in its sorted place after the baseline.
func (d *Design) withLevel(j int, level string) *Design {
	grown, levels := *d, d.X[j].Levels
	at := min(1, len(levels))
	if d.hasAllLevels(j) {
		at = 0
	}
	for at < len(levels) && levels[at] < level {
		at++
	}
	grown.X = slices.Clone(d.X)
	grown.X[j].Levels = slices.Insert(slices.Clone(levels), at, level)
	return &grown
}

// Union returns the design that a table of the rows of both would have, or says how they differ.
func (d *Design) Union(other *Design) (*Design, error) {
	switch {
	case d.roles() != other.roles():
		return nil, fmt.Errorf("it has %s, and not %s", other.roles(), d.roles())
	case d.NoIntercept != other.NoIntercept:
		return nil, errors.New("they differ in --no-intercept")
	case d.Version != other.Version && (d.dependsOnRules() || other.dependsOnRules()):
		return nil, errors.New("one was begun by an earlier release, whose rules for text may give other clusters or levels")
	case !slices.Equal(d.Y.Levels, other.Y.Levels):
		return nil, d.Y.mismatch(other.Y)
	}
	union := *d
	union.X, union.Literals, union.Version = slices.Clone(d.X), map[string][]string{}, min(d.Version, other.Version)
	for j, c := range d.X {
		var err error
		if union.X[j], err = c.union(other.X[j]); err != nil {
			return nil, err
		}
	}
	maps.Copy(union.Literals, d.Literals)
	for name, words := range other.Literals {
		union.Literals[name] = sortedUnion(union.Literals[name], words)
	}
	return &union, nil
}

func sortedUnion(a, b []string) []string {
	all := append(append([]string{}, a...), b...)
	slices.Sort(all)
	return slices.Compact(all)
}

func (c Column) union(other Column) (Column, error) {
	all := sortedUnion(c.Levels, other.Levels)
	switch {
	case (c.Levels == nil) != (other.Levels == nil), c.IsDeclared && other.IsDeclared && !slices.Equal(c.Levels, other.Levels),
		c.IsDeclared && len(all) > len(c.Levels), other.IsDeclared && len(all) > len(other.Levels):
		return c, c.mismatch(other)
	case c.Levels == nil, c.IsDeclared:
		return c, nil
	case other.IsDeclared:
		return other, nil
	}
	return Column{Name: c.Name, Levels: all}, nil
}

func (c Column) mismatch(other Column) error {
	describe := func(c Column) string {
		switch {
		case c.Levels == nil:
			return "numbers"
		case c.IsDeclared:
			return fmt.Sprintf("the declared levels %.60q", c.Levels)
		}
		return fmt.Sprintf("the levels %.60q", c.Levels)
	}
	return fmt.Errorf("in column %s it has %s, and not %s", quote(c.Name), describe(other), describe(c))
}

// CheckBaselines names a factor that has another baseline in a design with all of d's levels.
func (d *Design) CheckBaselines(to *Design) error {
	for j, c := range d.X {
		if len(c.Levels) > 0 && !d.hasAllLevels(j) && c.Levels[0] != to.X[j].Levels[0] {
			return fmt.Errorf("column %s would have the baseline %s in place of %s", quote(c.Name), quote(to.X[j].Levels[0]), quote(c.Levels[0]))
		}
	}
	return nil
}

// losesLoneTerm reports whether X[j] has a term for its only level, which is the baseline in another design.
func (d *Design) losesLoneTerm(j int, to *Design) bool {
	levels := d.X[j].Levels
	return len(levels) == 1 && d.baseline(j) == 0 && to.baseline(j) == 1 && to.X[j].Levels[0] == levels[0]
}

// Recoding expresses the terms of a design with more levels, or other baselines, in the rows
// of d. Row i gives term i of that design from the constant 1 and the terms of d.
func (d *Design) Recoding(to *Design) *mat.Dense {
	from := mat.NewDense(len(to.Terms()), 1+len(d.Terms()), nil)
	// ones lists the columns that add up to 1. Without an intercept, those of the first factor stand for it.
	ones := []int{0}
	row, first := 0, 1
	for j, c := range d.X {
		own := map[string]int{}
		for i, level := range c.Levels[d.baseline(j):] {
			own[level] = first + i
		}
		if c.Levels == nil {
			from.Set(row, first, 1)
		} else if d.hasAllLevels(j) {
			ones = slices.Collect(maps.Values(own))
		}
		for i, level := range to.X[j].Levels[to.baseline(j):] {
			terms := from.RawRowView(row + i)
			switch column, hasTerm := own[level]; {
			case hasTerm:
				terms[column] = 1
			// The old baseline's rows are those that no other level has. A lone level that becomes the baseline
			// leaves no such rows, but its column must live on in some term, as a stream does not know that it is constant.
			case len(c.Levels) > 0 && level == c.Levels[0], i == 0 && d.losesLoneTerm(j, to):
				for _, column := range ones {
					terms[column] = 1
				}
				for _, column := range own {
					terms[column] = -1
				}
			}
		}
		row, first = row+to.width(j), first+d.width(j)
	}
	return from
}
