package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"flag"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sgdboot/sgdboot/internal/testkit"
)

// A series is a number of runs on one checkpoint.
type series struct {
	t                   *testing.T
	header, flags, path string
}

func newSeries(t *testing.T, header, flags string) series {
	return series{t, header, streamFlags + flags, filepath.Join(t.TempDir(), "state")}
}

func (s series) send(rows []string, more ...string) outcome {
	return fit(s.t, file(s.header, rows), s.flags, append(more, "--checkpoint", s.path)...)
}

// want checks that a run printed the bits and the counts of one run over rows.
func (s series) want(got outcome, rows []string, notes ...string) {
	s.t.Helper()
	if want := fit(s.t, file(s.header, rows), s.flags); got.out != want.out || want.status != 0 {
		s.t.Errorf("got %+v\nwant %+v", got, want)
	}
	for _, note := range notes {
		if !strings.Contains(got.err, note) {
			s.t.Errorf("%q does not mention %q", got.err, note)
		}
	}
}

func (s series) wantRefusal(rows []string, cause string) {
	s.t.Helper()
	before := testkit.Must(os.ReadFile(s.path))
	s.send(rows, "--checkpoint-every=0s").wantFailure(s.t, cause, "nothing was added", "--new-rows")
	if !bytes.Equal(before, testkit.Must(os.ReadFile(s.path))) {
		s.t.Error("a refused run changed the checkpoint")
	}
}

func gzipText(t *testing.T, text string) string {
	var zipped strings.Builder
	w := gzip.NewWriter(&zipped)
	if _, err := io.WriteString(w, text); cmp.Or(err, w.Close()) != nil {
		t.Fatal("cannot compress")
	}
	return zipped.String()
}

func TestInputsThatComeAgainCountOnce(t *testing.T) {
	rows, cat := withGaps(sales(6000)), slices.Concat[[]string]
	a, b, c := rows[:2000], rows[2000:4001], rows[4001:]
	for name, test := range map[string]struct {
		inputs [][]string
		want   []string
		note   string
	}{
		"the same":              {[][]string{a, a}, a, "starts with 2000 rows that the checkpoint already holds"},
		"another":               {[][]string{a, b}, cat(a, b), "already holds 1800 rows, of 2000 that were read"},
		"grown":                 {[][]string{a, rows}, rows, "starts with 2000 rows"},
		"the first of two":      {[][]string{a, b, a}, cat(a, b), "starts with 2000 rows"},
		"the second of two":     {[][]string{a, b, b}, cat(a, b), "starts with 2001 rows"},
		"the first, grown":      {[][]string{a, b, cat(a, c)}, rows, "starts with 2000 rows"},
		"both":                  {[][]string{a, b, rows}, rows, "starts with 4001 rows"},
		"both, turned round":    {[][]string{a, b, cat(b, a, c)}, rows, "starts with 4001 rows"},
		"the growth alone":      {[][]string{a, cat(a, b), b}, cat(a, b), "starts with 2001 rows"},
		"as before it grew":     {[][]string{a, rows, a}, rows, "starts with 2000 rows"},
		"grown by single rows":  {[][]string{a, rows[:2001], rows[:2002], rows}, rows, "starts with 2002 rows"},
		"grown by missing rows": {[][]string{a[:1999], a, a, rows}, rows, "starts with 2000 rows"},
		"grown by itself":       {[][]string{a, cat(a, a)}, cat(a, a), "starts with 2000 rows"},
		"periodic":              {[][]string{a, cat(a, a[:500]), cat(a, a, a)}, cat(a, a, a), "starts with 2500 rows"},
		"ten rows":              {[][]string{a, c[:11], c[:11]}, cat(a, c[:11]), "starts with 11 rows"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSeries(t, salesHeader, "")
			var last outcome
			for _, input := range test.inputs {
				last = s.send(input)
				last.last(t)
			}
			s.want(last, test.want, test.note)
			s.want(s.send(nil), test.want)
		})
	}
}

const panelHeader = "y,x,shop,w,o,id"

