// Package arm64 holds the generated NEON kernels. They check nothing: use them
// through package kernel.
package arm64
