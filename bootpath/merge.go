package bootpath

import (
	"cmp"
	"slices"

	"github.com/sgdboot/sgdboot/internal/fault"
)

// Merge adds the rows of another stream, such as that of another replica of a service. The two may
// come from different periods, and clusters may span them. It leaves other as it is.
//
// Both must be in automatic mode, with the same model, columns and Config but for Threads, Backend,
// Horizon and Progress. Otherwise the error matches [ErrMismatch], as it does if they share rows: if one was
// merged into the other before, or both go back to one checkpoint. So to look at running replicas
// again, merge them into a new stream. After any error s is unchanged.
func (s *Stream) Merge(other *Stream) error {
	if other == nil {
		return fault.Because(ErrShape, "the stream is nil")
	}
	theirPlan, theirs, err := other.snapshot()
	if err != nil {
		return err
	}
	flushErr := s.whenFlushed(func() {
		if err = s.plan.checkMergeable(theirPlan); err == nil {
			if theirs, err = s.state.merged(s.plan, theirs); err == nil {
				s.state = theirs
			}
		}
	})
	return cmp.Or(flushErr, err)
}

func (p *plan) checkMergeable(other *plan) error {
	theirs := other.settings()
	for i, ours := range p.settings() {
		if ours != theirs[i] {
			return settingMismatch(theirs[i], ours)
		}
	}
	if p.exact == nil {
		return fault.Because(ErrConfig, "the SGD engine, in manual mode or not, follows one path through the rows, so its streams cannot be merged")
	}
	return nil
}

// merged returns a copy of a flushed feed with the rows of another, which it uses up.
func (f *feed) merged(p *plan, other *feed) (*feed, error) {
	return f.mergedAfter(p, other, f.nextKey)
}

// mergedAfter is merged for a feed whose stream has numbered the given number of rows.
func (f *feed) mergedAfter(p *plan, other *feed, numbered uint64) (*feed, error) {
	out := f.clone()
	if other.engine == nil {
		return out, nil
	}
	out.origins = slices.Sorted(slices.Values(slices.Concat(f.origins, other.origins)))
	if len(slices.Compact(slices.Clone(out.origins))) < len(out.origins) {
		return nil, fault.Because(ErrMismatch, "the stream already holds that one, or an earlier or later copy of it")
	}
	out.seen.Sketched = out.seen.Sketched && other.seen.Sketched
	if err := out.seen.Merge(other.seen); err != nil {
		return nil, err
	}
	if out.engine == nil {
		out.start(p)
	}
	defer out.useEngine()
	out.nextKey += other.nextKey
	return out, out.online.Merge(other.online, other.pending.Block, numbered)
}