// panel has every role, and only numbers that all machines compute alike. Its first level is not the baseline.
func panel(n int) []string {
	return withPanelGaps(lines(n, func(i int, r *rand.Rand) []any {
		x := r.IntN(100)
		return []any{2*x + r.IntN(50), x, "cab"[i%3 : i%3+1], r.IntN(4), r.IntN(3), r.IntN(400)}
	}))
}

func withPanelGaps(rows []string) []string {
	for i := 6; i < len(rows); i += 7 {
		rows[i] = "1,,a,1,0,1\n"
	}
	return rows
}

const panelFlags = "--weights w --offset o --cluster id"

func TestInputIsRecognisedByItsValues(t *testing.T) {
	rows := panel(4000)
	text := file(panelHeader, rows)
	for name, in := range map[string]io.Reader{
		"gzip":            strings.NewReader(gzipText(t, text)),
		"CRLF and quotes": strings.NewReader(strings.NewReplacer("\n", "\r\n", ",a,", `,"a",`).Replace(text)),
		"a slow pipe":     iotest.OneByteReader(strings.NewReader(text)),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSeries(t, panelHeader, panelFlags)
			s.send(rows[:2500]).last(t)
			s.want(sgdboot(t, in, "fit - --paths 255 --format json "+s.flags, "--checkpoint", s.path), rows, "starts with 2500 rows")
		})
	}
	s := newSeries(t, panelHeader, panelFlags)
	s.send(rows).last(t)
	s.want(s.send(slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return strings.Contains(row, ",,") })), rows, "skipped")
}

func TestEditedOrShorterInputIsRefused(t *testing.T) {
	s, rows := newSeries(t, panelHeader, panelFlags), panel(3000)
	rows[1999] = "1,1,a,1,1,1\n"
	s.send(rows[:2000]).last(t)
	for _, edit := range []string{"2,1,a,1,1,1", "1,2,a,1,1,1", "1,1,b,1,1,1", "1,1,a,2,1,1", "1,1,a,1,2,1", "1,1,a,1,1,2"} {
		s.wantRefusal(slices.Concat(rows[:1999], []string{edit + "\n"}, rows[2000:]), "differs from it")
	}
	s.wantRefusal(slices.Concat(rows[:30], rows[2000:]), "differs from it")
	s.wantRefusal(rows[:1500], "is shorter")
	s.wantRefusal(rows[:5], "is shorter")
	s.want(s.send(rows[:1500], "--new-rows"), slices.Concat(rows[:2000], rows[:1500]))
}

func TestRowsThatAgreeByChanceAreNotLost(t *testing.T) {
	coins := lines(4000, func(_ int, r *rand.Rand) []any { return []any{r.IntN(2), r.IntN(2)} })
	a, b := coins[:2000], coins[2000:]
	for _, shared := range []int{1, 5, 12} {
		s, next := newSeries(t, "y,x", ""), slices.Concat(a[:shared], b)
		s.send(a).last(t)
		in := iotest.OneByteReader(strings.NewReader(file("y,x", next)))
		s.want(sgdboot(t, in, "fit - --paths 255 --format json "+s.flags, "--checkpoint", s.path), slices.Concat(a, next), "by chance")
		s.want(s.send(next), slices.Concat(a, next), "skipped")
		s.want(s.send(a), slices.Concat(a, next), "skipped")
	}

	// Rare events give long runs of equal rows, which are held up to a limit.
	zeros := slices.Repeat([]string{"0,0\n"}, 70_000)
	s := newSeries(t, "y,x", "")
	s.send(a).last(t)
	s.send(slices.Concat(zeros, a), "--new-rows")
	s.wantRefusal(slices.Concat(zeros, b), "differs from it")
	if o := s.send(slices.Concat(zeros[:3000], b)); !strings.Contains(o.err, "holds 79000 rows") {
		t.Errorf("got %+v", o)
	}

	// Three rows of coins may be a batch that is sent again, or another one.
	s, few := newSeries(t, "y,x", ""), []string{"7,0\n", "1,1\n", "0,1\n"}
	s.send(a).last(t)
	s.send(few).last(t)
	s.wantRefusal(few, "rule out chance")
	s.wantRefusal(slices.Concat(few, b), "rule out chance")
	s.want(s.send(slices.Concat(few, b), "--new-rows"), slices.Concat(a, few, few, b))
	s.want(s.send(slices.Concat(few, b)), slices.Concat(a, few, few, b), "starts with 2003 rows")
}

