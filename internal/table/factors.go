package table

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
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

// A column is the outcome or a feature.
type column struct {
	name     string
	field    int
	isFactor bool
	// isSettled says that the user or a checkpoint gave the type, so it is not in doubt.
	isSettled bool

	dictionary
	// order lists the levels, the baseline first. Once it is set, no level can be added.
	order []string
}

func (c *column) declare(levels []string) {
	c.dictionary, c.order = dictionary{}, levels
	for _, name := range levels {
		c.add([]byte(name), 0, 0)
	}
}

// merge adds a block's levels, and returns their codes in the column.
func (c *column) merge(levels []level) ([]float64, error) {
	codes := make([]float64, len(levels))
	for i, l := range levels {
		known := len(c.levels)
		codes[i] = float64(c.add([]byte(c.knownSpelling(l.name)), l.firstLine, l.rows))
		switch {
		case len(c.levels) == known:
		case isNotUTF8(l.name):
			return nil, c.blame(l, notUTF8)
		case c.order != nil:
			return nil, c.lateLevel(l)
		case len(l.name) > maxLevelBytes:
			return nil, c.blame(l, fmt.Sprintf("is longer than a level's limit of %d bytes", maxLevelBytes))
		case known == maxLevels:
			return nil, cmp.Or(c.checkNumbers(), c.blame(l, fmt.Sprintf(
				"is past the limit of %d levels; leave the column out of --x, or give it to --cluster", maxLevels)))
		}
	}
	return codes, nil
}

func (c *column) blame(l level, problem string) error {
	return cellError(l.firstLine, c.name, l.name, problem)
}

func (c *column) lateLevel(l level) error {
	return c.blame(l, "is a new level, after the levels were fixed; start with all of them in --levels")
}

// close fixes a factor's levels as those seen up to lastLine, in byte order.
func (c *column) close(lastLine int64) error {
	if !c.isFactor || c.order != nil {
		return nil
	}
	for _, l := range c.levels {
		if l.firstLine > lastLine {
			return c.lateLevel(l)
		}
		c.order = append(c.order, l.name)
	}
	slices.Sort(c.order)
	return cmp.Or(c.checkNumbers(), c.checkRepeats())
}

// manyLevels is more than a column of doses or ranks would have.
const manyLevels = 20

// checkNumbers refuses a column that looked like text at first, but holds measurements.
func (c *column) checkNumbers() error {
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
	case c.isSettled:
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

// twins returns the first two levels that a reader would take for the same, if there are any.
func (c *column) twins() (first, second level, found bool) {
	seen := map[string]level{}
	for _, l := range c.levels {
		gist := strings.Join(strings.FieldsFunc(strings.ToLower(norm.NFKC.String(l.name)), func(r rune) bool {
			return unicode.IsSpace(r) || !unicode.IsGraphic(r)
		}), "")
		gist = strings.TrimSuffix(gist, ".")
		if first, found = seen[gist]; found {
			return first, l, true
		}
		seen[gist] = l
	}
	return level{}, level{}, false
}

// checkOutcome refuses a text outcome unless it has two levels.
func (c *column) checkOutcome() error {
	switch {
	case !c.isFactor || len(c.levels) == 2:
		return nil
	case c.levels[0].firstLine == 0:
		return fmt.Errorf("--levels gives the outcome %s %d values, and it must have two", quote(c.name), len(c.levels))
	case len(c.levels) == 1:
		return fmt.Errorf("the outcome %s has only the value %s; a stream can declare both with --levels", quote(c.name), quote(c.levels[0].name))
	}
	if i := slices.IndexFunc(c.levels, func(l level) bool { return isNA([]byte(l.name)) }); i >= 0 && len(c.levels) == 3 {
		return c.blame(c.levels[i], "is a third value of the outcome; name it with --missing if it stands for a missing cell")
	}
	rarest := slices.MinFunc(c.levels, func(a, b level) int { return cmp.Compare(a.rows, b.rows) })
	return c.blame(rarest, fmt.Sprintf("is one of %d values; an outcome must be a number, or text with two values", len(c.levels)))
}

// ranks maps a factor's codes to places in its order. It is nil for a numeric column.
func (c *column) ranks() []int {
	if !c.isFactor {
		return nil
	}
	ranks := make([]int, len(c.levels))
	for rank, name := range c.order {
		ranks[c.codes[name]] = rank
	}
	return ranks
}
