package bootpath_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
	"github.com/sgdboot/sgdboot/models"
)

func fitError(model bootpath.Model, rows bootpath.Source, cfg bootpath.Config) error {
	_, err := bootpath.Fit(context.Background(), model, rows, cfg)
	return err
}

func setX(i, j int, v float64) func(*bootpath.Rows) {
	return func(r *bootpath.Rows) { r.X.(*mat.Dense).Set(i, j, v) }
}

var badRows = []struct {
	name  string
	spoil func(*bootpath.Rows)
	kind  error
	words []string
}{
	{"NaN", setX(290, 1, math.NaN()), bootpath.ErrNotFinite, []string{"row 290", "dose", "NaN"}},
	{"infinity", setX(0, 2, math.Inf(-1)), bootpath.ErrNotFinite, []string{"row 0", "mass", "-Inf"}},
	{"huge", setX(299, 0, 1e120), bootpath.ErrNotFinite, []string{"row 299", "age", "1e+120"}},
	{"NaN outcome", func(r *bootpath.Rows) { r.Y[7] = math.NaN() }, bootpath.ErrNotFinite, []string{"row 7", "Y", "NaN"}},
	{"label", func(r *bootpath.Rows) { r.Y[7] = 0.5 }, bootpath.ErrOutcome, []string{"row 7", "Y", "0.5", "logistic"}},
	{"mixed labels", func(r *bootpath.Rows) { r.Y[70] = -1 }, bootpath.ErrOutcome, []string{"row 70", "-1"}},
	{"negative weight", func(r *bootpath.Rows) { r.Weight[9] = -2 }, bootpath.ErrWeight, []string{"row 9", "Weight", "-2"}},
	{"infinite weight", func(r *bootpath.Rows) { r.Weight[9] = math.Inf(1) }, bootpath.ErrNotFinite, []string{"row 9", "Weight"}},
	{"NaN offset", func(r *bootpath.Rows) { r.Offset[3] = math.NaN() }, bootpath.ErrNotFinite, []string{"row 3", "Offset"}},
	{"short Y", func(r *bootpath.Rows) { r.Y = r.Y[1:] }, bootpath.ErrShape, []string{"Y", "299", "300"}},
	{"no Y", func(r *bootpath.Rows) { r.Y = nil }, bootpath.ErrShape, []string{"Y"}},
	{"short Weight", func(r *bootpath.Rows) { r.Weight = r.Weight[:5] }, bootpath.ErrShape, []string{"Weight", "5"}},
	{"one cluster key", func(r *bootpath.Rows) {
		r.Cluster = make([]bootpath.ClusterKey, len(r.Y))
		r.Cluster[4] = bootpath.Key("a")
	}, bootpath.ErrShape, []string{"Cluster"}},
}

func TestBadRowsAreNamedAndChangeNothing(t *testing.T) {
	full := extras{weights: true, offsets: true}
	rows := logistic.rows(1000, full)
	eachMode(t, logistic, func(t *testing.T, cfg bootpath.Config) {
		cfg.Names = []string{"age", "dose", "mass"}
		s := testkit.Must(bootpath.NewStream(logistic.model, features, cfg))
		for from := 0; from < len(rows.Y); from += 250 {
			for _, c := range badRows {
				bad := logistic.rows(300, full)
				c.spoil(&bad)
				wantError(t, s.Update(bad), c.kind, c.words...)
				wantError(t, fitError(logistic.model, bad, cfg), c.kind, c.words...)
			}
			wantError(t, s.Update(withColumn(span(rows, 0, 5), func(int, []float64) float64 { return 1 })), bootpath.ErrShape, "4 columns")
			wantError(t, s.Add(bootpath.Row{X: []float64{1, 2}}), bootpath.ErrShape, "2 features")
			wantError(t, s.Add(bootpath.Row{X: []float64{1, math.NaN(), 3}}), bootpath.ErrNotFinite, "dose")
			wantError(t, s.Add(bootpath.Row{X: []float64{1, 2, 3}, Y: 2}), bootpath.ErrOutcome, "Y is 2")
			wantError(t, s.Add(bootpath.Row{X: []float64{1, 2, 3}, Weight: new(-1.0)}), bootpath.ErrWeight, "-1")
			noError(t, s.Update(bootpath.Rows{}))
			noError(t, s.Update(span(rows, from, from+250)))
		}
		wantSameBits(t, resultOf(t, s), resultOf(t, streamOf(t, logistic.model, rows, cfg)))
	})
}

func TestRefusedRowsSetNoConvention(t *testing.T) {
	s, x := testkit.Must(bootpath.NewStream(logistic.model, 1, bootpath.Config{})), []float64{1}
	wantError(t, s.Add(bootpath.Row{X: x, Y: -1, Cluster: bootpath.Key(1), Weight: new(-1.0)}), bootpath.ErrWeight)
	noError(t, s.Add(bootpath.Row{X: x, Y: 0}))
}

