package bench

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

// A Panel describes workers who sometimes leave their home firm, clustered by worker. Its tags are the flags of "bench absorbed".
type Panel struct {
	Rows    int     `default:"1000000" help:"Rows. There is a worker for every 10, and a firm for every 100."`
	D       int     `default:"10" help:"Columns."`
	Away    float64 `default:"1" help:"Share of the rows that are at a random firm."`
	Third   int     `help:"Levels of a third factor."`
	Poisson bool    `help:"Fit counts."`
	Effects bool    `help:"Also give every effect an interval."`
}

func (p Panel) draw() (rows bootpath.Rows, factors []bootpath.Factor) {
	r, x := rand.New(rand.NewPCG(1, 1)), mat.NewDense(p.Rows, p.D, nil)
	rows = bootpath.Rows{X: x, Y: make([]float64, p.Rows), Cluster: make([]bootpath.ClusterKey, p.Rows)}
	for k, levels := range []int{p.Rows / 10, p.Rows / 100, p.Third} {
		f, effects := bootpath.Factor{Level: make([]int32, p.Rows)}, make([]float64, levels)
		fillNormal(r, effects, 0.5)
		for i := 0; i < p.Rows && levels > 0; i++ {
			if f.Level[i] = int32(r.IntN(levels)); k == 1 && r.Float64() >= p.Away {
				f.Level[i] = factors[0].Level[i] % int32(levels)
			}
			rows.Y[i] += effects[f.Level[i]]
		}
		if levels > 0 {
			factors = append(factors, f)
		}
	}
	for i, u := range rows.Y {
		fillNormal(r, x.RawRowView(i), 1)
		outcome := normalOutcome
		if p.Poisson {
			outcome = countOutcome
		}
		rows.Y[i], rows.Cluster[i] = outcome(r, u+floats.Sum(x.RawRowView(i))/10), bootpath.Key(factors[0].Level[i])
	}
	return rows, factors
}

// Time returns the CPU seconds of a fit with its standard errors.
func (p Panel) Time(ctx context.Context) (float64, error) {
	if p.Rows < 1000 || p.D < 1 || p.Rows > (1<<29)/p.D || p.Third < 0 || p.Third > p.Rows {
		return 0, fmt.Errorf("%d rows of %d columns, or %d levels, are too few or too many", p.Rows, p.D, p.Third)
	}
	rows, factors := p.draw()
	var model bootpath.Model = models.Linear{}
	if p.Poisson {
		model = models.Poisson{}
	}
	start := cpuSeconds()
	fit, err := bootpath.FitAbsorbed(ctx, model, rows, factors, bootpath.Config{Threads: 1})
	if err == nil && p.Effects {
		_, err = fit.Effects(ctx)
	}
	return cpuSeconds() - start, err
}

func (c Comparison) absorbedMatches(ctx context.Context, p peers) (matches []Match) {
	if c.Rscript == "" {
		return nil
	}
	for i, panel := range []Panel{{Away: 1}, {Away: 0.05}, {Away: 1, Third: 1000}, {Away: 1, Poisson: true}} {
		panel.Rows, panel.D = 1_000_000, 10
		work := fmt.Sprintf("%g away, third factor of %d, Poisson %v", panel.Away, panel.Third, panel.Poisson)
		matches = append(matches, Match{Suite: "fixest", Work: work, Peer: "fixest", Target: []float64{4, 10, 2, 2}[i], Fits: true,
			ours: func() (float64, error) {
				seconds, err := panel.Time(ctx)
				return 1 / seconds, err
			},
			theirs: func() (float64, error) {
				file := filepath.Join(p.folder, "panel")
				factors, err := panel.write(file)
				if err != nil {
					return 0, err
				}
				return speedOf(exec.CommandContext(ctx, c.Rscript, filepath.Join(p.folder, "peers", "fixest_peer.R"), file, fmt.Sprint(factors), fmt.Sprint(panel.D), fmt.Sprint(panel.Poisson)))
			}})
	}
	return matches
}

// write stores float64 rows of the outcome, the levels and the columns, and returns the number of factors.
func (p Panel) write(file string) (int, error) {
	rows, factors := p.draw()
	var cells []float64
	for i, y := range rows.Y {
		cells = append(cells, y)
		for _, f := range factors {
			cells = append(cells, float64(f.Level[i]))
		}
		cells = append(cells, mat.Row(nil, i, rows.X)...)
	}
	data, err := binary.Append(nil, binary.NativeEndian, cells)
	if err != nil {
		return 0, err
	}
	return len(factors), os.WriteFile(file, data, 0o600)
}
