package bootpath_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

func shortOr[V any](short, full V) V {
	if testing.Short() {
		return short
	}
	return full
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("too slow for -short")
	}
}

// eachBackend runs test with cfg set to each back end.
func eachBackend(t *testing.T, cfg bootpath.Config, test func(*testing.T, bootpath.Config)) {
	t.Helper()
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		cfg.Backend = b.Name()
		test(t, cfg)
	})
}

func TestMain(m *testing.M) { testkit.RunWithRoom(m) }

func rowOf(rows bootpath.Rows, i int) bootpath.Row {
	row := bootpath.Row{X: rows.X.(*mat.Dense).RawRowView(i), Y: rows.Y[i]}
	if rows.Weight != nil {
		row.Weight = &rows.Weight[i]
	}
	if rows.Offset != nil {
		row.Offset = rows.Offset[i]
	}
	if rows.Cluster != nil {
		row.Cluster = rows.Cluster[i]
	}
	if rows.SecondCluster != nil {
		row.SecondCluster = rows.SecondCluster[i]
	}
	return row
}

func span(rows bootpath.Rows, from, to int) (out bootpath.Rows) {
	if err := rows.ReadRows(&out, from, to); err != nil {
		panic(err)
	}
	return out
}

func picked[E any](column []E, order []int) (out []E) {
	for i := 0; column != nil && i < len(order); i++ {
		out = append(out, column[order[i]])
	}
	return out
}

func pick(rows bootpath.Rows, order []int) bootpath.Rows {
	_, width := rows.Dims()
	x := mat.NewDense(len(order), width, nil)
	for i, from := range order {
		x.SetRow(i, rowOf(rows, from).X)
	}
	return bootpath.Rows{X: x, Y: picked(rows.Y, order), Weight: picked(rows.Weight, order), Offset: picked(rows.Offset, order), Cluster: picked(rows.Cluster, order)}
}

func sortedBy(rows bootpath.Rows, key []float64) bootpath.Rows {
	order := make([]int, len(key))
	floats.ArgsortStable(slices.Clone(key), order)
	return pick(rows, order)
}

// withColumn returns rows with one more column of X.
func withColumn(rows bootpath.Rows, value func(i int, x []float64) float64) bootpath.Rows {
	column := mat.NewVecDense(len(rows.Y), nil)
	for i := range rows.Y {
		column.SetVec(i, value(i, rowOf(rows, i).X))
	}
	var x mat.Dense
	x.Augment(rows.X, column)
	rows.X = &x
	return rows
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError requires err to match kind and to mention each of words.
func wantError(t testing.TB, err, kind error, words ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want %q", err, kind)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not mention %q", err, word)
		}
	}
}

func fit(t testing.TB, model bootpath.Model, rows bootpath.Source, cfg bootpath.Config) *bootpath.Result {
	t.Helper()
	res, err := bootpath.Fit(context.Background(), model, rows, cfg)
	noError(t, err)
	return res
}

// streamOf returns a stream that has taken rows.
func streamOf(t testing.TB, model bootpath.Model, rows bootpath.Rows, cfg bootpath.Config) *bootpath.Stream {
	t.Helper()
	_, width := rows.Dims()
	s, err := bootpath.NewStream(model, width, cfg)
	noError(t, err)
	noError(t, s.Update(rows))
	return s
}

func resultOf(t testing.TB, s *bootpath.Stream) *bootpath.Result {
	t.Helper()
	res, err := s.Result()
	noError(t, err)
	return res
}

func wantSameBits(t testing.TB, got, want *bootpath.Result) {
	t.Helper()
	if got.N != want.N || got.DF != want.DF || !slices.Equal(got.Estimate, want.Estimate) || !slices.Equal(got.SE, want.SE) ||
		!slices.Equal(got.Unconverged, want.Unconverged) || !mat.Equal(got.Replicates(), want.Replicates()) {
		t.Errorf("got %d rows, %v ± %v\nwant the bits of %d rows, %v ± %v", got.N, got.Estimate, got.SE, want.N, want.Estimate, want.SE)
	}
}

// wantClose requires estimates within shift standard errors of want's, and standard errors within the given share.
func wantClose(t testing.TB, got, want *bootpath.Result, shift, share float64) {
	t.Helper()
	for j, se := range want.SE {
		if !testkit.Near(got.Estimate[j], want.Estimate[j], shift*se) {
			t.Errorf("%s is %v, want %v: %.3g standard errors apart, over %g", got.Names[j], got.Estimate[j], want.Estimate[j], (got.Estimate[j]-want.Estimate[j])/se, shift)
		}
		if !testkit.Near(got.SE[j], se, share*se) {
			t.Errorf("the standard error of %s is %v, want %v: off by %.3g of it, over %g", got.Names[j], got.SE[j], se, got.SE[j]/se-1, share)
		}
	}
}

func wantNear(t testing.TB, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if !slices.EqualFunc(got, want, func(a, b float64) bool { return testkit.Near(a, b, tolerance) }) {
		t.Fatalf("%s: got %v, want %v ± %.3g", what, got[:min(16, len(got))], want[:min(16, len(want))], tolerance)
	}
}
