package kernel_test

import (
	"testing"

	"github.com/sgdboot/sgdboot/kernel"
)

func TestSelection(t *testing.T) { everywhere(t, testSelection[float32], testSelection[float64]) }

func testSelection[T kernel.Float](r *rig[T]) {
	// The widest has every pattern of eight bits, the largest offsets, and rows for more than one call.
	for _, size := range [][2]int{{1, 1}, {3, 5}, {kernel.MaxSelectionTiles, 9}} {
		tiles, rows := size[0], size[1]
		s, masks := r.NewSelection(tiles), make([]uint64, tiles)
		for _, draw := range []func() uint64{r.rng.Uint64, func() uint64 { return 0 }, func() uint64 { return ^uint64(0) }} {
			for i := range masks {
				masks[i] = draw()
			}
			var lanes []int
			for b := range tiles * kernel.Tile {
				if masks[b/64]>>(b%64)&1 == 1 {
					lanes = append(lanes, b)
				}
			}
			if s.Select(masks); s.Cols() < len(lanes) || s.Cols() >= len(lanes)+16 {
				r.Fatalf("%d lanes take %d columns", len(lanes), s.Cols())
			}
			r.bothEnds(func() { checkSelection(r, s, lanes, rows, tiles*kernel.Tile) })
		}
	}
}

func checkSelection[T kernel.Float](r *rig[T], s *kernel.Selection[T], lanes []int, rows, cols int) {
	theta, sum, packed := r.random(rows, cols), r.random(rows, cols), r.random(rows, cols)
	wantTheta, wantSum := dense(theta), dense(sum)
	s.Compress(packed, theta)
	for j := range rows {
		for at, b := range lanes {
			if got, want := packed.Row(j)[at], theta.Row(j)[b]; got != want {
				r.Fatalf("packed[%d,%d] = %g, want lane %d's %g", j, at, got, b, want)
			}
			packed.Row(j)[at] = T(r.rng.Float64())
			wantTheta.Set(j, b, float64(packed.Row(j)[at]))
		}
		poison(packed.Row(j)[len(lanes):])
	}
	s.Restore(theta, sum, packed)
	wantSum.Add(wantSum, wantTheta)
	r.expect(theta, wantTheta, 0, "theta")
	r.expect(sum, wantSum, 1, "sum")
}

func TestSelectionRefusesMisfits(t *testing.T) {
	ops := kernel.For[float32](kernel.Available()[0])
	s, good, narrow := ops.NewSelection(2), kernel.NewMatrix[float32](3, 128), kernel.NewMatrix[float32](3, 64)
	wantPanic(t, "NewSelection", func() { ops.NewSelection(0) })
	wantPanic(t, "NewSelection", func() { ops.NewSelection(kernel.MaxSelectionTiles + 1) })
	wantPanic(t, "Select", func() { s.Select(make([]uint64, 1)) })
	wantPanic(t, "Compress", func() { s.Compress(narrow, good) })
	wantPanic(t, "Compress", func() { s.Compress(good, narrow) })
	wantPanic(t, "Restore", func() { s.Restore(narrow, narrow, good) })
	wantPanic(t, "Restore", func() { s.Restore(good, narrow, good) })
	wantPanic(t, "Restore", func() { s.Restore(good, good, narrow) })
}
