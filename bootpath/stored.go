package bootpath

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath/internal/codec"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/plain"
)

// MaxStoredBytes limits a checkpoint, a warm start and a summary.
const MaxStoredBytes = 1<<31 - 1

// maxCount bounds the counters in stored state, far above any real stream.
const maxCount = 1 << 53

func open(kind string, data []byte, layout func(*codec.Codec)) error {
	if len(data) > MaxStoredBytes {
		return because(ErrCheckpoint, "it has %d bytes; the limit is %d", len(data), MaxStoredBytes)
	}
	err := codec.Open(kind, data, layout)
	if err != nil && !errors.Is(err, ErrMismatch) {
		err = fmt.Errorf("%w: %w", ErrCheckpoint, err)
	}
	return err
}

// settings lists all that decides what stored state means. The wording is part of the format.
func (p *plan) settings() []string {
	mode := fmt.Sprint("automatic mode, warm-up ", p.Warmup)
	if m := p.Manual; m != nil {
		mode = fmt.Sprintf("manual mode (%g %g %g %d %t)", m.C, m.Alpha, m.Radius, m.BurnIn, m.PerRow)
	}
	return []string{
		"model " + p.loss.identity(), fmt.Sprintf("columns %q", p.Names), fmt.Sprintf("terms %q", p.terms), mode,
		fmt.Sprint(p.Paths, " paths"), fmt.Sprint("seed ", p.Seed), p.Multiplier.String() + " multipliers",
		fmt.Sprint("batch ", p.Batch), fmt.Sprint("precision ", p.Precision), fmt.Sprint("start ", p.Start),
	}
}

// layoutSettings stores p's settings, or checks that the stored ones are p's.
func (p *plan) layoutSettings(c *codec.Codec) {
	ours := p.settings()
	stored := slices.Clone(ours)
	for i := range stored {
		if c.String(&stored[i]); c.OK() && stored[i] != ours[i] {
			c.Fail(because(ErrMismatch, "it has %.200s, and not %.200s", plain.Text(stored[i]), ours[i]))
		}
	}
}

// layoutMatrix stores or loads m, whose shape is known.
func layoutMatrix(c *codec.Codec, m dense.Matrix) {
	for i := range m.Rows {
		c.Floats(m.Row(i))
	}
}

// layoutSized stores or loads a matrix with the given number of rows and at most limit columns.
func layoutSized(c *codec.Codec, m *dense.Matrix, rows, limit int) {
	cols := c.Len(m.Cols, rows)
	if c.Check(cols <= limit, "size"); c.Reading() {
		*m = dense.New(rows, min(cols, limit))
	}
	layoutMatrix(c, *m)
}
