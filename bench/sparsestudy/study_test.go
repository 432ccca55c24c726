package sparsestudy

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/sparse"
)

func TestColumnsHaveTheStatedCorrelation(t *testing.T) {
	for chain, want := range map[bool]float64{false: 0.5, true: 0.25} {
		x := Problem{N: 20000, D: 3, C: 0.5, Chain: chain}.Draw(0).X
		if got := stat.Covariance(mat.Col(nil, 0, x), mat.Col(nil, 2, x), nil); !testkit.Near(got, want, 0.03) {
			t.Errorf("chain %t: columns two apart have the covariance %g, want %g", chain, got, want)
		}
	}
}

// At the targets, the mean gradient over many rows is zero but for sampling error.
func TestTargetsSolveTheSmallerModel(t *testing.T) {
	for _, logistic := range []bool{false, true} {
		p := Problem{N: 200000, D: 8, K: 7, C: 0.3, Logistic: logistic}
		s, columns := p.Draw(0), []int{0, 2, 5}
		w, terms := p.targets(s.Truth, columns), mat.NewDense(len(columns), p.N, nil)
		for i, y := range s.Y {
			u := 0.0
			for l, j := range columns {
				u += w[l] * s.X.At(i, j)
			}
			if logistic {
				u = sigmoid(u)
			}
			for l, j := range columns {
				terms.Set(l, i, (u-y)*s.X.At(i, j))
			}
		}
		for l := range columns {
			if mean, sd := stat.MeanStdDev(terms.RawRowView(l), nil); !testkit.Near(mean, 0, 4*sd/math.Sqrt(float64(p.N))) {
				t.Errorf("logistic %t: gradient %d is %g", logistic, l, mean)
			}
		}
	}
}

func TestMeasurementCountsMistakes(t *testing.T) {
	var m Measurement
	m.add(&sparse.Selection{Columns: []int{0, 2}, Estimate: []float64{3, 3}}, []float64{3, 4, 0}, 2)
	if want := (Measurement{Missed: 1, False: 1, Error: 5, Relative: 1}); m != want {
		t.Errorf("got %+v, want %+v", m, want)
	}
}

func TestImpossibleProblemsAreRefused(t *testing.T) {
	for _, p := range []Problem{{D: 5}, {N: 5, D: 5, K: 6}, {N: 5, D: 5, C: 1}, {N: 1 << 20, D: 1 << 20}} {
		if _, err := Measure(t.Context(), p, sparse.Config{}, 1); !errors.Is(err, bootpath.ErrConfig) {
			t.Errorf("%+v: got %v", p, err)
		}
	}
}

func TestPlotNamesEveryMethod(t *testing.T) {
	p, file := Problem{N: 300, D: 200, K: 4}, filepath.Join(t.TempDir(), "curves.svg")
	curves := testkit.Must(Converge(t.Context(), p, 20))
	if err := PlotCurves(p, curves, file); err != nil {
		t.Fatal(err)
	}
	svg := string(testkit.Must(os.ReadFile(file)))
	if slices.ContainsFunc([]string{"SVRG-HT", "FG-HT", "SG-HT"}, func(name string) bool { return !strings.Contains(svg, name) }) {
		t.Error("the legend lacks a method")
	}
}
