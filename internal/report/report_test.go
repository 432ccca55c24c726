package report

import (
	"slices"
	"testing"
)

func TestHistoryStaysShortAndSpansTheStream(t *testing.T) {
	var h History
	for n := int64(1); n <= 20_000; n++ {
		h.Add(&Report{N: n})
	}
	h.Add(&Report{N: 20_000})
	var rows []int64
	for _, r := range h.looks {
		if len(rows) > 20 && float64(r.rows) > 1.2*float64(rows[len(rows)-1]) {
			t.Errorf("a gap from %d to %d rows", rows[len(rows)-1], r.rows)
		}
		rows = append(rows, r.rows)
	}
	if len(slices.Compact(rows)) != maxHistory || rows[0] != 1 || rows[maxHistory-1] != 20_000 {
		t.Errorf("kept %v", rows)
	}
}
