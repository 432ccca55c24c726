// Package models holds the built-in models for package bootpath. All of them
// run in the vector kernels, in manual and in automatic mode.
//
// The regression models are [Linear], [Logistic], [Poisson], [Quantile] and
// [Huber]. [Ridge] and [NonconvexPenalty] wrap any of them, or one of your own.
// [Mixture] and [PrincipalComponent] have no outcome, and two minima each.
package models
