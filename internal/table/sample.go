package table

import (
	"cmp"
	"fmt"

	"github.com/sgdboot/sgdboot/bootpath"
)

// A Sample is the rows of a table that one outcome uses. It is a [bootpath.Source].
type Sample struct {
	Design *Design
	Counts Counts
	// LargeFactor is the index in Design.X of the factor with most levels, if the spec allows it and they are over 1000. Otherwise it is -1.
	LargeFactor int

	encoder *encoder
	*spools
	y *spool[float64]
	// isCopy says that the spools are the sample's own, and not the table's.
	isCopy bool
}

// Sample returns the rows of one outcome, or the reason that it has none. The caller must close it.
func (t *Table) Sample(outcome int) (*Sample, error) {
	if err := t.reader.outcomes[outcome].err; err != nil {
		return nil, err
	}
	e, counts := t.encoders[outcome], t.reader.counts
	s := &Sample{Design: e.Design, Counts: counts.Of(outcome), encoder: e, spools: &t.shared, y: &t.y[outcome]}
	s.LargeFactor = t.largeFactor(outcome)
	if s.Counts.Used() == counts.Used() {
		return s, nil
	}
	return s.withOutcome(int(counts.Used()))
}

// withOutcome copies those of the table's rows in which the outcome is not missing.
func (s *Sample) withOutcome(rows int) (*Sample, error) {
	kept := *s
	kept.spools, kept.y, kept.isCopy = new(spools), new(spool[float64]), true
	var all, scratch values
	for from, step := 0, rowsAtOnce(len(s.Design.X)); from < rows; from += step {
		to := min(from+step, rows)
		all.x, all.lines = resize(all.x, (to-from)*len(s.Design.X)), resize(all.lines, to-from)
		err := cmp.Or(s.read(&all, from, to), s.lines.read(all.lines, int64(from)))
		if err == nil {
			v := all.withOutcome(&scratch)
			err = cmp.Or(kept.append(v), kept.y.append(v.y))
		}
		if err != nil {
			kept.Close()
			return nil, err
		}
	}
	return &kept, nil
}

// read fills dst but for its lines. dst.x must have the right length, or be empty.
func (s *Sample) read(dst *values, from, to int) error {
	var errs [6]error
	errs[0] = s.x.read(dst.x, int64(from)*int64(len(s.Design.X)))
	dst.y, errs[1] = s.y.slice(dst.y, from, to)
	dst.weights, errs[2] = s.weights.slice(dst.weights, from, to)
	dst.offsets, errs[3] = s.offsets.slice(dst.offsets, from, to)
	dst.clusters, errs[4] = s.clusters.slice(dst.clusters, from, to)
	dst.secondClusters, errs[5] = s.secondClusters.slice(dst.secondClusters, from, to)
	if err := cmp.Or(errs[:]...); err != nil {
		return spillError(err)
	}
	return nil
}

func spillError(err error) error { return fmt.Errorf("reading spilled rows: %w", err) }

// Dims implements [bootpath.Source].
func (s *Sample) Dims() (rows, features int) { return int(s.Counts.Used()), s.encoder.terms }

// ReadRows implements [bootpath.Source].
func (s *Sample) ReadRows(dst *bootpath.Rows, from, to int) error {
	v := values{x: s.encoder.storage(dst, to-from), y: dst.Y, weights: dst.Weight, offsets: dst.Offset, clusters: dst.Cluster, secondClusters: dst.SecondCluster}
	if err := s.read(&v, from, to); err != nil {
		return err
	}
	v.assign(dst)
	s.encoder.expand(dst)
	return nil
}

// Locate restates a [bootpath.DataError] by line and column, and leaves other errors alone.
func (s *Sample) Locate(err error) error {
	return s.Design.locate(err, func(row int) (int64, error) {
		var line [1]int64
		err := s.lines.read(line[:], int64(row))
		return line[0], err
	})
}

// Close removes any temporary files of the sample's own.
func (s *Sample) Close() {
	if s.isCopy {
		s.close()
		s.y.close()
	}
}
