package sparse

import "math/rand/v2"

var ThresholdBySorting = thresholdBySorting

func BatchOrder(seed uint64) *rand.Rand { return newRandom(seed, searchStream) }
