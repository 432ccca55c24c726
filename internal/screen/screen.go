// Package screen holds the rules for the values of rows, which fitting and selection share.
package screen

import (
	"fmt"
	"math"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/kernel"
)

// Largest bounds every value, so that squares and their sums stay finite.
const Largest = 1e100

// InRange reports whether v is a number of size at most Largest.
func InRange(v float64) bool { return math.Abs(v) <= Largest }

// FirstUnder returns the index of the first value that is under least or not in range, or -1.
func FirstUnder(least float64, values []float64) int {
	for i, v := range values {
		if !(v >= least && v <= Largest) {
			return i
		}
	}
	return -1
}

// LabelRule says in words what [Labels.FirstBad] accepts.
const LabelRule = "0 and 1, or -1 and 1"

// Labels remembers how a binary outcome has spelt its lower label.
type Labels struct{ SawZero, SawMinusOne bool }

// FirstBad returns the index of the first value that is no label, or the other spelling, or -1.
func (l *Labels) FirstBad(y []float64) int {
	for i, v := range y {
		// Labels are random, so test in a way that does not branch on them.
		if v*(v-1) == 0 && !l.SawMinusOne && l.SawZero || v*v == 1 && l.SawMinusOne {
			continue
		}
		l.SawZero, l.SawMinusOne = l.SawZero || v == 0, l.SawMinusOne || v == -1
		if v != 0 && v != 1 && v != -1 || l.SawZero && l.SawMinusOne {
			return i
		}
	}
	return -1
}

// Cells screens matrices. It is scratch space, so that doing so need not allocate.
type Cells struct{ squares [1]float64 }

// FirstBad returns the place of the first cell that is not in range, or a row of -1.
func (c *Cells) FirstBad(ops kernel.Ops[float64], x dense.Matrix) (row, col int) {
	if !c.suspect(ops, x) {
		return -1, -1
	}
	for i := range x.Rows {
		if j := FirstUnder(-Largest, x.Row(i)); j >= 0 {
			return i, j
		}
	}
	return -1, -1
}

// suspect looks at sums of squares, which is faster than looking at cells.
func (c *Cells) suspect(ops kernel.Ops[float64], x dense.Matrix) bool {
	if x.Stride == x.Cols && x.Rows*x.Cols < math.MaxInt32 {
		x = kernel.RowMatrix(x.Data[:x.Rows*x.Cols])
	}
	for i := 0; i < x.Rows && x.Cols > 0; i++ {
		if row := x.Slice(i, i+1); x.Cols >= 32 {
			ops.Dots(c.squares[:], 1, row, row)
		} else {
			c.squares[0] = 0
			for _, v := range x.Row(i) {
				c.squares[0] += v * v
			}
		}
		if !(c.squares[0] <= Largest*Largest) {
			return true
		}
	}
	return false
}

// ColumnName returns the caller's name for column j of X or, without names, x1, x2 and so on.
func ColumnName(names []string, j int) string {
	if len(names) == 0 {
		return fmt.Sprint("x", j+1)
	}
	return names[j]
}

// Part returns rows from to to-1 of a column, or nil if the column is absent.
func Part[E any](column []E, from, to int) []E {
	if len(column) == 0 {
		return nil
	}
	return column[from:to]
}
