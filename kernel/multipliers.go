package kernel

import (
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
	"github.com/sgdboot/sgdboot/kernel/internal/portable"
)

// A Law is a distribution with mean 1 and variance 1.
type Law int

// The laws of multipliers.
const (
	TwoPoint    Law = 0                   // 0 or 2
	Uniform     Law = 1 + abi.Uniform     // on 1 ± √3
	Exponential Law = 1 + abi.Exponential // rate 1
	Poisson     Law = 1 + abi.Poisson     // mean 1
)

var lawNames = [...]string{TwoPoint: "two-point", Uniform: "uniform", Exponential: "exponential", Poisson: "poisson"}

// String returns two-point, uniform, exponential or poisson.
func (l Law) String() string {
	if l < 0 || int(l) >= len(lawNames) {
		return fmt.Sprintf("Law(%d)", int(l))
	}
	return lawNames[l]
}

// UnmarshalText reads a name that String gives.
func (l *Law) UnmarshalText(text []byte) error {
	for law, name := range lawNames {
		if name == string(text) {
			*l = Law(law)
			return nil
		}
	}
	return fmt.Errorf("unknown multiplier %q: choose one of %v", text, lawNames)
}

// Multipliers gives random weights that are a pure function of a seed, a key
// and a lane: the same on every back end, at both precisions (up to rounding)
// and in any order of asking. Lane 0 always has the multiplier 1, so that it
// follows the unweighted path. It is safe for concurrent use.
type Multipliers struct {
	law       Law
	seed      uint64
	tileSalts [][2]uint64
	// laneSalts[0] suits float32. laneSalts[1] holds each salt twice, for float64.
	laneSalts [2][]uint32
}

// NewMultipliers prepares lanes multipliers, rounded up to whole tiles. It
// panics if law is not one of the four.
func NewMultipliers(law Law, seed uint64, lanes int) *Multipliers {
	if law < TwoPoint || law > Poisson {
		panic("kernel: unknown " + law.String())
	}
	m := &Multipliers{law: law, seed: mix(seed + golden), tileSalts: make([][2]uint64, (lanes+Tile-1)/Tile)}
	state := mix(m.seed + golden)
	for i := range m.tileSalts {
		m.tileSalts[i] = [2]uint64{mix(state + uint64(2*i)*golden), mix(state + uint64(2*i+1)*golden)}
	}
	if law == TwoPoint {
		return m
	}
	for lane := range uint32(len(m.tileSalts) * Tile) {
		// Each stage is a bijection, so no two lanes share a salt.
		salt := (lane + uint32(state)) * 0x7feb352d
		salt = (salt ^ salt>>15) * 0x846ca68b
		salt ^= salt >> 16
		m.laneSalts[0], m.laneSalts[1] = append(m.laneSalts[0], salt), append(m.laneSalts[1], salt, salt)
	}
	return m
}

const golden = 0x9e3779b97f4a7c15

// mix is the finaliser of SplitMix64.
func mix(h uint64) uint64 {
	h = (h ^ h>>30) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>27) * 0x94d049bb133111eb
	return h ^ h>>31
}

// A Token is a key hashed with the seed, once for all lanes.
type Token uint64

// Token hashes a key: a row's number, a step's number or a cluster's id.
func (m *Multipliers) Token(key uint64) Token {
	// The high half becomes a factor, which must be odd.
	return Token(mix(key*golden^m.seed) | 1<<32)
}

func mask(t Token, salts [2]uint64) uint64 {
	high, low := bits.Mul64(uint64(t)^salts[0], bits.RotateLeft64(uint64(t), 32)^salts[1])
	return high ^ low
}

// At returns one multiplier.
func (m *Multipliers) At(key uint64, lane int) float64 {
	switch {
	case lane == 0:
		return 1
	case m.law == TwoPoint:
		return float64(mask(m.Token(key), m.tileSalts[lane/Tile]) >> (lane % Tile) & 1 * 2)
	}
	return portable.Multiplier(int(m.law-Uniform), uint64(m.Token(key)), m.laneSalts[0][lane])
}

// Masks gives two-point multipliers in the form of [Score.Masks]: it sets
// dst[i*tiles+t] for tokens[i] and tile firstTile+t. A set bit stands for 2,
// except in lane 0, where it is always set and stands for 1.
func (m *Multipliers) Masks(dst []uint64, tokens []Token, firstTile, tiles int) {
	for t, salts := range m.tileSalts[firstTile : firstTile+tiles] {
		var always uint64
		if firstTile+t == 0 {
			always = 1
		}
		for i, token := range tokens {
			dst[i*tiles+t] = mask(token, salts) | always
		}
	}
}

// Draw sets w[i,b] to m's multiplier for tokens[i] and lane firstLane+b.
func (o Ops[T]) Draw(w Matrix[T], m *Multipliers, tokens []Token, firstLane int) {
	if !w.is(len(tokens), w.Cols) || firstLane < 0 || firstLane+w.Cols > len(m.tileSalts)*Tile {
		panic(misfit("Draw", "a token for each row of w, and columns that lie among m's lanes",
			w.named("w"), sized("tokens", tokens), fmt.Sprintf("firstLane is %d, m has %d lanes", firstLane, len(m.tileSalts)*Tile)))
	}
	if m.law == TwoPoint {
		whole := w.Cols &^ (abi.ExpandColumns - 1)
		drawTwoPoint(o.vector, w.Columns(0, whole), m, tokens, firstLane)
		drawTwoPoint(o.scalar, w.Columns(whole, w.Cols), m, tokens, firstLane+whole)
	} else {
		words := int(unsafe.Sizeof(T(0))) / 4
		pieces(w.Rows, w.Cols, o.vector.Width, func(p piece) {
			salts := &m.laneSalts[words-1][(firstLane+p.col)*words]
			o.setFor(p).Draw[m.law-Uniform](w.at(p.row, p.col), (*uint64)(&tokens[p.row]), salts, p.rows, p.cols, w.Stride)
		})
	}
	for i := 0; firstLane == 0 && w.Cols > 0 && i < w.Rows; i++ {
		*w.at(i, 0) = 1
	}
}

// Two-point multipliers are first drawn as bits, into a buffer on the stack. It
// is small enough to be cheap to clear, and holds several rows of maskColumns
// lanes, so that the cost of a call is spread over thousands of multipliers.
const (
	maskWords   = 256
	maskColumns = 32 * Tile
)

func drawTwoPoint[T Float](set *abi.Set[T], w Matrix[T], m *Multipliers, tokens []Token, firstLane int) {
	for j := 0; j < w.Cols; j += maskColumns {
		var buffer [maskWords]uint64
		cols, firstTile, skipped := min(maskColumns, w.Cols-j), (firstLane+j)/Tile, (firstLane+j)%Tile
		tiles := (skipped + cols + Tile - 1) / Tile
		height := maskWords / tiles
		for i := 0; i < w.Rows; i += height {
			rows := min(height, w.Rows-i)
			masks := buffer[:rows*tiles]
			m.Masks(masks, tokens[i:i+rows], firstTile, tiles)
			if skipped > 0 {
				// Bits that move in from the next row land beyond the lanes in use.
				shiftDown(masks, skipped)
			}
			set.Expand(w.at(i, j), borrowed(&masks[0]), rows, cols, w.Stride, tiles)
		}
	}
}

// shiftDown drops the first count bits of words, for count < 64.
func shiftDown(words []uint64, count int) {
	var next uint64
	for i := len(words) - 1; i >= 0; i-- {
		words[i], next = words[i]>>count|next<<(64-count), words[i]
	}
}
