package bench

import (
	"errors"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

// panelSetting absorbs units of a few rows each, and periods. The column goes with both effects, and the errors' size with the column.
// With clusters, the column and the error each have a part that the cluster shares, and that neither factor absorbs.
func (s Study) panelSetting() (setting, error) {
	const units, periods, slope = 300, 20, 0.3
	if s.PerLevel < 2 || s.PerLevel > 100 || s.Ways < 0 || s.Ways > 2 || s.Stream || s.Method != "auto" {
		return setting{}, errors.New("a panel is a table for auto, with 2 to 100 rows a level and 0 to 2 ways of clusters")
	}
	set := setting{model: models.Linear{}, cfg: bootpath.Config{Paths: studyPaths}, columns: 1, rows: units * s.PerLevel, truth: []float64{slope}, judged: []int{0}}
	isPoisson := s.Model == "panel-poisson"
	if isPoisson {
		set.model = models.Poisson{}
	}
	layout, unit, period := rand.New(rand.NewPCG(1, 1)), make([]int32, set.rows), make([]int32, set.rows)
	// The first way holds whole units, and the second cuts across them.
	const firstClusters, secondClusters = 60, 40
	ways := [2][]int{}
	for i := range unit {
		unit[i], period[i] = int32(i/s.PerLevel), int32(layout.IntN(periods))
		ways[0], ways[1] = append(ways[0], int(unit[i])%firstClusters), append(ways[1], layout.IntN(secondClusters))
	}
	set.factors = []bootpath.Factor{{Level: unit}, {Level: period}}
	set.draw = func(r *rand.Rand, x *mat.Dense, rows *bootpath.Rows, _ *bootpath.Config) {
		var effects [units + periods]float64
		var trends [firstClusters][2]float64
		var shocks [secondClusters][2]float64
		fillNormal(r, effects[:], 0.5)
		for k := range firstClusters {
			fillNormal(r, trends[k][:], float64(min(s.Ways, 1)))
			fillNormal(r, shocks[k%secondClusters][:], float64(s.Ways/2)/2)
		}
		rows.Cluster, rows.SecondCluster = nil, nil
		for i := range rows.Y {
			effect, time := effects[unit[i]]+effects[units+period[i]], float64(i%s.PerLevel)/float64(s.PerLevel-1)*2-1
			trend, shock := trends[ways[0][i]], shocks[ways[1][i]]
			value := effect + time*trend[0] + shock[0] + r.NormFloat64()
			noise := time*trend[1] + shock[1] + r.NormFloat64()*math.Exp(value/5)
			if x.Set(i, 0, value); isPoisson {
				rows.Y[i] = countOutcome(r, effect+slope*value+(time*trend[1]+r.NormFloat64())/4)
			} else {
				rows.Y[i] = effect + slope*value + noise
			}
			if s.Ways > 0 {
				rows.Cluster = append(rows.Cluster, bootpath.Key(ways[0][i]))
			}
			if s.Ways > 1 {
				rows.SecondCluster = append(rows.SecondCluster, bootpath.Key(ways[1][i]))
			}
		}
	}
	return set, nil
}
