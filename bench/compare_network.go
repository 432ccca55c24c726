package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/sgdboot/sgdboot/kernel"
)

// timedNetworks have one or two hidden layers, and take short or long steps.
var timedNetworks = []networkShape{{2, []int{16}, 1, false}, {2, []int{16}, 16, false}, {8, []int{16, 16}, 16, false}, {8, []int{32, 32}, 64, false}}

func (c Comparison) networkMatches(ctx context.Context, p peers) (matches []Match) {
	if c.Python == "" {
		return nil
	}
	for _, s := range timedNetworks {
		hidden := strings.Trim(fmt.Sprint(s.Hidden), "[]")
		flags := fmt.Sprintf("--inputs %d --hidden %s --batch %d --lanes %d --seconds %g", s.Inputs, hidden, s.Batch, networkLanes, c.Seconds)
		matches = append(matches, Match{Suite: "network", Work: fmt.Sprintf("layers %v, batch %d", s.widths(), s.Batch), Peer: "jax", Target: 2,
			ours: func() (float64, error) { return s.speed(c.Seconds) }, theirs: p.script(ctx, "network", strings.Fields(flags)...)})
	}
	return matches
}

// speed returns the rows times lanes that training takes in a CPU second, with the drawing of multipliers.
func (s networkShape) speed(seconds float64) (float64, error) {
	backend, err := kernel.Open("")
	if err != nil {
		return 0, err
	}
	r := rand.New(rand.NewPCG(1, 1))
	// Each tile of lanes takes many steps in turn, so that its layers stay in the cache.
	// A step of one row is small enough as it is, and needs all the lanes to spread the cost of its calls.
	width := kernel.Tile
	if s.Batch == 1 {
		width = networkLanes
	}
	var panels []*network
	for lane, start := 0, s.start(r); lane < networkLanes; lane += width {
		panels = append(panels, newNetwork(backend, s, start, 1, lane, lane+width))
	}
	x, y := s.draw(r, poolRows)
	feed := func(part int) {
		from := part * partRows % poolRows
		for _, n := range panels {
			n.train(x.Slice(from, from+partRows), y[from:from+partRows])
		}
	}
	feed(0) // to leave out the first touch of the memory
	parts, start := 0, cpuSeconds()
	for ; parts == 0 || cpuSeconds()-start < seconds; parts++ {
		feed(parts + 1)
	}
	return float64(parts) * partRows * networkLanes / (cpuSeconds() - start), nil
}
