package bootpath

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath/internal/census"
	"github.com/sgdboot/sgdboot/bootpath/internal/lazy"
	"github.com/sgdboot/sgdboot/bootpath/internal/online"
	"github.com/sgdboot/sgdboot/bootpath/internal/paths"
	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// A feed is the state of a stream. It cuts rows into blocks at absolute row numbers,
// however they arrive, which is what makes every division of the input give the same bits.
type feed struct {
	seen *census.Census
	// pending holds the rows that the engine has not had, and nextKey is the number of the row after them.
	pending rows.Buffer
	nextKey uint64
	// uncounted is the number of the last pending rows that seen does not know yet.
	uncounted int
	// origins holds a random number for each stream whose rows this one has.
	origins []uint64

	// From the first row on, one of these three is set. The first cuts its own blocks, and either other is also the engine.
	lazy   *lazy.Paths
	paths  *paths.Paths
	online *online.Stream
	engine consumer
	// blockRows is the engine's unit, and chunkRows how many rows to gather before it gets them.
	blockRows, chunkRows int
	// densified is scratch space for sparse rows.
	densified []float64
}

// A consumer takes whole blocks of checked rows whose weights are positive.
type consumer interface {
	BlockRows() int
	ChunkBlocks() int
	Consume(rows.Block) error
}

func newFeed() *feed {
	return &feed{seen: new(census.Census)}
}

func (f *feed) start(p *plan) {
	clustered := f.seen.Conventions.Clustered
	if p.sgd == nil {
		f.online = online.New(p.streamSettings())
	} else if f.paths = paths.New(p.sgd, clustered); clustered && f.seen.Rows == 0 {
		f.seen.MeasureSizes()
	}
	f.useEngine()
}

func (f *feed) useEngine() {
	if f.engine = f.online; f.paths != nil {
		f.engine = f.paths
	}
	f.seen.Sketched = f.online != nil && !f.online.IsMultiplied()
	f.blockRows = f.engine.BlockRows()
	f.chunkRows = f.engine.ChunkBlocks() * f.blockRows
}

// push takes checked rows.
func (f *feed) push(p *plan, b rows.Block) error {
	switch {
	case f.lazy != nil || f.engine == nil && p.takesLazily(b.IsSparse()):
		return f.pushLazily(p, b)
	case b.IsSparse():
		return f.pushDensified(p, b)
	case f.engine == nil:
		f.start(p)
		f.origins = []uint64{newOrigin()}
	}
	f.countPending()
	f.seen.Count(&b)
	return f.take(b)
}

// newOrigin is a variable so that tests can compare checkpoints. No result depends on it.
var newOrigin = rand.Uint64

// pushRow is push for one row of positive weight, and a feed that has started. It leaves the row to be counted with its block.
func (f *feed) pushRow(x []float64, y, weight, offset float64, cluster uint64) error {
	f.pending.AppendValues(x, y, weight, offset, cmp.Or(cluster, f.nextKey))
	f.pending.Clustered, f.nextKey, f.uncounted = cluster != 0, f.nextKey+1, f.uncounted+1
	if f.pending.Len() < f.chunkRows {
		return nil
	}
	return f.flush()
}

func (f *feed) countPending() {
	if f.uncounted > 0 {
		last := f.pending.Slice(f.pending.Len()-f.uncounted, f.pending.Len())
		f.seen.Count(&last)
		f.uncounted = 0
	}
}

// take is push for a feed that has started, and rows that are counted already.
func (f *feed) take(b rows.Block) error {
	allPositive := !slices.Contains(b.Weight, 0)
	if f.paths != nil && allPositive && b.Len() >= f.paths.DirectRows() {
		return f.takeDirectly(b)
	}
	for b.Len() > 0 {
		b.FirstKey = f.nextKey
		taken := min(b.Len(), f.chunkRows-f.pending.Len())
		var err error
		if allPositive && f.pending.Len() == 0 && taken == f.chunkRows {
			taken = b.Len() - b.Len()%f.chunkRows // these need no copy
			f.nextKey, err = f.nextKey+uint64(taken), f.engine.Consume(b.Slice(0, taken))
		} else {
			first := b.Slice(0, taken)
			if f.nextKey += uint64(f.pending.Append(&first)); f.pending.Len() >= f.chunkRows {
				err = f.flush()
			}
		}
		if b = b.Slice(taken, b.Len()); err != nil {
			return err
		}
	}
	return nil
}

