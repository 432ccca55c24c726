package family

import "math"

// A Histogram finds the weighted median size of residuals in one pass, for rows
// in any order and any number of shards. A residual r goes to the bin at
// |r| / (|r| + scale) of the way along, so bins are a fifth of a percent wide near the scale.
type Histogram [2048]Bin

// A Bin holds the weight of its residuals, and the least and the most of their sizes.
type Bin struct{ Weight, Least, Most float64 }

func (b *Bin) merge(other Bin) {
	switch {
	case other.Weight == 0:
	case b.Weight == 0:
		*b = other
	default:
		*b = Bin{b.Weight + other.Weight, min(b.Least, other.Least), max(b.Most, other.Most)}
	}
}

func (h *Histogram) add(residuals, weights []float64, scale float64) {
	for i, r := range residuals {
		size, bin := math.Abs(r), len(h)-1
		if position := size / (size + scale); position >= 0 && position < 1 { // not NaN, nor from a damaged scale
			bin = int(position * float64(len(h)))
		}
		h[bin].merge(Bin{weights[i], size, size})
	}
}

func (h *Histogram) merge(other *Histogram) {
	for i := range h {
		h[i].merge(other[i])
	}
}

// median interpolates within a bin, and between two bins if half of the weight lies on either side.
func (h *Histogram) median() float64 {
	var half, below, previous float64
	for i := range h {
		half += h[i].Weight / 2
	}
	rounding := 1e-12 * half
	for _, b := range h {
		switch {
		case b.Weight == 0:
			continue
		case below >= half-rounding:
			return (previous + b.Least) / 2
		case below+b.Weight > half+rounding:
			return b.Least + (b.Most-b.Least)*(half-below)/b.Weight
		}
		below, previous = below+b.Weight, b.Most
	}
	return previous
}
