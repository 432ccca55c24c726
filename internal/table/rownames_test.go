package table

import (
	"strings"
	"testing"
)

func TestRowNamesNeedNoCellInTheHeader(t *testing.T) {
	const fromR = "\"w\"_\"g\"_\"y\"\n\"7\"_1_\"a, b\"_2.5\n\"3\"_1_\"c\"_4\n\"3.1\"_0_\"c\"_5\n\"9\"_1_NA_6\n"
	spec, want := Spec{Weights: "w"}, oneTerm("g=c", []float64{2.5, 0}, []float64{4, 1})
	two := oneTerm("x", []float64{1, 2}, []float64{3, 4})
	readings := map[string]reading{
		"decimal commas": {text: strings.NewReplacer("_", " ", "2.5", "2,5").Replace(fromR), spec: spec, want: want},
		"bare numbers":   {text: "y\tx\n1\t1\t2\n5\t3\t4\n", want: two},
		"bare words":     {text: "y x\nTP53 1 2\nBRCA1 3 4\n", want: two},
		"an empty cell":  {text: "y,x\n\"1\",1,2\n\"2\",3,4\n\"3\",5,\n", want: two},
		"one row":        {text: "\"y\" \"x\"\n\"1\" 1 2\n", want: oneTerm("x", []float64{1, 2})},
		"final commas":   {text: "y,x\n1,2,\n3,4,\n", want: two},
	}
	for _, delimiter := range usualDelimiters + " " {
		readings["parted by "+string(delimiter)] = reading{text: strings.ReplaceAll(fromR, "_", string(delimiter)), spec: spec, want: want}
	}
	checkReadings(t, readings)
}

func TestRaggedRowsAreNotTakenForRowNames(t *testing.T) {
	first := []string{"line 2 has 3 cells, and the header has 2"}
	checkReadings(t, map[string]reading{
		"one long row":              {text: "y,x\n1,2,3\n4,5\n6,7\n", refusal: first},
		"two long rows":             {text: "y,x\n1,2,3\n2,2,3\n4,5\n6,7\n", refusal: first},
		"the only row":              {text: "y,x\n1,2,3\n", refusal: first},
		"measurements first":        {text: "y,x\n1.5,2,3\n2.5,5,6\n", refusal: first},
		"counts first":              {text: "y,x\n70,2,3\n40,5,6\n", refusal: first},
		"counts first, all quoted":  {text: "y,x\n\"70\",\"2\",\"3\"\n\"40\",\"5\",\"6\"\n", refusal: first},
		"levels first":              {text: "g,y\na,2,3\nb,5,6\na,1,2\n", refusal: first},
		"an empty name":             {text: "g,y\na,2,3\n,5,6\n", refusal: first},
		"a nameless last column":    {text: "y,x,\n1,2,3\n4,5,6\n", refusal: first},
		"a note after final commas": {text: "y,x\n1,2,\n2,2,\n3,2,odd\n", refusal: []string{"line 4 has 3 cells"}},
		"an early row without name": {text: "y,x\n1,2,3\n2,2,3\n2,3\n4,2,3\n", refusal: []string{"line 4 has 2 cells", "a name and the header's 2"}},
		"a late row without name":   {text: "y,x\n" + numbered("r%d,2,3\n", 2000) + "2,3\n", refusal: []string{"line 2002 has 2 cells"}},
	})
}
