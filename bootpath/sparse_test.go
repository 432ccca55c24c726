package bootpath_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
)

// thinned returns the rows with about half of their values zero, in both forms.
func thinned(rows bootpath.Rows) (dense, sparse bootpath.Rows) {
	n, width := rows.Dims()
	x, s, r := mat.DenseCopyOf(rows.X), &bootpath.Sparse{Columns: width, Starts: []int{0}}, rand.New(rand.NewPCG(7, 7))
	for i := range n {
		for j := range width {
			if r.IntN(2+j) > 0 && j > 0 {
				x.Set(i, j, 0)
			} else {
				s.Indices, s.Values = append(s.Indices, int32(j)), append(s.Values, x.At(i, j))
			}
		}
		s.Starts = append(s.Starts, len(s.Indices))
	}
	dense, sparse = rows, rows
	dense.X, sparse.X = x, s
	return dense, sparse
}

func sparseRowOf(dense, sparse bootpath.Rows, i int) bootpath.Row {
	row, s := rowOf(dense, i), sparse.X.(*bootpath.Sparse)
	row.Indices, row.X = s.Indices[s.Starts[i]:s.Starts[i+1]], s.Values[s.Starts[i]:s.Starts[i+1]]
	return row
}

func TestSparseRowsMatchTheOracleAfterEverySample(t *testing.T) {
	cases := []struct {
		name        string
		rows, every int
		extras      extras
		change      func(*bootpath.Config)
	}{
		{"plain", 40, 1, extras{}, func(*bootpath.Config) {}},
		{"anchors", 600, 199, extras{weights: true, offsets: true}, func(c *bootpath.Config) { c.Multiplier = bootpath.Exponential }},
		{"batches", 300, 43, extras{}, func(c *bootpath.Config) { c.Batch, c.Manual.BurnIn, c.Threads = 5, 7, 2 }},
		{"clusters", 300, 299, extras{clusters: 17}, func(c *bootpath.Config) { c.Batch = 4 }},
		{"a basin", 100, 100, extras{}, func(c *bootpath.Config) { c.Manual.Radius = 0.2 }},
		{"float32", 600, 600, extras{}, func(c *bootpath.Config) { c.Precision = 32 }},
	}
	eachReference(t, func(t *testing.T, ref reference) {
		for i, c := range cases {
			if i > 0 && (testing.Short() || !slices.Contains([]string{logistic.name, ridge.name, byScore.name}, ref.name)) {
				continue
			}
			t.Run(c.name, func(t *testing.T) {
				cfg := manualConfig(ref)
				c.change(&cfg)
				dense, sparse := thinned(ref.rows(c.rows, c.extras))
				followOracleBy(t, ref, dense, cfg, c.every, func(i int) bootpath.Row { return sparseRowOf(dense, sparse, i) })
			})
		}
	})
}

// With these steps a lane's scale reaches zero at once, and falls by orders of magnitude after that.
func TestAStrongRidgeOnSparseRowsMatchesDenseRows(t *testing.T) {
	dense, sparse := thinned(logistic.rows(600, extras{}))
	model := models.Ridge{Model: models.Logistic{}, Lambda: 1}
	eachBackend(t, bootpath.Config{Paths: 70, Precision: 64, Start: []float64{0, 1, 0, -1}, Manual: &bootpath.SGD{C: 0.5, Alpha: 0.55}}, func(t *testing.T, cfg bootpath.Config) {
		wantClose(t, fit(t, model, sparse, cfg), fit(t, model, dense, cfg), rounding, rounding)
	})
}

func TestSparseRowsMatchDenseOnesOnTheOtherEngines(t *testing.T) {
	eachReference(t, func(t *testing.T, ref reference) {
		dense, sparse := thinned(ref.rows(shortOr(300, 900), extras{weights: true}))
		for _, engine := range []bootpath.Engine{bootpath.ExactEngine, bootpath.SGDEngine} {
			if engine == bootpath.SGDEngine && ref.name == byGradient.name {
				continue
			}
			eachBackend(t, bootpath.Config{Paths: 63, Engine: engine, Start: ref.start, Warmup: 500}, func(t *testing.T, cfg bootpath.Config) {
				want := fit(t, ref.model, dense, cfg)
				wantSameBits(t, fit(t, ref.model, sparse, cfg), want)
				wantSameBits(t, resultOf(t, streamOf(t, ref.model, sparse, cfg)), resultOf(t, streamOf(t, ref.model, dense, cfg)))
				if want.Engine != engine {
					t.Errorf("the result names the engine %q", want.Engine)
				}
			})
		}
	})
}

