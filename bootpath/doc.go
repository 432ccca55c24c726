// Package bootpath puts confidence intervals on models fitted by stochastic
// gradient descent. Beside the main path it runs many copies whose gradients
// carry random multipliers, and reads the uncertainty from their spread: the
// online multiplier bootstrap of Zhong, Kuffner and Lahiri (2023).
//
// [Fit] takes a table, a [Stream] takes rows as they come, and a [WarmStart]
// takes shards on many machines. Each gives a [Result]. Package models has the
// usual models, and a [Loss] describes any other.
//
// The zero [Config] selects automatic mode, which needs no tuning. It solves a
// table, or a stream's first rows, exactly, and runs the paths from there in
// coordinates where the Hessian is the identity. [Config.Manual] selects the
// paper's procedure as written.
//
// The standard errors are robust to heteroskedasticity, and to correlation
// within clusters if rows name one. On one back end, results are bit-identical
// for any number of threads and any division of a stream into calls.
package bootpath
