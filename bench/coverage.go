package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
)

// A Study describes repeated fits to simulated rows. Its tags are the flags of "bench coverage".
type Study struct {
	Model     string     `required:"" help:"gmm or logistic (the paper's), or median, quantile90, huber, component, dose, instruments, td, heteroskedastic, t3, rare, overdispersed, collinear, correlated, clusters, two-way, two-way-calm, few-treated, wide, panel, panel-poisson, or drifting- and one of conversion, users, count, huber, p95, median and slope."`
	Method    string     `default:"auto" enum:"paper,tuned,auto" help:"paper (its own steps), tuned (self-tuned paths) or auto."`
	Reps      int        `default:"2000" help:"Runs."`
	D         int        `default:"5" help:"Dimension of gmm."`
	Signal    float64    `default:"1" help:"Length of gmm's mean."`
	Lambda    float64    `help:"Penalty of logistic."`
	Toeplitz  float64    `help:"Correlation of neighbouring columns, in logistic and correlated."`
	PerLevel  int        `default:"2" help:"Rows of each unit in panel and panel-poisson."`
	Ways      int        `help:"Ways of clusters in those two: 0, 1 or 2."`
	Weights   kernel.Law `default:"two-point" help:"two-point, uniform, exponential or poisson."`
	BurnIn    bool       `help:"With paper, leave the first tenth of the steps out of the averages."`
	Stream    bool       `help:"With auto, use a Stream with a short warm-up in place of Fit."`
	Precision int        `help:"32 or 64."`
	Seed      uint64     `help:"Selects the rows and the multipliers."`
}

// A Score is how often 95% intervals held the truth, and their mean width.
type Score struct {
	Coverage float64 `json:"coverage"`
	Width    float64 `json:"width"`
}

