package bootpath_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

// twoWayRows scatters rows over 12 firms and 8 years. Each of those adds a shock of the given size to the columns and the outcome.
func twoWayRows(seed uint64, n int, shock float64) bootpath.Rows {
	r, x, shocks := rand.New(rand.NewPCG(seed, 2)), mat.NewDense(n, 2, nil), mat.NewDense(20, 3, nil)
	shocks.Apply(func(int, int, float64) float64 { return shock * r.NormFloat64() }, shocks)
	rows := bootpath.Rows{X: x}
	for i := range n {
		firm, year := r.IntN(12), r.IntN(8)
		draw := func(j int) float64 { return shocks.At(firm, j) + shocks.At(12+year, j) + r.NormFloat64() }
		x.SetRow(i, []float64{draw(0), draw(1)})
		rows.Y = append(rows.Y, 1+x.At(i, 0)/2+draw(2))
		rows.Cluster, rows.SecondCluster = append(rows.Cluster, bootpath.Key(firm)), append(rows.SecondCluster, bootpath.Key(year))
	}
	return rows
}

func withoutSecond(rows bootpath.Rows) bootpath.Rows {
	rows.SecondCluster = nil
	return rows
}

// naiveCR2 is the textbook covariance of least squares, from the whole hat matrix. together says whether two rows share a cluster.
func naiveCR2(rows bootpath.Rows, together func(i, j int) bool) *mat.Dense {
	n := len(rows.Y)
	var x mat.Dense
	x.Augment(mat.NewDense(n, 1, slices.Repeat([]float64{1}, n)), rows.X)
	solver := product(inverseOf(product(x.T(), &x)), x.T())
	annihilator := identity(n)
	annihilator.Sub(annihilator, product(&x, solver))
	withinClusters := func(i, j int, v float64) float64 {
		if together(i, j) {
			return v
		}
		return 0
	}
	var blocks, meat mat.Dense
	blocks.Apply(withinClusters, annihilator)
	e := product(spectral(&blocks)(inverseRoot), annihilator, mat.NewDense(n, 1, rows.Y))
	meat.Apply(withinClusters, product(e, e.T()))
	return product(solver, &meat, solver.T())
}

func inverseRoot(v float64) float64 { return 1 / math.Sqrt(v) }

// naiveTwoWay is firm + year - pair, raised to firm or year along each generalised eigenvector of pair and firm + year.
func naiveTwoWay(firm, year, pair *mat.Dense) *mat.Dense {
	var sum, vectors mat.Dense
	sum.Add(firm, year)
	white := spectral(&sum)(inverseRoot)
	var eigen mat.EigenSym
	eigen.Factorize(mat.NewSymDense(3, cells(product(white, pair, white))), true)
	eigen.VectorsTo(&vectors)
	axes, variances := product(white, &vectors), mat.NewDense(3, 3, nil)
	for k := range 3 {
		of := func(v *mat.Dense) float64 { return mat.Inner(axes.ColView(k), v, axes.ColView(k)) }
		variances.Set(k, k, max(of(firm)+of(year)-of(pair), of(firm), of(year)))
	}
	return product(&sum, axes, variances, axes.T(), &sum)
}

func TestTwoWayMatchesTheOracle(t *testing.T) {
	var limited, unlimited int
	for seed, shock := range []float64{2, 0, 0} {
		rows := twoWayRows(uint64(seed), 120, shock)
		sameFirm := func(i, j int) bool { return rows.Cluster[i] == rows.Cluster[j] }
		sameYear := func(i, j int) bool { return rows.SecondCluster[i] == rows.SecondCluster[j] }
		firm, year := naiveCR2(rows, sameFirm), naiveCR2(rows, sameYear)
		pair := naiveCR2(rows, func(i, j int) bool { return sameFirm(i, j) && sameYear(i, j) })
		a := mat.NewDense(4, 3, []float64{1, 0, 0, 0, 1, 0, 0, 0, 1, 1, -2, 3})
		var want []float64
		for i := range 4 {
			of := func(v *mat.Dense) float64 { return mat.Inner(a.RowView(i), v, a.RowView(i)) }
			sum, least := of(firm)+of(year)-of(pair), max(of(firm), of(year))
			if want = append(want, math.Sqrt(max(sum, least))); sum < least {
				limited++
			} else {
				unlimited++
			}
		}
		eachBackend(t, bootpath.Config{Paths: 4000}, func(t *testing.T, cfg bootpath.Config) {
			res := fit(t, models.Linear{}, rows, cfg)
			wantNear(t, "standard errors", testkit.Must(res.Combine(make([]string, 4), a)).SE, want, 1e-8)
			if res.Clusters != 12 || res.SecondClusters != 8 || !(res.DF > 1 && slices.Max(res.TermDF) <= 11+7) {
				t.Errorf("%d by %d clusters, with the degrees of freedom %v", res.Clusters, res.SecondClusters, res.TermDF)
			}
			var root mat.Cholesky
			if !root.Factorize(res.Covariance()) {
				t.Errorf("the covariance is not positive definite: %v", res.Covariance())
			}
			swapped := rows
			swapped.Cluster, swapped.SecondCluster = rows.SecondCluster, rows.Cluster
			wantNear(t, "replicates with the keys swapped", cells(fit(t, models.Linear{}, swapped, cfg).Replicates()), cells(res.Replicates()), 1e-8)
			joint := naiveTwoWay(firm, year, pair)
			var sum mat.Dense
			sum.Apply(func(j, l int, v float64) float64 {
				return v * want[j] * want[l] / math.Sqrt(joint.At(j, j)*joint.At(l, l))
			}, joint)
			wantNear(t, "covariance", cells(res.Covariance()), cells(&sum), 1e-8)
			white := product(mat.NewDense(1, 3, res.Estimate), inverseOf(&sum), mat.NewDense(3, 1, res.Estimate))
			wantNear(t, "Wald", []float64{testkit.Must(res.Wald(identity(3), nil)).Statistic}, cells(white), 1e-6)
			var sampled mat.SymDense
			stat.CovarianceMatrix(&sampled, product(res.Replicates(), spectral(joint)(inverseRoot)), nil)
			wantNear(t, "covariance of whitened replicates", cells(&sampled), cells(identity(3)), 4*math.Sqrt(2.0/4000))
		})
	}
	if limited == 0 || unlimited == 0 {
		t.Errorf("the lower limit held in %d cases, and not in %d; both are needed", limited, unlimited)
	}
}

