package main

import (
	"bytes"
	"io"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

const streamFlags = "--model linear --y y --stream --warmup 1000 "

func TestStreamPrintsInterimResultsAndEndsAtTheExactFit(t *testing.T) {
	text, plot := file(salesHeader, sales(7000)), filepath.Join(t.TempDir(), "history.svg")
	all := fit(t, text, streamFlags+"--every 2000 --interval normal --plot", plot).reports(t)
	var rows []int64
	for i, r := range all {
		if rows = append(rows, r.N); r.Interim != (i < 3) {
			t.Errorf("report %d: interim is %v", i, r.Interim)
		}
	}
	if !slices.Equal(rows, []int64{2000, 4000, 6000, 7000}) {
		t.Fatalf("results at %v rows", rows)
	}
	if quiet := fit(t, text, streamFlags).last(t); !slices.Equal(quiet.Terms, all[3].Terms) {
		t.Errorf("looking changed the result from %v to %v", quiet.Terms, all[3].Terms)
	}
	for j, want := range fit(t, text, "--model linear --y y").last(t).Terms {
		if got := all[3].Terms[j]; got.Name != want.Name || !testkit.Near(got.Estimate, want.Estimate, 0.01*want.SE) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	if labels := plotLabels(t, plot); !slices.Contains(labels, "shop=c") || !slices.Contains(labels, "Rows; 95% band") {
		t.Errorf("got the labels %q", labels)
	}
}

func TestResumingEqualsOneRun(t *testing.T) {
	rows := append([]string{"NA,1,a\n"}, sales(5000)...)
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		flags, path := streamFlags+"--backend "+b.Name(), filepath.Join(t.TempDir(), "state")
		fit(t, file(salesHeader, rows[:2346]), flags, "--checkpoint", path).last(t)
		fit(t, salesHeader, flags, "--checkpoint", path).last(t)
		resumed := fit(t, file(salesHeader, rows[2346:]), flags, "--checkpoint", path)
		if whole := fit(t, file(salesHeader, rows), flags); resumed.out != whole.out || !strings.Contains(resumed.err, "already holds 2345 rows") {
			t.Errorf("resumed: %+v\nwhole: %+v", resumed, whole)
		}
	})
}

// The golden file holds the first 1500 of these rows. It is never written again.
func TestCheckpointOfFormat1Resumes(t *testing.T) {
	rows, path := sales(3000), filepath.Join(t.TempDir(), "state")
	if err := os.WriteFile(path, testkit.Must(os.ReadFile("testdata/format1.checkpoint")), 0o600); err != nil {
		t.Fatal(err)
	}
	// These are what the release of format 1 gave for the file alone.
	estimates := []float64{1.0613593104490198, 1.9776580643031934, 0.9187338112288634, 1.8963171770300933}
	errs := []float64{0.0391999850063228, 0.024009715317011314, 0.05841573960122873, 0.057710964330369534}
	atOnce, half := fit(t, salesHeader, streamFlags, "--checkpoint", path).last(t), fit(t, file(salesHeader, rows[:1500]), streamFlags).last(t)
	got, want := fit(t, file(salesHeader, rows[1500:]), streamFlags, "--checkpoint", path).last(t), fit(t, file(salesHeader, rows), streamFlags).last(t)
	if atOnce.N != 1500 || got.N != 3000 || got.Read != 3000 || !slices.Equal(names(got), names(want)) {
		t.Fatalf("got %+v and then %+v, want %+v", atOnce, got, want)
	}
	for j, term := range want.Terms {
		// The 220 rows that waited for a block now count exactly, and not through the paths. This is twice their Monte Carlo error.
		first := atOnce.Terms[j]
		if !testkit.Near(first.Estimate, estimates[j], 1e-9*errs[j]) || !testkit.Near(first.SE, errs[j], 0.045*errs[j]) {
			t.Errorf("got %+v at once, want %v ± %v", first, estimates[j], errs[j])
		}
		// The stored half of the variance keeps the Monte Carlo error that it had, and the other half adds none.
		// A linear stream is within half a percent of a table.
		se := term.SE * math.Hypot(1, first.SE/half.Terms[j].SE) / math.Sqrt2
		if !testkit.Near(got.Terms[j].Estimate, term.Estimate, 1e-9*se) || !testkit.Near(got.Terms[j].SE, se, 0.005*se) {
			t.Errorf("got %+v, want %v ± %v", got.Terms[j], term.Estimate, se)
		}
	}
}

func TestCheckpointRefusesOtherSettingsAndDamage(t *testing.T) {
	text, path := file(salesHeader, sales(1500)), filepath.Join(t.TempDir(), "state")
	fit(t, text, streamFlags+"--checkpoint", path).last(t)
	saved := testkit.Must(os.ReadFile(path))
	for flags, word := range map[string]string{"--x x": "other columns", "--cluster shop --x x,shop": "other columns", "--levels shop=c,b,a": "other levels",
		"--factor x": "other levels", "--model huber": "other settings", "--seed 1": "other settings", "--no-intercept": "other settings",
		"--y y,x": "other columns"} {
		fit(t, text, streamFlags+flags, "--checkpoint", path).wantFailure(t, word)
	}
	fit(t, salesHeader+"\n1,oops,z\n", streamFlags, "--checkpoint", path).wantFailure(t, "not a number", "still holds 1500 rows")
	if !bytes.Equal(saved, testkit.Must(os.ReadFile(path))) {
		t.Error("a refused run changed the checkpoint")
	}
	for _, damaged := range [][]byte{nil, saved[:30], saved[:len(saved)-1], bytes.Replace(saved, []byte(`"b"`), []byte(`"B"`), 1), []byte(text)} {
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		fit(t, text, streamFlags, "--checkpoint", path).wantFailure(t, "checkpoint")
	}
}

// A gauge is an empty input that notes the live heap when it is reached.
type gauge struct{ heap uint64 }

func (g *gauge) Read([]byte) (int, error) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	g.heap = stats.HeapAlloc
	return 0, io.EOF
}

func TestStreamMemoryIsFlat(t *testing.T) {
	if testing.Short() {
		t.Skip("reads two million rows")
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2)) // more cores hold more chunks
	var early, late gauge
	body, parts := strings.Join(sales(20_000), ""), []io.Reader{strings.NewReader(salesHeader + "\n")}
	for i := range 100 {
		if parts = append(parts, strings.NewReader(body)); i == 10 {
			parts = append(parts, &early)
		}
	}
	r := sgdboot(t, io.MultiReader(append(parts, &late)...), "fit - --paths 63 --format json "+streamFlags).last(t)
	// Keeping one number a row would add 14 MB.
	if r.N != 2_000_000 || late.heap > early.heap+6<<20 {
		t.Errorf("the heap went from %d to %d bytes in %d rows", early.heap, late.heap, r.N)
	}
}
