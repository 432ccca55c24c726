// Package lazy is the SGD engine for rows that touch few of many columns, and for steps that tune themselves.
//
// A row moves only its own columns, each by its own step:
//
//	theta[j,b] <- theta[j,b] - step[j] * w[b] * score(x'theta[b], y) * x[j]
//
// The running sums are lazy too. If the iterates before a move have the weight A in
// all, the move adds A times itself to the column's lag. The mean of the iterates is then
//
//	theta[j,b] - lag[j,b] / (the weight of all iterates)
//
// With the user's steps this is the paper's procedure, as in package paths. Otherwise a
// column's step falls as its information grows, and later iterates weigh more. One
// pass does not converge in weak directions, so some more lanes start at scattered
// points and have no multipliers. What is left of their scatter shows what the
// rows have not determined, and is added to the replicates at the coefficients' own spread.
package lazy
