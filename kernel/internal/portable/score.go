package portable

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

// applyShape replaces each t by f(t).
func applyShape[T abi.Float](kind int, values []T, k T) {
	if kind == abi.Identity {
		return
	}
	for j, t := range values {
		switch kind {
		case abi.Sigmoid:
			t = T(1 / (1 + math.Exp(-float64(k)*float64(t))))
		case abi.Exp:
			t = T(exp(float64(t)))
		case abi.Positive:
			t = 0
			if values[j] > 0 {
				t = 1
			}
		case abi.Clip:
			t = max(-k, min(k, t))
		case abi.Square:
			t *= t
		case abi.Bump:
			t /= (1 + t*t) * (1 + t*t)
		case abi.Log:
			t = T(math.Log(float64(t)))
		}
		values[j] = t
	}
}

// exp avoids the top of math.Exp's range, which overflows early on amd64.
func exp(t float64) float64 {
	if t > 709 {
		return math.Exp(t-1) * math.E
	}
	return math.Exp(t)
}

// score gathers a tile's live lanes, so that a masked one costs nothing.
func score[T abi.Float](kind int, masked bool) abi.Score[T] {
	return func(out, u, terms, gram, w *T, masks *uint64, rows, cols, ld, ldg, ldw int, k T) {
		var live [abi.Tile]T
		for i := range rows {
			shift, target, gain := *at(terms, 3*i), *at(terms, 3*i+1), *at(terms, 3*i+2)
			for j := 0; j < cols; j += abi.Tile {
				mask, weights := ^uint64(0), at(w, j)
				if masked {
					mask = *at(masks, i*ldw+j/abi.Tile)
				} else {
					weights = at(w, i*ldw+j)
				}
				n := 0
				for m := mask; m != 0; m &= m - 1 {
					lane := j + bits.TrailingZeros64(m)
					t := *at(u, i*ld+lane) + shift
					for r := 0; gram != nil && r < i; r++ {
						t += *at(gram, i*ldg+r) * *at(out, r*ld+lane)
					}
					live[n%abi.Tile] = t
					n++
				}
				applyShape(kind, live[:n], k)
				dst := row(out, i*ld+j, abi.Tile)
				clear(dst)
				for _, v := range live[:n] {
					lane := bits.TrailingZeros64(mask)
					dst[lane] = (v - target) * gain * *at(weights, lane)
					mask &= mask - 1
				}
			}
		}
	}
}

func shrink[T abi.Float](kind int) abi.Score[T] {
	return func(out, u, terms, _, w *T, _ *uint64, rows, cols, ld, _, ldw int, k T) {
		var tile [abi.Tile]T
		for i := range rows {
			shift, target, gain := *at(terms, 3*i), *at(terms, 3*i+1), *at(terms, 3*i+2)
			for j := 0; j < cols; j += abi.Tile {
				for lane, v := range row(u, i*ld+j, abi.Tile) {
					tile[lane] = v + shift
				}
				applyShape(kind, tile[:], k)
				dst, weights := row(out, i*ld+j, abi.Tile), row(w, i*ldw+j, abi.Tile)
				for lane, v := range tile {
					dst[lane] += (v - target) * gain * weights[lane]
				}
			}
		}
	}
}

func draw[T abi.Float](law int) func(w *T, tokens *uint64, salts *uint32, rows, cols, ld int) {
	return func(w *T, tokens *uint64, salts *uint32, rows, cols, ld int) {
		saltStep := int(unsafe.Sizeof(*w)) / 4
		for i, token := range row(tokens, 0, rows) {
			out := row(w, i*ld, cols)
			for j := range out {
				out[j] = T(Multiplier(law, token, *at(salts, j*saltStep)))
			}
		}
	}
}

func expand[T abi.Float](w *T, masks *uint64, rows, cols, ld, ldm int) {
	values := [2]T{0, 2}
	for i := range rows {
		for j := 0; j < cols; j += abi.Tile {
			word, out := *at(masks, i*ldm+j/abi.Tile), row(w, i*ld+j, min(abi.Tile, cols-j))
			for lane := range out {
				out[lane] = values[word&1]
				word >>= 1
			}
		}
	}
}

// Multiplier is one element of abi.Set.Draw.
func Multiplier(law int, token uint64, salt uint32) float64 {
	h := (uint32(token) ^ salt) * uint32(token>>32)
	h = (h ^ h>>16) * abi.HashFactor
	u := (float64(h>>9) + 0.5) * 0x1p-23
	switch law {
	case abi.Uniform:
		return 1 + math.Sqrt(3)*(2*u-1)
	case abi.Exponential:
		return -math.Log(u)
	}
	count := 0
	for count < len(abi.PoissonCDF) && float32(u) > abi.PoissonCDF[count] {
		count++
	}
	return float64(count)
}
