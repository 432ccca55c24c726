package table

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
)

// A reading is a file with what must come of it: its contents, or else an error that has the words of refusal.
type reading struct {
	text    string
	spec    Spec
	want    contents
	refusal []string
}

func checkReadings(t *testing.T, readings map[string]reading) {
	for name, c := range readings {
		t.Run(name, func(t *testing.T) {
			if c.spec.Y == "" {
				c.spec.Y = "y"
			}
			eachWay(t, c.text, c.spec, func(got contents, err error) {
				if c.refusal == nil && (err != nil || !reflect.DeepEqual(got, c.want)) {
					t.Fatalf("got %.200v, %v; want %.200v", got, err, c.want)
				}
				for _, words := range c.refusal {
					if err == nil || !strings.Contains(err.Error(), words) {
						t.Fatalf("got %v, want an error with %s", err, words)
					}
				}
			})
		})
	}
}

func oneTerm(name string, rows ...[]float64) contents { return contents{[]string{name}, rows} }

func levels(column string, all ...string) map[string][]string {
	return map[string][]string{column: all}
}

func TestNAIsALevelIfQuotedOrDeclared(t *testing.T) {
	both := oneTerm("g=NA", []float64{1, 1}, []float64{2, 0})
	// So many rows fill the first chunks, and are more than those that settle the types.
	const many = 60_000
	checkReadings(t, map[string]reading{
		"quoted":              {text: "y,g\n1, \"NA\"\n2,\"EU\"\n3,NA\n4,\"\"\n", want: both},
		"declared":            {text: "y,g\n1,NA\n2,EU\n3,NaN\n", spec: Spec{Levels: levels("g", "EU", "NA")}, want: both},
		"every cell quoted":   {text: "\"y\",\"g\"\n\"1\",\"NA\"\n\"2\",\"EU\"\n\"NA\",\"EU\"\n", want: both},
		"named as missing":    {text: "y,g\n1,\"NA\"\n2,a\n3,b\n", spec: Spec{Missing: []string{"NA"}}, want: oneTerm("g=b", []float64{2, 0}, []float64{3, 1})},
		"the only level":      {text: "y,g\n1,\"NA\"\n", want: oneTerm("g=NA", []float64{1, 1})},
		"among numbers":       {text: "y,x\n1,\"NA\"\n2,\"NaN\"\n3,\"\"\n4,\"NA\"\n5,6\n", want: oneTerm("x", []float64{5, 6})},
		"among coded levels":  {text: "y,g\n1,\"NA\"\n2,7\n", spec: Spec{Factors: []string{"g"}}, want: both},
		"as a weight":         {text: "y,x,w\n1,1,\"NA\"\n2,3,1\n", spec: Spec{Weights: "w"}, want: oneTerm("x", []float64{2, 3})},
		"outcome":             {text: "y,x\n\"NA\",1\n\"EU\",2\n", want: oneTerm("x", []float64{1, 1}, []float64{0, 2})},
		"a third outcome":     {text: "y,x\n\"NA\",1\n\"NA\",1\nno,2\nyes,3\n", refusal: []string{`line 2, column "y": "NA"`, "--missing"}},
		"an empty column":     {text: "y,x\n\"1\",\"NA\"\n", refusal: []string{`"x" is missing in 1 of 1`}},
		"long before numbers": {text: "y,x\n" + strings.Repeat("1,\"NA\"\n", many) + "2,3\n", want: oneTerm("x", []float64{2, 3})},
		"long before text": {text: "y,g\n" + strings.Repeat("1,\"NA\"\n", many) + "2,EU\n",
			want: oneTerm("g=NA", append(slices.Repeat([][]float64{{1, 1}}, many), []float64{2, 0})...)},
	})
}

func TestQuotedNAWarnsOnceIfEveryCellIsQuoted(t *testing.T) {
	for row, want := range map[string]int{"\"1\",\"NA\"\n": 1, "1,\"NA\"\n": 0, "\"1\",\"US\"\n": 0} {
		notes := 0
		text := "y,g\n\"2\",\"EU\"\n" + strings.Repeat(row, 50_000)
		if _, err := load(t, strings.NewReader(text), Spec{Y: "y", Note: func(string) { notes++ }}); err != nil || notes != want {
			t.Errorf("%q: %d notes, %v; want %d", row, notes, err, want)
		}
	}
}

