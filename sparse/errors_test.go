package sparse_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
	"github.com/sgdboot/sgdboot/sparse"
)

func bothErrors(ctx context.Context, model bootpath.Model, rows bootpath.Source, cfg sparse.Config) []error {
	_, selecting := sparse.Select(ctx, model, rows, cfg)
	_, inferring := sparse.Infer(ctx, model, rows, cfg)
	return []error{selecting, inferring}
}

func TestBadValuesAreLocated(t *testing.T) {
	p := problem{N: 100, D: 601, K: 2, Logistic: true}
	for _, value := range []float64{math.NaN(), math.Inf(-1), 1e101} {
		for _, at := range [][2]int{{0, 0}, {1, 300}, {2, 301}, {99, 600}} {
			s := p.Draw(0)
			dense(s).Set(at[0], at[1], value)
			_, descending := sparse.Descend(t.Context(), p.Model(), s.Rows, sparse.Schedule{Size: 2, Passes: 2})
			for _, err := range append(bothErrors(t.Context(), p.Model(), s.Rows, sparse.Config{Keep: []int{300}}), descending) {
				var bad *bootpath.DataError
				if !errors.As(err, &bad) || !errors.Is(err, bootpath.ErrNotFinite) || bad.Row != at[0] || bad.Feature != at[1] {
					t.Errorf("%g at %v: got %v", value, at, err)
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	p := problem{N: 40, D: 50, K: 2, Logistic: true}
	type call struct {
		bootpath.Rows
		sparse.Config
		model bootpath.Model
	}
	ones := func(last float64) []float64 { return append(slices.Repeat([]float64{1}, p.N-1), last) }
	for name, c := range map[string]struct {
		spoil func(*call)
		want  error
	}{
		"negative size":   {func(c *call) { c.Size = -1 }, bootpath.ErrConfig},
		"size above d":    {func(c *call) { c.Size = 51 }, bootpath.ErrConfig},
		"size above n":    {func(c *call) { c.Size = 45 }, bootpath.ErrTooFewRows},
		"keep outside":    {func(c *call) { c.Keep = []int{50} }, bootpath.ErrConfig},
		"keep twice":      {func(c *call) { c.Keep = []int{3, 3} }, bootpath.ErrConfig},
		"share of all":    {func(c *call) { c.Share = 1 }, bootpath.ErrConfig},
		"names":           {func(c *call) { c.Fit.Names = []string{"a"} }, bootpath.ErrConfig},
		"start":           {func(c *call) { c.Fit.Start = []float64{1} }, bootpath.ErrConfig},
		"model":           {func(c *call) { c.model = models.Poisson{} }, bootpath.ErrConfig},
		"no rows":         {func(c *call) { c.Rows = bootpath.Rows{} }, bootpath.ErrTooFewRows},
		"no columns":      {func(c *call) { c.X = nil }, bootpath.ErrShape},
		"no outcome":      {func(c *call) { c.Y = nil }, bootpath.ErrShape},
		"short outcome":   {func(c *call) { c.Y = c.Y[1:] }, bootpath.ErrShape},
		"third label":     {func(c *call) { c.Y[p.N-1] = -1 }, bootpath.ErrOutcome},
		"one label":       {func(c *call) { c.Y = ones(1) }, bootpath.ErrSeparated},
		"NaN outcome":     {func(c *call) { c.Y[3] = math.NaN() }, bootpath.ErrNotFinite},
		"NaN offset":      {func(c *call) { c.Offset = ones(math.NaN()) }, bootpath.ErrNotFinite},
		"negative weight": {func(c *call) { c.Weight = ones(-1) }, bootpath.ErrWeight},
		"zero weights":    {func(c *call) { c.Weight = make([]float64, p.N) }, bootpath.ErrTooFewRows},
	} {
		args := call{Rows: p.Draw(0).Rows, model: p.Model()}
		c.spoil(&args)
		for _, err := range bothErrors(t.Context(), args.model, args.Rows, args.Config) {
			if !errors.Is(err, c.want) {
				t.Errorf("%s: got %v, want %v", name, err, c.want)
			}
		}
	}
}

// A fuse is a context that is cancelled once it has been asked some number of times.
type fuse struct {
	context.Context
	left int
}

func (f *fuse) Err() error {
	if f.left--; f.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestCancellationAtEveryPoint(t *testing.T) {
	p := problem{N: 300, D: 520, K: 3, C: 0.5, Logistic: true}
	rows := p.Draw(0).Rows
	for checks := 0; ; checks++ {
		ctx := &fuse{t.Context(), checks}
		_, err := sparse.Select(ctx, p.Model(), rows, sparse.Config{Fit: bootpath.Config{Threads: 1}})
		if ctx.left >= 0 && err == nil && checks > 10 {
			return
		}
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("cancelled at check %d: got %v", checks, err)
		}
	}
}

func TestTinyTablesGiveNumbersOrErrors(t *testing.T) {
	for n := 1; n < 14; n++ {
		for _, d := range []int{1, 2, 9, 600} {
			for size := range 4 {
				for _, logistic := range []bool{false, true} {
					p := problem{N: n, D: d, K: 1, Logistic: logistic}
					s := p.Draw(uint64(n))
					s.X = mat.Transpose{Matrix: mat.DenseCopyOf(s.X.T())} // not a raw matrix
					got, err := sparse.Select(t.Context(), p.Model(), s.Rows, sparse.Config{Size: size})
					switch {
					case errors.Is(err, bootpath.ErrTooFewRows) && n < max(1, size)+2:
					case errors.Is(err, bootpath.ErrConfig) && size > d:
					case errors.Is(err, bootpath.ErrSeparated) && slices.Min(s.Y) == slices.Max(s.Y):
					case err != nil || size > 0 && got.Chosen != size:
						t.Errorf("%+v, size %d: got %v, %v", p, size, got, err)
					case !got.Separated:
						checkStationary(t, p, s, got, true)
					}
				}
			}
		}
	}
}
