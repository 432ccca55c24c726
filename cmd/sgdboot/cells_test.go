package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sgdboot/sgdboot/internal/testkit"
)

func TestIntegerFlagsAreDecimal(t *testing.T) {
	if r := fit(t, file(salesHeader, sales(200)), "--model linear --y y --paths 0100 --seed 010").last(t); r.Paths != 100 || r.Seed != 10 {
		t.Errorf("got %d paths and the seed %d", r.Paths, r.Seed)
	}
}

// spelledRows cycles through the levels, and through 41 clusters of which the first has the given name.
func spelledRows(from, to int, levels []string, firstCluster string) (rows []string) {
	for i := from; i < to; i++ {
		cluster := fmt.Sprint("e\u0301", i%41)
		if i%41 == 0 {
			cluster = firstCluster
		}
		rows = append(rows, fmt.Sprintf("%d,%s,%s\n", i*i%103, levels[i%len(levels)], cluster))
	}
	return rows
}

func TestTheAdviceOnAmbiguousWordsWorks(t *testing.T) {
	text := file("y,g,site", spelledRows(0, 410, []string{"a", "b"}, `\N`))
	const flags = "--model linear --y y --cluster site "
	fit(t, text, flags).wantFailure(t, "line 2", "site", "--missing", "--levels")
	for advice, want := range map[string]int{`--missing \N`: 40, `--levels site=\N`: 41} {
		if r := fit(t, text, flags+advice).last(t); int(r.Clusters) != want || int(r.N) != 10*want {
			t.Errorf("%s: got %d rows in %d clusters", advice, r.N, r.Clusters)
		}
	}
}

func TestCheckpointKeepsWhichWordsAreReal(t *testing.T) {
	const header, flags = "y,g,site", streamFlags + "--cluster site "
	for name, c := range map[string]struct {
		level, declared string
		want            int
	}{
		"a declared NA stays a level":       {"NA", "--levels g=EU,NA", 2400},
		"a quoted NA declares no other one": {`"NA"`, "", 1800},
	} {
		path := filepath.Join(t.TempDir(), "state")
		fit(t, file(header, spelledRows(0, 1200, []string{"EU", c.level}, "NULL")), flags+"--levels site=NULL "+c.declared, "--checkpoint", path).last(t)
		r := fit(t, file(header, spelledRows(1200, 2400, []string{"EU", "NA"}, "NULL")), flags, "--checkpoint", path).last(t)
		if int(r.N) != c.want || r.Clusters != 41 {
			t.Errorf("%s: got %d rows in %d clusters, want %d in 41", name, r.N, r.Clusters, c.want)
		}
	}
}

// The golden file holds the first 1400 of these rows, as the first release read them. It is never written again.
func TestCheckpointOfFormat1KeepsItsSpellings(t *testing.T) {
	const header, flags = "y,cafe\u0301,site", streamFlags + "--cluster site "
	levels := []string{".", "NULL", "e\u0301", "\u00e9", "u\u0308", `"NA"`, "a"}
	path := filepath.Join(t.TempDir(), "state")
	if err := os.WriteFile(path, testkit.Must(os.ReadFile("testdata/spellings1.checkpoint")), 0o600); err != nil {
		t.Fatal(err)
	}
	o := fit(t, file(header, spelledRows(1400, 2100, levels, "N/A")), flags, "--checkpoint", path)
	if o.last(t); !strings.Contains(o.err, "earlier release") {
		t.Errorf("got the notes %q", o.err)
	}
	// The rules outlast a save by this release, and a stored level is known in its other form too.
	otherForm := slices.Replace(slices.Clone(levels), 4, 5, "\u00fc")
	got := fit(t, file(header, spelledRows(2100, 2800, otherForm, "N/A")), flags, "--checkpoint", path).last(t)

	wantNames := []string{"(Intercept)"}
	for _, level := range []string{"NULL", "a", "e\u0301", "u\u0308", "\u00e9"} {
		wantNames = append(wantNames, "cafe\u0301="+level)
	}
	if got.N != 2400 || got.Missing != 400 || got.Clusters != 41 || !slices.Equal(names(got), wantNames) {
		t.Fatalf("got %+v", got)
	}
	// These plain levels are in the same byte order.
	want := fit(t, file("y,g,site", spelledRows(0, 2800, []string{"0_", "1_", "3_", "5_", "4_", "", "2_"}, "first")), flags).last(t)
	for j, term := range want.Terms {
		if !testkit.Near(got.Terms[j].Estimate, term.Estimate, 1e-6*term.SE) {
			t.Errorf("got %+v, want %+v", got.Terms[j], term)
		}
	}
}
