package bootpath_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

// eachFastMethod visits settings that reach each way in which the engine takes its steps.
// rows gives the reference's rows, with columns of noise up to the setting's width.
func eachFastMethod(t *testing.T, test func(t *testing.T, ref reference, rows func(n int) bootpath.Rows, cfg bootpath.Config)) {
	for _, c := range []struct {
		name         string
		ref          reference
		width, batch int
		law          kernel.Law
	}{
		{"one pass", bumped, 30, 1, bootpath.TwoPoint},
		{"one pass in pairs", component, 9, 1, bootpath.Exponential},
		{"shrinking ahead", mixture, 33, 1, bootpath.TwoPoint},
		{"shrinking ahead", component, 35, 1, bootpath.Uniform},
		{"live lanes", logistic, 9, 16, bootpath.TwoPoint},
		{"cross products of live lanes", linear, 17, 32, bootpath.TwoPoint},
		{"cross products", linear, 4, 9, bootpath.Poisson},
	} {
		cfg := manualConfig(c.ref)
		cfg.Start = append(append([]float64{}, cfg.Start...), make([]float64, c.width-features)...)
		cfg.Batch, cfg.Multiplier, cfg.Manual.BurnIn = c.batch, c.law, 1
		t.Run(fmt.Sprint(c.name, "/", c.ref.name), func(t *testing.T) {
			test(t, c.ref, func(n int) bootpath.Rows {
				rows, r := c.ref.rows(n, extras{weights: true}), rand.New(rand.NewPCG(3, 4))
				for range c.width - features {
					rows = withColumn(rows, func(int, []float64) float64 { return 0.5 * r.NormFloat64() })
				}
				return rows
			}, cfg)
		})
	}
}

func TestFastMethodsMatchOracle(t *testing.T) {
	eachFastMethod(t, func(t *testing.T, ref reference, rows func(int) bootpath.Rows, cfg bootpath.Config) {
		cfg.Paths = 20
		followOracle(t, ref, rows(35+cfg.Batch), cfg, 1)
		skipIfShort(t)
		// These go past the first move of the anchor.
		cfg.Paths = 9
		for _, cfg.Precision = range []int{64, 32} {
			followOracle(t, ref, rows(2100), cfg, 1111)
		}
	})
}

func TestFastMethodsKeepTheirBitsAndAllocateNothing(t *testing.T) {
	eachFastMethod(t, func(t *testing.T, ref reference, rowsOf func(int) bootpath.Rows, cfg bootpath.Config) {
		const n, stop = 1100, 301
		rows := rowsOf(n)
		_, width := rows.Dims()
		// With three threads the panels have other widths, and the lanes other neighbours.
		cfg.Paths, cfg.Precision = shortOr(130, 300), 32
		eachBackend(t, cfg, func(t *testing.T, cfg bootpath.Config) {
			whole := testkit.Must(bootpath.NewStream(ref.model, width, cfg))
			noError(t, whole.Update(rows))
			cfg.Threads = 3
			first, resumed := testkit.Must(bootpath.NewStream(ref.model, width, cfg)), testkit.Must(bootpath.NewStream(ref.model, width, cfg))
			noError(t, first.Update(span(rows, 0, stop)))
			noError(t, resumed.UnmarshalBinary(checkpointOf(t, first)))
			noError(t, resumed.Update(span(rows, stop, n)))
			wantSameBits(t, resultOf(t, resumed), resultOf(t, whole))

			// Each run takes a block, and the last ends before the anchor first moves. The
			// mean is rounded down, which leaves room for a stray allocation of the runtime's.
			more := span(rows, 0, 256)
			if allocations := testing.AllocsPerRun(2, func() { noError(t, whole.Update(more)) }); allocations > 0 {
				t.Errorf("%v allocations", allocations)
			}
		})
	})
}
