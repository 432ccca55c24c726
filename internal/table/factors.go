package table

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/sgdboot/sgdboot/bootpath"
)

type level struct {
	name      string
	firstLine int64
	rows      int64
}

// A dictionary codes levels in the order that they appear.
type dictionary struct {
	levels []level
	codes  map[string]int
}

func (d *dictionary) add(name []byte, line, rows int64) int {
	code, ok := d.codes[string(name)]
	if !ok {
		if d.codes == nil {
			d.codes = map[string]int{}
		}
		code = len(d.levels)
		d.levels = append(d.levels, level{name: string(name), firstLine: line})
		d.codes[d.levels[code].name] = code
	}
	d.levels[code].rows += rows
	return code
}

// list gives a name a new code without looking for an old one. That is quicker where few rows of a block share a level.
func (d *dictionary) list(name []byte, line int64) int {
	d.levels = append(d.levels, level{string(name), line, 1})
	return len(d.levels) - 1
}

// A column is the outcome or a feature.
type column struct {
	name string
	// field is absent for the stand-in of a model with no outcome, whose cells are zero.
	field    int
	isFactor bool
	// isSettled says that the user or a checkpoint gave the type, so it is not in doubt.
	isSettled bool
	// isInsisted says that the user made it a factor, however many levels it has.
	isInsisted bool
	// isAbsorbed says that its levels get no terms.
	isAbsorbed bool

	dictionary
	// given is how many of the first levels came from the user or a checkpoint, and not from the rows.
	given int
	// order lists the levels, the baseline first. It is set only if no level may be added: if they are declared, or are an outcome's.
	order []string
	// isDeclared says that the user gave the order.
	isDeclared bool
	// gists holds the last code with each gist, among the first compared levels.
	gists    map[string]int
	compared int
}

func (c *column) declare(levels []string) {
	c.order, c.isDeclared = levels, true
	c.give(levels)
}

// give adds levels before any row is read.
func (c *column) give(levels []string) {
	for _, name := range levels {
		c.add([]byte(name), 0, 0)
	}
	c.given = len(c.levels)
}

const thirdValue = "is a third value of the outcome; name it with --missing if it stands for a missing cell"

// merge adds a block's levels, and returns their codes in the column. After an error, they are NaN from the bad level on.
func (c *column) merge(levels []level, r *reader) ([]float64, error) {
	codes := slices.Repeat([]float64{math.NaN()}, len(levels))
	for i, l := range levels {
		known := len(c.levels)
		if r.verbatim {
			l.name = c.knownSpelling(l.name)
		}
		code := c.add([]byte(l.name), l.firstLine, l.rows)
		if len(c.levels) > known {
			if err := c.checkNewLevel(l, &r.spec); err != nil {
				return codes, err
			}
		}
		codes[i] = float64(code)
	}
	return codes, nil
}

func (c *column) checkNewLevel(l level, s *Spec) error {
	switch {
	case isNotUTF8(l.name):
		return c.blame(l, notUTF8)
	case c.isDeclared:
		return c.blame(l, "is not among the levels that --levels declared")
	case c.order != nil:
		return c.blame(l, thirdValue)
	case len(l.name) > maxLevelBytes:
		return c.blame(l, fmt.Sprintf("is longer than a level's limit of %d bytes", maxLevelBytes))
	case c.isAbsorbed && len(c.levels) > bootpath.MaxLevels:
		return c.blame(l, fmt.Sprintf("is past the limit of %d absorbed levels", bootpath.MaxLevels))
	case !c.isAbsorbed && len(c.levels) > s.maxLevels():
		return cmp.Or(c.checkNumbers(), s.pastLimit(c.blame(l, fmt.Sprintf(
			"is past the limit of %d levels; leave the column out of --x, or give it to --cluster", s.maxLevels()))))
	}
	return nil
}

func (c *column) blame(l level, problem string) error {
	return cellError(l.firstLine, c.name, l.name, problem)
}

// manyLevels is more than a column of doses or ranks would have.
const manyLevels = 20

