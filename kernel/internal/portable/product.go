package portable

import "github.com/sgdboot/sgdboot/kernel/internal/abi"

// product works on blocks of two rows by three columns. The compiler forms all
// the products before it adds any, and with more they would spill on amd64.
func product[T abi.Float](storing int) abi.Product[T] {
	return func(c, sum, a, b *T, rows, depth, cols, ldc, rowStep, depthStep, ldb int) {
		var block [2][3]T
		for j := 0; j < cols; {
			width := 3
			if cols-j < width {
				width = 1
			}
			for i := 0; i < rows; i += 2 {
				// An odd last row is computed twice and stored once.
				upper, lower := at(a, i*rowStep), at(a, min(i+1, rows-1)*rowStep)
				if width == 3 {
					threeColumns(&block, upper, lower, at(b, j), depth, depthStep, ldb)
				} else {
					oneColumn(&block, upper, lower, at(b, j), depth, depthStep, ldb)
				}
				for r := range min(2, rows-i) {
					if storing == abi.Scaled {
						for l := range width {
							block[r][l] += *at(sum, (i+r)*ldc+j+l) * *at(b, depth*ldb+j+l)
						}
					}
					store(storing, c, sum, (i+r)*ldc+j, block[r][:width])
				}
			}
			j += width
		}
	}
}

func threeColumns[T abi.Float](out *[2][3]T, upper, lower, b *T, depth, depthStep, ldb int) {
	var u0, u1, u2, l0, l1, l2 T
	for ka, kb := 0, 0; depth > 0; depth, ka, kb = depth-1, ka+depthStep, kb+ldb {
		u, l, v := *at(upper, ka), *at(lower, ka), at(b, kb)
		u0, l0 = u0+u**v, l0+l**v
		u1, l1 = u1+u**at(v, 1), l1+l**at(v, 1)
		u2, l2 = u2+u**at(v, 2), l2+l**at(v, 2)
	}
	out[0][0], out[0][1], out[0][2], out[1][0], out[1][1], out[1][2] = u0, u1, u2, l0, l1, l2
}

func oneColumn[T abi.Float](out *[2][3]T, upper, lower, b *T, depth, depthStep, ldb int) {
	var u, l T
	for k := range depth {
		v := *at(b, k*ldb)
		u += *at(upper, k*depthStep) * v
		l += *at(lower, k*depthStep) * v
	}
	out[0][0], out[1][0] = u, l
}

func store[T abi.Float](storing int, c, sum *T, from int, values []T) {
	for j, v := range values {
		out := at(c, from+j)
		if storing != abi.Assign {
			v += *out
		}
		*out = v
		if storing == abi.Step {
			*at(sum, from+j) += v
		}
	}
}

// walk takes whole tiles, so its columns come in fours.
func walk[T abi.Float](c, sum, a, b *T, rows, depth, cols, ldc, rowStep, depthStep, ldb int) {
	for j := 0; j < cols; j += 4 {
		for i := range rows {
			p, s, x := (*[4]T)(row(c, i*ldc+j, 4)), (*[4]T)(row(sum, i*ldc+j, 4)), at(a, i*rowStep)
			p0, p1, p2, p3, s0, s1, s2, s3 := p[0], p[1], p[2], p[3], s[0], s[1], s[2], s[3]
			for left, ka, kb := depth, 0, j; left > 0; left, ka, kb = left-1, ka+depthStep, kb+ldb {
				f, v := *at(x, ka), at(b, kb)
				p0, p1, p2, p3 = p0+f**v, p1+f**at(v, 1), p2+f**at(v, 2), p3+f**at(v, 3)
				s0, s1, s2, s3 = s0+p0, s1+p1, s2+p2, s3+p3
			}
			*p, *s = [4]T{p0, p1, p2, p3}, [4]T{s0, s1, s2, s3}
		}
	}
}
