// Package family tells the solver and the fold all that depends on the model.
//
// A [Family] gives a loss's start, its derivatives for a block of rows, and the
// rule by which it tunes its own settings. There are three kinds. With
// u = x'theta + offset, a row of weight w has this gradient and Hessian:
//
//	index      w score(u, y) x          w score'(u, y) x x'
//	quantile   w (1{u > y} - tau) x     w density(u - y) x x', by a kernel estimate
//	gradient   w g(theta, x, y)         by central differences of g
//
// Huber's loss is an index model that also tunes its threshold. A penalty, or
// the shrinkage of a mixture, adds a term that acts on theta itself.
//
// An [Evaluator] computes these for one block at a [Point], in [Coordinates]
// that are cheap to reach from the user's columns, and adds them to [Totals].
package family
