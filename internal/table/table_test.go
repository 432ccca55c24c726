package table

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
)

// contents is all that a fit sees of a table. Each row is y and then the terms.
type contents struct {
	Terms []string
	Rows  [][]float64
}

func (c *contents) add(rows bootpath.Rows) {
	for i, y := range rows.Y {
		row := []float64{y}
		if rows.X != nil {
			row = append(row, mat.Row(nil, i, rows.X)...)
		}
		c.Rows = append(c.Rows, row)
	}
}

// loadSample returns the rows of the first outcome.
func loadSample(t *testing.T, in io.Reader, spec Spec) (*Sample, error) {
	table, err := Load(t.Context(), in, spec)
	if err != nil {
		return nil, err
	}
	t.Cleanup(table.Close)
	return table.Sample(0)
}

func (c *contents) Room() int64  { return math.MaxInt64 }
func (c *contents) Passed(int64) {}
func (c *contents) Rest() error  { return nil }

func (c *contents) Recode(_ int, d *Design) error {
	c.Terms = d.Terms()
	return nil
}

func (c *contents) Add(_ int, rows bootpath.Rows) error {
	c.add(rows)
	return nil
}

func load(t *testing.T, in io.Reader, spec Spec) (c contents, err error) {
	table, err := loadSample(t, in, spec)
	if err != nil {
		return c, err
	}
	c.Terms = table.Design.Terms()
	var rows bootpath.Rows
	n, _ := table.Dims()
	for from := 0; from < n; from += 777 {
		if err := table.ReadRows(&rows, from, min(n, from+777)); err != nil {
			return c, err
		}
		c.add(rows)
	}
	return c, nil
}

func feed(t *testing.T, in io.Reader, spec Spec) (c contents, err error) {
	f, err := OpenFeed(t.Context(), in, spec, Start{LevelRows: 1 << 20, WantedAt: 1 << 20})
	if err != nil {
		return c, err
	}
	defer f.Close()
	c.Terms = f.Designs()[0].Terms()
	err = f.Each(&c, nil)
	return c, err
}

// eachWay reads text as a table and as a feed, at once and from a pipe that gives single bytes.
func eachWay(t *testing.T, text string, spec Spec, check func(contents, error)) {
	for _, read := range []func(*testing.T, io.Reader, Spec) (contents, error){load, feed} {
		check(read(t, strings.NewReader(text), spec))
		if len(text) < 2000 {
			check(read(t, iotest.OneByteReader(strings.NewReader(text)), spec))
		}
	}
}

const plainFile = "y,size,town\n1.5,-20,Oak\n2.25,3,Ash Hill\n-0.5,1000,Oak\n"

func zipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b.String()
}

func savedForms() map[string]string {
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(plainFile) }
	return map[string]string{
		"plain":              plainFile,
		"gzip":               zipped(plainFile),
		"byte order mark":    "\ufeff" + plainFile,
		"UTF-16":             testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plainFile)),
		"CRLF":               with("\n", "\r\n"),
		"CR":                 with("\n", "\r"),
		"no last line feed":  strings.TrimSpace(plainFile),
		"semicolons":         with(",", ";"),
		"decimal commas":     with(",", ";", ".", ","),
		"tabs":               with(",", "\t"),
		"bars":               with(",", "|"),
		"padding":            with(",", " , ", "\n", " \n"),
		"aligned by spaces":  with(",", "   ", "Ash Hill", `"Ash Hill"`),
		"all quoted":         strings.TrimSuffix(`"`+with(",", `","`, "\n", "\"\n\""), `"`),
		"empty rows":         with("\n", "\n\n,,\n  \n"),
		"trailing delimiter": with("\n", ",\n"),
		"title":              "Sales, by town\nsep=,\n\n" + plainFile,
		"name in other case": "Sales\n" + with("y,", "Y,"),
		"row names":          "\"\"," + strings.TrimSuffix(with("\n", "\n7,"), "7,"),
		"short header":       strings.NewReplacer("\n1", "\na,1", "\n2", "\nb,2", "\n-", "\nc,-").Replace(plainFile),
		"other spellings":    with("1000", "1e3", "-20", "\u221220", ",3,", ",+3.,", "-0.5", "-.5"),
		"missing cells":      with("town\n", "town\nNA,1,Elm\n1,,Elm\n1,NaN,Elm\n1,2,\n1,2,NA\n1,\"NA\",Elm\n"),
	}
}

