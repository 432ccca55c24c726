package table

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
)

// namedRows keeps the cells of a feed's rows that are not zero, by outcome and by the names of their terms.
type namedRows struct {
	contents
	designs []*Design
	rows    map[int][]map[string]float64
	recodes int
}

func (c *namedRows) Recode(outcome int, d *Design) error {
	c.designs[outcome], c.recodes = d, c.recodes+1
	return nil
}

func (c *namedRows) Add(outcome int, rows bootpath.Rows) error {
	terms := c.designs[outcome].Terms()
	for i := range rows.Y {
		row := map[string]float64{}
		for j, v := range mat.Row(nil, i, rows.X) {
			if v != 0 {
				row[terms[j]] = v
			}
		}
		c.rows[outcome] = append(c.rows[outcome], row)
	}
	return nil
}

func feedNamed(t *testing.T, text string, spec Spec, start Start) (*namedRows, error) {
	f, err := OpenFeed(t.Context(), strings.NewReader(text), spec, start)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	c := &namedRows{designs: f.Designs(), rows: map[int][]map[string]float64{}}
	return c, f.Each(c, nil)
}

func TestWideRowsHoldTheirOwnLevelsAndNumbers(t *testing.T) {
	// The outcome b has no value in the row that gives the baselines.
	random, text := rand.New(rand.NewPCG(1, 2)), "a,b,g,x,h\n1,NA,m,7,p\n1,1,k,0,q\n"
	want := []map[string]float64{{"g=m": 1, "x": 7, "h=p": 1}, {"g=k": 1, "h=q": 1}}
	for range 400 {
		g, x, h := fmt.Sprint("g", random.IntN(40)), random.IntN(3), fmt.Sprint("h", random.IntN(40))
		text += fmt.Sprintf("1,1,%s,%d,%s\n", g, x, h)
		want = append(want, map[string]float64{"g=" + g: 1, "x": float64(x), "h=" + h: 1})
	}
	for _, noIntercept := range []bool{false, true} {
		got := testkit.Must(feedNamed(t, text, Spec{Y: "a,b", Width: Wide, NoIntercept: noIntercept}, Start{LevelRows: 1, WantedAt: 1}))
		for outcome, baselines := range [][]string{{"h=p", "g=m"}, {"h=q", "g=k"}} {
			if noIntercept {
				baselines = baselines[:1]
			}
			for i, row := range want[outcome:] {
				row = maps.Clone(row)
				maps.DeleteFunc(row, func(name string, v float64) bool { return v == 0 || slices.Contains(baselines, name) })
				if !maps.Equal(got.rows[outcome][i], row) {
					t.Fatalf("outcome %d, row %d: got %v, want %v", outcome, i, got.rows[outcome][i], row)
				}
			}
		}
		if got.recodes > 4 {
			t.Errorf("%d changes of design in two blocks of two outcomes", got.recodes)
		}
	}
}

func TestWideDesignResumesWithItsLateLevels(t *testing.T) {
	spec := Spec{Y: "y", Width: Wide}
	first := testkit.Must(feedNamed(t, "y,g,x,h\n1,m,1,p\n1,n,1,p\n1,z,1,q\n1,a,1,p\n", spec, Start{LevelRows: 2, WantedAt: 2}))
	const more = "y,g,x,h\n1,a,2,q\n1,o,3,p\n"
	resumed := Start{Designs: first.designs, LevelRows: 2, WantedAt: 2}
	got := testkit.Must(feedNamed(t, more, Spec{Y: "y"}, resumed))
	if want := []map[string]float64{{"g=a": 1, "x": 2, "h=q": 1}, {"g=o": 1, "x": 3}}; !reflect.DeepEqual(got.rows[0], want) {
		t.Errorf("got %v, want %v", got.rows[0], want)
	}
	if terms := got.designs[0].Terms(); strings.Join(terms, " ") != "g=n x g=z h=q g=a g=o" {
		t.Errorf("got %q", terms)
	}

	spec.Levels = map[string][]string{"g": {"m", "n"}}
	if _, err := feedNamed(t, more, spec, resumed); err == nil || !strings.Contains(err.Error(), `it also has "z"`) {
		t.Errorf("declaring too few levels gave %v", err)
	}
	first.designs[0].Late[0].Column = 3
	if _, err := feedNamed(t, more, Spec{Y: "y"}, resumed); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a level of no column gave %v", err)
	}
}

func TestWidthLeavesTheLevelsRoomToGrow(t *testing.T) {
	for _, c := range []struct {
		levels             int
		isDeclared, isWide bool
	}{
		{2049, false, false}, {2050, false, true}, {4096, true, false}, {4098, true, true},
	} {
		spec := Spec{Y: "y", Width: WideIfNeeded, Factors: []string{"g"}}
		if c.isDeclared {
			spec.Levels = map[string][]string{"g": strings.Fields(numbered("id%d ", c.levels))}
		}
		text := "y,g\n" + numbered("1,id%d\n", c.levels)
		f := testkit.Must(OpenFeed(t.Context(), strings.NewReader(text), spec, Start{LevelRows: 9999, WantedAt: 9999}))
		if f.Close(); f.Designs()[0].IsWide != c.isWide {
			t.Errorf("%+v: got the other width", c)
		}
	}
}
