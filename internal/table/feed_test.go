package table

import (
	"reflect"
	"strings"
	"testing"
)

// feedAfter reads text as a feed whose first rows give the baselines.
func feedAfter(t *testing.T, rows int64, text string, spec Spec) (c contents, err error) {
	f, err := OpenFeed(t.Context(), strings.NewReader(text), spec, Start{LevelRows: rows, WantedAt: rows})
	if err != nil {
		return c, err
	}
	defer f.Close()
	err = f.Each(&c, nil)
	return c, err
}

func TestTermComesAtTheRowThatFirstHasItsLevel(t *testing.T) {
	const text = "y,g,x\n1,m,7\n2,m,8\n3,z,9\n4,m,7\n5,a,8\n6,z,9\n"
	later := [][]float64{{3, 1, 9}, {4, 0, 7}, {5, 1, 0, 8}, {6, 0, 1, 9}}
	for omits, first := range map[bool][][]float64{false: {{1, 1, 7}, {2, 1, 8}}, true: {{1, 7}, {2, 8}}} {
		got, err := feedAfter(t, 2, text, Spec{Y: "y", OmitLoneLevels: omits})
		if want := (contents{[]string{"g=a", "g=z", "x"}, append(first, later...)}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
}

func TestBurstOfLevelsIsRefusedUnlessInsistedOn(t *testing.T) {
	// The burst comes in the same block as the last row that gives the baseline.
	start := "y,g\n" + strings.Repeat("1,a\n", 2000)
	for _, c := range []struct {
		rows      string
		factors   []string
		isRefused bool
	}{
		{"1,id%d\n", nil, true},
		{"1,id%[1]d\n1,id%[1]d\n", nil, true},
		{"1,id%d\n1,a\n1,a\n", nil, false},
		{"1,id%d\n", []string{"g"}, false},
	} {
		got, err := feedAfter(t, 2000, start+numbered(c.rows, 300), Spec{Y: "y", Factors: c.factors})
		if c.isRefused != (err != nil) || c.isRefused && !strings.Contains(err.Error(), "identifiers") || !c.isRefused && len(got.Terms) != 300 {
			t.Errorf("%q: got %d terms, %v", c.rows, len(got.Terms), err)
		}
	}
}
