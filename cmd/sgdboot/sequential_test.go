package main

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
)

func TestEveryMakesAllResultsSequential(t *testing.T) {
	text := file(salesHeader, sales(9000))
	for flags, horizon := range map[string]float64{"--every 4000": 100_000, "--every 4000 --horizon 5000": 5000, "--interval sequential": 100_000} {
		for _, r := range fit(t, text, streamFlags+flags).reports(t) {
			ratio, x := 8*float64(r.N)/horizon, r.Terms[1]
			want := math.Sqrt((1 + 1/ratio) * math.Log((1+ratio)/(0.05*0.05)))
			// The t quantile is under 1% wider at so many rows.
			if r.Interval != bootpath.Sequential || float64(r.Horizon) != horizon || !testkit.Near((x.Upper-x.Estimate)/x.SE, want, 0.01*want) {
				t.Errorf("%s: got %+v, want %.3f standard errors", flags, r, want)
			}
		}
	}
	if r := fit(t, text, streamFlags+"--every 4000 --interval normal").last(t); r.Interval != bootpath.Normal || r.Horizon != 0 {
		t.Errorf("got %+v", r)
	}
}

func TestSequentialPValueIsTheLevelAtWhichTheIntervalReachesZero(t *testing.T) {
	const flags = "--model linear --y y --x x,shop --interval sequential --horizon 100 "
	text := file(salesHeader, sales(60))
	p := fit(t, text, flags).last(t).Terms[2].P
	if !(p > 1e-6 && p < 0.99) {
		t.Fatalf("p is %v", p)
	}
	if term := fit(t, text, flags+"--level", fmt.Sprint(1-p)).last(t).Terms[2]; !testkit.Near(term.Lower, 0, 1e-6) {
		t.Errorf("got %+v", term)
	}
}

func TestOutcomeThatHasNotVariedHasNoSequentialInterval(t *testing.T) {
	o := fit(t, "y\n"+strings.Repeat("0\n", 300), "--model linear --y y --stream --every 100")
	if term := o.last(t).Terms[0]; term.Why == "" || !strings.Contains(o.out, `"upper":null`) {
		t.Errorf("got %+v", o)
	}
}

func TestCheckpointKeepsItsHorizon(t *testing.T) {
	s := newSeries(t, salesHeader, "--every 1000")
	s.send(sales(1500), "--horizon", "777").last(t)
	for _, o := range []outcome{s.send(nil), merge(t, "--interval", "sequential", s.path)} {
		if got := o.last(t).Horizon; got != 777 {
			t.Errorf("got %d", got)
		}
	}
}
