package rows

import (
	"fmt"
	"math"
	"slices"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/plain"
	"github.com/sgdboot/sgdboot/kernel"
)

// Largest bounds every value, so that squares and their sums stay finite.
const Largest = 1e100

// An Outcome is the set of values that Y may take. The values are those of bootpath.Outcome.
type Outcome int

// The kinds of outcome.
const (
	Real Outcome = iota
	Binary
	NonNegative
	NoOutcome
)

// A DataError locates a bad value.
type DataError struct {
	// Row counts from zero, within the rows passed to the call.
	Row int
	// Column is a feature's name, or Y, Weight or Offset.
	Column string
	// Feature is the column's index in X, or -1 if it is not in X.
	Feature int
	Value   float64
	// Err wraps ErrNotFinite, ErrOutcome or ErrWeight.
	Err error
}

// Error names the row, the column and the value.
func (e *DataError) Error() string {
	return fmt.Sprintf("row %d, column %s is %v: %v; no row was added", e.Row, plain.Text(e.Column), e.Value, e.Err)
}

// Unwrap returns Err.
func (e *DataError) Unwrap() error { return e.Err }

// ColumnName returns the caller's name for column j of X or, without names, x1, x2 and so on.
func ColumnName(names []string, j int) string {
	if len(names) == 0 {
		return fmt.Sprint("x", j+1)
	}
	return names[j]
}

// Conventions are the choices that rows have made so far, which later rows must follow.
type Conventions struct {
	// SawZero and SawMinusOne tell how a binary outcome spells its lower label.
	SawZero, SawMinusOne   bool
	Clustered, Unclustered bool
}

// Merge adds the conventions of other rows. If the two disagree, it returns an error and leaves c as it was.
func (c *Conventions) Merge(other Conventions) error {
	both := Conventions{c.SawZero || other.SawZero, c.SawMinusOne || other.SawMinusOne,
		c.Clustered || other.Clustered, c.Unclustered || other.Unclustered}
	if both.Clustered && both.Unclustered {
		return fault.Because(fault.ErrShape, "some rows have a Cluster and some have none; clusters go in every row or in none")
	}
	if both.SawZero && both.SawMinusOne {
		return fmt.Errorf("some rows have the label 0 and others -1: %w", fault.ErrOutcome)
	}
	*c = both
	return nil
}

// Rules say what one model takes.
type Rules struct {
	// Model and Names are for messages. Names may be nil.
	Model       string
	Names       []string
	Outcome     Outcome
	TakesOffset bool
}

// A Checker applies rules to blocks. It belongs to one goroutine, and allocates nothing for good rows.
type Checker struct {
	Rules
	Ops kernel.Ops[float64]

	sum     [1]float64
	scratch [vectorRows]float64
}

// vectorRows is the number of values from which a test on the kernels beats a loop, and the number that it takes at once.
const vectorRows = 256

// Check returns an error for the first bad value of b, and otherwise adds b's
// conventions to seen. firstRow is the number that messages give to b's first row.
func (c *Checker) Check(b *Block, firstRow int, seen *Conventions) error {
	if b.IsSparse() {
		if err := c.checkSparse(&b.Sparse, firstRow); err != nil {
			return err
		}
	} else if err := c.CheckFeatures(b.X, firstRow); err != nil {
		return err
	}
	return c.CheckOtherColumns(b, firstRow, seen)
}

// IsUsual is a quick test of one row. If it passes, Check would too, and would learn nothing new. Its weight is then positive.
func (c *Checker) IsUsual(x []float64, y, weight, offset float64, clustered bool, seen *Conventions) bool {
	return c.firstOutOfRange(x) < 0 && seen.IsUsual(c.Outcome, y) && weight > 0 && weight <= Largest &&
		(offset == 0 || c.TakesOffset && math.Abs(offset) <= Largest) && (clustered && seen.Clustered || !clustered && seen.Unclustered)
}

// IsUsual reports whether y is an outcome of the given kind, and no new label.
func (c *Conventions) IsUsual(kind Outcome, y float64) bool {
	switch kind {
	case Binary:
		// Labels are random, so a product is faster than a branch on each.
		return c.SawZero && y*(y-1) == 0 || c.SawMinusOne && math.Abs(y) == 1
	case NonNegative:
		return y >= 0 && y <= Largest
	}
	return math.Abs(y) <= Largest
}

