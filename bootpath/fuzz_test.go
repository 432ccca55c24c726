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
)

// resealed returns data with a right checksum in its last four bytes.
func resealed(data []byte) []byte {
	body := slices.Clone(data[:max(0, len(data)-4)])
	return binary.LittleEndian.AppendUint32(body, crc32.Checksum(body, crc32.MakeTable(crc32.Castagnoli)))
}

// A stored form is too long for the fuzzer to mutate well, so the input is a
// list of edits to a valid one. An edit is an offset and eight bytes to put there.
const editBytes = 2 + 8

func edited(data, edits []byte) []byte {
	data = slices.Clone(data)
	for ; len(edits) >= editBytes; edits = edits[editBytes:] {
		// Numbers are aligned to the end of the body, but for those before a string.
		back := 4 + 8 + 8*int(binary.LittleEndian.Uint16(edits)>>1) + int(edits[0]&1)*int(edits[2]%8)
		copy(data[len(data)-1-(back-1)%len(data):], edits[2:editBytes])
	}
	return resealed(data)
}

// fuzzEdits runs use on edited forms of originals, which it gets by index.
func fuzzEdits(f *testing.F, originals [][]byte, use func(t *testing.T, which int, data []byte)) {
	for which := range originals {
		f.Add(uint8(which), []byte{})
		for i, word := range []uint64{0, 1, 1 << 40, math.Float64bits(-1), math.Float64bits(1e308), math.Float64bits(math.NaN())} {
			f.Add(uint8(which), binary.LittleEndian.AppendUint64([]byte{byte(40 * i), byte(which)}, word))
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
	if err == nil && (slices.ContainsFunc(slices.Concat(res.Estimate, res.SE, res.P), math.IsNaN) || res.String() == "") {
		t.Errorf("got the result\n%v", res)
	}
}

type fuzzCase struct {
	model bootpath.Model
	rows  bootpath.Rows
	cfg   bootpath.Config
}

// fuzzCases reach every part of the stored forms. The last is manual.
func fuzzCases() []fuzzCase {
	cfg := bootpath.Config{Paths: 10, Warmup: 200, Threads: 1}
	late := withColumn(linear.rows(400, extras{}), func(i int, _ []float64) float64 { return indicator(i > 390) })
	manual := manualConfig(logistic)
	manual.Paths = 10
	return []fuzzCase{
		{linear.model, late, cfg},
		{logistic.model, logistic.rows(400, extras{clusters: 5}), cfg},
		{quantile.model, quantile.rows(400, extras{}), cfg},
		{mixture.model, mixture.rows(400, extras{}), cfg},
		{logistic.model, logistic.rows(400, extras{}), manual},
	}
}

func FuzzCheckpoint(f *testing.F) {
	cases := fuzzCases()
	var originals [][]byte
	for _, c := range cases {
		originals = append(originals, checkpointOf(f, streamOf(f, c.model, span(c.rows, 0, 260), c.cfg)))
	}
	fuzzEdits(f, originals, func(t *testing.T, which int, data []byte) {
		c := cases[which]
		_, width := c.rows.Dims()
		s := testkit.Must(bootpath.NewStream(c.model, width, c.cfg))
		if loaded(t, s.UnmarshalBinary(data)) && s.Update(c.rows) == nil {
			res, err := s.Result()
			wantUsable(t, res, err)
		}
	})
}

// shardRounds returns a rough and a polished warm start for each automatic case.
func shardRounds(f *testing.F) (cases []fuzzCase, starts []*bootpath.WarmStart) {
	for _, c := range fuzzCases() {
		if c.cfg.Manual == nil {
			sample := span(c.rows, 0, 200)
			cases = append(cases, c, c)
			starts = append(starts, warmStart(f, c.model, sample, c.cfg), testkit.Must(polish(f, c.model, sample, cut(c.rows, 2, false), c.cfg)))
		}
	}
	return cases, starts
}

func finishRound(t *testing.T, w *bootpath.WarmStart, all *bootpath.Summary) {
	if w.Polished() {
		res, err := w.Result(all)
		wantUsable(t, res, err)
	} else if next, err := w.Polish(all); err == nil && len(testkit.Must(next.MarshalBinary())) == 0 {
		t.Error("the next warm start is empty")
	}
}

func FuzzWarmStart(f *testing.F) {
	cases, starts := shardRounds(f)
	var originals [][]byte
	for _, w := range starts {
		originals = append(originals, testkit.Must(w.MarshalBinary()))
	}
	fuzzEdits(f, originals, func(t *testing.T, which int, data []byte) {
		c := cases[which]
		_, width := c.rows.Dims()
		if w, err := bootpath.OpenWarmStart(data, c.model, width, c.cfg); loaded(t, err) {
			if all, err := w.Summarize(context.Background(), 0, c.rows); err == nil {
				finishRound(t, w, all)
			}
		}
	})
}

func FuzzSummary(f *testing.F) {
	cases, starts := shardRounds(f)
	var originals [][]byte
	var firstHalves []*bootpath.Summary
	for i, w := range starts {
		halves := cut(cases[i].rows, 2, false)
		firstHalves = append(firstHalves, summaryOf(f, w, 0, halves[0]))
		originals = append(originals, testkit.Must(summaryOf(f, w, 1, halves[1]).MarshalBinary()))
	}
	fuzzEdits(f, originals, func(t *testing.T, which int, data []byte) {
		var s, all bootpath.Summary
		if !loaded(t, s.UnmarshalBinary(data)) {
			return
		}
		finishRound(t, starts[which], &s)
		if errors.Join(all.Merge(firstHalves[which]), all.Merge(&s), s.Merge(firstHalves[which])) == nil {
			finishRound(t, starts[which], &all)
		}
	})
}
