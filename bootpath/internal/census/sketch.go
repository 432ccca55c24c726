package census

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
)

// A sketch counts distinct keys with a standard error of 1%. As in HyperLogLog, a key's low
// bits choose a register, which holds one more than the most leading zeros of any of its keys.
type sketch [1 << 14]uint8

// maxZeros keeps the count within an int64, and the zeros clear of the bits that choose a register.
const maxZeros = 46

func (s *sketch) add(keys []uint64) {
	for _, key := range keys {
		register := &s[key%uint64(len(s))]
		*register = max(*register, uint8(bits.LeadingZeros64(key|1<<(63-maxZeros))+1))
	}
}

func (s *sketch) merge(other *sketch) {
	for i, register := range other {
		s[i] = max(s[i], register)
	}
}

// fillBelow stands in for the keys with fewer than that many leading zeros, which format 1 did not keep.
func (s *sketch) fillBelow(zeros int) {
	for i, register := range s {
		s[i] = max(register, uint8(zeros))
	}
}

// count looks at the keys with at least some number of leading zeros. If a register has
// m of them on average, a share exp(-m) of the registers has none.
func (s *sketch) count() int64 {
	const mostPerRegister = 2.2 // the error is least for an m between half of this and this
	var registers [math.MaxUint8 + 1]float64
	for _, register := range s {
		registers[register]++
	}
	without, perRegister, zeros := 0.0, math.Inf(1), -1
	for perRegister > mostPerRegister && zeros < maxZeros {
		zeros++
		without += registers[zeros]
		perRegister = math.Log(float64(len(s)) / without)
	}
	return int64(math.Round(math.Ldexp(min(perRegister, mostPerRegister)*float64(len(s)), zeros)))
}

func (s *sketch) layout(c *stored.Codec) {
	for eight := range slices.Chunk(s[:], 8) {
		word := binary.LittleEndian.Uint64(eight)
		if c.Uint64(&word); c.Reading() {
			binary.LittleEndian.PutUint64(eight, word)
		}
	}
}
