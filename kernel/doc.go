// Package kernel provides the vector operations of a bootstrap's inner loop, in
// generated assembly for AVX-512, AVX2 and NEON, and in pure Go.
//
// Paths lie side by side: a [Matrix] of coefficients has one row for each
// coefficient and one column, or lane, for each path. No operation of a step
// adds across lanes, so a path's result does not depend on its neighbours. A
// step of every path is three calls:
//
//	ops.Project(u, x, theta)     // u = x theta
//	ops.Score(u, u, &score)      // u = (f(u) - target) * gain * multiplier
//	ops.Update(theta, sum, x, u) // theta += x' u; sum += theta
//
// [Ops.Descend] and [Ops.DescendAhead] take whole steps of one row for a model that also
// acts on theta itself, and a [Selection] spares a step the lanes that do not move.
//
// A Newton pass works on blocks of rows instead: [Ops.Standardize] prepares a
// block, elementwise operations such as [Ops.Mul] give each row's derivatives,
// and [Ops.AddRows], [Ops.AddSymmetric] and [Ops.ScatterRows] add them up.
//
// A neural network has its own weights in each lane. [Ops.MatMul] and [Ops.Softmax]
// work on a [Stack] of them, and [Ops.Tanh] and [Ops.Adam] on [Matrix.Flat].
//
// [Open] chooses the back end, and [For] gives its operations at one precision.
// The purego build tag leaves the assembly out.
//
// A wrong shape is a programming mistake, and panics with each operand's sizes.
// An output must not overlap an input unless the operation says that it may.
// Operations allocate nothing unless they say so, and are safe for concurrent
// use on distinct outputs.
package kernel

//go:generate go run -C internal/gen .
