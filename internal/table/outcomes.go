package table

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// splitNames parts a list at its commas, but for those after a backslash.
func splitNames(list string) (names []string) {
	for _, part := range strings.Split(list, ",") {
		if last := len(names) - 1; last >= 0 && strings.HasSuffix(names[last], `\`) {
			names[last] = strings.TrimSuffix(names[last], `\`) + "," + part
		} else {
			names = append(names, part)
		}
	}
	return names
}

// An outcome is what a reader keeps for each column of [Spec.Y]. The outcomes share the
// features, but each leaves out its own missing cells, and so may meet other levels.
type outcome struct {
	*column
	// firstLines holds, for each feature and code, the first line where this outcome has that level, or zero.
	firstLines [][]int64
	// err is why the outcome has no result.
	err error
}

// meet notes the levels in the outcome's rows of an admitted block.
func (o *outcome) meet(v values, features []*column) {
	for j, c := range features {
		o.firstLines[j] = append(o.firstLines[j], make([]int64, len(c.levels)-len(o.firstLines[j]))...)
		lines := o.firstLines[j]
		if len(lines) <= len(v.y) && !slices.Contains(lines, 0) {
			continue
		}
		for i, y := range v.y {
			if code := int(v.x[i*len(features)+j]); lines[code] == 0 && !math.IsNaN(y) {
				lines[code] = v.lines[i]
			}
		}
	}
}

// levelsUpTo returns the levels of features[j] that the outcome has met by a line, in byte order.
func (o *outcome) levelsUpTo(lastLine int64, j int, c *column) []string {
	levels := []string{}
	for code, line := range o.firstLines[j] {
		if line > 0 && line <= lastLine {
			levels = append(levels, c.levels[code].name)
		}
	}
	slices.Sort(levels)
	return levels
}

// fail gives an outcome up, unless err is nil.
func (o *outcome) fail(err error) { o.err = cmp.Or(o.err, err) }

// checkOutcomes returns the outcomes' errors once none is left to read for.
func (r *reader) checkOutcomes() error {
	var errs []error
	for _, o := range r.outcomes {
		if o.err == nil {
			return nil
		}
		// A bad feature gives every outcome the same error.
		if !slices.ContainsFunc(errs, func(err error) bool { return err.Error() == o.err.Error() }) {
			errs = append(errs, o.err)
		}
	}
	return errors.Join(errs...)
}

// checkRows explains why an outcome has no row to use.
func (r *reader) checkRows(outcome int) error {
	counts := r.counts.Of(outcome)
	switch {
	case counts.Used() > 0:
		return nil
	case counts.Read == 0:
		return errors.New("there are no rows below the header")
	case counts.Missing == 0:
		return fmt.Errorf("every weight in column %s is zero", quote(r.spec.Weights))
	}
	gaps := slices.Clone(r.gaps)
	for field, other := range r.outcomeAt {
		if other != absent && other != outcome {
			gaps[field] = 0
		}
	}
	most := slices.Max(gaps)
	return fmt.Errorf("no row can be used: column %s is missing in %d of %d rows",
		quote(r.names[slices.Index(gaps, most)]), most, counts.Read)
}
