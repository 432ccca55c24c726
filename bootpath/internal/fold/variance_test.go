package fold

import (
	"testing"

	"github.com/sgdboot/sgdboot/internal/dense"
	"github.com/sgdboot/sgdboot/internal/family"
	"github.com/sgdboot/sgdboot/internal/testkit"
	"github.com/sgdboot/sgdboot/kernel"
)

// Bell and McCaffrey's rule gives at least one only if no share is negative, and a loss that is not convex has such shares.
func TestNegativeSharesLeaveOneDegreeOfFreedom(t *testing.T) {
	testkit.EachBackend(t, func(t *testing.T, b kernel.Backend) {
		f, one := New(1, false), dense.Identity(1)
		for key, leverage := range []float64{0.9, 0.9, -0.8} {
			f.heavy.keys, f.heavy.scores = append(f.heavy.keys, uint64(key)), dense.WithRow(f.heavy.scores, dense.One)
			f.heavy.general = append(f.heavy.general, &share{buffer: dense.New(0, 1), sum: dense.Scaled(leverage, one)})
		}
		v := testkit.Must(f.Finish(&Bootstrap{Backend: b, Threads: 1},
			Solution{ToWhite: one, Influence: dense.Identity(1), GradientChange: dense.Vector(1), Shares: family.General, Rows: 3, MaxDF: 2}))
		if got := v.Of(one)[0].DF; got != 1 {
			t.Errorf("got %v degrees of freedom, want 1", got)
		}
	})
}
