package fold

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// A Folder adds one evaluator's blocks to a fold. It belongs to one goroutine.
// Prepare does the work that needs no fold, so that several can run side by side.
type Folder struct {
	e      *family.Evaluator
	kind   family.ShareKind
	boot   *Bootstrap
	ops    dense.Algebra
	plan   *Plan
	tracks bool

	// The block's scores are factor[i] times row i of scores.
	scores          dense.Matrix
	factor, scratch []float64
	slots           []uint16
	// Without clusters, signed holds those products with their signs. isRun says that their slots follow one another.
	signed dense.Matrix
	isRun  bool
	scalar [1]float64
	// regressors is scratch space for raw ones.
	regressors dense.Matrix

	// These gather the rows since the last Flush.
	squares  dense.Matrix
	heavy    heavyRows
	gathered bool
}

// NewFolder returns a folder for e's blocks, of up to the given number of rows.
func NewFolder(e *family.Evaluator, kind family.ShareKind, boot *Bootstrap, blockRows int) *Folder {
	return &Folder{e: e, kind: kind, boot: boot, ops: boot.ops(),
		factor: make([]float64, blockRows), scratch: make([]float64, blockRows), slots: make([]uint16, blockRows)}
}

// SetPlan sets how the next blocks are folded, and forgets any that were prepared and not flushed.
func (w *Folder) SetPlan(p *Plan) {
	w.plan, w.tracks = p, p.Tracked != GroupSet{} && !p.Multiplied
	if w.gathered {
		w.forget()
	}
}

// Prepare works on the block that the evaluator has just added to its totals.
func (w *Folder) Prepare() {
	e, n := w.e, w.e.Rows.Len()
	factor, scores := e.WholeScores()
	w.factor, w.scratch, w.slots, w.scores = w.factor[:n], w.scratch[:n], w.slots[:n], scores
	if copy(w.factor, factor); e.Rows.Clustered {
		return
	}
	if w.squares.Cols != scores.Cols {
		w.signed = dense.New(cap(w.slots), scores.Cols)
		w.squares, w.heavy = dense.New(scores.Cols, scores.Cols), heavyRows{scores: dense.New(0, scores.Cols), roots: dense.New(0, scores.Cols)}
	}
	if w.gathered = true; w.plan.Weight > 0 {
		if w.keepHeavyRows() == n {
			w.slots = w.slots[:0]
			return
		}
		w.correctLightRows()
	}
	w.placeRows()
	w.signed.Rows = n
	w.ops.Scale(dense.Wide(w.signed), w.factor, dense.Wide(scores))
	e.AddSquares(w.squares, w.signed, nil)
}

// keepHeavyRows moves the heavy rows out of the block, and returns their number.
func (w *Folder) keepHeavyRows() (count int) {
	e, limit := w.e, w.plan.HeavyLeverage*w.plan.Weight
	if e.Slack()*w.ops.Largest(e.Trace) <= limit {
		return 0
	}
	e.WhitenNorms()
	for i, trace := range e.Trace {
		if trace <= limit {
			continue
		}
		h := &w.heavy
		h.keys, h.scores = append(h.keys, e.Rows.Key(i)), dense.WithRow(h.scores, w.scores.Row(i))
		floats.Scale(w.factor[i], h.scores.Row(h.scores.Rows-1))
		if w.kind == family.General {
			h.general = append(h.general, newShare(w.scores.Cols))
			h.general[len(h.general)-1].addRow(w.ops, e, i, w.kind)
		} else {
			h.roots = dense.WithRow(h.roots, e.Z.Row(i))
			floats.Scale(math.Sqrt(e.Information[i]), h.roots.Row(h.roots.Rows-1))
		}
		w.factor[i], count = 0, count+1
	}
	return count
}

// correctLightRows divides each score by the root of one less its leverage.
func (w *Folder) correctLightRows() {
	const leastResidualShare = 0.1 // bounds the factor of an Even share, whose row is never kept whole
	w.ops.Mul(w.scratch, w.e.Trace, w.repeated(1/w.plan.Weight))
	w.ops.Sub(w.scratch, dense.One, w.scratch)
	w.ops.Max(w.scratch, w.scratch, w.repeated(leastResidualShare))
	w.ops.Sqrt(w.scratch, w.scratch)
	w.ops.Div(w.factor, w.factor, w.scratch)
}

func (w *Folder) repeated(v float64) []float64 {
	w.scalar[0] = v
	return w.scalar[:]
}

// A lap is a run of Slots rows, which go to all the slots in turn. Each lap starts
// at a random slot, and at a random place in a fixed sequence of random signs. The
// first lap is left as it is, so that each row of a small table has its own multipliers.
type lap struct {
	number, firstSlot uint64
	signs             []float64
}

