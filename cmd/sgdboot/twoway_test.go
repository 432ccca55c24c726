package main

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sgdboot/sgdboot/internal/testkit"
)

const crossedFirms, crossedYears = 60, 40

// crossed has one row for each firm and year, with a shock for each. variance is the two-way one of the mean of y.
func crossed() (rows []string, variance float64) {
	var y []float64
	rows = lines(crossedFirms*crossedYears, func(i int, r *rand.Rand) []any {
		firm, year := i%crossedFirms, i/crossedFirms
		y = append(y, math.Sin(float64(7*firm))+math.Sin(float64(5*year))+r.NormFloat64())
		return []any{y[i], firm, year}
	})
	mean, n := 0.0, float64(len(y))
	for _, v := range y {
		mean += v / n
	}
	var sums [crossedFirms + crossedYears]float64
	for i, v := range y {
		sums[i%crossedFirms] += v - mean
		sums[crossedFirms+i/crossedFirms] += v - mean
		variance -= (v - mean) * (v - mean)
	}
	for _, sum := range sums {
		variance += sum * sum
	}
	return rows, variance / (n * n)
}

func TestTwoWayClusters(t *testing.T) {
	const header, flags = "y,firm,year", "--model linear --y y --cluster firm,year"
	rows, variance := crossed()
	east, west := filepath.Join(t.TempDir(), "east"), filepath.Join(t.TempDir(), "west")
	fit(t, file(header, rows[:500]), flags+" --stream --checkpoint", east).last(t)
	fit(t, file(header, rows[:1000]), flags+" --stream --checkpoint", east).last(t)
	fit(t, file(header, rows[1000:]), flags+" --stream --checkpoint", west).last(t)
	for name, o := range map[string]outcome{
		"table":  fit(t, file(header, rows)+"1,1,NA\n", flags),
		"stream": fit(t, file(header, rows), flags+" --stream"),
		"merge":  sgdboot(t, nil, "merge --format json", east, west),
	} {
		// The reference has no correction for leverage, which adds about 1%.
		got := o.last(t)
		if got.N != int64(len(rows)) || got.Clusters != crossedFirms || got.SecondClusters != crossedYears ||
			len(got.Terms) != 1 || !testkit.Near(got.Terms[0].SE/math.Sqrt(variance), 1, 0.04) {
			t.Errorf("%s: got %+v, want the standard error %v", name, got, math.Sqrt(variance))
		}
	}
	fit(t, file(header, rows), "--model linear --y y --x= --cluster firm --stream --checkpoint", east).wantFailure(t, `"firm" by "year"`)
}

func TestClusterLists(t *testing.T) {
	rows, _ := crossed()
	text := file("y,firm,year", rows)
	named := fit(t, strings.Replace(text, "firm", `"year,y"`, 1), "--model linear --y y --cluster year,y").last(t)
	if named.Clusters != crossedFirms || named.SecondClusters != 0 {
		t.Errorf("got %+v", named)
	}
	for flags, cause := range map[string]string{
		"firm,firm": "two different", "firm,": "two different", "firm,year,y": "two different", "firm,year2": `did you mean "year"`,
		"firm,year --x year --select 1": "halves", "firm,year --engine sgd": "two-way",
	} {
		fit(t, text, "--model linear --y y --cluster "+flags).wantFailure(t, cause)
	}
	if absorbed := fit(t, text, "--model linear --y y --x year --absorb firm --cluster firm,year").last(t); absorbed.SecondClusters == 0 {
		t.Errorf("got %+v", absorbed)
	}
	fit(t, text+"1,1,NULL\n", "--model linear --y y --cluster firm,year").wantFailure(t, `column "year": "NULL"`, "real cluster")
}