func TestAmbiguousWordsStopUntilTheyAreNamed(t *testing.T) {
	for _, word := range []string{".", "NULL", "null", "Null", `\N`, "N/A", "n/a", "#N/A"} {
		text := "y,g\n1,a\n2,b\n3," + word + "\n"
		refusal := []string{`line 4, column "g": ` + quote(word), "--missing", "--levels"}
		checkReadings(t, map[string]reading{
			"level":   {text: text, refusal: refusal},
			"quoted":  {text: strings.Replace(text, word, `"`+word+`"`, 1), refusal: refusal},
			"factor":  {text: text, spec: Spec{Factors: []string{"g"}}, refusal: refusal},
			"outcome": {text: text, spec: Spec{Y: "g"}, refusal: refusal},
			"cluster": {text: text, spec: Spec{Cluster: "g"}, refusal: refusal},
			"missing": {text: text, spec: Spec{Missing: []string{word}}, want: oneTerm("g=b", []float64{1, 0}, []float64{2, 1})},
			"declared": {text: text, spec: Spec{Levels: levels("g", word, "a", "b")},
				want: contents{[]string{"g=a", "g=b"}, [][]float64{{1, 1, 0}, {2, 0, 1}, {3, 0, 0}}}},
			"a real cluster":    {text: text, spec: Spec{Cluster: "g", Levels: levels("g", word)}, want: contents{nil, [][]float64{{1}, {2}, {3}}}},
			"in a row left out": {text: strings.Replace(text, "3", "", 1), want: oneTerm("g=b", []float64{1, 0}, []float64{2, 1})},
			"not used":          {text: text, spec: Spec{X: []string{}}, want: contents{nil, [][]float64{{1}, {2}, {3}}}},
		})
	}
}

func TestMissingCodesMatchByValue(t *testing.T) {
	code, want := Spec{Missing: []string{"-999"}}, oneTerm("x", []float64{1, -999.5})
	checkReadings(t, map[string]reading{
		"points":           {text: "y,x\n1,-999.5\n2,-999.0\n-999.00,3\n4,-9.99e2\n5,-999\n", spec: code, want: want},
		"commas":           {text: "y;x\n1;-999,5\n2;-999,0\n", spec: code, want: want},
		"the only comma":   {text: "y;x\n1;7\n2;-999,0\n", spec: code, want: oneTerm("x", []float64{1, 7})},
		"a point in flags": {text: "y;x\n1;-999,5\n2;-999\n", spec: Spec{Missing: []string{"-999.0"}}, want: want},
		"a comma in flags": {text: "y;x\n1;-999,5\n2;-999\n", spec: Spec{Missing: []string{"-999,0"}}, want: want},
		"most of a text":   {text: "y,g\n1,-999.0\n2,-999.0\n3,a\n", spec: code, want: oneTerm("g=a", []float64{3, 1})},
		"cluster":          {text: "y,g\n1,-999.0\n2,7.0\n", spec: Spec{Missing: code.Missing, Cluster: "g"}, want: contents{nil, [][]float64{{2}}}},
		"not a label":      {text: "y,g\n1,099\n2,99.0\n", spec: Spec{Missing: []string{"99"}, Factors: []string{"g"}}, want: oneTerm("g=099", []float64{1, 1})},
	})
}

func TestClustersFollowTheRulesOfLevels(t *testing.T) {
	const text = "y,g\n1,\"NA\"\n2,NA\n3,\u00e9\n4,e\u0301\n5,NULL\n6,nan\n"
	table := testkit.Must(loadSample(t, strings.NewReader(text), Spec{Y: "y", Cluster: "g", Levels: levels("g", "NULL", "nan")}))
	var rows bootpath.Rows
	n, _ := table.Dims()
	want := []bootpath.ClusterKey{bootpath.Key("NA"), bootpath.Key("\u00e9"), bootpath.Key("\u00e9"), bootpath.Key("NULL"), bootpath.Key("nan")}
	if err := table.ReadRows(&rows, 0, n); err != nil || !slices.Equal(rows.Cluster, want) {
		t.Errorf("got %v, %v; want %v", rows.Cluster, err, want)
	}
}