// laps holds the slots' numbers and random signs, each twice over so that a lap can start anywhere.
var laps = sync.OnceValue(func() (t *lapTables) {
	t = new(lapTables)
	for i := range t.slots {
		t.slots[i], t.signs[i], t.ones[i%Slots] = uint16(i%Slots), math.Copysign(1, rows.Uniform(1, uint64(i%Slots))-0.5), 1
	}
	return t
})

type lapTables struct {
	slots [2 * Slots]uint16
	signs [2 * Slots]float64
	ones  [Slots]float64
}

func lapOf(key uint64) lap {
	number, rotation := key/Slots, uint64(0)
	if key < rotatedKeys {
		rotation, key = key>>numberBits, key%(1<<numberBits)
	}
	if key < Slots {
		return lap{number, rotation, laps().ones[:]}
	}
	random := rows.Scramble(key / Slots)
	return lap{number, (random + rotation) % Slots, laps().signs[random>>32%Slots:]}
}

// place returns the slot and the sign of a row of this lap.
func (l *lap) place(key uint64) (uint16, float64) {
	return uint16((key + l.firstSlot) % Slots), l.signs[key%Slots]
}

// placeRows sets each row's slot, and gives its factor the sign.
func (w *Folder) placeRows() {
	b := &w.e.Rows
	first, n := b.Key(0), uint64(b.Len())
	current := lapOf(first)
	w.isRun = false
	// Keys rise within a lap, so these two show that the rows are a run.
	if last := b.Key(b.Len() - 1); last == first+n-1 && last/Slots == current.number {
		slot, _ := current.place(first)
		w.isRun = int(slot)+len(w.slots) <= Slots
		copy(w.slots, laps().slots[slot:])
		w.ops.Mul(w.factor, w.factor, current.signs[first%Slots:][:n])
		return
	}
	for i := range w.slots {
		if b.Key(i)/Slots != current.number {
			current = lapOf(b.Key(i))
		}
		slot, sign := current.place(b.Key(i))
		w.slots[i], w.factor[i] = slot, sign*w.factor[i]
	}
}

// AddTo adds the prepared block to f.
func (w *Folder) AddTo(f *Fold) {
	switch {
	case len(w.slots) == 0:
	case f.clustered:
		w.addClusters(f)
		w.scatter(f.scores, w.factor, w.scores)
	case w.isRun && !isPacked(f.scores):
		first := int(w.slots[0])
		f.useSlots(first+len(w.slots), false)
		addMatrix(w.ops, f.scores.Slice(first, f.scores.Rows), w.signed)
	default:
		f.useSlots(int(slices.Max(w.slots))+1, false)
		w.scatter(f.scores, laps().ones[:len(w.slots)], w.signed)
	}
	if w.plan.Packed {
		f.Pack() // its first slots, and its groups, come with padding
	}
}

// addClusters finds the block's slots, and adds all but the scores.
func (w *Folder) addClusters(f *Fold) {
	e, withMoments := w.e, w.kind == family.AlongRow && !w.plan.Multiplied
	if w.plan.Grouped && !w.plan.Multiplied {
		f.group(w.ops)
	}
	for !f.findSlots(w.slots, e.Rows.Keys, withMoments) {
		if w.plan.Multiplied {
			f.Multiply(w.boot)
		} else {
			f.group(w.ops)
		}
	}
	if w.tracks {
		w.track(f)
	}
	counts, weights := f.rows, e.Weight[:len(w.slots)]
	for i, slot := range w.slots {
		if weights[i] != 0 { // a stream leaves out the rows that it holds back
			counts[slot]++
		}
	}
	if f.HasRegressors() {
		w.addRegressors(f)
	}
	if withMoments && !f.grouped {
		w.scatter(f.moments, e.Information, e.Z)
		for i, slot := range w.slots {
			f.masses[slot] += e.Information[i]
		}
	}
}

// track adds the rows of tracked clusters to their shares. It must come before their moments.
func (w *Folder) track(f *Fold) {
	for i, key := range w.e.Rows.Keys {
		if !w.plan.Tracked.has(groupOf(key)) || w.e.Weight[i] == 0 {
			continue
		}
		slot := w.slots[i]
		s := f.shares[slot]
		if s == nil {
			s = newShare(f.Rank())
			if f.shares[slot] = s; f.moments.Rows > 0 && f.masses[slot] > 0 {
				s.addSquare(w.ops, 1/f.masses[slot], f.moments.Row(int(slot))) // what is known of its earlier rows
			}
		}
		s.addRow(w.ops, w.e, i, w.kind)
	}
}

// Flush moves to f what Prepare has gathered since the last Flush.
func (w *Folder) Flush(f *Fold) {
	if w.gathered {
		f.mergeRows(w.ops, w.squares, &w.heavy)
		w.forget()
	}
}

func (w *Folder) forget() {
	clear(w.squares.Data)
	w.gathered = false
	w.heavy.keys, w.heavy.general, w.heavy.scores.Rows, w.heavy.roots.Rows = w.heavy.keys[:0], nil, 0, 0
}
