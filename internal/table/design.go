package table

import (
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/text/unicode/norm"
)

// A Design says how columns become the terms of one outcome. A stream keeps it in its
// checkpoint. It is never changed: a new level makes a new design.
type Design struct {
	Y                        Column
	X                        []Column
	Cluster, Weights, Offset string
	// SecondCluster is empty unless the clusters are two-way.
	SecondCluster string `json:",omitempty"`
	NoIntercept   bool
	// OmitLoneLevels gives no term to a factor with one level. The SGD engine could not
	// drop that term, and nor could a penalised stream when a second level comes.
	OmitLoneLevels bool `json:",omitempty"`

	// IsWide says that the terms are for the self-tuned SGD engine. The levels that such a
	// design meets later are in Late and not in X, and their terms follow all others.
	IsWide bool        `json:",omitempty"`
	Late   []LateLevel `json:",omitempty"`

	// HasBaselineTerms says that every level of a wide design has a term, so that [Design.Restate] must take the contrasts.
	// Without one, a baseline's effect is a weak direction shared by all other levels, along which paths are slow to move.
	HasBaselineTerms bool `json:",omitempty"`

	// Version names the rules by which cells are read. A stream keeps those that it began with.
	Version int `json:",omitempty"`
	// Literals lists, by column, the words such as NA and NULL that the user declared to be real values.
	Literals map[string][]string `json:",omitempty"`
}

// A Column is a factor if its Levels are not nil. The first is the baseline.
type Column struct {
	Name   string
	Levels []string
	// IsDeclared says that the user listed all the levels, so no other may come.
	IsDeclared bool `json:",omitempty"`
}

// hasAllLevels reports whether each level of X[j] has a term.
func (d *Design) hasAllLevels(j int) bool {
	return d.HasBaselineTerms || d.isConstant(j)
}

// isConstant reports whether X[j] is the factor that stands in for the intercept.
func (d *Design) isConstant(j int) bool {
	return d.NoIntercept && j == slices.IndexFunc(d.X, func(c Column) bool { return c.Levels != nil })
}

// baseline returns how many of the first levels of X[j] have no term.
func (d *Design) baseline(j int) int {
	// A lone level keeps its term, so that the fit reports it as dropped.
	if n := len(d.X[j].Levels); n == 0 || n == 1 && !d.OmitLoneLevels || d.hasAllLevels(j) {
		return 0
	}
	return 1
}

// width returns the number of terms of X[j].
func (d *Design) width(j int) int {
	if d.X[j].Levels == nil {
		return 1
	}
	return len(d.X[j].Levels) - d.baseline(j)
}

// TermCount returns the number of features.
func (d *Design) TermCount() int {
	count := len(d.Late)
	for j := range d.X {
		count += d.width(j)
	}
	return count
}

func termName(column, level string) string { return column + "=" + level }

// Terms returns the names of the features: a numeric column's own, or column=level.
func (d *Design) Terms() (names []string) {
	for j, c := range d.X {
		if c.Levels == nil {
			names = append(names, c.Name)
			continue
		}
		for _, level := range c.Levels[d.baseline(j):] {
			names = append(names, termName(c.Name, level))
		}
	}
	return append(names, d.LateTerms(new(Design))...)
}

// Find returns the indices of the terms of a column, or of the one term of that name.
func (d *Design) Find(name string) ([]int, error) {
	name = norm.NFC.String(name)
	var found []int
	var columns []string
	term := 0
	for j, c := range d.X {
		for range d.width(j) {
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

// Outcomes returns the name of each design's outcome.
func Outcomes(designs []*Design) (names []string) {
	for _, d := range designs {
		names = append(names, d.Y.Name)
	}
	return names
}

// QuotedClusters names the cluster column, or both, for a message.
func (d *Design) QuotedClusters() string {
	if d.SecondCluster == "" {
		return strconv.Quote(d.Cluster)
	}
	return fmt.Sprintf("%q by %q", d.Cluster, d.SecondCluster)
}

func (d *Design) roles() string {
	names := make([]string, len(d.X))
	for j, c := range d.X {
		names[j] = c.Name
	}
	return fmt.Sprintf("y %q, x %q, cluster %s, weights %q, offset %q", d.Y.Name, names, d.QuotedClusters(), d.Weights, d.Offset)
}
