package sparse

import "math"

// A thresholder is the hard-thresholding operator H_k, where k is size. It remembers
// the support, the nonzero places of its last result, which makes the next call faster.
type thresholder struct {
	size       int
	support    []int // ascending
	candidates []int
	magnitudes []uint64
}

// magnitude orders numbers by absolute value. NaN counts as the largest, so that
// thresholding cannot hide a divergence.
func magnitude(v float64) uint64 { return math.Float64bits(v) &^ (1 << 63) }

// apply zeroes all but the largest elements of w. Ties go to the lowest index.
func (h *thresholder) apply(w []float64) {
	// If the last support has k elements, nothing smaller than all of them can be among the k largest.
	floor := uint64(1)
	if len(h.support) == h.size {
		floor = math.MaxUint64
		for _, j := range h.support {
			floor = min(floor, max(1, magnitude(w[j])))
		}
	}
	h.candidates, h.magnitudes, h.support = h.candidates[:0], h.magnitudes[:0], h.support[:0]
	for j, v := range w {
		if m := magnitude(v); m >= floor {
			h.candidates, h.magnitudes = append(h.candidates, j), append(h.magnitudes, m)
		} else {
			w[j] = 0
		}
	}
	if len(h.candidates) <= h.size {
		h.support = append(h.support, h.candidates...)
		return
	}
	cut, ties := nthLargest(h.magnitudes, h.size-1), h.size
	for _, m := range h.magnitudes[:h.size] {
		if m > cut {
			ties--
		}
	}
	for _, j := range h.candidates {
		m := magnitude(w[j])
		if m == cut {
			ties--
		}
		if m > cut || m == cut && ties >= 0 {
			h.support = append(h.support, j)
		} else {
			w[j] = 0
		}
	}
}

// nthLargest returns the value of rank n, from zero, by Hoare's quickselect. It leaves the larger values in v[:n].
func nthLargest(v []uint64, n int) uint64 {
	for low, high := 0, len(v)-1; low < high; {
		pivot, i, j := v[n], low, high
		for i <= j {
			for v[i] > pivot {
				i++
			}
			for v[j] < pivot {
				j--
			}
			if i <= j {
				v[i], v[j] = v[j], v[i]
				i, j = i+1, j-1
			}
		}
		if j < n {
			low = i
		}
		if n < i {
			high = j
		}
	}
	return v[n]
}
