// Package newton minimises a loss by damped Newton's method:
//
//	theta <- theta - length * H⁻¹ g
//
// The method is turned inside out. The caller measures the rows at the [Solver]'s
// point and passes their totals to [Solver.Advance], until the solver is done, so
// the rows can be anywhere. It needs no values of the loss. At each point that it
// accepts it changes to a basis in which the mean Hessian is the identity, which
// keeps ill-conditioned columns accurate.
//
// The package also finds the columns that earlier ones determine (aliasing), and
// the directions in which the loss falls for ever (separation).
package newton
