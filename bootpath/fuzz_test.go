package bootpath_test

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"slices"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

// resealed returns data with a right checksum in its last four bytes.
func resealed(data []byte) []byte {
	body := slices.Clone(data[:max(0, len(data)-4)])
	return binary.LittleEndian.AppendUint32(body, crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)))
}

// A stored form is too long for the fuzzer to mutate well, so the input is a
// list of edits to a valid one. An edit is an offset and eight bytes to put there.
const offsetBytes, editBytes = 4, 4 + 8

func edited(data, edits []byte) []byte {
	data = slices.Clone(data)
	for ; len(edits) >= editBytes; edits = edits[editBytes:] {
		// Numbers are aligned to the end of the body, but for those before a string.
		back := 4 + 8 + 8*int(binary.LittleEndian.Uint32(edits)>>1%uint32(len(data)/8)) + int(edits[0]&1)*int(edits[offsetBytes]%8)
		copy(data[len(data)-1-(back-1)%len(data):], edits[offsetBytes:editBytes])
	}
	return resealed(data)
}

// fuzzEdits runs use on edited forms of originals, which it gets by index.
func fuzzEdits(f *testing.F, originals [][]byte, use func(t *testing.T, which int, data []byte)) {
	for which := range originals {
		f.Add(uint8(which), []byte{})
		for i, word := range []uint64{0, 1, 1 << 40, math.Float64bits(-1), math.Float64bits(1e308), math.Float64bits(math.NaN())} {
			if !testing.Short() || i == which%6 {
				f.Add(uint8(which), binary.LittleEndian.AppendUint64([]byte{byte(40 * i), byte(which % 2), 0, 0}, word))
			}
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, edits []byte) {
		i := int(which) % len(originals)
		use(t, i, edited(originals[i], edits))
	})
}

// loaded reports whether err is nil, and requires any other to be of the documented kinds.
func loaded(t *testing.T, err error) bool {
	if err != nil && !errors.Is(err, bootpath.ErrMismatch) {
		wantError(t, err, bootpath.ErrCheckpoint)
	}
	return err == nil
}

// wantUsable accepts any error, but no result that holds NaN.
func wantUsable(t *testing.T, res *bootpath.Result, err error) {
	if err == nil && (slices.ContainsFunc(slices.Concat(res.Estimate, res.SE, res.P, res.TermDF, res.Replicates().RawMatrix().Data), math.IsNaN) || res.String() == "") {
		t.Errorf("got the result\n%v", res)
	}
}

// A fuzzCase is a stored form with the case that it came from.
type fuzzCase struct {
	goldenCase
	rows   bootpath.Rows
	stored []byte
	// A summary is of half of the rows. It has a warm start, and the summary of the other half.
	warmStart *bootpath.WarmStart
	otherHalf []byte
}

func storedForms(cases []fuzzCase) (originals [][]byte) {
	for _, c := range cases {
		originals = append(originals, c.stored)
	}
	return originals
}

// presentFuzzCases reach every part of the present format. Their tables are small
// enough for every row to be heavy and every cluster tracked, but for the one whose clusters are grouped.
func presentFuzzCases() []goldenCase {
	c := func(name string, model bootpath.Model, outcome string, options ...goldenOption) goldenCase {
		small := func(c *goldenCase) { c.cfg.Paths, c.cfg.Warmup = 10, 200 }
		return newGoldenCase(name, model, outcome, 260, 560, append(options, small)...)
	}
	few := func(c *goldenCase) { c.data.clusters = 5 }
	cases := []goldenCase{
		c("late column", models.Linear{}, "real", goldenLate(400)),
		c("tracked", models.Logistic{}, "0 or 1", few),
		c("quantile", models.Quantile{Tau: 0.6}, "real"),
		c("histogram", models.Huber{}, "real", goldenClusters),
		c("mixture", models.Mixture{Variance: 1}, "two groups", goldenStart),
		c("gradient", goldenBend, "real"),
		c("tracked gradient", goldenBend, "real", few),
		c("manual", models.Logistic{}, "0 or 1", goldenManual, few),
		c("self-tuned", models.Poisson{}, "count", goldenSelfTuned),
		c("grouped", models.Linear{}, "real", goldenAlike(8300), func(c *goldenCase) { c.stop, c.data.rows = 8500, 16800 }),
	}
	return cases[:shortOr(len(cases)-1, len(cases))]
}

// casesNamed picks some cases.
func casesNamed(cases []goldenCase, names ...string) []goldenCase {
	return slices.DeleteFunc(cases, func(c goldenCase) bool { return !slices.Contains(names, c.name) })
}