// takeDirectly is take for at least a block of rows, all of positive weight. It copies only those that share a block with another call's.
func (f *feed) takeDirectly(b rows.Block) error {
	from := (f.blockRows - f.pending.Len()%f.blockRows) % f.blockRows
	to := b.Len() - (b.Len()-from)%f.blockRows
	b.FirstKey, f.nextKey = f.nextKey, f.nextKey+uint64(b.Len())
	head, tail := b.Slice(0, from), b.Slice(to, b.Len())
	f.pending.Append(&head)
	if err := f.flush(); err != nil {
		return err
	}
	f.pending.Append(&tail)
	return f.engine.Consume(b.Slice(from, to))
}

// flush hands over the whole blocks, and keeps the rest.
func (f *feed) flush() error {
	f.countPending()
	count := f.pending.Len()
	if f.engine == nil || count < f.blockRows {
		return nil
	}
	whole := count - count%f.blockRows
	err := f.engine.Consume(f.pending.Slice(0, whole))
	rest := f.pending.Slice(whole, count)
	f.pending.Resize(0)
	f.pending.Append(&rest)
	return err
}

// clone returns a copy of a flushed feed. In manual mode it can only be finished.
func (f *feed) clone() *feed {
	c := &feed{seen: f.seen.Clone(), nextKey: f.nextKey, origins: f.origins}
	if c.pending.Append(&f.pending.Block); f.lazy != nil {
		c.lazy = f.lazy.Clone()
	} else if f.paths != nil {
		c.paths = f.paths.Clone()
	} else if f.online != nil {
		c.online = f.online.Clone()
		c.useEngine()
	}
	return c
}

// finish returns the fit to all rows, and uses f up.
func (f *feed) finish(p *plan) (*Result, error) {
	if f.seen.Rows == 0 {
		return nil, fault.Because(ErrTooFewRows, "there are none")
	}
	if f.lazy != nil {
		return f.lazyResult(p)
	}
	if f.online != nil {
		estimate, err := f.online.Finish(f.pending.Block, f.seen)
		res, err := p.exactResult(estimate, err)
		if err == nil {
			err = f.online.Check(estimate, res.SE)
		}
		if err != nil {
			return nil, err
		}
		return res, nil
	}
	estimate, deviations, unconverged, err := f.paths.Finish(f.pending.Block)
	if err != nil {
		return nil, err
	}
	res, err := p.pathResult(estimate, deviations, f.seen)
	if res != nil {
		res.Unconverged = unconverged
	}
	return res, err
}

func (f *feed) layout(c *stored.Codec, p *plan) {
	p.layoutSettings(c)
	f.seen.Layout(c)
	c.Uint64(&f.nextKey)
	clustered, started := f.seen.Conventions.Clustered, f.engine != nil
	isLazy := f.lazy != nil
	if c.Format() > 1 {
		c.Bool(&isLazy)
	}
	if c.Check(!isLazy || p.lazy != nil, "engine"); isLazy && c.OK() {
		if c.Reading() {
			f.startLazily(p)
		}
		f.lazy.Layout(c)
		return
	}
	c.Buffer(&f.pending, p.features, !p.cfg.NoIntercept, clustered)
	c.Bool(&started)
	c.Check(!started || p.sgd != nil || p.exact != nil, "engine")
	if c.Check(started || f.seen.Rows == 0 && f.pending.Len() == 0, "count"); !started || !c.OK() {
		return
	}
	if c.Reading() {
		f.start(p)
	}
	if c.Format() > 1 {
		stored.List(c, &f.origins, c.Uint64)
	} else {
		f.origins = []uint64{c.Checksum()}
	}
	if f.paths != nil {
		f.paths.Layout(c)
	} else {
		f.online.Layout(c, clustered)
	}
	if c.Reading() && c.OK() {
		if f.useEngine(); f.seen.Sketched {
			f.seen.ForgetSizes()
		}
		c.Fail(f.flush()) // format 1 had longer blocks for a long Batch
	}
}
