package bootpath

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/internal/plain"
)

// scales are the sizes of the first rows, by which steps are judged and named.
type scales struct {
	peak, deviation []float64 // of each column; 1 for a Gradient
	outcome         float64   // the mean of a non-negative outcome if that is under 1, or else 1
}

func (s *scales) layout(c *codec.Codec, terms int) {
	if c.Reading() {
		s.peak, s.deviation = make([]float64, terms), make([]float64, terms)
	}
	c.Floats(s.peak)
	c.Floats(s.deviation)
	c.Float(&s.outcome)
}

// size returns the largest product of one of the coefficients with its column.
func (s *scales) size(coefficients []float64) (size float64) {
	for j, peak := range s.peak {
		size = max(size, math.Abs(coefficients[j])*cmp.Or(peak, 1))
	}
	return size
}

// isUnder reports whether a change of the coefficients is at most that share of them.
func (v *solver) isUnder(share float64, change []float64) bool {
	return v.size(change) <= share*v.size(v.from)
}

// leadingTerms names the few terms that do the most in a change of the coefficients.
func (p *plan) leadingTerms(v *solver, change []float64) string {
	effects, order := make([]float64, len(change)), make([]int, len(change))
	for j := range change {
		deviation := v.deviation[j]
		if deviation == 0 {
			deviation = 1 // a column that came alive later
			if j < p.firstFeature() {
				deviation = 1e-6
			}
		}
		effects[j], order[j] = math.Abs(change[j])*deviation, j
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(effects[b], effects[a]) })
	var names []string
	for _, j := range order[:min(3, len(order))] {
		if len(names) == 0 || effects[j] > effects[order[0]]/4 {
			names = append(names, plain.Text(p.terms[j]))
		}
	}
	return strings.Join(names, ", ")
}

func (p *plan) separation(v *solver) error {
	terms := p.leadingTerms(v, v.lastStep)
	if terms == Intercept {
		return because(ErrSeparated, "it takes one value only, so %s has no finite estimate", terms)
	}
	return because(ErrSeparated, "some rows are predicted perfectly by %s, so no finite estimate exists; drop or merge that term, or add a penalty", terms)
}
