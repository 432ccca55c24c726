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
	n := newNetwork(backend, s, s.start(r), 1)
	x, y := s.draw(r, poolRows)
	feed := func() {
		from := n.steps * s.Batch % poolRows
		n.train(x.Slice(from, from+partRows), y[from:from+partRows])
	}
	feed() // to leave out the first touch of the memory
	first, start := n.steps, cpuSeconds()
	for n.steps == first || cpuSeconds()-start < seconds {
		feed()
	}
	return float64((n.steps-first)*s.Batch) * networkLanes / (cpuSeconds() - start), nil
}
