package bootpath

import (
	"slices"
	"sort"

	"github.com/sgdboot/sgdboot/internal/fault"
)

// A Rank is a coefficient's place among all, from 1 for the lowest, with its confidence limits.
type Rank struct{ Estimate, Lower, Upper int }

// Ranks returns limits that hold for all coefficients at once, from the simultaneous intervals that do not overlap.
// A coefficient with no interval could have any rank, and a dropped one has zeros.
// It is an error if the coefficients are effects of groups that no rows join.
func (r *Result) Ranks(level float64) ([]Rank, error) {
	intervals, err := r.Intervals(Simultaneous, level)
	if err != nil {
		return nil, err
	}
	var estimates, lowers, uppers []float64
	effects, _ := r.variance.(judgedVariance)
	groups := map[int32]bool{}
	for j, c := range intervals {
		if effects.groups != nil && r.Why[j] == "" && !r.isDropped(j) {
			groups[effects.groups[j]] = true
		}
		if !r.isDropped(j) {
			estimates, lowers, uppers = append(estimates, c.Estimate), append(lowers, c.Lower), append(uppers, c.Upper)
		}
	}
	if len(groups) > 1 {
		return nil, fault.Because(ErrNoInterval, "the levels lie in %d groups that no rows join, so they have no common ranking", len(groups))
	}
	slices.Sort(estimates)
	slices.Sort(lowers)
	slices.Sort(uppers)
	ranks := make([]Rank, len(intervals))
	for j, c := range intervals {
		if !r.isDropped(j) {
			ranks[j] = Rank{1 + sort.SearchFloat64s(estimates, c.Estimate), 1 + sort.SearchFloat64s(uppers, c.Lower),
				sort.Search(len(lowers), func(k int) bool { return lowers[k] > c.Upper })}
		}
	}
	return ranks, nil
}
