package lazy

import (
	"math"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath/internal/paths"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
	"github.com/sgdboot/sgdboot/internal/team"
	"github.com/sgdboot/sgdboot/kernel"
)

// Settings are those of the dense engine, with a C of zero for self-tuned steps. Start may be short, and Terms nil.
type Settings struct {
	paths.Settings
	// TermName names a coefficient, for messages.
	TermName func(term int) string
}

func (s *Settings) isTuned() bool { return s.C == 0 }

func (s *Settings) firstFeature() int {
	if s.Intercept {
		return 1
	}
	return 0
}

func (s *Settings) terms() int { return s.firstFeature() + s.Features }

func (s *Settings) startOf(term int) float64 {
	if term < len(s.Start) {
		return s.Start[term]
	}
	return 0
}

// scalesLanes reports whether a ridge is applied as one factor for each lane, as the user's steps allow.
func (s *Settings) scalesLanes() bool { return !s.isTuned() && s.Loss.Penalty.Rate != 0 }

// TakesSparseRows reports whether a step of the loss can leave alone the columns that its row lacks.
func TakesSparseRows(l *family.Loss) bool {
	return l.IsRegression() && (l.Penalty.Rate == 0 || l.Penalty.Shape == kernel.Identity)
}

// maxCells limits the columns seen times the lanes. They then take 4 GiB in float32.
const maxCells = 1 << 29

// A block ends at blockRows rows, or sooner if they are long, so that its scratch space stays small.
const blockRows, blockEntries = 256, 1 << 18

// Paths is the state of the procedure. It belongs to one goroutine at a time.
type Paths struct {
	settings  *Settings
	clustered bool
	ops       kernel.Ops[float64]
	workers   *team.Team
	lanes     lanes

	columns []column
	slots   slotTable
	// Every row has the first few slots: the intercept's, and those that are centred or that a penalty moves.
	everyRow int
	tuning   tuning

	steps, rows int64
	// weight is that of all rows, and outcomeSize their largest outcome.
	weight, outcomeSize float64

	// pending and pendingX hold the rows that do not fill a block yet.
	pending  rows.Buffer
	pendingX rows.Sparse
	block    block
	// due lists the slots whose anchors move after this block, and young those of its slots that have had few rows.
	due, young []int
	// These are scratch space for self-tuned steps.
	units, bounds, signs []float64
	probe                [2]float64
}

// New returns paths at their start.
func New(s *Settings, clustered bool) *Paths {
	p := &Paths{settings: s, clustered: clustered, ops: kernel.For[float64](s.Backend), workers: team.New(s.Threads),
		pendingX: rows.Sparse{Starts: []int{0}, Values: []float64{}}}
	p.lanes = newLanes(s, s.Batch > 1 && !s.PerRow && !clustered)
	return p
}

// SetSettings takes those of the same stream with more columns.
func (p *Paths) SetSettings(s *Settings) { p.settings = s }

// CheckRoom refuses checked rows that would bring more columns than there is room for.
func (p *Paths) CheckRoom(b *rows.Block) error {
	most := min(maxCells, math.MaxInt/16) / p.lanes.count()
	if p.settings.terms() <= most || b.IsSparse() && len(p.columns)+len(p.pendingX.Indices)+b.Sparse.Starts[b.Len()]-b.Sparse.Starts[0] < most {
		return nil
	}
	fresh := map[int32]bool{}
	meet := func(feature int32, _ float64) {
		if p.slots.find(int(feature)+p.settings.firstFeature()) < 0 {
			fresh[feature] = true
		}
	}
	for _, feature := range p.pendingX.Indices {
		meet(feature, 0)
	}
	for i := range b.Len() {
		eachEntry(b, i, meet)
	}
	if seen := len(p.columns) + len(fresh); seen > most {
		return fault.Because(fault.ErrConfig, "these rows would make %d columns that were seen, and with %d paths the limit is %d; no row was added",
			seen, p.settings.Paths, most)
	}
	return nil
}

// eachEntry visits the features of row i that are not zero.
func eachEntry(b *rows.Block, i int, visit func(feature int32, value float64)) {
	if !b.IsSparse() {
		for j, v := range b.X.Row(i) {
			if v != 0 {
				visit(int32(j), v)
			}
		}
		return
	}
	for k := b.Sparse.Starts[i]; k < b.Sparse.Starts[i+1]; k++ {
		if v := rows.Value(&b.Sparse, k); v != 0 {
			visit(b.Sparse.Indices[k], v)
		}
	}
}

