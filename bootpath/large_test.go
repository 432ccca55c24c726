package bootpath_test

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
)

// In a large table only the heavy units keep their share of the information, and the leverage of the others is approximated.

// manyRows is more than the engine has slots, and manyClusters more than it tracks all of.
const manyRows, manyClusters = 9000, 4500

// light bounds the gaps that light units leave. The cap for few events sees the
// rows of a large table or of shards by their slots, which moves a t quantile a little.
var light = gaps{1e-7, 3e-4, 5e-4}

func largeDesigns() []design {
	levels := func(ref reference, n int, e extras) func() bootpath.Rows {
		return func() bootpath.Rows {
			return withPositiveCounts(withSmallLevel(withSmallLevel(withSmallLevel(ref.rows(n, e), 3), 2), 1))
		}
	}
	treated := func(ref reference, n, clusters, count int) func() bootpath.Rows {
		return func() bootpath.Rows { return withTreated(ref.rows(n, extras{clusters: clusters}), 7, 7+count) }
	}
	wide := func(n, clusters, columns int) func() bootpath.Rows {
		return func() bootpath.Rows { return withNoiseColumns(linear.rows(n, extras{clusters: clusters}), columns) }
	}
	return []design{
		{"levels of 3, 2 and 1 rows", poisson, levels(poisson, manyRows, extras{weights: true}), false, light},
		{"small levels beyond a sample", poisson, levels(poisson, largeTable, extras{}), false, light},
		{"small levels in clusters", linear, levels(linear, 20000, extras{clusters: manyClusters}), false, light},
		{"small levels by gradient", linear, levels(linear, manyRows, extras{}), true, light},
		{"3 treated clusters", linear, treated(linear, 30000, manyClusters, 3), false, light},
		{"3 treated clusters beyond a sample", poisson, treated(poisson, largeTable, manyClusters, 3), false, gaps{1e-5, 2e-3, 1e-4}},
		{"3 treated clusters by gradient", linear, treated(linear, 30000, manyClusters, 3), true, light},
		{"1 treated cluster", linear, treated(linear, 30000, manyClusters, 1), false, light},
		{"100 treated clusters", linear, treated(linear, 30000, manyClusters, 100), false, light},
		{"cluster dummies", linear, func() bootpath.Rows { return withClusterDummies(linear.rows(20000, extras{clusters: 30}), 30) }, false, allOf(rounding)},
		{"40 light clusters", linear, wide(largeTable, 40, 14), false, gaps{rounding, 4e-3, 3e-4}},
		{"wide rows", linear, wide(2000, 0, 30), false, gaps{rounding, rounding, 1e-3}},
		{"wide and small clusters", linear, wide(3000, 300, 40), false, allOf(rounding)},
		{"wide clusters for the power series", linear, wide(15000, 18, 36), false, gaps{rounding, rounding, 1e-3}},
		{"wide clusters too heavy for the series", linear, wide(15000, 4, 36), false, allOf(rounding)},
	}
}

func TestLargeDesignsAreNearTheOracle(t *testing.T) {
	eachDesign(t, largeDesigns(), 0, func(t *testing.T, d design, model bootpath.Model, rows bootpath.Rows) {
		want, cfg := d.ref.exact(t, rows), bootpath.Config{Paths: 20}
		t.Run("table", func(t *testing.T) { wantWithin(t, fit(t, model, rows, cfg), want, d.most) })
		t.Run("shards", func(t *testing.T) {
			wantWithin(t, fitShards(t, model, pick(rows, everyNth(len(rows.Y), 7)), cut(rows, 8, false), cfg), want, d.most)
		})
	})
}

func everyNth(n, step int) (order []int) {
	for i := 0; i < n; i += step {
		order = append(order, i)
	}
	return order
}

func TestLargeTablesAreNearTheOracle(t *testing.T) {
	skipIfShort(t)
	eachSmoothReference(t, func(t *testing.T, ref reference) {
		for name, e := range map[string]extras{"rows": {weights: true, offsets: true}, "clusters": {weights: true, clusters: manyClusters}} {
			t.Run(name, func(t *testing.T) {
				rows := ref.rows(2*manyRows, e)
				most := light
				if ref.name == byGradient.name {
					most.critical = 3e-3 // a curve's light shares are far from even
				}
				wantWithin(t, fit(t, ref.model, rows, bootpath.Config{Paths: 20, Start: ref.start}), ref.exact(t, rows), most)
			})
		}
	})
}

