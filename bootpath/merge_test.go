package bootpath_test

import (
	"bytes"
	"math"
	"slices"
	"sync"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

// mergedPeriods cuts the rows where each of the shares ends, gives each part its own stream, and merges those in order.
func mergedPeriods(t *testing.T, model bootpath.Model, rows bootpath.Rows, cfg bootpath.Config, shares []float64) *bootpath.Stream {
	t.Helper()
	_, width := rows.Dims()
	all, from := testkit.Must(bootpath.NewStream(model, width, cfg)), 0
	for _, end := range floats.CumSum(make([]float64, len(shares)), shares) {
		to := int(math.Round(end / floats.Sum(shares) * float64(len(rows.Y))))
		noError(t, all.Merge(streamOf(t, model, span(rows, from, to), cfg)))
		from = to
	}
	return all
}

func TestMergedPeriodsMatchFit(t *testing.T) {
	lopsided := make([]float64, 50)
	for i := range lopsided {
		lopsided[i] = math.Pow(float64(1+i*7%50), 2)
	}
	eachDrift(t, func(t *testing.T, d drift, rows bootpath.Rows, cfg bootpath.Config, want *bootpath.Result) {
		cfg.Warmup = 2000
		cuts := map[string][]float64{"two": {1, 1}, "short first": {1, 30}, "short last": {30, 1}, "fifty": slices.Repeat([]float64{1}, 50), "fifty lopsided": lopsided}
		for name, shares := range cuts {
			if len(shares) > 2 && (testing.Short() || cfg.Backend != want.Backend) {
				continue // they take long, and the shorter merges run the same code
			}
			t.Run(name, func(t *testing.T) {
				got := resultOf(t, mergedPeriods(t, d.model, rows, cfg, shares))
				// Each part moves the whole way in one step, on its own witnesses.
				wantWithin(t, got, want, gaps{max(d.most.estimate, 3*min(0.1, d.most.estimate)), 1.5 * d.most.se, d.most.critical})
				if got.N != want.N || math.Abs(float64(got.Clusters-want.Clusters)) > 0.03*float64(want.Clusters) {
					t.Errorf("%d rows in %d clusters, want %d in %d", got.N, got.Clusters, want.N, want.Clusters)
				}
			})
		}
	})
}

// The parts have other scales of weights, and the mixture's and the component's may find either minimum.
func TestMergingEveryModel(t *testing.T) {
	eachReference(t, func(t *testing.T, ref reference) {
		for name, e := range map[string]extras{"plain": {weights: true}, "clusters": {weights: true, offsets: true, clusters: 80}} {
			t.Run(name, func(t *testing.T) {
				rows, cfg := ref.rows(shortOr(2000, 6000), e), automaticConfig(ref)
				floats.Scale(3, rows.Weight[:len(rows.Y)/2])
				cfg.Warmup, cfg.Paths = 700, 63
				most := ref.gapsInParts()
				eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) {
					got := resultOf(t, mergedPeriods(t, ref.model, rows, cfg, []float64{1, 1}))
					wantWithin(t, got, fit(t, ref.model, rows, cfg), most)
				})
			})
		}
	})
}

func TestMergingFindsOneOfTwoMirroredMinima(t *testing.T) {
	// The axis is near the line on which the rule for its sign changes, so the halves choose differently.
	rows := linear.rows(6000, extras{})
	for i := range rows.Y {
		x, tilt := rowOf(rows, i).X, 1+0.2*math.Copysign(1, float64(i-3000))
		along := 3 * math.Copysign(1, x[2]-rowOf(rows, (i+1)%6000).X[2])
		x[0], x[1], x[2] = x[0]+along*tilt, x[1]-along/tilt, 0.1*x[2]
	}
	rows.Y, rows.Offset = make([]float64, 6000), nil
	model, cfg := models.PrincipalComponent{}, bootpath.Config{Paths: 63, Warmup: 1000}
	first, second := streamOf(t, model, span(rows, 0, 3000), cfg), streamOf(t, model, span(rows, 3000, 6000), cfg)
	if floats.Dot(resultOf(t, first).Estimate, resultOf(t, second).Estimate) > 0 {
		t.Fatal("the halves found the same minimum")
	}
	noError(t, first.Merge(second))
	got := resultOf(t, first)
	cfg.Start = got.Estimate
	wantWithinItsWidening(t, got, fit(t, model, rows, cfg), gaps{0.03, 0.04, 0})
}

func TestMergingWarmUpsGivesTheTable(t *testing.T) {
	for _, e := range []extras{{}, {clusters: 40}} {
		rows := logistic.rows(900, e)
		eachBackend(t, bootpath.Config{Paths: 63}, func(t *testing.T, cfg bootpath.Config) {
			got, want := resultOf(t, mergedPeriods(t, logistic.model, rows, cfg, []float64{3, 1, 5})), fit(t, logistic.model, rows, cfg)
			wantWithin(t, got, want, allOf(rounding))
			// Without the rotation, the parts' rows would share their multipliers.
			wantNear(t, "replicates", cells(got.Replicates()), cells(want.Replicates()), rounding)
		})
	}
}