func TestTwoWayKeepsTheVerdictsOfOneWay(t *testing.T) {
	rows := twoWayRows(1, 300, 1)
	nested := rows
	nested.SecondCluster = nil
	for i := range rows.Y {
		nested.SecondCluster = append(nested.SecondCluster, bootpath.Key(i))
	}
	// The third column repeats the first, and the fourth is the whole of one year's intercept.
	awkward := withColumn(rows, func(_ int, x []float64) float64 { return x[0] })
	awkward = withColumn(awkward, func(i int, _ []float64) float64 {
		if rows.SecondCluster[i] == bootpath.Key(0) {
			return 1
		}
		return 0
	})
	eachBackend(t, bootpath.Config{}, func(t *testing.T, cfg bootpath.Config) {
		got, one := fit(t, models.Linear{}, nested, cfg), fit(t, models.Linear{}, withoutSecond(rows), cfg)
		wantClose(t, got, one, 1e-9, 1e-9)
		res := fit(t, models.Linear{}, awkward, cfg)
		if !slices.Equal(res.Dropped, []int{3}) || res.Why[4] == "" || res.Why[1] != "" {
			t.Fatalf("dropped %v, with the reasons %q", res.Dropped, res.Why)
		}
		c := testkit.Must(res.Intervals(bootpath.Quantile, 0.95))[1]
		if width := (c.Upper - c.Lower) / res.SE[1]; !(width > 3.5 && width < 6) {
			t.Errorf("the quantile interval is %v standard errors wide", width)
		}
	})
}

func TestTwoWayStreamsAndShardsMatchFit(t *testing.T) {
	rows := twoWayRows(3, 3000, 1)
	eachBackend(t, bootpath.Config{Paths: 31, Warmup: 512}, func(t *testing.T, cfg bootpath.Config) {
		model := models.Linear{}
		want, whole := fit(t, model, rows, cfg), resultOf(t, streamOf(t, model, rows, cfg))
		// A stream and shards correct for leverage in part, where a small table does so exactly.
		const shift, share = 1e-6, 0.03
		wantClose(t, whole, want, shift, share)

		for _, stop := range []int{0, 100, 1700} {
			resumed := streamOf(t, model, span(withoutSecond(rows), 0, 10), cfg)
			first := testkit.Must(bootpath.NewStream(model, 2, cfg))
			noError(t, first.Update(span(rows, 0, stop)))
			noError(t, resumed.UnmarshalBinary(checkpointOf(t, first)))
			for i := stop; i < len(rows.Y); i++ {
				noError(t, resumed.Add(rowOf(rows, i)))
			}
			wantSameBits(t, resultOf(t, resumed), whole)
		}

		all := testkit.Must(bootpath.NewStream(model, 2, cfg))
		for _, part := range cut(rows, 2, false) {
			noError(t, all.Merge(streamOf(t, model, part, cfg)))
			noError(t, all.Merge(testkit.Must(bootpath.NewStream(model, 2, cfg))))
		}
		wantClose(t, resultOf(t, all), want, shift, share)

		late := withColumn(rows, func(i int, _ []float64) float64 { return float64(i / 1500 * (i % 2)) })
		widened := streamOf(t, model, span(rows, 0, 1500), cfg)
		noError(t, widened.AddColumns("late"))
		noError(t, widened.Update(span(late, 1500, 3000)))
		wantClose(t, resultOf(t, widened), fit(t, model, late, cfg), shift, share)

		shards := slices.Concat([]bootpath.Rows{{}}, cut(rows, 3, true), []bootpath.Rows{{}})
		for _, sample := range []bootpath.Rows{span(rows, 0, 300), span(withoutSecond(rows), 0, 300)} {
			got := fitShards(t, model, sample, shards, cfg)
			if wantClose(t, got, want, shift, share); got.SecondClusters != 8 || whole.SecondClusters != 8 {
				t.Errorf("%d second clusters in shards, and %d in a stream", got.SecondClusters, whole.SecondClusters)
			}
		}
	})
}

