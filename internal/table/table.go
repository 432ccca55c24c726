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

// A Table is a whole input, in memory or in temporary files. It is a [bootpath.Source].
type Table struct {
	Design Design
	Counts Counts

	encoder                *encoder
	x, y, weights, offsets spool[float64]
	clusters               spool[bootpath.ClusterKey]
	lines                  spool[int64]
}

// Load reads all of in, which may be gzipped. The caller must close the table.
func Load(ctx context.Context, in io.Reader, spec Spec) (*Table, error) {
	r, err := open(ctx, in, spec)
	if err != nil {
		return nil, err
	}
	defer r.close()
	t := new(Table)
	if err := t.fill(r); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *Table) fill(r *reader) error {
	err := r.start(headRows)
	for err == nil {
		var b *block
		if b, err = r.next(); err == nil {
			err = cmp.Or(t.x.append(b.x), t.y.append(b.y), t.weights.append(b.weights), t.offsets.append(b.offsets),
				t.clusters.append(b.clusters), t.lines.append(b.lines))
			r.spare.Put(b)
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	if err := cmp.Or(r.checkRows(), r.checkEnd()); err != nil {
		return err
	}
	if r.counts.Used() > math.MaxInt {
		return fmt.Errorf("a table holds at most %d rows on this machine; use --stream", math.MaxInt)
	}
	if t.encoder, err = r.design(math.MaxInt64); err != nil {
		return err
	}
	t.Design, t.Counts = t.encoder.Design, r.counts
	return nil
}

// Dims implements [bootpath.Source].
func (t *Table) Dims() (rows, features int) { return int(t.Counts.Used()), t.encoder.terms }

// ReadRows implements [bootpath.Source].
func (t *Table) ReadRows(dst *bootpath.Rows, from, to int) error {
	var errs [5]error
	errs[0] = t.x.read(t.encoder.storage(dst, to-from), int64(from)*int64(len(t.Design.X)))
	dst.Y, errs[1] = t.y.slice(dst.Y, from, to)
	dst.Weight, errs[2] = t.weights.slice(dst.Weight, from, to)
	dst.Offset, errs[3] = t.offsets.slice(dst.Offset, from, to)
	dst.Cluster, errs[4] = t.clusters.slice(dst.Cluster, from, to)
	if err := cmp.Or(errs[:]...); err != nil {
		return fmt.Errorf("reading spilled rows: %w", err)
	}
	t.encoder.expand(dst)
	return nil
}

// Locate restates a [bootpath.DataError] by line and column, and leaves other errors alone.
func (t *Table) Locate(err error) error {
	return t.Design.locate(err, func(row int) (int64, error) {
		var line [1]int64
		err := t.lines.read(line[:], int64(row))
		return line[0], err
	})
}

// Close removes the temporary files.
func (t *Table) Close() {
	for _, s := range []interface{ close() }{&t.x, &t.y, &t.weights, &t.offsets, &t.clusters, &t.lines} {
		s.close()
	}
}
