package bootpath

import (
	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// feeds are the state of a stream: one feed, or with two-way clusters one for each grouping.
type feeds []*feed

func newTwoWayFeeds() feeds { return feeds{newFeed(), newFeed(), newFeed()} }

func (fs feeds) isTwoWay() bool { return len(fs) > 1 }

// isBlank reports that no row has shown yet how the stream is clustered.
func (fs feeds) isBlank() bool { return fs[0].seen.Conventions == rows.Conventions{} }

// mapped returns what change makes of each feed, or its first error.
func (fs feeds) mapped(change func(grouping, *feed) (*feed, error)) (out feeds, err error) {
	out = make(feeds, len(fs))
	for g, f := range fs {
		if out[g], err = change(grouping(g), f); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (fs feeds) clone() feeds {
	out := make(feeds, len(fs))
	for g, f := range fs {
		out[g] = f.clone()
	}
	return out
}

func (fs feeds) flush() error {
	for _, f := range fs {
		if err := f.flush(); err != nil {
			return err
		}
	}
	return nil
}

// finish returns the fit to all rows, and uses fs up.
func (fs feeds) finish(p *plan) (*Result, error) {
	if !fs.isTwoWay() {
		return fs[0].finish(p)
	}
	return eachGrouping(func(g grouping) (*Result, error) { return fs[g].finish(p) })
}

// merged returns a copy of flushed feeds with the rows of others, which it uses up.
func (fs feeds) merged(p *plan, others feeds) (feeds, error) {
	switch {
	case len(fs) == len(others):
	case others.isBlank():
		return fs, nil
	case fs.isBlank():
		fs = newTwoWayFeeds()
	default:
		return nil, fault.Because(ErrMismatch, "one stream has two-way clusters, and the other does not")
	}
	return fs.mapped(func(g grouping, f *feed) (*feed, error) { return f.merged(p, others[g]) })
}

func (fs *feeds) layout(c *stored.Codec, p *plan) {
	first := (*fs)[0]
	if first.layout(c, p); !c.Appendix(fs.isTwoWay()) {
		return
	}
	if c.Reading() {
		*fs = feeds{first, newFeed(), newFeed()}
	}
	c.Check(p.exact != nil && first.seen.Conventions.Clustered, "second cluster")
	for _, f := range (*fs)[bySecond:] {
		f.layout(c, p)
		c.Check(f.seen.Rows == first.seen.Rows && f.seen.Conventions == first.seen.Conventions && (f.engine == nil) == (first.engine == nil), "second cluster")
	}
}

// acceptTwoWay is accept for rows that have a second key, or a stream whose rows have had one.
func (s *Stream) acceptTwoWay(b rows.Block, first, second []ClusterKey) error {
	if s.err != nil || b.Len() == 0 {
		return s.err
	}
	if err := s.plan.checkTakesTwoWay(); err != nil {
		return err
	}
	if !s.state.isTwoWay() && !s.state.isBlank() {
		return fault.Because(ErrShape, "the rows have a SecondCluster, and earlier ones had none; it goes in every row or in none")
	}
	if err := checkBothKeys(first, second, b.Len(), 0); err != nil {
		return err
	}
	conventions := s.state[0].seen.Conventions
	if err := s.checker.Check(&b, 0, &conventions); err != nil {
		return err
	}
	if !s.state.isTwoWay() {
		s.state = newTwoWayFeeds()
	}
	for g, f := range s.state {
		setClusters(&b, grouping(g).keys(first, second, &s.pairs))
		f.seen.Conventions = conventions
		s.err = ErrPanicked // stays if push does not return
		if s.err = f.push(s.plan, b); s.err != nil {
			break
		}
	}
	return s.err
}
