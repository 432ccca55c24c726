package bootpath_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

// trial simulates an experiment. The log odds of a purchase are -1 + 0.5 treated + 0.8 history.
func trial(n int, seed uint64) bootpath.Rows {
	r := rand.New(rand.NewPCG(seed, 0))
	x, y := mat.NewDense(n, 2, nil), make([]float64, n)
	for i := range n {
		treated, history := float64(i%2), r.NormFloat64()
		x.SetRow(i, []float64{treated, history})
		if r.Float64() < 1/(1+math.Exp(1-0.5*treated-0.8*history)) {
			y[i] = 1
		}
	}
	return bootpath.Rows{X: x, Y: y}
}

// show prints 95% intervals. Printing res itself gives a fuller table.
func show(res *bootpath.Result, err error) {
	if err != nil {
		log.Fatal(err)
	}
	intervals, err := res.Intervals(bootpath.Normal, 0.95)
	if err != nil {
		log.Fatal(err)
	}
	for j, c := range intervals {
		fmt.Printf("%s: %.2f, from %.2f to %.2f\n", res.Names[j], c.Estimate, c.Lower, c.Upper)
	}
}

func ExampleFit() {
	cfg := bootpath.Config{Names: []string{"treated", "history"}}
	show(bootpath.Fit(context.Background(), models.Logistic{}, trial(2000, 1), cfg))
	// Output:
	// (Intercept): -0.99, from -1.14 to -0.84
	// treated: 0.55, from 0.36 to 0.75
	// history: 0.74, from 0.63 to 0.86
}

// Setting Manual runs the paper's procedure as written: one pass from a given
// start, with a mini-batch of 5 and steps of C n^-Alpha.
func ExampleFit_paper() {
	r := rand.New(rand.NewPCG(1, 0))
	x := mat.NewDense(5000, 2, nil)
	for i := range 5000 {
		x.SetRow(i, []float64{float64(4*r.IntN(2)-2) + r.NormFloat64(), r.NormFloat64()})
	}
	cfg := bootpath.Config{Paths: 500, Batch: 5, Multiplier: bootpath.Exponential, Start: []float64{-3, 1},
		Manual: &bootpath.SGD{C: 0.5, Alpha: 47.0 / 92, Radius: 1}}
	// The means are ±(2, 0), and this start leads to the negative one.
	show(bootpath.Fit(context.Background(), models.Mixture{Disturbance: 0.1}, bootpath.Rows{X: x}, cfg))
	// Output:
	// x1: -2.01, from -2.04 to -1.98
	// x2: 0.01, from -0.02 to 0.04
}

func ExampleStream() {
	s, err := bootpath.NewStream(models.Logistic{}, 2, bootpath.Config{Names: []string{"treated", "history"}})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := s.Result(); errors.Is(err, bootpath.ErrTooFewRows) {
		fmt.Println("no answer yet")
	}

	// Any number of goroutines may add rows while others ask for results.
	visits := trial(2000, 2)
	for i, bought := range visits.Y {
		user := fmt.Sprint("user-", i%500)
		if err := s.Add(bootpath.Row{X: mat.Row(nil, i, visits.X), Y: bought, Cluster: bootpath.Key(user)}); err != nil {
			log.Fatal(err)
		}
	}
	show(s.Result())
	// Output:
	// no answer yet
	// (Intercept): -1.00, from -1.15 to -0.85
	// treated: 0.66, from 0.45 to 0.87
	// history: 0.76, from 0.65 to 0.87
}

func ExampleResult_IntervalOf() {
	res, err := bootpath.Fit(context.Background(), models.Logistic{}, trial(2000, 1), bootpath.Config{})
	if err != nil {
		log.Fatal(err)
	}
	// The lift is how much treatment raises the chance of a purchase, for an average history.
	lift, err := res.IntervalOf(func(theta []float64) float64 {
		return (1+math.Exp(-theta[0]))/(1+math.Exp(-theta[0]-theta[1])) - 1
	}, 0.95)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("lift: %.0f%%, from %.0f%% to %.0f%%\n", 100*lift.Estimate, 100*lift.Lower, 100*lift.Upper)
	// Output:
	// lift: 45%, from 26% to 66%
}

func ExampleWarmStart() {
	ctx := context.Background()
	shards := []bootpath.Rows{trial(1000, 1), trial(300, 2), trial(700, 3)}

	// Each shard could be on its own machine: warm starts and summaries have stored forms.
	summarize := func(w *bootpath.WarmStart) *bootpath.Summary {
		var all bootpath.Summary
		for id, shard := range shards {
			s, err := w.Summarize(ctx, uint64(id), shard)
			if err == nil {
				err = all.Merge(s)
			}
			if err != nil {
				log.Fatal(err)
			}
		}
		return &all
	}

	// These rows are in no order, so one shard will do as the sample.
	w, err := bootpath.NewWarmStart(ctx, models.Logistic{}, shards[0], bootpath.Config{Names: []string{"treated", "history"}})
	for err == nil && !w.Polished() {
		w, err = w.Polish(summarize(w))
	}
	if err != nil {
		log.Fatal(err)
	}
	show(w.Result(summarize(w)))
	// Output:
	// (Intercept): -1.02, from -1.17 to -0.86
	// treated: 0.51, from 0.31 to 0.71
	// history: 0.82, from 0.71 to 0.93
}