// CheckFeatures is the part of Check that looks at X.
func (c *Checker) CheckFeatures(x dense.Matrix, firstRow int) error {
	if x.Stride == x.Cols && x.Rows*x.Cols < math.MaxInt32 && c.firstOutOfRange(x.Data[:x.Rows*x.Cols]) < 0 {
		return nil
	}
	for i := range x.Rows {
		if j := c.firstOutOfRange(x.Row(i)); j >= 0 {
			return &DataError{Row: firstRow + i, Column: ColumnName(c.Names, j), Feature: j, Value: x.Row(i)[j], Err: fault.ErrNotFinite}
		}
	}
	return nil
}

// CheckOtherColumns is the part of Check that does not look at X.
func (c *Checker) CheckOtherColumns(b *Block, firstRow int, seen *Conventions) error {
	bad := func(column string, values []float64, i int, err error) error {
		if !(math.Abs(values[i]) <= Largest) {
			err = fault.ErrNotFinite
		}
		return &DataError{Row: firstRow + i, Column: column, Feature: -1, Value: values[i], Err: err}
	}
	now := *seen
	if i, rule := c.firstBadOutcome(b.Y, &now); i >= 0 {
		return bad("Y", b.Y, i, fault.Because(fault.ErrOutcome, "%s takes %s", c.Model, rule))
	}
	if i := firstOutside(0, Largest, b.Weight); i >= 0 {
		return bad("Weight", b.Weight, i, fault.ErrWeight)
	}
	limit := 0.0
	if c.TakesOffset {
		limit = Largest
	}
	if i := firstOutside(-limit, limit, b.Offset); i >= 0 {
		return bad("Offset", b.Offset, i, fault.Because(fault.ErrShape, "%s takes no offset", c.Model))
	}
	if err := now.Merge(clusterConventions(b)); err != nil {
		return err
	}
	*seen = now
	return nil
}

// clusterConventions takes a key of zero to mean that a row has no cluster.
func clusterConventions(b *Block) Conventions {
	return Conventions{Clustered: b.Clustered, Unclustered: b.Len() > 0 && (!b.Clustered || slices.Contains(b.Keys, 0))}
}

// firstBadOutcome returns the index of the first bad outcome and the rule that it breaks, or -1.
func (c *Checker) firstBadOutcome(y []float64, seen *Conventions) (int, string) {
	switch c.Outcome {
	case Binary:
		return c.firstBadLabel(y, seen), "0 and 1, or -1 and 1"
	case NonNegative:
		return firstOutside(0, Largest, y), "no negative outcome"
	}
	return c.firstOutOfRange(y), "finite outcomes"
}

func (c *Checker) firstBadLabel(y []float64, seen *Conventions) int {
	for from := 0; from < len(y); from += vectorRows {
		labels := y[from:min(from+vectorRows, len(y))]
		if len(labels) == vectorRows && c.areKnownLabels(labels, seen) {
			continue
		}
		for i, v := range labels {
			seen.SawZero, seen.SawMinusOne = seen.SawZero || v == 0, seen.SawMinusOne || v == -1
			if v != 0 && v != 1 && v != -1 || seen.SawZero && seen.SawMinusOne {
				return from + i
			}
		}
	}
	return -1
}

// areKnownLabels reports whether (y - 1) (y - lower) is zero for the lower label
// seen so far. Labels are random, so a loop that branched on them would be slow.
func (c *Checker) areKnownLabels(labels []float64, seen *Conventions) bool {
	if !seen.SawZero && !seen.SawMinusOne {
		return false
	}
	gaps := c.scratch[:]
	c.Ops.Mul(gaps, labels, labels)
	if seen.SawZero {
		c.Ops.Sub(gaps, gaps, labels)
	} else {
		c.Ops.Sub(gaps, gaps, dense.One)
	}
	if c.Ops.Largest(gaps) != 0 {
		return false
	}
	c.Ops.Mul(gaps, gaps, dense.MinusOne)
	return c.Ops.Largest(gaps) == 0
}

// firstOutOfRange looks at the sum of squares first, which is faster than looking at each value.
func (c *Checker) firstOutOfRange(values []float64) int {
	const shortest = 32 // under this, the call costs more than the loop
	if len(values) >= shortest {
		all := kernel.RowMatrix(values)
		if c.Ops.Dots(c.sum[:], 1, all, all); c.sum[0] <= Largest*Largest {
			return -1
		}
	}
	return firstOutside(-Largest, Largest, values)
}

func firstOutside(least, most float64, values []float64) int {
	for i, v := range values {
		if !(v >= least && v <= most) {
			return i
		}
	}
	return -1
}
