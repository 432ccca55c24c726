package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

const periodsHeader = "y,x,arm,period"

// periods is in time order, with a period for every 1500 rows. Arms c and a join b and d at rows 2000 and 3100.
func periods(n int) []string {
	return lines(n, func(i int, r *rand.Rand) []any {
		x, arm := r.NormFloat64(), r.IntN(2+indicator(i >= 2000)+indicator(i >= 3100))
		return []any{x + float64(arm+i/1500) + r.NormFloat64(), x, "bdca"[arm : arm+1], fmt.Sprint("p", i/1500)}
	})
}

func TestLateLevelsAddTheirTerms(t *testing.T) {
	text := file(periodsHeader, periods(6000))
	for flags, levels := range map[string]string{"": "b,a,c,d", "--no-intercept": "a,b,c,d", "--penalty 0.01": "b,a,c,d", "--x period,arm": "b,a,c,d",
		"--every 700 --interval normal": "b,a,c,d"} {
		t.Run(flags, func(t *testing.T) {
			tableFlags := strings.TrimPrefix(flags, "--every 700")
			wantSameFit(t, fit(t, text, streamFlags+flags).last(t), fit(t, text, "--model linear --y y --levels arm="+levels+" "+tableFlags).last(t))
		})
	}
}

func TestLateLevelsDoNotDependOnChunksOrRuns(t *testing.T) {
	rows := periods(5000)
	s := newSeries(t, periodsHeader, "")
	s.want(sgdboot(t, iotest.OneByteReader(strings.NewReader(file(periodsHeader, rows))), "fit - --paths 255 --format json "+s.flags), rows)
	s.send(rows[:1500]).last(t)
	s.send(rows[1500:2500]).last(t)
	s.want(s.send(rows[:4000]), rows[:4000], "starts with 2500 rows")
	s.want(s.send(rows), rows, "starts with 4000 rows")
}

func TestCheckpointOfFormat1TakesANewLevel(t *testing.T) {
	rows := sales(4000)
	for i := 1500; i < len(rows); i += 2 {
		rows[i] = strings.Replace(rows[i], ",c", ",bb", 1)
	}
	s := newSeries(t, salesHeader, "").copyOf("testdata/format1.checkpoint")
	wantSameFit(t, s.send(rows[1500:]).last(t), fit(t, file(salesHeader, rows), "--model linear --y y").last(t))
}

func TestFixedLevelsStayFixed(t *testing.T) {
	s, rows := newSeries(t, periodsHeader, ""), periods(3000)
	s.send(rows, "--levels", "arm=b,d").wantFailure(t, `column "arm": "c"`, "--levels")
	s.send(rows[:2000], "--levels", "arm=b,d").last(t)
	s.send(rows).wantFailure(t, `column "arm": "c"`, "--levels")

	s = newSeries(t, periodsHeader, "--y arm --x x")
	s.send(rows[:2000]).last(t)
	s.send(rows).wantFailure(t, `column "arm": "c"`, "third value")
}

func TestLateLookalikeIsReported(t *testing.T) {
	s := newSeries(t, salesHeader, "")
	s.send(sales(1500)).last(t)
	s.send([]string{"1,1,B\n"}).wantNotes(t, `"b" (in the checkpoint) and "B" (line 2)`)
}

func TestFirstResultWaitsOnlyForItsOwnRows(t *testing.T) {
	in := io.MultiReader(strings.NewReader(file(salesHeader, sales(250))), iotest.ErrReader(errors.New("the input broke")))
	if all := sgdboot(t, in, "fit - --format json --model linear --y y --stream --every 100").printed(t); len(all) != 2 || len(all[0].Terms) != 4 {
		t.Errorf("got %+v", all)
	}
}

func TestEarlyResultsWaitForASecondValueAndForRepeats(t *testing.T) {
	text := file("won,state", lines(1000, func(i int, r *rand.Rand) []any {
		return []any{[]string{"no", "yes"}[indicator(i > 40)*r.IntN(2)], fmt.Sprint("s", i%50)}
	}))
	in := iotest.OneByteReader(strings.NewReader(text))
	if r := sgdboot(t, in, "fit - --format json --model linear --y won --stream --every 30").last(t); r.N != 1000 || len(r.Terms) != 50 {
		t.Errorf("got %+v", r)
	}
}

func TestIdentifiersAreRefused(t *testing.T) {
	ids := lines(600, func(i int, r *rand.Rand) []any { return []any{r.Float64(), r.Float64(), fmt.Sprint("id", i)} })
	fit(t, file(salesHeader, ids), streamFlags+"--every 100").wantFailure(t, `"shop"`, "600 different texts")
	fit(t, file(salesHeader, ids), streamFlags+"--every 10").wantFailure(t, `"shop"`, "600 different texts")
	fit(t, file(salesHeader, slices.Concat(sales(1500), ids)), streamFlags).wantFailure(t, `"shop"`, "identifiers", "--factor")
	s := newSeries(t, salesHeader, "")
	s.send(sales(1500)).last(t)
	s.send(ids).wantFailure(t, "line 258", `"shop"`, `"id256"`, "identifiers")
}