// Equal rows in equal slots would double the replicates' spread, where twice the rows should give √2 of it.
func TestMergedStreamsHaveTheirOwnMultipliers(t *testing.T) {
	rows, cfg := linear.rows(20000, extras{}), bootpath.Config{Paths: 500}
	got := resultOf(t, mergedPeriods(t, linear.model, pick(rows, slices.Repeat(everyNth(20000, 1), 2)), cfg, []float64{1, 1}))
	wantReplicatesSpread(t, "merged", goldenAnswerOf(got, nil))
}

// Each period's term is constant in its own stream, and zero in the others.
func TestMergingPeriodTerms(t *testing.T) {
	for _, d := range drifts() {
		if !slices.Contains([]string{"mean", "conversion", "p95"}, d.name) {
			continue
		}
		t.Run(d.name, func(t *testing.T) {
			rows := d.rows(2, 30000, 500)
			for period := 1; period < 3; period++ {
				rows = withColumn(rows, func(i int, _ []float64) float64 { return indicator(i/10000 == period) })
			}
			eachBackend(t, bootpath.Config{Paths: 63}, func(t *testing.T, cfg bootpath.Config) {
				wantWithin(t, resultOf(t, mergedPeriods(t, d.model, rows, cfg, []float64{1, 1, 1})), fit(t, d.model, rows, cfg), d.most)
			})
		})
	}
}

func TestAMergedStreamGoesOnAndResumes(t *testing.T) {
	rows, cfg := quantile.rows(9000, extras{}), bootpath.Config{Paths: 63, Warmup: 1000}
	s := mergedPeriods(t, quantile.model, span(rows, 0, 5000), cfg, []float64{2, 3})
	resumed := testkit.Must(bootpath.NewStream(quantile.model, features, cfg))
	noError(t, resumed.UnmarshalBinary(checkpointOf(t, s)))
	for _, each := range []*bootpath.Stream{s, resumed} {
		noError(t, each.Update(span(rows, 5000, 9000)))
	}
	wantSameBits(t, resultOf(t, resumed), resultOf(t, s))
	wantWithin(t, resultOf(t, s), fit(t, quantile.model, rows, cfg), quantile.streamGaps())
}

func TestMergeRefusals(t *testing.T) {
	rows, cfg := logistic.rows(3000, extras{}), bootpath.Config{Paths: 20, Warmup: 500}
	part := func(i int, cfg bootpath.Config) *bootpath.Stream {
		return streamOf(t, logistic.model, span(rows, 1000*i, 1000*i+1000), cfg)
	}
	copyOf := func(s *bootpath.Stream) *bootpath.Stream {
		c := testkit.Must(bootpath.NewStream(logistic.model, features, cfg))
		noError(t, c.UnmarshalBinary(checkpointOf(t, s)))
		return c
	}
	s, held, holder := part(0, cfg), part(1, cfg), part(2, cfg)
	heldBefore := checkpointOf(t, held)
	noError(t, s.Merge(held))
	noError(t, holder.Merge(held))
	later := copyOf(held)
	noError(t, later.Update(rows))
	before, otherSeed := checkpointOf(t, s), cfg
	otherSeed.Seed = 1
	for name, c := range map[string]struct {
		other *bootpath.Stream
		kind  error
		word  string
	}{
		"itself":              {s, bootpath.ErrMismatch, "already holds"},
		"twice":               {held, bootpath.ErrMismatch, "already holds"},
		"a later copy":        {later, bootpath.ErrMismatch, "already holds"},
		"through another":     {copyOf(holder), bootpath.ErrMismatch, "already holds"},
		"another seed":        {part(2, otherSeed), bootpath.ErrMismatch, "seed 1"},
		"another model":       {streamOf(t, linear.model, rows, cfg), bootpath.ErrMismatch, "linear"},
		"clusters in one":     {streamOf(t, logistic.model, logistic.rows(900, extras{clusters: 9}), cfg), bootpath.ErrShape, "Cluster"},
		"nothing to merge in": {nil, bootpath.ErrShape, "nil"},
	} {
		t.Run(name, func(t *testing.T) {
			if wantError(t, s.Merge(c.other), c.kind, c.word); !bytes.Equal(checkpointOf(t, s), before) {
				t.Error("the stream has changed")
			}
		})
	}
	if !bytes.Equal(checkpointOf(t, held), heldBefore) {
		t.Error("merging changed the other stream")
	}
	wantError(t, part(0, manualConfig(logistic)).Merge(part(1, manualConfig(logistic))), bootpath.ErrConfig, "manual")
}

func TestStreamsMergeIntoEachOtherWithoutDeadlock(t *testing.T) {
	rows, cfg := linear.rows(600, extras{}), bootpath.Config{Paths: 20}
	for range 20 {
		a, b := streamOf(t, linear.model, span(rows, 0, 300), cfg), streamOf(t, linear.model, span(rows, 300, 600), cfg)
		var both sync.WaitGroup
		both.Go(func() { _ = a.Merge(b) }) // the second is refused if the first is done
		both.Go(func() { _ = b.Merge(a) })
		if both.Wait(); max(a.Rows(), b.Rows()) != 600 {
			t.Fatalf("the streams have %d and %d rows", a.Rows(), b.Rows())
		}
	}
}

// withoutLast returns the rows with their last columns cut off.
func withoutLast(rows bootpath.Rows, columns int) bootpath.Rows {
	n, width := rows.Dims()
	rows.X = rows.X.(*mat.Dense).Slice(0, n, 0, width-columns)
	return rows
}