// checkNumbers refuses a column that looked like text at first, but holds measurements.
func (c *column) checkNumbers() error {
	if c.isSettled {
		return nil
	}
	var rows, numbers int64
	var words, units []level
	for _, l := range c.levels {
		if rows += l.rows; meansNumber([]byte(l.name)) {
			numbers += l.rows
			continue
		}
		if words = append(words, l); withUnit.MatchString(l.name) {
			units = append(units, l)
		}
	}
	switch {
	case 2*numbers >= rows && len(words) > 0:
		return notNumber(words[0].firstLine, c.name, words[0].name)
	case len(units) > max(manyLevels, len(c.levels)/2):
		return c.blame(units[0], "is a number with a unit; remove the units, or read the column as text with --factor")
	}
	return nil
}

// checkRepeats refuses a column of names or notes, which would fit most rows exactly.
func (c *column) checkRepeats() error {
	var rows int64
	for _, l := range c.levels {
		rows += l.rows
	}
	if n := int64(len(c.levels)); !c.isSettled && n > manyLevels && 2*n > rows {
		return fmt.Errorf("column %s has %d different texts in %d rows, such as %s on line %d; leave it out of --x, or insist with --factor",
			quote(c.name), n, rows, quote(c.levels[0].name), c.levels[0].firstLine)
	}
	return nil
}

// burstLevels is how many new levels in quick succession show that a stream's column
// holds identifiers. A list of all countries has fewer, and so many terms are still cheap to add.
const burstLevels = 256

// checkBurst refuses a column whose levels, from the given code on, keep coming with no more than two lines to a level.
func (c *column) checkBurst(from int) error {
	for code := max(from, c.given+burstLevels); code < len(c.levels) && !c.isInsisted; code++ {
		l := c.levels[code]
		if lines := l.firstLine - c.levels[code-burstLevels].firstLine; lines <= 2*burstLevels {
			return c.blame(l, fmt.Sprintf("is the last of %d new levels in %d lines, which are likely identifiers; "+
				"leave the column out of --x, give it to --cluster, or insist with --factor", burstLevels, lines))
		}
	}
	return nil
}

// twins returns the first two levels that a reader would take for the same, of which the second has at least
// the given code. It looks at each level once, since a stream asks again whenever it has met more.
func (c *column) twins(from int) (first, second level, found bool) {
	if c.gists == nil {
		c.gists = map[string]int{}
	}
	for ; c.compared < len(c.levels); c.compared++ {
		code, l := c.compared, c.levels[c.compared]
		gist := strings.Join(strings.FieldsFunc(strings.ToLower(norm.NFKC.String(l.name)), func(r rune) bool {
			return unicode.IsSpace(r) || !unicode.IsGraphic(r)
		}), "")
		gist = strings.TrimSuffix(gist, ".")
		if twin, isSeen := c.gists[gist]; isSeen && code >= from && !found {
			first, second, found = c.levels[twin], l, true
		}
		c.gists[gist] = code
	}
	return first, second, found
}

// checkOutcome refuses a text outcome unless it has two levels.
func (c *column) checkOutcome() error {
	switch {
	case !c.isFactor || len(c.levels) == 2:
		return nil
	case len(c.levels) == 0:
		return fmt.Errorf("the outcome %s has no value yet; a stream can declare both with --levels", quote(c.name))
	case c.isDeclared:
		return fmt.Errorf("--levels gives the outcome %s %d values, and it must have two", quote(c.name), len(c.levels))
	case len(c.levels) == 1:
		return fmt.Errorf("the outcome %s has only the value %s; a stream can declare both with --levels", quote(c.name), quote(c.levels[0].name))
	}
	if i := slices.IndexFunc(c.levels, func(l level) bool { return isNA([]byte(l.name)) }); i >= 0 && len(c.levels) == 3 {
		return c.blame(c.levels[i], thirdValue)
	}
	rarest := slices.MinFunc(c.levels, func(a, b level) int { return cmp.Compare(a.rows, b.rows) })
	return c.blame(rarest, fmt.Sprintf("is one of %d values; an outcome must be a number, or text with two values", len(c.levels)))
}

// closeOutcome fixes the two values of a text outcome, in byte order unless they are given.
func (c *column) closeOutcome() error {
	if err := cmp.Or(c.checkNumbers(), c.checkRepeats(), c.checkOutcome()); err != nil || !c.isFactor || c.order != nil {
		return err
	}
	c.order = sortedUnion([]string{c.levels[0].name}, []string{c.levels[1].name})
	return nil
}
