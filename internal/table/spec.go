// Package table turns delimited text into rows for package bootpath. It finds
// the header and the dialect, codes text columns as factors, leaves out rows
// with missing cells, and remembers each row's line for error messages.
package table

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath"
)

// Limits of size.
const (
	// maxLineBytes limits one row, line breaks inside quotes included.
	maxLineBytes = 4 << 20
	// maxRowCells limits the cells of one row, used or not.
	maxRowCells = 300_000
	// maxLevelBytes limits the text of one level.
	maxLevelBytes = 1024
)

// A Spec says which columns to read, and how.
type Spec struct {
	// Y names the outcome. Unless the header has that very name, it is a list parted by commas, in which \, is a comma.
	// If it is empty there is no outcome, and the features must be numbers.
	Y string
	// X, if nil, is every named column that has no other role.
	X []string
	// Cluster names one column, or two in a list as Y does.
	Cluster         string
	Weights, Offset string
	// Absorb names columns that are factors whatever they hold. They come last in [Design.X], for [Sample.Split].
	Absorb []string

	// Factors are read as text even if they hold numbers.
	Factors []string
	// Levels declares all the values of some factors, the baseline first. For an absorbed column,
	// or a cluster column that is no factor, it lists just the words that are not to be taken for missing cells.
	Levels map[string][]string
	// Missing adds to the spellings of a missing cell: empty, NA and NaN. A number stands for its value.
	Missing []string
	// NoIntercept gives the first factor a term for every level, as R does.
	NoIntercept bool
	// OmitLoneLevels is as in [Design].
	OmitLoneLevels bool
	// BaselineTerms gives a wide design [Design.HasBaselineTerms].
	BaselineTerms bool
	// MaxTerms ends the reading as soon as the features need more terms. The default is the limit of the Width.
	MaxTerms int
	Width    Width
	// AllowsLargeFactor frees one factor from the limit of terms, for [Sample.LargeFactor]. Two-way clusters rule that out.
	AllowsLargeFactor bool

	// Delimiter and Decimal are found from the text if they are zero.
	Delimiter, Decimal byte

	// Note, if not nil, hears of choices that the user may not expect.
	Note func(string)

	// outcomes and clusters hold the names in Y and Cluster.
	outcomes, clusters []string
	// resumed, if not nil, holds the design of each outcome in the stream that the rows continue.
	resumed []*Design
}

// named returns every column that the spec mentions.
func (s *Spec) named() []string {
	names := slices.Concat([]string{s.Weights, s.Offset}, s.outcomes, s.clusters, s.X, s.Absorb, s.Factors)
	for name := range s.Levels {
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// clusterColumns returns the names of the first and second cluster columns, which may be empty.
func (s *Spec) clusterColumns() (first, second string) {
	if len(s.clusters) > 1 {
		second = s.clusters[1]
	}
	return s.clusters[0], second
}

func (s *Spec) checkClusters() error {
	if first, second := s.clusterColumns(); len(s.clusters) > 2 || len(s.clusters) == 2 && (first == second || first == "" || second == "") {
		return fmt.Errorf("--cluster %s must name one column, or two different ones", quote(s.Cluster))
	}
	return nil
}

// ErrTooWide matches an error about more terms or levels than [Narrow] allows.
var ErrTooWide = errors.New("too many terms for dense rows")

type tooWideError struct{ error }

func (tooWideError) Is(target error) bool { return target == ErrTooWide }

// maxLevels limits the distinct values of a factor.
func (s *Spec) maxLevels() int {
	if s.allowsLargeFactor() {
		return maxLargeFactorLevels
	}
	return s.maxTerms()
}

func (s *Spec) maxTerms() int {
	if s.Width == Narrow {
		return bootpath.MaxColumns
	}
	return bootpath.MaxSparseColumns
}

// pastLimit marks an error about a limit that another Width would raise.
func (s *Spec) pastLimit(err error) error {
	if s.Width == Narrow {
		return tooWideError{err}
	}
	return err
}

func (s *Spec) checkTerms(terms int) error {
	if limit := cmp.Or(s.MaxTerms, s.maxTerms()); terms > limit {
		return s.pastLimit(fmt.Errorf("the columns make at least %d terms, and the limit is %d; name fewer in --x", terms, limit))
	}
	return nil
}

// Notef sends a remark to Note.
func (s *Spec) Notef(format string, args ...any) {
	if s.Note != nil {
		s.Note(fmt.Sprintf(format, args...))
	}
}

// cellError blames one cell. The problem continues a sentence that starts with its value.
func cellError(line int64, column, value, problem string) error {
	return fmt.Errorf("line %d, column %s: %s %s", line, quote(column), quote(value), problem)
}

// quote makes users' text safe to show, and short.
func quote(text string) string {
	if short := fmt.Sprintf("%.60q", text); short != fmt.Sprintf("%q", text) {
		return short + "..."
	}
	return fmt.Sprintf("%q", text)
}

// locate restates a [bootpath.DataError] in the file's terms, and leaves other errors alone.
func (d *Design) locate(err error, lineOf func(row int) (int64, error)) error {
	bad, ok := errors.AsType[*bootpath.DataError](err)
	if !ok {
		return err
	}
	line, lineErr := lineOf(bad.Row)
	if lineErr != nil {
		return errors.Join(err, lineErr)
	}
	column := bad.Column
	if bad.Feature < 0 {
		column = map[string]string{"Y": d.Y.Name, "Weight": d.Weights, "Offset": d.Offset}[column]
	}
	return fmt.Errorf("line %d, column %s is %v: %w", line, quote(column), bad.Value, bad.Err)
}
