// Package paths is the SGD engine: the procedure of Zhong, Kuffner and Lahiri
// (2023), in which every row moves every path. With the step size C n^-Alpha,
//
//	theta[b] <- theta[b] - step * w[b] * gradient(theta[b]; row n)
//
// where the multiplier w[b] is 1 for the main path and random for the others.
// Each path keeps the mean of its iterates. The main path's mean is the estimate,
// and the others are its replicates.
//
// The paths lie side by side as the lanes of a kernel matrix. Rows are packed
// into a block once, and each panel of lanes is then taken through that block.
// stepping.go chooses how, from the model and the length of a step.
package paths
