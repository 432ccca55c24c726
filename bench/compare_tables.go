package bench

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
)

// This file holds the matches of whole fits.

// tableSizes cover narrow and wide tables of about equal bytes.
var tableSizes = []Table{{N: 4e6, D: 3}, {N: 1e6, D: 20}, {N: 2e5, D: 100}, {N: 1e5, D: 200}}

// A tableCache holds the rows of one table at a time, in memory and in a file for the peers.
type tableCache struct {
	path  string
	table Table
	rows  *tableRows
}

func (c *tableCache) load(t Table) (err error) {
	if c.rows == nil || c.table != t {
		c.rows = nil // so that two tables are never held
		if c.rows, err = t.generate(); err == nil {
			c.table, err = t, c.rows.write(c.path)
		}
	}
	return err
}

// ours returns the measure of Fit or a Stream on a table.
func (c *tableCache) ours(ctx context.Context, t Table, threads int, stream bool, clock func() float64) measure {
	return func() (float64, error) {
		if err := c.load(t); err != nil {
			return 0, err
		}
		seconds, err := c.rows.seconds(ctx, threads, stream, clock)
		return 1 / seconds, err
	}
}

func (t Table) String() string {
	text := fmt.Sprintf("%s, %d rows, d = %d", t.Model, t.N, t.D)
	if t.Clusters > 0 {
		text += fmt.Sprintf(", %d clusters", t.Clusters)
	}
	if t.Correlation > 0 {
		text += fmt.Sprintf(", correlation %g", t.Correlation)
	}
	return text
}

func (c Comparison) tableMatches(ctx context.Context, p peers) (matches []Match) {
	cache := &tableCache{path: filepath.Join(p.folder, "rows")}
	add := func(suite string, t Table, peer string, target float64, ours, theirs measure) {
		matches = append(matches, Match{Suite: suite, Work: t.String(), Peer: peer, Target: target, Fits: true, ours: ours, theirs: theirs})
	}
	againstNumPy := func(suite string, t Table, target float64, stream bool) {
		args := []string{cache.path, fmt.Sprint(t.D), t.Model}
		if t.Clusters > 0 {
			args = append(args, "clustered")
		}
		if c.Python != "" {
			add(suite, t, "NumPy by hand", target, cache.ours(ctx, t, 1, stream, cpuSeconds), p.script(ctx, "numpy_fit", args...))
		}
	}
	for _, t := range tableSizes {
		for _, t.Model = range []string{"linear", "logistic", "poisson"} {
			for _, t.Clusters = range []int{0, t.N / 10} {
				againstNumPy("fit", t, 1.5, false)
				againstNumPy("stream", t, 1, true)
				add("fit-threads", t, "one thread", 1.7, cache.ours(ctx, t, 2, false, wallSeconds), cache.ours(ctx, t, 1, false, wallSeconds))
			}
		}
	}
	// These have work that the peer does not do: telling collinear columns apart, and the leverage of large clusters.
	for _, size := range []Table{tableSizes[1], tableSizes[2]} {
		for _, t := range []Table{{Correlation: 0.95}, {Correlation: 0.95, Clusters: size.N / 10}, {Clusters: 2000}, {Clusters: 50}} {
			t.N, t.D = size.N, size.D
			for _, t.Model = range []string{"linear", "logistic"} {
				againstNumPy("fit-hard", t, 1.5, false)
			}
		}
	}
	if t := (Table{Model: "quantile", N: 1e6, D: 20}); c.Rscript != "" {
		add("conquer", t, "conquer", 3, cache.ours(ctx, t, 1, false, cpuSeconds), func() (float64, error) {
			return speedOf(exec.CommandContext(ctx, c.Rscript, filepath.Join(p.folder, "peers", "conquer_peer.R"), cache.path, fmt.Sprint(t.D)))
		})
	}
	for _, t := range []Table{{Model: "logistic", N: 1e6, D: 20}, {Model: "quantile", N: 2e5, D: 20}} {
		if c.Python != "" {
			add("statsmodels", t, "statsmodels", 2, cache.ours(ctx, t, 1, false, cpuSeconds),
				p.script(ctx, "statsmodels", "--model", t.Model, "--n", fmt.Sprint(t.N), "--d", fmt.Sprint(t.D)))
		}
	}
	return matches
}
