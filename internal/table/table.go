package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/sgdboot/sgdboot/bootpath"
)

// A Table is a whole input, in memory or in temporary files.
type Table struct {
	// Outcomes holds the names of the columns of [Spec.Y].
	Outcomes []string

	reader   *reader
	encoders []*encoder
	shared   spools
	y        []spool[float64] // for each outcome
}

// spools hold all the cells of some rows but the outcome's.
type spools struct {
	x, weights, offsets      spool[float64]
	clusters, secondClusters spool[bootpath.ClusterKey]
	lines                    spool[int64]
}

func (s *spools) append(v values) error {
	return cmp.Or(s.x.append(v.x), s.weights.append(v.weights), s.offsets.append(v.offsets),
		s.clusters.append(v.clusters), s.secondClusters.append(v.secondClusters), s.lines.append(v.lines))
}

func (s *spools) close() {
	for _, s := range []interface{ close() }{&s.x, &s.weights, &s.offsets, &s.clusters, &s.secondClusters, &s.lines} {
		s.close()
	}
}

// Load reads all of in, which may be gzipped. The caller must close the table.
func Load(ctx context.Context, in io.Reader, spec Spec) (*Table, error) {
	r, err := open(ctx, in, spec)
	if err != nil {
		return nil, err
	}
	defer r.close()
	t := &Table{Outcomes: r.spec.outcomes, reader: r, y: make([]spool[float64], len(r.outcomes))}
	for k := range t.y {
		t.y[k].siblings = len(t.y) - 1
	}
	if err := t.fill(r); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Table) fill(r *reader) error {
	err := r.start(math.MaxInt64)
	for err == nil {
		var b *block
		if b, err = r.next(); err == nil {
			err = t.shared.append(b.shared)
			for k, y := range b.outcomes {
				err = cmp.Or(err, t.y[k].append(y))
			}
			r.spare.Put(b)
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	for k, o := range r.outcomes {
		o.fail(r.checkRows(k))
	}
	if err := cmp.Or(r.checkOutcomes(), r.checkEnd()); err != nil {
		return err
	}
	if r.counts.Used() > math.MaxInt {
		return fmt.Errorf("a table holds at most %d rows on this machine; use --stream", math.MaxInt)
	}
	t.encoders, err = r.design(math.MaxInt64)
	return err
}

// Close removes the temporary files.
func (t *Table) Close() {
	t.shared.close()
	for k := range t.y {
		t.y[k].close()
	}
}