func TestTwoWayAddAllocatesNothing(t *testing.T) {
	// The warm-up is long, so that no refresh falls within the rows that are counted.
	const warmup = 24 * 1024
	rows := twoWayRows(4, warmup, 1)
	s, i := streamOf(t, models.Linear{}, rows, bootpath.Config{Paths: 31, Warmup: warmup, Threads: 1}), 0
	if n := testing.AllocsPerRun(2000, func() { noError(t, s.Add(rowOf(rows, i))); i++ }); n != 0 {
		t.Errorf("%v allocations for a row", n)
	}
}

func TestTwoWayRefusals(t *testing.T) {
	rows, model, cfg := twoWayRows(5, 200, 1), models.Linear{}, bootpath.Config{Paths: 31}
	fitError := func(rows bootpath.Rows, cfg bootpath.Config) error {
		_, err := bootpath.Fit(t.Context(), model, rows, cfg)
		return err
	}
	noFirst, gap, short, oneYear, badY := rows, rows, rows, rows, rows
	noFirst.Cluster, gap.SecondCluster, short.SecondCluster = nil, slices.Clone(rows.SecondCluster), rows.SecondCluster[:5]
	gap.SecondCluster[150], oneYear.SecondCluster = bootpath.ClusterKey{}, slices.Repeat(rows.SecondCluster[:1], 200)
	badY.Y = append(slices.Clone(rows.Y[:199]), math.NaN())
	wantError(t, fitError(noFirst, cfg), bootpath.ErrShape, "no Cluster")
	wantError(t, fitError(gap, cfg), bootpath.ErrShape, "row 150", "SecondCluster")
	wantError(t, fitError(short, cfg), bootpath.ErrShape, "SecondCluster has 5")
	wantError(t, fitError(oneYear, cfg), bootpath.ErrTooFewClusters)

	two, one := streamOf(t, model, rows, cfg), streamOf(t, model, withoutSecond(rows), cfg)
	blank := testkit.Must(bootpath.NewStream(model, 2, cfg))
	before := func() []byte {
		return slices.Concat(checkpointOf(t, two), checkpointOf(t, one), checkpointOf(t, blank))
	}
	saved := before()
	for _, s := range []*bootpath.Stream{two, blank} {
		wantError(t, s.Update(gap), bootpath.ErrShape, "row 150")
		wantError(t, s.Update(badY), bootpath.ErrNotFinite)
		wantError(t, s.Add(rowOf(noFirst, 0)), bootpath.ErrShape, "no Cluster")
	}
	wantError(t, two.Update(withoutSecond(rows)), bootpath.ErrShape, "SecondCluster")
	wantError(t, two.Add(rowOf(withoutSecond(rows), 0)), bootpath.ErrShape, "SecondCluster")
	wantError(t, one.Update(rows), bootpath.ErrShape, "SecondCluster")
	wantError(t, one.Add(rowOf(rows, 0)), bootpath.ErrShape, "SecondCluster")
	wantError(t, one.Merge(two), bootpath.ErrMismatch, "two-way")
	wantError(t, two.Merge(one), bootpath.ErrMismatch, "two-way")
	if !bytes.Equal(before(), saved) {
		t.Error("refused rows changed a stream")
	}

	w := warmStart(t, model, withoutSecond(rows), cfg)
	wantError(t, summaryOf(t, w, 0, rows).Merge(summaryOf(t, w, 1, withoutSecond(rows))), bootpath.ErrMismatch, "two-way")
	_, err := testkit.Must(polish(t, model, withoutSecond(rows), []bootpath.Rows{withoutSecond(rows)}, cfg)).Summarize(t.Context(), 0, rows)
	wantError(t, err, bootpath.ErrMismatch, "SecondCluster")
	_, err = warmStart(t, model, rows, cfg).Summarize(t.Context(), 0, withoutSecond(rows))
	wantError(t, err, bootpath.ErrShape, "SecondCluster")

	sgd, metrics := bootpath.Config{Engine: bootpath.SGDEngine}, []bootpath.Metric{{Name: "y", Model: model}}
	wantError(t, fitError(rows, sgd), bootpath.ErrConfig, "SGD engine", "two-way")
	wantError(t, testkit.Must(bootpath.NewStream(model, 2, sgd)).Add(rowOf(rows, 0)), bootpath.ErrConfig, "SGD engine", "two-way")
	wantError(t, testkit.Must(bootpath.NewMetricStream(metrics, 2, cfg)).Add(rowOf(rows, 0)), bootpath.ErrConfig, "metrics", "two-way")
	_, err = bootpath.FitMetrics(t.Context(), metrics, rows, cfg)
	wantError(t, err, bootpath.ErrConfig, "metrics", "two-way")
	_, err = bootpath.Results{{Name: "y", Result: fit(t, model, rows, cfg)}}.Join()
	wantError(t, err, bootpath.ErrConfig, "two-way")
}
