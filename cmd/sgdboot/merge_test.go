package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gofrs/flock"

	"github.com/sgdboot/sgdboot/internal/testkit"
)

func merge(t *testing.T, args ...string) outcome {
	return sgdboot(t, nil, "merge --format json", args...)
}

// replica returns the checkpoint of one run.
func replica(t *testing.T, header string, rows []string, flags string) string {
	t.Helper()
	s := newSeries(t, header, flags)
	s.send(rows).last(t)
	return s.path
}

func TestMergeOfOtherPeriodsMatchesTheTable(t *testing.T) {
	rows := periods(7500)
	for flags, tableFlags := range map[string]string{"": "", "--no-intercept": "--no-intercept", "--levels arm=d,c,b,a": "--levels arm=d,c,b,a"} {
		t.Run(flags, func(t *testing.T) {
			got := merge(t, replica(t, periodsHeader, rows[4500:], flags), replica(t, periodsHeader, rows[:1500], flags), replica(t, periodsHeader, rows[1500:4500], flags))
			wantSameFit(t, got.last(t), fit(t, file(periodsHeader, rows), "--model linear --y y "+tableFlags).last(t))
		})
	}
}

func TestMergedCheckpointGoesOn(t *testing.T) {
	const flags = metricsFlags + "--y a,b,won"
	s, rows := newSeries(t, metricsHeader, flags), metrics(8000)
	first, second := replica(t, s.header, rows[:2000], flags), newSeries(t, s.header, flags)
	second.send(rows[2000:4000]).last(t)
	merge(t, first, second.path, "--checkpoint", s.path).last(t)

	// The replica grows, and is merged again over the earlier sum while it holds its lock.
	second.send(rows[2000:4003]).last(t)
	lock := flock.New(filepath.Join(filepath.Dir(second.path), ".state.lock"))
	testkit.Must(lock.TryLock())
	defer func() { _ = lock.Close() }()
	merge(t, first, "--checkpoint", second.path).wantFailure(t, "in use")
	merged := merge(t, first, second.path, "--checkpoint", s.path)
	if again := s.send(nil); again.out != merged.out || merged.status != 0 {
		t.Errorf("merged: %+v\nloaded: %+v", merged, again)
	}
	o := s.send(rows)
	o.wantNotes(t, "starts with 4003 rows")
	for k, want := range fit(t, file(s.header, rows), "--model linear "+flags).reports(t) {
		wantSameFit(t, o.reports(t)[k], want)
	}
}

func TestMergeRefusesWhatWouldGiveAWrongAnswer(t *testing.T) {
	rows := sales(6000)
	s := newSeries(t, salesHeader, "")
	s.send(rows[:1500]).last(t)
	older := newSeries(t, salesHeader, "").copyOf(s.path).path
	s.send(rows[:3000]).last(t)
	other := func(flags string) string { return replica(t, salesHeader, rows[3000:], flags) }
	for path, words := range map[string][]string{
		s.path:                                    {"the same checkpoint"},
		older:                                     {"same input"},
		replica(t, salesHeader, rows[:2000], ""):  {"same input"},
		other("--seed 3 --model huber"):           {"--model huber --seed 3", "--model linear --seed 0"},
		other("--penalty 2"):                      {"--penalty ridge:2"},
		other("--x shop"):                         {`x ["shop"]`},
		other("--y y,x"):                          {`y ["y" "x"]`},
		other("--no-intercept"):                   {"--no-intercept"},
		filepath.Join(t.TempDir(), "absent"):      {"absent", "does not exist"},
		"merge.go":                                {"not a checkpoint"},
		replica(t, salesHeader, numbered(99), ""): {`"shop" it has numbers`},
		replica(t, salesHeader, slices.DeleteFunc(sales(6000)[3000:], func(row string) bool { return strings.HasSuffix(row, "c\n") }),
			"--levels shop=a,b"): {"declared levels"},
	} {
		merge(t, s.path, path).wantFailure(t, words...)
	}

	for _, path := range []string{other(""), newSeries(t, "", "").copyOf("merge.go").path} {
		before := testkit.Must(os.ReadFile(path))
		if merge(t, s.path, "--checkpoint", path).wantFailure(t, path); !bytes.Equal(before, testkit.Must(os.ReadFile(path))) {
			t.Error("a merge replaced a file whose rows it lacks")
		}
	}
}

// numbered has the columns of sales, with numbers for shops.
func numbered(n int) (rows []string) {
	for _, row := range sales(n) {
		rows = append(rows, strings.NewReplacer("a", "1", "b", "2", "c", "3").Replace(row))
	}
	return rows
}

func TestMergeNeedsTheSameEventAndPenalisedBaseline(t *testing.T) {
	rows := periods(3000)
	merge(t, replica(t, periodsHeader, rows[:1500], "--penalty 1"), replica(t, periodsHeader, rows[1500:], "--penalty 1")).
		wantFailure(t, `"period"`, "baseline", "--levels")
	merge(t, replica(t, periodsHeader, rows[:1000], "--y arm --x x"), replica(t, periodsHeader, rows[1000:2000], "--y arm --x x --levels arm=d,b")).
		wantFailure(t, `"arm"`, `["d" "b"]`)
}

func TestMergeKeepsACheckpointWhoseRowsHaveNoHashes(t *testing.T) {
	out := newSeries(t, salesHeader, "").copyOf("testdata/format1.checkpoint").path
	merge(t, replica(t, salesHeader, sales(99), ""), "--checkpoint", out).wantFailure(t, "rows that the merged checkpoints lack")
}

func TestCheckpointOfFormat1MergesOnceResumed(t *testing.T) {
	s, rows := newSeries(t, salesHeader, "").copyOf("testdata/format1.checkpoint"), sales(4000)
	other := replica(t, salesHeader, rows[1500:], "")
	merge(t, s.path, other).wantFailure(t, "format 1", "resume it once")
	s.send(nil).last(t)
	wantSameFit(t, merge(t, s.path, other).last(t), fit(t, file(salesHeader, rows), "--model linear --y y").last(t))
}
