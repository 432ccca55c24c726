package bench

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
)

// A Load describes a stream to time. Its tags are the flags of "bench throughput".
type Load struct {
	Model     string     `default:"linear" help:"linear, logistic, poisson, quantile, huber, mixture, component, ridge, nonconvex, or onehot, whose sparse rows ignore --d."`
	D         int        `default:"10" help:"Columns."`
	Paths     int        `default:"511" help:"Bootstrap paths, beside the main one."`
	Batch     int        `help:"Rows in a step of the paper's method (default: 1)."`
	PerRow    bool       `help:"Draw a multiplier for each row of a step. The paper draws one for the step."`
	Precision int        `help:"32 or 64 (default: 32, or automatic mode's choice)."`
	Weights   kernel.Law `default:"two-point" help:"two-point, uniform, exponential or poisson."`
	Seconds   float64    `default:"1" help:"Time to run for."`
	Threads   int        `default:"1" help:"Goroutines."`
	Backend   string     `help:"avx512, avx2, neon or go."`
	Method    string     `default:"paper" enum:"paper,tuned,auto" help:"paper (given steps), tuned (self-tuned paths) or auto."`
}

// A Rate is a measured throughput.
type Rate struct {
	// An update is one row applied to one path of the SGD engine. Automatic mode makes none.
	UpdatesPerSecond float64 `json:"updates_per_second,omitempty"`
	RowsPerSecond    float64 `json:"rows_per_second"`
	// Check is the standard error of coefficient 0 over its theoretical value, for
	// the linear and logistic models. It is near 1 if the paths did their work.
	Check   float64 `json:"check,omitempty"`
	Backend string  `json:"backend"`
}

const (
	poolRows         = 16384
	stepC, stepAlpha = 0.5, 0.6
)

// A runner feeds a stream from a pool of rows, over and over.
type runner struct {
	problem
	stream *bootpath.Stream
	parts  []bootpath.Rows
	calls  int
}

func (l Load) start() (*runner, error) {
	if l.Model == oneHot {
		return l.startOneHot()
	}
	p, err := newProblem(l.Model, poolRows, l.D)
	if err != nil {
		return nil, err
	}
	cfg := bootpath.Config{NoIntercept: true, Paths: l.Paths, Batch: l.Batch, Precision: l.Precision,
		Multiplier: l.Weights, Threads: l.Threads, Backend: l.Backend, Start: p.truth}
	if l.Method == "tuned" {
		cfg.Engine = bootpath.SGDEngine
	} else if l.Method != "auto" {
		cfg.Manual = &bootpath.SGD{C: stepC, Alpha: stepAlpha, PerRow: l.PerRow}
		if p.outcome == nil || l.Model == "poisson" {
			cfg.Manual.C /= 10
		}
	}
	r := &runner{problem: p}
	if r.stream, err = bootpath.NewStream(p.model, l.D, cfg); err != nil {
		return nil, err
	}
	for from := 0; from < poolRows; from += partRows {
		r.parts = append(r.parts, p.rows(from, from+partRows))
	}
	// Leave out the first allocations and, in automatic mode, the warm-up.
	for warm := partRows; err == nil && (r.calls < 4 || l.Method == "auto" && warm <= max(1<<17, 400*l.D)); warm += partRows {
		err = r.feed()
	}
	return r, err
}

const partRows = 1024

func (r *runner) feed() error {
	r.calls++
	return r.stream.Update(r.parts[(r.calls-1)%len(r.parts)])
}

// Throughput times a stream from float64 rows, with their checking and the drawing of multipliers.
func Throughput(l Load) (Rate, error) {
	r, err := l.start()
	if err != nil {
		return Rate{}, err
	}
	clock := clockFor(l.Threads)
	first, start := r.calls, clock()
	for began := wallSeconds(); r.calls == first || wallSeconds()-began < l.Seconds; {
		if err := r.feed(); err != nil {
			return Rate{}, err
		}
	}
	elapsed := clock() - start
	res, err := r.stream.Result()
	if err != nil {
		return Rate{}, err
	}
	rate := Rate{RowsPerSecond: math.Round(float64(r.calls-first) * partRows / elapsed), Backend: res.Backend}
	if res.Engine == bootpath.SGDEngine {
		rate.UpdatesPerSecond = rate.RowsPerSecond * float64(res.Paths+1)
	}
	if (l.Model == "linear" || l.Model == "logistic") && l.Method != "tuned" {
		rate.Check = math.Round(1e3*res.SE[0]/r.theoreticalError(l, res.N)) / 1e3
	}
	return rate, nil
}

// theoreticalError is that of coefficient 0 after n rows, linearised at the
// truth. In manual mode the asymptotic value is too far off to use.
func (p *problem) theoreticalError(l Load, n int64) float64 {
	batch := max(1, l.Batch)
	curvature, noise := 0.0, make([]float64, poolRows)
	for i := range noise {
		row := p.x.RawRowView(i)
		mean, slope := floats.Dot(row, p.truth), 1.0
		if l.Model == "logistic" {
			mean = sigmoid(mean)
			slope = mean * (1 - mean)
		}
		curvature += slope * row[0] * row[0] / poolRows
		noise[i] = (p.y[i] - mean) * row[0]
	}
	if l.Method == "auto" {
		return math.Sqrt(floats.Dot(noise, noise)/poolRows/float64(n)) / curvature
	}
	// reach is how much of a step's noise all the later iterates hold.
	steps, reach, variance := n/int64(batch), 1.0, 0.0
	for k := steps; k > 0; k-- {
		gamma := stepC * math.Exp(-stepAlpha*math.Log(float64(k)))
		effect := gamma * reach / float64(batch)
		var sum, squares float64
		for row := (k - 1) * int64(batch); row < k*int64(batch); row++ {
			sum, squares = sum+noise[row%poolRows], squares+noise[row%poolRows]*noise[row%poolRows]
		}
		if !l.PerRow {
			squares = sum * sum
		}
		variance += effect * effect * squares
		reach = 1 + (1-gamma*curvature)*reach
	}
	return math.Sqrt(variance) / float64(steps)
}