// Add takes checked rows, dense or sparse. It cuts its own blocks, so their division into calls changes no bit.
func (p *Paths) Add(b *rows.Block) error {
	x := &p.pendingX
	for i := range b.Len() {
		if b.WeightOf(i) == 0 {
			continue
		}
		eachEntry(b, i, func(feature int32, value float64) {
			x.Indices, x.Values = append(x.Indices, feature), append(x.Values, value)
		})
		x.Starts = append(x.Starts, len(x.Indices))
		key := uint64(p.rows) + uint64(p.pending.Len())
		if b.Clustered {
			key = b.Keys[i]
		}
		p.pending.AppendValues(nil, b.OutcomeOf(i), b.WeightOf(i), b.OffsetOf(i), key)
		if n := p.pending.Len(); (n >= blockRows || len(x.Indices) >= blockEntries) && n%p.settings.Batch == 0 {
			if err := p.takePending(); err != nil {
				return err
			}
		}
	}
	return nil
}

// takePending moves the lanes through the pending rows.
func (p *Paths) takePending() error {
	if p.rows == 0 {
		if err := p.begin(); err != nil {
			return err
		}
	}
	p.gather()
	if p.settings.isTuned() {
		p.setTunedSteps()
	} else {
		p.setGivenSteps()
	}
	p.lanes.run(p.workers, &p.block)
	p.steps += int64((p.pending.Len() + p.settings.Batch - 1) / p.settings.Batch)
	p.rows += int64(p.pending.Len())
	p.pending.Resize(0)
	p.pendingX.Starts, p.pendingX.Indices, p.pendingX.Values = p.pendingX.Starts[:1], p.pendingX.Indices[:0], p.pendingX.Values[:0]
	return p.moveAnchors()
}

// begin gives the first slots to the columns that every row has.
func (p *Paths) begin() error {
	s := p.settings
	if s.Intercept {
		p.slotOf(0)
	}
	if s.isTuned() {
		return p.tune()
	}
	p.everyRow = len(p.columns)
	for term, start := range s.Start {
		if start != 0 && s.scalesLanes() { // a ridge shrinks it before any row touches it
			p.slotOf(term)
		}
	}
	return nil
}

// moveAnchors puts those that are due on the main path's last iterate. That moves all iterates alike, and so leaves the lags.
func (p *Paths) moveAnchors() error {
	for _, slot := range p.due {
		c := &p.columns[slot]
		c.anchor += p.lanes.subtractMain(slot)
		if c.planAnchor(); !p.isBounded(c, c.anchor) {
			return p.diverged(0, c, c.anchor)
		}
	}
	p.due = p.due[:0]
	return nil
}

// isBounded reports whether a coefficient predicts less than a thousand times anything in the data.
func (p *Paths) isBounded(c *column, value float64) bool {
	const divergedFactor = 1e3
	size := c.rootMeanSquare()
	scale := 1 + p.outcomeSize + p.tuning.spread/firstScatter + math.Abs(c.start)*size
	if p.settings.Loss.Outcome == rows.NoOutcome {
		scale += size * size
	}
	return math.Abs(value)*size <= divergedFactor*scale && dense.Finite(value)
}

func (p *Paths) diverged(path int, c *column, value float64) error {
	advice := "lower Manual.C, or leave Manual out"
	if p.settings.isTuned() {
		advice = "rescale the data"
	}
	return fault.Because(fault.ErrDiverged, "path %d reached %.3g in %s within %d steps; %s", path, value, p.settings.TermName(c.term), p.steps, advice)
}

// Clone returns a copy.
func (p *Paths) Clone() *Paths {
	c := New(p.settings, p.clustered)
	c.lanes, c.columns, c.everyRow, c.tuning = p.lanes.clone(), slices.Clone(p.columns), p.everyRow, p.tuning
	c.steps, c.rows, c.weight, c.outcomeSize = p.steps, p.rows, p.weight, p.outcomeSize
	for slot := range c.columns {
		c.slots.set(c.columns[slot].term, slot)
	}
	c.pending.Append(&p.pending.Block)
	c.pendingX = rows.Sparse{Starts: slices.Clone(p.pendingX.Starts), Indices: slices.Clone(p.pendingX.Indices), Values: slices.Clone(p.pendingX.Values)}
	return c
}
