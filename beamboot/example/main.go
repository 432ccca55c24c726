// Command example fits a clustered logistic model to simulated visits, on the runner that Beam's flags name.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/x/beamx"

	"github.com/sgdboot/sgdboot/beamboot"
	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

var job = beamboot.Define("visits", models.Logistic{}, 2, bootpath.Config{Names: []string{"treated", "pre"}})

func init() {
	register.Function2x0(simulate)
	register.Function1x1(show)
	register.Emitter1[beamboot.Row]()
}

// simulate stands in for reading one file: ten visits by each of a thousand users.
func simulate(file int, emit func(beamboot.Row)) {
	r := rand.New(rand.NewPCG(1, uint64(file)))
	for user := 1000 * file; user < 1000*(file+1); user++ {
		treated, habit := float64(user%2), r.NormFloat64()
		for range 10 {
			row := beamboot.Row{X: []float64{treated, r.NormFloat64()}, Cluster: strconv.Itoa(user)}
			if r.Float64() < 1/(1+math.Exp(1-0.3*treated-0.5*row.X[1]-habit)) {
				row.Y = 1
			}
			emit(row)
		}
	}
}

// show prints on the worker, which on Prism is this process.
func show(out beamboot.Output) error {
	res, err := job.Result(out)
	if err == nil {
		fmt.Println(res)
	}
	return err
}

func main() {
	flag.Parse()
	beam.Init()
	slog.SetLogLoggerLevel(slog.LevelWarn)
	pipeline, s := beam.NewPipelineWithRoot()
	files := beam.Reshuffle(s, beam.Create(s, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9))
	beam.ParDo0(s, show, job.Fit(s, beam.ParDo(s, simulate, files)))
	if err := beamx.Run(context.Background(), pipeline); err != nil {
		log.Fatal(err)
	}
}