func TestSavedFormsReadAlike(t *testing.T) {
	want := contents{[]string{"size", "town=Oak"}, [][]float64{{1.5, -20, 1}, {2.25, 3, 0}, {-0.5, 1000, 1}}}
	for name, text := range savedForms() {
		t.Run(name, func(t *testing.T) {
			eachWay(t, text, Spec{Y: "y"}, func(got contents, err error) {
				if err != nil || !reflect.DeepEqual(got, want) {
					t.Fatalf("got %v, %v; want %v", got, err, want)
				}
			})
		})
	}
}

func TestSpecShapesTheTerms(t *testing.T) {
	const text = "y,a,b,w\nno,2,p,1\nyes,10,\"q, \"\"r\"\"\",1\nno,2,5\" nail,1\nyes,7,z,0\n"
	for name, c := range map[string]struct {
		spec Spec
		want contents
	}{
		"quotes, and a level of zero weight": {Spec{X: []string{"b"}}, contents{[]string{"b=p", `b=q, "r"`}, [][]float64{{0, 1, 0}, {1, 0, 1}, {0, 0, 0}}}},
		"factor in byte order":               {Spec{X: []string{"a"}, Factors: []string{"a"}}, contents{[]string{"a=2"}, [][]float64{{0, 1}, {1, 0}, {0, 1}}}},
		"a name in other case":               {Spec{X: []string{"A"}}, contents{[]string{"A"}, [][]float64{{0, 2}, {1, 10}, {0, 2}}}},
		"no intercept": {Spec{X: []string{"a"}, Factors: []string{"a"}, NoIntercept: true},
			contents{[]string{"a=10", "a=2"}, [][]float64{{0, 0, 1}, {1, 1, 0}, {0, 0, 1}}}},
		"declared levels": {Spec{X: []string{"a"}, Levels: map[string][]string{"a": {"2", "3", "10"}, "y": {"yes", "no"}}},
			contents{[]string{"a=3", "a=10"}, [][]float64{{1, 0, 0}, {0, 0, 1}, {1, 0, 0}}}},
		"a number that means missing": {Spec{X: []string{"a"}, Missing: []string{"10"}, Levels: map[string][]string{"y": {"no", "yes"}}},
			contents{[]string{"a"}, [][]float64{{0, 2}, {0, 2}}}},
	} {
		c.spec.Y, c.spec.Weights = "y", "w"
		eachWay(t, text, c.spec, func(got contents, err error) {
			if err != nil || !reflect.DeepEqual(got, c.want) {
				t.Errorf("%s: got %v, %v; want %v", name, got, err, c.want)
			}
		})
	}
}

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestRefusalsNameTheirCause(t *testing.T) {
	many := strings.Repeat("1,2\n", 100_000)
	for name, c := range map[string]struct{ text, want string }{
		"late stray word":     {"y,x\n" + many + "1,171cm\n", `line 100002, column "x": "171cm" is not a number`},
		"early stray word":    {"y,x\n1,?\n" + many, `line 2, column "x": "?"`},
		"words sorted first":  {"y,x\n" + strings.Repeat("1,?\n", 2000) + many, `line 2, column "x": "?"`},
		"after a line break":  {"y,x,\"a\nnote\"\n1,2,\"b\n\nc\"\n1,2,d\n1,x,d\n", `line 7, column "x"`},
		"Go's syntax":         {"y,x\n1,2\n1,3\n1,0x1p2\n", `"0x1p2" is not a number`},
		"money":               {"y,x\n1,$5\n2,$6\n", `"$5" is not a number`},
		"thousands":           {"y,x\n1,\"1,234\"\n2,\"2,500\"\n", `"1,234" is not a number`},
		"mark in doubt":       {"y;x\n1;1.234\n2;17\n", "give --decimal"},
		"two marks":           {"y;x\n1,5;2,5\n2;1.5\n", `line 3, column "x": "1.5"`},
		"units":               {"y,x\n" + numbered("1,%d kg\n", 50), `"0 kg" is a number with a unit`},
		"names":               {"y,x\n" + numbered("1,id%d\n", 50), "50 different texts in 50 rows"},
		"too many levels":     {"y,x\n" + numbered("1,id%d\n", 5000), "limit of 4096 levels"},
		"too many columns":    {"y" + numbered(",x%d", 5000) + "\n", "the limit is 4096"},
		"too many cells":      {"y" + strings.Repeat(",", maxRowCells) + "x\n", "more cells than the limit"},
		"long level":          {"y,x\n1," + strings.Repeat("z", 2000), "limit of 1024 bytes"},
		"long line":           {"y,x\n1,2\n1," + strings.Repeat("z", maxLineBytes) + "\n", "line 3 is longer than the limit"},
		"third label":         {"y,x\na,1\nb,1\na,1\nc,1\nb,1\n", `line 5, column "y": "c" is one of 3 values`},
		"one label":           {"y,x\na,1\na,2\n", `only the value "a"`},
		"short row":           {"y,x\n1,2\n3\n", "line 3 has 1 cells, and the header has 2"},
		"long row":            {"y,x\n1,2\n3,4,5\n", "line 3 has 3 cells"},
		"open quote":          {"y,x\n1,a\n2,\"b\n3,c\n", "line 3 opens a quote"},
		"two stray quotes":    {"y,x\n1,a\n2,\"b\n3,\"c\n", `line 3, column "x"`},
		"totals":              {"x,y\na,1\nb,2\nTotal,3\n\n", "looks like a sum"},
		"Latin-1":             {"y,x\n1,caf\xe9\n", "not UTF-8"},
		"cut gzip":            {zipped("y,x\n" + many)[:200], "unexpected EOF"},
		"binary":              {"PK\x03\x04\x00\x00\n", "not text"},
		"empty":               {"", "empty"},
		"header only":         {"y,x\n", "no rows"},
		"empty column":        {"y,x\n1,\n2,\n", `column "x" is missing in 2 of 2 rows`},
		"repeated name":       {"y,x,x\n1,2,3\n", `more than one column called "x"`},
		"two in other case":   {"Y,size,Y\n1,2,3\n", `more than one column called "Y"`},
		"terminal's commands": {"y,x\n1,2\n1,3\n1,\x1b[2J\n", `"\x1b[2J"`},
	} {
		t.Run(name, func(t *testing.T) {
			eachWay(t, c.text, Spec{Y: "y"}, func(_ contents, err error) {
				if err == nil || !strings.Contains(err.Error(), c.want) {
					t.Fatalf("got %v, want %s", err, c.want)
				}
			})
		})
	}
}

