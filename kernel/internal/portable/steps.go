package portable

import (
	"math/bits"
	"unsafe"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

// descend takes one lane at a time down theta, so that a masked lane only adds to its sum.
func descend[T abi.Float](penalty int) abi.Descend[T] {
	return func(theta, sum, u, x, centre, terms, rates, w *T, masks *uint64,
		rows, depth, free, cols, ld, _, ldx, ldc, ldw, ldm, skip, shape int, k T) {
		const unit = abi.DescendColumns
		var scores [unit]T
		for i := range rows {
			shift, target, gain := *at(terms, 3*i), *at(terms, 3*i+1), *at(terms, 3*i+2)
			plain, square := *at(rates, abi.DescendRates*i), *at(rates, abi.DescendRates*i+1)
			this, next, centres := row(x, i*ldx, depth), row(x, min(i+1, rows-1)*ldx, depth), row(centre, i*ldc, depth)
			for first := 0; first < cols; first += unit {
				live, n := ^uint32(0), 0
				if bit := 8*skip + first; masks != nil {
					live = uint32(*at(masks, i*ldm+bit/abi.Tile) >> (bit % abi.Tile))
				}
				for m := live; m != 0; m, n = m&(m-1), n+1 {
					scores[n] = *at(u, first+bits.TrailingZeros32(m)) + shift
				}
				applyShape(shape, scores[:n], k)
				for m, n := live, 0; m != 0; m, n = m&(m-1), n+1 {
					b := first + bits.TrailingZeros32(m)
					t, weight := *at(u, b)+shift, *at(w, i*ldw+b)
					score, pull := (scores[n]-target)*gain*weight, (plain+square*t*t)*weight
					moveLane(penalty, at(theta, b), ld, free, this, centres, score, pull)
				}
				for b := first; b < first+unit; b += 4 {
					sumAndProject((*[4]T)(row(u, b, 4)), at(theta, b), at(sum, b), ld, next)
				}
			}
		}
	}
}

func moveLane[T abi.Float](penalty int, theta *T, ld, free int, x, centres []T, score, pull T) {
	for j, factor := range x {
		v := at(theta, j*ld)
		t := *v + centres[j]
		if j < free {
			t = 0
		} else if penalty == abi.Bump {
			t /= (1 + t*t) * (1 + t*t)
		}
		*v = *v + score*factor + pull*t
	}
}

// sumAndProject adds four lanes of theta to sum, and stores their inner products with x.
func sumAndProject[T abi.Float](u *[4]T, theta, sum *T, ld int, x []T) {
	var u0, u1, u2, u3 T
	for j, factor := range x {
		v, s := (*[4]T)(unsafe.Pointer(at(theta, j*ld))), (*[4]T)(unsafe.Pointer(at(sum, j*ld)))
		v0, v1, v2, v3 := v[0], v[1], v[2], v[3]
		s[0], s[1], s[2], s[3] = s[0]+v0, s[1]+v1, s[2]+v2, s[3]+v3
		u0, u1, u2, u3 = u0+factor*v0, u1+factor*v1, u2+factor*v2, u3+factor*v3
	}
	*u = [4]T{u0, u1, u2, u3}
}

func compound[T abi.Float](u, v, terms, rates, gram, w *T, masks *uint64, rows, cols, ld, ldg, ldw, ldm, shape int, k T) {
	for b := range cols {
		for i := range rows {
			score, pull := at(u, i*ld+b), at(v, i*ld+b)
			if masks != nil && *at(masks, i*ldm+b/abi.Tile)>>(b%abi.Tile)&1 == 0 {
				*score, *pull = 0, 0
				continue
			}
			t := *score + *at(terms, 3*i)
			for r, overlap := range row(gram, i*ldg, i) {
				t += overlap**at(u, r*ld+b) + *at(v, r*ld+b)*t
			}
			shaped, weight := [1]T{t}, *at(w, i*ldw+b)
			applyShape(shape, shaped[:], k)
			*score = (shaped[0] - *at(terms, 3*i+1)) * *at(terms, 3*i+2) * weight
			*pull = (*at(rates, abi.DescendRates*i) + *at(rates, abi.DescendRates*i+1)*t*t) * weight
		}
		var last, all, count T
		for i := rows - 1; i >= 0; i-- {
			score, pull := *at(u, i*ld+b), *at(v, i*ld+b)
			count++
			*at(u, i*ld+b), *at(v, i*ld+b) = score*(1+last), score*(count+all)
			last, all = last+pull*(1+last), all+pull*(count+all)
		}
		*at(u, rows*ld+b), *at(u, (rows+1)*ld+b), *at(v, rows*ld+b), *at(v, (rows+1)*ld+b) = last, last, all, count+all
	}
}

func picksAt(first *uint16, count int) []abi.Pick {
	return unsafe.Slice((*abi.Pick)(unsafe.Pointer(first)), count)
}

// compress stores every lane, and the next one overwrites it unless it is selected. A branch on random bits would be slower.
func compress[T abi.Float](packed, theta *T, picks *uint16, rows, cols, ldp, ld int) {
	for i := range rows {
		start, lanes := unsafe.Pointer(at(packed, i*ldp)), row(theta, i*ld, cols)
		for b, pick := range picksAt(picks, cols) {
			*(*T)(unsafe.Add(start, pick.Offset)) = lanes[b]
		}
	}
}

func restore[T abi.Float](packed, theta, sum *T, picks *uint16, rows, cols, ldp, ld int) {
	for i := range rows {
		start, lanes, sums := unsafe.Pointer(at(packed, i*ldp)), row(theta, i*ld, cols), row(sum, i*ld, cols)
		for b, pick := range picksAt(picks, cols) {
			v := [2]T{lanes[b], *(*T)(unsafe.Add(start, pick.Offset))}[pick.Bits&1]
			lanes[b], sums[b] = v, sums[b]+v
		}
	}
}