// The oracle fits independent columns, and the engine a mixture of them that spans the same space.
func TestCorrelatedColumnsAreNearTheOracle(t *testing.T) {
	skipIfShort(t)
	for name, e := range map[string]extras{"rows": {}, "clusters": {clusters: manyClusters}} {
		base := withSmallLevel(withSmallLevel(linear.rows(manyRows, e), 2), 3)
		oracle := linear.sandwich(t, base)
		for _, own := range []float64{0.8, 0.3, 0.03, 1e-5} {
			// Each later column is the first plus a small part of its own, so that no small level has a column to itself.
			mixing := identity(6)
			for j := 2; j < 6; j++ {
				mixing.Set(1, j, 1)
				mixing.Set(j, j, own*(1+20*indicator(j > 3)))
			}
			var back mat.Dense
			noError(t, back.Inverse(mixing))
			rows := base
			rows.X = product(base.X, mixing.Slice(1, 6, 1, 6))
			t.Run(name, func(t *testing.T) {
				wantWithin(t, fit(t, linear.model, rows, bootpath.Config{Paths: 20}), oracle.resultFor(&back), light)
			})
		}
	}
}

// Beyond 8192 clusters they are merged at random, which gives a standard error a random error of under 0.8%.
func TestGroupedClustersHaveASmallRandomError(t *testing.T) {
	skipIfShort(t)
	var plain, treated []float64
	for seed := range uint64(4) {
		rows := withTreated(linear.rows(60000, extras{clusters: 20000, seed: seed}), 5*int(seed), 5*int(seed)+5)
		got, want := fit(t, linear.model, rows, bootpath.Config{Paths: 20}), linear.exact(t, rows)
		errs := floats.DivTo(make([]float64, 5), got.SE, want.SE)
		floats.AddConst(-1, errs)
		plain, treated = append(plain, errs[:4]...), append(treated, errs[4])
		wantNear(t, "the treatment's degrees of freedom", got.TermDF[4:], want.TermDF[4:], 0.05)
	}
	for name, errs := range map[string][]float64{"plain terms": plain, "a treatment of 5 clusters": treated} {
		typical := floats.Norm(errs, 2) / math.Sqrt(float64(len(errs)))
		if t.Logf("%s: typical error %.2g", name, typical); !(typical < 0.01) {
			t.Errorf("%s have the errors %.2g", name, errs)
		}
	}
}

// Rows share their multipliers in a large table, so only the spread of the replicates can be checked.
func TestReplicatesOfALargeTableHaveItsSpread(t *testing.T) {
	skipIfShort(t)
	const paths = 20000
	// The table repeats itself with the period of the slots, which only the random signs and places undo.
	base, order := linear.rows(8192, extras{}), slices.Repeat(everyNth(8192, 1), 4)
	rows := withSmallLevel(pick(base, order), 3)
	gapped := rows
	gapped.Weight = slices.Repeat([]float64{1}, len(order))
	for _, i := range everyNth(len(order), 100) {
		gapped.Weight[i] = 0
	}
	// In sorted rows, the scores of each lap of the slots have a mean, which would cancel between laps.
	for name, rows := range map[string]bootpath.Rows{"runs of rows": rows, "rows with gaps": gapped, "sorted rows": sortedBy(rows, rows.Y)} {
		res := fit(t, linear.model, rows, bootpath.Config{Paths: paths})
		deviations := deviationsOf(res)
		for j, se := range res.SE {
			// The slots err by 0.8% and the paths by 0.5%. This allows three times their sum in squares.
			wantNear(t, name, []float64{floats.Norm(mat.Col(nil, j, deviations), 2) / math.Sqrt(paths) / se}, []float64{1}, 0.028)
		}
	}
}

// The tables have several segments in every pass, the one that folds included.
func TestBitsOfLargeTablesIgnoreThreads(t *testing.T) {
	skipIfShort(t)
	base := withNoiseColumns(logistic.rows(300000, extras{weights: true}), 12)
	for _, clusters := range []int{0, 9, 5000, 30000} {
		rows := withSmallLevel(base, 3)
		for i := 0; clusters > 0 && i < len(rows.Y); i++ {
			rows.Cluster = append(rows.Cluster, bootpath.Key(i/7%clusters))
		}
		want := fit(t, linear.model, rows, bootpath.Config{Paths: 200, Threads: 1})
		for _, threads := range []int{2, 5} {
			got := fit(t, linear.model, rows, bootpath.Config{Paths: 200, Threads: threads})
			wantSameBits(t, got, want)
			wantNear(t, "TermDF", got.TermDF, want.TermDF, 0)
		}
		// Shards merge the same sums by another route.
		wantWithin(t, fitShards(t, linear.model, span(rows, 0, 5000), cut(rows, 3, false), bootpath.Config{Paths: 200}), want, light)
	}
}
