// Package fold turns the scores of rows into standard errors, degrees of freedom
// and bootstrap replicates.
//
// A unit is a cluster or, without clusters, a row. Unit k has the score S[k] and
// the share A[k] of the information. In coordinates where the information is the
// identity, the combination a of the coefficients has
//
//	t[k]         = a' (I - A[k])^(-1/2) S[k]
//	variance     = Σ t[k]²                     (HC2 for rows, CR2 for clusters)
//	replicate[b] = -Σ (w[k,b] - 1) t[k]        (w are the multipliers)
//
// The replicates are what SGD paths tend to as their steps shrink. The factor
// (I - A[k])^(-1/2) undoes the pull of the fit towards a unit, which makes the
// residuals of heavy units too small.
//
// A [Fold] holds the scores in at most [Slots] sums. Up to that many clusters
// have a slot each. More are merged into that many random groups, which are
// clusters again. Rows go to the slots with random signs, and their variance is
// summed exactly beside that. Leverages add up to the number of coefficients, so
// few units are heavy. Only those keep their A[k]; a [Survey] finds them.
package fold