func TestRepeatingInputIsMatchedInItsOwnOrder(t *testing.T) {
	s, period := newSeries(t, salesHeader, ""), sales(1500)
	rows := slices.Repeat(period, 4)
	for _, n := range []int{3000, 3700, 6000} {
		s.want(s.send(rows[:n]), rows[:n])
	}
}

func TestErrorInARowThatWasHeldNamesItsLine(t *testing.T) {
	s, rows := newSeries(t, salesHeader, ""), sales(1500)
	s.send(rows).last(t)
	s.send(append(rows, "1,1,a\n", "1,Inf,a\n")).wantFailure(t, "line 1503", "still holds 1500 rows")
}

func TestSignalAmongStoredRowsAddsNothing(t *testing.T) {
	s, rows := newSeries(t, salesHeader, ""), sales(3000)
	s.send(rows).last(t)
	in := io.MultiReader(strings.NewReader(file(salesHeader, rows[:2000])), iotest.ErrReader(context.Canceled))
	s.want(sgdboot(t, in, "fit - --paths 255 --format json "+s.flags, "--checkpoint", s.path), rows, "none of its 2000 rows was added")
}

func TestSkippingKeepsMemoryFlat(t *testing.T) {
	if testing.Short() {
		t.Skip("reads two million rows")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // More cores hold more chunks.
	s, body := newSeries(t, salesHeader, ""), strings.Join(sales(20_000), "")
	for range 2 {
		var early, late gauge
		parts := []io.Reader{strings.NewReader(salesHeader + "\n")}
		for i := range 50 {
			if parts = append(parts, strings.NewReader(body)); i == 5 {
				parts = append(parts, &early)
			}
		}
		r := sgdboot(t, io.MultiReader(append(parts, &late)...), "fit - --paths 63 --format json "+s.flags, "--checkpoint", s.path).last(t)
		// Holding the rows would add 28 MB.
		if r.N != 1_000_000 || late.heap > early.heap+6<<20 {
			t.Errorf("the heap went from %d to %d bytes in %d rows", early.heap, late.heap, r.N)
		}
	}
}

// copyOf starts a series from a stored checkpoint.
func (s series) copyOf(golden string) series {
	if err := os.WriteFile(s.path, testkit.Must(os.ReadFile(golden)), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return s
}

func TestRowsAfterFormat1AreRecognised(t *testing.T) {
	s := newSeries(t, salesHeader, "").copyOf("testdata/format1.checkpoint")
	for range 2 {
		if o := s.send(sales(3000)[1500:]); o.last(t).N != 3000 || !strings.Contains(o.err, "1500 of its rows were stored in format 1") {
			t.Errorf("got %+v", o)
		}
	}
}

var writeGolden = flag.Bool("write-golden", false, "write testdata/format2.checkpoint, which must not change once it is released")

func TestCheckpointOfFormat2RecognisesItsRows(t *testing.T) {
	const golden = "testdata/format2.checkpoint"
	s, rows := newSeries(t, panelHeader, panelFlags), panel(4000)
	if *writeGolden {
		s.send(rows[:2000]).last(t)
		s.send(rows[:2500]).last(t)
		if err := os.WriteFile(golden, testkit.Must(os.ReadFile(s.path)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	o, want := s.copyOf(golden).send(rows), fit(t, file(panelHeader, rows), s.flags).last(t)
	got := o.last(t)
	if got.N != want.N || got.Read != 4000 || !strings.Contains(o.err, "starts with 2500 rows") {
		t.Fatalf("got %+v, want %+v", o, want)
	}
	for j, term := range want.Terms {
		// Another back end rounds differently, in 32 bits.
		if !testkit.Near(got.Terms[j].Estimate, term.Estimate, 1e-3*term.SE) || !testkit.Near(got.Terms[j].SE, term.SE, 1e-3*term.SE) {
			t.Errorf("got %+v, want %+v", got.Terms[j], term)
		}
	}
}
