// Package online runs the exact engine on a stream, whose rows it cannot keep.
//
// A [Stream] holds its first rows, and solves them as a table. After that an
// ordinary row is measured once, at the present solution theta, and forgotten.
// It leaves its score in a fold, and its quadratic model
//
//	gradient(theta + e) ≈ g + H e
//
// in the totals of a [Stage]. A row for which that model cannot be trusted yet is
// held back. Whenever the rows have grown by a quarter, the totals and the held
// rows are solved together, and a new stage begins at that solution.
//
// A few rows of each stage are kept as witnesses. At a result they measure the
// remainder, which is how far the quadratic models are from the true loss.
package online
