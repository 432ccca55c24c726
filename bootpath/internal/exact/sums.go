package exact

import (
	"github.com/sgdboot/sgdboot/bootpath/internal/census"
	"github.com/sgdboot/sgdboot/bootpath/internal/fold"
	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/newton"
)

// A Request says what a pass is to measure.
type Request struct {
	Coordinates *family.Coordinates
	// Watch, if not nil, adds what the solver needs.
	Watch *newton.Watch
	// Plan, if not nil, makes the pass fold the scores.
	Plan *fold.Plan
	// Check makes it check and count the rows, and Survey makes it survey their clusters.
	Check, Survey bool
	// SkipHessian leaves that out.
	SkipHessian bool
	// Stage names the pass for progress reports. Without one there are none.
	Stage string
}

// Sums are what a pass gives. The parts that were not asked for are nil, and
// so are a Survey without clusters and a Fold without rows.
type Sums struct {
	Totals *family.Totals
	Fold   *fold.Fold
	Survey *fold.Survey
	Census *census.Census
}

// Merge adds the sums of other rows for the same request. If the rows' conventions disagree, it changes nothing.
func (s *Sums) Merge(g dense.Algebra, other *Sums) error {
	if other.Census != nil {
		if err := s.Census.Merge(other.Census); err != nil {
			return err
		}
	}
	s.Totals.Add(other.Totals)
	if other.Survey != nil {
		if s.Survey == nil {
			s.Survey = new(fold.Survey)
		}
		s.Survey.Merge(other.Survey)
	}
	if other.Fold != nil {
		if s.Fold == nil {
			s.Fold = fold.New(other.Fold.Rank(), other.Fold.Clustered())
		}
		s.Fold.Merge(g, other.Fold)
	}
	return nil
}

func (s *Sums) clear() {
	s.Totals.Clear()
	if s.Survey != nil {
		*s.Survey = fold.Survey{}
	}
	if s.Fold != nil {
		s.Fold.Clear()
	}
}

// Clone returns a copy of sums that have a Census.
func (s *Sums) Clone() *Sums {
	c := &Sums{Totals: s.Totals.Clone(), Census: s.Census.Clone()}
	if s.Fold != nil {
		c.Fold = s.Fold.Clone()
	}
	if s.Survey != nil {
		c.Survey = new(*s.Survey)
	}
	return c
}

// HasShapeOf reports whether other can be merged into s.
func (s *Sums) HasShapeOf(other *Sums) bool {
	a, b := s.Totals, other.Totals
	return a.Rank() == b.Rank() && (a.Novel.Rows == 0 || b.Novel.Rows == 0 || a.Novel.Cols == b.Novel.Cols) &&
		(s.Fold == nil || other.Fold == nil || s.Fold.Paths() == other.Fold.Paths())
}

// Layout stores or loads sums of known rank that have a Census.
func (s *Sums) Layout(c *stored.Codec, g dense.Algebra, rank, maxTerms, maxPaths int) {
	if c.Reading() {
		s.Census = new(census.Census)
	}
	s.Census.Layout(c)
	clustered := s.Census.Conventions.Clustered
	if c.Format() == 1 {
		sums := c.Format1Summary(rank, maxTerms, maxPaths)
		if s.Totals = sums.Totals; c.OK() && sums.Multiplied.Cols > 0 && s.Census.Rows > 0 {
			s.Fold = fold.FromMultiplied(g, sums, clustered)
		}
		return
	}
	c.Totals(&s.Totals, rank)
	terms := s.Totals.Novel.Cols
	stored.Int(c, &terms, maxTerms)
	c.RowsOf(&s.Totals.Novel, terms, family.MaxNovelRows)
	c.Check(dense.Finite(s.Totals.Novel.Data...), "number")
	stored.Optional(c, &s.Survey, func(survey *fold.Survey) { survey.Layout(c) })
	folds := s.Fold != nil
	if c.Bool(&folds); folds {
		fold.Layout(c, &s.Fold, rank, clustered)
		c.Check(clustered != s.Census.Conventions.Unclustered, "cluster")
	}
}
