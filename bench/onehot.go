package bench

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/models"
)

// One-hot rows are those of peers/sparse_rows_peer.c: one level of each factor, by Zipf's law.
const (
	oneHot                      = "onehot"
	oneHotFactors, oneHotLevels = 10, 2000
	oneHotRows, oneHotPaths     = 1 << 18, 255
)

// startOneHot returns a runner that has been through its pool once, and so has seen its columns.
func (l Load) startOneHot() (r *runner, err error) {
	cfg := bootpath.Config{NoIntercept: true, Paths: l.Paths, Batch: l.Batch, Precision: l.Precision, Multiplier: l.Weights, Threads: l.Threads, Backend: l.Backend}
	if l.Method == "paper" {
		cfg.Manual = &bootpath.SGD{C: stepC, Alpha: 0.51}
	}
	const columns, eventRate = oneHotFactors * oneHotLevels, 0.3
	r = new(runner)
	if r.stream, err = bootpath.NewStream(models.Logistic{}, columns, cfg); err != nil {
		return nil, err
	}
	random := rand.New(rand.NewPCG(1, 1))
	for err == nil && len(r.parts) < oneHotRows/partRows {
		x, y := &bootpath.Sparse{Columns: columns, Starts: []int{0}}, make([]float64, partRows)
		for i := range y {
			for factor := range oneHotFactors {
				x.Indices = append(x.Indices, int32(factor*oneHotLevels+int(math.Pow(oneHotLevels+1, random.Float64()))-1))
			}
			if x.Starts = append(x.Starts, len(x.Indices)); random.Float64() < eventRate {
				y[i] = 1
			}
		}
		r.parts = append(r.parts, bootpath.Rows{X: x, Y: y})
		err = r.feed()
	}
	return r, err
}

// oneHotMatches sets the paper's steps beside the peers, which take the same, and then self-tuned paths.
func (c Comparison) oneHotMatches(ctx context.Context, p peers, native string) (matches []Match) {
	seconds := fmt.Sprint(c.Seconds)
	for _, method := range []string{"paper", "tuned"} {
		l := Load{Model: oneHot, Method: method, Paths: oneHotPaths, Threads: 1, Seconds: c.Seconds}
		m := Match{Suite: oneHot, Work: "one-hot logistic, " + method + " steps", ours: l.speed}
		m.Peer, m.Target, m.theirs = "plain C", 1.5, p.compiled(ctx, "sparse_rows_peer.c", native+" -lmvec", seconds)
		if matches = append(matches, m); c.Python != "" {
			m.Peer, m.Target, m.theirs = "vw", 24, p.script(ctx, "vw_onehot", seconds)
			matches = append(matches, m)
		}
	}
	return matches
}
