package fold

import (
	"cmp"
	"math"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
)

// Slots is the number of sums that a fold holds. A standard error from that
// many groups has a random error of 1/sqrt(2 Slots), or 0.8%.
const Slots = 1 << slotBits

const slotBits = 13

// groupOf returns the group of a cluster.
func groupOf(key uint64) uint16 { return uint16(key % Slots) }

// A Plan says how rows are folded. All parts of one table use the same.
type Plan struct {
	// Grouped says that the clusters are known to outnumber the slots.
	Grouped bool
	// Tracked holds the groups whose clusters keep their share of the information.
	Tracked GroupSet
	// Weight is that of all rows. A row whose leverage exceeds HeavyLeverage is
	// kept whole. If Weight is zero, no row is kept and none is corrected.
	Weight, HeavyLeverage float64
	// Multiplied makes clusters go straight to the paths, where format 1 left earlier rows of theirs.
	Multiplied bool
	// Packed trades some speed for memory. It is not stored.
	Packed bool
}

// A GroupSet has a bit for each group.
type GroupSet [Slots / 64]uint64

func (s *GroupSet) has(group uint16) bool { return s[group/64%(Slots/64)]>>(group%64)&1 != 0 }
func (s *GroupSet) add(group int)         { s[group/64] |= 1 << (group % 64) }

const (
	// heavyRow is a leverage under which a row's own factor, from a rough leverage, is right to half a percent.
	// A far quantile has a lower limit, since it must know of every term that has few rows in its tail.
	heavyRow = 0.01
	// With many columns every row has more than that. Rows under twice the mean
	// are then light, up to a leverage at which few rows can stand behind a term.
	alwaysHeavyRow = 0.2
	// heavyExcess is how much more leverage than its size explains makes a cluster heavy.
	heavyExcess = 0.02
	// heavyShare is the share of the rows that makes a cluster heavy by size alone.
	heavyShare = 0.05
	// nearlyOne is a leverage at which a cluster may determine a direction by itself.
	nearlyOne = 0.9

	// cheapWork is a number of multiply-adds, or the like, that takes about a millisecond.
	// Within it, every unit counts as heavy, and the result is exact.
	cheapWork = 1 << 24
	// eigenWork, times the cube of a matrix's size plus eigenOverhead, is the work of its eigenvectors.
	eigenWork, eigenOverhead = 16, 1000
	// maxTrackedBytes limits the shares of one fold.
	maxTrackedBytes = 24 << 20
)

// Size describes a whole table.
type Size struct {
	Rows, Weight float64
	Clusters     int64
	Rank         int
}

func (s Size) allHeavy(shares family.ShareKind) bool {
	rank, units := float64(s.Rank), cmp.Or(float64(s.Clusters), s.Rows)
	side := min(rank, s.Rows/units) // of the matrix that a unit's eigenvalues come from
	if shares == family.General {
		side = rank
	} else if s.Clusters == 0 {
		return s.Rows <= Slots && s.Rows*rank*rank*rank <= 4*cheapWork
	}
	return s.Rows*rank*rank <= cheapWork && units*eigenWork*(side*side*side+eigenOverhead) <= 4*cheapWork
}

// NewPlan returns the plan for a table. Without a survey, no cluster of a large table is tracked.
func NewPlan(size Size, traits *family.Traits, survey *Survey) Plan {
	shares := traits.Shares
	p := Plan{Grouped: size.Clusters > Slots, Weight: size.Weight,
		HeavyLeverage: min(alwaysHeavyRow, max(min(heavyRow, traits.MaxLeverage), 2*float64(size.Rank)/size.Rows))}
	switch {
	case shares == family.Even:
		p.HeavyLeverage = math.MaxFloat64
	case size.allHeavy(shares):
		p.HeavyLeverage = -math.MaxFloat64
		for word := range p.Tracked {
			p.Tracked[word] = math.MaxUint64
		}
	case survey != nil:
		p.Tracked = survey.Heavy(size.Rank, shares)
	}
	return p
}

// Vectors returns the most vectors of the given rank that a fold holds.
func (p *Plan) Vectors(rank int) int {
	if p.Tracked != (GroupSet{}) {
		return 2*Slots + maxTrackedBytes/8/rank
	}
	return 2 * Slots
}

// Layout stores or loads p.
func (p *Plan) Layout(c *stored.Codec) {
	c.Bool(&p.Grouped, &p.Multiplied)
	c.Float(&p.Weight, &p.HeavyLeverage)
	c.Check(p.Weight >= 0, "weight")
	for word := range p.Tracked {
		c.Uint64(&p.Tracked[word])
	}
}

// A Survey adds up the rows of each group of clusters, and the traces of their shares.
type Survey [Slots]struct{ rows, trace float64 }

// Add adds a block of clustered rows.
func (s *Survey) Add(e *family.Evaluator) {
	trace := e.Trace[:len(e.Rows.Keys)]
	for i, key := range e.Rows.Keys {
		group := &s[key%Slots]
		group.rows++
		group.trace += trace[i]
	}
}

// Merge adds the survey of other rows.
func (s *Survey) Merge(other *Survey) {
	for i := range s {
		s[i].rows, s[i].trace = s[i].rows+other[i].rows, s[i].trace+other[i].trace
	}
}

// Heavy returns the groups to track, the heaviest first, as far as memory allows.
func (s *Survey) Heavy(rank int, shares family.ShareKind) (tracked GroupSet) {
	var rows, trace float64
	for i := range s {
		rows, trace = rows+s[i].rows, trace+s[i].trace
	}
	type candidate struct {
		group    int
		priority float64
	}
	var candidates []candidate
	for i := 0; i < Slots && trace > 0 && shares != family.Even; i++ {
		share, leverage := s[i].rows/rows, float64(rank)*s[i].trace/trace
		if excess := leverage - float64(rank)*share; excess > heavyExcess || share > heavyShare || leverage > nearlyOne {
			candidates = append(candidates, candidate{i, max(excess, share)})
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.priority, a.priority) })
	rowBytes := float64(8 * dense.Padded(rank))
	room := max(maxTrackedBytes, 4*rowBytes*float64(rank))
	for _, c := range candidates {
		held := float64(rank + bufferedRows(rank))
		if shares == family.AlongRow && s[c.group].rows < float64(bufferedRows(rank)) {
			held = 2 * s[c.group].rows // a buffer may have room for as many again
		}
		if room -= held * rowBytes; room >= 0 {
			tracked.add(c.group)
		}
	}
	return tracked
}

// Layout stores or loads the groups that have rows.
func (s *Survey) Layout(c *stored.Codec) {
	layoutGroups(c, func(i int) bool { return s[i].rows > 0 }, func(i int) { c.AnyFloat(&s[i].rows, &s[i].trace) })
}

func layoutGroups(c *stored.Codec, isUsed func(group int) bool, layout func(group int)) {
	var groups []int
	for i := range Slots {
		if isUsed(i) {
			groups = append(groups, i)
		}
	}
	stored.List(c, &groups, func(i *int) {
		stored.Int(c, i, Slots-1)
		layout(*i)
	})
}
