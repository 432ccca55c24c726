package abi

// DescendColumns is the unit in which the columns of [Descend] come. It is a
// whole number of vectors, and of bytes of a mask, on every back end.
const DescendColumns = 32

// [Descend] has DescendRates numbers for each row, and DescendScratch rows in u.
const (
	DescendRates   = 4
	DescendScratch = 4
)

// Descend takes one step for each row i of x, in every lane b < cols. With the three
// terms of a row as in [Score], and its rates (plain, square, overlap, centreOverlap),
//
//	t = shift[i] + sum over j of x[i*ldx+j] * theta[j*ld+b]
//	pull = (plain[i] + square[i] * t * t) * w[i*ldw+b]
//	score = (f(t) - target[i]) * gain[i] * w[i*ldw+b]
//	theta[j*ld+b] += pull * g(theta[j*ld+b] + centre[i*ldc+j])    free <= j < depth
//	theta[j*ld+b] += score * x[i*ldx+j]                           0 <= j < depth
//	sum[j*ld+b] += theta[j*ld+b]
//
// f is the given shape, which is at most Clip, and g is the kernel's own. free may
// be zero. Unless masks is nil, score and pull are zero where bit 8*skip+b of
// masks[i*ldm:] is clear. A nil masks comes with an ldm of zero.
//
// u starts with the projections of the first two rows, or of the only one, and is
// overwritten. The overlaps are the inner products of row i+1 with row i and with its
// centre. With them, a kernel for Identity may take rows in pairs if free is zero.
type Descend[T Float] func(theta, sum, u, x, centre, terms, rates, w *T, masks *uint64,
	rows, depth, free, cols, ld, ldu, ldx, ldc, ldw, ldm, skip, shape int, k T)

// Compound gives the joint effect of the steps of [Descend], for a pull towards a fixed
// centre with g the identity. On entry row i of u holds the projection of row i
// from before the first step, and shift[i] is that of the centre. With s = 1 + pull,
//
//	t = u[i*ld+b] + shift[i]
//	t = s[r] * t + gram[i*ldg+r] * score[r]    for each r < i
//
// leads to the score and the pull of row i as in Descend, and then
//
//	u[i*ld+b] <- score[i] * product of s[i+1..rows-1]
//	v[i*ld+b] <- score[i] * sum over m >= i of product of s[i+1..m]
//
// Two more rows of u both get the product of all s, less one. Those of v get the
// sum over m of (product of s[0..m] - 1), and that sum plus rows. cols is a whole number of tiles.
type Compound[T Float] func(u, v, terms, rates, gram, w *T, masks *uint64, rows, cols, ld, ldg, ldw, ldm, shape int, k T)

// A Pick says which lanes of one vector are selected, and how many bytes
// the selected lanes of all the earlier vectors take up.
type Pick struct{ Bits, Offset uint16 }

// Compress copies the selected lanes of each row of theta, in their order, to
// the start of that row of packed. It may overwrite the rest of the first cols
// cells there. picks has an entry for each vector of a row.
type Compress[T Float] func(packed, theta *T, picks *uint16, rows, cols, ldp, ld int)

// Restore undoes [Compress], leaving the other lanes of theta as they are, and
// then adds all of theta to sum, which has its layout.
type Restore[T Float] func(packed, theta, sum *T, picks *uint16, rows, cols, ldp, ld int)
