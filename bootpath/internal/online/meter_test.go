package online

import (
	"math"
	"testing"
)

func TestEachLimitHoldsARowByItself(t *testing.T) {
	l := limits{trace: 1, noise: 1, squaredNorm: 1, squaredEffect: 0.5}
	if !l.allow(1, 0.7, 0.7) {
		t.Error("a row within the limits is held")
	}
	for name, row := range map[string][3]float64{
		"leverage": {2, 0, 0}, "noise": {0, 2, 0}, "error of u": {0, 0, 2}, "effect on u": {0, 0.8, 0.8}, "overflow": {math.NaN(), 0, 0},
	} {
		if l.allow(row[0], row[1], row[2]) {
			t.Errorf("a row with too much %s is forgotten", name)
		}
	}
}
