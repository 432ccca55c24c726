package bench

import (
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
)

func TestSharedRunsMatchSeparateOnes(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes the paper's 8000 steps")
	}
	cells := slices.DeleteFunc(PaperCells(2), func(c Cell) bool { return c.Table != 3 || c.Row != 2 || c.Weights != bootpath.Uniform })
	var runs atomic.Int64
	if err := RunPaper(t.Context(), cells, func() { runs.Add(1) }); err != nil || runs.Load() != 4 {
		t.Fatalf("%d runs, and the error %v", runs.Load(), err)
	}
	for _, c := range cells {
		got, want := c.Ours, testkit.Must(c.Run(t.Context(), nil))
		for _, pair := range [][2]Score{{got.Normal, want.Normal}, {got.Quantile, want.Quantile}, {got.Oracle, want.Oracle}} {
			// The sums are in float32, and the two runs round them differently.
			if pair[0].Coverage != pair[1].Coverage || !(math.Abs(pair[0].Width/pair[1].Width-1) < 1e-4) {
				t.Errorf("%s: got %+v, want %+v", c.title(), got, want)
			}
		}
	}

	// With so small a radius the filter drops paths, and the shortcut must not be taken.
	s := cells[1].Study
	s.Reps = 1
	set := testkit.Must(s.prepare())
	s.eachRun(t.Context(), &set, func(_ int, rows bootpath.Rows, cfg bootpath.Config) {
		plain := *cfg.Manual
		plain.Radius, plain.BurnIn, cfg.Manual.Radius, cfg.Paths = 0.1, 0, 0.1, 60
		plainCfg := cfg
		plainCfg.Manual = &plain
		whole := testkit.Must(bootpath.Fit(t.Context(), set.model, rows, plainCfg))
		got, want := testkit.Must(withBurnIn(t.Context(), set.model, rows, cfg, whole)), testkit.Must(bootpath.Fit(t.Context(), set.model, rows, cfg))
		if whole.Kept == whole.Paths || !slices.Equal(got.SE, want.SE) {
			t.Errorf("with %d paths kept, the standard errors are %v, want %v", whole.Kept, got.SE, want.SE)
		}
	})
}
