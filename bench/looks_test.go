package bench

import (
	"context"
	"testing"

	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

// The runs are few, so this finds a boundary that is far too narrow, and docs/experiments.md has the full study.
func TestSequentialIntervalsSeldomMiss(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow for -short")
	}
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		t.Setenv("SGDBOOT_BACKEND", b.Name())
		settings := []string{"mean", "rare-linear", "conversion", "p95", "users"}
		if b.Name() != kernel.Available()[0].Name() {
			settings = settings[:1] // the others take long, and the boundary does not depend on the back end
		}
		for _, setting := range settings {
			got, err := Looks{Setting: setting, Reps: 60, Horizon: 1500, Rows: 4000, Looks: 12, Seed: 1}.Run(context.Background(), nil)
			if err != nil {
				t.Fatal(err)
			}
			if max(got.Control, got.Effect, got.Lift) > 0.05 || got.Normal < 0.15 || got.Bounded < 0.9 && setting != "rare-linear" {
				t.Errorf("%s: %+v", setting, got)
			}
		}
	})
}

func TestABadStudyOfLooksIsRefused(t *testing.T) {
	for _, l := range []Looks{{Setting: "none", Reps: 1, Looks: 2, Rows: 50}, {Setting: "mean", Looks: 2, Rows: 50},
		{Setting: "mean", Reps: 1, Looks: 1, Rows: 50}, {Setting: "mean", Reps: 1, Looks: 2}, {Setting: "mean", Reps: 1, Looks: 2, Rows: 50, Horizon: -1}} {
		if _, err := l.Run(context.Background(), nil); err == nil {
			t.Errorf("%+v ran", l)
		}
	}
}
