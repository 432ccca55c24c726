package fitting

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/report"
	"github.com/sgdboot/sgdboot/internal/table"
)

// A state holds a stream for each outcome and quantile. They are plain streams, and not one
// [bootpath.MetricStream], because outcomes that miss different rows may have different terms.
type state []*outcomeState

// An outcomeState holds an outcome's streams, one for each quantile.
type outcomeState struct {
	job    *Job
	design *table.Design
	// streams is nil until the outcome has a row, since a factor has no level before that.
	streams []*bootpath.Stream
	// errs holds, for each quantile, the reason that its stream takes no more rows.
	errs []error
}

func (j *Job) newState(designs []*table.Design) (s state) {
	for _, d := range designs {
		s = append(s, &outcomeState{job: j, design: d, errs: make([]error, len(j.Settings.taus()))})
	}
	return s
}

// load fills a new state from a checkpoint with the same outcomes and quantiles, whose bytes it then frees.
func (s state) load(c *checkpoint) error {
	defer c.release()
	for k, o := range s {
		stored := c.states[k*len(o.errs):][:len(o.errs)]
		if len(stored[0]) == 0 && c.Counts.Of(k).Used() == 0 {
			continue
		}
		if err := o.open(); err != nil {
			return err
		}
		for i, stream := range o.streams {
			if err := stream.UnmarshalBinary(stored[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// store puts the designs and the streams into a checkpoint. A stream that cannot be stored has failed.
func (s state) store(c *checkpoint) error {
	for _, o := range s {
		c.Designs = append(c.Designs, o.design)
		stored := make([][]byte, len(o.errs))
		for i, stream := range o.streams {
			if stored[i], o.errs[i] = stream.MarshalBinary(); o.errs[i] != nil {
				return o.errs[i]
			}
		}
		c.states = append(c.states, stored...)
	}
	return nil
}

// fits returns the fit of each outcome and quantile. Without counts they are interim ones.
func (s state) fits(counts *table.InputCounts) (fits []report.Fit) {
	for k, o := range s {
		for i, tau := range o.job.Settings.taus() {
			f := report.Fit{Outcome: o.design.Y, Tau: tau, Err: o.errs[i]}
			if counts != nil {
				f.Counts = new(counts.Of(k))
			}
			if f.Err == nil && o.streams == nil {
				f.Err = fmt.Errorf("column %q is missing in every row that could be used", o.design.Y.Name)
			} else if f.Err == nil {
				f.Result, f.Err = o.streams[i].Result()
			}
			if f.Err == nil {
				f.Result, f.Err = o.design.Restate(f.Result)
			}
			f.Err = o.job.explain(f.Err, o.design)
			fits = append(fits, f)
		}
	}
	return fits
}

func (o *outcomeState) open() error {
	var streams []*bootpath.Stream
	for _, tau := range o.job.Settings.taus() {
		stream, err := o.job.newStream(o.design, tau)
		if err != nil {
			return err
		}
		streams = append(streams, stream)
	}
	o.streams = streams
	return nil
}

// add returns an error for a bad value, or once no quantile can go on.
func (o *outcomeState) add(rows bootpath.Rows) error {
	if o.streams == nil {
		if err := o.open(); err != nil {
			return err
		}
	}
	for i, stream := range o.streams {
		if o.errs[i] != nil {
			continue
		}
		err := stream.Update(rows)
		if _, isBadValue := errors.AsType[*bootpath.DataError](err); isBadValue {
			return err
		}
		o.errs[i] = err
	}
	return o.checkAnyGoesOn()
}

// recode gives the streams the terms of a design with more levels, or other baselines.
func (o *outcomeState) recode(to *table.Design) error {
	from := o.design
	if o.design = to; o.streams == nil {
		return nil
	}
	change := func(s *bootpath.Stream) error { return s.AddColumns(to.LateTerms(from)...) }
	if !to.IsWide {
		names := to.Terms()
		if slices.Equal(names, from.Terms()) {
			return nil
		}
		recoding := from.Recoding(to)
		change = func(s *bootpath.Stream) error { return s.Recode(names, recoding) }
	}
	for i, stream := range o.streams {
		if o.errs[i] == nil {
			o.errs[i] = change(stream)
		}
	}
	return o.checkAnyGoesOn()
}

func (o *outcomeState) checkAnyGoesOn() error {
	if slices.Contains(o.errs, nil) {
		return nil
	}
	return o.errs[0]
}
