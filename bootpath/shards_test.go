package bootpath_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

// cut divides rows into shards. Lopsided ones run from empty to a large share.
func cut(rows bootpath.Rows, count int, lopsided bool) (shards []bootpath.Rows) {
	edge := func(i int) int {
		return int(float64(len(rows.Y)) * math.Pow(float64(i)/float64(count), 1+5*indicator(lopsided)))
	}
	for i := range count {
		shards = append(shards, span(rows, edge(i), edge(i+1)))
	}
	return shards
}

func warmStart(t testing.TB, model bootpath.Model, sample bootpath.Rows, cfg bootpath.Config) *bootpath.WarmStart {
	t.Helper()
	w, err := bootpath.NewWarmStart(context.Background(), model, sample, cfg)
	noError(t, err)
	return w
}

// summaryOf passes the summary through its stored form, as a cluster of machines would.
func summaryOf(t testing.TB, w *bootpath.WarmStart, id int, shard bootpath.Rows) *bootpath.Summary {
	t.Helper()
	s, err := w.Summarize(context.Background(), uint64(id), shard)
	noError(t, err)
	loaded := new(bootpath.Summary)
	noError(t, loaded.UnmarshalBinary(testkit.Must(s.MarshalBinary())))
	return loaded
}

func merged(t testing.TB, w *bootpath.WarmStart, shards []bootpath.Rows) *bootpath.Summary {
	t.Helper()
	all := new(bootpath.Summary)
	for id, shard := range shards {
		noError(t, all.Merge(summaryOf(t, w, id, shard)))
	}
	return all
}

// polish passes each warm start through its stored form too.
func polish(t testing.TB, model bootpath.Model, sample bootpath.Rows, shards []bootpath.Rows, cfg bootpath.Config) (*bootpath.WarmStart, error) {
	t.Helper()
	w := warmStart(t, model, sample, cfg)
	for _, width := sample.Dims(); !w.Polished(); {
		next, err := w.Polish(merged(t, w, shards))
		if err != nil {
			return nil, err
		}
		w, err = bootpath.OpenWarmStart(testkit.Must(next.MarshalBinary()), model, width, cfg)
		noError(t, err)
	}
	return w, nil
}

func fitShards(t *testing.T, model bootpath.Model, sample bootpath.Rows, shards []bootpath.Rows, cfg bootpath.Config) *bootpath.Result {
	t.Helper()
	w, err := polish(t, model, sample, shards, cfg)
	noError(t, err)
	res, err := w.Result(merged(t, w, shards))
	noError(t, err)
	return res
}

func TestShardsMatchTheOracle(t *testing.T) {
	// Shards fold one short step from the solution, which changes nothing for least squares.
	t.Run("linear", func(t *testing.T) { testShards(t, linear, rounding) })
	t.Run("logistic", func(t *testing.T) { testShards(t, logistic, 1e-6) })
}

func testShards(t *testing.T, ref reference, tolerance float64) {
	for _, clusters := range []int{200, 0} {
		rows, cfg := ref.rows(shortOr(1000, 5000), extras{clusters: clusters}), bootpath.Config{Paths: 63, Threads: 1}
		sample, want := span(rows, 0, len(rows.Y)/10), ref.sandwich(t, rows).answers(t, cfg)
		for order, rows := range map[string]bootpath.Rows{"shuffled": rows, "sorted": sortedBy(rows, rows.Y)} {
			for _, count := range shortOr([]int{8}, []int{1, 8, 500}) {
				t.Run(fmt.Sprintf("%d %s shards of %d clusters", count, order, clusters), func(t *testing.T) {
					got := fitShards(t, ref.model, sample, cut(rows, count, order == "sorted"), cfg)
					if got.N != int64(len(rows.Y)) || got.Clusters != int64(clusters) {
						t.Errorf("got %d rows in %d clusters", got.N, got.Clusters)
					}
					if want.checkAllButReplicates(t, got, tolerance); clusters > 0 {
						want.check(t, got, tolerance)
					}
				})
			}
		}
	}
}

func TestShardsOfAQuantileMatchFit(t *testing.T) {
	skipIfShort(t)
	rows, cfg := quantile.rows(10000, extras{clusters: 200}), bootpath.Config{Paths: 63, Threads: 1}
	want := fit(t, quantile.model, rows, cfg)
	for _, count := range []int{1, 8, 500} {
		wantWithin(t, fitShards(t, quantile.model, span(rows, 0, 1000), cut(sortedBy(rows, rows.Y), count, true), cfg), want, gaps{0.04, 3e-3, 1e-3})
	}
}

// Without clusters the shards' multipliers are their own, so equal shards must still count as new rows.
func TestEqualShardsCountTwice(t *testing.T) {
	eachSmoothReference(t, func(t *testing.T, ref reference) {
		base := ref.rows(300, extras{weights: true, offsets: true})
		want := ref.exact(t, pick(base, slices.Repeat(everyNth(300, 1), 2)))
		// Shards spare a round by folding one short step from the solution, over which a curve's Hessian changes most.
		most := gaps{5e-6, 1e-6, rounding}
		if ref.name == byGradient.name {
			most = gaps{1e-7, 1e-4, 1e-5}
		}
		eachBackend(t, bootpath.Config{Paths: 63, Start: ref.start}, func(t *testing.T, cfg bootpath.Config) {
			wantWithin(t, fitShards(t, ref.model, span(base, 0, 250), []bootpath.Rows{base, base}, cfg), want, most)
		})
	})
}