func TestDataErrorLocatesALateRow(t *testing.T) {
	rows := linear.rows(5000, extras{})
	setX(4500, 2, math.Inf(1))(&rows)
	for _, cfg := range []bootpath.Config{{}, manualConfig(linear)} {
		got, ok := errors.AsType[*bootpath.DataError](fitError(linear.model, rows, cfg))
		if !ok || got.Row != 4500 || got.Feature != 2 || got.Column != "x3" || !math.IsInf(got.Value, 1) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestModelsRefuseWhatTheyCannotUse(t *testing.T) {
	counts := poisson.rows(50, extras{})
	counts.Y[4] = -3
	wantError(t, fitError(poisson.model, counts, bootpath.Config{}), bootpath.ErrOutcome, "row 4", "-3", "poisson")
	wantError(t, fitError(mixture.model, linear.rows(50, extras{offsets: true}), bootpath.Config{}), bootpath.ErrShape, "offset")
	wantError(t, fitError(linear.model, nil, bootpath.Config{}), bootpath.ErrShape, "nil")
}

func TestBadConfigIsNamed(t *testing.T) {
	sgd := func(s bootpath.SGD) bootpath.Config { return bootpath.Config{Manual: &s} }
	good := sgd(bootpath.SGD{C: 1, Alpha: 0.6})
	score := func([]float64, float64) {}
	for _, c := range []struct {
		word  string
		model bootpath.Model
		cfg   bootpath.Config
	}{
		{"nil", nil, bootpath.Config{}},
		{"Names", linear.model, bootpath.Config{Names: []string{"a"}}},
		{"Paths", linear.model, bootpath.Config{Paths: -1}},
		{"Paths", linear.model, bootpath.Config{Paths: bootpath.MaxPaths + 1}},
		{"Batch", linear.model, bootpath.Config{Batch: -1}},
		{"Batch", linear.model, bootpath.Config{Batch: bootpath.MaxBatch + 1}},
		{"Threads", linear.model, bootpath.Config{Threads: -1}},
		{"Warmup", linear.model, bootpath.Config{Warmup: -1}},
		{"Warmup", linear.model, bootpath.Config{Warmup: math.MaxInt}},
		{"Start", linear.model, bootpath.Config{Start: []float64{1, 2, 3}}},
		{"Start", linear.model, bootpath.Config{Start: []float64{1, 2, 3, math.NaN()}}},
		{"Multiplier", linear.model, bootpath.Config{Multiplier: 9}},
		{"Precision", linear.model, bootpath.Config{Precision: 8}},
		{"bfloat16 was removed; use 0 or 32", linear.model, bootpath.Config{Precision: 16}},
		{"mmx", linear.model, bootpath.Config{Backend: "mmx"}},
		{"Manual.C", linear.model, sgd(bootpath.SGD{Alpha: 0.6})},
		{"Manual.C", linear.model, sgd(bootpath.SGD{C: math.Inf(1), Alpha: 0.6})},
		{"Manual.Alpha", linear.model, sgd(bootpath.SGD{C: 1, Alpha: 0.5})},
		{"Manual.Alpha", linear.model, sgd(bootpath.SGD{C: 1, Alpha: 1})},
		{"Manual.Radius", linear.model, sgd(bootpath.SGD{C: 1, Alpha: 0.6, Radius: math.NaN()})},
		{"Manual.BurnIn", linear.model, sgd(bootpath.SGD{C: 1, Alpha: 0.6, BurnIn: -1})},
		{"saddle", models.Mixture{}, good},
		{"saddle", models.PrincipalComponent{}, good},
		{"give K", models.Huber{}, good},
		{"exactly one", bootpath.Loss{}, good},
		{"exactly one", bootpath.Loss{Score: score, Gradient: waveGradient}, good},
		{"Params", bootpath.Loss{Gradient: waveGradient}, good},
		{"Outcome", bootpath.Loss{Score: score, Outcome: 7}, good},
		{"VectorScore", bootpath.Loss{Vector: &bootpath.VectorScore{}}, good},
		{"Positive", bootpath.Loss{Vector: &bootpath.VectorScore{Shape: kernel.Positive, Gain: 1}}, good},
		{"NoOutcome", bootpath.Loss{Vector: &bootpath.VectorScore{Gain: 1, Shrink: 1}}, good},
		{"penalty", models.Ridge{Model: models.Linear{}, Lambda: math.Inf(1)}, good},
		{"regression", models.Ridge{Model: models.Mixture{}, Lambda: 1}, good},
	} {
		_, err := bootpath.NewStream(c.model, features, c.cfg)
		wantError(t, err, bootpath.ErrConfig, c.word)
		wantError(t, fitError(c.model, linear.rows(20, extras{}), c.cfg), bootpath.ErrConfig, c.word)
	}
	for _, width := range []int{-1, 0, bootpath.MaxSparseColumns + 1} {
		_, err := bootpath.NewStream(linear.model, width, bootpath.Config{NoIntercept: true})
		wantError(t, err, bootpath.ErrConfig)
	}
}

func TestDivergenceIsAnErrorThatStays(t *testing.T) {
	broken := byScore
	broken.name, broken.model = "NaN score", bootpath.Loss{Score: func(u []float64, _ float64) { u[len(u)-1] = math.NaN() }}
	for _, ref := range []reference{linear, poisson, component, broken} {
		t.Run(ref.name, func(t *testing.T) {
			rows, cfg := ref.rows(2100, extras{}), manualConfig(ref)
			cfg.Manual.C, cfg.Precision, cfg.Paths = 30, 32, 20
			eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) {
				// Update finds it among many rows, and Result among few.
				for _, n := range []int{2100, 100} {
					s := testkit.Must(bootpath.NewStream(ref.model, features, cfg))
					err := s.Update(span(rows, 0, n))
					if n == 100 {
						_, err = s.Result()
					}
					wantError(t, err, bootpath.ErrDiverged, "Manual.C")
					wantError(t, s.Add(rowOf(rows, 0)), bootpath.ErrDiverged)
					_, err = s.Result()
					wantError(t, err, bootpath.ErrDiverged)
					_, err = s.MarshalBinary()
					wantError(t, err, bootpath.ErrDiverged)
				}
			})
		})
	}
}
