package table

import (
	"reflect"
	"strings"
	"testing"
)

func TestWithoutAnOutcomeEveryColumnIsANumber(t *testing.T) {
	want := contents{[]string{"a", "b"}, [][]float64{{0, 1.5, 2}, {0, 3, 4}}}
	for _, text := range []string{
		"a,b\n1.5,2\nNA,1\n3,4\n", "\na;b\n1,5;2\n3;4\n", "a b\n1.5 2\n3 4\n",
		"\"\",a,b\n1,1.5,2\n2,3,4\n", "a,b\n\"1\",1.5,2\n\"2\",3,4\n",
	} {
		if got, err := load(t, strings.NewReader(text), Spec{}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for _, c := range []struct {
		text string
		spec Spec
		want string
	}{
		{"1,2\n3,4\n", Spec{}, `line 1 has the number "1"`},
		{"a,b\n1,u\n2,v\n", Spec{}, `line 2, column "b": "u"`},
		{"a,b\n1,2\n", Spec{Factors: []string{"b"}}, "only numbers"},
	} {
		if _, err := load(t, strings.NewReader(c.text), c.spec); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
	}
}