// Coverage is the outcome of a Study.
type Coverage struct {
	Normal   Score `json:"normal"`
	Quantile Score `json:"quantile"`
	// Simultaneous counts a run only if every coefficient is held.
	Simultaneous Score `json:"simultaneous"`
	// Oracle uses the true asymptotic variance, in the paper's settings.
	Oracle Score `json:"oracle,omitzero"`
	// Refused is the number of runs that ended in an error. They count as misses.
	Refused int    `json:"refused,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

// A setting is a population.
type setting struct {
	model bootpath.Model
	cfg   bootpath.Config
	// columns and rows are those of X. A stream's warm-up is warmup rows.
	columns, rows, warmup int
	// draw fills rows, and may set the start.
	draw func(r *rand.Rand, x *mat.Dense, rows *bootpath.Rows, cfg *bootpath.Config)

	// factors, if not nil, are absorbed.
	factors []bootpath.Factor

	truth    []float64
	mirrored bool  // the target is whichever of truth and -truth is nearer
	judged   []int // the coefficients whose intervals count
	oracle   float64
}

const (
	level = 0.95
	z95   = 1.959963984540054
)

// Run carries out the study on all cores. done, if not nil, is called after each run, from any goroutine.
func (s Study) Run(ctx context.Context, done func()) (Coverage, error) {
	set, err := s.prepare()
	if err != nil {
		return Coverage{}, err
	}
	runs := newRuns(s.Reps)
	s.eachRun(ctx, &set, func(rep int, rows bootpath.Rows, cfg bootpath.Config) {
		res, err := s.fit(ctx, &set, rows, cfg)
		if runs.record(rep, &set, res, err); done != nil {
			done()
		}
	})
	return runs.coverage(ctx)
}

// prepare checks the study, and returns its population with the study's own settings.
func (s Study) prepare() (setting, error) {
	set, err := s.setting()
	if err == nil && (s.Reps < 1 || s.Reps > 1e7) {
		err = fmt.Errorf("reps is %d, and must lie between 1 and 10 million", s.Reps)
	}
	if s.Method == "tuned" {
		set.cfg.Engine = bootpath.SGDEngine
	}
	set.cfg.Threads, set.cfg.Multiplier, set.cfg.Precision = 1, s.Weights, s.Precision
	return set, err
}

// eachRun draws the rows of every run, and visits them on all cores.
func (s Study) eachRun(ctx context.Context, set *setting, visit func(rep int, rows bootpath.Rows, cfg bootpath.Config)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			x := mat.NewDense(set.rows, set.columns, nil)
			rows := bootpath.Rows{X: x, Y: make([]float64, set.rows)}
			for rep := next.Add(1) - 1; rep < int64(s.Reps) && ctx.Err() == nil; rep = next.Add(1) - 1 {
				r, cfg := rand.New(rand.NewPCG(s.Seed, uint64(rep)*0x9e3779b97f4a7c15)), set.cfg
				cfg.Seed = r.Uint64()
				set.draw(r, x, &rows, &cfg)
				visit(int(rep), rows, cfg)
			}
		})
	}
	workers.Wait()
}

// studyRuns holds the outcome of each run of a study.
type studyRuns struct {
	scores [][4]Score
	errs   []error
}

func newRuns(reps int) studyRuns { return studyRuns{make([][4]Score, reps), make([]error, reps)} }

func (r studyRuns) record(rep int, set *setting, res *bootpath.Result, err error) {
	if r.errs[rep] = err; err == nil {
		r.scores[rep], r.errs[rep] = set.judge(res)
	}
}

func (r studyRuns) coverage(ctx context.Context) (Coverage, error) {
	if errors.Is(r.errs[0], bootpath.ErrConfig) {
		return Coverage{}, r.errs[0]
	}
	return summarise(r.scores, r.errs), ctx.Err()
}

func (s Study) fit(ctx context.Context, set *setting, rows bootpath.Rows, cfg bootpath.Config) (*bootpath.Result, error) {
	if set.factors != nil {
		fit, err := bootpath.FitAbsorbed(ctx, set.model, rows, set.factors, cfg)
		if err != nil {
			return nil, err
		}
		return fit.Result, nil
	}
	if !s.Stream {
		return bootpath.Fit(ctx, set.model, rows, cfg)
	}
	cfg.Warmup = set.warmup
	return streamed(set.model, rows, cfg)
}

func (set *setting) judge(res *bootpath.Result) (scores [4]Score, err error) {
	sign := 1.0
	if set.mirrored && floats.Dot(res.Estimate, set.truth) < 0 {
		sign = -1
	}
	holds := func(c bootpath.Interval, j int) float64 {
		if c.Lower <= sign*set.truth[j] && sign*set.truth[j] <= c.Upper {
			return 1
		}
		return 0
	}
	share, unit := 1/float64(len(set.judged)), make([]float64, len(set.truth))
	for _, j := range set.judged {
		clear(unit)
		unit[j] = 1
		for m, method := range []bootpath.Method{bootpath.Normal, bootpath.Quantile} {
			c, err := res.Interval(unit, method, level)
			if err != nil {
				return [4]Score{}, err
			}
			scores[m].Coverage += share * holds(c, j)
			scores[m].Width += share * (c.Upper - c.Lower)
		}
	}
	all, err := res.Intervals(bootpath.Simultaneous, level)
	if err != nil {
		return [4]Score{}, err
	}
	first := set.judged[0]
	scores[2] = Score{1, all[first].Upper - all[first].Lower}
	for j, c := range all {
		scores[2].Coverage *= holds(c, j)
	}
	if half := z95 * set.oracle; half > 0 {
		scores[3] = Score{holds(bootpath.Interval{Lower: res.Estimate[first] - half, Upper: res.Estimate[first] + half}, first), 2 * half}
	}
	return scores, nil
}

func summarise(runs [][4]Score, errs []error) (c Coverage) {
	for _, err := range errs {
		if err != nil {
			c.Refused, c.Reason = c.Refused+1, err.Error()
		}
	}
	for m, score := range []*Score{&c.Normal, &c.Quantile, &c.Simultaneous, &c.Oracle} {
		for _, run := range runs {
			score.Coverage += run[m].Coverage
			score.Width += run[m].Width / float64(max(1, len(runs)-c.Refused))
		}
		score.Coverage = math.Round(1e5*score.Coverage/float64(len(runs))) / 1e5
	}
	return c
}
