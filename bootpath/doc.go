// Package bootpath puts confidence intervals on models fitted by stochastic
// gradient descent. Beside the main path it runs many copies whose gradients
// carry random multipliers, and reads the uncertainty from their spread: the
// online multiplier bootstrap of Zhong, Kuffner and Lahiri (2023).
//
// [Fit] takes a table, a [Stream] takes rows as they come, and a [WarmStart]
// takes shards on many machines. Each gives a [Result]. Package models has the
// usual models, and a [Loss] describes any other.
//
// For experiments, [Sequential] intervals hold at every look, and [FitMetrics] and a
// [MetricStream] fit many outcomes at once, which [Results.Join] makes one result.
//
// There are two engines. [Config.Manual] selects the SGD engine, which is the
// paper's procedure as written. The zero [Config] selects automatic mode, which
// needs no tuning and runs the exact engine. That solves by Newton's method, and
// computes what the paths tend to as their steps shrink. With the Hessian H, the
// rows' gradients g and their multipliers w,
//
//	replicate[b] = estimate - H⁻¹ Σ (w[b] - 1) g
//
// Its standard errors come from the gradients themselves, corrected for leverage.
//
// The standard errors are robust to heteroskedasticity, and to correlation
// within clusters if rows name one. On one back end, results are bit-identical
// for any number of threads and any division of a stream into calls.
package bootpath