func checkpointFuzzCases(f testing.TB) (cases []fuzzCase) {
	add := func(c goldenCase, checkpoint []byte) {
		// A few hundred more rows bring the next solution of most streams.
		cases = append(cases, fuzzCase{goldenCase: c, rows: goldenSpan(c.data.generate(), c.stop, c.stop+300), stored: checkpoint})
	}
	for _, c := range presentFuzzCases() {
		add(c, checkpointOf(f, streamOf(f, c.model, goldenSpan(c.data.generate(), 0, c.stop), c.cfg)))
	}
	for _, c := range casesNamed(goldenStreams(), "warmup", "logistic", "late-column-held", "quantile", "component", "gradient", "long-batch", "manual-clusters") {
		old := readGolden[goldenRecord](f, goldenPath(1, "stream", c.name)).Checkpoint
		if add(c, old); c.name == "late-column-held" {
			add(c, checkpointOf(f, c.open(f, old))) // clusters that are known only by their paths
		}
	}
	return cases
}

func useCheckpoint(t *testing.T, c fuzzCase, data []byte) {
	s := testkit.Must(bootpath.NewStream(c.model, c.data.features, c.cfg))
	if !loaded(t, s.UnmarshalBinary(data)) {
		return
	}
	res, err := s.Result()
	if wantUsable(t, res, err); s.Update(c.rows) == nil {
		res, err = s.Result()
		wantUsable(t, res, err)
	}
}

func FuzzCheckpoint(f *testing.F) {
	cases := checkpointFuzzCases(f)
	fuzzEdits(f, storedForms(cases), func(t *testing.T, which int, data []byte) { useCheckpoint(t, cases[which], data) })
}

// shardFuzzCases returns the warm starts and the summaries of each case's first and last round.
func shardFuzzCases(f testing.TB) (warmStarts, summaries []fuzzCase) {
	add := func(c goldenCase, rounds ...goldenRound) {
		rows := c.data.generate()
		for _, round := range rounds {
			warmStarts = append(warmStarts, fuzzCase{goldenCase: c, rows: rows, stored: round.WarmStart})
			summaries = append(summaries, fuzzCase{c, rows, round.Shards[len(round.Shards)-1], c.openWarmStart(f, round.WarmStart), round.Shards[0]})
		}
	}
	for _, c := range presentFuzzCases() {
		if c.cfg.Manual == nil && c.cfg.Engine != bootpath.SGDEngine {
			rounds := c.recordShards(f).Rounds
			if add(c, rounds[0]); len(rounds) > 1 {
				add(c, rounds[len(rounds)-1])
			} else {
				// A large case records only the first half, so the second is the other.
				last := &summaries[len(summaries)-1]
				last.otherHalf = testkit.Must(testkit.Must(last.warmStart.Summarize(f.Context(), 1, goldenHalves(last.rows)[1])).MarshalBinary())
			}
		}
	}
	for _, c := range casesNamed(goldenShards(), "logistic-clusters", "novel-rows", "quantile", "gradient") {
		rounds := readGolden[goldenRecord](f, goldenPath(1, "shards", c.name)).Rounds
		if add(c, rounds[0], rounds[len(rounds)-1]); c.data.clusters > 0 {
			// In the present format, these hold clusters that are known only by their paths.
			migrated := summaries[len(summaries)-1]
			migrated.stored = testkit.Must(openSummaries(f, migrated.stored).MarshalBinary())
			summaries = append(summaries, migrated)
		}
	}
	return warmStarts, summaries
}

func finishRound(t *testing.T, w *bootpath.WarmStart, all *bootpath.Summary) {
	if w.Polished() {
		res, err := w.Result(all)
		wantUsable(t, res, err)
	} else if next, err := w.Polish(all); err == nil && len(testkit.Must(next.MarshalBinary())) == 0 {
		t.Error("the next warm start is empty")
	}
}

func useWarmStart(t *testing.T, c fuzzCase, data []byte) {
	if w, err := bootpath.OpenWarmStart(data, c.model, c.data.features, c.cfg); loaded(t, err) {
		if all, err := w.Summarize(context.Background(), 0, c.rows); err == nil {
			finishRound(t, w, all)
		}
	}
}

func FuzzWarmStart(f *testing.F) {
	cases, _ := shardFuzzCases(f)
	fuzzEdits(f, storedForms(cases), func(t *testing.T, which int, data []byte) { useWarmStart(t, cases[which], data) })
}

func useSummary(t *testing.T, c fuzzCase, data []byte) {
	var s bootpath.Summary
	if !loaded(t, s.UnmarshalBinary(data)) {
		return
	}
	finishRound(t, c.warmStart, &s)
	other, all := openSummaries(t, c.otherHalf), openSummaries(t, c.otherHalf)
	if errors.Join(all.Merge(&s), s.Merge(other)) == nil {
		finishRound(t, c.warmStart, all)
		finishRound(t, c.warmStart, &s)
	}
}

func FuzzSummary(f *testing.F) {
	_, cases := shardFuzzCases(f)
	fuzzEdits(f, storedForms(cases), func(t *testing.T, which int, data []byte) { useSummary(t, cases[which], data) })
}
