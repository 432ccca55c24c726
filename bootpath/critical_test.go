package bootpath

import (
	"math"
	"testing"
)

// A critical value must leave the tail that was asked for.
func TestCriticalValuesHoldInTheFarTails(t *testing.T) {
	for _, df := range []float64{1, 1.5, 4, 30, 200, 499, 500, 9999, 23456, 1e5, 3e6} {
		for _, tail := range []float64{0.5, 0.05, 2.1e-4, 1e-4, 5e-8, 1e-11, 1e-15} {
			level := 1 - tail
			if got := twoSided(critical(level, df), df); !(math.Abs(got-(1-level)) < 1e-6*tail) {
				t.Errorf("with df %g, the tail is %g, want %g", df, got, 1-level)
			}
		}
	}
	// One degree of freedom is Cauchy's law, whose quantile has a closed form.
	const tail = 1.0 / (1 << 40)
	if got, want := critical(1-tail, 1), 1/math.Tan(math.Pi*tail/2); math.Abs(got/want-1) > 1e-12 {
		t.Errorf("got %v, want %v", got, want)
	}
}
