package bootpath

import (
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/fault"
	"github.com/sgdboot/sgdboot/internal/rows"
)

// Combine returns a result whose coefficients are combinations of r's: one for each row of a, with the given
// names. With a [Sparse] a, it gives the contrasts of a million levels with their baseline. One that has no
// interval says why, as a coefficient does. One that involves a dropped column is dropped. Only Predict does not work on the result.
func (r *Result) Combine(names []string, a mat.Matrix) (*Result, error) {
	s, err := r.sparseCombinations(a)
	if err != nil {
		return nil, err
	}
	count, _ := s.Dims()
	if len(names) != count {
		return nil, fault.Because(ErrShape, "%d names for %d combinations", len(names), count)
	}
	out := &Result{Model: r.Model, Engine: r.Engine, Names: slices.Clone(names), Estimate: make([]float64, count), Threshold: r.Threshold, Grid: r.Grid,
		N: r.N, Clusters: r.Clusters, SecondClusters: r.SecondClusters, Paths: r.Paths, Kept: r.Kept, Seed: r.Seed, Backend: r.Backend,
		Precision: r.Precision, plan: r.plan, isCombined: true}
	for i := range count {
		var dropped, unconverged bool
		for k := s.Starts[i]; k < s.Starts[i+1]; k++ {
			j, factor := int(s.Indices[k]), rows.Value(s, k)
			dropped = dropped || factor != 0 && r.isDropped(j)
			out.Estimate[i], unconverged = out.Estimate[i]+factor*r.Estimate[j], unconverged || factor != 0 && isListed(r.Unconverged, j)
		}
		if dropped {
			out.Dropped, out.Estimate[i] = append(out.Dropped, i), 0
			clear(s.Values[s.Starts[i]:s.Starts[i+1]])
		} else if unconverged {
			out.Unconverged = append(out.Unconverged, i)
		}
	}
	out.deviations = sync.OnceValue(func() dense.Matrix { return sparseProduct(s, r.replicates()) })
	switch v := r.variance.(type) {
	case pathVariance:
		v.deviations = out.replicates()
		out.variance = v
	case judgedVariance:
		out.variance = v.ofCombinations(s, out.deviations())
	default:
		block := rows.Block{X: dense.Matrix{Rows: count}, Sparse: *s}
		out.variance = combinedVariance{r, dense.Clone(block.Densified(new([]float64)).X)}
	}
	return out, out.describeTerms()
}

// sparseCombinations returns a checked copy of a.
func (r *Result) sparseCombinations(a mat.Matrix) (*Sparse, error) {
	if isNil(a) {
		return nil, fault.Because(ErrShape, "a is nil")
	}
	count, cols := a.Dims()
	if cols != len(r.Estimate) || count == 0 {
		return nil, fault.Because(ErrShape, "a has %d rows, and %d columns for %d coefficients", count, cols, len(r.Estimate))
	}
	s := &Sparse{Columns: cols, Starts: []int{0}}
	if given, ok := a.(*Sparse); ok {
		*s = Sparse{Columns: cols, Starts: slices.Clone(given.Starts), Indices: slices.Clone(given.Indices), Values: slices.Clone(given.Values)}
		if s.Values == nil {
			s.Values = slices.Repeat([]float64{1}, len(s.Indices))
		}
	}
	for i := len(s.Starts) - 1; i < count; i++ {
		for j := range cols {
			if v := a.At(i, j); v != 0 {
				s.Indices, s.Values = append(s.Indices, int32(j)), append(s.Values, v)
			}
		}
		s.Starts = append(s.Starts, len(s.Indices))
	}
	if !dense.Finite(s.Values...) {
		return nil, fault.Because(ErrNotFinite, "an element of a")
	}
	return s, rows.CheckShape(s, 0)
}

func sparseProduct(a *Sparse, d replicates) dense.Matrix {
	out := dense.New(len(a.Starts)-1, d.Cols)
	for i := range out.Rows {
		for k := a.Starts[i]; k < a.Starts[i+1]; k++ {
			if row := d.of(int(a.Indices[k])); row != nil {
				floats.AddScaled(out.Row(i), rows.Value(a, k), row)
			}
		}
	}
	return out
}

// combinedVariance asks the result that the combinations are of.
type combinedVariance struct {
	source *Result
	a      dense.Matrix
}

func (v combinedVariance) inSource(a dense.Matrix) dense.Matrix {
	if isAllTerms(a) {
		return v.a
	}
	return v.source.plan.ops.Product(a, v.a)
}

func (v combinedVariance) of(a dense.Matrix) []spread { return v.source.spreadsOf(v.inSource(a)) }

func (v combinedVariance) covariance(a dense.Matrix, spreads []spread) dense.Matrix {
	return v.source.variance.covariance(v.inSource(a), spreads)
}