func TestAWideStreamTakesMemoryOnlyForTheColumnsSeen(t *testing.T) {
	skipIfShort(t)
	const spacing = bootpath.MaxSparseColumns / 200
	rows, _ := zipfFactors(3000, 2, 100, spacing)
	narrow, _ := zipfFactors(3000, 2, 100, 1)
	before := liveBytes()
	s := streamOf(t, models.Logistic{}, rows, bootpath.Config{})
	if used := liveBytes() - before; used > 3<<20 {
		t.Errorf("the stream takes %.0f bytes", used)
	}
	got, want := resultOf(t, s), fit(t, models.Logistic{}, narrow, bootpath.Config{Paths: 255, Engine: bootpath.SGDEngine})
	if got.Engine != bootpath.SGDEngine || len(got.Estimate)-len(got.Dropped) != len(want.Estimate)-len(want.Dropped) {
		t.Fatalf("the engine %q dropped %d of %d", got.Engine, len(got.Dropped), len(got.Estimate))
	}
	for j, estimate := range want.Estimate[1:] {
		if got.Estimate[1+j*spacing] != estimate {
			t.Fatalf("column %d has %v, want %v", j, got.Estimate[1+j*spacing], estimate)
		}
	}
	first := span(rows, 0, 3)
	predicted := testkit.Must(got.Predict(first, bootpath.Normal, 0.95))
	x := first.X.(*bootpath.Sparse)
	if u := got.Estimate[0] + got.Estimate[1+x.Indices[0]] + got.Estimate[1+x.Indices[1]]; !testkit.Near(predicted[0].Estimate, 1/(1+math.Exp(-u)), rounding) {
		t.Errorf("the first prediction is %v, for the log odds %v", predicted[0], u)
	}
	_, err := got.Predict(bootpath.Rows{X: &bootpath.Sparse{Columns: x.Columns, Starts: []int{0, 1}, Indices: []int32{1}}}, bootpath.Normal, 0.95)
	wantError(t, err, bootpath.ErrShape, "x2", "dropped")
}

func TestLazyPathsIgnoreThreadsSplitsCheckpointsAndLateColumns(t *testing.T) {
	dense, sparse := thinned(logistic.rows(1500, extras{weights: true, clusters: 40}))
	for name, c := range map[string]struct {
		model  bootpath.Model
		manual *bootpath.SGD
	}{"tuned": {logistic.model, nil}, "tuned ridge": {ridge.model, nil}, "manual": {logistic.model, manualConfig(logistic).Manual}, "manual ridge": {ridge.model, &bootpath.SGD{C: 0.3, Alpha: 0.9}}} {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, bootpath.Config{Paths: 130, Engine: bootpath.SGDEngine, Manual: c.manual, Threads: 1}, func(t *testing.T, cfg bootpath.Config) {
				wide := sparse
				wide.X = new(*sparse.X.(*bootpath.Sparse))
				wide.X.(*bootpath.Sparse).Columns++
				want := resultOf(t, streamOf(t, c.model, wide, cfg))
				cfg.Threads = 3
				s := streamOf(t, c.model, span(sparse, 0, 700), cfg)
				noError(t, s.AddColumns("x4"))
				resumed := testkit.Must(bootpath.NewStream(c.model, features+1, cfg))
				noError(t, resumed.UnmarshalBinary(checkpointOf(t, s)))
				for i := 700; i < len(dense.Y); i++ {
					noError(t, resumed.Add(sparseRowOf(dense, sparse, i)))
				}
				wantSameBits(t, resultOf(t, resumed), want)
			})
		})
	}
}

func TestSparseRowsAllocateNothing(t *testing.T) {
	dense, sparse := thinned(logistic.rows(3000, extras{}))
	s, i := streamOf(t, logistic.model, sparse, bootpath.Config{Paths: 63, Engine: bootpath.SGDEngine, Threads: 1}), 0
	if allocations := testing.AllocsPerRun(2000, func() { _, i = s.Add(sparseRowOf(dense, sparse, i)), i+1 }); allocations > 0 {
		t.Errorf("%v for each row", allocations)
	}
}

func TestBadSparseRowsChangeNothing(t *testing.T) {
	_, good := thinned(linear.rows(300, extras{}))
	for _, engine := range []bootpath.Engine{bootpath.ExactEngine, bootpath.SGDEngine} {
		for words, c := range map[string]struct {
			x    bootpath.Sparse
			kind error
		}{
			"row 1 has the column 3":  {bootpath.Sparse{Starts: []int{0, 1, 2}, Indices: []int32{0, 3}}, bootpath.ErrShape},
			"row 0 has the column -1": {bootpath.Sparse{Starts: []int{0, 1, 2}, Indices: []int32{-1, 0}}, bootpath.ErrShape},
			"row 1 has the entries":   {bootpath.Sparse{Starts: []int{0, 1, 5}, Indices: []int32{0, 1}}, bootpath.ErrShape},
			"1 values for 2":          {bootpath.Sparse{Starts: []int{0, 1, 2}, Indices: []int32{0, 1}, Values: []float64{1}}, bootpath.ErrShape},
			"row 1, column x3 is NaN": {bootpath.Sparse{Starts: []int{0, 1, 2}, Indices: []int32{0, 2}, Values: []float64{1, math.NaN()}}, bootpath.ErrNotFinite},
		} {
			t.Run(fmt.Sprint(engine, "/", words), func(t *testing.T) {
				c.x.Columns = features
				bad, cfg := bootpath.Rows{X: &c.x, Y: []float64{1, 2}}, bootpath.Config{Paths: 20, Engine: engine}
				s := streamOf(t, linear.model, good, cfg)
				before := checkpointOf(t, s)
				if wantError(t, s.Update(bad), c.kind, words); !bytes.Equal(checkpointOf(t, s), before) {
					t.Error("the stream has changed")
				}
				wantError(t, fitError(linear.model, bad, cfg), c.kind, words)
			})
		}
	}
}

