package bootpath

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"

	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/plain"
)

// MaxStoredBytes limits a checkpoint, a warm start and a summary: to 8 GiB, or 2 GiB
// on a 32-bit machine. That is twice what the widest stream stores, with a full hold of rows.
const MaxStoredBytes = min(8<<30, math.MaxInt)

// seal returns a stored form, unless it would be too large for open. The limit is MaxStoredBytes.
func seal(kind string, limit int64, layout func(*stored.Codec)) ([]byte, error) {
	size := stored.Size(kind, layout)
	if size > limit {
		return nil, fault.Because(ErrConfig, "the stored form would have %d bytes, and no more than %d can be loaded", size, limit)
	}
	return stored.SealSized(kind, size, layout), nil
}

func open(kind string, data []byte, layout func(*stored.Codec)) error {
	if len(data) > MaxStoredBytes {
		return fault.Because(ErrCheckpoint, "it has %d bytes; the limit is %d", len(data), MaxStoredBytes)
	}
	err := stored.Open(kind, data, layout)
	if err != nil && !errors.Is(err, ErrMismatch) {
		err = fmt.Errorf("%w: %w", ErrCheckpoint, err)
	}
	return err
}

// settings lists all that decides what stored state means. The wording is part of the format.
func (p *plan) settings() []string {
	c := &p.cfg
	mode := automaticMode(c.Warmup)
	if m := c.Manual; m != nil {
		mode = fmt.Sprintf("manual mode (%g %g %g %d %t)", m.C, m.Alpha, m.Radius, m.BurnIn, m.PerRow)
	} else if c.Engine == SGDEngine {
		mode = "self-tuned paths"
	}
	columns, terms, start := fmt.Sprintf("columns %q", c.Names), fmt.Sprintf("terms %q", p.terms), fmt.Sprint("start ", c.Start)
	if p.isWide() { // its names may be too long to store
		columns = fmt.Sprintf("%d columns whose names and start have the digest %x", p.features, sha256.Sum256([]byte(columns+start)))
		terms, start = fmt.Sprint(p.termCount(), " terms"), ""
	}
	return []string{
		"model " + p.loss.Identity(), columns, terms, mode,
		fmt.Sprint(c.Paths, " paths"), fmt.Sprint("seed ", c.Seed), c.Multiplier.String() + " multipliers",
		fmt.Sprint("batch ", c.Batch), fmt.Sprint("precision ", c.Precision), start,
	}
}

func automaticMode(warmup int) string { return fmt.Sprint("automatic mode, warm-up ", warmup) }

// layoutSettings stores p's settings, or checks that the stored ones are p's.
func (p *plan) layoutSettings(c *stored.Codec) {
	for _, ours := range p.settings() {
		theirs := ours
		if c.String(&theirs); c.Format() == 1 {
			theirs = stored.Format1Setting(theirs, ours)
			if p.given.Warmup == 0 && theirs == automaticMode(p.defaultWarmup(format1Warmup)) {
				theirs = automaticMode(p.cfg.Warmup)
			}
		}
		if c.OK() && theirs != ours {
			c.Fail(settingMismatch(theirs, ours))
		}
	}
}

func settingMismatch(theirs, ours string) error {
	return fault.Because(ErrMismatch, "it has %.200s, and not %.200s", plain.Text(theirs), ours)
}
