package table

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
)

func TestShortDecimalsRoundAsStrconvDoes(t *testing.T) {
	random, quick := rand.New(rand.NewPCG(1, 2)), 0
	for range 200_000 {
		text := strconv.FormatFloat(random.NormFloat64()*math.Pow10(random.IntN(16)-4), 'f', random.IntN(16), 64)
		want, _ := strconv.ParseFloat(text, 64)
		if got, end, ok := shortDecimal([]byte(text+"\n"), 0, '.'); ok {
			if quick++; math.Float64bits(got) != math.Float64bits(want) || end != len(text) {
				t.Fatalf("%s: got %v, ending at %d", text, got, end)
			}
		}
	}
	if quick < 100_000 {
		t.Errorf("only %d numbers took the quick way", quick)
	}
}

// FuzzLoad checks that any bytes give an error or whole rows, and the same rows as a table and as a feed.
func FuzzLoad(f *testing.F) {
	for _, text := range savedForms() {
		f.Add([]byte(text), false)
	}
	f.Add([]byte("y,w,c,x\n1,2,a,\"\n\"\"\"\n0,0,b,5\"\n"), true)
	f.Fuzz(func(t *testing.T, data []byte, roles bool) {
		spec := Spec{Y: "y"}
		if roles {
			spec.Weights, spec.Cluster, spec.NoIntercept = "w", "c", true
		}
		got, err := load(t, bytes.NewReader(data), spec)
		fed, feedErr := feed(t, bytes.NewReader(data), spec)
		if (err == nil) != (feedErr == nil) || err == nil && !reflect.DeepEqual(got, fed) {
			t.Fatalf("table: %v, %v; feed: %v, %v", got, err, fed, feedErr)
		}
		for _, row := range got.Rows {
			if len(row) != 1+len(got.Terms) || strings.Contains(fmt.Sprint(row), "NaN") {
				t.Fatalf("row %v for terms %q", row, got.Terms)
			}
		}
		if len(data) < 200 {
			_, _ = load(t, iotest.OneByteReader(bytes.NewReader(data)), spec)
		}
	})
}

// FuzzCells checks the splitter against encoding/csv's writer.
func FuzzCells(f *testing.F) {
	f.Add("a,b", "say \"hi\"\nthere", "")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		var text bytes.Buffer
		if err := csv.NewWriter(&text).WriteAll([][]string{{a, b, c}}); err != nil {
			t.Fatal(err)
		}
		cells, end := (&dialect{delimiter: ','}).split(nil, text.Bytes(), 0)
		want := []string{strings.TrimSpace(a), strings.TrimSpace(b), strings.TrimSpace(c)}
		if fmt.Sprintf("%q", cells) != fmt.Sprintf("%q", want) || end != text.Len() || wholeRows(text.Bytes(), ",") != end {
			t.Fatalf("%q: got %q, ending at %d", text.Bytes(), cells, end)
		}
	})
}
