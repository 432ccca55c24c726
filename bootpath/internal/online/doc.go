// Package online runs the exact engine on a stream, whose rows it cannot keep.
//
// A [Stream] holds its first rows, and solves them as a table. After that an
// ordinary row is measured once, at the present solution theta, and forgotten.
// It leaves its score in a fold, and its quadratic model
//
//	gradient(theta + e) ≈ g + H e
//
// in the totals of a [Stage]. A row for which that model cannot be trusted yet is
// held back. Whenever the rows have grown by half, the totals and the held
// rows are solved together, and a new stage begins at that solution.
//
// If the stream drifts, the solution moves too far for quadratic models. So a stage keeps
// a fixed number of its rows as witnesses. They estimate the remainder R, which is the true
// gradient less the model's, and the rows' Hessian Hw. Since H is known, the estimate is
//
//	gradient(theta + e) ≈ g + H e + H Hw⁻¹ R
//
// A score with kinks is followed by sums of the rows in bins of their residuals as well.
// The witnesses come in groups, and the spread between those is added to the variance.
package online