func TestShardsFindAColumnThatTheSampleLacks(t *testing.T) {
	rows := withColumn(logistic.rows(2000, extras{clusters: 100}), func(i int, _ []float64) float64 { return indicator(i >= 1800) })
	wantWithin(t, fitShards(t, logistic.model, span(rows, 0, 500), cut(rows, 7, false), bootpath.Config{Paths: 63}), logistic.exact(t, rows), allOf(rounding))
}

func TestSummariesMergeInAnyOrder(t *testing.T) {
	rows := logistic.rows(1000, extras{clusters: 40})
	shards := cut(rows, 6, true)
	w := testkit.Must(polish(t, logistic.model, span(rows, 0, 300), shards, bootpath.Config{Paths: 63}))
	var halves [2]bootpath.Summary
	for id, shard := range slices.Backward(shards) {
		noError(t, halves[id%2].Merge(summaryOf(t, w, id, shard)))
	}
	noError(t, halves[1].Merge(&halves[0]))
	noError(t, halves[1].Merge(new(bootpath.Summary)))
	wantClose(t, testkit.Must(w.Result(&halves[1])), testkit.Must(w.Result(merged(t, w, shards))), 1e-9, 1e-9)
}

func TestShardsRefuseWhatDoesNotBelong(t *testing.T) {
	rows, cfg := logistic.rows(600, extras{}), bootpath.Config{Paths: 20}
	sample, shards := span(rows, 0, 200), cut(rows, 3, false)
	rough, done := warmStart(t, logistic.model, sample, cfg), testkit.Must(polish(t, logistic.model, sample, shards, cfg))
	all := merged(t, rough, shards)
	before := testkit.Must(all.MarshalBinary())
	for _, other := range []*bootpath.WarmStart{
		done,
		warmStart(t, linear.model, sample, cfg),
		warmStart(t, logistic.model, span(rows, 1, 200), cfg),
		warmStart(t, logistic.model, sample, bootpath.Config{Paths: 20, Seed: 1}),
	} {
		foreign := summaryOf(t, other, 9, sample)
		wantError(t, all.Merge(foreign), bootpath.ErrMismatch, "different")
		wantError(t, second(rough.Polish(foreign)), bootpath.ErrMismatch)
	}
	wantError(t, all.Merge(summaryOf(t, rough, 1, shards[1])), bootpath.ErrMismatch, "in both")
	wantError(t, all.Merge(all), bootpath.ErrMismatch, "in both")
	wantError(t, all.Merge(summaryOf(t, rough, 9, logistic.rows(20, extras{clusters: 2}))), bootpath.ErrShape, "clusters")
	wantError(t, all.Merge(summaryOf(t, rough, 9, withOutcome(sample, func(_ int, _ []float64, y float64) float64 { return 2*y - 1 }))), bootpath.ErrOutcome)
	wantDamageRefused(t, before, all.UnmarshalBinary)
	if !slices.Equal(testkit.Must(all.MarshalBinary()), before) {
		t.Error("a refusal changed the summary")
	}

	wantError(t, second(rough.Result(all)), bootpath.ErrConfig, "Polish")
	wantError(t, second(done.Polish(all)), bootpath.ErrConfig, "Polish")
	wantError(t, second(rough.Polish(nil)), bootpath.ErrTooFewRows)
	wantError(t, second(done.Result(merged(t, done, shards[:2]))), bootpath.ErrMismatch, "missing")
	wantError(t, second(done.Summarize(context.Background(), 0, nil)), bootpath.ErrShape)
	wantError(t, second(done.Summarize(context.Background(), 0, linear.rows(9, extras{}))), bootpath.ErrOutcome, "row 0")
	wantError(t, second(bootpath.NewWarmStart(context.Background(), logistic.model, sample, manualConfig(logistic))), bootpath.ErrConfig, "manual")

	stored := testkit.Must(done.MarshalBinary())
	wantError(t, second(bootpath.OpenWarmStart(stored, models.Poisson{}, features, cfg)), bootpath.ErrMismatch, "poisson")
	wantError(t, second(bootpath.OpenWarmStart(before, logistic.model, features, cfg)), bootpath.ErrCheckpoint, "other kind")
	wantDamageRefused(t, stored, func(data []byte) error { return second(bootpath.OpenWarmStart(data, logistic.model, features, cfg)) })
}

func TestShardsRefuseCompleteSeparation(t *testing.T) {
	rows := hopelessTables(1000)[0].rows
	wantError(t, second(polish(t, logistic.model, span(rows, 0, 300), cut(rows, 3, false), bootpath.Config{Paths: 20})), bootpath.ErrSeparated, "x2")
}
