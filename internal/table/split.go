package table

import (
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
)

const (
	// largeFactorLevels is the most levels that are left to dense rows, whose fit then takes seconds.
	largeFactorLevels = 1000
	// maxLargeFactorLevels keeps 1000 replicates of each level within 4 GiB.
	maxLargeFactorLevels = 500_000
)

func (s *Spec) allowsLargeFactor() bool { return s.AllowsLargeFactor && len(s.clusters) == 1 }

func (t *Table) largeFactor(outcome int) int {
	largest, levels := -1, largeFactorLevels
	for j, c := range t.encoders[outcome].X {
		// A declared baseline, whose code is zero, may have no row from which to measure the other levels.
		if t.reader.spec.allowsLargeFactor() && len(c.Levels) > levels && (!c.IsDeclared || t.reader.outcomes[outcome].firstLines[j][0] > 0) {
			largest, levels = j, len(c.Levels)
		}
	}
	return largest
}

// MoveBack takes a result whose terms are the intercept, those of X[j] and then all others, and puts them in the design's order.
func (d *Design) MoveBack(j int, res *bootpath.Result) (*bootpath.Result, error) {
	before, own := d.firstTerms()[j], d.width(j)
	order := &bootpath.Sparse{Columns: len(res.Names), Starts: []int{0}}
	for term := range res.Names {
		from := term
		switch {
		case term == 0:
		case term <= before:
			from += own
		case term <= before+own:
			from -= before
		}
		order.Starts, order.Indices = append(order.Starts, term+1), append(order.Indices, int32(from))
	}
	return res.Combine(slices.Insert(d.Terms(), 0, bootpath.Intercept), order)
}

// Without returns the design that lacks the columns X[from:to].
func (d *Design) Without(from, to int) *Design {
	rest := *d
	rest.X = slices.Delete(slices.Clone(d.X), from, to)
	return &rest
}

// Split reads all rows into memory. The factors X[first:end] come apart from the rows, whose terms are those of [Design.Without].
func (s *Sample) Split(first, end int) (rows bootpath.Rows, factors []bootpath.Factor, err error) {
	n, _ := s.Dims()
	rest := s.Design.Without(first, end)
	width, terms, places := len(s.Design.X), rest.TermCount(), s.encoder.places
	for _, c := range s.Design.X[first:end] {
		factors = append(factors, bootpath.Factor{Name: c.Name, Level: make([]int32, n), Levels: c.Levels})
	}
	starts := s.Design.firstTerms()
	x := make([]float64, n*terms)
	var cells []float64
	for from, step := 0, rowsAtOnce(width); from < n; from += step {
		cells = resize(cells, min(step, n-from)*width)
		if err := s.x.read(cells, int64(from)*int64(width)); err != nil {
			return rows, nil, spillError(err)
		}
		for j, c := range s.Design.X {
			shift, baseline := 0, s.Design.baseline(j)
			if j >= end {
				shift = starts[end] - starts[first]
			}
			for i, at := from, j; at < len(cells); i, at = i+1, at+width {
				if c.Levels == nil {
					x[i*terms+starts[j]-shift] = cells[at]
					continue
				}
				switch place := places[j][int(cells[at])]; {
				case place == baselinePlace:
				case j >= first && j < end:
					factors[j-first].Level[i] = int32(place - starts[j] + baseline)
				default:
					x[i*terms+place-shift] = 1
				}
			}
		}
	}
	var v values
	if err := s.read(&v, 0, n); err != nil {
		return rows, nil, err
	}
	v.assign(&rows)
	if s.encoder.expand(&rows); terms > 0 {
		rows.X = mat.NewDense(n, terms, x)
	}
	return rows, factors, nil
}

// firstTerms returns the index of each column's first term, and then the number of terms.
func (d *Design) firstTerms() []int {
	starts := make([]int, len(d.X)+1)
	for j := range d.X {
		starts[j+1] = starts[j] + d.width(j)
	}
	return starts
}
