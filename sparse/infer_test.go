package sparse_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bench/sparsestudy"
	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/models"
	"github.com/sgdboot/sgdboot/sparse"
)

func ExampleInfer() {
	rows := sparsestudy.Problem{N: 400, D: 2000, K: 3}.Draw(1).Rows

	fit, err := sparse.Infer(context.Background(), models.Linear{}, rows, sparse.Config{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(fit.Note())
	// Output:
	// Selected 3 of 2000 columns on 200 rows.
	// Intervals come from the other 200 rows, and are for the model with these terms only.
}

func TestInferKeepsThePartsApart(t *testing.T) {
	p := problem{N: 900, D: 600, K: 4}
	s := p.Draw(1)
	cfg := sparse.Config{Share: 0.4}
	for j := range p.D {
		cfg.Fit.Names = append(cfg.Fit.Names, fmt.Sprint("gene", j))
	}
	for i := range p.N {
		s.Cluster, s.Weight, s.Offset = append(s.Cluster, bootpath.Key(i%100)), append(s.Weight, float64(1+i%3)), append(s.Offset, float64(i%2))
	}
	fit := testkit.Must(sparse.Infer(t.Context(), p.Model(), s.Rows, cfg))
	if !slices.Equal(fit.Selection.Columns, support(s.Truth)) || fit.Result.Names[1] != fmt.Sprint("gene", fit.Selection.Columns[0]) {
		t.Fatalf("got %v", fit)
	}
	// 60 clusters of nine rows can only be whole.
	if fit.Result.Clusters != 60 || fit.Result.N != 540 || fit.Selection.N != 360 {
		t.Errorf("%d rows selected, and %d in %d clusters were left", fit.Selection.N, fit.Result.N, fit.Result.Clusters)
	}

	// Each fit solves the equations of its own rows alone.
	all := s.Weight
	s.Weight = slices.Clone(all)
	for _, i := range fit.HeldOut {
		s.Weight[i] = 0
	}
	checkStationary(t, p, s, fit.Selection, true)
	floats.SubTo(s.Weight, all, s.Weight)
	checkStationary(t, p, s, &sparse.Selection{Columns: fit.Selection.Columns, Intercept: fit.Result.Estimate[0], Estimate: fit.Result.Estimate[1:]}, true)
}

func TestInferOnNoiseFitsTheIntercept(t *testing.T) {
	p := problem{N: 400, D: 600}
	fit := testkit.Must(sparse.Infer(t.Context(), p.Model(), p.Draw(2).Rows, sparse.Config{}))
	if !slices.Equal(fit.Result.Names, []string{bootpath.Intercept}) || !strings.Contains(fit.String(), "none stands out from noise") {
		t.Errorf("got %v", fit)
	}
}

func TestInferRefusesBadClusters(t *testing.T) {
	p := problem{N: 100, D: 10, K: 1}
	s := p.Draw(3)
	s.Cluster = slices.Repeat([]bootpath.ClusterKey{bootpath.Key("a"), bootpath.Key("b")}, p.N/2)
	if _, err := sparse.Infer(t.Context(), p.Model(), s.Rows, sparse.Config{}); !errors.Is(err, bootpath.ErrTooFewClusters) {
		t.Errorf("two clusters: got %v", err)
	}
	s.Cluster[7] = bootpath.ClusterKey{}
	if _, err := sparse.Infer(t.Context(), p.Model(), s.Rows, sparse.Config{}); !errors.Is(err, bootpath.ErrShape) {
		t.Errorf("a row without a cluster: got %v", err)
	}
}

func TestIntervalsCoverOnlyAfterASplit(t *testing.T) {
	if testing.Short() {
		t.Skip("takes hundreds of fits")
	}
	cfg := sparse.Config{Size: 10, Fit: bootpath.Config{Paths: 255, Threads: 1}}
	for _, logistic := range []bool{false, true} {
		p := problem{N: 1500, D: 100, K: 5, C: 0.3, Logistic: logistic}
		// 2000 intervals give a standard error of 0.005.
		if split := testkit.Must(sparsestudy.Cover(t.Context(), p, cfg, 200, false)); !testkit.Near(split.All, 0.95, 0.02) {
			t.Errorf("logistic %t: %+v", logistic, split)
		}
		if reused := testkit.Must(sparsestudy.Cover(t.Context(), p, cfg, 30, true)); !(reused.False < 0.6) {
			t.Errorf("logistic %t, reusing rows: %+v", logistic, reused)
		}
	}
}
