package bootpath_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
)

// This file makes the tables in which some term rests on few rows or clusters.

// withSmallLevel adds a level that holds the given number of rows, far apart.
func withSmallLevel(rows bootpath.Rows, size int) bootpath.Rows {
	step := len(rows.Y) / 4
	return withColumn(rows, func(i int, _ []float64) float64 { return indicator(i%step == 10+size && i/step >= 1 && i/step <= size) })
}

// withTreated adds a column that is 1 in the clusters from first to end-1.
func withTreated(rows bootpath.Rows, first, end int) bootpath.Rows {
	treated := map[bootpath.ClusterKey]bool{}
	for k := first; k < end; k++ {
		treated[bootpath.Key(k)] = true
	}
	return withColumn(rows, func(i int, _ []float64) float64 { return indicator(treated[rows.Cluster[i]]) })
}

// withClusterDummies gives a column to each cluster but the first.
func withClusterDummies(rows bootpath.Rows, clusters int) bootpath.Rows {
	for k := 1; k < clusters; k++ {
		rows = withTreated(rows, k, k+1)
	}
	return rows
}

// withNoiseColumns adds normal columns that have no effect.
func withNoiseColumns(rows bootpath.Rows, count int) bootpath.Rows {
	r, noise := rand.New(rand.NewPCG(5, 6)), mat.NewDense(len(rows.Y), count, nil)
	noise.Apply(func(int, int, float64) float64 { return r.NormFloat64() }, noise)
	var x mat.Dense
	x.Augment(rows.X, noise)
	rows.X = &x
	return rows
}

func sortedByCluster(rows bootpath.Rows) bootpath.Rows {
	key := make([]float64, len(rows.Y))
	for i, cluster := range rows.Cluster {
		key[i] = float64(cluster.Hash())
	}
	return sortedBy(rows, key)
}

// asGradient returns the same regression, given to the engine by its gradient alone.
func (ref reference) asGradient(rows bootpath.Rows) bootpath.Model {
	_, width := rows.Dims()
	loss := bootpath.Loss{Gradient: func(g, theta, x []float64, y float64) {
		var score [1]float64
		ref.gradient(score[:], []float64{theta[0] + floats.Dot(theta[1:], x)}, sample{x: []float64{1}, y: y})
		g[0] = score[0]
		floats.ScaleTo(g[1:], score[0], x)
	}}
	for j := range width + 1 {
		loss.Params = append(loss.Params, fmt.Sprint("x", j))
	}
	return loss
}

// withPositiveCounts keeps a small level of a Poisson model from being separated.
func withPositiveCounts(rows bootpath.Rows) bootpath.Rows {
	return withOutcome(rows, func(_ int, x []float64, y float64) float64 { return y + math.Ceil(floats.Sum(x[features:])) })
}

// A design is a table with the model to fit to it.
type design struct {
	name string
	ref  reference
	rows func() bootpath.Rows
	// byGradient gives the model to the engine by its gradient.
	byGradient bool
	most       gaps
}

// eachDesign runs test on each design, or with -short on the given number of them.
func eachDesign(t *testing.T, designs []design, short int, test func(*testing.T, design, bootpath.Model, bootpath.Rows)) {
	for _, d := range designs[:shortOr(short, len(designs))] {
		t.Run(d.name, func(t *testing.T) {
			model, rows := d.ref.model, d.rows()
			if d.byGradient {
				model = d.ref.asGradient(rows)
			}
			test(t, d, model, rows)
		})
	}
}