func TestLookalikeLevelsAreReported(t *testing.T) {
	for text, want := range map[string]int{"Oak\n2,oak.": 1, "a b\n2,a\u00a0b": 1, "\u00e9\n2,e\u0301": 0, "\ufb01\n2,fi": 1, "A+\n2,A-": 0} {
		notes := 0
		_, err := load(t, strings.NewReader("y,x\n1,"+text), Spec{Y: "y", Note: func(string) { notes++ }})
		if err != nil || notes != want {
			t.Errorf("%q: %d notes, %v; want %d", text, notes, err, want)
		}
	}
}

func TestSpilledRowsComeBackAndLeaveNoFile(t *testing.T) {
	defer func(old int) { spoolBytes = old }(spoolBytes)
	spoolBytes = 1000
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	t.Setenv("TMP", folder)

	// The first chunks have no complete row, quoted line breaks straddle chunks, and the baseline comes last.
	text := "y,x,g,note\n" + strings.Repeat("1,,a,none\n", 40_000) + numbered("%[1]d,-%[1]d.5,m,\"a\nb\"\n", 50_000) + "7,8,b,\n"
	want := contents{Terms: []string{"x", "g=m"}}
	for i := range 50_000 {
		want.Rows = append(want.Rows, []float64{float64(i), -float64(i) - 0.5, 1})
	}
	want.Rows = append(want.Rows, []float64{7, 8, 0})
	spec := Spec{Y: "y", X: []string{"x", "g"}}
	eachWay(t, text, spec, func(got contents, err error) {
		if err != nil || !slices.Equal(got.Terms, want.Terms) || !slices.EqualFunc(got.Rows, want.Rows, slices.Equal) {
			t.Fatalf("got %d rows of %v, %v", len(got.Rows), got.Terms, err)
		}
	})

	table := testkit.Must(Load(t.Context(), strings.NewReader(text), spec))
	sample := testkit.Must(table.Sample(0))
	located := sample.Locate(&bootpath.DataError{Row: 50_000, Column: "Y", Feature: -1, Value: 7, Err: bootpath.ErrOutcome})
	if !strings.HasPrefix(located.Error(), `line 140002, column "y" is 7`) || sample.x.file == nil || sample.Counts != (Counts{Read: 90_001, Missing: 40_000}) {
		t.Errorf("got %v, file %v, %+v", located, sample.x.file, sample.Counts)
	}
	table.Close()
	if _, err := load(t, strings.NewReader(text+"1,oops,m,\n"), spec); err == nil {
		t.Error("a stray word passed")
	}
	if left := testkit.Must(os.ReadDir(folder)); len(left) > 0 {
		t.Errorf("left %v behind", left)
	}
}
