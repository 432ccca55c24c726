package bench

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/kernel"
)

// A Comparison times sgdboot and its peers in turn. Its tags are the flags of "bench compare".
type Comparison struct {
	Only    []string `help:"Suites to run, of c, nonconvex, batch, one-row, onehot, python, network, peak, avx2, go, threads, fit, stream, fit-threads, fit-hard, fixest, conquer and statsmodels (default: all that can)."`
	Rounds  int      `default:"3" help:"Alternating runs of each side; the medians count."`
	Seconds float64  `default:"0.3" help:"Length of a run."`
	CC      string   `default:"gcc" help:"C compiler."`
	Python  string   `help:"Python with numpy, scipy, numba, jax, statsmodels and vowpalwabbit. Without it, their suites are left out."`
	Rscript string   `help:"Rscript with conquer and fixest. Without it, their suites are left out."`
}

// A measure returns a speed: more is faster.
type measure func() (float64, error)

// A Match is one cell of a comparison.
type Match struct {
	Suite, Work, Peer string
	// Ours and Theirs are updates a second, or fits a second if Fits is set. Target is the ratio aimed for.
	Ours, Theirs, Target float64
	Fits                 bool
	ours, theirs         measure
}

// Run calls report as each match ends.
func (c Comparison) Run(ctx context.Context, report func(Match)) error {
	folder, err := os.MkdirTemp("", "sgdboot-peers")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(folder) }()
	if err := os.CopyFS(folder, peerSources); err != nil {
		return err
	}
	matches := slices.DeleteFunc(c.matches(ctx, peers{folder, c.CC, c.Python}), func(m Match) bool {
		return len(c.Only) > 0 && !slices.Contains(c.Only, m.Suite) || c.Python == "" && m.Suite == "python"
	})
	if len(matches) == 0 || c.Rounds < 1 {
		return fmt.Errorf("nothing to run in %d rounds of the suites %v on this machine", c.Rounds, c.Only)
	}
	for _, m := range matches {
		ours, theirs := make([]float64, c.Rounds), make([]float64, c.Rounds)
		for round := range c.Rounds {
			if ours[round], err = m.ours(); err == nil {
				theirs[round], err = m.theirs()
			}
			if err != nil {
				return err
			}
		}
		m.Ours, m.Theirs = median(ours), median(theirs)
		report(m)
	}
	return nil
}

func (l Load) speed() (float64, error) {
	rate, err := Throughput(l)
	return rate.UpdatesPerSecond, err
}

func (c Comparison) load(model string, d, batch int) Load {
	return Load{Model: model, D: d, Batch: batch, Paths: 511, Precision: 32, Threads: 1, Seconds: c.Seconds}
}

// grid returns the loads for linear and logistic at each size, in float32.
func (c Comparison) grid(dims []int, batches ...int) (loads []Load) {
	for _, model := range []string{"linear", "logistic"} {
		for _, d := range dims {
			for _, batch := range batches {
				loads = append(loads, c.load(model, d, batch))
			}
		}
	}
	return loads
}

func (c Comparison) matches(ctx context.Context, p peers) (matches []Match) {
	add := func(suite string, l Load, peer string, target float64, theirs measure) {
		work := fmt.Sprintf("%s, d = %d, batch %d, %d bits, %v", l.Model, l.D, l.Batch, l.Precision, l.Weights)
		matches = append(matches, Match{Suite: suite, Work: work, Peer: peer, Target: target, ours: l.speed, theirs: theirs})
	}
	best, native, usual := kernel.Available()[0], "-march=native", []int{10, 100}
	if best.Name() == "avx512" {
		native += " -mtune=icelake-server -mprefer-vector-width=512"
	}
	for _, precision := range []int{32, 64} {
		for _, law := range []kernel.Law{bootpath.TwoPoint, bootpath.Exponential} {
			for _, l := range c.grid(usual, 1, 16) {
				l.Precision, l.Weights, l.PerRow = precision, law, true
				add("c", l, "tuned C", 1, p.compiled(ctx, "c_peer.c", native, l.flags()...))
			}
		}
	}
	for _, model := range []string{"nonconvex", "mixture", "component"} {
		for _, d := range []int{5, 10, 25, 50, 100} {
			l := c.load(model, d, 1)
			// The peer calls the C library's vector exponential.
			add("nonconvex", l, "plain C", 1.1, p.compiled(ctx, "nonconvex_peer.c", native+" -lmvec", model, fmt.Sprint(d), fmt.Sprint(c.Seconds)))
		}
	}
	// These draw one multiplier for a step, as the paper does. The peer's products cost it the same either way.
	for _, l := range c.grid([]int{20, 100, 200}, 16, 64, 256) {
		add("batch", l, "tuned C", 2, p.compiled(ctx, "c_peer.c", native, l.flags()...))
	}
	for _, l := range c.grid([]int{20, 100, 200}, 1) {
		add("one-row", l, "tuned C", 1, p.compiled(ctx, "c_peer.c", native, l.flags()...))
	}
	for _, l := range c.grid(usual, 1) {
		for i, name := range []string{"jax", "numpy", "numba", "vw"} {
			add("python", l, name, []float64{2, 2, 1.7, 100}[i], p.script(ctx, name, l.flags()...))
		}
	}
	for _, model := range timedModels[:7] {
		for _, l := range c.grid([]int{25, 100}, 64)[:2] {
			l.Model, l.PerRow = model.name, true // so that every lane does every product
			add("peak", l, "multiply-add peak", 0.7, func() (float64, error) {
				peak, err := p.compiled(ctx, "peak.c", native)()
				return peak / float64(2*l.D), err
			})
		}
	}
	for _, l := range c.grid(usual, 1, 16) {
		if _, err := kernel.Open("avx2"); err == nil {
			l.Backend, l.PerRow = "avx2", true
			add("avx2", l, "tuned C for Haswell", 0.9, p.compiled(ctx, "c_peer.c", "-march=haswell", l.flags()...))
		}
	}
	for _, l := range c.grid(usual, 1, 16) {
		l.Backend, l.Precision, l.PerRow = "go", 64, true
		add("go", l, "gonum", 1.5, func() (float64, error) { return gonumThroughput(l) })
	}
	for _, l := range c.grid(usual, 1, 16) {
		l.Paths, l.PerRow = 1000, true // as in the rest of its table
		one := l
		l.Threads = 2
		add("threads", l, "one thread", 1.8, one.speed)
	}
	matches = append(matches, c.oneHotMatches(ctx, p, native)...)
	matches = append(matches, c.absorbedMatches(ctx, p)...)
	matches = append(matches, c.networkMatches(ctx, p)...)
	return append(matches, c.tableMatches(ctx, p)...)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
