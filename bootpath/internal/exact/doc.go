// Package exact is the engine for models whose Hessian is affordable. It solves
// by Newton's method, and then folds the scores at the solution:
//
//	replicate[b] = estimate - H⁻¹ Σ (w[b] - 1) g
//
// That is what the paper's paths tend to as their steps shrink.
//
// All work on rows is a pass, [Job.Measure], which feeds the blocks of a [Table]
// to [Sums] that merge. A [State] says which pass comes next and takes its
// sums. Memory, files and a stream's held rows are kinds of Table, and shards
// make the same passes elsewhere.
package exact
