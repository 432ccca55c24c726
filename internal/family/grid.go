package family

import (
	"slices"
	"strconv"
)

// atomRatio is how many times as common as its neighbours a value must be to count as an atom, and not as a point of a grid.
const atomRatio = 20

// A tie is a value with the number of times that it occurs.
type tie struct {
	value float64
	// first is the rank of its first occurrence.
	first, count int
}

// findGrid returns the step to which the values are rounded near their quantile tau,
// or zero if they are not. It looks only there, since significant digits and
// logarithms of counts give a step that changes along the way. It also reports
// whether any value is common. It sorts the values.
func findGrid(values []float64, tau float64) (step float64, tied bool) {
	// The window holds a fifth of the nearer tail on either side of the quantile, and enough rows to show a pattern.
	const tailShare, leastReach = 0.2, 16
	const commonCount = 5 // values that are written with many digits repeat less often than this
	slices.Sort(values)
	n := float64(len(values))
	centre, reach := int(tau*n), max(leastReach, int(tailShare*min(tau, 1-tau)*n))
	from, to := max(0, centre-reach), min(len(values), centre+reach)

	var ties []tie
	var counts []int // for each row of the window, how many share its value
	for first := 0; first < len(values); {
		t := tie{values[first], first, 1}
		for first++; first < len(values) && values[first] == t.value; first++ {
			t.count++
		}
		ties, tied = append(ties, t), tied || t.count >= commonCount
		for range min(to, first) - max(from, t.first) {
			counts = append(counts, t.count)
		}
	}
	typical := lowerMedian(counts)
	if typical < 2 {
		return 0, tied
	}
	ties = slices.DeleteFunc(ties, func(t tie) bool { return atomRatio*t.count < typical })
	return commonStep(gapsWithin(ties, from, to)), tied
}

// gapsWithin returns the gaps on either side of the ties that reach into the ranks from to to-1.
// It leaves out a gap that holds many other rows, as one between two atoms does.
func gapsWithin(ties []tie, from, to int) (gaps []float64) {
	for i := 1; i < len(ties); i++ {
		low, high := ties[i-1], ties[i]
		between := high.first - low.first - low.count
		if high.first+high.count > from && low.first < to && 2*between <= min(low.count, high.count) {
			gaps = append(gaps, high.value-low.value)
		}
	}
	return gaps
}

// commonStep returns the median gap if most are about that long. Repeated rows of a continuous outcome give no such gap.
func commonStep(gaps []float64) float64 {
	// digits drops the rounding of a difference, so that a step of 0.1 reads as that.
	const spread, digits = 1.5, 7
	if len(gaps) == 0 {
		return 0
	}
	step, alike := lowerMedian(gaps), 0
	for _, gap := range gaps {
		if max(gap/step, step/gap) < spread {
			alike++
		}
	}
	if 2*alike < len(gaps) {
		return 0
	}
	step, _ = strconv.ParseFloat(strconv.FormatFloat(step, 'g', digits, 64), 64) // it parses what it wrote
	return step
}

func lowerMedian[T int | float64](values []T) T {
	slices.Sort(values)
	return values[(len(values)-1)/2]
}
