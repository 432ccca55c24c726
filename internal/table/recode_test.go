package table

import (
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/testkit"
)

// The reference is the same rows, read with all the levels declared.
func TestRecodingGivesTheTermsOfTheOtherDesign(t *testing.T) {
	const text = "y,g,x,h,lone,base\n1,m,2,q,k,k\n2,n,3,r,k,k\n3,m,5,s,k,k\n4,n,7,q,k,k\n"
	all := map[string][]string{"g": {"a", "m", "mm", "n"}, "h": {"r", "p", "q", "s"}, "lone": {"j", "k", "l"}, "base": {"k", "j", "l"}}
	for _, spec := range []Spec{{Y: "y"}, {Y: "y", NoIntercept: true}, {Y: "y", X: []string{"lone", "h", "g", "base"}, NoIntercept: true}} {
		from, old := testkit.Must(loadSample(t, strings.NewReader(text), spec)).Design, testkit.Must(load(t, strings.NewReader(text), spec))
		spec.Levels = all
		to, want := testkit.Must(loadSample(t, strings.NewReader(text), spec)).Design, testkit.Must(load(t, strings.NewReader(text), spec))
		recoding := from.Recoding(to)
		for i, row := range old.Rows {
			// The constant takes the outcome's place. A model without an intercept must not need it.
			if row[0] = 1; spec.NoIntercept {
				row[0] = 0
			}
			for j, term := range want.Terms {
				if got := floats.Dot(recoding.RawRowView(j), row); got != want.Rows[i][1+j] {
					t.Errorf("%+v: %s is %v in row %d", spec, term, got, i)
				}
			}
		}
	}
}

func TestUnionKeepsToOneReadingOfText(t *testing.T) {
	design := func(version int, cluster string, levels ...string) *Design {
		return &Design{X: []Column{{Name: "g", Levels: levels}}, Cluster: cluster, Version: version, Literals: map[string][]string{"g": levels[:1]}}
	}
	for _, pair := range [][2]*Design{{design(0, "id", "a"), design(1, "id", "a")}, {design(0, "", "e\u0301"), design(1, "", "a")},
		{design(0, "", "a"), design(1, "", "NA")}} {
		if _, err := pair[0].Union(pair[1]); err == nil || !strings.Contains(err.Error(), "earlier release") {
			t.Errorf("%+v and %+v: got %v", pair[0], pair[1], err)
		}
	}
	got, want := testkit.Must(design(1, "", "NULL").Union(design(0, "", "."))), []string{".", "NULL"}
	if got.Version != 0 || !slices.Equal(got.X[0].Levels, want) || !slices.Equal(got.Literals["g"], want) {
		t.Errorf("got %+v", got)
	}
}
