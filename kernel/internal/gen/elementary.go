package main

import (
	"math"

	"github.com/sgdboot/sgdboot/kernel/internal/abi"
)

func (f *function) mantissaBits() int { return pick(f, 23, 52) }
func (f *function) exponentBias() int { return pick(f, 127, 1023) }

// shape returns one of abi's elementwise functions of t. minusK is its parameter, negated.
func (f *function) shape(kind int, t *value, minusK func() *value) *value {
	switch kind {
	case abi.Sigmoid:
		return f.logistic(f.op(mul, t, minusK()))
	case abi.Exp:
		return f.exp(t)
	case abi.Positive:
		return f.exceeds(t, f.number(0))
	case abi.Clip:
		low := minusK()
		return f.op(lesser, f.op(sub, f.number(0), low.again()), f.op(larger, low, t))
	case abi.Square:
		return f.op(mul, t.again(), t)
	case abi.Bump:
		q := f.mulAdd(t.again(), t.again(), f.number(1))
		return f.op(div, t, f.op(mul, q.again(), q))
	case abi.Log:
		return f.log(t, 1)
	}
	return t
}

// expRatio writes exp(x) as power * 2^spare * up/down, where power is a power
// of two and up/down is a Padé approximant on [-ln(2)/2, ln(2)/2]. ln2 lists
// the parts in which that constant is subtracted.
func (f *function) expRatio(x *value, low, high float64, spare int, ln2 ...float64) (power, up, down *value) {
	power, odd, down := f.expParts(x, low, high, spare, ln2...)
	return power, f.mulAdd(odd, f.number(2), down.again()), down
}

// expParts is expRatio with the approximant's odd part in place of up, which is down + 2*odd.
func (f *function) expParts(x *value, low, high float64, spare int, ln2 ...float64) (power, odd, down *value) {
	x = f.op(lesser, f.number(high), f.op(larger, f.number(low), x))
	// Adding this rounds to an integer, and leaves its biased exponent in the low bits.
	magic := math.Ldexp(1.5, f.mantissaBits()) + float64(f.exponentBias()-spare)
	rounded := f.mulAdd(x.again(), f.number(math.Log2E), f.number(magic))
	n := f.op(sub, rounded.again(), f.number(magic))
	for _, part := range ln2 {
		x = f.mulAdd(n.again(), f.number(-part), x)
	}
	f.release(n)
	power = f.shifted(rounded, f.mantissaBits(), f.size)
	var even *value
	if f.size == 4 {
		// Both parts come from x² + 60, which saves a register.
		shared := f.mulAdd(x.again(), x.again(), f.number(60))
		odd = f.op(mul, x, shared.again())
		even = f.mulAdd(shared, f.number(12), f.number(120-12*60))
	} else {
		square := f.op(mul, x.again(), x.again())
		odd = f.op(mul, f.polynomial(square.again(), 42, 10080, 332640), x)
		even = f.polynomial(square, 1, 840, 75600, 665280)
	}
	return power, odd, f.op(sub, even, odd.again())
}

// exp overflows to infinity and underflows to zero, without subnormal results.
func (f *function) exp(x *value) *value {
	high := pick(f, 0.693359375, 6.93147180369123816490e-01)
	power, up, down := f.expRatio(x, pick(f, -87.4, -708.4), pick(f, 89.0, 710.0), 1, high, pick(f, math.Ln2-0.693359375, 1.90821492927058770002e-10))
	ratio := f.op(div, up, down)
	return f.op(mul, f.op(add, ratio.again(), ratio), power)
}

// logistic returns 1 / (1 + exp(x)) with one division.
func (f *function) logistic(x *value) *value {
	// The limit keeps the result's square, and its product with a small step, normal.
	limit := pick(f, 40.0, 300.0)
	power, up, down := f.expRatio(x, -limit, limit, 0, math.Ln2)
	return f.op(div, down, f.mulAdd(power, up, down.again()))
}

// log returns sign * log(x) for positive normal x, by the series of atanh on
// the mantissa scaled into [sqrt(1/2), sqrt(2)).
func (f *function) log(x *value, sign float64) *value {
	bits, root := f.mantissaBits(), f.floatBits(math.Sqrt2/2)
	x = f.op(intAdd, x, f.word(f.floatBits(1)-root, f.size))
	magic := math.Ldexp(1, bits)
	exponent := f.op(bitOr, f.shifted(x.again(), -bits, f.size), f.number(magic))
	exponent = f.op(sub, exponent, f.number(magic+float64(f.exponentBias())))
	m := f.op(intAdd, f.op(bitAnd, x, f.word(1<<bits-1, f.size)), f.word(root, f.size))
	s := f.op(div, f.op(sub, m.again(), f.number(1)), f.op(add, m, f.number(1)))
	var series []float64
	for k := pick(f, 3, 9); k >= 0; k-- {
		series = append(series, sign*2/float64(2*k+1))
	}
	tail := f.op(mul, f.polynomial(f.op(mul, s.again(), s.again()), series...), s)
	return f.mulAdd(exponent, f.number(sign*math.Ln2), tail)
}