func TestWideModelsThatAreRefused(t *testing.T) {
	refusal := func(model bootpath.Model, features int, cfg bootpath.Config) error {
		_, err := bootpath.NewStream(model, features, cfg)
		return err
	}
	const wide = bootpath.MaxColumns + 1
	wantError(t, refusal(models.NonconvexPenalty{Model: models.Linear{}, Lambda: 1}, wide, bootpath.Config{}), bootpath.ErrConfig, "cannot take sparse rows")
	wantError(t, refusal(models.Linear{}, wide, bootpath.Config{Engine: bootpath.ExactEngine}), bootpath.ErrConfig, "exact engine's limit")
	wantError(t, refusal(models.Linear{}, bootpath.MaxSparseColumns+1, bootpath.Config{}), bootpath.ErrConfig, "limit")
	wantError(t, refusal(models.Linear{}, 2, bootpath.Config{Engine: "fast"}), bootpath.ErrConfig, "fast")
	wantError(t, refusal(models.Linear{}, 2, bootpath.Config{Engine: bootpath.ExactEngine, Manual: manualConfig(linear).Manual}), bootpath.ErrConfig, "Manual")

	s := testkit.Must(bootpath.NewStream(models.Linear{}, 100_000, bootpath.Config{Paths: 8000}))
	wantError(t, s.Add(bootpath.Row{X: slices.Repeat([]float64{1}, 100_000)}), bootpath.ErrConfig, "columns that were seen")
	noError(t, s.Add(bootpath.Row{Indices: []int32{5}}))
}

func TestCombineAgreesWithInterval(t *testing.T) {
	rows, a := logistic.rows(500, extras{clusters: 30}), mat.NewDense(2, 4, []float64{0, 1, -1, 0, 1, 0, 0, 2})
	for _, engine := range []bootpath.Engine{bootpath.ExactEngine, bootpath.SGDEngine} {
		res := fit(t, logistic.model, rows, bootpath.Config{Paths: 100, Engine: engine})
		combined := testkit.Must(res.Combine([]string{"a", "b"}, a))
		for _, method := range []bootpath.Method{bootpath.Normal, bootpath.Quantile} {
			for i, got := range testkit.Must(combined.Intervals(method, 0.9)) {
				wantNear(t, string(method), limits(got), limits(testkit.Must(res.Interval(a.RawRowView(i), method, 0.9))), rounding)
			}
		}
		got, want := testkit.Must(combined.Wald(identity(2), nil)), testkit.Must(res.Wald(a, nil))
		wantNear(t, "Wald", []float64{got.Statistic, got.P}, []float64{want.Statistic, want.P}, rounding)
		_, err := combined.Predict(rows, bootpath.Normal, 0.9)
		wantError(t, err, bootpath.ErrConfig, "combinations")
	}
}

func TestAWideStreamGainsColumnsWithoutCopyingTheOldOnes(t *testing.T) {
	const columns = 20_000
	rows, _ := zipfFactors(600, 2, 50, columns/100)
	cfg := bootpath.Config{Paths: 20}
	s, added := streamOf(t, models.Logistic{}, rows, cfg), 0
	addColumn := func() {
		added++
		noError(t, s.AddColumns(fmt.Sprint("x", columns+added)))
		noError(t, s.Add(bootpath.Row{Indices: []int32{int32(columns + added - 1)}, Y: 1}))
	}
	addColumn()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for range 100 {
		addColumn()
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 100*columns*2 {
		t.Errorf("100 columns took %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
	wantError(t, s.AddColumns("new", "x7"), bootpath.ErrConfig, "x7", "already")
	wantError(t, s.AddColumns("new", "new"), bootpath.ErrConfig, "new", "already")

	cfg.Names = resultOf(t, s).Names[1:]
	resumed := testkit.Must(bootpath.NewStream(models.Logistic{}, columns+added, cfg))
	noError(t, resumed.UnmarshalBinary(checkpointOf(t, s)))
	wantSameBits(t, resultOf(t, resumed), resultOf(t, s))
}
