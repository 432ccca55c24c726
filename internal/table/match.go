package table

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// ErrUnclearOverlap says that an input can be neither added nor skipped without the risk of doubling or losing rows.
var ErrUnclearOverlap = errors.New("nothing was added")

// convincingBits is the information at which equal rows are no longer put down
// to chance, which would give them once in four billion tries. Ten distinct rows have it.
const convincingBits = 32

// An information measures how unlikely a sequence of rows is. No distribution
// of independent rows gives it a higher probability than its own frequencies
// do, which is 2^-bits with bits = n log2 n - sum(count * log2 count).
type information struct {
	counts map[string]int64
	rows   int64
	bits   float64
}

// add counts a row. It is not called once the rows are convincing, so it holds only a few distinct ones.
func (in *information) add(row []byte) {
	if in.counts == nil {
		in.counts = map[string]int64{}
	}
	in.bits += entropyStep(in.rows) - entropyStep(in.counts[string(row)])
	in.rows++
	in.counts[string(row)]++
}

// entropyStep returns how much n log2 n grows from n to n+1.
func entropyStep(n int64) float64 {
	return float64(n+1)*math.Log2(float64(n+1)) - float64(n)*math.Log2(float64(max(1, n)))
}

func (in *information) convinces() bool { return in.bits >= convincingBits }

// convincesBy reports whether the first n rows are convincing.
func (in *information) convincesBy(n int64) bool { return in.convinces() && in.rows <= n }

// A matcher recognises the start of an input as the rows of earlier runs, one run after another.
type matcher struct {
	stored []Fingerprint
	// unmatched lists the stored runs by the hash of their first row. Each was added once, so it is skipped once.
	unmatched map[uint64][]int
	// last is the number, from 1, of the run that was recognised last, and skipped sums all of those.
	last    int
	skipped InputCounts

	comparison
}

// A comparison follows the rows since the last run that was recognised.
type comparison struct {
	seen recorder
	// candidates are the stored runs that these rows may still be.
	candidates []int
	// due is the next number of rows at which a candidate has a hash, and agreed the last at which one was equal.
	due, agreed int64
	// doubtful is the length of a stored run that was equal to its end, though perhaps by chance.
	doubtful int64
}

func newMatcher(stored []Fingerprint) *matcher {
	m := &matcher{stored: stored, unmatched: map[uint64][]int{}}
	for i, f := range stored {
		if len(f.Marks) > 0 {
			m.unmatched[f.Marks[0]] = append(m.unmatched[f.Marks[0]], i)
		}
	}
	m.restart()
	return m
}

func (m *matcher) restart() { m.comparison = comparison{seen: newRecorder(), due: 1} }

// A verdict is about all rows since the last run that was recognised.
type verdict int

const (
	undecided verdict = iota
	recognised
	different
)

// add compares one more row.
func (m *matcher) add(row []byte) verdict {
	m.seen.add(row, len(row))
	n := m.seen.rows
	if n < m.due {
		return undecided
	}
	hash := m.seen.digest.Sum64()
	if n == 1 {
		m.candidates = slices.Clone(m.unmatched[hash])
	}
	m.candidates = slices.DeleteFunc(m.candidates, func(i int) bool {
		stored, has := m.hashAt(i)
		if has && stored == hash {
			m.agreed = n
		}
		return has && stored != hash
	})
	if m.acceptWholeRun() {
		return recognised
	}
	m.due = nextMark(n)
	for _, i := range m.candidates {
		m.due = min(m.due, m.stored[i].Counts.Used())
	}
	if len(m.candidates) == 0 {
		return different
	}
	return undecided
}

// hashAt returns a stored run's hash of as many rows as were seen, if it has one.
func (m *matcher) hashAt(i int) (hash uint64, has bool) {
	switch f, mark := &m.stored[i], len(m.seen.marks)-1; {
	case m.seen.rows == f.Counts.Used():
		return f.Hash, true
	case isMark(m.seen.rows) && mark < len(f.Marks):
		return f.Marks[mark], true
	}
	return 0, false
}

// acceptWholeRun recognises a candidate that ends at this row, or else gives up all that do.
func (m *matcher) acceptWholeRun() bool {
	ends := func(i int) bool { return m.stored[i].Counts.Used() == m.seen.rows }
	// Data that repeats itself can fit several runs. One that came at this place before goes first.
	cameHere := func(i int) bool { return m.stored[i].Follows == m.last }
	anyCameHere := slices.ContainsFunc(m.candidates, cameHere)
	for _, i := range m.candidates {
		if !ends(i) {
			continue
		}
		// However few rows a file grew by, the rows before them vouch for them.
		isSure := m.seen.information.convincesBy(m.seen.rows) || m.last > 0 && cameHere(i)
		if isSure && (cameHere(i) || !anyCameHere) {
			first := m.seen.marks[0]
			m.unmatched[first] = slices.DeleteFunc(m.unmatched[first], func(j int) bool { return j == i })
			m.last, m.skipped = i+1, m.skipped.Plus(m.stored[i].Counts)
			m.restart()
			return true
		}
		m.doubtful = m.seen.rows
	}
	m.candidates = slices.DeleteFunc(m.candidates, ends)
	return false
}

// mayBeNew reports whether chance can explain what the rows share with stored runs.
func (m *matcher) mayBeNew() bool {
	return m.doubtful == 0 && !m.seen.information.convincesBy(m.agreed)
}

// unclear explains why the rows since the last recognised run can be neither added nor skipped.
func (m *matcher) unclear() error {
	var problem string
	switch before := m.skipped.Used(); {
	case len(m.candidates) > 0:
		problem = fmt.Sprintf("the input starts as an earlier one did, but is shorter: it ends after %d usable rows, and the first %d could be compared",
			before+m.seen.rows, before+m.agreed)
	case m.doubtful > 0:
		problem = fmt.Sprintf("usable rows %d to %d of the input equal all that an earlier run added, but are too few or too alike to rule out chance",
			before+1, before+m.doubtful)
	default:
		problem = fmt.Sprintf("the input starts as an earlier one did for %d usable rows, but differs from it within the next %d",
			before+m.agreed, m.seen.rows-m.agreed)
	}
	return fmt.Errorf("%s; %w", problem, ErrUnclearOverlap)
}
