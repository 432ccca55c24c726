package table

import (
	"slices"
	"strings"
	"testing"

	"github.com/sgdboot/sgdboot/internal/testkit"
)

const composed, decomposed = "\u00e9", "e\u0301"

func TestCanonicallyEqualTextIsTheSame(t *testing.T) {
	for _, forms := range [][2]string{{composed, decomposed}, {decomposed, composed}} {
		inFile, inFlag := forms[0], forms[1]
		text := "y,g\n1," + inFile + "\n2,a\n3," + inFlag + "\n"
		merged := oneTerm("g="+composed, []float64{1, 1}, []float64{2, 0}, []float64{3, 1})
		checkReadings(t, map[string]reading{
			"levels":         {text: text, want: merged},
			"declared":       {text: text, spec: Spec{Levels: levels("g", "a", inFlag)}, want: merged},
			"declared twice": {text: text, spec: Spec{Levels: levels("g", "a", inFlag, inFile)}, refusal: []string{"twice"}},
			"missing":        {text: text, spec: Spec{Missing: []string{inFlag}}, want: oneTerm("g=a", []float64{2, 1})},
			"feature":        {text: "y," + inFile + "\n1,2\n", spec: Spec{X: []string{inFlag}}, want: oneTerm(composed, []float64{1, 2})},
			"below a title":  {text: "a,b,c\n" + inFile + ",x\n1,2\n", spec: Spec{Y: inFlag}, want: oneTerm("x", []float64{1, 2})},
		})
		table := testkit.Must(loadSample(t, strings.NewReader("y,x,"+inFile+"\n1,2,3\n"), Spec{Y: "y"}))
		if found, err := table.Design.Find(inFlag); err != nil || !slices.Equal(found, []int{1}) {
			t.Errorf("%+q: found %v, %v", inFlag, found, err)
		}
	}
}

func TestTextThatIsUsedMustBeUTF8(t *testing.T) {
	const text = "y,x,gr\xf6\xdfe\n1,2,3\n"
	refusal := []string{"not UTF-8"}
	checkReadings(t, map[string]reading{
		"a feature by default": {text: text, refusal: refusal},
		"sought in UTF-8":      {text: text, spec: Spec{X: []string{"größe"}}, refusal: refusal},
		"a cluster":            {text: text, spec: Spec{Cluster: "gr\xf6\xdfe"}, refusal: refusal},
		"not used":             {text: text, spec: Spec{X: []string{"x"}}, want: oneTerm("x", []float64{1, 2})},
		"a declared level":     {text: "y,g\n1,a\n", spec: Spec{Levels: levels("g", "a", "caf\xe9")}, refusal: refusal},
		"beside the declared":  {text: "y,g\n1,caf\xe9\n", spec: Spec{Levels: levels("g", "a", "café")}, refusal: refusal},
	})
}
