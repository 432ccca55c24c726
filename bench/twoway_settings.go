package bench

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

// twoWay scatters rows over 50 firms and 20 years. With shocks, the firm, the year and the
// row each give a third of the variance of the first column, and of the error.
func twoWay(slopes []float64, shocks bool) setting {
	const firms, years = 50, 20
	set := regression(models.Linear{}, 1, slopes, nil)
	set.draw = func(r *rand.Rand, x *mat.Dense, rows *bootpath.Rows, _ *bootpath.Config) {
		var column, shock [firms + years]float64
		if shocks {
			fillNormal(r, column[:], 1)
			fillNormal(r, shock[:], 1)
		}
		rows.Cluster, rows.SecondCluster = rows.Cluster[:0], rows.SecondCluster[:0]
		for i := range rows.Y {
			firm, year, row := r.IntN(firms), firms+r.IntN(years), x.RawRowView(i)
			fillNormal(r, row, 1)
			row[0] += column[firm] + column[year]
			rows.Y[i] = normalOutcome(r, 1+floats.Dot(row, slopes)+shock[firm]+shock[year])
			rows.Cluster, rows.SecondCluster = append(rows.Cluster, bootpath.Key(firm)), append(rows.SecondCluster, bootpath.Key(year))
		}
	}
	return set
}
